"""What the generator knows at a place in the program, and how it asks for an expression there."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any, TypeVar

from fuzz.datatypes import INTEGER, LOGICAL, WEIGHTS, Type
from fuzz.program import LAWLESS_CALLS, Definition, Home, Placement
from fuzz.tree import PRIMARY, PRODUCT, SUM, Node, Shape

Choice = TypeVar("Choice")
# Makes one form of expression, or None where the type or the shape does not suit it.
Form = Callable[["Scope", Type, Shape, int], Node | None]

MOST_ELEMENTS, MOST_ELEMENTS_IF_LARGE = 2500, 200_000
_NEAR_VECTOR_WIDTHS = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65)


@dataclass(eq=False)
class Storage:
    """The memory behind a variable and the pointers to it."""

    name: str
    type: Type
    count: int | None  # None for a scalar
    bound: float  # only grows, so it still holds when the shrinker drops a statement
    bound_is_fixed: bool = False
    writable: bool = True
    read_by_functions: bool = False


@dataclass(frozen=True)
class Variable:
    name: str
    type: Type
    lower: Shape
    extents: Shape
    storage: Storage
    home: str  # "local", "assumed-size", "pointer" and so on
    is_target: bool = False
    drift: str = ""  # a variable to add to its first subscript, which takes that out of bounds


@dataclass(frozen=True)
class Index:
    """A loop's variable, which stays within `low` and `high`."""

    name: str
    low: int
    high: int

    @property
    def span(self) -> int:
        return max(self.high - self.low + 1, 1)


@dataclass(frozen=True)
class Function:
    call: str  # a template
    result: Node
    dummies: tuple[Variable, ...]
    elemental: bool
    internal: bool
    short_call: str | None  # without its optional argument
    is_declared_pure: bool = True


@dataclass
class Draft:
    """A program in the making."""

    random: Random
    exact: bool
    placement: Placement
    palette: list[Type]  # few types, so that statements meet the same variables
    leaf: Callable[[Scope, Type, Shape], Node]
    forms: Mapping[Form, float]
    definitions: dict[str, Definition] = field(default_factory=dict)
    variables: list[Variable] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    names_given: int = 0
    favours_fusion: bool = False  # whole arrays of one shape, and functions that can be inlined
    is_modern: bool = False  # it has objects, procedures not declared pure, and several files
    is_large: bool = False  # its arrays repay threads and messages
    families: list[Any] = field(default_factory=list)  # see objects.py
    reuse: float = 0.72  # how often a reference is to a variable that there is already
    repeats_subscripts: bool = False
    globals: list[Variable] = field(default_factory=list)  # generated procedures read these too

    @property
    def most_elements(self) -> int:
        return MOST_ELEMENTS_IF_LARGE if self.is_large else MOST_ELEMENTS


