"""Says what a CPU's kernel touches, so that each MPI rank can run a part of it.

The input is a parallel loop and its SIMD kernel. The output is an offer like a GPU's, but with no
kernel of its own. Its touches follow the indices in the order that the SIMD kernel gave them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from esharp.ir import make
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.interface import DONE, KernelCall
from esharp.ir.loops import OrderedLoop, ParallelLoop
from esharp.ir.strings import is_string
from esharp.partition.batches import in_order_parts
from esharp.partition.evaluation import Evaluation
from esharp.partition.kernels import SimdKernel
from esharp.partition.lanes import tidied
from esharp.partition.legality import check_copyable
from esharp.partition.outline import Outline
from esharp.partition.reshapes import without_divisions
from esharp.partition.rolling import RollingLoop
from esharp.reasons import Reason, Refusal
from esharp.records import frozen
from esharp.residency.accesses import accesses_in
from esharp.residency.bounds import may_be_passed
from esharp.residency.footprints import Footprint, Link, Touch, linked_storage, links_of
from esharp.residency.invariants import LaunchInvariants


@frozen
class RankOffer:
    site: int
    call: KernelCall
    outline: Outline
    extents: tuple[Expr, ...]
    cycles: Expr  # of one element
    touches: tuple[Touch, ...]
    links: dict[Designator, dict[Symbol, Link]]
    unsure: set[Symbol]  # the pointers that only called procedures name, which may be undefined
    has_lead: bool  # each batch waits for the one before, so only one rank can run it
    cpu_call: KernelCall

    symbols = ()

    @property
    def storage(self) -> Iterator[Designator]:
        """Each variable and component whose bytes may go to a rank."""
        yield from self.outline.storage
        yield from linked_storage(self.links)


def rank_offer(
    step: ParallelLoop, kernel: SimdKernel, name: str, site: int, unsure: set[Symbol]
) -> RankOffer:
    """Raises Refusal if no other rank can run it."""
    space = kernel.schedule.loop
    loops = [_in_space(each, space) for each in _parts(step)]
    split = step.split if isinstance(step, OrderedLoop) else None
    evaluation = Evaluation(
        [*loops, *([in_order_parts(split)] if split else [])],
        kernel.evaluation.host_can_name,
        step.window if isinstance(step, RollingLoop) else None,
    )
    if any(is_string(x) for each in evaluation.steps for x in evaluation.of_step(each)):
        raise Refusal(Reason.RANK_MEMORY, "esharp sends no strings to other ranks")
    outline = Outline(evaluation, kernel.setting.accessor_of, takes_values=False)
    check_copyable(outline.storage, Reason.RANK_MEMORY, "other ranks")
    check_covers(outline, kernel)

    in_turn = replace(space, body=split.lead + split.trail) if split else None
    touches: list[Touch] = []
    every_access = []
    for loop in (*loops, *filter(None, [in_turn])):
        accesses = accesses_in(loop.body, evaluation)
        invariants = LaunchInvariants(loop, evaluation, set(outline.storage))
        found = Footprint(loop, invariants, has_checks=False).of(accesses)
        touches += (
            replace(x, fills=False, is_in_turn=True) if loop is in_turn else x for x in found
        )
        every_access += accesses
        if loop is in_turn and any(each.is_indirect for each in accesses):
            raise Refusal(Reason.RANK_MEMORY, "the part that keeps its order follows components")
    for touch in touches:
        outline.add_factors(touch.sums)
    for axis, count in enumerate(space.extents, 1):
        outline.add_count(f"extent{axis}", count)
    outline.add_count("cycles", kernel.cycles)
    outline.add_result(DONE)
    links, has_lead = links_of(every_access), bool(split and split.lead)
    parts = space.extents, kernel.cycles, tuple(touches), links, unsure, has_lead
    return RankOffer(site, outline.call(name), outline, *parts, kernel.call)


def check_covers(outline: Outline, kernel: SimdKernel) -> None:
    """The kernel was rewritten, and may reach a component by another way than the loop does."""
    own = Outline(kernel.evaluation, kernel.setting.accessor_of, takes_values=False)
    for whole in own.storage.keys() - outline.storage.keys():
        name = whole.parts[-1].symbol.name
        raise Refusal(Reason.RANK_MEMORY, f"esharp cannot tell how much of {name} it touches")


def _parts(step: ParallelLoop) -> list[ParallelLoop]:
    if isinstance(step, RollingLoop):
        return [step.compute, step.store]
    if isinstance(step, OrderedLoop):
        body = step.split.middle
    else:  # a footprint takes the subscripts of any other array to stay within their bounds
        body = without_divisions(step.body, lambda whole: may_be_passed(whole, 0))
    return [ParallelLoop(step.indices, step.extents, body)]


def _in_space(loop: ParallelLoop, space: ParallelLoop) -> ParallelLoop:
    """An index that the kernel does not share out becomes an inner loop."""
    inner = dict(zip(loop.indices, loop.extents, strict=True))
    for each in space.indices:
        del inner[each]
    block = ParallelLoop(tuple(inner), tuple(inner.values()), loop.body)
    body = make.loop_nest(block, is_independent=True) if inner else loop.body
    return tidied(ParallelLoop(space.indices, space.extents, body))
