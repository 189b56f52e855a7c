"""Finds how many rows one trip may record, by a dry run that counts the trips of inner loops.

    do i = 1, n                           most = 1
      do m = 1, counts(i)           ->    parallel i
        s = s + e(m, i)                     most max= counts(i)

Too large a count costs only address space. So a loop whose length is safe to work out anywhere is
counted as if the tests around it had passed, and the dry run need not make those.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from esharp.analysis.propagation import substituted
from esharp.elemental.loops.ordered.dataflow import Dataflow, Unsplittable
from esharp.elemental.loops.ordered.tables import Tables
from esharp.elemental.loops.work import work_of
from esharp.ir import make
from esharp.ir.entities import INDEX, Category, Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index, trip_count
from esharp.ir.loops import Accumulate, Body, Declare, Fold, Let, Loop, Repeat, Step, Store
from esharp.ir.queries import is_plain_scalar, may_fault
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    descendants,
    has_at_most,
    has_loops,
    with_bodies,
)

_MOST_NODES = 40  # of a value that takes its name's place


def sizing_of(uses: Dataflow, loops: Collection[Step], tables: Tables, whole: float) -> Body:
    """`whole`: the work of a trip."""
    rows, most = (make.variable(make.generated(each, INDEX)) for each in ("rows", "most_rows"))
    steps = _Counting(uses, loops, rows).of(uses.body)
    counted = Dataflow((Declare(rows.root), Store(rows, make.ZERO), *steps), uses.graph)
    needed = counted.feeding(counted.writers[rows.root,])
    body = (*counted.only(needed), Accumulate(most.root, Fold.MAX, rows))
    stores = any(route[0] not in counted.own for route in counted.written_by(needed))
    if stores or counted.roots(needed).intersection(tables.all) or work_of(body) * 2 > whole:
        raise Unsplittable
    dry_run = replace(tables.loop, body=body)
    places = (each for each in all_expressions(body) if isinstance(each, Designator))
    is_trivial = not has_loops(body) and all(map(is_plain_scalar, places))
    steps = make.loop_nest(dry_run) if is_trivial else (dry_run,)
    return Declare(most.root), Store(most, make.ONE), *steps, Let(tables.room.root, most)


class _Counting:
    def __init__(self, uses: Dataflow, loops: Collection[Step], rows: Designator) -> None:
        self._uses, self._loops, self._rows = uses, loops, rows
        self._counters = {x.variable for x in all_steps(uses.body) if isinstance(x, Loop)}
        self._values: dict[Symbol, Expr] = {}  # of the names that are safe anywhere in their loop

    def of(self, body: Body) -> Body:
        """The body of a trip or of an inner loop."""
        first: list[Step] = []
        steps = self._within(body, first)
        return (*first, *steps)

    def _within(self, body: Body, first: list[Step]) -> Body:
        steps: list[Step] = []
        for old in body:
            if isinstance(old, Let) and old.symbol.type.category is Category.INTEGER:
                if value := self._safe(old.value):
                    self._values[old.symbol] = make.convert(value, old.symbol.type)
            if not isinstance(old, Loop | Repeat):
                steps.append(with_bodies(old, lambda inner: self._within(inner, first)))
                continue
            inner = self.of(old.body)
            if old in self._loops and isinstance(old, Loop):
                trips = trip_count(old.start, old.stop, old.step)
                anywhere = self._safe(trips)
                (first if anywhere else steps).append(self._add(anywhere or trips))
            elif old in self._loops:
                inner = (self._add(make.ONE), *inner)
            steps.append(replace(old, body=inner))
        return tuple(steps)

    def _add(self, trips: Expr) -> Step:
        return Store(self._rows, (index(self._rows) + trips).expr())

    def _safe(self, expr: Expr) -> Expr | None:
        expr = substituted(expr, self._values)
        places = (each for each in descendants(expr) if isinstance(each, Designator))
        changes = any(x.root not in self._counters and self._uses.is_changed(x) for x in places)
        return None if changes or may_fault(expr) or not has_at_most(expr, _MOST_NODES) else expr
