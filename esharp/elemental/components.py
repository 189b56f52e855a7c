"""Arrays whose layout gfortran misreads. Most lie one component in each element of another.

Its descriptor for `transpose(a%x)` describes other elements, and its library takes a pointer at
`a%x` for one at `a`. A structure constructor fills an allocatable component from `transpose(m)` as
if that were contiguous. Parentheses mend all three, since they make gfortran take a copy.
"""

from __future__ import annotations

from dataclasses import replace

from esharp.ir.entities import Attribute, Symbol
from esharp.ir.expressions import Designator, Expr, Intrinsic, StructureConstructor, Unary
from esharp.ir.intrinsics import Family
from esharp.ir.queries import family_of
from esharp.ir.walk import descendants, with_children


def mended(expr: Expr, target: Expr | None = None) -> Expr:
    """With the parentheses that gfortran needs to evaluate it and to assign it, if it needs any."""

    def rebuilt(each: Expr) -> Expr:
        return with_operands_copied(with_children(each, rebuilt))

    suspects = (x for x in descendants(expr) if _is_suspect(x) or x.type.derived)
    if any(with_operands_copied(each) != each for each in suspects):
        expr = rebuilt(expr)
    is_misplaced = _is_in_library(expr) and _may_be_components(target)
    return _copied(expr) if is_misplaced else expr


def with_operands_copied(expr: Expr) -> Expr:
    if isinstance(expr, StructureConstructor) and expr.type.derived:
        pairs = zip(expr.type.derived.components, expr.values, strict=True)
        return replace(expr, values=tuple(_given_to(*pair) for pair in pairs))
    if not isinstance(expr, Intrinsic) or not _is_suspect(expr):
        return expr
    is_transpose = expr.name == "transpose"

    def operand(each: Expr | None) -> Expr | None:
        is_misread = each and _may_be_components(each, counts_sections=is_transpose)
        return _copied(each) if each and is_misread else each

    return replace(expr, arguments=tuple(map(operand, expr.arguments)))


def _given_to(component: Symbol, value: Expr | None) -> Expr | None:
    if isinstance(value, Intrinsic) and value.name == "transpose":
        if component.has(Attribute.ALLOCATABLE):
            return _copied(value)
    return value


def _copied(expr: Expr) -> Expr:
    return Unary(expr.type, expr.rank, "()", expr)


def _is_suspect(expr: Expr) -> bool:
    if not isinstance(expr, Intrinsic) or not expr.rank or expr.name == "transfer":
        return False
    return family_of(expr) in (Family.TRANSFORMATION, Family.REDUCTION)


def _is_in_library(expr: Expr) -> bool:
    return isinstance(expr, Intrinsic) and _is_suspect(expr) and expr.name != "transpose"


def _may_be_components(array: Expr | None, *, counts_sections: bool = False) -> bool:
    """`counts_sections`: `a%x` itself too, which gfortran copies for all but `transpose`."""
    if not isinstance(array, Designator) or not array.rank:
        return False
    *before, last = array.parts
    if last.symbol.has(Attribute.POLYMORPHIC):
        return False
    if any(part.has_rank for part in before):
        return counts_sections
    is_pointer = last.symbol.has(Attribute.POINTER) and not last.symbol.has(Attribute.CONTIGUOUS)
    return is_pointer or _may_be_components(last.symbol.selector, counts_sections=True)
