"""The least and greatest values of the subscripts in a DO loop. It leans on no declared bound.

`analysis/value_ranges.py` gives most of them as formulas. What depends on data, as `ja(k)` in
`x(ja(k))` does, is found by one dry run of the loop, for all such subscripts together.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import field
from functools import cache, cached_property

from esharp.analysis.dependence import Proof
from esharp.analysis.flow import escaping_leaves
from esharp.analysis.integer_systems import Budget
from esharp.analysis.overlap import route_of
from esharp.analysis.trip_walk import Reference, TripWalk
from esharp.analysis.value_ranges import Ranges
from esharp.ir import make
from esharp.ir.entities import INDEX, INTEGER, Attribute, Symbol
from esharp.ir.expressions import Designator, Expr, Triplet
from esharp.ir.indices import Index, at_least_zero, index, same
from esharp.ir.loops import (
    Accumulate,
    Body,
    Declare,
    Fold,
    Loop,
    OrderedLoop,
    ParallelLoop,
    Region,
    Step,
    Store,
    When,
)
from esharp.ir.walk import all_steps, bodies, children, defined_in
from esharp.preconditions.checklist import Checklist, guarded
from esharp.preconditions.dry_runs import Probes, dry_run_of
from esharp.preconditions.extents import Axis, Extents, Range
from esharp.preconditions.touches import Touch
from esharp.reasons import Reason, Refusal
from esharp.records import mutable

_MOST_ROWS = 40_000
_MOST_PROBES = 64
_MOST_TRIED = 8  # dry runs, to find the subscript to blame
_FAR = 2**31 - 1  # a dry run that has no trips leaves the range from this down to its negative


@mutable
class _Loop:
    """One of the site's outermost loops."""

    walk: TripWalk
    ranges: Ranges
    holders: dict[Step, Loop]  # of the steps that each trip of an inner loop comes to
    probes: dict[Step, Body] = field(default_factory=dict)
    probed: dict[Step, Touch] = field(default_factory=dict)  # what each probe is for
    sweeps: list[ParallelLoop] = field(default_factory=list)  # they follow the dry run


