"""Rewrites that change the order or the shape of loops, and give loops again.

None of them asks whether it is allowed: the caller must have proved that. `tile(nest, 512, 8)` is
two splits and an interchange:

    each j = 1, m           each j_block = 1, m, 512
      each i = 1, n           each i_block = 1, n, 8
        ...                     each j = j_block, min(j_block + 511, m)
                                  each i = i_block, min(i_block + 7, n)
                                    ...
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX
from esharp.ir.expressions import Expr
from esharp.ir.indices import index, narrowed, product, trip_count
from esharp.ir.loops import Body, Declare, Let, Loop, Step
from esharp.ir.walk import (
    all_steps,
    defined_by,
    defined_in,
    own_expressions,
    renamed,
    symbols_in,
    with_bodies,
)


def split(loop: Loop, size: Expr) -> Loop:
    """A loop over blocks of `size` trips, around a loop over one block. The order is the same.

    The loop must count upwards by 1, and its body must not change its bounds.
    """
    assert loop.step == make.ONE
    block = make.generated(f"{loop.variable.name}_block", INDEX)
    first = make.variable(block)
    last = make.intrinsic("min", INDEX, (index(first) + size - 1).expr(), loop.stop)
    within = replace(loop, start=first, stop=last)
    return Loop(block, loop.start, loop.stop, size, (within,), loop.is_independent)


def interchange(outer: Loop) -> Loop:
    """Swaps a loop with the loop that is its whole body, whose bounds must not depend on it."""
    inner = _only_loop(outer.body)
    assert outer.variable not in symbols_in(*own_expressions(inner))
    return replace(inner, body=(replace(outer, body=inner.body),))


def tile(outer: Loop, height: Expr, width: Expr) -> Loop:
    """Runs a nest of two loops a rectangle at a time."""
    blocks = split(replace(outer, body=(split(_only_loop(outer.body), width),)), height)
    return replace(blocks, body=(interchange(_only_loop(blocks.body)),))


def unroll(loop: Loop) -> Body:
    """A copy of the body for each trip, whose number must be known. Each has its own variables."""
    trips = integer_value(trip_count(loop.start, loop.stop, loop.step))
    assert trips is not None
    steps: list[Step] = []
    for trip in range(trips):
        copies = {each: make.generated(each.name, each.type) for each in defined_in([loop])}
        value = (index(loop.step) * trip + loop.start).expr()
        steps.append(Let(copies[loop.variable], make.convert(value, loop.variable.type)))
        steps += renamed(loop.body, copies)
    return tuple(steps)


def with_own_scalars(body: Body) -> Body:
    """A copy that defines other scalars than the original does, so that both can be in a kernel."""
    defined = (each for step in all_steps(body) for each in defined_by(step))
    copies = {each: make.generated(each.name, each.type) for each in defined if not each.rank}

    def redefined(step: Step) -> Step:
        if isinstance(step, Declare):
            return replace(step, symbol=copies.get(step.symbol, step.symbol))
        if isinstance(step, Loop):
            step = replace(step, variable=copies[step.variable])
        return with_bodies(step, redeclared)

    def redeclared(steps: Body) -> Body:
        return tuple(map(redefined, steps))

    return renamed(redeclared(body), copies)


def perfect_nest(outer: Loop) -> list[Loop]:
    """It, and each loop that is the whole body of the one before."""
    nest = [outer]
    while len(nest[-1].body) == 1 and isinstance(inner := nest[-1].body[0], Loop):
        nest.append(inner)
    return nest


def coalesce(nest: Sequence[Loop]) -> Loop:
    """One loop from 1 for a perfect nest, whose bounds must not depend on its counters."""
    position = make.generated(nest[-1].variable.name, INDEX)
    counts = [trip_count(each.start, each.stop, each.step) for each in nest]
    passed, counters = (index(make.variable(position)) - 1).expr(), []
    for loop, count in zip(nest[::-1], counts[::-1], strict=True):
        trip = passed if loop is nest[0] else make.intrinsic("mod", INDEX, passed, count)
        value = index(trip) * loop.step + loop.start
        counters.append(Let(loop.variable, narrowed(value, loop.variable.type)))
        passed = make.binary("/", passed, count)
    return Loop(position, make.ONE, product(counts).expr(), make.ONE, (*counters, *nest[-1].body))


def _only_loop(body: Body) -> Loop:
    (loop,) = body
    assert isinstance(loop, Loop)
    return loop
