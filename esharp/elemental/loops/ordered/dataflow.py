"""Follows values through the body of a loop, to find which steps go with which variables.

    t = x(i)**2          following(s) is the last two steps, since both need the order of `s`
    s = s + t            feeding(the second step) is the first two
    y(i) = s

A variable is a route, such as `total%energy`. Neither subscripts nor the order of the steps count,
so both answers take time in proportion to the body.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from esharp.analysis.effects import CallGraph
from esharp.analysis.overlap import own_accesses
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic
from esharp.ir.loops import Accumulate, Body, Declare, Label, Leave, Let, Loop, Region, Route, Step
from esharp.ir.walk import bodies, defined_in, with_bodies


class Unsplittable(Exception):
    """The parts of the loop would have to share more than tables can hold."""


class Dataflow:
    """No step may stand twice in the body."""

    def __init__(self, body: Body, graph: CallGraph) -> None:
        self.body, self.graph, self.own = body, graph, defined_in(body)
        self.parents: dict[Step, Step | None] = {}
        self._jumps: dict[Step, list[Step]] = defaultdict(list)  # between Leaves and their Regions
        self._accesses: list[tuple[Step, Route, bool]] = []
        self._collect(body, None, {})
        self._seen = {route for _, route, _ in self._accesses}
        self.reads: dict[Step, set[Route]] = defaultdict(set)
        self.writes: dict[Step, set[Route]] = defaultdict(set)
        self.readers: dict[Route, list[Step]] = defaultdict(list)
        self.writers: dict[Route, list[Step]] = defaultdict(list)
        for step, whole, is_write in self._accesses:
            route = self._shortest(whole)
            (self.writes if is_write else self.reads)[step].add(route)
            (self.writers if is_write else self.readers)[route].append(step)

    def _collect(self, body: Body, parent: Step | None, regions: Mapping[Label, Step]) -> None:
        for step in body:
            self.parents[step] = parent
            for each in own_accesses(step, self.graph):
                if each.place is None:
                    raise Unsplittable
                if not each.reads_bounds_only:
                    self._accesses.append((step, _names(each.place), each.is_write))
            if isinstance(step, Let | Accumulate):
                self._accesses.append((step, (step.symbol,), True))
            elif isinstance(step, Loop):
                self._accesses.append((step, (step.variable,), True))
            elif isinstance(step, Leave):
                self._jumps[step].append(regions[step.label])
                self._jumps[regions[step.label]].append(step)
            within = {**regions, step.label: step} if isinstance(step, Region) else regions
            for inner in bodies(step):
                self._collect(inner, step, within)

    def _shortest(self, names: Route) -> Route:
        """A structure that is used as a whole stands for all its components."""
        prefixes = (names[:count] for count in range(1, len(names)))
        return next((each for each in prefixes if each in self._seen), names)

    def route(self, place: Designator) -> Route:
        return self._shortest(_names(place))

    def is_changed(self, place: Designator) -> bool:
        return place.root in self.own or bool(self.writers.get(self.route(place)))

    def written_by(self, steps: Iterable[Step]) -> set[Route]:
        return {route for step in steps for route in self.writes[step]}

    def following(self, routes: Iterable[Route]) -> set[Step]:
        """The steps that use these variables or what depends on them, with all steps inside."""
        found: set[Step] = set()
        done: set[Route] = set()
        pending = [step for each in routes for step in self.writers[each]]
        while pending:
            if (step := pending.pop()) not in found:
                found.add(step)
                for route in self.writes[step] - done:
                    done.add(route)
                    pending += self.readers[route] + self.writers[route]
                pending += (each for inner in bodies(step) for each in inner)
                pending += self._jumps[step] if isinstance(step, Leave) else ()
        return found

    def feeding(self, steps: Iterable[Step]) -> set[Step]:
        """These steps, and those that decide whether they run and what they read."""
        found: set[Step] = set()
        done: set[Route] = set()
        pending = list(steps)
        while pending:
            if (step := pending.pop()) not in found:
                found.add(step)
                for route in (self.reads[step] | self.writes[step]) - done:
                    done.add(route)
                    pending += self.writers[route]
                pending += filter(None, [self.parents[step]])
                pending += self._jumps[step] if isinstance(step, Region) else ()
        return found

    def around(self, steps: Iterable[Step]) -> set[Step]:
        """These steps, and those that hold one."""
        found: set[Step] = set()
        for each in steps:
            step: Step | None = each
            while step and step not in found:
                found.add(step)
                step = self.parents[step]
        return found

    def roots(self, steps: Iterable[Step]) -> set[Symbol]:
        return {route[0] for step in steps for route in self.reads[step] | self.writes[step]}

    def only(self, steps: Collection[Step]) -> Body:
        """The body with no other steps, but for the declarations that these need."""
        roots = self.roots(steps)

        def kept(body: Body) -> Body:
            needed = (
                x for x in body if x in steps or (isinstance(x, Declare) and x.symbol in roots)
            )
            return tuple(with_bodies(each, kept) for each in needed)

        return kept(self.body)


def is_skippable(expr: Expr) -> bool:
    """Whether gfortran may leave an operand of this unevaluated."""
    if isinstance(expr, Binary):
        return expr.operator in (".and.", ".or.")
    return isinstance(expr, Intrinsic) and expr.name == "merge"


def _names(place: Designator) -> Route:
    return tuple(part.symbol for part in place.parts)
