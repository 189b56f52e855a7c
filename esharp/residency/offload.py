"""The pass that gives a GPU kernel to each loop of the SIMD tier that can have one.

It takes the plans, and gives an offer for each such loop: at run time the host offers the loop to
the GPU, and runs the CPU's kernel if the GPU does not take it. A site has offers for all its loops
or for none. `a = exp(b)` has none under `--fp strict`, and gets the reason `gpu-rounding`.
Under `--distribute` the ranks get the same offer, or one of their own if no GPU can take the loop.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from functools import partial
from itertools import count

from esharp.analysis.facts import Facts
from esharp.ir.entities import Attribute
from esharp.ir.loops import MatrixProduct, ParallelLoop, Step
from esharp.ir.sites import Site
from esharp.ir.statement_walk import expressions_in
from esharp.ir.walk import accumulated_outside, all_steps
from esharp.kernel_heads import KernelHead
from esharp.options import Device
from esharp.partition.cost import Costs
from esharp.partition.kernels import SimdKernel, kernel_setting
from esharp.partition.plans import Plan, Plans
from esharp.reasons import Reason, Refusal, attempt
from esharp.records import frozen
from esharp.report import Note
from esharp.residency.offers import LoopOffer, Offer, gpu_offer, launch_name, product_offer
from esharp.residency.opencl_limits import check_opencl
from esharp.residency.procedures import Entries
from esharp.residency.rank_offers import check_covers, rank_offer
from esharp.residency.user_kernels import UserKernel, user_kernels


@frozen
class Offers:
    entries: Entries  # the kernels through which Python runs elemental procedures
    of_user: list[UserKernel]
    by_site: dict[Site, dict[Step, Offer]] = field(default_factory=dict)
    devices: dict[Site, list[Device]] = field(default_factory=dict)  # that get those kernels
    refusals: dict[Site, list[Note]] = field(default_factory=dict)


def offload(facts: Facts, plans: Plans, heads: Sequence[KernelHead]) -> Offers:
    setting = kernel_setting(facts)
    offers, numbers = Offers(Entries(facts.program, setting), user_kernels(facts, heads)), count(1)
    for plan in plans:
        if plan.host is None or plan.host.kernels is None:
            continue
        if facts.options.devices:
            _add_for_devices(offers, facts, plan, numbers)
        if facts.options.distribute and plan.site not in offers.by_site:
            found = attempt(partial(_offers, facts, numbers, plan, is_for_devices=False))
            if isinstance(found, Refusal):
                offers.refusals.setdefault(plan.site, []).append(found.note)
            elif found:
                offers.by_site[plan.site] = found
    return offers


def _add_for_devices(offers: Offers, facts: Facts, plan: Plan, numbers: Iterator[int]) -> None:
    if facts.program.reads_exception_flags:  # for a reader in another file, the runtime looks
        message = "the program reads exception flags, and a GPU raises none"
        offers.refusals[plan.site] = [Reason.GPU_ROUNDING.note(message)]
        return
    found = attempt(partial(_offers, facts, numbers, plan, is_for_devices=True))
    if isinstance(found, Refusal):
        offers.refusals[plan.site] = [found.note]
        return
    for device in facts.options.devices if found else ():
        if refusal := attempt(partial(_check_for, device, facts, found)):
            offers.refusals.setdefault(plan.site, []).append(refusal.note)
        else:
            offers.by_site[plan.site] = found
            offers.devices.setdefault(plan.site, []).append(device)


def _offers(
    facts: Facts, numbers: Iterator[int], plan: Plan, *, is_for_devices: bool
) -> dict[Step, Offer]:
    site, form, setting = plan.site, plan.host, kernel_setting(facts)
    assert form and form.lowered and form.kernels is not None and form.number is not None
    if form.lowered.cases:
        reason = Reason.GPU_MEMORY if is_for_devices else Reason.RANK_MEMORY
        raise Refusal(reason, "what it reads depends on the targets of its calls")
    costs = Costs(facts.graph, facts.can_name(site))
    read = facts.graph.read_by_calls(*expressions_in(site.statements))
    unsure = {each for each in read if each.has(Attribute.POINTER) or each.type.derived}
    on_cpu = {id(each.call): each for each in plan.kernels if isinstance(each, SimdKernel)}
    offers: dict[Step, Offer] = {}
    for step in all_steps(form.lowered.body):
        if isinstance(step, MatrixProduct):
            offers[step] = product_offer(step, launch_name(next(numbers), setting), form.number)
        elif isinstance(step, ParallelLoop) and is_for_devices:
            offers[step] = offer = gpu_offer(
                step, next(numbers), form.number, costs, setting, unsure
            )
            if facts.options.distribute:
                _check_stands_for(offer, on_cpu[id(form.kernels[step])])
                offers[step] = replace(offer, cpu_call=form.kernels[step])
        elif isinstance(step, ParallelLoop):
            name, kernel = launch_name(next(numbers), setting), on_cpu[id(form.kernels[step])]
            offers[step] = rank_offer(step, kernel, name, form.number, unsure)
    return offers


def _check_stands_for(offer: LoopOffer, kernel: SimdKernel) -> None:
    """A rank is told the touches of the device's kernel, and may then run the CPU's."""
    check_covers(offer.kernel.outline, kernel)
    loops = offer.kernel.loop, kernel.schedule.loop
    ours, theirs = ([each.symbol for each in accumulated_outside(x.body)] for x in loops)
    if ours != theirs or loops[0].indices != loops[1].indices:
        raise Refusal(Reason.GPU_MEMORY, "its kernel and the CPU's cannot share a loop among ranks")


def _check_for(device: Device, facts: Facts, offers: dict[Step, Offer]) -> None:
    for each in offers.values():
        if device == "cuda" and facts.machine.rejected_kernels.intersection(each.symbols):
            raise Refusal(Reason.GPU_COMPILER, "NVRTC fails on its kernel; please report this")
        if device == "opencl" and isinstance(each, LoopOffer):
            check_opencl(each.kernel)
