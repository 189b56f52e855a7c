"""Gives each site the best tier that can run it, and keeps the reason for each step down."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

from esharp.analysis.effects import CallGraph
from esharp.analysis.visibility import Visibility, is_accessible
from esharp.elemental.copies import MISREAD, Copy, needed_copies
from esharp.elemental.lowering import Lowered, lower
from esharp.elemental.sites import Site, is_function_result
from esharp.emit_fortran.names import FileNames
from esharp.emit_fortran.sites import Form, Replacement, replacement
from esharp.emit_simd.hidden_spans import HiddenSpans
from esharp.emit_simd.kernels import Kernel, KernelFile, Request
from esharp.errors import is_debugging
from esharp.ir import make
from esharp.ir.checks import check
from esharp.ir.entities import Attribute, Procedure, Symbol
from esharp.ir.expressions import Call, Expr
from esharp.ir.indices import Index
from esharp.ir.loops import Body, Let, MatrixProduct, ParallelLoop
from esharp.ir.statement_walk import all_statements
from esharp.ir.statements import CallStatement
from esharp.ir.walk import all_expressions, all_steps
from esharp.options import Options
from esharp.partition.cost import WORTH_A_KERNEL, Costs, skims
from esharp.partition.lanes import Layout, layouts
from esharp.partition.rolling import rolled
from esharp.partition.runs import Run, as_written, longest_run, may_fuse, takes_temporary
from esharp.partition.stacks import large_frames
from esharp.preconditions.checkpoints import Setting, shape_tests, tested, tests_ahead
from esharp.reasons import Reason, Refusal
from esharp.report import Note, Tier

Result = TypeVar("Result")
_SMALL = Reason.SMALL.note("it is so small that it runs inline")
_SMALL_ON_CPU = Reason.SMALL.note("it is so small that it runs inline, unless the GPU is in use")


@dataclass(frozen=True)
class Plan:
    tier: Tier
    notes: tuple[Note, ...] = ()
    host: Replacement | None = None  # None leaves the user's statement as it is
    serial: Replacement | None = None
    kernels: tuple[Kernel, ...] = ()
    frames: dict[Procedure, int] = field(default_factory=dict)  # that must move to the stack
    notes_of_parts: dict[Site, tuple[Note, ...]] = field(default_factory=dict)  # if it is fused
    copies: tuple[Copy, ...] = ()  # what gets parentheses, in text that is left to gfortran

    @property
    def uses_openmp(self) -> bool:
        return self.tier == "threads" and self.host is not None


@dataclass
class Planner:
    options: Options
    visibility: Visibility
    host_names: FileNames
    serial_names: FileNames
    kernel_file: KernelFile
    graph: CallGraph = field(default_factory=CallGraph)
    kernel_count: int = 0
    _known: dict[tuple[Site, bool, bool], Lowered] = field(default_factory=dict)

    def plan(self, site: Site, number: int) -> Plan:
        plain = attempt(lambda: self._lowered(site, inlines=False))
        if isinstance(plain, Refusal):
            # The statements of a DO CONCURRENT are now sites of their own.
            inner = {source.start for each in site.inner for source in each.sources}
            if copies := tuple(x for x in needed_copies(site) if x[0].start not in inner):
                remark = Reason.GFORTRAN_DIFFERS.note(f"{MISREAD}, so gfortran is given a copy")
                return Plan("serial", (plain.note, remark), copies=copies)
            return Plan("serial", (plain.note,), self._timed(site, number, plain.reason))
        in_order = Form("serial", self._with_shape_tests(site, plain, [plain]))
        loops = attempt(lambda: replacement(site, in_order, self.serial_names))
        plan = self._best(site, number, plain)
        keeps_statement = _is_left_to_function(site, plain) and not (
            self.options.always_parallel and plan.host
        )
        if isinstance(loops, Refusal) or keeps_statement:
            return plan
        if plain.gfortran_may_err and plan.host is None:
            plan = self._with_plain_loops(site, plan, plain, in_order)
        return replace(plan, serial=loops)

    def _with_plain_loops(self, site: Site, plan: Plan, plain: Lowered, untested: Form) -> Plan:
        """Even in order, our loops may lack a temporary that gfortran's have."""
        hidden = HiddenSpans(self.kernel_file)
        with suppress(Refusal):
            body = self._tested(site, plain, plain, hidden, plain.body)
            host = replacement(site, Form("serial", replace(plain, body=body)), self.host_names)
            return replace(plan, host=host, kernels=hidden.kernels)
        return replace(plan, host=replacement(site, untested, self.host_names))

    def plan_fused(self, neighbours: Sequence[Site], number: int) -> tuple[Site, Plan] | None:
        """One plan for the first of these and as many of the next as fuse with it, if any do."""
        if self.options.target == "serial" or self.options.best_tier != "simd":
            return None
        found = attempt(lambda: self._fused(neighbours, number))
        return None if isinstance(found, Refusal) else found

    def _fused(self, neighbours: Sequence[Site], number: int) -> tuple[Site, Plan] | None:
        forms: dict[Site, Lowered] = {}
        with suppress(Refusal):
            for site in neighbours:
                plain, lowered = self._lowered(site, inlines=False), self._for_kernels(site)
                if plain.gfortran_may_err or _is_left_to_function(site, lowered):
                    break
                if not may_fuse(site, lowered):
                    break
                forms[site] = lowered
        candidates = list(forms.items())
        while len(candidates) > 1 and (run := self._longest_run(candidates)).site.parts:
            site, hidden = run.site, HiddenSpans(self.kernel_file)
            if not self.options.always_parallel and self._is_small(site, run.lowered):
                return None
            if (tests := tests_ahead(run.unfused, self._setting(site, hidden))) is not None:
                break
            del candidates[len(site.profiled) - 1 :]
        else:
            return None
        plan = self._with_kernels(site, number, run.lowered, (*tests, *run.lowered.body), hidden)
        steps = (step for each in site.parts for step in self._as_plain_loops(each))
        in_order = replace(run.lowered, body=tuple(steps))
        serial = Form("serial", self._with_shape_tests(site, in_order, run.unfused))
        loops = attempt(lambda: replacement(site, serial, self.serial_names))
        return site, replace(
            plan,
            serial=None if isinstance(loops, Refusal) else loops,
            notes=(run.note(),),
            notes_of_parts={each: forms[each].notes for each in site.profiled},
        )

    def _as_plain_loops(self, part: Site) -> Body:
        if not part.kind or (is_function_result(part.statement) and not part.pieces):
            return as_written(part)
        return self._lowered(part, inlines=False).body

    def _longest_run(self, neighbours: Sequence[tuple[Site, Lowered]]) -> Run:
        run = longest_run(neighbours, self.graph, lambda x: self._layouts(x)[0].has_outer_lanes)
        breaches = check(run.lowered.body)
        assert not breaches, breaches[0]
        return run

    def _best(self, site: Site, number: int, plain: Lowered) -> Plan:
        if self.options.target == "serial":
            return Plan("serial", (Reason.REQUESTED.note("the target is serial"), *plain.notes))
        if not any(
            isinstance(step, ParallelLoop | MatrixProduct) for step in all_steps(plain.body)
        ):
            arrays = (s for s in all_steps(plain.body) if isinstance(s, Let) and s.symbol.rank)
            if not plain.notes and not any(arrays):
                return Plan("simd", (_SMALL,))  # a constructor of scalars
            notes = plain.notes or (Reason.UNSUPPORTED.note("gfortran computes all of it"),)
            return Plan(
                "serial", notes, None if plain.gfortran_may_err else self._timed(site, number)
            )
        reasons: list[Note] = []
        for tier in (self._simd, self._threads):
            plan = attempt(lambda: tier(site, number, plain))  # noqa: B023
            if isinstance(plan, Plan):
                return replace(plan, notes=(*reasons, *plan.notes))
            reasons.append(plan.note)
        notes = tuple(dict.fromkeys([*reasons, *plain.notes]))
        return Plan("serial", notes, None if plain.gfortran_may_err else self._timed(site, number))

    def _lowered(self, site: Site, *, inlines: bool, array_functions: bool = False) -> Lowered:
        if known := self._known.get(key := (site, inlines, array_functions)):
            return known
        lowered = lower(
            site,
            self.graph,
            inlines=inlines,
            is_strict=self.options.fp == "strict",
            tiles_complex_products=self.options.target != "cuda",
            inlines_array_functions=array_functions,
        )
        breaches = check(lowered.body)
        assert not breaches, breaches[0]
        calls = (each for each in all_expressions(lowered.body) if isinstance(each, Call))
        for call in calls if lowered.inlined else ():
            name = self.visibility.name(call.procedure, site.scope)
            if name is None or name.module:
                raise Refusal(Reason.INACCESSIBLE, f"the site cannot name {call.procedure.name}")
        self._known[key] = lowered
        return lowered

    def _for_kernels(self, site: Site) -> Lowered:
        if site.may_inline_array_functions():
            with suppress(Refusal):
                return self._lowered(site, inlines=True, array_functions=True)
        return self._lowered(site, inlines=True)

    def _timed(self, site: Site, number: int, reason: Reason | None = None) -> Replacement | None:
        """The user's statement with a clock, where a BLOCK around it is surely harmless."""
        if reason is Reason.NOT_UNDERSTOOD or site.pieces or site.refusal or site.inner:
            return None
        if site.kind == "do concurrent" or site.calls_without_interface():
            return None
        return replacement(site, Form("serial", None, number), self.host_names)

    def _simd(self, site: Site, number: int, plain: Lowered) -> Plan:
        if self.options.best_tier != "simd":
            raise Refusal(Reason.REQUESTED, "the SIMD tier is turned off")
        lowered = _as_exact_as(plain, self._for_kernels(site))
        if lowered.conditions and self._is_entry(site):
            raise Refusal(Reason.UNSUPPORTED, "an argument may be absent")
        try:
            return self._alone(site, number, lowered, plain)
        except Refusal:
            if not lowered.inlined:
                raise
        lowered = _as_exact_as(plain, self._lowered(site, inlines=True))
        return self._alone(site, number, lowered, plain)

    def _alone(self, site: Site, number: int, lowered: Lowered, plain: Lowered) -> Plan:
        fused = lowered
        if not takes_temporary(lowered):
            fused = self._longest_run([(site, lowered)]).lowered
        hidden = HiddenSpans(self.kernel_file)
        body = self._tested(site, lowered, plain, hidden, fused.body)
        return self._with_kernels(site, number, fused, body, hidden)

    def _tested(
        self, site: Site, lowered: Lowered, plain: Lowered, hidden: HiddenSpans, fused: Body
    ) -> Body:
        if self._is_entry(site):
            return fused  # its caller has tested the arrays
        in_order = plain.body if lowered.gfortran_may_err else None
        body = tested(lowered, fused, self._setting(site, hidden), in_order)
        breaches = check(body)
        assert not breaches, breaches[0]
        return body

    def _with_shape_tests(self, site: Site, lowered: Lowered, parts: Sequence[Lowered]) -> Lowered:
        tests = shape_tests(parts, self._setting(site, HiddenSpans(self.kernel_file)))
        return replace(lowered, body=(*tests, *lowered.body))

    def _setting(self, site: Site, hidden: HiddenSpans) -> Setting:
        statements = all_statements(site.statements)
        has_call = any(isinstance(each, CallStatement) for each in statements)
        return Setting(self.graph, self.costs(site).host_can_name, hidden.routine, has_call)

    def _with_kernels(
        self, site: Site, number: int, lowered: Lowered, body: Body, hidden: HiddenSpans
    ) -> Plan:
        """`body`: the steps of `lowered`, with their tests."""
        costs = self.costs(site)
        if self.options.target in ("auto", "cpu"):  # a GPU needs independent trips
            body = rolled(body, self.graph, costs.host_can_name)
        loops = [step for step in all_steps(body) if isinstance(step, ParallelLoop)]
        kernels = {loop: self._kernel(site, number, loop, costs) for loop in loops}
        calls = {loop: kernel.call for loop, kernel in kernels.items()}
        form = Form("simd", replace(lowered, body=body), number, kernels=calls)
        plan = self._guarded(site, "simd", form, lowered)
        return replace(plan, kernels=(*kernels.values(), *hidden.kernels)) if plan.host else plan

    def _kernel(self, site: Site, number: int, loop: ParallelLoop, costs: Costs) -> Kernel:
        cycles, refusals = costs.of_element(loop).expr(), []
        self.kernel_count += 1
        for layout in self._layouts(loop):
            request = Request(layout, number, site.source, cycles, costs.host_can_name)
            try:
                return self.kernel_file.kernel(self.kernel_count, request)
            except Refusal as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _layouts(self, loop: ParallelLoop) -> list[Layout]:
        lanes = self.kernel_file.machine.vector_bytes // 4
        return layouts(loop, self.graph, lanes, must_vectorise=self.options.always_parallel)

    def _threads(self, site: Site, number: int, plain: Lowered) -> Plan:
        if site.is_pure:
            raise Refusal(Reason.PURE_HOST, "gfortran starts no threads in pure code")
        if self._is_entry(site):
            return Plan("threads", plain.notes, frames=large_frames(plain.body, self.graph))
        costs, hidden = self.costs(site), HiddenSpans(self.kernel_file)
        lowered = replace(plain, body=self._tested(site, plain, plain, hidden, plain.body))
        form = Form("threads", lowered, number, cycles=lambda loop: costs.of_element(loop).expr())
        if not (plan := self._guarded(site, "threads", form, plain)).host:
            return plan
        return replace(plan, frames=large_frames(plain.body, self.graph), kernels=hidden.kernels)

    def _guarded(self, site: Site, tier: Tier, form: Form, lowered: Lowered) -> Plan:
        """Leaves the user's statement to run where `lowered` has too little work for any other."""
        notes = lowered.notes
        if not self.options.always_parallel and not self._is_entry(site):
            if _is_left_to_function(site, lowered):
                message = "the function writes its result in place, and its own sites do the work"
                return Plan(tier, (Reason.FUNCTION_RESULT.note(message),))
            if self._is_small(site, lowered) and not self._needs_kernel(site, lowered):
                notes = tuple(each for each in notes if each.code != Reason.INLINED.value)
                may_follow = self.options.target == "cuda" and tier == "simd"
                if not may_follow or lowered.gfortran_may_err or not skims(lowered.body):
                    return Plan(tier, (_SMALL, *notes))
                form, notes = replace(form, guard=make.FALSE), (_SMALL_ON_CPU, *notes)
            work, _ = self.costs(site).of_site(lowered.body)
            if work.constant is None and not lowered.gfortran_may_err:
                form = replace(form, guard=_is_worth_a_kernel(work))
        return Plan(tier, notes, replacement(site, form, self.host_names))

    def _needs_kernel(self, site: Site, lowered: Lowered) -> bool:
        """Whether plain loops would leave to gfortran the part that it gets wrong."""
        differs = any(note.code == Reason.GFORTRAN_DIFFERS.value for note in lowered.notes)
        return differs and not self._lowered(site, inlines=False).gfortran_may_err

    def _is_entry(self, site: Site) -> bool:
        return site.source.location.file == self.options.entries

    def _is_small(self, site: Site, lowered: Lowered) -> bool:
        work, is_whole = self.costs(site).of_site(lowered.body)
        return is_whole and work.constant is not None and work.constant < WORTH_A_KERNEL

    def costs(self, site: Site) -> Costs:
        def host_can_name(symbol: Symbol) -> bool:
            if symbol.private_to:
                return is_accessible(symbol, site.scope)
            if symbol.has(Attribute.GENERATED | Attribute.PARAMETER) or symbol in site.indices:
                return True
            name = self.visibility.name(symbol, site.scope)
            hidden = {each.name for each in site.indices}
            return name is not None and name.module is None and name.text not in hidden

        return Costs(self.graph, host_can_name)


