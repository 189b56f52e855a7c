"""Gives a GPU kernel to each loop of the SIMD tier that can have one, and tracks their data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from esharp.elemental.sites import Site
from esharp.emit_cuda.entries import Entries
from esharp.emit_cuda.files import DeviceFiles, Offer
from esharp.emit_cuda.kernels import Setting
from esharp.emit_fortran.device_sites import device_replacement
from esharp.ir.entities import Attribute, Program, Symbol
from esharp.ir.interface import KernelCall
from esharp.ir.loops import MatrixProduct, ParallelLoop, Step
from esharp.ir.statement_walk import expressions_in
from esharp.ir.walk import all_steps
from esharp.reasons import Reason, Refusal
from esharp.report import DeviceCode
from esharp.residency.boundary import Boundary
from esharp.residency.calls import Calls
from esharp.residency.hooks import Hook, Replaced, Walker
from esharp.residency.sites import SiteUses
from esharp.residency.storage import ALIASED, Storage
from esharp.residency.touches import Facts
from esharp.tiers import Plan, Planner, attempt


@dataclass
class Offload:
    program: Program
    planner: Planner
    files: DeviceFiles = field(init=False)
    offers: dict[Site, dict[Step, Offer]] = field(default_factory=dict)
    hooks: list[Hook] = field(default_factory=list)

    def __post_init__(self) -> None:
        planner = self.planner
        is_strict = planner.options.fp == "strict"
        setting = Setting(planner.graph, is_strict, planner.kernel_file.accessor_of)
        self.files = DeviceFiles(setting, planner.options.unit)
        self._storage = Storage(self.program, planner.options.unit)
        boundary = None
        if planner.options.unit:
            boundary = Boundary(self.program, self._storage, planner.graph)
        calls = Calls(self._storage.scopes, boundary.imported if boundary else None)
        self._facts = Facts(self._storage, calls, planner.visibility, planner.graph, boundary)

    def run(self, plans: Mapping[Site, Plan]) -> dict[Site, Plan]:
        """The plans, with the BLOCK of each site that has GPU kernels written anew."""
        plans = {site: self._with_offers(site, plan) for site, plan in plans.items()}
        if not self.offers and not self._facts.boundary:
            return plans
        self._settle(plans)
        self.hooks = self._walk(plans)
        for site, offers in self.offers.items():
            host = plans[site].host
            assert host is not None
            launches = {step: offer.launch.call for step, offer in offers.items()}
            uses = self._uses(site, plans[site])
            host = device_replacement(site, host.form, self.planner.host_names, launches, uses)
            plans[site] = replace(plans[site], host=host)
        return plans

    @property
    def calls(self) -> list[KernelCall]:
        return [each.launch.call for offers in self.offers.values() for each in offers.values()]

    def code(self, sites: Iterable[Site]) -> DeviceCode:
        symbols = (
            tuple(
                dict.fromkeys(
                    s for each in self.offers.get(site, {}).values() for s in each.symbols
                )
            )
            for site in sites
        )
        launches = self.files.launches_text(lambda place: list(self._storage.marks(place)))
        launches += self._facts.boundary.c_text() if self._facts.boundary else ""
        entries = Entries(self.program, self.files.setting, attempt)
        self.files.keep_unlaunched(entries.lines())
        return DeviceCode(
            self.files.kernels_text(), launches, entries.description(), tuple(symbols)
        )

    def _with_offers(self, site: Site, plan: Plan) -> Plan:
        # A site that is too small for a kernel may still be replaced, by plain loops.
        if plan.tier != "simd" or plan.host is None or plan.host.form.number is None:
            return plan
        offers = attempt(lambda: self._offers(site, plan))
        if isinstance(offers, Refusal):
            return replace(plan, notes=(*plan.notes, offers.note))
        if offers:
            self.offers[site] = offers
            self.files.keep(site.source, list(offers.values()))
        return plan

    def _offers(self, site: Site, plan: Plan) -> dict[Step, Offer]:
        assert plan.host and plan.host.form.lowered and plan.host.form.number is not None
        if self.program.reads_exception_flags:  # for a reader in another file, the runtime looks
            message = "the program reads exception flags, and a GPU raises none"
            raise Refusal(Reason.GPU_ROUNDING, message)
        costs, number = self.planner.costs(site), plan.host.form.number
        unsure = self._unsure_pointers(site)
        offers: dict[Step, Offer] = {}
        for step in all_steps(plan.host.form.lowered.body):
            if isinstance(step, ParallelLoop):
                cycles = costs.of_element(step).expr()
                offers[step] = self.files.loop(step, number, costs.host_can_name, cycles, unsure)
            elif isinstance(step, MatrixProduct):
                offers[step] = self.files.product(step, number)
        rejected = self.planner.kernel_file.machine.rejected_kernels
        if any(rejected.intersection(each.symbols) for each in offers.values()):
            raise Refusal(Reason.GPU_COMPILER, "NVRTC fails on its kernel; please report this")
        return offers

    def _unsure_pointers(self, site: Site) -> set[Symbol]:
        read = self.planner.graph.read_by_calls(*expressions_in(site.statements))
        return {each for each in read if each.has(Attribute.POINTER) or each.type.derived}

    def _uses(self, site: Site, plan: Plan) -> SiteUses:
        assert plan.host is not None
        on_cpu = plan.host.form.kernels or {}
        calls = {
            step: [offer.launch.call, *([on_cpu[step]] if isinstance(step, ParallelLoop) else [])]
            for step, offer in self.offers[site].items()
        }
        return SiteUses(self._facts, site, calls)

    def _walk(self, plans: Mapping[Site, Plan]) -> list[Hook]:
        replaced = [
            Replaced(site, site in self.offers, plan.host.form.lowered is not None)
            for site, plan in plans.items()
            if plan.host
        ]
        return Walker(self._facts, replaced).hooks()

    def _settle(self, plans: Mapping[Site, Plan]) -> None:
        """A first walk finds the calls, and the variables that may name the same storage."""
        storage, calls = self._storage, self._facts.calls
        known = None
        while known != (calls.is_closed, len(storage.read_on_entry)):
            known = calls.is_closed, len(storage.read_on_entry)
            self._walk(plans)
            for site in self.offers:
                host = plans[site].host
                assert host and host.form.lowered
                self._uses(site, plans[site]).bracketed(host.form.lowered.body)
        calls.settle(site.scope for site in self.offers)
        for offer in (each for offers in self.offers.values() for each in offers.values()):
            for place in offer.launch.storage:
                storage.may_stay(place)
        if calls.has_unknown_calls:
            dummies = (d for s in storage.scopes if s.procedure for d in s.procedure.dummies)
            for each in (dummy for dummy in dummies if dummy.has(Attribute.ALLOCATABLE)):
                storage.join(each, ALIASED)
        storage.ban_what_is_copied_for_kernels()
        if calls.has_hidden_launches:
            storage.ban_all()
        if self._facts.boundary:
            self._facts.boundary.settle()
