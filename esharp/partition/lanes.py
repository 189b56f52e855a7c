"""Schedules a parallel loop: its lanes go across its elements, or along a loop inside each.

The input is a loop whose calls are inlined. The output is its schedules, ordered by an estimate of
their instructions. For `a = b + c`, the lanes go across the elements. For `s = sum(m, dim=1)`, they
go along the inner loop that adds up one column, since that reads neighbours in memory.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

from esharp.analysis.effects import CallGraph
from esharp.analysis.flow import DefiniteAssignment
from esharp.analysis.uniformity import Uniformity
from esharp.ir.constants import integer_value
from esharp.ir.expressions import Designator, Intrinsic
from esharp.ir.indices import index
from esharp.ir.layouts import element_count
from esharp.ir.loops import (
    Body,
    Declare,
    Loop,
    OrderedLoop,
    ParallelLoop,
    Repeat,
    Split,
    Step,
    Transfer,
)
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    assigned_in,
    own_expressions,
    targets_in,
    with_bodies,
)
from esharp.partition.batches import packs_own_tables, without_appends
from esharp.partition.branches import with_joined_stores
from esharp.partition.cost import operation_count, operation_cycles, operations
from esharp.partition.cuts import Cut, cut_rows
from esharp.partition.edges import has_short_columns
from esharp.partition.estimates import VectorEstimate, likely_lanes, trips_of, trips_to_repay_panels
from esharp.partition.inner_lanes import InnerLanes
from esharp.partition.locals import (
    hoist_elements,
    hold_own_elements,
    sink_declarations,
    split_structures,
)
from esharp.partition.plain import is_better_plain, is_pairwise
from esharp.partition.refills import parts_of, with_lanes_refilled
from esharp.partition.reshapes import without_divisions
from esharp.partition.rolling import RollingLoop
from esharp.partition.scalars import with_small_arrays_as_scalars
from esharp.partition.spacing import Spacing, places_of, spacing_of
from esharp.partition.subscripts import with_plain_subscripts
from esharp.partition.traffic import may_be_vast, written_only
from esharp.partition.tuning import tuned
from esharp.partition.unrolling import with_short_axes_as_loops
from esharp.partition.walks import ScheduledLoop, walk_of
from esharp.records import frozen

_MOST_TO_INTERLEAVE, _MOST_WITH_ARRAYS, _MOST_IF_ONE_CHAIN = 500, 400, 40  # operations
# Neighbouring trips of an inner loop diverge less than elements do, and leave more for threads.
_INNER_PREFERENCE = 1.25
# Across a row of fewer vectors than this, lanes and threads stay idle.
FEW_VECTORS, _INNER_IF_FEW = 4, 4
_MOST_IF_LIGHT, _SLOW_CYCLES = 120, 25
_FEW_FIELDS, _FEW_TRIPS = 9, 8
_LARGE_ARRAY = 100_000  # elements
SHORT_ROW = 3  # elements; a light body runs so few faster with no lanes


@frozen
class Schedule:
    loop: ParallelLoop
    walk: Body  # what a thread runs: it ends in a nest, with the body of `loop` innermost
    streamed: frozenset[Designator] = frozenset()  # what it may store without caching
    rolling: RollingLoop | None = None  # if so, `loop` is the part that computes
    then: Schedule | None = None  # and this is the part that stores
    if_few: Schedule | None = None  # for rows of a few costly elements
    few: int = 0  # a row of this many is no longer one of those
    short: int = 0  # that form also runs if no inner loop has this many trips
    split: Split | None = None  # if so, `loop` is its middle
    is_plain: bool = False  # it has no lanes of ours: see plain.py

    @cached_property
    def nest(self) -> list[Loop]:
        """The loops of the walk, from the outermost to the one that goes along a row."""
        loops = [each for each in all_steps(self.walk) if isinstance(each, Loop)]
        return loops[: 1 + [each.variable for each in loops].index(self.loop.indices[0])]

    @property
    def has_outer_lanes(self) -> bool:
        """Otherwise some loops within an element may have lanes."""
        return self.nest[-1].has_lanes

    @property
    def is_tiled(self) -> bool:
        return self.nest[0].variable not in self.loop.indices

    @property
    def forms(self) -> list[Schedule]:
        """Each becomes a function of the kernel."""
        return [each for each in (self, self.then, self.if_few) if each]

    def cut_rows(self, lanes: int, vector_bytes: int) -> tuple[Body, tuple[Cut, ...]]:
        """The body for outer lanes, and the cuts. Vectors that take turns need a whole row."""
        body, row = self.loop.body, integer_value(self.loop.extents[0])
        return self._cut if vectors_at_once(body, row, lanes, vector_bytes) == 1 else (body, ())

    @cached_property
    def _cut(self) -> tuple[Body, tuple[Cut, ...]]:
        return cut_rows(self.loop)


def schedules(
    loop: ParallelLoop,
    graph: CallGraph,
    lanes: int,
    *,
    must_vectorise: bool,
    is_do_loop: bool = False,
    is_strict: bool = True,
    keeps_axes: bool = False,
) -> list[Schedule]:
    """The ways to give a loop lanes, best first. `is_do_loop`: whether the site is one."""
    if isinstance(loop, ScheduledLoop):
        return [Schedule(loop, walk_of(loop, has_lanes=False, cuts_short_rows=False))]
    if isinstance(loop, OrderedLoop):
        return _of_middle(loop, graph, lanes, must_vectorise)
    if not isinstance(loop, RollingLoop):
        loop = tidied(replace(loop, body=without_divisions(loop.body)))
        loop = loop if keeps_axes else with_short_axes_as_loops(loop)
        loop = replace(loop, body=hold_own_elements(loop))
        loop = loop if keeps_axes else _best_axis_first(loop, lanes)
        body, cuts = cut_rows(loop)
        if is_light(body) and (
            is_better_plain(body) or (not (is_strict or cuts) and is_pairwise(body))
        ):
            walk = walk_of(loop, has_lanes=False, cuts_short_rows=must_vectorise)
            return [Schedule(loop, walk, is_plain=True)]
        return _schedules(
            loop, graph, lanes, must_vectorise, is_do_loop=is_do_loop, may_refill=True
        )
    computes, stores = (
        [
            replace(each, streamed=frozenset(), if_few=None)
            for each in _schedules(tidied(part), graph, lanes, must_vectorise)
        ]
        for part in (loop.compute, loop.store)
    )
    return [replace(each, then=stores[0], rolling=loop) for each in computes]


def _of_middle(
    loop: OrderedLoop, graph: CallGraph, lanes: int, must_vectorise: bool
) -> list[Schedule]:
    """Its axes stay as they are, since a batch is a run of trips in the user's order."""
    middle = tidied(ParallelLoop(loop.indices, loop.extents, loop.split.middle))
    middle = tidied(replace(middle, body=with_small_arrays_as_scalars(middle.body)))
    middle = replace(middle, body=hold_own_elements(middle))
    lead, trail = (split_structures(each) for each in (loop.split.lead, loop.split.trail))
    split = replace(loop.split, lead=lead, trail=trail)
    found = _schedules(middle, graph, lanes, must_vectorise)
    return [replace(each, streamed=frozenset(), split=split) for each in found]


