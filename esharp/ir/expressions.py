"""Typed expressions. They compare by structure, whatever their spelling and place.

Operands keep their own types: a conversion that Fortran implies is not a node.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from esharp.ir.entities import Procedure, Symbol, Type
from esharp.ir.source import Location


@dataclass(frozen=True)
class Expr:
    type: Type
    rank: int
    # Start and end in the text of its statement, if the user wrote it.
    span: tuple[int, int] | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Literal(Expr):
    """A real holds its decimal digits as C would read them ("1.5e3"), so nothing rounds twice.

    A character holds its characters. A complex literal is the intrinsic `cmplx` of its parts.
    """

    value: int | bool | str


@dataclass(frozen=True)
class Triplet:
    lower: Expr | None = None
    upper: Expr | None = None
    stride: Expr | None = None


@dataclass(frozen=True)
class Part:
    """One name of `a(i)%b%c(:)`. An inherited component comes after a part for each parent."""

    symbol: Symbol
    subscripts: tuple[Expr | Triplet, ...] | None = None
    spelling: str = field(default="", compare=False)  # if a USE renamed it


@dataclass(frozen=True)
class Designator(Expr):
    """A variable or named constant, or a piece of one."""

    parts: tuple[Part, ...]
    substring: Triplet | None = None

    @property
    def root(self) -> Symbol:
        return self.parts[0].symbol


@dataclass(frozen=True)
class Unary(Expr):
    operator: str  # + - .not. and () for parentheses
    operand: Expr


@dataclass(frozen=True)
class Binary(Expr):
    operator: str  # + - * / ** // == /= < <= > >= .and. .or. .eqv. .neqv.
    left: Expr
    right: Expr


@dataclass(frozen=True)
class Intrinsic(Expr):
    """An intrinsic function by its generic name: `dsqrt` is `sqrt`, `dble` and `float` are `real`.

    Arguments stand in the order of `esharp.ir.intrinsics`, with None for each absent one.
    KIND= is never among them: `type` holds it.
    """

    name: str
    arguments: tuple[Expr | None, ...]


@dataclass(frozen=True)
class Call(Expr):
    """A reference to a user's procedure. For a subroutine, `type` is UNKNOWN.

    Arguments stand in the order of the dummies, with None for each absent one. `rank` is that of
    the result, or for an elemental procedure the highest among the arguments.
    """

    procedure: Procedure
    arguments: tuple[Expr | None, ...]
    # How the source reaches it: a specific or generic name, an operator ("+", ".dot."), or "=".
    spelling: str = field(compare=False)


@dataclass(frozen=True)
class ImpliedDo:
    variable: Symbol  # its own symbol, apart from any variable of that name
    start: Expr
    stop: Expr
    step: Expr | None
    items: tuple[Expr | ImpliedDo, ...]


@dataclass(frozen=True)
class ArrayConstructor(Expr):
    items: tuple[Expr | ImpliedDo, ...]
    type_spec: str = ""  # the text before `::`, if any


@dataclass(frozen=True)
class StructureConstructor(Expr):
    """One value for each of the type's components, with None for each omitted one."""

    values: tuple[Expr | None, ...]
    spelling: str = field(compare=False)


@dataclass(frozen=True)
class Opaque(Expr):
    """What we cannot type, or cannot model. No other expression holds one, but for a Call's
    arguments: whatever is built on it is opaque too. Its type is UNKNOWN, and its rank is the
    highest that we can see in it.
    """

    text: str
    why: str
    cause: Location | None = None  # the declaration to blame, if it is not this statement
