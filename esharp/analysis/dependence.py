"""The dependence test: whether one trip of a loop may touch an element that another trip stores.

It takes a loop of the IR and gives a Verdict, which is one of three answers:

    a(2 * i) = a(2 * i + 1)     independent
    a(i * s) = a(i * s) + 1     independent if s is not 0
    a(i) = a(i - 1)             dependent, through these two statements

Each store is compared with each access that may reach the same array. If the two have the same
subscripts, and these give away the loop's indices, they can meet only within one trip. Otherwise
we write down the bounds of the loops around each, and ask `integer_systems.py` for two different
trips that have equal subscripts. What is not linear becomes an unknown: one that both trips share
if the loop cannot change it, and else one that may have any value.

The test leans on no declared bound, and on nothing that the standard merely demands. What it
needs and cannot prove is a Condition, which `preconditions/` tests at run time.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from esharp.analysis.effects import CallGraph
from esharp.analysis.integer_systems import Linear, combined, may_have_solution
from esharp.analysis.overlap import Access, may_alias, may_meet, own_accesses, through_pointer
from esharp.ir import make
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Binary, Call, Designator, Expr, Intrinsic
from esharp.ir.indices import Index, index, same, unclamped
from esharp.ir.loops import Body, Let, Loop, ParallelLoop, Step
from esharp.ir.queries import INDIRECT, scalar_symbol
from esharp.ir.walk import all_steps, bodies, children, defined_by, defined_in, ranges_of
from esharp.records import frozen

Position = tuple[int, int]  # of a subscript: the part of its designator, and the axis


@frozen
class NonZero:
    stride: Expr


@frozen
class Distinct:
    """No two trips have the same element here, as they would if a vector subscript repeated."""

    place: Designator


@frozen
class WithinColumns:
    """The subscripts that `column_axes` lists stay within their bounds."""

    place: Designator


Condition = NonZero | Distinct | WithinColumns


@frozen
class Dependence:
    write: Designator
    other: Access
    statements: tuple[Step, ...] = ()  # the one that writes, and the one that has the other access


@frozen
class Verdict:
    """With no dependences, the trips are independent wherever the conditions hold."""

    dependences: tuple[Dependence, ...] = ()
    conditions: tuple[Condition, ...] = ()

    @property
    def is_independent(self) -> bool:
        return not self.dependences


def column_axes(place: Designator) -> Iterator[Position]:
    """Where a subscript that goes past its bound may reach an element with other subscripts."""
    ranked = [(n, part.symbol) for n, part in enumerate(place.parts) if part.symbol.rank]
    for n, array in ranked:
        is_outermost = n == ranked[0][0] or array.has(INDIRECT)
        yield from ((n, axis) for axis in range(array.rank - is_outermost))


def revealing_strides(
    subscripts: Sequence[Index],
    indices: Sequence[Expr],
    varies: Callable[[Expr], bool],
    may_test: Callable[[Index], bool],
) -> dict[Expr, Index]:
    """The indices that can be worked out from the subscripts, each with a stride that is not 0.

    From `(i + j, s * j)` we get `j` unless `s` is 0, and then `i`. A stride that is not a constant
    is the last resort, and serves only if `may_test` allows it.
    """
    found: dict[Expr, Index] = {}

    def candidates() -> Iterator[tuple[Expr, Index]]:
        for subscript, counter in product(subscripts, indices):
            if counter not in found and (line := subscript.split(counter)) and line[0].terms:
                if all(x in found or not varies(x) for side in line for x in side.factors()):
                    if line[0].constant or may_test(line[0]):
                        yield counter, line[0]

    while best := min(candidates(), key=lambda each: not each[1].constant, default=None):
        found[best[0]] = best[1]
    return found


@dataclass
class _Reference:
    """An access, with the loops around it and the statements there that make it."""

    access: Access
    loops: tuple[Step, ...]
    statements: list[Step]

    @cached_property
    def subscripts(self) -> dict[Position, Index]:
        """The scalar ones. The others may take any value."""
        parts = self.access.place.parts if self.access.place else ()
        return {
            (n, axis): index(each)
            for n, part in enumerate(parts)
            for axis, each in enumerate(part.subscripts or ())
            if isinstance(each, Expr) and not each.rank
        }


class DependenceTest:
    def __init__(self, loop: Loop | ParallelLoop, graph: CallGraph) -> None:
        self._graph = graph
        self._indices = defined_by(loop)
        # Only the stores of a parallel loop are tested at run time.
        self._may_test_strides = isinstance(loop, ParallelLoop)
        private = defined_in(loop.body)
        found: dict[object, _Reference] = {}
        for step, loops in _in_their_loops(loop.body, (loop,)):
            for each in own_accesses(step, graph):
                if not each.reads_bounds_only and not (each.place and each.place.root in private):
                    reference = found.setdefault((each, loops), _Reference(each, loops, []))
                    reference.statements.append(step)
        self._references = list(found.values())
        self._stores = [(x.access.place, x) for x in found.values() if x.access.place]
        self._stores = [(place, x) for place, x in self._stores if x.access.is_write]
        # Variables whose value may differ between two trips, or within one.
        self._varying = private | set(self._indices) | {w.root for w, _ in self._stores}
        # Storing an element leaves the bounds of its array alone.
        self._reshaped = private | {w.root for w, _ in self._stores if w.rank or w.type.derived}
        self._loop = loop

    def of_loop(self, *, is_one_assignment: bool = False) -> Verdict:
        """The standard demands that an assignment stores to distinct elements. Where that alone is
        in doubt, it is a condition. `is_one_assignment`: the whole loop is one.
        """
        verdicts = []
        for (write, store), other in product(self._stores, self._references):
            verdict = self._of_references(write, store, other)
            if verdict.dependences and other.access.place == write:
                is_itself = other is store and len(store.statements) == 1
                reads_target = not other.access.is_write and self._follows_own_pointer(write)
                if is_itself or (is_one_assignment and not reads_target):
                    verdict = Verdict(conditions=(Distinct(write),))
            verdicts.append(verdict)
        return _all_of(verdicts)

    def of_pair(self, write: Designator, other: Designator) -> Verdict:
        def references(place: Designator) -> list[_Reference]:
            found = [each for each in self._references if each.access.place == place]
            return found or [_Reference(Access(place), (), [self._loop])]

        pairs = product(references(write), references(other))
        return _all_of([self._of_references(write, *pair) for pair in pairs])

    def reads_own_stores(self) -> bool:
        reads = [each.access.place for each in self._references if not each.access.is_write]
        return any(may_meet(write, each) for write, _ in self._stores for each in reads)

    def varies(self, expr: Expr) -> bool:
        inner, varying = children(expr), self._varying
        if isinstance(expr, Intrinsic) and expr.name in ("lbound", "ubound", "size"):
            if isinstance(inner[0], Designator):
                expr, varying = inner[0], self._reshaped
                inner[:1] = children(expr)
        if isinstance(expr, Call) and not self._graph.is_pure(expr.procedure):
            return True
        is_varying = isinstance(expr, Designator) and expr.root in varying
        return is_varying or any(map(self.varies, inner))

    @cached_property
    def values(self) -> dict[Symbol | None, Expr]:
        """What the names stand for that the loop defines."""
        lets = [step for step in all_steps(self._loop.body) if isinstance(step, Let)]
        counts = Counter(each.symbol for each in lets)
        return {each.symbol: each.value for each in lets if counts[each.symbol] == 1}

    def _of_references(self, write: Designator, store: _Reference, other: _Reference) -> Verdict:
        place = other.access.place
        if not may_meet(write, place):
            return Verdict()
        if place and not may_alias(write, place) and not self._follows_own_pointer(write):
            if (strides := self._strides_that_part(store, other)) is not None:
                conditions: list[Condition] = [NonZero(each.expr()) for each in strides]
                moving = [x for x in store.subscripts.values() if self._moves(x)]
                if any(column_axes(write)) and (place != write or len(moving) > 1):
                    conditions += (WithinColumns(write), WithinColumns(place))
                return Verdict(conditions=tuple(conditions))
        statements = store.statements[0], other.statements[-1]
        return Verdict((Dependence(write, other.access, statements),))

    def _moves(self, subscript: Index) -> bool:
        return any(map(self.varies, subscript.factors()))

    def _follows_own_pointer(self, place: Designator) -> bool:
        """Pointers in two elements may have one target."""
        for position, part in enumerate(place.parts):
            subscripts = (each for each in part.subscripts or () if isinstance(each, Expr))
            if any(map(self.varies, subscripts)):
                return through_pointer(place, position + 1)
        return False

    def _strides_that_part(self, store: _Reference, other: _Reference) -> list[Index] | None:
        """What must not be 0 for the subscripts of two trips to differ. None if they may not."""
        indices: list[Expr] = [make.variable(each) for each in self._indices]
        ours, theirs = store.subscripts, other.subscripts
        pairs = [(ours[at], theirs[at]) for at in ours if at in theirs]
        if any((first - second).constant and not self._moves(first) for first, second in pairs):
            return []
        common = [first for first, second in pairs if same(first, second)]
        # The run-time test shows that the store is distinct, by whichever subscripts it likes.
        rest = (x for each in ours.values() if each not in common for x in each.factors())
        may_test = self._may_test_strides and not any(each in indices for each in rest)
        strides = revealing_strides(common, indices, self.varies, lambda _: may_test)
        if len(strides) == len(indices):
            return [each for each in strides.values() if not each.constant]
        return None if not pairs or self._may_be_equal(store, other, pairs) else []

    def _may_be_equal(
        self, store: _Reference, other: _Reference, pairs: Sequence[tuple[Index, Index]]
    ) -> bool:
        ours, theirs = _Trip(self, store.loops), _Trip(self, other.loops)
        gaps = [combined((1, ours.linear(a)), (-1, theirs.linear(b))) for a, b in pairs]
        zero, bounds = gaps + ours.zero + theirs.zero, ours.not_negative + theirs.not_negative
        for counter, sign in product(self._indices, (1, -1)):
            is_later: Linear = {(ours, counter): sign, (theirs, counter): -sign, None: -1}
            if may_have_solution(zero, [*bounds, is_later]):
                return True
        return False


class _Trip:
    """The constraints on one trip through a nest of loops. It has unknowns of its own."""

    def __init__(self, test: DependenceTest, loops: Sequence[Step]) -> None:
        self.zero: list[Linear] = []
        self.not_negative: list[Linear] = []
        self._test = test
        self._named: set[Symbol | None] = set()
        for variable, start, stop, step in (each for loop in loops for each in ranges_of(loop)):
            self._named.add(variable)
            if stride := index(step).constant:  # else it may take any value
                self._count({(self, variable): 1}, index(start), stop, stride)

    def linear(self, value: Index) -> Linear:
        return combined(*((multiple, {self._unknown(x): 1}) for multiple, x in value.terms))

    def _count(self, variable: Linear, start: Index, stop: Expr, stride: int) -> None:
        steps_taken: Linear = {object(): 1}
        self.zero.append(combined((1, self.linear(start)), (stride, steps_taken), (-1, variable)))
        self.not_negative.append(steps_taken)
        self._at_least(self.linear(index(stop)), variable, 1 if stride > 0 else -1)
        if start.constant == stride == 1:  # as to a trip count, `max(span / step, 0)`
            count = unclamped(self._test.values.get(scalar_symbol(stop), stop))
            self._at_least(self.linear(index(count)), variable, 1)
            if isinstance(count, Binary) and count.operator == "/":
                if step := index(count.right).constant:
                    span = self.linear(index(count.left))
                    self._at_least(span, combined((step, variable)), 1 if step > 0 else -1)

    def _at_least(self, first: Linear, second: Linear, sign: int) -> None:
        """With a `sign` of -1, at most."""
        self.not_negative.append(combined((sign, first), (-sign, second)))

    def _unknown(self, factors: tuple[Expr, ...]) -> Hashable:
        if not factors:
            return None
        varies = any(map(self._test.varies, factors))
        unknown: Hashable = object() if varies else frozenset(Counter(factors).items())
        factor = factors[0] if len(factors) == 1 else make.ZERO
        if isinstance(factor, Intrinsic) and factor.name in ("min", "max"):
            for each in children(factor):
                sign = 1 if factor.name == "max" else -1
                self._at_least({unknown: 1}, self.linear(index(each)), sign)
        symbol = scalar_symbol(factor)
        if symbol not in self._named and (value := self._test.values.get(symbol)):
            self._named.add(symbol)
            self.zero.append(combined((1, self.linear(index(value))), (-1, {(self, symbol): 1})))
        return (self, symbol) if symbol in self._named else unknown


def _in_their_loops(body: Body, loops: tuple[Step, ...]) -> Iterator[tuple[Step, tuple[Step, ...]]]:
    for step in body:
        yield step, loops
        for inner in bodies(step):
            yield from _in_their_loops(inner, (*loops, step) if ranges_of(step) else loops)


def _all_of(verdicts: Sequence[Verdict]) -> Verdict:
    dependences = tuple(x for each in verdicts for x in each.dependences)
    return Verdict(dependences, tuple(x for each in verdicts for x in each.conditions))