def schedules_along_first_axis(loop: ParallelLoop, graph: CallGraph, lanes: int) -> list[Schedule]:
    """One of them has outer lanes, whatever that costs. A GPU's compiler does the unrolling."""
    return _schedules(tidied(loop), graph, lanes, must_vectorise=True, is_for_cpu=False)


def tidied(loop: ParallelLoop) -> ParallelLoop:
    body = with_joined_stores(with_plain_subscripts(split_structures(loop.body)))
    return replace(loop, body=sink_declarations(body))


def _schedules(
    loop: ParallelLoop,
    graph: CallGraph,
    lanes: int,
    must_vectorise: bool,
    *,
    is_for_cpu: bool = True,
    is_do_loop: bool = False,
    may_refill: bool = False,
) -> list[Schedule]:
    packs = packs_own_tables(loop.body)  # which only lanes along a CPU's inner loop can share
    loop = replace(loop, body=without_appends(loop.body)) if packs and not is_for_cpu else loop
    lanes = likely_lanes(loop.body, lanes) if is_for_cpu else lanes
    inner_body, inner = InnerLanes(graph, lanes, is_do_loop=is_do_loop).best(loop.body)
    has_lanes = any(isinstance(step, Loop) and step.has_lanes for step in all_steps(inner_body))
    streamed = written_only(loop, graph) if must_vectorise or may_be_vast(loop) else frozenset()

    def scheduled(steps: Body, has_lanes: bool) -> Schedule:
        lane_index = loop.indices[0] if has_lanes else None
        steps = tuned(steps, loop.indices, lane_index) if is_for_cpu else hoist_elements(steps)
        if lane_index and is_for_cpu and may_refill:
            steps = with_lanes_refilled(steps, lane_index)
        form = replace(loop, body=steps)
        return Schedule(form, walk_of(form, has_lanes=has_lanes, cuts_short_rows=must_vectorise))

    is_scalar = any(isinstance(each, Repeat) and each.is_scalar for each in all_steps(loop.body))
    if (packs or is_scalar) and is_for_cpu:
        return [scheduled(inner_body, has_lanes=False)]
    outer = replace(scheduled(loop.body, has_lanes=True), streamed=streamed)
    across = _across(outer.loop if is_for_cpu else loop, 0, lanes)
    is_bulky = is_for_cpu and _is_bulky(outer.loop.body, minds_panels=not must_vectorise)
    if is_for_cpu and not must_vectorise and _transposes_planes(loop.body, outer.loop.body):
        return [scheduled(_with_lanes_only_on_runs(inner_body), has_lanes=False), outer]
    if not has_lanes and not is_bulky and (must_vectorise or inner >= across):
        return [outer]
    other = scheduled(inner_body, has_lanes=False)
    if has_lanes:
        if inner <= across * _INNER_PREFERENCE:
            return [other, outer]
    elif inner < across and not must_vectorise:
        return [other, outer]
    few = FEW_VECTORS * lanes
    if not has_lanes or inner > across * _INNER_IF_FEW:
        # Then the other form is for rows that leave most lanes idle, and for vast work arrays.
        few = math.ceil(min(2 * across / inner, 1) * lanes) + 1 if is_bulky and inner else 0
    if not is_bulky and (index(loop.extents[0]).constant or 0) >= few:
        return [outer, other]
    short = trips_to_repay_panels(outer.loop.body, inner - across)
    return [replace(outer, if_few=other, few=few, short=short), outer, other]


