"""Makes a trip harmless, so that it can run even if the user's loop would have left before it.

Such a trip may hold wild subscripts, zero divisors or endless loops. Each gets a test, and a trip
that fails one gives up as if it had left the loop. The user's own loop then runs it, or does not.

    t = a(c(i)) / d         ->      when c(i) is outside a:  give up
                                    when d is 0:  give up
                                    t = a(c(i)) / d

`c(i)` moves evenly with the trips, so the host tests just its two ends. A dummy may be smaller than
it is declared, so the host also asks the system whether its memory exists.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product

from esharp.analysis.flow import escaping_leaves
from esharp.analysis.propagation import substituted
from esharp.elemental.builder import Builder
from esharp.elemental.loops.marks import is_mark, with_each
from esharp.elemental.loops.uses import Uses
from esharp.ir import make
from esharp.ir.constants import integer_value, known_truth
from esharp.ir.entities import INDEX, INTEGER, LOGICAL, Attribute, Shape, Symbol
from esharp.ir.existence import has_storage
from esharp.ir.expressions import Binary, Call, Designator, Expr
from esharp.ir.indices import extent, index, lower_bound, trip_count
from esharp.ir.loops import (
    Accumulate,
    Body,
    Declare,
    Fold,
    Invoke,
    Label,
    Leave,
    Let,
    Loop,
    ParallelLoop,
    Region,
    Repeat,
    Require,
    Step,
    Store,
    When,
)
from esharp.ir.queries import INDIRECT, divisor_of, is_named, may_fault, subject_of
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    children,
    descendants,
    has_at_most,
    own_expressions,
    symbols_in,
    with_bodies,
)
from esharp.reasons import Reason, Refusal

_MOST_TURNS = 4096  # of an inner loop whose length depends on data
_MOST_COUNTERS = 4  # in a subscript whose ends the host tests
_MOST_NODES = 100

Ranges = Mapping[Symbol, tuple[Expr, Expr]]  # the two ends of each counter, outermost first


def harmless_pass(b: Builder, loop: ParallelLoop) -> tuple[Body, Designator]:
    """Emits the host's tests. The variable tells whether a trip came to a mark, or gave up."""
    stops = b.variable("stops", LOGICAL, make.FALSE)
    mark = Accumulate(stops.root, Fold.ANY, make.TRUE)
    end = Label("stopped")
    has_loop = any(isinstance(each, Loop) for each in all_steps(loop.body))

    def instead(step: Step) -> Body | None:
        """A test may guard the length of a later loop. A Leave inside one would cost its lanes."""
        if isinstance(step, Loop) and _is_bounded_by_memory(step):
            return with_each((step,), lambda each: (mark,) if is_mark(each) else None)
        return (mark, *[Leave(end)] * has_loop) if is_mark(step) else None

    body = with_each(loop.body, instead)
    body = (Region(end, body),) if escaping_leaves(body) else body
    safe = Harmless(b, replace(loop, body=body), mark, (make.ONE, loop.extents[0]))
    b.emit(*map(Require, safe.host_tests))
    return safe.body, stops


def _is_bounded_by_memory(nest: Loop) -> bool:
    """Whether each of its loops walks along an array. Another may count on a STOP to end it."""
    for loop in (each for each in all_steps([nest]) if isinstance(each, Loop)):
        places = filter(_is_element, all_expressions(loop.body))
        lines = (index(x).split(make.variable(loop.variable)) for y in places for x in children(y))
        turns = index(trip_count(loop.start, loop.stop, loop.step)).constant
        is_short = turns is not None and turns <= _MOST_TURNS
        if not is_short and not any(line and line[0].constant != 0 for line in lines):
            return False
    return True


def require_harmless(b: Builder, loop: ParallelLoop, value: Expr) -> None:
    """Emits the tests that let the host evaluate what is the same in each trip."""
    fails = b.variable("fails", LOGICAL, make.FALSE)
    trip = replace(loop, body=(Let(make.generated("value", value.type), value),))
    safe = Harmless(b, trip, Store(fails, make.TRUE), (make.ONE, make.ONE))
    b.emit(*map(Require, safe.host_tests), *safe.body, Require(make.negated(fails)))


