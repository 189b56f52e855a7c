"""Tells when a loop that carries values had better stay serial than be split.

    do k = 1, n
      do j = k + 1, n
        do i = k + 1, n
          a(i, j) = a(i, j) - l(i, k) * u(k, j)

could have its products computed in parallel, recorded, and then subtracted in order. But the nest
within it is a site that needs no records, and gfortran too would go down those columns faster.
"""

from __future__ import annotations

from collections.abc import Collection

from esharp.analysis.dependence import DependenceTest, Distinct
from esharp.analysis.effects import CallGraph
from esharp.analysis.flow import escaping_leaves
from esharp.elemental.loops.work import work_of
from esharp.ir.entities import Symbol
from esharp.ir.indices import index, trip_count
from esharp.ir.loops import Body, Loop, ParallelLoop
from esharp.ir.walk import all_steps, bodies, symbols_in, targets_in

_LEAST_TRIPS, _LIGHT_CYCLES, _LEAST_SHARE = 32, 16, 0.5


def is_left_to_inner_loops(
    loop: ParallelLoop, carried: Collection[Symbol], graph: CallGraph
) -> bool:
    return _share_of_sweeps(loop.body, carried, graph) >= _LEAST_SHARE


def _share_of_sweeps(body: Body, carried: Collection[Symbol], graph: CallGraph) -> float:
    """The part of the work that is in such inner loops."""
    works = {step: work_of((step,)) for step in body if bodies(step)}
    whole, share = work_of(body) if works else 0, 0.0
    for step, work in works.items():
        if work * _LEAST_TRIPS > whole:
            is_sweep = isinstance(step, Loop) and _is_sweep(step, carried, graph)
            inner = tuple(each for arm in bodies(step) for each in arm)
            share += work / whole * (is_sweep or _share_of_sweeps(inner, carried, graph))
    return share


def _is_sweep(loop: Loop, carried: Collection[Symbol], graph: CallGraph) -> bool:
    """Whether it goes along a carried array, and either does little or is a site itself."""
    trips = index(trip_count(loop.start, loop.stop, loop.step)).constant
    stored = (x for x in targets_in(loop.body) if x.root in carried)
    if (trips is not None and trips < _LEAST_TRIPS) or loop.variable not in symbols_in(*stored):
        return False
    is_flat = not any(isinstance(each, Loop) for each in all_steps(loop.body))
    if loop.is_independent or (is_flat and work_of(loop.body) <= _LIGHT_CYCLES):
        return True
    if escaping_leaves(loop.body):
        return False
    verdict = DependenceTest(loop, graph).of_loop()
    return verdict.is_independent and not any(isinstance(x, Distinct) for x in verdict.conditions)