def _transposes_planes(body: Body, across: Body) -> bool:
    """Whether each trip has nests over a plane of records, as `u(5, nx, ny, k)` is.

    Lanes `across` trips would shuffle those planes, and a vector of them outgrows the cache.
    """

    def long_loops(steps: Body) -> list[Loop]:
        return [x for x in all_steps(steps) if isinstance(x, Loop) and trips_of(x) > _FEW_FIELDS]

    if not any(
        has_short_columns(x) for x in targets_in(body) if len(x.parts[-1].subscripts or ()) > 2
    ):
        return False
    if not any(isinstance(step, Transfer) for step in all_steps(across)):
        arrays = (step.symbol for step in all_steps(body) if isinstance(step, Declare))
        if not any(x.rank > 2 and element_count(x).constant is None for x in arrays):
            return False
    return sum(bool(long_loops(each.body)) for each in long_loops(body)) > 1


def _with_lanes_only_on_runs(body: Body) -> Body:
    """To store one field of each record in a row, scalar code is several times faster."""
    steps = []
    for step in (with_bodies(each, _with_lanes_only_on_runs) for each in body):
        if isinstance(step, Loop) and step.has_lanes:
            uniformity = Uniformity(step.body, step.variable)
            stored = (x for x in targets_in(step.body) if x.parts[-1].subscripts)
            spacings = {spacing_of(x, uniformity) for x in stored if has_short_columns(x)}
            step = replace(step, has_lanes=spacings <= {Spacing.UNIFORM, Spacing.ADJACENT})
        steps.append(step)
    return tuple(steps)


def _is_bulky(body: Body, *, minds_panels: bool) -> bool:
    """Whether a vector of trips needs work arrays that may be large, or panels."""
    steps = list(all_steps(body))
    arrays = (step.symbol for step in steps if isinstance(step, Declare) and step.symbol.rank)
    counts = (element_count(each).constant for each in arrays)
    if any(each is None or each > _LARGE_ARRAY for each in counts):
        return True
    has_panels = minds_panels and any(isinstance(step, Transfer) for step in steps)
    return has_panels and operation_count(body) <= _MOST_WITH_ARRAYS


