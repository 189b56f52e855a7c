"""Short ways to build typed expressions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache

from esharp.ir.entities import (
    INDEX,
    LOGICAL,
    Attribute,
    Category,
    Dimension,
    Symbol,
    Type,
)
from esharp.ir.expressions import (
    Binary,
    Designator,
    Expr,
    Intrinsic,
    Literal,
    Part,
    Unary,
)
from esharp.ir.loops import Body, Fold, Loop, ParallelLoop

TRUE = Literal(LOGICAL, 0, True)
FALSE = Literal(LOGICAL, 0, False)
_CONVERSIONS = {
    Category.INTEGER: "int",
    Category.REAL: "real",
    Category.COMPLEX: "cmplx",
    Category.LOGICAL: "logical",
}
_FOLD_OPERATORS = {
    Fold.SUM: "+",
    Fold.PRODUCT: "*",
    Fold.ALL: ".and.",
    Fold.ANY: ".or.",
    Fold.PARITY: ".neqv.",
}


@lru_cache(maxsize=4096, typed=True)  # one object keeps all that is known of the number
def integer(value: int, of: Type = INDEX) -> Literal:
    return Literal(of, 0, value)


ZERO, ONE = integer(0), integer(1)


def number(value: int, of: Type) -> Expr:
    """A whole number in any numeric type; for a logical, whether it is not zero."""
    if of.category is Category.LOGICAL:
        return Literal(of, 0, bool(value))
    if of.category is Category.INTEGER:
        return integer(value, of)
    return convert(Literal(Type(Category.REAL, of.kind), 0, f"{value}.0"), of)


def intrinsic(name: str, of: Type, *arguments: Expr | None) -> Intrinsic:
    return Intrinsic(of, 0, name, arguments)


def convert(expr: Expr, to: Type) -> Expr:
    """As assignment converts. Characters and structures are left as they are."""
    if expr.type == to or to.category not in _CONVERSIONS:
        return expr
    if isinstance(expr, Literal) and expr.type.category is to.category is Category.INTEGER:
        return Literal(to, 0, expr.value)
    arguments = (expr, None) if to.category is Category.COMPLEX else (expr,)
    return Intrinsic(to, expr.rank, _CONVERSIONS[to.category], arguments)


def binary(operator: str, left: Expr, right: Expr) -> Binary:
    """An operation whose result has the type of its left operand."""
    return Binary(left.type, 0, operator, left, right)


def compare(left: Expr, operator: str, right: Expr) -> Binary:
    return Binary(LOGICAL, 0, operator, left, right)


def negated(condition: Expr) -> Expr:
    return Unary(condition.type, 0, ".not.", condition)


def all_of(conditions: Iterable[Expr]) -> Expr:
    return _chain(".and.", conditions, TRUE)


def any_of(conditions: Iterable[Expr]) -> Expr:
    return _chain(".or.", conditions, FALSE)


def _chain(operator: str, conditions: Iterable[Expr], neutral: Expr) -> Expr:
    result = neutral
    for condition in conditions:
        if condition != neutral:
            result = condition if result is neutral else compare(result, operator, condition)
    return result


def merge(chosen: Expr, otherwise: Expr, condition: Expr) -> Expr:
    return intrinsic("merge", chosen.type, chosen, otherwise, condition)


def is_nan(value: Expr) -> Expr:
    return compare(value, "/=", value) if value.type.category is Category.REAL else FALSE


def huge(of: Type) -> Expr:
    if of.category is Category.INTEGER:
        return integer((1 << 8 * of.kind - 1) - 1, of)
    return intrinsic("huge", of, number(1, of))


def generated(
    name: str,
    of: Type,
    bounds: Sequence[tuple[Expr, Expr]] = (),
    length: Expr | None = None,
) -> Symbol:
    dimensions = tuple(Dimension(lower, upper) for lower, upper in bounds)
    return Symbol(name, of, dimensions, attributes=Attribute.GENERATED, length=length)


def variable(symbol: Symbol) -> Designator:
    return Designator(symbol.type, symbol.rank, (Part(symbol),))


def designator(parts: Sequence[Part]) -> Designator:
    """A scalar, or a whole array if a part that has a rank has no subscripts."""
    rank = max(part.symbol.rank if part.subscripts is None else 0 for part in parts)
    return Designator(parts[-1].symbol.type, rank, tuple(parts))


def whole(parts: Sequence[Part]) -> Designator:
    """All of the array that the last part is an element or a section of."""
    return designator([*parts[:-1], Part(parts[-1].symbol, None, parts[-1].spelling)])


def element(whole: Designator, subscripts: Iterable[Expr]) -> Designator:
    *before, last = whole.parts
    return Designator(whole.type, 0, (*before, Part(last.symbol, tuple(subscripts), last.spelling)))


def component(structure: Designator, symbol: Symbol) -> Designator:
    return Designator(symbol.type, symbol.rank or structure.rank, (*structure.parts, Part(symbol)))


def loop_nest(space: ParallelLoop, *, is_independent: bool = False) -> Body:
    """The same trips as plain loops, with the first index innermost."""
    body = space.body
    for counter, count in zip(space.indices, space.extents, strict=True):
        body = (Loop(counter, ONE, count, ONE, body, is_independent),)
    return body


def fold_identity(fold: Fold, of: Type) -> Expr:
    if fold not in (Fold.MIN, Fold.MAX):
        return number({Fold.PRODUCT: 1, Fold.ALL: 1, Fold.IAND: -1}.get(fold, 0), of)
    if of.category is Category.INTEGER:
        limit = 1 << 8 * of.kind - 1
        return integer(limit - 1 if fold is Fold.MIN else -limit, of)
    return intrinsic("nan", of)


def folded(fold: Fold, total: Expr, value: Expr) -> Expr:
    """`value` may be evaluated more than once."""
    if fold in _FOLD_OPERATORS:
        return binary(_FOLD_OPERATORS[fold], total, value)
    if total.type.category is Category.INTEGER:
        return intrinsic(fold.value, total.type, total, value)
    beats = compare(value, "<" if fold is Fold.MIN else ">", total)
    return merge(value, total, any_of([is_nan(total), beats]))
