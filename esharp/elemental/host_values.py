"""Values that we leave to gfortran to compute."""

from __future__ import annotations

import math
from dataclasses import replace

from esharp.elemental.arrays import Array, whole_array
from esharp.elemental.builder import Builder
from esharp.elemental.components import with_operands_copied
from esharp.ir import make
from esharp.ir.constants import constant_shape
from esharp.ir.entities import Attribute, Category, Dimension, Shape, Symbol
from esharp.ir.expressions import ArrayConstructor, Designator, Expr, Intrinsic, Opaque
from esharp.ir.indices import index
from esharp.ir.loops import Let
from esharp.ir.members import as_type, joined
from esharp.ir.queries import INDIRECT, has_component
from esharp.ir.walk import descendants, item_expressions, with_children
from esharp.reasons import Reason, Refusal

_MOST_FOLDED = 65535  # elements: gfortran's -fmax-array-constructor


def substituted(b: Builder, expr: Expr) -> Expr:
    """The expression as the user wrote it, but for the names of indices and private variables."""
    if isinstance(expr, Opaque):
        raise Refusal(Reason.NOT_UNDERSTOOD, expr.why, expr.cause)
    expr = with_operands_copied(with_children(expr, lambda child: substituted(b, child)))
    if not isinstance(expr, Designator) or expr.root not in b.names:
        return expr
    bound = b.names[expr.root]
    if isinstance(bound, Array) or bound is None:
        raise Refusal(Reason.UNSUPPORTED, f"{expr.root.name} is an argument of an inlined call")
    if not isinstance(bound, Designator):
        return bound
    *before, last = bound.parts
    last = replace(last, subscripts=expr.parts[0].subscripts or last.subscripts)
    place, derived = replace(bound, parts=(*before, last)), expr.root.type.derived
    if derived and not expr.root.has(Attribute.POLYMORPHIC):
        place = as_type(place, derived)
    place = joined(place, derived, expr.parts[1:])
    return replace(expr, type=place.type if expr.type.derived else expr.type, parts=place.parts)


def by_gfortran(b: Builder, expr: Expr) -> Array:
    """`expr` is the user's, or a call whose arguments are lowered already."""
    what = expr.name if isinstance(expr, Intrinsic) else "an array value"
    if b.in_kernel:
        raise Refusal(Reason.UNSUPPORTED, f"this form of {what} has no vector code")
    if expr.type.category is Category.CHARACTER:
        raise Refusal(Reason.CHARACTER, "the length of a string is not known in advance")
    b.check_copy(expr.type)
    unknown = (Dimension(make.ONE, None),) * expr.rank
    symbol = Symbol("values", expr.type, unknown, Shape.DEFERRED, Attribute.GENERATED)
    b.emit(Let(symbol, substituted(b, expr)))
    return replace(whole_array(make.variable(symbol)), lowers=())


def named_constant(b: Builder, expr: Expr) -> Array | None:
    """A constant array expression as a table; None if gfortran would not fold it."""
    shape = constant_shape(expr)
    if shape is None or math.prod(shape) > _MOST_FOLDED:
        return None
    for each in descendants(expr):
        if has_component(each.type, INDIRECT):
            return None
        if isinstance(each, Designator) and each.substring and _width(each) is None:
            return None
        # The length in a type-spec may be a variable.
        if isinstance(each, ArrayConstructor) and each.type.category is Category.CHARACTER:
            if each.mentions:
                return None
    bounds = tuple(Dimension(make.ONE, make.integer(each)) for each in shape)
    symbol = Symbol("table", expr.type, bounds, attributes=Attribute.PARAMETER, initial=expr)
    if isinstance(expr, ArrayConstructor) and expr.type.category is Category.CHARACTER:
        # Left to itself, gfortran may take the length of the string that a substring is cut from.
        items = () if expr.type_spec else item_expressions(expr.items)
        widths = (_width(x) for x in items if isinstance(x, Designator) and x.substring)
        symbol.length = next(widths, None)
    return whole_array(make.variable(symbol))


def _width(string: Designator) -> Expr | None:
    """The length of a substring, if that is the same for all values of its variables."""
    assert string.substring is not None
    first = string.substring.lower or make.ONE
    last = string.substring.upper or string.parts[-1].symbol.length
    gap = (index(last) - first).constant if last else None
    return None if gap is None else make.integer(max(gap + 1, 0))