def _across(loop: ParallelLoop, axis: int, lanes: int) -> float:
    """The instructions for one element, with lanes along this axis."""
    busy_lanes = min(index(loop.extents[axis]).constant or lanes, lanes)
    return VectorEstimate(loop.body, loop.indices[axis], lanes).total / busy_lanes


def _is_plainly_best(loop: ParallelLoop, lanes: int) -> bool:
    """Whether the first axis fills the lanes, and all that they reach is adjacent or shared."""
    if (index(loop.extents[0]).constant or lanes) < lanes:
        return False
    uniformity = Uniformity(loop.body, loop.indices[0])
    places = (each for step in all_steps(loop.body) for each in places_of(step))
    return all(spacing_of(x, uniformity) in (Spacing.UNIFORM, Spacing.ADJACENT) for x in places)


def _best_axis_first(loop: ParallelLoop, lanes: int) -> ParallelLoop:
    axes = list(range(len(loop.indices)))
    if len(axes) > 1 and not _is_plainly_best(loop, lanes):
        best = min(axes, key=lambda axis: _across(loop, axis, lanes) * (1.5 if axis else 1))
        axes.insert(0, axes.pop(best))
    indices, extents = (loop.indices[a] for a in axes), (loop.extents[a] for a in axes)
    return ParallelLoop(tuple(indices), tuple(extents), loop.body)


def is_light(body: Body) -> bool:
    """Whether it has so little arithmetic that moving its data is most of its time."""
    steps = list(all_steps(body))
    if any(isinstance(s, Repeat) or (isinstance(s, Declare) and s.symbol.rank) for s in steps):
        return False
    nodes = operations(*(each for step in steps for each in own_expressions(step)))
    return len(nodes) <= _MOST_IF_LIGHT and all(operation_cycles(n) < _SLOW_CYCLES for n in nodes)


def vectors_at_once(body: Body, trips: int | None, lanes: int, vector_bytes: int) -> int:
    """An inner loop waits on its own last trip, unless several vectors take turns in it."""
    steps = list(all_steps(body))
    loops = [step for step in steps if isinstance(step, Loop | Repeat) and _waits_long(step)]
    if not loops:
        return 1
    if parts_of(body):
        return 4 if operation_count(body) <= _MOST_TO_INTERLEAVE else 2
    if any(isinstance(step, Declare) and step.symbol.rank for step in steps):
        return 2 if _gains_by_a_second_copy(steps) and (trips or 4 * lanes) >= 4 * lanes else 1
    registers = 32 if vector_bytes == 64 else 16
    # About one operation in four leaves a value that has to stay in a register.
    room = 4 * registers // max(operation_count(each.body) or 1 for each in loops)
    if operation_count(body) > _MOST_TO_INTERLEAVE:
        return 1
    room = max(room, 4)  # to spill a register costs less than to wait
    most = min(room, 8 if trips is None else trips // lanes)
    return next(each for each in (8, 4, 2, 1) if each <= max(most, 1))


def _waits_long(loop: Loop | Repeat) -> bool:
    """A few trips are enough if each takes a root of what the last one left."""
    if trips_of(loop) > _FEW_TRIPS:
        return True
    roots = (x for x in all_expressions(loop.body) if isinstance(x, Intrinsic) and x.name == "sqrt")
    carried = DefiniteAssignment(loop.body).read_unset & assigned_in(loop.body)
    return trips_of(loop) > 1 and bool(carried) and any(roots)


def _gains_by_a_second_copy(steps: list[Step]) -> bool:
    """Of its own arrays, which take room in the cache. A call of the library hides a wait too."""
    nodes = operations(*(each for step in steps for each in own_expressions(step)))
    is_short = len(nodes) <= _MOST_WITH_ARRAYS
    return is_short and all(operation_cycles(each) < _SLOW_CYCLES for each in nodes)


def groups_worth_interleaving(body: Body) -> int:
    """With fewer groups of vectors than this, it is better that each vector may go to a thread."""
    return 1 if operation_count(body) <= _MOST_IF_ONE_CHAIN else 16
