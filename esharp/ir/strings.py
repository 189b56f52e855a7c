"""Where the characters of a string lie, as far as that is known when we compile."""

from __future__ import annotations

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX, Category, Symbol
from esharp.ir.expressions import Designator, Expr, Intrinsic, Triplet

# The intrinsics that compare strings, with their operators.
STRING_ORDERS = {"lge": ">=", "lgt": ">", "lle": "<=", "llt": "<"}


def is_string(expr: Expr | Symbol) -> bool:
    return expr.type.category is Category.CHARACTER


def fixed_length(expr: Expr) -> int | None:
    """Of a string, or of each element of an array of them."""
    return integer_value(length_inquiry(expr))


def length_inquiry(expr: Expr) -> Expr:
    return make.intrinsic("len", INDEX, expr)


def declared_length(symbol: Symbol) -> int | None:
    return fixed_length(make.variable(symbol))


def characters_before(place: Designator) -> int | None:
    """How many of its variable's characters a substring leaves out at the start."""
    first = integer_value((place.substring or Triplet()).lower or make.ONE)
    return None if first is None else first - 1


def untrimmed(compared: Expr) -> Expr:
    """A comparison pads the shorter string with blanks, so TRIM makes no difference to it."""
    if isinstance(compared, Intrinsic) and compared.name == "trim":
        return compared.arguments[0] or compared
    return compared
