"""Finds the loops that take so little of a run that their kernels should be quick to compile.

Such a loop does little with each element, and either runs once, as `u = 0` does at the start of a
main program, or stands behind a test that seldom holds. It still has lanes and threads. But its
body is printed in one form only, and gcc optimises it less.
"""

from __future__ import annotations

from esharp.ir.loops import Body, ParallelLoop, When
from esharp.ir.sites import Site
from esharp.ir.walk import all_steps, has_loops
from esharp.partition.cost import operation_count

_MOST_OPERATIONS = 60


def cold_loops(site: Site, body: Body) -> list[ParallelLoop]:
    if site.may_be_hot:
        rare = (each for each in all_steps(body) if isinstance(each, When) and each.is_rare)
        body = tuple(step for each in rare for step in each.then)
    return [x for x in all_steps(body) if isinstance(x, ParallelLoop) and _does_little(x.body)]


def _does_little(body: Body) -> bool:
    return not has_loops(body) and operation_count(body) <= _MOST_OPERATIONS
