"""Runs a loop with a counter that packs in three steps: count, scan, store.

    do i = 1, n                     parallel part:  counts(part + 1) = how often x(i) > 0
      if (x(i) > 0) then            running sum of counts
        m = m + 1           ->      parallel part:  $m = m + counts(part); its trips, in order,
        b(m) = x(i)                                 which store to `packed` and not to `b`
                                    parallel p:     b(m + p) = packed(p)

A part is one trip if that holds loops, and else a block of them. The last loop has plain
subscripts, so it needs no proof of its own kind, and `b` may be packed in place.

The two passes must agree on each test. So no product in them may fuse with a sum.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from esharp.analysis.overlap import route_of
from esharp.elemental.arrays import Array
from esharp.elemental.builder import Builder
from esharp.elemental.loops.harmless import harmless_pass
from esharp.elemental.loops.last_values import with_last_values
from esharp.elemental.loops.marks import is_a_test, is_mark, with_each
from esharp.elemental.loops.packing_counters import Counter, Packed, counters_of, tests_of_reads
from esharp.elemental.loops.proof import obstacle_to_any_order
from esharp.elemental.loops.rounding import rounds_alike, unfused
from esharp.elemental.loops.slices import NoSlice, slice_of
from esharp.elemental.loops.trips import Trips
from esharp.elemental.loops.uses import Uses
from esharp.ir import make
from esharp.ir.constants import known_truth
from esharp.ir.entities import INDEX, INTEGER, Category
from esharp.ir.expressions import Binary, Designator, Expr
from esharp.ir.indices import Index, at_least_zero, index, narrowed
from esharp.ir.loops import (
    Accumulate,
    Append,
    Body,
    Fold,
    Label,
    Let,
    Loop,
    ParallelLoop,
    Repeat,
    Require,
    RunningSum,
    Step,
    Store,
    When,
)
from esharp.ir.queries import may_fault
from esharp.ir.walk import all_expressions, all_steps, descendants, replaced_in, rewritten

_BLOCK = 1024  # trips
_FEW_BLOCKS = 2
_MOST_TO_REPEAT = 60  # nodes; a costlier test is better made once, by `ordered/splitting.py`
_MOST_EIGHTHS = 7  # of the trips of a light loop may pack
_MOST_COUNTERS = 8


def with_counters_scanned(b: Builder, trips: Trips) -> Trips | None:
    """The loop, proved. None if it has no such counter, or has some other dependence too."""
    if len(trips.loop.indices) > 1 or not counters_of(b, trips.loop):
        return None
    trips = with_last_values(b, trips)
    if any(isinstance(each, Require) for each in all_steps(trips.after)):
        return None
    loop = trips.loop
    if not b.is_strict:
        loop = replace(loop, body=rewritten(loop.body, unfused))
    limits = [x for x in all_steps(loop.body) if is_a_test(x)]
    loop = replace(loop, body=with_each(loop.body, lambda x: () if x in limits else None))
    uses = Uses(loop.body, b.graph)
    counters = counters_of(b, loop)
    one = make.integer(1, INTEGER)
    ticks: dict[Step, Accumulate] = {
        each.step: Accumulate(make.generated("count", INTEGER), Fold.SUM, one) for each in counters
    }
    instead: dict[Step, Body] = {x.step: () for each in counters for x in each.stores}
    instead |= {step: (tick,) for step, tick in ticks.items()}
    try:
        tallied = with_each(loop.body, instead.get)
        counting = slice_of(b, replace(loop, body=tallied), set(ticks.values()).__contains__)
    except NoSlice:
        return None
    read = set(all_expressions(counting))
    if any(each.place in read for each in counters) or any(map(is_mark, all_steps(loop.body))):
        return None
    is_costly = not _is_light(counting) and not limits
    is_repeatable = b.is_strict or rounds_alike(counting, is_unfused=True)
    if len(counters) > _MOST_COUNTERS or is_costly or not is_repeatable:
        return None
    steps, packing = b.capture(lambda: _Packing(b, loop, uses, counters))
    counted, is_known = b.capture(lambda: packing.count(counting, ticks, limits))
    if not is_known or obstacle_to_any_order(b, packing.outline()):
        return None
    storing, copies = packing.storing(), packing.copies()
    if any(obstacle_to_any_order(b, each) for each in copies):
        return None
    after = (*copies, *packing.last_counts(), *trips.after)
    return replace(trips, before=(*trips.before, *steps, *counted), loop=storing, after=after)


def _is_light(body: Body) -> bool:
    return sum(1 for _ in all_expressions(body)) <= _MOST_TO_REPEAT


class _Packing:
    def __init__(self, b: Builder, loop: ParallelLoop, uses: Uses, counters: list[Counter]) -> None:
        self._b, self._loop, self._uses, self._counters = b, loop, uses, counters
        holds = (x.body for x in all_steps(loop.body) if isinstance(x, Loop | Repeat))
        increments = {each.step for each in counters}
        self._is_flat = all(increments.isdisjoint(all_steps(each)) for each in holds)
        self._parts = count = loop.extents[0]
        self._part = make.variable(b.counter("part") if self._is_flat else loop.indices[0])
        if self._is_flat:
            rounded_up = make.binary("/", (index(count) + _BLOCK - 1).expr(), make.integer(_BLOCK))
            self._parts = b.let("blocks", rounded_up)
            if not b.always_parallel:
                b.emit(Require(make.compare(count, ">", make.integer(_FEW_BLOCKS * _BLOCK))))
        size = [(index(self._parts) + 1).expr()]
        self._firsts = {x: b.let(x.place.parts[-1].symbol.name, x.place) for x in counters}
        self._counts = {each: b.temporary("counts", INDEX, size) for each in counters}
        self._totals: dict[Counter, Designator] = {}
        self._buffers: dict[Step, Array] = {}

    def _by_parts(self, opening: Body, body: Body, closing: Body) -> ParallelLoop:
        if self._is_flat:
            skipped, turn = (index(self._part) - 1) * _BLOCK, self._b.counter("turn")
            trip: dict[Expr, Expr] = {
                make.variable(self._loop.indices[0]): (skipped + make.variable(turn)).expr()
            }
            left = (index(self._loop.extents[0]) - skipped).expr()
            last = make.intrinsic("min", INDEX, left, make.integer(_BLOCK))
            steps = replaced_in(body, trip)
            body = (Loop(turn, make.ONE, last, make.ONE, steps),)
        indices, steps = (self._part.root,), (*opening, *body, *closing)
        return replace(self._loop, indices=indices, extents=(self._parts,), body=steps)

    def count(self, counting: Body, ticks: dict[Step, Accumulate], limits: list[Step]) -> bool:
        """Emits the first pass, the scan, and the tests. False if some test is not known."""
        b, slot = self._b, [(index(self._part) + 1).expr()]
        tallies = {x: make.variable(ticks[x.step].symbol) for x in self._counters}
        opening = b.collect(lambda: [b.declare(x.root, make.ZERO) for x in tallies.values()])
        closing = (Store(self._counts[x].place(slot), index(y).expr()) for x, y in tallies.items())
        tests: list[Expr] = []
        if limits:  # it counts trips that may lie beyond a STOP
            counting, gave_up = harmless_pass(b, replace(self._loop, body=counting))
            tests.append(make.negated(gave_up))
        b.emit(self._by_parts(opening, counting, tuple(closing)))
        for counter, counts in self._counts.items():
            assert isinstance(counts.stored, Designator)
            b.store(counts.place([make.ONE]), make.ZERO)
            b.emit(RunningSum(counts.stored, counts.extents[0]))
            self._totals[counter] = b.let("total", counts.at(counts.extents))
            first = index(self._firsts[counter]) + 1
            if (reads := tests_of_reads(counter, self._loop, self._uses, first)) is None:
                return False
            tests += reads
            if self._is_flat and not b.always_parallel and _is_light(self._loop.body):
                # With so many, gfortran's branch is predicted, and it moves each value only once.
                most = (index(self._loop.extents[0]) * _MOST_EIGHTHS).expr()
                tests.append(make.compare((index(self._totals[counter]) * 8).expr(), "<=", most))
        for each in limits:
            if (test := self._never(each)) is None:
                return False
            tests.append(test)
        b.emit(*(Require(x, bool(limits)) for x in tests if known_truth(x) is not True))
        for counter, store in ((x, y) for x in self._counters for y in x.stores):
            extents = [*(at_least_zero(each.stop) for each in store.loops), self._totals[counter]]
            self._buffers[store.step] = b.temporary("packed", store.step.target.type, extents)
        return True

    def _never(self, stop: Step) -> Expr | None:
        """`if (m > room) stop` is never taken if the last count passes it."""
        assert isinstance(stop, When)
        test = stop.condition
        if not isinstance(test, Binary) or test.operator not in (">", ">=", "==", "<", "<="):
            return None
        if {test.left.type.category, test.right.type.category} != {Category.INTEGER}:
            return None
        excess = (index(test.left) - test.right) * (-1 if test.operator[0] == "<" else 1)
        for counter, total in self._totals.items():
            rate, rest = excess.split(counter.place) or (index(0), excess)
            if (
                rate.constant == 1
                and self._uses.is_steady(rest.expr())
                and not may_fault(rest.expr())
            ):
                last = (rest + self._firsts[counter] + total).expr()
                return make.compare(last, "<" if "=" in test.operator else "<=", make.ZERO)
        return None

    def _with_own_counters(
        self, part: Expr, instead: Callable[[Counter, Designator], dict[Step, Body]]
    ) -> tuple[Body, Body]:
        """The steps that start a part, and those of a trip. `instead` is given its own count."""
        b, new, values = self._b, dict[Step, Body](), dict[Expr, Expr]()

        def start() -> None:
            for each in self._counters:
                count = b.variable("count", INDEX, self._counts[each].at([part]))
                values[each.place] = narrowed(index(self._firsts[each]) + count, each.place.type)
                new[each.step] = (Store(count, (index(count) + 1).expr()),)
                new.update(instead(each, count))

        opening = b.collect(start)
        body = with_each(self._loop.body, new.get)
        return opening, replaced_in(body, values)

    def outline(self) -> ParallelLoop:
        """What the proof must see: the trips one by one, and the values but not their stores."""

        def values(counter: Counter, _: Designator) -> dict[Step, Body]:
            steps = (each.step for each in counter.stores)
            return {x: (Let(make.generated("value", x.target.type), x.value),) for x in steps}

        opening, body = self._with_own_counters(make.variable(self._loop.indices[0]), values)
        return replace(self._loop, body=opening + body)

    def storing(self) -> ParallelLoop:
        ahead: list[Step] = []
        closing: list[Step] = []

        def stores(counter: Counter, count: Designator) -> dict[Step, Body]:
            if not self._may_append(counter):
                return {
                    x.step: (self._to_buffer(x, index(count) + x.is_early),) for x in counter.stores
                }
            opening, (steps, copy) = self._b.capture(lambda: self._appended(counter, count))
            ahead.extend(opening)
            closing.append(copy)
            return steps

        opening, body = self._with_own_counters(self._part, stores)
        return self._by_parts((*opening, *ahead), body, tuple(closing))

    def _slot(self, store: Packed, number: Index) -> Designator:
        at = [*(make.variable(each.variable) for each in store.loops), number.expr()]
        return self._buffers[store.step].place(at)

    def _to_buffer(self, store: Packed, number: Index) -> Step:
        return replace(store.step, target=self._slot(store, number))

    def _may_append(self, counter: Counter) -> bool:
        """Whether lanes can pack its values side by side, since nothing else needs the count."""
        stores = [each.step for each in counter.stores]
        if not self._is_flat or not stores or any(each.loops for each in counter.stores):
            return False
        if any(
            x.target.type.category is Category.COMPLEX or x.target.type.kind > 8 for x in stores
        ):
            return False
        readers = {each.step for each in self._uses.of(route_of(counter.place))}
        in_values = counter.place in descendants(*(each.value for each in stores))
        return readers <= {counter.step, *stores} and not in_values

    def _appended(self, counter: Counter, before: Designator) -> tuple[dict[Step, Body], Step]:
        """A block packs into tables of its own, and then copies those."""
        b, stores = self._b, [each.step for each in counter.stores]
        rows, row = b.variable("rows", INDEX, make.ZERO), make.variable(b.counter("row"))
        tables = [b.temporary("table", x.target.type, [make.integer(_BLOCK)]) for x in stores]
        values = [make.variable(make.generated("value", each.target.type)) for each in stores]
        steps: dict[Step, Body] = {counter.step: ()}
        steps |= {x: (Let(y.root, x.value),) for x, y in zip(stores, values, strict=True)}
        records = (Store(x.place([rows]), y) for x, y in zip(tables, values, strict=True))
        one_more = Store(rows, (index(rows) + 1).expr())
        steps[stores[-1]] += (Append(Label("record"), (one_more, *records)),)
        pairs = zip(counter.stores, tables, strict=True)
        copies = tuple(Store(self._slot(x, index(before) + row), y.at([row])) for x, y in pairs)
        return steps, Loop(row.root, make.ONE, rows, make.ONE, copies, is_independent=True)

    def copies(self) -> list[ParallelLoop]:
        loops = []
        for counter in (each for each in self._counters if each.stores):
            at = make.variable(self._b.counter("p"))
            body: list[Step] = []
            for each in counter.stores:
                target = counter.target(each, index(self._firsts[counter]) + at)
                step: Step = replace(each.step, target=target, value=self._slot(each, index(at)))
                for loop in each.loops:
                    step = replace(loop, body=(step,))
                body.append(step)
            loops.append(ParallelLoop((at.root,), (self._totals[counter],), tuple(body)))
        return loops

    def last_counts(self) -> Body:
        return tuple(
            When(
                make.compare(total, ">", make.ZERO),
                (Store(each.place, narrowed(index(self._firsts[each]) + total, each.place.type)),),
            )
            for each, total in self._totals.items()
        )
