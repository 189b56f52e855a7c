"""Compares the time of a loop that runs in parallel with that of the sites inside it.

    do concurrent (k = 1:3)
      u(:, :, k) = u(:, :, k) + dt * f(:, :, k)
    end do

has work for only three threads, while its assignment has work for all. But the assignment pays for
a call of a kernel in every trip, and leaves the rest of the body to one thread. Neither the sizes
nor the number of threads is known, and no answer may depend on the latter. So both times are
estimated for small and large arrays and teams, and the loop stays parallel unless it clearly loses.

If the number of trips of a DO loop is known only at run time, both ways are compiled, and its guard
chooses: see `has_trips_for_threads`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product

from esharp.analysis.dependence import DependenceTest
from esharp.analysis.facts import Facts
from esharp.analysis.flow import escaping_leaves
from esharp.elemental.versions import Lower
from esharp.ir import make
from esharp.ir.entities import Attribute, Symbol
from esharp.ir.expressions import Expr, Intrinsic
from esharp.ir.indices import Index, index
from esharp.ir.layouts import element_count
from esharp.ir.loops import Body, Declare, Loop, OrderedLoop, ParallelLoop, Repeat, Step
from esharp.ir.queries import may_fault, subject_of
from esharp.ir.sites import Site, outside_do_loops
from esharp.ir.statement_walk import expressions_in
from esharp.ir.walk import all_steps, bodies, children, descendants, symbols_in, targets_in
from esharp.partition.cost import WORTH_A_KERNEL, Costs, known_ahead
from esharp.reasons import Reason, Refusal
from esharp.records import frozen

_EXTENTS = (8, 100_000)  # stand-ins for each that is not known
_TEAMS = (2, 16)
_MOST_LOSS, _LEAST_GAIN = 1.1, 1.5
_ENOUGH_TRIPS, _LARGE, _LEAST_SHARE = 8, 1_000_000, 0.95
_LARGE_PRODUCT = 2_000_000  # multiplications
_VAST_ARRAY = 10_000  # elements
_MOST_PLANES = 27
_WORTH_A_TEAM = 400_000  # cycles of scalar code, beside which starting the threads costs little


@frozen
class Work:
    """That of a site's parallel loops."""

    cycles: Index
    extents: tuple[Index, ...]  # of its first loop

    def trips(self, unknown: int) -> int:
        return math.prod(_value(each, unknown) for each in self.extents)

    def time(self, unknown: int, team: int) -> float:
        """In cycles. With too little work for a kernel, the user's statement runs."""
        alone = _value(self.cycles, unknown)
        return min(alone, WORTH_A_KERNEL + alone / max(min(self.trips(unknown), team), 1))


def work_of(body: Body, costs: Costs) -> Work:
    first = next((step for step in all_steps(body) if isinstance(step, ParallelLoop)), None)
    return Work(costs.of_site(body)[0], tuple(map(index, first.extents if first else ())))


def leaves_threads_idle(loop: Work) -> bool:
    is_known = all(each.constant is not None for each in loop.extents)
    return is_known and loop.trips(0) < max(_TEAMS)


def goes_through_planes(site: Site, loop: Work) -> bool:
    """As `do q = 0, 8` does in a lattice method, with array statements on `f(:, :, q)`.

    On their own, those know their shifts before they start, and can join a chain.
    """
    if not site.is_do or len(loop.extents) < 3 or any(each.is_loop for each in site.inner):
        return False
    *plane, planes = loop.extents
    is_large = math.prod(_value(each, _LARGE) for each in plane) >= _VAST_ARRAY
    return is_large and (planes.constant or _LARGE) <= _MOST_PLANES


def are_faster_apart(loop: Work, inner: Sequence[Work]) -> bool:
    """`inner`: the sites in its body that can run in parallel, each taken to run once in a trip."""
    ratios = []
    for unknown, team in product(_EXTENTS, _TEAMS):
        saved = sum(each.time(unknown, 1) - each.time(unknown, team) for each in inner)
        apart = loop.time(unknown, 1) - loop.trips(unknown) * saved
        ratios.append(max(apart, 1) / max(loop.time(unknown, team), 1))
    return max(ratios) <= _MOST_LOSS and min(ratios) * _LEAST_GAIN <= 1


