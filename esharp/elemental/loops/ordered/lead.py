"""Splits off a recurrence that the rest of a trip reads, so that it can run ahead.

    seed = next(seed)             lead:    seed = next(seed)
    y(i) = costly(seed)                    seeds(trip) = seed
                                  rest:    y(i) = costly(seeds(trip))

A scalar that an inner loop reads may have many values in a trip. Only its first is recorded, and
the rest of the trip works out the others again, in a copy of its own.
"""

from __future__ import annotations

from collections.abc import Collection

from esharp.elemental.loops.accumulations import identity_of
from esharp.elemental.loops.ordered.dataflow import Dataflow, Unsplittable, is_skippable
from esharp.elemental.loops.ordered.registers import Registers, is_always_there
from esharp.elemental.loops.ordered.tables import Tables
from esharp.ir import make
from esharp.ir.expressions import Designator, Expr
from esharp.ir.loops import Accumulate, Body, Declare, Invoke, Loop, Repeat, Route, Step, Store
from esharp.ir.queries import is_inquiry, is_simple_type
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    bodies,
    replaced_in,
    rewritten,
    with_bodies,
    with_children,
)


class Lead:
    def __init__(self, uses: Dataflow, carried: Collection[Route], tables: Tables) -> None:
        self._uses, self._tables = uses, tables
        needed = uses.feeding(step for route in carried for step in uses.writers[route])
        if any(isinstance(x, Invoke) for x in needed) or any(
            isinstance(x, Accumulate) and x.symbol not in uses.own for x in needed
        ):
            raise Unsplittable
        self.routes = {each for each in uses.written_by(needed) if each[0] not in uses.own}
        self._repeated = {
            each
            for step in all_steps(uses.body)
            if isinstance(step, Loop | Repeat) and not self._is_in_loop(step)
            for each in all_steps(step.body)
        }
        self._copied = {
            route
            for route in self.routes
            if not self._repeated.isdisjoint({*uses.readers[route]} - {*uses.writers[route]})
        }
        self._only_leading: set[Step] = set()
        opening, copies = self._copies()
        body = (*opening, *self._recorded(uses.body))
        self.steps = self._leading(body)
        self.rest = replaced_in(self._without(body), copies)

    def _is_in_loop(self, step: Step) -> bool:
        parent = self._uses.parents[step]
        return parent is not None and (
            isinstance(parent, Loop | Repeat) or self._is_in_loop(parent)
        )

    def _copies(self) -> tuple[Body, dict[Expr, Expr]]:
        steps: list[Step] = []
        copies: dict[Expr, Expr] = {}
        by_identity: dict[object, Expr] = {}
        for place in all_expressions(self._uses.body) if self._copied else ():
            if isinstance(place, Designator) and self._uses.route(place) in self._copied:
                if not is_always_there(place):
                    raise Unsplittable
                if identity_of(place) not in by_identity:
                    copy = make.variable(make.generated(place.parts[-1].symbol.name, place.type))
                    first = self._record(place, steps)
                    steps += Declare(copy.root), Store(copy, first)
                    by_identity[identity_of(place)] = copy
                copies[place] = by_identity[identity_of(place)]
        return tuple(steps), copies

    def _record(self, place: Designator, steps: list[Step]) -> Designator:
        cell = self._tables.at(self._tables.new(place.parts[-1].symbol.name, place.type))
        steps.append(Store(cell, place))
        self._only_leading.add(steps[-1])
        return cell

    def _recorded(self, body: Body) -> Body:
        uses, steps = self._uses, list[Step]()
        recorded = self.routes - self._copied

        def read(expr: Expr, is_sure: bool = True) -> Expr:
            if is_inquiry(expr):
                return expr
            if not isinstance(expr, Designator) or uses.route(expr) not in recorded:
                return with_children(expr, lambda x: read(x, is_sure and not is_skippable(expr)))
            if expr.rank or not is_simple_type(expr.type) or not (is_sure or is_always_there(expr)):
                raise Unsplittable
            if expr not in cells:
                cells[expr] = self._record(expr, steps)
            return cells[expr]

        for step in body:
            cells: dict[Expr, Expr] = {}
            if uses.writes[step] & recorded:
                self._only_leading.add(step)
                steps.append(step)
                continue
            inner = iter(map(self._recorded, bodies(step)))
            head = with_bodies(step, lambda _: ())
            if uses.reads[step] & recorded:
                (head,) = rewritten((head,), read)
            steps.append(with_bodies(head, lambda _: next(inner)))  # noqa: B023
        return tuple(steps)

    def _leading(self, body: Body) -> Body:
        uses = Dataflow(body, self._uses.graph)
        writers = (step for route in self.routes for step in uses.writers[route])
        needed = uses.feeding([*writers, *self._only_leading])
        registers = Registers(uses, needed, self.routes, lambda _: False)

        def held(expr: Expr) -> Expr:
            register = registers.of(expr) if isinstance(expr, Designator) else None
            return register or with_children(expr, held)

        return registers.around(self._tables.for_each_trip(rewritten(uses.only(needed), held)))

    def _without(self, body: Body) -> Body:
        kept = (each for each in body if each not in self._only_leading)
        return tuple(with_bodies(each, self._without) for each in kept)
