"""The form in which a DO loop goes from one rewrite to the next.

At every stage, `before`, then `loop` with its trips in order, then `after` do just what the user's
loop does. So each rewrite can be checked alone. Only `proof.py` says that the order is free.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from esharp.analysis.liveness import is_counter_live_after
from esharp.elemental.bodies import Flow
from esharp.elemental.builder import Builder
from esharp.elemental.constructors import Progression, progression
from esharp.elemental.loops.exits_marks import EXIT, STOP
from esharp.elemental.loops.uses import Route, Uses
from esharp.ir import make
from esharp.ir.entities import INDEX, Category, Symbol
from esharp.ir.expressions import Expr
from esharp.ir.indices import index, narrowed
from esharp.ir.loops import Body, Leave, ParallelLoop, Store
from esharp.ir.queries import may_fault
from esharp.ir.statement_walk import all_statements, expressions_of, other_operands, variables_in
from esharp.ir.statements import Do, Forall, Statement
from esharp.ir.walk import symbols_in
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


def trips_in_order(b: Builder, loop: Do) -> Trips:
    """The body stores to the user's own variables, scalars too."""
    assert loop.range is not None
    counter = make.variable(loop.range.variable)
    if counter.type.category is not Category.INTEGER:
        raise Refusal(Reason.UNSUPPORTED, f"the counter {counter.root.name} is not an integer")
    bounds = loop.range.start, loop.range.stop, loop.range.step
    before, values = b.capture(lambda: progression(b, counter.root, *bounds))

    left_out: list[Statement] = []

    def stop(last_words: Sequence[Statement]) -> None:
        left_out.extend(loop.body if b.callers else last_words)  # a callee may print any argument
        b.emit(Leave(STOP))

    def trip(position: Expr) -> None:
        flow = Flow(b, leave_site=lambda _: b.emit(Leave(EXIT)), left_out=left_out)
        b.stop_program = stop
        with b.binding({counter.root: values.value(position)}):
            flow.trip(loop)
        b.stop_program = None

    space = b.space([values.count], lambda at: trip(*at))
    uses = Uses(space.body, b.graph)
    if uses.changes(counter):
        raise Refusal(Reason.DEPENDENCE, f"a call may change the counter {counter.root.name}")
    held = values.start, values.step, values.count
    if counter.root in symbols_in(*held) or not all(map(uses.is_steady, held)):
        pins, (start, step, count) = b.capture(lambda: [b.hold(x, pinned=True) for x in held])
        before, values = before + pins, Progression(counter.root, start, step, count)
        space = b.space([count], lambda at: trip(*at))
    if not is_counter_live_after(loop) and not uses.names(counter.root):
        return Trips(loop, before, space, (), read_on_leaving=_read_by(b, left_out))
    if uses.names(counter.root) or uses.may_reach(counter):
        # Something can see it in memory, so each trip leaves it there.
        now = values.value(make.variable(space.indices[0]))
        space = replace(space, body=(Store(counter, now, origin=loop.source.location), *space.body))
    last = narrowed(index(values.step) * values.count + values.start, counter.type)
    after = (Store(counter, last),)
    return Trips(loop, before, space, after, read_on_leaving=_read_by(b, left_out))


def _read_by(b: Builder, statements: Sequence[Statement]) -> frozenset[Symbol]:
    inside = all_statements(list({id(each): each for each in statements}.values()))
    roots = [x for each in inside for x in (*expressions_of(each), *other_operands(each))]
    return frozenset(variables_in(*roots) | b.graph.read_by_calls(*roots))


def held_ahead(b: Builder, trips: Trips, value: Expr) -> Expr:
    """A steady integer that each trip evaluates, but that gfortran does not if there is none."""
    if not may_fault(value):
        return value
    held = b.variable("bound", INDEX, make.ONE)
    has_trips = make.all_of(make.compare(each, ">", make.ZERO) for each in trips.loop.extents)
    b.when(has_trips, lambda: b.store(held, value))
    return b.let("bound", held)
