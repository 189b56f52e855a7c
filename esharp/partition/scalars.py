"""Gives each element of a trip's small array a variable of its own.

A scalar can then be declared in the inner loop that sets it, which frees that loop to have lanes:

    real d(2)                           loop j
    loop j                                real d_1, d_2
      d(:) = x(:, i) - x(:, j)    ->      d_1 = x(1, i) - x(1, j)
                                          d_2 = x(2, i) - x(2, j)
"""

from __future__ import annotations

from esharp.ir import make
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.layouts import elements_before
from esharp.ir.loops import Body, Declare, Step
from esharp.ir.queries import is_simple_type
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    rewritten,
    sizes_declared_in,
    with_bodies,
    with_children,
)
from esharp.partition.subscripts import with_plain_subscripts
from esharp.partition.unrolling import with_short_loops_unrolled


def with_small_arrays_as_scalars(body: Body) -> Body:
    declared = (x.symbol for x in all_steps(body) if isinstance(x, Declare))
    arrays = {x for x in declared if x.rank and is_simple_type(x.type)} - sizes_declared_in(body)
    unrolled = with_plain_subscripts(with_short_loops_unrolled(body)) if arrays else ()
    for each in all_expressions(unrolled):
        if isinstance(each, Designator) and each.root in arrays and _position(each) is None:
            arrays.remove(each.root)
    if not arrays:
        return body
    scalars: dict[Symbol, dict[int | None, Symbol]] = {each: {} for each in arrays}

    def element(expr: Expr) -> Expr:
        if not isinstance(expr, Designator) or expr.root not in arrays:
            return with_children(expr, element)
        own, at = scalars[expr.root], _position(expr)
        return make.variable(own.setdefault(at, make.generated(expr.root.name, expr.type)))

    def declaring(steps: Body) -> Body:
        result: list[Step] = []
        for step in steps:
            if isinstance(step, Declare) and step.symbol in arrays:
                result += map(Declare, scalars[step.symbol].values())
            else:
                result.append(with_bodies(step, declaring))
        return tuple(result)

    return declaring(rewritten(unrolled, element))


def _position(place: Designator) -> int | None:
    return None if place.rank or len(place.parts) > 1 else elements_before(place.parts).constant