class LoopRanges:
    def __init__(
        self, checklist: Checklist, touches: Sequence[Touch], proofs: Sequence[Proof]
    ) -> None:
        self._checklist, self._touches, self._proofs = checklist, touches, proofs
        self._loops: dict[Step, _Loop] = {}
        self._known: dict[object, Range | None] = {}
        self._probed: dict[object, Range] = {}
        self._starts: list[Step] = []

    def walk_of(self, touch: Touch) -> TripWalk | None:
        return self._loop(touch).walk if touch.context.loop else None

    def subscript(self, axis: Axis) -> Index | None:
        """With the unknowns of its loop. None unless it is a scalar."""
        if reference := self._reference(axis.touch):
            return reference.subscripts.get((axis.part, axis.number))
        written = axis.subscript
        return index(written) if isinstance(written, Expr) and not written.rank else None

    def moves(self, axis: Axis) -> bool:
        value, walk = self.subscript(axis), self.walk_of(axis.touch)
        return value is None or (walk is not None and walk.integers.moves(value))

    def extremes(self, axes: Sequence[Axis]) -> list[Axis]:
        """Of the subscripts that differ only by constants, the least and the greatest."""
        groups: dict[object, dict[int, Axis]] = {}
        for axis in axes:
            value, reference = self.subscript(axis), self._reference(axis.touch)
            if value is None or reference is None:
                groups[axis] = {0: axis}
                continue
            rest = frozenset(term for term in value.terms if term[1])
            key = rest, id(reference.facts), axis.touch.place.parts[: axis.part]
            constant = sum(multiple for multiple, factors in value.terms if not factors)
            groups.setdefault(key, {}).setdefault(constant, axis)
        return [each[n] for each in groups.values() for n in {min(each): 0, max(each): 0}]

    def known(self, axis: Axis) -> Range | None:
        """As formulas."""
        value, reference = self.subscript(axis), self._reference(axis.touch)
        if value is None or reference is None:
            return Extents(self._checklist).known_range(axis)
        if (key := (value.key, id(reference.facts))) not in self._known:
            loop = self._loop(axis.touch)
            low, high = (loop.ranges.bound(value, sign, reference.facts) for sign in (-1, 1))
            self._known[key] = (low, high) if low and high else None
        return self._known[key]

    def of(self, axis: Axis) -> Range:
        if known := self.known(axis):
            return known
        value, written = self.subscript(axis), axis.as_written
        if value is None or not isinstance(written, Expr):
            raise self._unbounded(axis.touch)
        reference = self._reference(axis.touch)
        if (meaning := (value.key, reference and id(reference.facts))) not in self._probed:
            found = self._along_inner_loop(axis.touch, axis.subscript)
            self._probed[meaning] = found or self.by_dry_run(axis.touch, written)
        return self._probed[meaning]

    def by_dry_run(self, touch: Touch, value: Expr) -> Range:
        """The range of any integer at a touch."""
        if touch.context.loop is None:
            raise self._unbounded(touch)
        probe, found = self._folds(value, value)
        self._probe(touch, touch.step, probe)
        return found

    def _folds(self, low: Expr, high: Expr) -> tuple[Body, Range]:
        """In 32 bits if they have no more, since a vector then holds twice as many."""
        if len(self._starts) >= 4 * _MOST_PROBES:
            raise Refusal(Reason.TOO_LARGE, f"over {_MOST_PROBES} subscripts need a dry run")
        of = INTEGER if max(low.type.kind, high.type.kind) <= INTEGER.kind else INDEX
        least, greatest = (make.variable(make.generated(x, of)) for x in ("least", "greatest"))
        for end, start in ((least, _FAR), (greatest, -_FAR)):
            self._starts += Declare(end.root), Store(end, make.integer(start, of))
        folds = (least, Fold.MIN, low), (greatest, Fold.MAX, high)
        steps = tuple(Accumulate(x.root, fold, make.convert(y, of)) for x, fold, y in folds)
        return steps, (index(least), index(greatest))

    def _probe(self, touch: Touch, step: Step, probe: Body) -> None:
        loop = self._loop(touch)
        loop.probes[step] = loop.probes.get(step, ()) + probe
        loop.probed.setdefault(step, touch)

    def _along_inner_loop(self, touch: Touch, subscript: Expr | Triplet) -> Range | None:
        """For `k` or `ja(k)` in `do k = ia(i), ia(i + 1) - 1`, with no walk along each row."""
        inner = self._loop(touch).holders.get(touch.step) if touch.context.loop else None
        if not inner or not isinstance(subscript, Expr):
            return None
        constant = sum(multiple for multiple, factors in index(subscript).terms if not factors)
        counter, value = make.variable(inner.variable), index(subscript) - constant
        if not same(value, counter):
            element = value.terms[0][1][0] if value.terms else None
            if not isinstance(element, Designator) or not same(value, element):
                return None
            if found := self._of_elements(touch, element, counter):
                return found[0] + constant, found[1] + constant
            return None
        if inner not in self._probed:
            folds, self._probed[inner] = self._folds(inner.start, inner.stop)
            self._probe(touch, inner, (When(make.compare(inner.start, "<=", inner.stop), folds),))
        return self._probed[inner][0] + constant, self._probed[inner][1] + constant

    def _of_elements(self, touch: Touch, element: Designator, counter: Expr) -> Range | None:
        """Of all those from the first that the loop reads to the last."""
        subscripts, whole = children(element), make.whole(element.parts)
        if len(subscripts) != 1 or whole.rank != 1 or not same(subscripts[0], counter):
            return None
        if element.root.has(Attribute.GENERATED) or not touch.ahead.is_unchanged(element):
            return None
        if element not in self._probed and (rows := self._along_inner_loop(touch, counter)):
            position = make.variable(make.generated("k", INDEX))
            read = make.element(whole, [(rows[0] + position - 1).expr()])
            folds, self._probed[element] = self._folds(read, read)
            count = at_least_zero(rows[1] - rows[0] + 1)
            self._loop(touch).sweeps.append(ParallelLoop((position.root,), (count,), folds))
        return self._probed.get(element)

    def finish(self) -> None:
        """Puts the dry runs ahead of the steps that use their results."""
        steps = self._starts
        for loop in self._loops.values():
            for premise in (x for y in loop.ranges.replaced for x in loop.walk.premises.get(y, ())):
                self._checklist.require_at_least_zero(premise)
        for loop in (each for each in self._loops.values() if each.probes):
            touch = next(iter(loop.probed.values()))
            if (found := self.dry_run(touch, loop.probes)) is None:
                tried = list(loop.probed.items())[:_MOST_TRIED]
                alone = (x for at, x in tried if not self.dry_run(x, {at: loop.probes[at]}))
                raise self._unbounded(next(alone, touch))
            steps += guarded(self._checklist.still_open(touch.guards), (found, *loop.sweeps))
        self._checklist.steps[:0] = steps

    def dry_run(self, touch: Touch, probes: Probes) -> ParallelLoop | None:
        is_read_first = self._reads_old_values(touch.context.loop)
        return dry_run_of(touch, probes, self._checklist.graph, is_read_first=is_read_first)

    def _reads_old_values(self, loop: Step | None) -> Callable[[Step, Designator], bool]:
        """No other trip has the element, and this one stores to it only later."""
        if not isinstance(loop, ParallelLoop):
            return lambda *_: False
        times: dict[Step, int] = {}  # the steps of an inner loop all have one

        def visit(body: Body) -> None:
            for step in body:
                is_plain = isinstance(step, When | Region)
                times.update(dict.fromkeys([step] if is_plain else all_steps([step]), len(times)))
                for inner in bodies(step) if is_plain else ():
                    visit(inner)

        visit(loop.body)
        doubtful = {route_of(x.place) for proof in self._proofs for x in proof.distinct}

        def is_read_first(step: Step, place: Designator) -> bool:
            if isinstance(loop, OrderedLoop) and loop.keeps_order_of(place):
                return False
            touches = self._by_route.get(route_of(place), [])
            stores = [each for each in touches if each.is_write]
            if (
                not stores
                or step not in times
                or route_of(place) in doubtful
                or not children(place)
            ):
                return False
            is_one_element = all(each.place == stores[0].place for each in touches)
            if not is_one_element and any(proof.inequalities for proof in self._proofs):
                return False
            if any(each.context.loop is not loop for each in stores):
                return False
            is_once = step in loop.body  # and a step reads before it stores
            return all(times[x.step] > times[step] or (x.step is step and is_once) for x in stores)

        return is_read_first

    @cached_property
    def _by_route(self) -> dict[tuple[Symbol, ...], list[Touch]]:
        found: dict[tuple[Symbol, ...], list[Touch]] = {}
        for touch in self._touches:
            found.setdefault(route_of(touch.place), []).append(touch)
        return found

    def _reference(self, touch: Touch) -> Reference | None:
        walk = self.walk_of(touch)
        return walk.references.get((touch.step, touch.as_written)) if walk else None

    def _loop(self, touch: Touch) -> _Loop:
        step, ahead = touch.context.loop, touch.ahead
        assert step is not None
        if step not in self._loops:
            wanted: dict[Step, dict[Designator, None]] = {}
            for each in self._touches:
                if each.context.loop is step and children(each.as_written):
                    wanted.setdefault(each.step, {})[each.as_written] = None
            own = defined_in([step])

            def outer_value(symbol: Symbol) -> Expr | None:
                return None if symbol in own else ahead.value_of(symbol)

            walk = TripWalk(step, self._checklist.graph, wanted, outer_value, may_assume=True)
            premises = (x for each in walk.premises.values() for x in each)
            if not all(ahead.knows(x) for premise in premises for x in premise.factors()):
                walk = TripWalk(step, self._checklist.graph, wanted, outer_value)
            ranges = Ranges(walk.integers, cache(ahead.knows), Budget(_MOST_ROWS))
            self._loops[step] = _Loop(walk, ranges, _holders(step))
        return self._loops[step]

    def _unbounded(self, touch: Touch) -> Refusal:
        self._checklist.try_later()
        name = touch.place.parts[-1].symbol.name
        where = f" at {touch.step.origin}" if touch.step.origin else ""
        message = (
            f"a subscript of {name}{where} depends on what the loop stores, so no test can show"
            " beforehand that it stays in bounds; compute the subscripts in a loop of their own"
        )
        return Refusal(Reason.DEPENDENCE, message)


def _holders(outer: Step) -> dict[Step, Loop]:
    loops = (x for x in all_steps([outer]) if isinstance(x, Loop) and x is not outer)
    plain = (x for x in loops if index(x.step).constant == 1 and not escaping_leaves(x.body))
    return {step: each for each in plain for step in each.body}
