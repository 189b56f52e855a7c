"""Lets a lane take the next element when its own has left a loop, as in a random walk.

Otherwise a vector runs until its longest walk ends, with most lanes idle. This file lifts such a
loop out of the constructs around it, so that a trip has three parts which share only scalars:

    region return                           region before
      x = start(i)                            x = start(i);  enters = true
      repeat                                refill done
        x = x + step(x)           ->          if not enters: leave done
        if x < 0: leave return                repeat
      ...                                       x = x + step(x)
                                                if x < 0: way_out = 1;  leave done
                                            region return
                                              if way_out == 1: leave return
                                              ...

`emit_simd/refills.py` then runs each part for a whole strip of elements.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from esharp.analysis.flow import escaping_leaves, mentioned_in
from esharp.analysis.uniformity import Uniformity
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INTEGER, LOGICAL, Category, Symbol
from esharp.ir.expressions import Intrinsic
from esharp.ir.loops import (
    Append,
    Body,
    Declare,
    Label,
    Leave,
    Let,
    Loop,
    Refill,
    Region,
    Repeat,
    Step,
    Store,
    When,
)
from esharp.ir.queries import is_simple_type
from esharp.ir.walk import all_steps, defined_by, defined_in, renamed, with_bodies
from esharp.partition.cost import operation_cycles, operations_of
from esharp.partition.estimates import trips_of
from esharp.partition.scalars import with_small_arrays_as_scalars

_LEAST_CYCLES, _LEAST_TRIPS = 40, 16  # with fewer, to move the elements costs more than it saves
_MOST_SHARED = 32  # variables; each takes a row of the stack
_SCRAMBLING = ("ieor", "mod", "modulo", "iand")


def with_lanes_refilled(body: Body, lane_index: Symbol) -> Body:
    if not any(map(_is_walk, all_steps(body))):
        return body
    scalars = with_small_arrays_as_scalars(body)
    if any(isinstance(step, Append) for step in all_steps(body)) or not (path := _path(scalars)):
        return body
    lifted = _Lifting(lane_index).of(path)
    shared = shared_by_parts(lifted)
    lifted_out = (x.symbol for inner, at in path[1:] for x in inner[:at] if isinstance(x, Declare))
    if any(x.rank or not is_simple_type(x.type) for x in (*shared, *lifted_out)):
        return body
    # Otherwise all lanes leave it together, and share the variables that count its trips.
    labels = {step.label for step in lifted if isinstance(step, Refill)}
    is_uneven = labels <= Uniformity(lifted, lane_index).divergent
    return lifted if is_uneven and len(shared) <= _MOST_SHARED else body


def parts_of(body: Body) -> tuple[Body, Refill, Body] | None:
    for position, step in enumerate(body):
        if isinstance(step, Refill):
            return body[:position], step, body[position + 1 :]
    return None


def shared_by_parts(body: Body) -> list[Symbol]:
    """The variables that the steps before the loop hand on."""
    before, loop, after = parts_of(body) or ((), None, ())
    later = mentioned_in((loop, *after)) if loop else set()
    defined = (symbol for step in before for symbol in defined_by(step))
    return [each for each in defined if each in later]


def _is_walk(step: Step) -> bool:
    """Whether it is a costly loop that ends by chance, as one does that scrambles integers.

    Loops that converge, or march along a ray, take about as many trips as their neighbours'.
    """
    if not isinstance(step, Loop | Repeat) or trips_of(step) < _LEAST_TRIPS:
        return False
    if isinstance(step, Loop) and integer_value(step.step) != 1:
        return False
    nodes = operations_of(step.body)
    calls = (x for x in nodes if isinstance(x, Intrinsic) and x.type.category is Category.INTEGER)
    is_random = any(each.name in _SCRAMBLING for each in calls)
    is_costly = sum(map(operation_cycles, nodes)) >= _LEAST_CYCLES
    return is_random and is_costly and bool(escaping_leaves(step.body))


def _path(body: Body) -> list[tuple[Body, int]]:
    """The bodies from this one down to the walk, each with the position of the next."""
    for position, step in enumerate(body):
        if _is_walk(step):
            return [(body, position)]
        if not any(map(_is_walk, all_steps([step]))):
            continue
        if isinstance(step, When) and not step.otherwise:
            label = Label("skip")
            step = Region(label, (When(make.negated(step.condition), (Leave(label),)), *step.then))
        if type(step) is Region and (inner := _path(step.body)):
            return [((*body[:position], step, *body[position + 1 :]), position), *inner]
    return []


class _Lifting:
    def __init__(self, lane_index: Symbol) -> None:
        self._lane_index = lane_index
        self._enters = make.variable(make.generated("enters", LOGICAL))
        self._way_out = make.variable(make.generated("way_out", INTEGER))
        self._ways: list[Body] = []  # how elements go on, from the way 1
        self._just_after: Label | None = None  # the region that ends with the loop
        self._declared: list[Step] = []

    def of(self, path: list[tuple[Body, int]]) -> Body:
        (whole, first), (innermost, last) = path[0], path[-1]
        regions = [x for body, at in path[:-1] if isinstance(x := body[at], Region)]
        if regions and not innermost[last + 1 :]:
            self._just_after = regions[-1].label
        labels, skip, done = {each.label for each in regions}, Label("before"), Label("done")
        loop = innermost[last]
        assert isinstance(loop, Loop | Repeat)
        start, trip = _as_repeat(loop, skip, done)
        trip = self._rerouted(trip, labels, done, defined_in(trip))
        if self._lane_index in mentioned_in(trip):
            element = make.generated("element", self._lane_index.type)
            start += (Let(element, make.variable(self._lane_index)),)
            trip = renamed(trip, {self._lane_index: element})
        ahead = (*(step for body, at in path[1:] for step in body[:at]), *start)
        ahead = tuple(self._with_outer_variables(ahead))
        ahead = self._rerouted(ahead, labels, skip, defined_in(ahead))
        after: Body = tuple(
            When(make.compare(self._way_out, "==", make.integer(number, INTEGER)), way)
            for number, way in enumerate(self._ways, 1)
        )
        for region, (body, at) in reversed(list(zip(regions, path[1:], strict=True))):
            after = (replace(region, body=(*after, *body[at + 1 :])),)
        return (
            *whole[:first],
            *self._declared,
            *(Declare(self._enters.root), Store(self._enters, make.FALSE)),
            *(Declare(self._way_out.root), Store(self._way_out, make.integer(0, INTEGER))),
            Region(skip, (*ahead, Store(self._enters, make.TRUE))),
            Refill(done, (When(make.negated(self._enters), (Leave(done),)), Repeat(trip))),
            *after,
            *whole[first + 1 :],
        )

    def _with_outer_variables(self, steps: Body) -> Iterator[Step]:
        for step in steps:
            if isinstance(step, Let | Declare):
                self._declared.append(Declare(step.symbol))
            if isinstance(step, Let):
                yield Store(make.variable(step.symbol), step.value)
            elif not isinstance(step, Declare):
                yield step

    def _rerouted(self, body: Body, labels: set[Label], end: Label, own: set[Symbol]) -> Body:
        """What leaves one of these regions notes how it would go on, and ends its part.

        A whole branch goes on later if it needs none of the part's `own` variables.
        """
        steps: list[Step] = []
        for step in body:
            if isinstance(step, Leave) and step.label in labels:
                steps += *self._noting((step,)), Leave(end)
            elif (
                isinstance(step, When) and not step.otherwise and _may_wait(step.then, labels, own)
            ):
                test = make.variable(make.generated("leaves", step.condition.type))
                steps.append(Let(test.root, step.condition))
                steps += [When(test, noted)] if (noted := self._noting(step.then)) else []
                steps.append(When(test, (Leave(end),)))
            else:
                steps.append(with_bodies(step, lambda x: self._rerouted(x, labels, end, own)))
        return tuple(steps)

    def _noting(self, way: Body) -> Body:
        if len(way) == 1 and isinstance(way[0], Leave) and way[0].label is self._just_after:
            return ()
        self._ways.append(way)
        return (Store(self._way_out, make.integer(len(self._ways), INTEGER)),)


def _may_wait(branch: Body, labels: set[Label], own: set[Symbol]) -> bool:
    if not branch or not isinstance(branch[-1], Leave):
        return False
    goes_out = labels.issuperset(each.label for each in escaping_leaves(branch))
    return goes_out and own.isdisjoint(mentioned_in(branch) - defined_in(branch))


def _as_repeat(loop: Loop | Repeat, skip: Label, done: Label) -> tuple[Body, Body]:
    """The steps that start it, and those of a trip. Each lane counts its own trips."""
    if isinstance(loop, Repeat):
        return (), loop.body
    of = loop.variable.type
    counter, last = make.variable(loop.variable), make.variable(make.generated("last", of))
    start = (
        *(Let(last.root, make.convert(loop.stop, of)), Let(counter.root, loop.start)),
        When(make.compare(counter, ">", last), (Leave(skip),)),
    )
    ends = When(make.compare(counter, "==", last), (Leave(done),))
    return start, (*loop.body, ends, Store(counter, make.binary("+", counter, make.number(1, of))))