def _as_exact_as(plain: Lowered, inlined: Lowered) -> Lowered:
    """Inlining shows an overlap that a call hides, but gfortran would still miss it."""
    if not plain.gfortran_may_err or all(
        note.code != Reason.TEMPORARY.value for note in inlined.notes
    ):
        return inlined
    warnings = (note for note in plain.notes if note.code == Reason.GFORTRAN_DIFFERS.value)
    return replace(
        inlined, gfortran_may_err=True, notes=tuple(dict.fromkeys([*inlined.notes, *warnings]))
    )


def _is_left_to_function(site: Site, lowered: Lowered) -> bool:
    if site.call_reads_target:
        return False
    if lowered.inlined and is_function_result(site.statement, only_inlinable=True):
        return False
    return is_function_result(site.statement) and not site.pieces


def _is_worth_a_kernel(work: Index) -> Expr:
    each = math.gcd(*(multiple for multiple, _ in work.terms))
    elements = Index((multiple // each, factors) for multiple, factors in work.terms)
    return make.compare(elements.expr(), ">=", make.integer(-(-WORTH_A_KERNEL // each)))


def attempt(action: Callable[[], Result]) -> Result | Refusal:
    try:
        return action()
    except Refusal as refusal:
        return refusal
    except Exception as fault:
        # A fault of ours costs this site its speed, and not the user the program.
        if is_debugging():
            raise
        return Refusal(Reason.INTERNAL, f"esharp failed on it ({fault!r}); please report this")
