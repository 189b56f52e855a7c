"""Answers inquiry functions inside a kernel, where there are no descriptors to ask."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from esharp.elemental.arrays import Array
from esharp.elemental.builder import Builder, Unbound
from esharp.elemental.references import element
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX, Shape
from esharp.ir.expressions import Designator, Expr, Intrinsic, Literal
from esharp.ir.indices import index, narrowed, product
from esharp.ir.queries import is_simple_type, is_whole_array
from esharp.reasons import Reason, Refusal


def scalar_inquiry(b: Builder, call: Intrinsic) -> Expr:
    subject, *others = call.arguments
    assert subject is not None
    if (known := integer_value(call)) is not None:
        return make.integer(known, call.type)
    if call.name == "present" and isinstance(subject, Designator):
        if subject.root not in b.names:
            return call
        return make.number(b.names[subject.root] is not None, call.type)
    if call.name in ("allocated", "associated") and isinstance(subject, Designator):
        if any(others):
            raise Refusal(Reason.POINTER, "it compares two pointers")
        if (state := b.handles.get(subject.root)) and len(subject.parts) == 1:
            if state is Unbound.NO_STORAGE or call.name == "allocated":
                if state is not Unbound.UNKNOWN:
                    return make.number(state is not Unbound.NO_STORAGE, call.type)
            raise Refusal(Reason.POINTER, f"it asks whether {subject.root.name} has storage")
        return replace(call, arguments=(element(b, subject), *others))
    if call.name in ("size", "lbound", "ubound"):
        bounds = _bounds(b, call.name, subject)
        if others[0] is None:
            return narrowed(product(bounds), call.type)
        return narrowed(_chosen(bounds, b.hold(b.scalar(others[0]))), call.type)
    if is_simple_type(subject.type):
        return replace(call, arguments=(make.number(1, subject.type), *others))
    raise Refusal(Reason.UNSUPPORTED, f"{call.name} of a {subject.type.category.value} is asked")


def array_inquiry(b: Builder, call: Intrinsic) -> Array:
    assert call.arguments[0] is not None
    bounds = _bounds(b, call.name, call.arguments[0])
    count = make.integer(len(bounds))
    return Array(call.type, (count,), lambda at: narrowed(_chosen(bounds, at[0]), call.type))


def _bounds(b: Builder, name: str, subject: Expr) -> Sequence[Expr]:
    array = b.array(subject)
    if name in ("size", "shape"):
        return array.extents
    if not is_whole_array(subject):
        return [make.ONE] * array.rank if name == "lbound" else array.extents
    assert isinstance(subject, Designator)
    lowers = list(map(_unless_empty, array.lowers, array.extents))
    if subject.parts[-1].symbol.shape is Shape.ASSUMED_SIZE:
        lowers[-1] = array.lowers[-1]
    if name == "lbound":
        return lowers
    return [(index(lower) + n - 1).expr() for lower, n in zip(lowers, array.extents, strict=True)]


def _unless_empty(lower: Expr, size: Expr) -> Expr:
    lower = index(lower).expr()
    if lower == make.ONE or isinstance(size, Literal):
        return make.ONE if size == make.ZERO else lower
    return make.merge(lower, make.ONE, make.compare(size, ">", make.ZERO))


def _chosen(bounds: Sequence[Expr], dim: Expr) -> Expr:
    if (known := integer_value(dim)) is not None:
        return bounds[known - 1]
    result = make.ZERO if not bounds else make.convert(bounds[0], INDEX)
    for axis, bound in enumerate(bounds[1:], 2):
        is_axis = make.compare(dim, "==", make.integer(axis, dim.type))
        result = make.merge(make.convert(bound, INDEX), result, is_axis)
    return result
