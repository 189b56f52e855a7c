"""How code at a site can name a variable, a type or a procedure."""

from __future__ import annotations

from esharp.ir.entities import Attribute as Attr
from esharp.ir.entities import (
    DerivedType,
    Entity,
    Generic,
    Procedure,
    Program,
    Scope,
    ScopeKind,
    Symbol,
)
from esharp.records import frozen


@frozen
class Name:
    text: str
    module: str | None = None  # set if the site must USE it


class Visibility:
    def __init__(self, program: Program) -> None:
        self._local_names: dict[Scope, dict[Entity, list[str]]] = {}
        units = (*program.imported, *program.units)
        self._order = {unit: position for position, unit in enumerate(units)}
        # Only the USE statements of other scopes tell us that a type or procedure is public.
        self._exported: dict[Entity, tuple[Scope, str]] = {}
        homes: dict[Entity, tuple[Scope, str]] = {}
        for unit in units:
            for entity, names in self._names_in(unit).items():
                if entity in homes:
                    self._exported[entity] = homes[entity]
                elif unit.kind is ScopeKind.MODULE:
                    homes[entity] = (unit, names[0])

    def name(self, entity: Symbol | DerivedType | Procedure, scope: Scope) -> Name | None:
        outer: Scope | None = scope
        while outer is not None:
            for text in self._names_in(outer).get(entity, ()):
                found = scope.lookup(text)
                if found is entity or (isinstance(found, Generic) and found.structure is entity):
                    return Name(text)
            outer = outer.parent
        home, text = self._exported.get(entity, (None, entity.name))
        if isinstance(entity, Symbol):
            home, text = (None if entity.has(Attr.PRIVATE) else entity.owner), entity.name
        if home is not None and self.may_use(home, scope):
            return Name(text, home.name)
        return None

    def may_use(self, module: Scope, scope: Scope) -> bool:
        if module.kind is not ScopeKind.MODULE or module not in self._order:
            return False
        return self._order[module] < self._order.get(unit_of(scope), -1)

    def _names_in(self, scope: Scope) -> dict[Entity, list[str]]:
        if scope not in self._local_names:
            names: dict[Entity, list[str]] = {}
            for text, entity in scope.names.items():
                names.setdefault(entity, []).append(text)
                if isinstance(entity, Generic) and entity.structure:
                    names.setdefault(entity.structure, []).append(text)
            self._local_names[scope] = names
        return self._local_names[scope]


def is_accessible(component: Symbol, scope: Scope) -> bool:
    return component.private_to is None or scope.is_within(component.private_to)


def unit_of(scope: Scope) -> Scope:
    """The outermost scope around this one."""
    while scope.parent is not None and scope.kind is not ScopeKind.SUBMODULE:
        scope = scope.parent
    return scope


def procedure_scope(scope: Scope) -> Scope:
    """The procedure or main program that holds a construct."""
    while scope.kind is ScopeKind.CONSTRUCT and scope.parent is not None:
        scope = scope.parent
    return scope