def tests_of_steps(b: Builder, loop: ParallelLoop, steps: Container[Step]) -> list[Expr] | None:
    """What lets these steps run in every trip. None unless the host can test it all."""
    with suppress(Refusal):
        ends = make.ONE, loop.extents[0]
        safe = Harmless(b, loop, Leave(Label("unused")), ends, steps.__contains__)
        return None if safe.has_tests else list(safe.host_tests)
    return None


class Harmless:
    def __init__(
        self,
        b: Builder,
        loop: ParallelLoop,
        mark: Step,
        ends: tuple[Expr, Expr],
        is_doubtful: Callable[[Step], bool] = lambda _: True,
    ) -> None:
        """`ends`: of the trips that will run. `mark`: what a trip does as it gives up."""
        self._b, self._uses, self._is_doubtful = b, Uses(loop.body, b.graph), is_doubtful
        self._end = Label("give_up")
        self._give_up: Body = (mark, Leave(self._end))
        self._values: dict[Symbol, Expr] = {}
        self._counters = {*loop.indices}
        self._counters |= {x.variable for x in all_steps(loop.body) if isinstance(x, Loop)}
        # The ends say too little of `if (i > 1) t = a(i - 1)`.
        tests = (x.condition for x in all_steps(loop.body) if isinstance(x, When))
        self._tests_counters = any(map(self._has_bare_counter, tests))
        self.has_tests = False
        self.host_tests: dict[Expr, None] = {}  # each must hold before the next is evaluated
        body = self._body(loop.body, {loop.indices[0]: ends}, set())
        self.body: Body = (Region(self._end, body),) if self.has_tests else body

    def _has_bare_counter(self, expr: Expr) -> bool:
        if isinstance(expr, Designator):
            return expr.root in self._counters
        return any(map(self._has_bare_counter, children(expr)))

    def _body(self, body: Body, ranges: Ranges, outer: set[Expr]) -> Body:
        steps: list[Step] = []
        passed = set(outer)  # tests of what never changes
        for step in body:
            try:
                for test in self._tests_of(step, ranges) if self._is_doubtful(step) else ():
                    if test not in passed and known_truth(test) is not True:
                        steps.append(self._unless(test))
                        passed.update([test] if self._is_constant(test) else ())
            except Refusal as refusal:
                refusal.cause = refusal.cause or step.origin
                raise
            steps += self._step(step, ranges, passed)
        return tuple(steps)

    def _unless(self, test: Expr) -> Step:
        self.has_tests = True
        return When(make.negated(test), self._give_up, is_rare=True)

    def _is_constant(self, expr: Expr) -> bool:
        return self._uses.is_steady(substituted(expr, dict.fromkeys(self._counters, make.ONE)))

    def _step(self, step: Step, ranges: Ranges, passed: set[Expr]) -> Body:
        if isinstance(step, Let) and has_at_most(value := self._resolved(step.value), _MOST_NODES):
            if not may_fault(value) and self._is_for_host(value, ranges):
                self._values[step.symbol] = value
        if isinstance(step, Loop):
            start, stop = self._resolved(step.start), self._resolved(step.stop)
            if self._is_even(start, ranges) and self._is_even(stop, ranges):
                ranges = {**ranges, step.variable: (start, stop)}
        step = with_bodies(step, lambda inner: self._body(inner, ranges, passed))
        if not isinstance(step, Repeat) or not self._is_doubtful(step):
            return (step,)
        turns, one = make.variable(make.generated("turns", INTEGER)), make.integer(1, INTEGER)
        is_short = make.compare(turns, "<=", make.integer(_MOST_TURNS, INTEGER))
        body = (self._unless(is_short), Store(turns, make.binary("+", turns, one)), *step.body)
        return Declare(turns.root), Store(turns, one), replace(step, body=body)

    def _resolved(self, expr: Expr) -> Expr:
        return substituted(expr, self._values)

    def _is_for_host(self, expr: Expr, ranges: Ranges) -> bool:
        expr = substituted(expr, dict.fromkeys(ranges, make.ONE))
        places = (x for x in descendants(expr) if isinstance(x, Designator) and x.root.owner)
        can_name = self._b.outlook.can_name
        return self._uses.is_steady(expr) and all(is_named(each, can_name) for each in places)

    def _is_even(self, value: Expr, ranges: Ranges) -> bool:
        """Whether it takes its extremes where the counters do."""
        if not self._is_for_host(value, ranges):
            return False
        counters = set(map(make.variable, ranges))
        for _, factors in index(value).terms:
            moving = [each for each in factors if not symbols_in(each).isdisjoint(ranges)]
            if len(moving) > 1 or not counters.issuperset(moving):
                return False
        return not any(divisor_of(x) or _is_element(x) for x in descendants(value))

    def _tests_of(self, step: Step, ranges: Ranges) -> Iterator[Expr]:
        if isinstance(step, Invoke):
            raise _may_fault(f"its call of {step.call.procedure.name}")
        for each in own_expressions(step):
            yield from self._tests_in(each, ranges)
            if isinstance(step, Declare) and not self._is_for_host(self._resolved(each), {}):
                raise _may_fault(f"the size of {step.symbol.name}")
        if isinstance(step, Loop):
            bounds = map(self._resolved, own_expressions(step))
            if not all(self._is_for_host(each, ranges) for each in bounds):
                turns = trip_count(step.start, step.stop, step.step)
                yield make.compare(turns, "<=", make.integer(_MOST_TURNS))
            if not integer_value(step.step):
                yield make.compare(step.step, "/=", make.integer(0, step.step.type))

    def _tests_in(self, expr: Expr, ranges: Ranges) -> Iterator[Expr]:
        """Those of its operands come first."""
        if isinstance(expr, Call):
            raise _may_fault(f"its call of {expr.procedure.name}")
        subject = subject_of(expr)
        for each in children(expr):
            for operand in children(each) if each is subject else [each]:
                yield from self._tests_in(operand, ranges)
        if isinstance(expr, Designator):
            yield from self._tests_of_place(expr, ranges)
        elif subject and len(subject.parts) > 1:
            yield from self._tests_of_place(make.designator(subject.parts[:-1]), ranges)
        elif divisor := divisor_of(expr):
            least = make.integer(-(1 << 8 * expr.type.kind - 1), expr.type)
            yield make.compare(divisor, "/=", make.integer(0, divisor.type))
            yield make.compare(children(expr)[0], "/=", least)  # which overflows if divided by -1

    def _tests_of_place(self, place: Designator, ranges: Ranges) -> Iterator[Expr]:
        if place.substring:
            raise _may_fault(f"a substring of {place.root.name}")
        if place.root.has(Attribute.OPTIONAL):
            present = make.intrinsic("present", LOGICAL, make.variable(place.root))
            yield from self._anywhere(present)
        for count, part in enumerate(place.parts, 1):
            whole = make.whole(place.parts[:count])
            if part.symbol.has(Attribute.POINTER) and not all(map(self._is_fixed, children(whole))):
                raise _may_fault(f"the pointer {part.symbol.name}")  # it may be undefined
            if part.symbol.has(INDIRECT):
                yield from self._anywhere(has_storage(whole))
            for axis, subscript in enumerate(part.subscripts or ()):
                if not isinstance(subscript, Expr):
                    raise _may_fault(f"a section of {part.symbol.name}")
                yield from self._tests_of_subscript(whole, axis, subscript, ranges)

    def _is_fixed(self, expr: Expr) -> bool:
        return self._is_for_host(self._resolved(expr), {})

    def _anywhere(self, test: Expr) -> Iterator[Expr]:
        if self._is_fixed(test) and not any(map(_is_element, descendants(test))):
            self.host_tests[self._resolved(test)] = None
        else:
            yield test

    def _tests_of_subscript(
        self, whole: Designator, axis: int, subscript: Expr, ranges: Ranges
    ) -> Iterator[Expr]:
        array, value = whole.parts[-1].symbol, self._resolved(subscript)
        is_even = self._is_even(value, ranges)
        corners = _corners(value, ranges) if is_even else None
        if axis == array.rank - 1 and _has_unknown_size(whole):
            if not corners or not self._is_fixed(lower_bound(whole, axis)):
                raise _may_fault(f"its use of {array.name}, whose size is not known,")
            self.host_tests[_is_mapped(whole, *_hull(corners))] = None
            return
        lower = index(lower_bound(whole, axis))
        upper = lower + extent(whole, axis) - 1

        is_declared = array.has(Attribute.DUMMY) and array.shape is Shape.EXPLICIT
        if axis == array.rank - 1 and is_declared:
            first, last = lower.expr(), upper.expr()
            if corners:
                least, greatest = _hull(corners)
                first = make.intrinsic("max", INDEX, first, least)
                last = make.intrinsic("min", INDEX, last, greatest)
            self.host_tests[_is_mapped(whole, first, last)] = None

        def is_within(at: Expr) -> Expr:
            ends = make.compare(at, ">=", lower.expr()), make.compare(at, "<=", upper.expr())
            return make.all_of(ends)

        is_for_host = not self._tests_counters and self._is_fixed(is_within(make.ONE))
        if corners and is_for_host and not children(whole):
            tests = (self._resolved(is_within(each)) for each in corners)
            self.host_tests |= dict.fromkeys(x for x in tests if known_truth(x) is not True)
        else:
            yield _narrowly(is_within(subscript), subscript)


