"""A generated program, and the source text that holds a batch of them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from fuzz.files import FILES, cut, marked
from fuzz.shared_module import support_module
from fuzz.tree import Node

# What kind of procedure holds the statements.
Placement = Literal["plain", "internal", "pure", "recursive"]
# Where a procedure is. In a program that is not cut into files, the last two mean "module".
Home = Literal["internal", "module", "submodule", "external"]

MOST_STATEMENTS = 4
LAWLESS_CALLS = (1, 2)  # call 0 keeps the standard
_WIDTH = 100
_NAME = re.compile(r"[a-z]\w*")
_OPENS = re.compile(
    r"(\w+: )?(do\b(?! \d)|if .* then$|select case)|program |type[ ,]"
    r"|module (?!procedure \w+(,|$))"
    r"|submodule |module procedure \w+ !|(abstract )?interface|select type|associate |block$"
    r"|(?!end ).*\b(function|subroutine) "
)
_DIVIDES = re.compile(r"else|case |contains|(type|class) (is|default)")


@dataclass(frozen=True)
class Definition:
    """What a name needs, by section of the module. It is written only if the name is used.

    For call 2 of `work`, "before 2" follows "before", and "actual 2" takes the place of "actual".
    "last" comes just before the call.
    """

    name: str
    sections: Mapping[str, str]
    procedure: Node | None = None
    home: Home = "module"

    @property
    def text(self) -> str:
        return "\n".join([*self.sections.values(), self.procedure.text if self.procedure else ""])


@dataclass(frozen=True)
class Program:
    seed: int
    exact: bool  # all its reals are small whole numbers, so no order of operations rounds
    placement: Placement
    definitions: tuple[Definition, ...]
    statements: Node
    calls: tuple[int, ...] = (0,)  # of `work`, each on fresh data
    is_lawful: bool = True
    is_modern: bool = False
    is_cut: bool = False  # into several files

    @cached_property
    def used(self) -> tuple[Definition, ...]:
        unused = {definition.name: definition for definition in self.definitions}
        texts = [self.statements.text]
        while texts:
            names = _NAME.findall(texts.pop())
            texts += [unused.pop(name).text for name in names if name in unused]
        return tuple(d for d in self.definitions if d.name not in unused)

    @property
    def has_quick_reference(self) -> bool:
        """Whether gfortran -O0 gives its answer, and -O2 is asked only if it then fails."""
        return self.is_modern

    @property
    def modules(self) -> tuple[str, ...]:
        """Those that it may share with other programs of its batch, beside `fuzz_support`."""
        return ()

    @property
    def size(self) -> int:
        texts = (each.text for each in (self.statements, *self.used))
        return sum(map(len, texts)) + len(self.calls)

    def module(self, number: int) -> str:
        """All of its text."""
        return "".join(self.pieces(number).values())

    def pieces(self, number: int) -> dict[str, str]:
        """Its text in each of the batch's files."""
        lines: dict[str, list[str]] = defaultdict(list)
        for definition in self.used:
            for section, text in definition.sections.items():
                lines[section].append(text)
            if definition.procedure:
                is_kept = self.is_cut or definition.home == "internal"
                lines[f"in {definition.home if is_kept else 'module'}"].append(
                    definition.procedure.text
                )
        if not self.is_cut:
            return {"cases": self._case(number, "fuzz_support", lines)}
        rest = defaultdict(list, {**lines, "module": [], "in module": []})
        case = self._case(number, f"fuzz_support\nuse library_{number}", rest)
        return cut(number, lines, case)

    def _case(self, number: int, used: str, lines: Mapping[str, list[str]]) -> str:
        """`run_<number>` owns the storage of the dummy arguments, and `work` has the sites."""
        internal = list(lines["in internal"])
        statements = self.statements.text
        if self.placement == "internal":
            internal.append(f"subroutine inner()\n{statements}\nend subroutine inner")
            statements = "call inner()"
        prefix = f"{self.placement} " if self.placement in ("pure", "recursive") else ""
        parts = [
            f"module case_{number} ! seed {self.seed}"
            + ", which breaks the standard" * (not self.is_lawful),
            f"use {used}\nimplicit none\nprivate\npublic :: run_{number}",
            *lines["module"],
            "contains",
            *lines["in module"],
            f"subroutine run_{number}()",
            *lines["owner"],
            *["integer :: turn"] * (len(self.calls) > 1),
            f"zeros_have_signs = {'.false.' if self.exact else '.true.'}",
            *self._calls(lines),
            f"end subroutine run_{number}",
            f"{prefix}subroutine work({', '.join(lines['dummy'])})",
            *lines["local"],
            *lines["statement functions"],
            *lines["setup"],
            statements,
            *(["contains", *internal] if internal else []),
            "end subroutine work",
            f"end module case_{number}\n",
        ]
        return "\n".join(parts)

    def _calls(self, lines: Mapping[str, list[str]]) -> list[str]:
        def the_call(call: int) -> list[str]:
            sections = [each.sections for each in self.used]
            actuals = (x.get(f"actual {call}", x["actual"]) for x in sections if "actual" in x)
            return [f"call work({', '.join(actuals)})"]

        def by_turn(part: Callable[[int], list[str]]) -> list[str]:
            parts = {call: part(call) for call in self.calls}
            if all(each == parts[self.calls[0]] for each in parts.values()):
                return parts[self.calls[0]]
            cases = (line for call, each in parts.items() for line in (f"case ({call})", *each))
            return ["select case (turn)", *cases, "end select"]

        setup = [*lines["before"], *by_turn(lambda call: lines[f"before {call}"]), *lines["last"]]
        turn = [*setup, *by_turn(the_call), *lines["after"]]
        if len(self.calls) == 1:
            return turn
        return [f"do turn = {self.calls[0]}, {self.calls[-1]}", *turn, "end do"]


