"""The form in which a DO loop goes from one rewrite to the next.

At every stage, `before`, then `loop` with its trips in order, then `after` do just what the user's
loop does. So each rewrite can be checked alone. Only `proof.py` says that the order is free.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from esharp.analysis.liveness import is_counter_live_after
from esharp.elemental.arrays import Positions
from esharp.elemental.bodies import Flow
from esharp.elemental.builder import Builder
from esharp.elemental.concurrent import concurrent_trip, outermost_first
from esharp.elemental.constructors import Progression, progression
from esharp.elemental.loops.harmless import require_harmless
from esharp.elemental.loops.marks import EXIT, STOP, is_mark
from esharp.elemental.loops.uses import Uses, uses_of
from esharp.ir import make
from esharp.ir.entities import INDEX, Category, Symbol
from esharp.ir.expressions import Expr
from esharp.ir.indices import index, narrowed
from esharp.ir.loops import Body, Leave, ParallelLoop, Route, Store
from esharp.ir.queries import may_fault
from esharp.ir.statement_walk import all_statements, expressions_of, other_operands, variables_in
from esharp.ir.statements import Do, Forall, Statement
from esharp.ir.walk import all_steps, symbols_in
from esharp.reasons import Reason, Refusal
from esharp.records import frozen


@frozen
class Trips:
    statement: Do | Forall
    before: Body  # for the host
    loop: ParallelLoop  # in order, its first index varies fastest
    after: Body  # for the host
    # Work arrays whose stores in the loop only hand over a private copy, alike in each trip.
    handed_over: frozenset[Route] = frozenset()
    # What a trip may read on its way out of the loop, in statements that have no steps.
    read_on_leaving: frozenset[Symbol] = frozenset()

    def with_body(self, body: Body) -> Trips:
        return replace(self, loop=replace(self.loop, body=body))


def trips_in_order(b: Builder, loop: Do | Forall) -> Trips:
    """The body stores to the user's own variables, scalars too."""
    ranges = outermost_first(loop) if isinstance(loop, Forall) else [*filter(None, [loop.range])]
    for counter in (x.variable for x in ranges if x.variable.type.category is not Category.INTEGER):
        raise Refusal(Reason.UNSUPPORTED, f"the counter {counter.name} is not an integer")
    before, values = b.capture(
        lambda: [progression(b, x.variable, x.start, x.stop, x.step) for x in ranges]
    )
    left_out: list[Statement] = []
    space = _nest(b, loop, values, left_out)
    uses = uses_of(space.body, b.graph)
    held = [x for each in values for x in (each.start, each.step, each.count)]
    if ranges[0].variable in symbols_in(*held) or not all(map(uses.is_steady, held)):
        pins, values = b.capture(lambda: [_pinned(b, each) for each in values])
        before, space = before + pins, _nest(b, loop, values, left_out)
    trips = Trips(loop, before, space, (), read_on_leaving=_read_by(b, left_out))
    return _with_counter(trips, loop, values[0], uses) if isinstance(loop, Do) else trips


def _nest(
    b: Builder, loop: Do | Forall, values: Sequence[Progression], left_out: list[Statement]
) -> ParallelLoop:
    """The further indices of DO CONCURRENT are inner loops, until the nest is collapsed."""

    def stop(last_words: Sequence[Statement]) -> None:
        left_out.extend(loop.body if b.callers else last_words)  # a callee may print any argument
        b.emit(Leave(STOP))

    def trip(level: int, at: Positions) -> None:
        with b.binding({values[level].variable: values[level].value(at[0])}):
            if level + 1 < len(values):
                b.loop([values[level + 1].count], partial(trip, level + 1), in_order=True)
            elif isinstance(loop, Forall):
                concurrent_trip(b, loop, lambda: flow.trip(loop))
            else:
                flow.trip(loop)

    flow = Flow(b, leave_site=lambda _: b.emit(Leave(EXIT)), left_out=left_out)
    b.stop_program = stop if isinstance(loop, Do) else None
    space = b.space([values[0].count], partial(trip, 0))
    b.stop_program = None
    return space


def _pinned(b: Builder, values: Progression) -> Progression:
    """Bounds are evaluated once, whatever the body then stores to their variables."""
    held = (b.hold(x, "bound", pinned=True) for x in (values.start, values.step, values.count))
    return Progression(values.variable, *held)


def _with_counter(trips: Trips, loop: Do, values: Progression, uses: Uses) -> Trips:
    counter = make.variable(values.variable)
    if uses.changes(counter):
        raise Refusal(Reason.DEPENDENCE, f"a call may change the counter {counter.root.name}")
    if not is_counter_live_after(loop) and not uses.names(counter.root):
        return trips
    if uses.names(counter.root) or uses.may_reach(counter):
        # Something can see it in memory, so each trip leaves it there.
        now = values.value(make.variable(trips.loop.indices[0]))
        store = Store(counter, now, origin=loop.source.location)
        trips = trips.with_body((store, *trips.loop.body))
    last = narrowed(index(values.step) * values.count + values.start, counter.type)
    return replace(trips, after=(Store(counter, last),))


def _read_by(b: Builder, statements: Sequence[Statement]) -> frozenset[Symbol]:
    inside = all_statements(list({id(each): each for each in statements}.values()))
    roots = [x for each in inside for x in (*expressions_of(each), *other_operands(each))]
    return frozenset(variables_in(*roots) | b.graph.read_by_calls(*roots))


def held_ahead(b: Builder, trips: Trips, value: Expr) -> Expr:
    """A steady integer that each trip evaluates, but that gfortran does not if there is none."""
    if not may_fault(value):
        return value
    if any(map(is_mark, all_steps(trips.loop.body))):  # nor if the first one stops before it
        require_harmless(b, trips.loop, value)
    held = b.variable("bound", INDEX, make.ONE)
    has_trips = make.all_of(make.compare(each, ">", make.ZERO) for each in trips.loop.extents)
    b.when(has_trips, lambda: b.store(held, value))
    return b.let("bound", held)
