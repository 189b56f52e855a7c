"""Finds the modules that a file uses and does not define, as gfortran finds them."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import field

from esharp.ir.source import Location, SourceStatement
from esharp.options import Meaning
from esharp.parse.sources import module_defined_by, module_needed_by
from esharp.parse.summaries.contents import (
    Part,
    Summary,
    UnusableSummary,
    read_summary,
    summary_file_name,
    words_of,
)
from esharp.parse.summaries.module_files import (
    ModuleFile,
    ModuleNames,
    module_file_name,
    read_module_file,
)
from esharp.records import frozen, mutable

_RENAME = re.compile(r"([\w$]+)\s*=>\s*([\w$]+)")
_INTERFACE_MODEL = re.compile(r"procedure\s*\(\s*([\w$]+)")
_BINDING = re.compile(r"([\w$]+)\s*=>(?=([\w$,\s]+))")  # and its targets, with any later binding
_DEFERRED_BINDING = re.compile(r"procedure\s*\(\s*([\w$]+)[^:]*::(.*)")
_BOUND_OPERATOR = re.compile(r"generic.*(?:operator|assignment)\s*\(.*\)\s*=>(.*)")
_OPERATOR_BLOCK = re.compile(r"interface\s*(operator|assignment)\s*\(")


@frozen
class Found:
    folder: str
    file: ModuleFile


@frozen
class Opened:
    """A module with no usable summary: we know only what its module file says."""

    path: str
    names: ModuleNames | None
    why: str


@mutable
class Imports:
    summaries: dict[str, Summary] = field(default_factory=dict)  # each before its users
    plain: dict[str, Opened] = field(default_factory=dict)
    found: dict[str, Found] = field(default_factory=dict)  # by the module file's name
    # Those of the summaries that only lent bodies need. They may use the file's own modules.
    late: Collection[str] = ()

    @property
    def identity(self) -> list[object]:
        """Changes with anything here that a translation may have used."""
        files = {name: each.file.identity for name, each in self.found.items()}
        return [files, list(self.summaries)]

    def reached_by(self, text: str) -> Iterator[tuple[Summary, list[SourceStatement], list[str]]]:
        """Each summary, the statements of it that `text` can reach, and the names of the rest."""
        reached, start = self._reach(words_of([text])), 0
        for summary in self.summaries.values():
            statements, left_out = [], list[str]()
            for part in summary.parts:
                if part.names and reached.isdisjoint(part.names):
                    left_out += part.names
                    continue
                for file, line, label, written in part.rows:
                    start -= 1  # no offset in the importer's text, yet one for each statement
                    where = Location(file, line)
                    statements.append(SourceStatement(where, start, start, written, label))
            yield summary, statements, left_out

    def _reach(self, words: set[str]) -> set[str]:
        leads: dict[str, list[Part | str]] = {}
        for part in (part for each in self.summaries.values() for part in each.parts):
            for name in part.names:
                leads.setdefault(name, []).append(part)
            if part.names:
                continue
            text = " ".join(row[3] for row in part.rows).lower()
            if _OPERATOR_BLOCK.match(text):
                words |= words_of([text])
            elif model := _INTERFACE_MODEL.match(text):
                words.add(model[1])
            if text.startswith("type"):  # no word tells that a file uses an operator
                bound = (_BOUND_OPERATOR.match(row[3].lower()) for row in part.rows)
                words |= words_of(each[1] for each in bound if each)
            for new, old in _other_names(part):
                leads.setdefault(new, []).append(old)
        pending = list(words)
        while pending:
            for lead in leads.pop(pending.pop(), ()):
                more = words_of([lead] if isinstance(lead, str) else (r[3] for r in lead.rows))
                pending += more - words
                words |= more
        return words


def _other_names(part: Part) -> Iterator[tuple[str, str]]:
    """Each name that a USE statement or a type's binding gives, and what it may stand for."""
    first, *members = (row[3].lower() for row in part.rows)
    if first.startswith("use"):
        yield from _RENAME.findall(first)
    for member in members if first.startswith("type") else ():
        yield from _BINDING.findall(member)
        if deferred := _DEFERRED_BINDING.match(member):
            yield from ((name, deferred[1]) for name in words_of([deferred[2]]))


def needed_file_names(texts: Sequence[str]) -> dict[str, str]:
    """The module file that each USE or SUBMODULE statement reads, and its module."""
    needs = {}
    for text in texts:
        if module := module_needed_by(text):
            is_parent = module_defined_by(text) is not None
            needs[module_file_name(module, for_submodules=is_parent)] = module
    return needs


def find_module_file(name: str, folders: Sequence[str]) -> Found | None:
    for folder in folders:
        if os.path.exists(path := os.path.join(folder, name)):
            file = read_module_file(path)
            return Found(folder, file) if file else None
    return None


def find_imports(
    statements: Sequence[SourceStatement], folders: Sequence[str], meaning: Meaning
) -> Imports:
    texts = [each.text for each in statements]
    finder = _Finder(folders, set(filter(None, map(module_defined_by, texts))), meaning)
    for name, module in needed_file_names(texts).items():
        if module not in finder.own and (found := find_module_file(name, folders)):
            finder.add(name, module, found)
    return finder.imports


@mutable
class _Finder:
    folders: Sequence[str]
    own: set[str]
    meaning: Meaning
    imports: Imports = field(default_factory=Imports)

    def add(self, name: str, module: str, found: Found) -> None:
        if name in self.imports.found:
            return
        self.imports.found[name] = found
        try:
            self.imports.summaries[module] = self._summary(module, found)
        except UnusableSummary as problem:
            why = f"the summary of module {module} {problem}"
            if found.file.stamp is None:
                why = f"module {module} has no summary: gfortran alone compiled it"
            # A submodule sees private names too, and a module file does not list them all.
            names = None if name.endswith(".smod") else found.file.names()
            self.imports.plain[module] = Opened(os.path.join(found.folder, name), names, why)

    def _summary(self, module: str, found: Found) -> Summary:
        if found.file.stamp is None:
            raise UnusableSummary
        path = os.path.join(found.folder, summary_file_name(module))
        summary = read_summary(path, found.file.stamp)
        if summary.meaning != repr(self.meaning):
            raise UnusableSummary("is for other default kinds, or other flags that change meaning")
        for name, needed in needed_file_names(summary.texts).items():
            if needed in self.own:
                raise UnusableSummary(f"is older than module {needed}")
            then = summary.dependencies.get(name)
            folders = [*self.folders, *([os.path.join(found.folder, then.folder)] if then else [])]
            now = self.imports.found.get(name) or find_module_file(name, folders)
            if now is not None:
                if then is None or then.identity != now.file.identity:
                    raise UnusableSummary(f"is older than module {needed}")
                self.add(name, needed, now)
        return summary
