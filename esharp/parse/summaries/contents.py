"""What a module tells the files that use it: its statements, less the bodies of impure procedures.

A summary holds text and not our trees, so its format outlives changes to them.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field
from functools import cached_property

from esharp import __version__
from esharp.ir.source import SourceStatement
from esharp.parse.outline import SPECIFICATIONS, InterfaceBlock, Phrase, Unit
from esharp.parse.sources import Sources, module_defined_by
from esharp.records import frozen, mutable

FORMAT = 1
_WORD = re.compile(r"[a-z][\w$]*")

Row = tuple[str, int, int | None, str]  # a statement's file, line, label and text


class UnusableSummary(Exception):
    """Its message ends "the summary of module m ..."."""


@frozen
class Part:
    """A run of a module's statements. One with names matters only to a file that reaches them."""

    names: tuple[str, ...]
    rows: tuple[Row, ...]


@frozen
class Dependency:
    identity: str  # of its module file, when this module was compiled
    folder: str  # where that was, from this module's folder


@frozen
class Summary:
    module: str  # a submodule is "module:name"
    parts: tuple[Part, ...]
    has_bodies: bool
    meaning: str = ""  # the `Meaning` that its flags gave it
    interface: str = ""  # a digest of what gfortran wrote in the module file
    dependencies: dict[str, Dependency] = field(default_factory=dict)  # by module file's name

    @cached_property
    def digest(self) -> str:
        """Of all that gives it meaning. A new comment moves its lines, and changes nothing here."""
        text = [[each.names, [row[2:] for row in each.rows]] for each in self.parts]
        needs = {name: each.identity for name, each in self.dependencies.items()}
        own = [self.module, self.has_bodies, self.meaning, self.interface]
        whole = json.dumps([FORMAT, __version__, own, needs, text], sort_keys=True)
        return hashlib.sha256(whole.encode()).hexdigest()[:32]

    @property
    def marker(self) -> str:
        """A symbol that only an object made from these very statements defines."""
        return f"esharp_module_{re.sub(r'[:$]', '_', self.module)}_{self.digest}"

    @property
    def texts(self) -> list[str]:
        """Those that may name another module."""
        texts = (row[3] for part in self.parts for row in part.rows)
        return [each for each in texts if each[:3].lower() in ("use", "sub")]

    def to_json(self) -> str:
        fields = {"format": FORMAT, "esharp": __version__, **vars(self)}
        fields.pop("digest", None)
        return json.dumps(fields, default=vars) + "\n"


class Lent(Summary):
    """All of a module, a submodule or an external procedure, as a link reads it from its file."""


def summary_file_name(module: str) -> str:
    return f"{module.replace(':', '@')}.esharp.json"


def read_summary(path: str, stamp: str) -> Summary:
    """The summary that a module file's stamp names."""
    try:
        with open(path, "rb") as file:
            fields = json.load(file)
        if (fields.pop("format"), fields.pop("esharp")) != (FORMAT, __version__):
            raise UnusableSummary("is from another version of esharp")
        parts = (
            Part(tuple(each["names"]), tuple(map(tuple, each["rows"]))) for each in fields["parts"]
        )
        summary = Summary(
            fields["module"],
            tuple(parts),
            fields["has_bodies"],
            fields["meaning"],
            fields["interface"],
            {name: Dependency(**each) for name, each in fields["dependencies"].items()},
        )
        if summary.digest != stamp:
            raise UnusableSummary("does not match its module file")
    except FileNotFoundError:
        raise UnusableSummary("is missing") from None
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UnusableSummary("cannot be read") from None
    return summary


def words_of(texts: Iterable[str]) -> set[str]:
    return set(_WORD.findall(" ".join(texts).lower()))


