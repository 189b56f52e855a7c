"""Tests that no two trips of a parallel loop store to the same place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from esharp.ir import make
from esharp.ir.entities import INDEX, LOGICAL, Attribute
from esharp.ir.expressions import Designator, Expr, Triplet
from esharp.ir.indices import Index, extent, index, same
from esharp.ir.loops import Body, Declare, Invoke, Let, Loop, ParallelLoop, Repeat, Store
from esharp.ir.queries import has_component
from esharp.ir.walk import all_steps, defined_in, symbols_in
from esharp.preconditions.checklist import Checklist, guarded
from esharp.preconditions.dry_runs import add_dry_run, dry_run
from esharp.preconditions.extents import Axis, axes_of
from esharp.preconditions.ranges import line_of, split, trips
from esharp.preconditions.spans import Spans, reachable_parts, trip_by_trip
from esharp.preconditions.touches import Touch
from esharp.reasons import Reason, Refusal

# As in runtime/repeats.c: the key of a trip that stores nothing.
_NO_KEY = make.integer(-(2**63))
_MOST = make.integer(2**63 - 1)


@dataclass
class Stores:
    checklist: Checklist
    spans: Spans
    _done: set[object] = field(default_factory=set)

    def test(self, touches: Sequence[Touch]) -> None:
        for touch in touches:
            loop = touch.context.loop
            if touch.is_write and isinstance(loop, ParallelLoop):
                if (meaning := touch.meaning_of(touch.place)) not in self._done:
                    self._done.add(meaning)
                    _Store(self.checklist, self.spans, touch, loop).test()


class _Store:
    """An index is *told* once the place is known to differ between any two of its values."""

    def __init__(self, checklist: Checklist, spans: Spans, touch: Touch, loop: ParallelLoop):
        self._checklist, self._spans, self._touch, self._loop = checklist, spans, touch, loop
        self._context, self._ahead = touch.context, touch.ahead
        self._own = defined_in([loop])
        counters = (make.variable(each) for each in loop.indices)
        self._untold = [each for each in counters if not self._has_one_value(each)]
        self._axes = [x for x in axes_of(touch) if isinstance(x.subscript, Expr)]
        self._axes = [x for x in self._axes if not _scalar(x.subscript).rank]

    def test(self) -> None:
        self._test_pointers()
        for needs_test in (False, True):
            while any(self._tells(each, may_test=needs_test) for each in self._axes):
                pass
        if not self._untold:
            return
        outline = None if self._context.is_conditional else trip_by_trip(self._touch)
        if outline and all(self._moves_with(each) for each in self._untold):
            span = self._spans.measured(outline)
            self._checklist.require(make.intrinsic("one_to_one", LOGICAL, span))
        else:
            self._test_keys()

    def _has_one_value(self, counter: Expr) -> bool:
        values, facts = self._context.counters[counter], self._context.facts
        if ((values.last - values.first).constant or 0) < 0 or same(values.last, values.first):
            return True
        equalities = (x for x in facts if any(same(x * -1, each) for each in facts))
        return any(self._stride(each, counter, [counter]) for each in equalities)

    def _moves_with(self, counter: Expr) -> bool:
        return any(counter in index(_scalar(x.subscript)).factors() for x in self._axes)

    def _stride(self, value: Index, counter: Expr, unsettled: Sequence[Expr]) -> Index | None:
        """If the value is a multiple of the counter, plus what is the same in such trips."""
        settled = {make.variable(each) for each in self._loop.indices} - set(unsettled)
        found = split(value, counter)
        if found is None or not found[0].terms:
            return None
        others = (each for side in found for each in side.factors() if each not in settled)
        return found[0] if self._own.isdisjoint(symbols_in(*others)) else None

    def _tells(self, axis: Axis, *, may_test: bool) -> bool:
        value = index(_scalar(axis.subscript))
        for counter in self._untold:
            stride = self._stride(value, counter, self._untold)
            if stride and stride.constant is None:
                if not may_test or not all(map(self._ahead.knows, stride.factors())):
                    continue
                self._checklist.require(make.compare(stride.expr(), "/=", make.ZERO))
            if not stride:
                if not may_test or (vector := self._vector(value, counter)) is None:
                    continue
                self._checklist.require(make.intrinsic("distinct", LOGICAL, vector))
            self._untold.remove(counter)
            return True
        return False

    def _vector(self, value: Index, counter: Expr) -> Designator | None:
        """The section that the value reads its way along, as the subscript of `a(order)` does."""
        moving = [x for x in value.factors() if not self._own.isdisjoint(symbols_in(x))]
        if len(moving) != 1 or self._context.is_conditional:
            return None
        element, context, ahead = moving[0], self._context, self._ahead
        found, count = split(value, element), trips(counter, context, ahead)
        if not isinstance(element, Designator) or not found or not found[0].constant or not count:
            return None
        *before, last = element.parts
        whole = make.designator([*before, replace(last, subscripts=None)])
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
        if (
            len(subscripts) < last.symbol.rank
            or sum(isinstance(x, Triplet) for x in subscripts) != 1
        ):
            return None
        return Designator(element.type, 1, (*before, replace(last, subscripts=tuple(subscripts))))

    def _test_keys(self) -> None:
        """A dry run gives each trip a key, or a range of them if it stores many elements."""
        inner = (x for x in all_steps(self._loop.body) if isinstance(x, Loop | Repeat))
        is_repeated = any(self._touch.step in all_steps(each.body) for each in inner)
        changing = self._own - set(self._loop.indices)
        steady = [x for x in self._axes if changing.isdisjoint(symbols_in(_scalar(x.subscript)))]
        mentioned = symbols_in(*(_scalar(each.subscript) for each in steady))
        is_range = is_repeated and not symbols_in(*self._untold) <= mentioned
        key = _key(steady if is_repeated and not is_range else self._axes)

        trial = self._dry_run((Let(make.generated("key", INDEX), key),))
        at = [make.variable(each) for each in trial.indices]
        for counter in (each for each in self._untold if each not in at):
            self._checklist.require_at_least_zero(index(1) - self._context.counters[counter].last)
        if is_range:
            lows, highs = (self._table(name, trial) for name in ("lows", "highs"))
            low, high = (make.element(each, at) for each in (lows, highs))
            start: Body = (Store(low, _MOST), Store(high, _NO_KEY))
            probe: Body = (
                Store(low, make.intrinsic("min", INDEX, low, key)),
                Store(high, make.intrinsic("max", INDEX, high, key)),
            )
            test = make.intrinsic("disjoint", LOGICAL, lows, highs)
        else:
            keys = self._table("keys", trial)
            start, probe = ((Store(make.element(keys, at), each),) for each in (_NO_KEY, key))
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

    def _table(self, name: str, loop: ParallelLoop) -> Designator:
        counts = [make.variable(make.generated("n", INDEX)) for _ in loop.extents]
        for count, value in zip(counts, loop.extents, strict=True):
            guards = self._checklist.still_open(self._touch.guards)
            self._checklist.steps += (
                Declare(count.root),
                Store(count, make.ZERO if guards else value),
            )
            self._checklist.steps += guarded(guards, (Store(count, value),)) if guards else ()
        table = make.generated(name, INDEX, [(make.ONE, each) for each in counts])
        self._checklist.steps.append(Declare(table))
        return make.variable(table)

    def _test_pointers(self) -> None:
        """Where each element has a pointer of its own, two of them may have one target."""
        step, place = self._touch.step, self._touch.place
        if isinstance(step, Invoke) and has_component(place.type, Attribute.POINTER):
            if self._checklist.graph.effects(step.call.procedure).follows_pointers:
                raise self._may_repeat()
        moving = (x.part for x in self._axes if self._own & symbols_in(_scalar(x.subscript)))
        later = range(next(moving, len(place.parts)) + 1, len(place.parts))
        pointers = [n for n in later if place.parts[n].symbol.has(Attribute.POINTER)]
        if not pointers or not self._untold:
            return
        written = self._touch.as_written.parts[: pointers[-1] + 1]
        whole = make.designator([*written[:-1], replace(written[-1], subscripts=None)])
        if not reachable_parts(self._touch):
            raise self._may_repeat()
        trial = self._dry_run((Let(make.generated("key", INDEX), _address(whole, "lbound")),))
        lows, highs = (self._table(name, trial) for name in ("lows", "highs"))
        low, high = (make.element(x, map(make.variable, trial.indices)) for x in (lows, highs))
        ends = [_address(whole, each) for each in ("lbound", "ubound")]
        probe = (
            Store(low, make.intrinsic("min", INDEX, low, *ends)),
            Store(high, make.intrinsic("max", INDEX, high, *ends)),
        )
        loop = self._dry_run(probe)
        loop = replace(loop, body=(Store(low, _MOST), Store(high, _NO_KEY), *loop.body))
        # Only the host can take an address.
        self._checklist.steps += guarded(self._touch.guards, make.loop_nest(loop))
        self._checklist.require(
            make.intrinsic("disjoint", LOGICAL, lows, highs), self._touch.guards
        )


def _scalar(subscript: Expr | Triplet) -> Expr:
    assert isinstance(subscript, Expr)
    return subscript


def _key(axes: Sequence[Axis]) -> Expr:
    """A number that is the same wherever these subscripts are."""
    key = index(0)
    for axis in sorted(axes, key=lambda each: (each.part, -each.number)):
        if key.terms:
            parts = axis.touch.as_written.parts[: axis.part + 1]
            whole = make.designator([*parts[:-1], replace(parts[-1], subscripts=None)])
            key *= extent(whole, axis.number)
        key += _scalar(axis.as_written)
    return key.expr()


def _address(whole: Designator, bound: str) -> Expr:
    axes = range(1, whole.rank + 1)
    corner = [make.intrinsic(bound, INDEX, whole, make.integer(each)) for each in axes]
    return make.intrinsic("address", INDEX, make.element(whole, corner) if corner else whole)
