"""Arrays whose layout gfortran misreads. Most lie one component in each element of another.

Its descriptor for `transpose(a%x)` describes other elements. Its library takes a pointer at `a%x`
for one at `a`, and a function stores its result to `z` instead of `z%re`. A structure constructor
takes `transpose(m)` to be contiguous, and so does `findloc` with BACK any array that it is given.
Parentheses mend all of these, since they make gfortran take a copy.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import dropwhile

from esharp.ir.constants import integer_value, known_truth
from esharp.ir.entities import Attribute, Symbol
from esharp.ir.expressions import (
    Call,
    Designator,
    Expr,
    Intrinsic,
    StructureConstructor,
    Triplet,
    Unary,
)
from esharp.ir.intrinsics import Family, argument_of
from esharp.ir.layouts import is_contiguous
from esharp.ir.queries import complex_holder, family_of, variable_in
from esharp.ir.walk import descendants, with_children


def mended(expr: Expr, target: Expr | None = None) -> Expr:
    """With the parentheses that gfortran needs to evaluate it and to assign it, if it needs any."""

    def rebuilt(each: Expr) -> Expr:
        return with_operands_copied(with_children(each, rebuilt))

    suspects = (x for x in descendants(expr) if _is_suspect(x) or x.type.derived)
    if any(with_operands_copied(each) != each for each in suspects):
        expr = rebuilt(expr)
    if isinstance(target, Designator) and complex_holder(target):
        is_function = isinstance(expr, Call) and expr.rank > 0 and not expr.procedure.is_elemental
        is_misplaced = is_function or _is_in_library(expr)
    else:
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
        if each is None:
            return None
        is_misread = _may_be_components(each, counts_sections=is_transpose)
        is_misread |= _starts_at_the_end(expr) and _may_have_gaps(variable_in(each))
        return _copied(each) if is_misread else each

    return replace(expr, arguments=tuple(map(operand, expr.arguments)))


def _starts_at_the_end(call: Intrinsic) -> bool:
    """Whether it may be a search that finds the last element from the size alone."""
    if call.name != "findloc" or argument_of(call, "dim"):
        return False
    back = argument_of(call, "back")
    return back is not None and known_truth(back) is not False


def _may_have_gaps(array: Expr) -> bool:
    if not isinstance(array, Designator) or not array.rank:
        return False
    last = array.parts[-1]
    is_dense = is_contiguous(last.symbol) or last.symbol.has(Attribute.CONTIGUOUS)
    if array.substring or not last.has_rank or not is_dense:
        return True
    # As in `a(:, 2:n, k)`: whole axes, then one range, and then single subscripts.
    rest = list(dropwhile(lambda each: each == Triplet(), last.subscripts or ()))
    if rest and isinstance(first := rest.pop(0), Triplet):
        if first.stride and integer_value(first.stride) != 1:
            return True
    return any(isinstance(each, Triplet) for each in rest)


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