def has_trips_for_threads(facts: Facts, site: Site, body: Body) -> Expr | None:
    """A test that fails if a DO loop has few trips, and the nests in each have work for threads.

    None if it is best in any case. Those nests are sites too, in its body or in what it calls.
    They also win, however many the trips, over records or a copy of a large array for each thread.
    """
    loops = [each for each in all_steps(body) if isinstance(each, ParallelLoop)]
    if any(isinstance(x, OrderedLoop) and _sweeps_a_grid(x, y) for x in loops for y in x.body):
        raise Refusal(Reason.DEPENDENCE, "each trip updates a grid that the next one reads")
    if len(loops) != 1 or facts.options.devices or facts.regions.around(site.source):
        return None
    (loop,), costs = loops, Costs(facts.graph, facts.can_name(site))
    trips = index(loop.extents[0])
    is_costly = isinstance(loop, OrderedLoop) or any(map(_may_be_vast, loop.body))
    if not is_costly and (len(loop.indices) > 1 or (trips.constant or 0) >= _ENOUGH_TRIPS):
        return None
    nests = tuple(each for each in _outermost_loops(loop.body) if _may_be_large(each))
    whole = _value(costs.of_element(loop), _LARGE)
    if not nests or _value(costs.of_steps(nests, loop), _LARGE) < _LEAST_SHARE * whole:
        return None
    nests = tuple(each for each in nests if _is_independent(facts, each))
    work, most = costs.of_steps(nests, loop), _WORTH_A_TEAM * len(nests)
    if not nests or _value(work, _LARGE) < max(_LEAST_SHARE * whole, most):
        # Even a nest that must be split does better in its own procedure than as the only trip.
        is_in_calls = not site.inner and trips.constant is None
        return _for_host(body, [_at_least(trips, 2)]) if is_in_calls else None
    tests = [_at_least(trips, _ENOUGH_TRIPS)]
    tests = tests if trips.constant is None and not is_costly else []
    if work.constant is None:
        tests.append(make.compare(work.expr(), "<", make.integer(most)))
    if not tests:
        why = "each trip is large" if is_costly else f"it has only {trips.constant} trips"
        raise Refusal(Reason.FEW_TRIPS, f"{why}, so the sites within it use the threads")
    return _for_host(body, tests)


def _sweeps_a_grid(loop: OrderedLoop, step: Step) -> bool:
    """As a time step does. To replay those stores in order would leave the threads little to do."""
    nest = [x for x in all_steps([step]) if isinstance(x, Loop) and x.is_independent]
    counters = {each.variable for each in nest}
    if len(nest) < 2 or step is not nest[0]:
        return False
    kept = (each for each in targets_in([step]) if loop.keeps_order_of(each))
    return any(counters <= symbols_in(x) and symbols_in(x).isdisjoint(loop.indices) for x in kept)


def _at_least(trips: Index, least: int) -> Expr:
    return make.compare(trips.expr(), ">=", make.integer(least))


def _for_host(body: Body, tests: Sequence[Expr]) -> Expr | None:
    test = known_ahead(body, make.any_of(tests))
    return None if any(each.has(Attribute.GENERATED) for each in symbols_in(test)) else test


def has_only_small_products(facts: Facts, site: Site, lower: Lower) -> Expr | None:
    """A test that fails if a MATMUL in a DO loop is large, and so is faster as a site."""
    tests, can_name = [], facts.can_name(site)
    for inner in outside_do_loops(site.inner) if not facts.options.devices else ():
        nodes = descendants(*expressions_in(inner.statements))
        if not any(isinstance(x, Intrinsic) and x.name == "matmul" and x.rank == 2 for x in nodes):
            continue
        steps = lower(inner)
        if isinstance(steps, Refusal) or steps.conditions:
            continue
        work, _ = Costs(facts.graph, can_name).of_site(steps.body)
        if work.constant is not None and work.constant >= _LARGE_PRODUCT:
            raise Refusal(Reason.FEW_TRIPS, "each trip is large, so its MATMUL uses the threads")
        if work.constant is None and all(_is_size(x, can_name) for x in work.factors()):
            tests.append(make.compare(work.expr(), "<", make.integer(_LARGE_PRODUCT)))
    return make.all_of(tests) if tests else None


def _is_size(factor: Expr, can_name: Callable[[Symbol], bool]) -> bool:
    """The host can ask that before the loop, whatever its trips do."""
    subject = subject_of(factor)
    if subject is None or subject.parts[1:] or children(subject) or may_fault(factor):
        return False
    return can_name(subject.root)


def sites_to_yield_to(loop: Site) -> tuple[Site, ...]:
    """A single DO loop in it stays as written, lest every nest be compiled twice."""
    return tuple(each for each in loop.inner if each.inner or not each.is_do)


def _may_be_vast(step: Step) -> bool:
    if not isinstance(step, Declare) or not step.symbol.rank:
        return False
    return _value(element_count(step.symbol), _LARGE) >= _VAST_ARRAY


def _outermost_loops(body: Body) -> Iterator[Loop]:
    for step in body:
        if isinstance(step, Loop):
            yield step
        elif not isinstance(step, Repeat):
            yield from (each for inner in bodies(step) for each in _outermost_loops(inner))


def _may_be_large(loop: Loop) -> bool:
    return loop.is_independent or any(isinstance(each, Loop) for each in all_steps(loop.body))


def _is_independent(facts: Facts, loop: Loop) -> bool:
    if loop.is_independent or escaping_leaves(loop.body):
        return loop.is_independent
    return DependenceTest(loop, facts.graph).of_loop().is_independent


def _value(polynomial: Index, unknown: int) -> int:
    return sum(multiple * int(unknown ** len(factors)) for multiple, factors in polynomial.terms)
