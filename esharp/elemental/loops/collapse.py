"""Makes one index space of a nest of rectangular loops, so that all its trips can be shared out.

The trips keep their order, since the new index varies fastest. Cheap definitions that stand between
the two DO statements are repeated in each trip:

    parallel $j = 1:ny                      parallel $i = 1:nx, $j = 1:ny
      let $w = weight($j)                     let $w = weight($j)
      do $i = 1, nx                           a($i, $j) = $w * b($i, $j)
        a($i, $j) = $w * b($i, $j)
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from esharp.analysis.flow import escaping_leaves
from esharp.analysis.propagation import substituted
from esharp.elemental.builder import Builder
from esharp.elemental.constructors import Progression
from esharp.elemental.loops.definitions import without_unused_names
from esharp.elemental.loops.trips import Trips, held_ahead
from esharp.elemental.loops.uses import Uses, uses_of
from esharp.ir import make
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Binary, Call, Designator, Expr, Intrinsic
from esharp.ir.indices import trip_count
from esharp.ir.loops import Body, Declare, Let, Loop, Step, Store, When
from esharp.ir.queries import MATHEMATICAL, is_constant, is_named, scalar_symbol
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    defined_in,
    descendants,
    own_expressions,
    rewritten,
    symbols_in,
)

_MOST_INDICES = 7
_MOST_REPEATED = 80  # nodes


def boxes(b: Builder, trips: Trips) -> Iterator[Trips]:
    """With two indices, then three, and so on."""
    while len(trips.loop.indices) < _MOST_INDICES:
        if not any(isinstance(each, Loop) for each in trips.loop.body):
            return
        if (larger := _with_inner_loop(b, trips)) is None:
            return
        yield (trips := larger)


def _with_inner_loop(b: Builder, trips: Trips) -> Trips | None:
    loop = trips.loop
    if not loop.body or not isinstance(inner := loop.body[-1], Loop) or escaping_leaves(loop.body):
        return None
    opening = loop.body[:-1]
    if not _may_repeat(opening, uses_of(inner.body, b.graph)):
        return None
    uses = uses_of(loop.body, b.graph)

    def is_for_host(expr: Expr) -> bool:
        if not uses.is_steady(expr) or not symbols_in(expr).isdisjoint(loop.indices):
            return False
        places = (x for x in descendants(expr) if isinstance(x, Designator) and x.root.owner)
        return all(is_named(each, b.outlook.can_name) for each in places)

    values: dict[Symbol, Expr] = {}
    for step in opening:
        if isinstance(step, Let) and is_for_host(value := substituted(step.value, values)):
            values[step.symbol] = make.convert(value, step.symbol.type)
    bounds = [substituted(each, values) for each in own_expressions(inner)]
    if not all(map(is_for_host, bounds)):
        return None
    before, (start, stop, stride) = b.capture(lambda: [held_ahead(b, trips, x) for x in bounds])
    counted = Progression(inner.variable, start, stride, trip_count(start, stop, stride))
    position = b.counter(inner.variable.name)
    value = counted.value(make.variable(position))
    steps = rewritten(inner.body, lambda each: substituted(each, {inner.variable: value}))
    body = without_unused_names((*opening, Let(inner.variable, value), *steps))
    indices, extents = (position, *loop.indices), (counted.count, *loop.extents)
    box = replace(loop, indices=indices, extents=extents, body=body)
    return replace(trips, before=trips.before + before, loop=box)


def _may_repeat(opening: Body, inner: Uses) -> bool:
    """Whether it is cheap, and would do just the same again before any trip of the inner loop."""
    own = defined_in(opening)

    def only_defines(step: Step) -> bool:
        if isinstance(step, Store):
            return scalar_symbol(step.target) in own
        if isinstance(step, Declare):
            return not step.symbol.rank and not inner.changes(make.variable(step.symbol))
        return isinstance(step, Let | When)

    if not all(map(only_defines, all_steps(opening))):
        return False
    nodes = list(all_expressions(opening))
    operands = (each for step in all_steps(opening) for each in own_expressions(step))
    is_cheap = len(nodes) <= _MOST_REPEATED and not any(map(_is_slow, nodes))
    return is_cheap and all(map(inner.is_steady, operands))


def _is_slow(expr: Expr) -> bool:
    if isinstance(expr, Binary):
        return expr.operator == "**" and not is_constant(expr.right)
    return isinstance(expr, Call) or (isinstance(expr, Intrinsic) and expr.name in MATHEMATICAL)
