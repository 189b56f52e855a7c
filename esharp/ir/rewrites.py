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

from dataclasses import replace

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX
from esharp.ir.expressions import Expr
from esharp.ir.indices import index, trip_count
from esharp.ir.loops import Body, Let, Loop, Step
from esharp.ir.walk import defined_in, own_expressions, renamed, symbols_in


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


def _only_loop(body: Body) -> Loop:
    (loop,) = body
    assert isinstance(loop, Loop)
    return loop
