"""What a file's modules make public, and how code outside them can name each thing."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from esharp.ir.entities import (
    DerivedType,
    Entity,
    Generic,
    Procedure,
    Program,
    ScopeKind,
    Symbol,
    UnknownName,
)
from esharp.ir.source import Location, SourceText
from esharp.parse import Sources, analyse
from esharp.parse.free_form import cut_statements
from esharp.parse.sources import module_defined_by

EXTERNAL = ""  # stands for the module of an external procedure
_PROBE = "esharp_probe_"


@dataclass(frozen=True)
class Route:
    module: str
    name: str
    generic: Generic | None = None  # if that is the only way to a specific procedure


class Exports:
    def __init__(self, sources: Sources) -> None:
        # Scopes do not say what is public, so a module that uses each one is read with them.
        defined = filter(None, (module_defined_by(each.text) for each in sources.statements))
        names = [name for name in defined if ":" not in name]  # not submodules
        probes = (f"module {_PROBE}{n}; use {name}; end module" for n, name in enumerate(names))
        program = analyse(extended(sources, "", probes))
        units = {unit.name: unit for unit in program.units}
        self.sources = _without_main_program(sources, program)
        self.modules: dict[str, dict[str, Entity]] = {}
        for number, module in enumerate(names):
            public = units[f"{_PROBE}{number}"].names.items()
            self.modules[module] = {name: each for name, each in public if _is_ours(each, program)}
        self.modules[EXTERNAL] = {x.name: x.procedure for x in program.units if x.procedure}

        self.routes: dict[Entity, Route] = {}
        named = [(m, name, each) for m, its in self.modules.items() for name, each in its.items()]
        for module, name, entity in named:
            self.routes.setdefault(entity, Route(module, name))
        for module, name, entity in named:
            if isinstance(entity, Generic) and not name.startswith("assignment("):
                for each in entity.specifics:
                    self.routes.setdefault(each, Route(module, name, entity))
                if entity.structure:
                    self.routes.setdefault(entity.structure, Route(module, name))


def _is_ours(entity: Entity, program: Program) -> bool:
    """And not from an intrinsic module."""
    if isinstance(entity, Symbol):
        return entity.owner in program.units
    return isinstance(entity, Procedure | Generic | DerivedType | UnknownName)


def extended(sources: Sources, file: str, texts: Iterable[str]) -> Sources:
    """With these lines after it."""
    lines = [(text, Location(file, number)) for number, text in enumerate(texts, 1)]
    old = sources.source
    text = old.text + "".join(f"{each}\n" for each, _ in lines)
    return replace(
        sources,
        source=SourceText(text, (*old.origins, *(place for _, place in lines))),
        statements=(*sources.statements, *cut_statements(lines, len(old.text))),
    )


def _without_main_program(sources: Sources, program: Program) -> Sources:
    """It would never run. Blanks take its place, so that all else stays where it is."""
    text, statements = sources.source.text, sources.statements
    for unit in program.units:
        if unit.kind is ScopeKind.PROGRAM and unit.header and unit.end:
            start, end = unit.header.start, unit.end.end
            blanks = "\n".join(" " * len(line) for line in text[start:end].split("\n"))
            text = text[:start] + blanks + text[end:]
            statements = tuple(each for each in statements if not start <= each.start < end)
    return replace(sources, source=replace(sources.source, text=text), statements=statements)