@dataclass(frozen=True)
class Scope:
    draft: Draft
    variables: list[Variable]
    indices: tuple[Index, ...] = ()
    values: tuple[Node, ...] = ()  # scalars on offer beside the variables
    hidden: frozenset[Storage] = frozenset()
    repeats: bool = False  # in a loop, where no bound may grow
    call_depth: int = 0
    sees_locals: bool = True  # of `work`
    declarations: list[str] | None = None  # of the generated procedure that we are in
    in_pure_procedure: bool = False

    @property
    def random(self) -> Random:
        return self.draft.random

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def for_fusion(self, probability: float) -> bool:
        return self.draft.favours_fusion and self.chance(probability)

    @property
    def needs_pure(self) -> bool:
        """Whether a procedure that is called here must be declared pure."""
        in_pure_work = self.draft.placement == "pure" and self.sees_locals
        return in_pure_work or self.in_pure_procedure or bool(self.indices)

    def leaves_pure_unsaid(self) -> bool:
        """Decides it for a new procedure that is called here."""
        return self.draft.is_modern and not self.needs_pure and self.chance(0.5)

    def some_home(self) -> Home:
        """For a new procedure."""
        return self.pick("module", "submodule", "external") if self.draft.is_modern else "module"

    def pick(self, *choices: Choice) -> Choice:
        return self.random.choice(choices)

    def weighted(self, weights: Mapping[Choice, float]) -> Choice:
        return self.random.choices(list(weights), list(weights.values()))[0]

    def new_name(self, prefix: str) -> str:
        self.draft.names_given += 1
        return f"{prefix}{self.draft.names_given}"

    def define(self, name: str, **sections: str) -> None:
        self.draft.definitions.setdefault(name, Definition(name, sections))

    def hiding(self, *storages: Storage) -> Scope:
        return replace(self, hidden=self.hidden | set(storages))

    def with_indices(self, *indices: Index) -> Scope:
        return replace(self, indices=self.indices + indices)

    def new_index(self, low: int, high: int) -> Index:
        name = self.new_name("i")
        if self.declarations is None:
            self.define(name, local=f"integer :: {name}")
        else:
            self.declarations.append(f"integer :: {name}")
        return Index(name, low, high)

    def number(self, value: int, hide: float = 0.25) -> str:
        """The integer, as a literal or as a variable whose value no compiler knows."""
        if not self.chance(hide):
            return str(value)
        if self.sees_locals and self.chance(0.5):
            name = f"k{value}".replace("-", "m")
            self.define(name, local=f"integer :: {name}", setup=f"{name} = {plus('zero', value)}")
            return name
        return self.module_number(value)

    def module_number(self, value: int) -> str:
        name = f"n{value}".replace("-", "m")
        self.define(name, module=f"integer :: {name}", before=f"{name} = {plus('zero', value)}")
        return name

    def by_call(self, lawful: int, *others: int) -> str:
        """A variable that has the lawful value in call 0, and one of the others after that."""
        name = self.new_name("m")
        values = {0: lawful} | {call: self.pick(*others) for call in LAWLESS_CALLS}
        sections = {f"before {call}": f"{name} = {plus('zero', x)}" for call, x in values.items()}
        self.define(name, module=f"integer :: {name}", **sections)
        return name

    def some_type(self, suits: Callable[[Type], bool] = lambda _: True) -> Type:
        if familiar := [type_ for type_ in self.draft.palette if suits(type_)]:
            if self.chance(0.85):
                return self.pick(*familiar)
        elif (plain := [type_ for type_ in (INTEGER, LOGICAL) if suits(type_)]) and self.chance(
            0.7
        ):
            return self.pick(*plain)
        return self.weighted({type_: weight for type_, weight in WEIGHTS.items() if suits(type_)})

    def type_of(self, *bases: str) -> Type:
        return self.some_type(lambda type_: type_.base in bases)

    def room_beside(self, extents: Sequence[int]) -> int:
        """How long one more rank may be."""
        return self.draft.most_elements // math.prod(max(extent, 1) for extent in extents)

    def some_extent(self, room: int) -> int:
        if self.chance(0.03):
            return 0
        if self.indices or self.call_depth:  # it is run once for each element of something else
            room = min(room, 6)
        elif self.draft.is_large and self.chance(0.8):
            return max(int(room ** self.random.triangular(0.3, 1, 1)), 1)
        extent = self.weighted(
            {
                self.pick(*_NEAR_VECTOR_WIDTHS): 5,
                self.random.randint(1, 70): 4,
                self.random.randint(71, 700): 1,
            }
        )
        return extent if extent <= room else self.random.randint(1, max(min(room, 70), 1))

    def some_shape(self, rank: int | None = None) -> Shape:
        if rank is None:
            rank = self.weighted({1: 52, 2: 30, 3: 11, 4: 3, 5: 1.5, 6: 1, 7: 1.5})
            if self.indices or self.call_depth:
                rank = min(rank, 2)
        extents: list[int] = []
        for left in reversed(range(rank)):
            extents.append(self.some_extent(self.room_beside(extents) // 2**left))
        self.random.shuffle(extents)
        return tuple(extents)

    def capacity(self, type_: Type) -> float:
        """The largest magnitude that a value of this type may have."""
        if type_.base == "integer":
            return type_.huge
        if not type_.floating:
            return 0
        if self.draft.exact:
            return 2**23 if type_.kind == 4 else 2**50
        return 10**12 if type_.kind == 4 else 10**24

    def expression(self, type_: Type, shape: Shape, depth: int, limit: float = math.inf) -> Node:
        node = None
        for _ in range(12 if depth > 0 and self.chance(0.92) else 0):
            if node := self.weighted(self.draft.forms)(self, type_, shape, depth - 1):
                break
        return self.fitted(node or self.draft.leaf(self, type_, shape), limit)

    def operand(self, type_: Type, shape: Shape, depth: int, limit: float = math.inf) -> Node:
        """Conforms with `shape`, but may be a scalar or a literal."""
        if self.chance(0.17) and not type_.derived and (limit >= 6 or not type_.numeric):
            return self.literal(type_)
        depth = self.random.randint(0, max(depth, 0))
        return self.expression(type_, () if self.chance(0.2) else shape, depth, limit)

    def literal(self, type_: Type) -> Node:
        value = self.pick(0, 1, 2, 2, 3, 3, -1, -2)
        if type_.floating and not self.draft.exact:
            value = self.pick(value, 0.5, 0.1, 1.75, -2.3)
        bound = 2 * abs(value) if type_.base == "complex" else abs(value)
        precedence = SUM if value < 0 else PRIMARY
        bound = max(bound, 1) if type_.numeric else 0
        return Node(type_.literal(value), type=type_, bound=bound, precedence=precedence)

    def unfoldable(self, type_: Type, shape: Shape, depth: int, limit: float = math.inf) -> Node:
        """An expression that no compiler can fold: folding rounds differently from libm."""
        node = self.expression(type_, shape, depth, limit)
        if not type_.floating or node.reads_real_data:
            return node
        data = self.fitted(self.draft.leaf(self, type_, ()))
        both = Node("{0:6} + {1:7}", (node, data), type_, shape, node.bound + data.bound, SUM)
        return self.fitted(both, limit)

    def fitted(self, node: Node, limit: float = math.inf) -> Node:
        """`node`, cut down to `limit` and to what its type holds."""
        type_ = node.type
        limit = min(limit, self.capacity(type_))
        if not type_.numeric or node.bound <= limit:
            return node
        precedence = PRIMARY
        if type_.base == "integer":
            limit = max(min(int(limit), self.pick(11, 97, 30011, 2**31 - 1, 2**61 - 1)), 1)
            divisor = type_.literal(min(limit + 1, type_.huge))
            template = f"{self.pick('mod', 'mod', 'modulo')}({{0}}, {divisor})"
        elif not self.draft.exact and node.bound < limit * 1e6:
            scale = 2.0 ** -math.ceil(math.log2(node.bound / limit))
            template, precedence = f"{{0:7}} * {type_.part.literal(scale)}", PRODUCT
        elif type_.base == "real":
            limit = min(limit, 1000)
            template = self._clamped("{0}", type_, limit)
        else:
            limit = min(limit, 1000)
            parts = (self._clamped(x, type_.part, limit / 2) for x in ("real({0})", "aimag({0})"))
            template = f"cmplx({', '.join(parts)}, {type_.kind_name})"
        return Node(template, (node,), type_, node.shape, limit, precedence)

    def _clamped(self, value: str, type_: Type, limit: float) -> str:
        edge = type_.literal(int(limit) if self.draft.exact else limit)
        return f"max(min({value}, {edge}), -{edge})"


def plus(term: str, offset: int) -> str:
    return term if offset == 0 else f"{term} {'+' if offset > 0 else '-'} {abs(offset)}"
