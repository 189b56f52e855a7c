"""Rewrites the nests of a site so that what they read more than once is still near at hand.

A product of matrices is cut into tiles (`tiling.py`). A triangular solve cannot be, since its inner
loops carry values, and so a few of its trips take turns instead (`grouping.py`).
"""

from __future__ import annotations

from esharp.analysis.facts import Facts
from esharp.ir.loops import Body, ParallelLoop, Step, When
from esharp.ir.sites import Site
from esharp.ir.walk import with_bodies
from esharp.partition.grouping import in_groups
from esharp.partition.kernels import kernel_setting
from esharp.partition.tiling import in_tiles


def blocked(facts: Facts, site: Site, body: Body) -> Body:
    def has_outer_lanes(loop: ParallelLoop) -> bool:
        return kernel_setting(facts).schedules(loop)[0].has_outer_lanes

    steps: list[Step] = []
    for step in body:
        if type(step) is ParallelLoop:  # the trips of its other kinds are not wholly independent
            tiles = in_tiles(step, facts.machine.vector_bytes, facts.can_name(site))
            steps += tiles or in_groups(step, has_outer_lanes) or (step,)
        elif isinstance(step, When):
            steps.append(with_bodies(step, lambda inner: blocked(facts, site, inner)))
        else:
            steps.append(step)
    return tuple(steps)
