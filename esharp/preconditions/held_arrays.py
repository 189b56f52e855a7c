"""Tests a span against the arrays that the elements of another array hold, as `cells(i)%v`."""

from __future__ import annotations

from esharp.ir import make
from esharp.ir.entities import INDEX, LOGICAL, UNKNOWN
from esharp.ir.expressions import Designator
from esharp.ir.indices import extent, extreme_of, index, lower_bound
from esharp.ir.loops import Body, Declare, Loop, Measure, Store
from esharp.ir.queries import is_simple_type, named_parts
from esharp.preconditions.ahead import guards_of
from esharp.preconditions.checklist import Checklist, guarded
from esharp.preconditions.extents import Extents, axes_of
from esharp.preconditions.spans import bytes_of, element_at, reachable_parts
from esharp.preconditions.touches import Touch


def may_hold(touch: Touch, other: Touch) -> bool:
    """Whether each element that `touch` goes through holds an array that `other` could be."""
    parts, count = touch.place.parts, reachable_parts(touch)
    if count != len(parts) - 1 or named_parts(touch.place, touch.ahead.can_name) <= count:
        return False
    if not parts[-1].symbol.rank or not is_simple_type(touch.place.type):
        return False
    is_array = any(part.symbol.rank for part in other.place.parts)
    is_block = reachable_parts(other) == len(other.place.parts)
    axes = list(axes_of(touch, count))
    return (
        is_array
        and is_block
        and other.place.type == touch.place.type
        and all(x.part == axes[0].part and not x.has_no_end for x in axes)
        and touch.ahead.keeps_bounds(axes[0].whole)
    )


def require_held_apart(
    checklist: Checklist, extents: Extents, touch: Touch, span: Designator
) -> None:
    """The host visits each element in turn, since only it can take an address."""
    *holders, held = touch.place.parts
    axes = list(axes_of(touch, len(holders)))
    counters = [make.generated("i", INDEX) for _ in axes]
    holder = element_at(holders, [index(make.variable(each)) for each in counters])
    whole = make.component(holder, held.symbol)
    lows = [index(lower_bound(whole, n)) for n in range(whole.rank)]
    counts = [extent(whole, n) for n in range(whole.rank)]

    def corner(far_axis: int | None) -> Designator:
        ends = (x + counts[n] - 1 if n == far_axis else x for n, x in enumerate(lows))
        return make.element(whole, [each.expr() for each in ends])

    first, own = corner(None), make.generated(f"{held.symbol.name}_span", UNKNOWN)
    is_apart = make.variable(make.generated("is_apart", LOGICAL))
    test = make.intrinsic("apart", LOGICAL, make.variable(own), span)
    reaches = tuple((corner(n), count) for n, count in enumerate(counts))
    outer = guards_of(axes[0].whole)
    inner = [each for each in guards_of(whole) if each not in outer]
    body: Body = (
        Measure(own, first, bytes_of(first), reaches, tuple(inner)),
        Store(is_apart, make.all_of([is_apart, test])),
    )
    for axis, counter in zip(axes, counters, strict=True):
        low, high = axis.declared()
        if known := extents.known_range(axis):
            low, high = extreme_of([low, known[0]], 1), extreme_of([high, known[1]], -1)
        body = (Loop(counter, low.expr(), high.expr(), make.ONE, body),)
    checklist.steps += (Declare(is_apart.root), Store(is_apart, make.TRUE))
    checklist.steps += guarded(checklist.still_open(outer), body)
    checklist.require(is_apart)
