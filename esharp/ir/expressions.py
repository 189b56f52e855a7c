"""Typed expressions. They compare by structure, whatever their spelling and place.

Operands keep their own types: a conversion that Fortran implies is not a node.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field
from typing import TypeVar, dataclass_transform

from esharp.ir.entities import Entity, Procedure, Scope, Symbol, Type
from esharp.ir.source import Location
from esharp.records import Remembering, frozen, kept


@frozen
class Expr(Remembering):
    type: Type = field(hash=False)  # it seldom tells two apart, and is slow to hash
    rank: int
    # Start and end in the text of its statement, if the user wrote it.
    span: tuple[int, int] | None = field(default=None, compare=False, repr=False, kw_only=True)


Node = TypeVar("Node", bound=Expr)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def _node(kind: type[Node]) -> type[Node]:
    """A frozen dataclass that keeps its hash, which would take a walk over all its operands."""
    kind._hash = kept(frozen(kind).__hash__, "_hash")  # type: ignore[attr-defined]
    kind.__hash__ = lambda self: self._hash  # type: ignore[method-assign,attr-defined]
    return kind


@_node
class Literal(Expr):
    """A real holds its decimal digits as C would read them ("1.5e3"), so nothing rounds twice.

    A character holds its characters. A complex literal is the intrinsic `cmplx` of its parts.
    """

    value: int | bool | str


@frozen
class Triplet:
    lower: Expr | None = None
    upper: Expr | None = None
    stride: Expr | None = None


@frozen
class Part:
    """One name of `a(i)%b%c(:)`. An inherited component comes after a part for each parent."""

    symbol: Symbol
    subscripts: tuple[Expr | Triplet, ...] | None = None
    # If a USE renamed it, or if it is a parent component that the source does not leave implied.
    spelling: str = field(default="", compare=False)

    @property
    def has_rank(self) -> bool:
        if self.subscripts is None:
            return self.symbol.rank > 0
        return any(isinstance(each, Triplet) or each.rank for each in self.subscripts)


@_node
class Designator(Expr):
    """A variable or named constant, or a piece of one."""

    parts: tuple[Part, ...]
    substring: Triplet | None = None

    @kept
    def root(self) -> Symbol:
        return self.parts[0].symbol


@_node
class Unary(Expr):
    operator: str  # + - .not. and () for parentheses
    operand: Expr


@_node
class Binary(Expr):
    operator: str  # + - * / ** // == /= < <= > >= .and. .or. .eqv. .neqv.
    left: Expr
    right: Expr


@_node
class Intrinsic(Expr):
    """An intrinsic function by its generic name: `dsqrt` is `sqrt`, `dble` and `float` are `real`.

    Arguments stand in the order of `esharp.ir.intrinsics`, with None for each absent one.
    KIND= is never among them: `type` holds it.
    """

    name: str
    arguments: tuple[Expr | None, ...]


@_node
class Call(Expr):
    """A reference to a user's procedure. For a subroutine, `type` is UNKNOWN.

    Arguments stand in the order of the dummies, with None for each absent one. `rank` is that of
    the result, or for an elemental procedure the highest among the arguments.
    """

    procedure: Procedure
    arguments: tuple[Expr | None, ...]
    # How the source reaches it: a specific or generic name, an operator ("+", ".dot."), or "=".
    spelling: str = field(compare=False)
    # In `x%f(y)`, whose spelling is "f", the position of `x` among the arguments. With NOPASS it
    # is not among them, and is the `holder`. The operands of a type-bound operator count too.
    passed: int | None = None
    holder: Expr | None = None
    inputs: tuple[Symbol, ...] = ()  # dummies that the body is known not to store to

    @property
    def object(self) -> Expr | None:
        """The one whose binding or procedure pointer is called."""
        return self.holder if self.passed is None else self.arguments[self.passed]


@_node
class ProcedureName(Expr):
    """A procedure that is passed as an argument. Its type is UNKNOWN."""

    procedure: Procedure


@frozen
class ImpliedDo:
    variable: Symbol  # its own symbol, apart from any variable of that name
    start: Expr
    stop: Expr
    step: Expr | None
    items: tuple[Expr | ImpliedDo, ...]


@_node
class ArrayConstructor(Expr):
    items: tuple[Expr | ImpliedDo, ...]
    type_spec: str = ""  # the text before `::`, if any
    # The names in the parentheses of that text: `n` in `character(len=n)`.
    mentions: tuple[Mention, ...] = field(default=(), compare=False, repr=False)


@_node
class StructureConstructor(Expr):
    """One value for each of the type's components, with None for each omitted one."""

    values: tuple[Expr | None, ...]
    spelling: str = field(compare=False)


@frozen
class Mention:
    """A name in text that has no tree. A defined operator has the name `operator(.dot.)`."""

    name: str
    scope: Scope  # where it stands
    span: tuple[int, int]  # with its components and subscripts
    members: tuple[str, ...] = ()  # u and v in `name(i)%u%v`
    is_applied: bool = False  # it has subscripts or arguments
    is_assigned: bool = False  # `=` follows, so it may be only an argument's keyword

    @property
    def entity(self) -> Entity | None:
        """It is looked up late, since a statement function may come before a declaration."""
        return self.scope.lookup(self.name)

    @property
    def is_operator(self) -> bool:
        return self.name.startswith("operator(")


@_node
class Opaque(Expr):
    """What we cannot type, or cannot model. No other expression holds one, but for a Call's
    arguments: whatever is built on it is opaque too. Its type is UNKNOWN, and its rank is the
    highest that we can see in it.
    """

    text: str
    why: str
    cause: Location | None = None  # the declaration to blame, if it is not this statement
    # All the names in it, in order. It may read, set or call any of them.
    mentions: Iterable[Mention] = field(default=(), compare=False, repr=False)
    # What could be seen of it, which serves only to tell the user of array work that it hides.
    operands: tuple[Expr, ...] = field(default=(), compare=False, repr=False)
    applies: str = field(default="", compare=False)  # an operator, intrinsic or elemental function
    is_array: bool = field(default=False, compare=False)  # by a section or a declaration
