"""Tests that no two trips of a parallel loop store to the same place.

This settles the dependence test's conditions `Distinct` and `NonZero`, by the cheapest test that
will do. `a(i * s)` needs only `s /= 0`, and `a(order(i))` one look at `order`. `a(i + j * n)` is
measured as a span. For anything else, a dry run of the loop lists the elements.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field, replace
from itertools import product

from esharp.analysis.subscripts import revealing_strides
from esharp.ir import make
from esharp.ir.entities import INDEX, LOGICAL, Attribute
from esharp.ir.expressions import Designator, Expr, Triplet
from esharp.ir.indices import Index, extent, index, same
from esharp.ir.loops import (
    Body,
    Declare,
    Invoke,
    Let,
    Loop,
    OrderedLoop,
    ParallelLoop,
    Repeat,
    Store,
)
from esharp.ir.queries import has_component
from esharp.ir.walk import all_steps, defined_in, symbols_in
from esharp.preconditions.checklist import Checklist, guarded
from esharp.preconditions.dry_runs import add_dry_run, dry_run
from esharp.preconditions.extents import Axis, axes_of
from esharp.preconditions.ranges import line_of, trips
from esharp.preconditions.spans import Spans, reachable_parts, trip_by_trip
from esharp.preconditions.touches import Touch
from esharp.reasons import Reason, Refusal
from esharp.records import mutable

# As in runtime/repeats.c: the key of a trip that stores nothing.
NO_KEY = make.integer(-(2**63))
MOST_KEY = make.integer(2**63 - 1)


@mutable
class Stores:
    checklist: Checklist
    spans: Spans
    _done: set[object] = field(default_factory=set)

    def test(self, touches: Sequence[Touch]) -> None:
        for touch in touches:
            loop = touch.context.loop
            if isinstance(loop, OrderedLoop) and loop.keeps_order_of(touch.as_written):
                continue
            if touch.is_write and isinstance(loop, ParallelLoop):
                if (meaning := touch.meaning_of(touch.place)) not in self._done:
                    self._done.add(meaning)
                    _Store(self.checklist, self.spans, touch, loop).test()


class _Store:
    def __init__(self, checklist: Checklist, spans: Spans, touch: Touch, loop: ParallelLoop):
        self._checklist, self._spans, self._touch, self._loop = checklist, spans, touch, loop
        self._context, self._ahead = touch.context, touch.ahead
        self._own = defined_in([loop])
        self._indices: list[Expr] = [make.variable(each) for each in loop.indices]
        # The indices that may yet differ between two trips that store to one place.
        self._open = [each for each in self._indices if not self._has_one_value(each)]
        self._axes = [x for x in axes_of(touch) if isinstance(x.subscript, Expr)]
        self._axes = [x for x in self._axes if not _scalar(x.subscript).rank]

    def test(self) -> None:
        self._test_pointers()
        subscripts = [index(_scalar(each.subscript)) for each in self._axes]
        self._test_strides(subscripts)
        for subscript, counter in product(subscripts, tuple(self._open)):
            if counter in self._open and (vector := vector_along(subscript, counter, self._touch)):
                self._checklist.require(make.intrinsic("distinct", LOGICAL, vector))
                self._open.remove(counter)
                self._test_strides(subscripts)
        # A mask such as `i == j` fixes a value that is the same in all the trips that store.
        facts = self._context.facts
        self._test_strides(subscripts + [x for x in facts if any(same(x * -1, y) for y in facts)])
        if not self._open:
            return
        outline = None if self._context.is_conditional else trip_by_trip(self._touch)
        if outline and all(self._moves_with(each) for each in self._open):
            span = self._spans.measured(outline)
            self._checklist.require(make.intrinsic("one_to_one", LOGICAL, span))
        else:
            self._test_keys()

    def _has_one_value(self, counter: Expr) -> bool:
        values = self._context.counters[counter]
        gap = (values.last - values.first).constant
        return gap is not None and gap <= 0

    def _moves_with(self, counter: Expr) -> bool:
        return any(counter in index(_scalar(x.subscript)).factors() for x in self._axes)

    def _test_strides(self, subscripts: Sequence[Index]) -> None:
        def varies(factor: Expr) -> bool:
            if factor in self._indices:
                return factor in self._open
            return not self._own.isdisjoint(symbols_in(factor))

        def may_test(stride: Index) -> bool:
            return all(map(self._ahead.knows, stride.factors()))

        for counter, stride in revealing_strides(subscripts, self._open, varies, may_test).items():
            self._open.remove(counter)
            if not stride.constant:
                self._checklist.require(make.compare(stride.expr(), "/=", make.ZERO))

    def _test_keys(self) -> None:
        """A dry run gives each trip a key, or a range of them if it stores many elements."""
        inner = (x for x in all_steps(self._loop.body) if isinstance(x, Loop | Repeat))
        is_repeated = any(self._touch.step in all_steps(each.body) for each in inner)
        changing = self._own - set(self._loop.indices)
        steady = [x for x in self._axes if changing.isdisjoint(symbols_in(_scalar(x.subscript)))]
        mentioned = symbols_in(*(_scalar(each.subscript) for each in steady))
        is_range = is_repeated and not symbols_in(*self._open) <= mentioned
        key = key_of(steady if is_repeated and not is_range else self._axes)

        trial = self._dry_run((Let(make.generated("key", INDEX), key),))
        at = cell_of(trial)
        for counter in (each for each in self._open if each not in at):
            self._checklist.require_at_least_zero(index(1) - self._context.counters[counter].last)
        if is_range:
            lows, highs = (
                table_for(self._checklist, self._touch, name, trial) for name in ("lows", "highs")
            )
            low, high = (make.element(each, at) for each in (lows, highs))
            start: Body = (Store(low, MOST_KEY), Store(high, NO_KEY))
            probe: Body = (
                Store(low, make.intrinsic("min", INDEX, low, key)),
                Store(high, make.intrinsic("max", INDEX, high, key)),
            )
            test = make.intrinsic("disjoint", LOGICAL, lows, highs)
        else:
            keys = table_for(self._checklist, self._touch, "keys", trial)
            start, probe = ((Store(make.element(keys, at), each),) for each in (NO_KEY, key))
            test = make.intrinsic("distinct", LOGICAL, keys)
        loop = self._dry_run(probe)
        add_dry_run(self._checklist, self._touch, replace(loop, body=(*start, *loop.body)))
        self._checklist.require(test, self._touch.guards)

    def _dry_run(self, probe: Body) -> ParallelLoop:
        if loop := dry_run(self._touch, probe, self._checklist.graph):
            return loop
        raise self._may_repeat()

    def _may_repeat(self) -> Refusal:
        self._checklist.try_later()
        name = self._touch.place.parts[-1].symbol.name
        message = f"it may store twice to one element of {name}, and cannot test for that first"
        return Refusal(Reason.DEPENDENCE, message)

    def _test_pointers(self) -> None:
        """Where each element has a pointer of its own, two of them may have one target."""
        step, place = self._touch.step, self._touch.place
        if isinstance(step, Invoke) and has_component(place.type, Attribute.POINTER):
            if self._checklist.graph.effects(step.call.procedure).follows_pointers:
                raise self._may_repeat()
        moving = (x.part for x in self._axes if self._own & symbols_in(_scalar(x.subscript)))
        later = range(next(moving, len(place.parts)) + 1, len(place.parts))
        pointers = [n for n in later if place.parts[n].symbol.has(Attribute.POINTER)]
        if not pointers or not self._open:
            return
        whole = make.whole(self._touch.as_written.parts[: pointers[-1] + 1])
        if not reachable_parts(self._touch):
            raise self._may_repeat()
        trial = self._dry_run((Let(make.generated("key", INDEX), _address(whole, "lbound")),))
        lows, highs = (
            table_for(self._checklist, self._touch, name, trial) for name in ("lows", "highs")
        )
        low, high = (make.element(x, cell_of(trial)) for x in (lows, highs))
        ends = [_address(whole, each) for each in ("lbound", "ubound")]
        probe = (
            Store(low, make.intrinsic("min", INDEX, low, *ends)),
            Store(high, make.intrinsic("max", INDEX, high, *ends)),
        )
        loop = self._dry_run(probe)
        loop = replace(loop, body=(Store(low, MOST_KEY), Store(high, NO_KEY), *loop.body))
        # Only the host can take an address.
        self._checklist.steps += guarded(self._touch.guards, make.loop_nest(loop))
        self._checklist.require(
            make.intrinsic("disjoint", LOGICAL, lows, highs), self._touch.guards
        )


def vector_along(value: Index, counter: Expr, touch: Touch) -> Designator | None:
    """The section that the value reads its way along, as the subscript of `a(order)` does."""
    context, ahead = touch.context, touch.ahead
    own = defined_in([context.loop] if context.loop else [])
    moving = [x for x in value.factors() if not own.isdisjoint(symbols_in(x))]
    if len(moving) != 1 or context.is_conditional:
        return None
    element = moving[0]
    found, count = value.split(element), trips(counter, context, ahead)
    if not isinstance(element, Designator) or not found or not found[0].constant or not count:
        return None
    *before, last = element.parts
    whole = make.whole(element.parts)
    size = make.intrinsic("size", INDEX, whole, None)
    if not ahead.knows(size) or not ahead.is_unchanged(element):
        return None
    subscripts: list[Expr | Triplet] = []
    for each in last.subscripts or ():
        line = line_of(index(_scalar(each)), context, ahead)
        if line is None or not {counter}.issuperset(line.strides):
            return None
        if (stride := line.strides.get(counter)) is None:
            subscripts.append(line.origin.expr())
        elif stride.constant:
            end = line.origin + stride * (count - 1)
            step = None if stride.constant == 1 else stride.expr()
            subscripts.append(Triplet(line.origin.expr(), end.expr(), step))
    if len(subscripts) < last.symbol.rank or sum(isinstance(x, Triplet) for x in subscripts) != 1:
        return None
    return Designator(element.type, 1, (*before, replace(last, subscripts=tuple(subscripts))))


def table_for(checklist: Checklist, touch: Touch, name: str, loop: ParallelLoop) -> Designator:
    counts = [make.variable(make.generated("n", INDEX)) for _ in loop.extents]
    for count, value in zip(counts, loop.extents, strict=True):
        guards = checklist.still_open(touch.guards)
        checklist.steps += (
            Declare(count.root),
            Store(count, make.ZERO if guards else value),
        )
        checklist.steps += guarded(guards, (Store(count, value),)) if guards else ()
    table = make.generated(name, INDEX, [(make.ONE, each) for each in counts])
    checklist.steps.append(Declare(table))
    return make.variable(table)


def _scalar(subscript: Expr | Triplet) -> Expr:
    assert isinstance(subscript, Expr)
    return subscript


def cell_of(trial: ParallelLoop) -> list[Expr]:
    """Of a table. A dry run that needs no index has one trip, and must not be given one."""
    axes = zip(trial.indices, trial.extents, strict=True)
    return [count if count == make.ONE else make.variable(each) for each, count in axes]


def key_of(axes: Sequence[Axis]) -> Expr:
    """A number that is the same wherever these subscripts are."""
    key = index(0)
    for axis in sorted(axes, key=lambda each: (each.part, -each.number)):
        if key.terms:
            key *= extent(make.whole(axis.touch.as_written.parts[: axis.part + 1]), axis.number)
        key += _scalar(axis.as_written)
    return key.expr()


def _address(whole: Designator, bound: str) -> Expr:
    axes = range(1, whole.rank + 1)
    corner = [make.intrinsic(bound, INDEX, whole, make.integer(each)) for each in axes]
    return make.intrinsic("address", INDEX, make.element(whole, corner) if corner else whole)
