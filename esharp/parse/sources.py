"""Reads the user's files into one free-form text, cut into statements."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from esharp.ir.source import SourceError, SourceStatement, SourceText
from esharp.options import STANDARD_DIALECT, Dialect
from esharp.parse import directives
from esharp.parse.files import FileReader, Line, is_fixed_form
from esharp.parse.free_form import cut_statements
from esharp.parse.outline import Unit, outline
from esharp.records import frozen, mutable_unique

if TYPE_CHECKING:
    from esharp.parse.summaries.imports import Imports

_MODULE = re.compile(r"module\s+([\w$]+)$", re.I)
_SUBMODULE = re.compile(r"submodule\s*\(\s*([\w$]+)\s*(?::\s*([\w$]+)\s*)?\)\s*([\w$]+)$", re.I)
_USE = re.compile(r"use(?:\s+|\s*(?:,\s*non_intrinsic\s*)?::\s*)([\w$]+)\s*(?:,|$)", re.I)


@frozen
class Sources:
    paths: tuple[str, ...]  # as given, but with each module before its users
    included: tuple[str, ...]  # every file that INCLUDE or #include read
    source: SourceText
    statements: tuple[SourceStatement, ...]
    dialect: Dialect = STANDARD_DIALECT
    imports: Imports | None = None  # the modules that were compiled before

    def with_serial_flag(self, flag: str) -> Sources:
        if self.dialect.serial_flag or not flag:
            return self  # a copy would work its units out again
        return replace(self, dialect=replace(self.dialect, serial_flag=flag))

    @cached_property
    def has_directives(self) -> bool:
        """Whether it has OpenMP directives that gfortran obeys."""
        return bool(self.dialect.openmp) and any(each.is_directive for each in self.statements)

    @property
    def has_dormant_directive(self) -> bool:
        """Whether -fopenmp would make more of a directive than -fopenmp-simd does."""
        return self.dialect.openmp == "simd" and directives.has_more_than_simd(self.source.text)

    @cached_property
    def units(self) -> list[Unit]:
        return outline(self.statements)


@mutable_unique
class _File:
    path: str
    lines: list[Line]
    statements: list[SourceStatement]


def read_sources(
    paths: Sequence[str],
    include_dirs: Sequence[str] = (),
    preprocess: Callable[[str], bytes] | None = None,
    dialect: Dialect = STANDARD_DIALECT,
) -> Sources:
    """Read any text: syntax is not checked here. `preprocess` gives `gfortran -cpp -E` output."""
    files = []
    included: list[str] = []
    for path in paths:
        reader = FileReader(path, include_dirs, dialect)
        lines = reader.read(preprocess)
        included += reader.included
        if is_fixed_form(path, dialect):
            from esharp.parse.fixed_form import to_free_form  # few builds need load it

            if dialect.openmp:
                lines = directives.with_free_directives(lines, dialect.fixed_columns)
            lines = to_free_form(lines, dialect.fixed_columns)
        found = cut_statements(lines)
        if dialect.openmp:
            found += directives.cut_directives(lines, only_simd=dialect.openmp == "simd")
            found.sort(key=lambda each: each.start)
        files.append(_File(path, lines, found))
        if not files[-1].statements:
            raise SourceError(f"{path}: the file is empty: it has no Fortran statement")
    files = _modules_first(files)
    statements: list[SourceStatement] = []
    text = ""
    for file in files:
        shift = len(text)
        statements += (
            replace(each, start=each.start + shift, end=each.end + shift) if shift else each
            for each in file.statements
        )
        text += "".join(line + "\n" for line, _ in file.lines)
    origins = tuple(location for file in files for _, location in file.lines)
    return Sources(
        tuple(file.path for file in files),
        tuple(dict.fromkeys(included)),
        SourceText(text, origins),
        tuple(statements),
        dialect,
    )


def module_defined_by(statement: str) -> str | None:
    """A submodule is "module:name"."""
    if found := _SUBMODULE.match(statement):
        return f"{found[1]}:{found[3]}".lower()
    return found[1].lower() if (found := _MODULE.match(statement)) else None


def module_needed_by(statement: str) -> str | None:
    if found := _SUBMODULE.match(statement):
        return (f"{found[1]}:{found[2]}" if found[2] else found[1]).lower()
    return found[1].lower() if (found := _USE.match(statement)) else None


def _modules_first(files: list[_File]) -> list[_File]:
    """Keep the given order where USE allows. A cycle is left for gfortran to report."""
    if len(files) == 1:
        return files
    providers: dict[str, _File] = {}
    needs: dict[_File, list[str]] = {file: [] for file in files}
    for file in files:
        for statement in file.statements:
            if needed_module := module_needed_by(statement.text):
                needs[file].append(needed_module)
            if module := module_defined_by(statement.text):
                providers.setdefault(module, file)
    ordered: dict[_File, None] = {}
    seen = set()
    stack = files[::-1]
    while stack:
        file = stack[-1]
        seen.add(file)
        needed = (providers[name] for name in needs[file] if name in providers)
        if unseen := next((each for each in needed if each not in seen), None):
            stack.append(unseen)
        else:
            ordered[stack.pop()] = None
    return list(ordered)
