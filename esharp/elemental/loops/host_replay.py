"""Finds steps with which the host can repeat the last store that a loop makes to a scalar.

That works if the value follows from the counters and from what the loop leaves alone, as that of an
inner counter does. Then the loop itself need not make the stores:

    parallel $k = 1:nz              if nz > 0
      do $j = 1, ny                   if ny > 0
        ...                             i = nx + 1
        i = nx + 1
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from esharp.analysis.flow import escaping_leaves
from esharp.analysis.overlap import route_of
from esharp.analysis.propagation import substituted
from esharp.elemental.builder import Builder
from esharp.elemental.loops.definitions import has_call
from esharp.elemental.loops.uses import Uses, subscripts_of
from esharp.ir import make
from esharp.ir.entities import Category, Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index, narrowed, trip_count, unclamped
from esharp.ir.loops import Body, Let, Loop, ParallelLoop, Route, Step, Store, When
from esharp.ir.queries import is_constant, is_named
from esharp.ir.walk import descendants, has_at_most, own_expressions, symbols_in, targets_in

_MOST_NODES = 100  # of a value that the host works out
_EXACT = (Category.INTEGER, Category.LOGICAL)


class HostReplay:
    """For a scalar that a loop only stores to. The loop must have no way out but its end."""

    def __init__(self, b: Builder, uses: Uses, route: Route) -> None:
        self._b, self._uses, self._route = b, uses, route
        self._moving: set[Symbol] = set()  # the counters, and what depends on them

    def of(self, loop: ParallelLoop) -> Body | None:
        """They hold if the loop has any trips."""
        stores = self._uses.of(self._route)
        if any(has_call(x) for each in stores for x in own_expressions(each.step)):
            return None
        if not self._host_has(stores[0].place):
            return None
        self._moving.update(loop.indices)
        return self._of_block(loop.body, dict(zip(loop.indices, loop.extents, strict=True)))

    def _of_block(self, body: Body, outer: Mapping[Symbol, Expr]) -> Body | None:
        values = dict(outer)
        steps: Body | None = ()
        for step in body:
            if isinstance(step, Let) and (value := self._value(step.value, values)):
                values[step.symbol] = make.convert(value, step.symbol.type)
                if self._moves(step):
                    self._moving.add(step.symbol)
            elif isinstance(step, Store) and route_of(step.target) == self._route:
                value = self._value(step.value, values)
                steps = None if value is None else (replace(step, value=value),)
            elif steps is not None and self._route in map(route_of, targets_in([step])):
                more = self._of_construct(step, values)
                steps = None if more is None else steps + more
        return steps

    def _of_construct(self, step: Step, values: Mapping[Symbol, Expr]) -> Body | None:
        """If it takes the same course each time, its last time makes its last store."""
        if not isinstance(step, Loop | When) or self._moves(step):
            return None
        known = [x for each in own_expressions(step) if (x := self._value(each, values))]
        if len(known) < len(own_expressions(step)):
            return None
        if isinstance(step, When):
            then, otherwise = (self._of_block(x, values) for x in (step.then, step.otherwise))
            return None if then is None or otherwise is None else (When(known[0], then, otherwise),)
        if escaping_leaves(step.body):
            return None
        start, _, stride = known
        count = trip_count(*known)
        last = narrowed((index(unclamped(count)) - 1) * stride + start, step.variable.type)
        self._moving.add(step.variable)
        inner = self._of_block(step.body, {**values, step.variable: last})
        return None if inner is None else if_any([count], inner)

    def _moves(self, step: Step) -> bool:
        return not self._moving.isdisjoint(symbols_in(*own_expressions(step)))

    def _value(self, expr: Expr, values: Mapping[Symbol, Expr]) -> Expr | None:
        # gfortran might round a real otherwise than the kernel would.
        if not isinstance(expr, Designator) and not is_constant(expr):
            if any(x.type.category not in _EXACT for x in descendants(expr)):
                return None
        expr = substituted(expr, values)
        if not has_at_most(expr, _MOST_NODES) or not self._uses.is_steady(expr):
            return None
        places = [each for each in descendants(expr) if isinstance(each, Designator)]
        if any(map(subscripts_of, places)):  # the array may be on a GPU
            return None
        return expr if all(map(self._host_has, places)) else None

    def _host_has(self, place: Designator) -> bool:
        """It can name it, and nothing in the loop may be the same under another name."""
        if place.root.owner is None:  # one of our own, or an index of a loop around the site
            return True
        return is_named(place, self._b.outlook.can_name) and not self._uses.may_reach(place)


def if_any(counts: Sequence[Expr], steps: Body) -> Body:
    """The steps, unless one of these numbers of trips is 0."""
    doubtful = (unclamped(each) for each in counts if (index(each).constant or 0) <= 0)
    test = make.all_of(make.compare(each, ">", make.ZERO) for each in doubtful)
    return steps if test == make.TRUE else (When(test, steps),)
