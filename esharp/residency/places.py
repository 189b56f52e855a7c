"""Finds the bytes that the host touches through one designator."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from esharp.ir import make
from esharp.ir.entities import INDEX, Attribute, Category, Shape, Symbol
from esharp.ir.expressions import Binary, Call, Designator, Expr, Intrinsic, Opaque, Part, Triplet
from esharp.ir.queries import (
    evaluated_operands,
    is_constant,
    is_object,
    subject_of,
)
from esharp.residency.bounds import is_unfenced, may_be_passed
from esharp.residency.storage import (
    Storage,
    has_vector_subscript,
    segment_start,
)

Subscript = Expr | Triplet
ALL_OF_AN_AXIS = Triplet()


def may_evaluate_early(expr: Expr, is_steady: Callable[[Symbol], bool]) -> bool:
    """Whether a scalar is cheap and harmless to evaluate ahead of its statement, and the same."""
    inner = evaluated_operands(expr)
    if isinstance(expr, Call | Opaque) or expr.rank:
        return False
    if subject := subject_of(expr):
        if not is_steady(subject.root) or has_vector_subscript(subject):
            return False
    elif isinstance(expr, Designator):
        if not is_steady(expr.root) or expr.root.has(Attribute.OPTIONAL):
            return False
    divides = isinstance(expr, Binary) and expr.operator == "/"
    divides |= isinstance(expr, Intrinsic) and expr.name in ("mod", "modulo")
    if divides and not is_constant(inner[-1]):
        return False
    return all(may_evaluate_early(each, is_steady) for each in inner)


def without_zero_stride(subscript: Subscript) -> Subscript:
    """To describe a section, gfortran divides by its stride. The user's statement may not."""
    if isinstance(subscript, Expr) or subscript.stride is None or is_constant(subscript.stride):
        return subscript
    lower, upper, stride = subscript.lower, subscript.upper, subscript.stride
    is_zero = make.compare(stride, "==", make.integer(0, stride.type))
    if lower and upper:
        upper = make.merge(make.convert(lower, INDEX), make.convert(upper, INDEX), is_zero)
    return Triplet(lower, upper, make.merge(make.integer(1, stride.type), stride, is_zero))


def with_parts(parts: Sequence[Part]) -> Designator:
    """The last dimension of an assumed-size array has no end, so it goes whole or with one."""
    *before, last = parts
    end = last.subscripts[-1] if last.subscripts else None
    is_endless = (
        last.symbol.shape is Shape.ASSUMED_SIZE and isinstance(end, Triplet) and not end.upper
    )
    if is_endless or all(each == ALL_OF_AN_AXIS for each in last.subscripts or ()):
        last = replace(last, subscripts=None)
    return Designator(last.symbol.type, last.symbol.rank * last.has_rank, (*before, last))


def cover(
    place: Designator, narrow: Callable[[Subscript], Subscript], storage: Storage
) -> Designator | None:
    """An element, section or scalar that holds the place, and that gfortran passes with no copy.

    `narrow` gives what a subscript may be taken to be. None if the way there is then unsure.
    """
    start, parts = segment_start(place), []
    for position, part in enumerate(place.parts):
        subscripts = part.subscripts and tuple(map(narrow, part.subscripts))
        parts.append(replace(part, subscripts=subscripts))
        if parts[-1].has_rank:
            if position < start:
                return None
            break
    ranked = [n for n, part in enumerate(parts) if n >= start and part.symbol.rank]
    del parts[ranked[-1] + 1 if ranked else len(parts) :]
    while len(parts) > start + 1 and parts[-1].symbol.type.category is Category.CHARACTER:
        parts.pop()
    last = parts[-1].symbol
    held = with_parts(parts)
    if last.type.category is Category.CHARACTER or (is_object(last) and not _is_one_object(held)):
        return None
    if held.rank and storage.may_be_spanned(held):
        return whole_array(held)
    return held


def unsure_axes(
    place: Designator, narrow: Callable[[Subscript], Subscript]
) -> Iterator[tuple[Designator, int, list[Expr]]]:
    """Where `narrow` puts a bound that may be false for a subscript. With that subscript's ends."""
    for position in range(segment_start(place), len(place.parts)):
        for axis, given in enumerate(place.parts[position].subscripts or ()):
            ends, taken = _ends(given), _ends(narrow(given))
            whole = make.whole(place.parts[: position + 1])
            if taken.count(None) > ends.count(None) and may_be_passed(whole, axis):
                yield whole, axis, list(dict.fromkeys(filter(None, ends)))


def _ends(subscript: Subscript) -> list[Expr | None]:
    return [subscript] * 2 if isinstance(subscript, Expr) else [subscript.lower, subscript.upper]


def outermost(place: Designator) -> Designator:
    """From `a(1)%v(1)`, a walk may reach all of `a`."""
    ends = range(segment_start(place), len(place.parts))
    end = next((n for n in ends if not is_object(place.parts[n].symbol)), ends[-1])
    return whole_array(with_parts(place.parts[: end + 1]))


def whole_array(place: Designator) -> Designator:
    *before, last = place.parts
    return with_parts([*before, replace(last, subscripts=None)])


def may_be_a_part(whole: Designator) -> bool:
    """Whether it may lie within a larger array, as what a dummy or a pointer stands for may."""
    symbol = whole.parts[-1].symbol
    is_a_view = symbol.has(Attribute.POINTER) or symbol.shape is Shape.ASSUMED_SHAPE
    return is_a_view or is_unfenced(whole)


def _is_one_object(place: Designator) -> bool:
    """Whether gfortran can be trusted to pass it as class(*)."""
    last = place.parts[-1].symbol
    is_of_many = last.rank > 0 and last.has(Attribute.POLYMORPHIC)
    return not (place.rank or is_of_many or last.has(Attribute.ALIAS) or not last.type.derived)
