"""What the front end must remember about a scope, beyond what the IR holds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import field
from functools import cached_property
from itertools import filterfalse

from esharp.ir.entities import (
    UNKNOWN,
    Attribute,
    Category,
    DerivedType,
    Entity,
    Generic,
    Procedure,
    Scope,
    ScopeKind,
    Symbol,
    Type,
    UnknownName,
)
from esharp.ir.expressions import Call, Expr
from esharp.ir.source import Location
from esharp.options import Meaning
from esharp.parse.tokens import Tokens
from esharp.records import frozen, mutable, mutable_unique


@frozen
class TypeSpec:
    type: Type
    attributes: Attribute = Attribute.NONE
    length: Expr | None = None
    length_tokens: Tokens | None = None  # to read `length` again once all names are declared


@mutable
class World:
    """What all the scopes of a program share."""

    text: str
    meaning: Meaning
    missing: dict[str, str] = field(default_factory=dict)  # why a module's source is not in view
    modules: dict[str, Environment] = field(default_factory=dict)  # a submodule is "module:name"
    environments: list[Environment] = field(default_factory=list)
    unready: set[Procedure] = field(default_factory=set)  # whose interfaces are not yet read
    external_interfaces: list[Procedure] = field(default_factory=list)
    implicit_calls: dict[Procedure, list[Call]] = field(default_factory=dict)  # with no interface
    array_components: set[str] = field(default_factory=set)  # their names, in any type
    declared_intrinsic: set[str] = field(default_factory=set)
    choices: dict[object, Procedure] = field(default_factory=dict)  # made from generics so far
    stand_ins: dict[tuple[DerivedType, str], Procedure] = field(default_factory=dict)  # of members
    indirect: list[Procedure] = field(default_factory=list)  # those, dummies and pointers
    # What DATA gives each element of a variable, by its offset. None if we cannot read it all.
    data_values: dict[Symbol, dict[int, Expr] | None] = field(default_factory=dict)
    pointed_at: dict[Procedure, None] = field(default_factory=dict)  # or passed as arguments
    _postponed: list[Callable[[], None]] = field(default_factory=list)

    @cached_property
    def integer(self) -> Type:
        """The default one."""
        return Type(Category.INTEGER, self.meaning.integer_kind)

    @cached_property
    def default_typing(self) -> dict[str, TypeSpec]:
        real = Type(Category.REAL, self.meaning.real_kinds[0])
        return {
            letter: TypeSpec(self.integer if letter in "ijklmn" else real)
            for letter in "abcdefghijklmnopqrstuvwxyz"
        }

    def postpone(self, work: Callable[[], None]) -> None:
        """Keep work that may depend on a declaration further on."""
        self._postponed.append(work)

    def catch_up(self) -> None:
        postponed, self._postponed = self._postponed, []
        for work in postponed:
            work()


@mutable_unique
class Environment:
    world: World
    scope: Scope
    host: Environment | None
    typing: dict[str, TypeSpec]  # by first letter; empty under IMPLICIT NONE
    # Contained procedures and interface bodies, even those that a generic of their name hides.
    procedures: dict[str, Procedure] = field(default_factory=dict)
    is_public: dict[str, bool] = field(default_factory=dict)
    is_public_by_default: bool = True
    saves_all: bool = False
    generic_names: set[str] = field(default_factory=set)  # to find them without a search

    def nested(self, scope: Scope) -> Environment:
        return Environment(self.world, scope, self, self.typing)

    def construct(self, name: str = "") -> Environment:
        return self.nested(Scope(ScopeKind.CONSTRUCT, name, self.scope))

    def with_indices(self, indices: list[Symbol]) -> Environment:
        inner = self.construct()
        inner.scope.names.update({index.name: index for index in indices})
        return inner

    @property
    def unit(self) -> Environment:
        """The program unit or procedure that this is, or that this construct is in."""
        found = self
        while found.scope.kind is ScopeKind.CONSTRUCT and found.host:
            found = found.host
        return found

    def exports(self, name: str) -> bool:
        return self.is_public.get(name, self.is_public_by_default)

    @cached_property
    def exported(self) -> dict[str, Entity]:
        """What a USE of this module gives, once its declarations are read."""
        names = self.scope.names
        if not self.is_public_by_default:
            return {name: names[name] for name in filter(self.exports, names)}
        exported = names.copy()
        for name in filterfalse(self.exports, self.is_public):
            exported.pop(name, None)
        return exported

    def implicit_type(self, name: str) -> TypeSpec:
        return self.typing.get(name[0]) or TypeSpec(UNKNOWN)

    def index_type(self, name: str) -> Type:
        """The type of a FORALL or implied-DO index: that which a variable of its name has here."""
        entity = self.scope.lookup(name)
        if isinstance(entity, Symbol):
            return entity.type
        return UNKNOWN if isinstance(entity, UnknownName) else self.implicit_type(name).type

    def variable(self, name: str) -> Entity | None:
        """What `name` means, where a free name would be an implicitly typed variable."""
        entity = self.scope.lookup(name)
        if entity is not None or name in self.world.declared_intrinsic:
            return entity
        spec, unit = self.implicit_type(name), self.unit
        if spec.type == UNKNOWN:
            return None
        attributes = spec.attributes | Attribute.IMPLICIT
        if unit.saves_all:
            attributes |= Attribute.SAVE
        symbol = Symbol(name, spec.type, attributes=attributes, length=spec.length)
        symbol.owner = unit.scope
        unit.scope.names[name] = symbol
        return symbol

    def note_variables(self, tokens: Tokens) -> int:
        """Enter the implicit variables of text that we do not parse, and give its highest rank.

        Without this, an internal procedure would take such a variable for its own.
        """
        rank = 0
        for index, token in enumerate(tokens.items):
            before, after = tokens.word(index - 1), tokens.word(index + 1)
            is_keyword = after == "::" or (after == "=" and before in ("(", ","))
            if token.kind == "name" and before != "%" and not is_keyword:
                entity = (
                    self.scope.lookup(token.word) if after == "(" else self.variable(token.word)
                )
                if isinstance(entity, Symbol):
                    rank = max(rank, entity.rank)
        return rank

    def derived_type(self, name: str) -> DerivedType | None:
        entity = self.scope.lookup(name)
        if isinstance(entity, Generic):
            return entity.structure
        return entity if isinstance(entity, DerivedType) else None

    def specific(self, name: str) -> Procedure | None:
        """The procedure of that name, though a generic may have the name too."""
        env: Environment | None = self
        while env is not None and name not in env.scope.names:
            env = env.host
        entity = env.procedures.get(name) or env.scope.names[name] if env else None
        if isinstance(entity, Generic):
            return next((each for each in entity.specifics if each.name == name), None)
        return entity if isinstance(entity, Procedure) else None

    def note_pointed_at(self, name: str) -> None:
        if procedure := self.specific(name):
            self.world.pointed_at[procedure] = None

    def give_up_on(
        self, name: str, location: Location, why: str, type_name: str = ""
    ) -> UnknownName:
        entity, seen = self.scope.names.get(name), self.scope.lookup(name)
        if isinstance(entity, Symbol) and entity.owner is self.scope:
            entity.type = UNKNOWN  # it may live on as a dummy or a result
        self.scope.names[name] = unknown = UnknownName(name, location, why, type_name)
        unknown.variable = seen if isinstance(seen, Symbol) else None
        self.scope.unknown_locals.append(unknown)
        return unknown