def _hull(values: list[Expr]) -> list[Expr]:
    return [make.intrinsic(each, INDEX, values[0], *values) for each in ("min", "max")]


def _is_mapped(whole: Designator, first: Expr, last: Expr) -> Expr:
    """Whether there is memory between these values of its last subscript."""
    others = [lower_bound(whole, axis) for axis in range(whole.rank - 1)]
    ends = (make.element(whole, [*others, x]) for x in (first, (index(last) + 1).expr()))
    return make.intrinsic("mapped", LOGICAL, *(make.intrinsic("address", INDEX, x) for x in ends))


def _narrowly(test: Expr, subscript: Expr) -> Expr:
    """With its bounds in the kind of the subscript if they are constants, to keep the lanes."""
    limit = 1 << 8 * subscript.type.kind - 1
    sides = [(each, integer_value(children(each)[1])) for each in children(test)]
    if any(bound is None or abs(bound) >= limit for _, bound in sides):
        return test
    return make.all_of(
        replace(each, right=make.integer(bound or 0, subscript.type))
        for each, bound in sides
        if isinstance(each, Binary)
    )


def _corners(value: Expr, ranges: Ranges) -> list[Expr] | None:
    values = [value]
    for counter, ends in reversed(list(ranges.items())):
        moved = (substituted(each, {counter: end}) for each, end in product(values, ends))
        values = list(dict.fromkeys(index(each).expr() for each in moved))
        if len(values) > 2**_MOST_COUNTERS:
            return None
    return values


def _is_element(expr: Expr) -> bool:
    return isinstance(expr, Designator) and bool(children(expr))


def _has_unknown_size(whole: Designator) -> bool:
    """`dimension a(1)` is the old way to write `a(*)`."""
    array = whole.parts[-1].symbol
    if array.shape is Shape.ASSUMED_SIZE:
        return True
    return array.has(Attribute.DUMMY) and extent(whole, array.rank - 1) == make.ONE


def _may_fault(what: str) -> Refusal:
    return Refusal(Reason.EXIT, f"it may end early, and {what} could fault in a later trip")