def summarise(sources: Sources) -> list[Summary]:
    """One for each module and submodule, in order. The caller adds what compiling tells."""
    statements = sources.statements
    positions = {each.start: position for position, each in enumerate(statements)}
    return [
        Summary(name, tuple(_Cutter(statements, positions).parts(unit)), _has_bodies(unit))
        for unit in sources.units
        if unit.header and (name := module_defined_by(unit.header.source.text))
    ]


def whole_summaries(sources: Sources) -> Iterator[Lent]:
    statements = sources.statements
    cutter = _Cutter(statements, {x.start: n for n, x in enumerate(statements)}, keeps_all=True)
    for unit in sources.units:
        if unit.header and (name := module_defined_by(unit.header.source.text)):
            yield Lent(name, tuple(cutter.parts(unit)), has_bodies=True)
        elif unit.is_procedure:
            yield Lent(f"{unit.procedure_name}()", (cutter.procedure(unit),), has_bodies=True)


def _has_bodies(module: Unit) -> bool:
    return any(each.is_pure for each in module.contained)


def _names(unit: Unit) -> list[str]:
    """A procedure's own, and those of its entries."""
    entries = (each for each in unit.items if isinstance(each, Phrase) and each.keyword == "entry")
    return [unit.procedure_name, *(each.rest.word() for each in entries)]


def _part(names: Iterable[str], statements: Iterable[SourceStatement]) -> Part:
    rows = ((s.location.file, s.location.line, s.label, s.text) for s in statements)
    return Part(tuple(names), tuple(rows))


@mutable
class _Cutter:
    statements: Sequence[SourceStatement]
    positions: dict[int, int]
    keeps_all: bool = False

    def parts(self, module: Unit) -> Iterator[Part]:
        heads = [each if isinstance(each, Phrase) else each.header for each in module.items]
        ends = [*heads, module.contains or module.end]
        assert module.header and module.end
        yield _part((), [module.header.source])
        # Under implicit typing, a DATA statement may be all that declares a variable.
        is_declared = any(x.keyword == "implicit" and x.rest.text.lower() == "none" for x in heads)
        for item, head, end in zip(module.items, heads, ends[1:], strict=True):
            if head.keyword != "format" and not (head.keyword == "data" and is_declared):
                names = _interface_names(item) if isinstance(item, InterfaceBlock) else []
                yield _part(names, self._between(head, end))
        if module.contains:
            yield _part((), [module.contains.source])
        for each in module.contained:
            if each.is_procedure or self.keeps_all:  # else its interface speaks for it
                yield self.procedure(each)
        yield _part((), [module.end.source])

    def procedure(self, unit: Unit) -> Part:
        assert unit.header and unit.end
        has_body = unit.is_pure or self.keeps_all
        kept = self._between(unit.header, unit.end) if has_body else self._specifications(unit)
        return _part(_names(unit), [*kept, unit.end.source])

    def _between(self, first: Phrase, end: Phrase | None) -> Sequence[SourceStatement]:
        assert end is not None
        start, stop = (self.positions[each.source.start] for each in (first, end))
        return self.statements[start:stop]

    def _specifications(self, procedure: Unit) -> list[SourceStatement]:
        assert procedure.header is not None
        phrases = [each for each in procedure.items if isinstance(each, Phrase)]
        # Declarations may follow a statement function, which looks like an assignment.
        actions = (each for each in phrases if each.keyword not in {*SPECIFICATIONS, "="})
        end = next(actions, procedure.contains or procedure.end)
        dropped = {x.source for x in phrases if x.keyword in ("=", "data", "format", "entry")}
        entries = (each.source for each in phrases if each.keyword == "entry")
        return [*(s for s in self._between(procedure.header, end) if s not in dropped), *entries]


def _interface_names(block: InterfaceBlock) -> list[str]:
    """None for an operator, since no word tells that a file uses it."""
    generic = block.header.rest.joined
    bodies = [name for each in block.members if isinstance(each, Unit) for name in _names(each)]
    return [] if "(" in generic else [*filter(None, [generic]), *bodies]
