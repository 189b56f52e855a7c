"""Gives each array that a nest accumulates into a nest of its own, if they want different orders.

    do j; do n; do k                        parallel n, k
      w(n, k) = w(n, k) + ...                 do j: w(n, k) = w(n, k) + ...
      g(k, j) = g(k, j) + ...               parallel k, j
                                              do n: g(k, j) = g(k, j) + ...

No part may read what another stores. The host tests that arrays of different names lie apart.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from esharp.analysis.overlap import accesses, route_of
from esharp.elemental.builder import Builder
from esharp.elemental.loops.definitions import without_unused_names
from esharp.elemental.loops.reorder import accumulation_in
from esharp.elemental.loops.trips import Trips
from esharp.elemental.loops.uses import are_related
from esharp.elemental.loops.work import work_of
from esharp.ir import make
from esharp.ir.loops import Body, ParallelLoop, Route, Store
from esharp.ir.rewrites import with_own_scalars
from esharp.ir.walk import (
    accumulated_outside,
    children,
    defined_in,
    renamed,
    symbols_in,
    targets_in,
    with_bodies,
)

_MOST_PARTS = 3
_MOST_WORK = 1.25  # of the parts together, which repeat what they have in common


def in_separate_nests(
    b: Builder, trips: Trips, in_parallel: Callable[[Trips], Trips | None]
) -> Trips | None:
    """`in_parallel` rewrites and proves one part."""
    loop = trips.loop
    own = defined_in(loop.body)
    targets = [each for each in targets_in(loop.body) if each.root not in own]
    routes = list(dict.fromkeys(map(route_of, targets)))
    if not 1 < len(routes) <= _MOST_PARTS or not all(map(children, targets)):
        return None
    counters = own.union(loop.indices)
    if len({frozenset(symbols_in(x) & counters) for x in targets}) == 1:
        return None
    if trips.handed_over or not accumulation_in(loop):
        return None
    if accumulated_outside(loop.body) or any(each.rank for each in own):
        return None
    parts = [without_unused_names(_without(loop.body, set(routes) - {x})) for x in routes]
    if sum(map(work_of, parts)) > _MOST_WORK * work_of(loop.body):
        return None
    for route, part in zip(routes, parts, strict=True):
        touched = (x.place for x in accesses(part, b.graph) if not x.reads_bounds_only)
        others = [each for each in routes if each != route]
        if any(not x or are_related(route_of(x), each) for x in touched for each in others):
            return None

    proofs, done = len(b.proofs), []
    for part in parts:
        if (
            rewritten := in_parallel(replace(trips, before=(), loop=_copy(loop, part), after=()))
        ) is None:
            del b.proofs[proofs:]
            return None
        done.append(rewritten)
    *first, last = done
    before = (*trips.before, *(x for each in done for x in each.before), *(x.loop for x in first))
    after = (*(x for each in done for x in each.after), *trips.after)
    return replace(trips, before=before, loop=last.loop, after=after)


def _without(body: Body, routes: set[Route]) -> Body:
    kept = (x for x in body if not (isinstance(x, Store) and route_of(x.target) in routes))
    return tuple(with_bodies(each, lambda inner: _without(inner, routes)) for each in kept)


def _copy(loop: ParallelLoop, body: Body) -> ParallelLoop:
    indices = {each: make.generated(each.name, each.type) for each in loop.indices}
    body = with_own_scalars(renamed(body, indices))
    return replace(loop, indices=tuple(indices.values()), body=body)