def batch_source(programs: Sequence[Program]) -> str:
    """One text, with marks where it may be cut into files.

    Its executable takes the number of the first case to run, to pass a crash.
    """
    numbers = range(len(programs))
    pieces = [program.pieces(number) for number, program in enumerate(programs)]
    texts = {name: "".join(each.get(name, "") for each in pieces) for name in FILES}
    main = [
        "program fuzz",
        *(f"use case_{number}" for number in numbers),
        "implicit none\ninteger :: first, number\ncharacter(8) :: argument",
        "first = 0\ncall get_command_argument(1, argument)",
        'if (argument /= "") read (argument, *) first',
        f"do number = first, {len(programs) - 1}",
        'print "(a, i0)", "case ", number\nselect case (number)',
        *(f"case ({number})\ncall run_{number}()" for number in numbers),
        "end select\nend do\nend program fuzz",
    ]
    names = set(_NAME.findall("".join(texts.values())))
    texts["support"] = support_module(names) if "fuzz_support" in names else ""
    texts["support"] += "".join(dict.fromkeys(x for each in programs for x in each.modules))
    texts["cases"] += "\n".join(main)
    return _laid_out(marked(texts) if texts["library"] else "".join(texts.values()))


def _laid_out(source: str) -> str:
    lines = []
    depth = 0
    for line in filter(None, source.split("\n")):
        if line.startswith("end "):
            depth -= 1
        indent = "  " * (depth - bool(_DIVIDES.match(line)))
        if _OPENS.match(line) or _is_masked_construct(line):
            depth += 1
        while len(indent + line) > _WIDTH:
            cut = line.rfind(" ", 30, _WIDTH - 2 - len(indent)) + 1 or 60
            lines.append(f"{indent}{line[:cut]}&")
            line = f"  &{line[cut:]}"
        lines.append(indent + line)
    return "\n".join(lines) + "\n"


def _is_masked_construct(line: str) -> bool:
    if not line.startswith(("where (", "forall (")):
        return False
    depth = 0
    for position, character in enumerate(line):
        depth += (character == "(") - (character == ")")
        if character == ")" and depth == 0:
            return position == len(line) - 1
    return False
