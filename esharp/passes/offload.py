"""The pass that gives a GPU kernel to each loop of the SIMD tier that can have one.

It takes the plans, and gives an offer for each such loop: at run time the host offers the loop to
the GPU, and runs the CPU's kernel if the GPU does not take it. A site has offers for all its loops
or for none. `a = exp(b)` has none under `--fp strict`, and gets the reason `gpu-rounding`.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial

from esharp.analysis.facts import Facts
from esharp.emit_cuda.files import DeviceFiles, Offer
from esharp.emit_cuda.kernels import Setting
from esharp.emit_simd.kernels import KernelFile
from esharp.ir.entities import Attribute
from esharp.ir.loops import MatrixProduct, ParallelLoop, Step
from esharp.ir.sites import Site
from esharp.ir.statement_walk import expressions_in
from esharp.ir.walk import all_steps
from esharp.partition.cost import Costs
from esharp.partition.plans import Form, Plans
from esharp.reasons import Reason, Refusal, attempt
from esharp.report import Note


@dataclass(frozen=True)
class Offers:
    files: DeviceFiles
    by_site: dict[Site, dict[Step, Offer]] = field(default_factory=dict)
    refusals: dict[Site, Note] = field(default_factory=dict)


def offload(facts: Facts, file: KernelFile, plans: Plans) -> Offers:
    setting = Setting(facts.graph, facts.options.fp == "strict", file.accessor_of)
    offers = Offers(DeviceFiles(setting, facts.options.unit))
    for plan in plans:
        if plan.host is None or plan.host.kernels is None:
            continue
        if facts.program.reads_exception_flags:  # for a reader in another file, the runtime looks
            message = "the program reads exception flags, and a GPU raises none"
            offers.refusals[plan.site] = Reason.GPU_ROUNDING.note(message)
            continue
        found = attempt(partial(_offers, facts, offers.files, plan.site, plan.host))
        if isinstance(found, Refusal):
            offers.refusals[plan.site] = found.note
        elif found:
            offers.by_site[plan.site] = found
            offers.files.keep(plan.site.source, list(found.values()))
    return offers


def _offers(facts: Facts, files: DeviceFiles, site: Site, form: Form) -> dict[Step, Offer]:
    assert form.lowered and form.number is not None
    costs = Costs(facts.graph, facts.can_name(site))
    read = facts.graph.read_by_calls(*expressions_in(site.statements))
    unsure = {each for each in read if each.has(Attribute.POINTER) or each.type.derived}
    offers: dict[Step, Offer] = {}
    for step in all_steps(form.lowered.body):
        if isinstance(step, ParallelLoop):
            cycles = costs.of_element(step).expr()
            offers[step] = files.loop(step, form.number, costs.host_can_name, cycles, unsure)
        elif isinstance(step, MatrixProduct):
            offers[step] = files.product(step, form.number)
    if any(facts.machine.rejected_kernels.intersection(x.symbols) for x in offers.values()):
        raise Refusal(Reason.GPU_COMPILER, "NVRTC fails on its kernel; please report this")
    return offers
