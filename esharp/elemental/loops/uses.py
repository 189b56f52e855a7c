"""Lists what the body of a loop does with each variable, and puts other variables in their place.

A variable is known by its *route*, the names that lead to it. So in

    g%work(k) = p%x * g%u(k, j)

the routes are `g%work`, `p%x` and `g%u`, and one component can be private while the rest are not.
Two routes are taken for different storage. Where they may not be, `preconditions/` tests that.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from esharp.analysis.effects import CallGraph
from esharp.analysis.overlap import (
    Access,
    may_alias,
    own_accesses,
    route_of,
    selected,
    through_pointer,
)
from esharp.ir.entities import Attribute, Symbol
from esharp.ir.expressions import Call, Designator, Expr, Intrinsic, Part
from esharp.ir.loops import Accumulate, Body, Route, Step
from esharp.ir.queries import evaluated_operands, subject_of
from esharp.ir.walk import (
    all_steps,
    defined_in,
    rewritten,
    symbols_in,
    targets_of,
    with_children,
)

_MAY_HAVE_OTHER_NAMES = Attribute.ALIAS | Attribute.COMMON | Attribute.TARGET


class Use(NamedTuple):
    step: Step
    place: Designator
    is_write: bool
    is_hidden: bool  # a call makes it, and has no argument for it that we could change


def subscripts_of(place: Designator) -> list[Expr]:
    return [x for part in place.parts for x in part.subscripts or () if isinstance(x, Expr)]


def are_related(first: Route, second: Route) -> bool:
    """Whether one is the other, or a part of it."""
    return first[: len(second)] == second[: len(first)]


class Uses:
    def __init__(self, body: Body, graph: CallGraph) -> None:
        self.own = defined_in(body)
        self._graph = graph
        self._by_root: dict[Symbol, list[Use]] = defaultdict(list)
        self._stored: dict[Symbol, dict[Route, None]] = defaultdict(dict)
        self._by_step: dict[Step, list[Use]] = defaultdict(list)
        self._follows_pointers = False
        for step in all_steps(body):
            if isinstance(step, Accumulate):
                self._stored[step.symbol][step.symbol,] = None
            for access in own_accesses(step, graph):
                self._add(step, access)

    def _add(self, step: Step, access: Access) -> None:
        place = access.place
        self._follows_pointers |= place is None
        if place is None or access.reads_bounds_only:
            return
        is_hidden = access.is_hidden or (access.is_write and place not in targets_of(step))
        self._by_root[place.root].append(use := Use(step, place, access.is_write, is_hidden))
        self._by_step[step].append(use)
        if access.is_write:
            self._stored[place.root][route_of(place)] = None

    def of(self, route: Route) -> list[Use]:
        """With those of its parts, and of the structures that hold it, in the order of the text."""
        found = self._by_root.get(route[0], [])
        return found if len(route) == 1 else [x for x in found if _is_on(x.place, route)]

    def at(self, step: Step) -> list[Use]:
        """Without those of its bodies."""
        return self._by_step.get(step, [])

    def stored_routes(self) -> list[Route]:
        return [route for routes in self._stored.values() for route in routes]

    def names(self, symbol: Symbol) -> bool:
        return symbol in self._by_root

    def stored_variables(self) -> Iterator[Route]:
        """Those of the user's that it stores to, if they could be replaced wherever they occur."""
        for root, routes in self._stored.items():
            if root.has(Attribute.GENERATED):
                continue
            for route in dict.fromkeys(map(self._outermost, routes)):
                if not any(each.is_hidden for each in self.of(route)):
                    yield route

    def _outermost(self, route: Route) -> Route:
        """A structure that is used as a whole is one variable."""
        return route[: min(len(route), *(len(each.place.parts) for each in self.of(route)))]

    def changes(self, place: Designator) -> bool:
        route = route_of(place)
        stored = self._stored.get(place.root, ())
        return place.root in self.own or any(are_related(route, each) for each in stored)

    def is_steady(self, expr: Expr) -> bool:
        """Whether it has one value, before the body and all through it."""
        if isinstance(expr, Call) or (isinstance(expr, Designator) and self.changes(expr)):
            return False
        if (subject := subject_of(expr)) and not self._keeps_bounds(subject):
            return False
        return all(map(self.is_steady, evaluated_operands(expr)))

    def _keeps_bounds(self, array: Designator) -> bool:
        holders = (x for x in self._stored.get(array.root, ()) if len(x) < len(array.parts))
        return array.root not in self.own and not any(_is_on(array, x) for x in holders)

    def may_reach(self, place: Designator) -> bool:
        """Whether the body may touch it under another name, in a lawful program."""
        ours = selected(place)
        is_exposed = ours.root.has(_MAY_HAVE_OTHER_NAMES) or through_pointer(ours)
        if is_exposed and self._follows_pointers and may_alias(ours, None):
            return True
        for root, found in self._by_root.items():
            if root is not place.root and (is_exposed or root.selector):
                for theirs in {route_of(x.place): selected(x.place) for x in found}.values():
                    if _is_on(theirs, route_of(ours)) or (is_exposed and may_alias(ours, theirs)):
                        return True
        return False


@lru_cache(maxsize=4)
def uses_of(body: Body, graph: CallGraph) -> Uses:
    """Most rewrites leave a body as it is, and then the next asks about it again."""
    return Uses(body, graph)


def _is_on(place: Designator, route: Route) -> bool:
    return are_related(route_of(place), route)


def with_copies(body: Body, copies: Mapping[Route, Symbol]) -> Body:
    """A copy has the subscripts of all the parts of its route. Inquiries go on to the original."""
    roots = {route[0] for route in copies}

    def swap(expr: Expr) -> Expr:
        if roots.isdisjoint(symbols_in(expr)):
            return expr
        if isinstance(expr, Intrinsic) and (subject := subject_of(expr)):
            if not subject.root.has(Attribute.GENERATED):
                return with_children(
                    expr, lambda x: with_children(x, swap) if x is subject else swap(x)
                )
        expr = with_children(expr, swap)
        if isinstance(expr, Designator) and expr.root in roots:
            route = route_of(expr)
            for count in range(1, len(route) + 1):
                if copy := copies.get(route[:count]):
                    at = tuple(x for part in expr.parts[:count] for x in part.subscripts or ())
                    return replace(expr, parts=(Part(copy, at or None), *expr.parts[count:]))
        return expr

    return rewritten(body, swap) if copies else body
