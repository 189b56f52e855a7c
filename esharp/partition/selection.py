"""The pass that selects a plan for each site.

It takes the tree of sites, and gives their plans. Each candidate for a site does the work of the
next with fewer passes over memory, or with lanes. So they are worked out in turn until one is
legal, and no time goes on the others. Why each faster tier was refused is kept for the user. For

    names = trim(names) // '.f90'

the kernels are refused, as they hold no strings, and the plan is threads, with the reason
`character`. The sites inside a DO CONCURRENT are planned instead of it if it has no legal
candidate, or if `nesting.py` finds that they take less time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field, replace
from itertools import pairwise, takewhile

from esharp.analysis.facts import Facts
from esharp.elemental.copies import MISREAD, needed_copies
from esharp.elemental.lowering import Lowered
from esharp.elemental.openmp import obstacle_to_threads
from esharp.elemental.sites import FoundSites, calls_without_interface
from esharp.elemental.versions import (
    Lower,
    is_left_to_function,
    may_inline_array_functions,
    operates_on_objects,
)
from esharp.ir.loops import Let, MatrixProduct, ParallelLoop
from esharp.ir.sites import Site
from esharp.ir.walk import all_steps
from esharp.partition.cost import Costs, skims
from esharp.partition.edges import only_copies_edges, only_sets_up
from esharp.partition.fallbacks import obstacle_to_fallback, with_fallback
from esharp.partition.guards import is_small
from esharp.partition.nesting import (
    Work,
    are_faster_apart,
    goes_through_planes,
    leaves_threads_idle,
    sites_to_yield_to,
    work_of,
)
from esharp.partition.plans import SMALL, Candidate, Form, Plan, Plans, Strategy, TooManyFused
from esharp.partition.skimming import lie_in_other_homes
from esharp.reasons import Reason, Refusal, accepted
from esharp.records import mutable
from esharp.report import Note

WorkOut = Callable[[Candidate], Candidate | Refusal]

_MOST_FUSED = 16
_TRIPS_WITH_CALLS = 4
_EDGES = Reason.SMALL.note("it only copies the edge of an array, which would not repay a kernel")
_SET_UP = Reason.SMALL.note("it only fills a new array, which would not repay a kernel")
# A refusal of any other does not cost the site its tier, so the user is not told of it.
_LAST_OF_TIER = (Strategy.KERNELS, Strategy.THREADS)


def select(facts: Facts, sites: FoundSites, lower: Lower, work_out: WorkOut) -> Plans:
    selector = _Selector(facts, sites, lower, work_out)
    selector.plan_all(sites.roots)
    return tuple(selector.plans)


@mutable
class _Selector:
    facts: Facts
    sites: FoundSites
    lower: Lower
    work_out: WorkOut
    plans: list[Plan] = field(default_factory=list)
    number: int = 0  # of the next site, in the profile

    def plan_all(self, siblings: Sequence[Site]) -> None:
        position = 0
        while position < len(siblings):
            site = siblings[position]
            if note := self._why_no_kernel_repays(site):
                self.plans.append(Plan(site, "serial", (note,), covers_inner_sites=True))
                position, self.number = position + 1, self.number + 1
                continue
            if self._leaves_to_inner_sites(site):
                position += 1
                continue
            pairs = pairwise(siblings[position : position + _MOST_FUSED])
            plan = self._plan(site, tuple(x for _, x in takewhile(self._are_neighbours, pairs)))
            self.plans.append(plan)
            position += len(plan.site.profiled)
            self.number += len(plan.site.profiled)
            self.plan_all(plan.inner_sites)

    def _are_neighbours(self, pair: tuple[Site, Site]) -> bool:
        """A list of the sites in a loop may leave out an inner loop that stands between two."""
        first, second = pair
        if self.facts.options.distribute and lie_in_other_homes(first, second):
            return False
        return second in self.sites.lead_ins and self.sites.before[second] is first

    @property
    def _weighs_costs(self) -> bool:
        """With a GPU, even a small loop is better run where its data are."""
        options = self.facts.options
        return not options.always_parallel and options.target in ("auto", "cpu")

    def _why_no_kernel_repays(self, site: Site) -> Note | None:
        if not site.is_do or site in self.sites.refusals or not self._weighs_costs:
            return None
        if self.facts.options.distribute:  # left to gfortran, it would bring its arrays to rank 0
            return None
        if only_copies_edges(site.statement):
            return _EDGES
        return _SET_UP if only_sets_up(site.statement, site.scope) else None

    def _leaves_to_inner_sites(self, site: Site) -> bool:
        """If the sites in a loop's body take less time, it plans those, and the loop stays."""
        if not site.inner or not self._weighs_costs:
            return False
        plain = self.lower(site)
        if isinstance(plain, Refusal) or plain.gfortran_may_err:
            return False
        takes_planes = goes_through_planes(site, loop := self._work(site))
        if not (takes_planes or leaves_threads_idle(loop)) or self._is_small(site, plain):
            return False
        if plain.needs_calls and loop.trips(0) >= _TRIPS_WITH_CALLS and not takes_planes:
            return False  # no estimate sees the loops in those calls, which may all be serial
        trial = replace(self, plans=[], number=self.number + 1)
        trial.plan_all(site.inner)
        parallel = (plan.site for plan in trial.plans if plan.host and plan.tier != "serial")
        inner = [self._work(x) for each in parallel for x in each.profiled]
        if not (len(inner) == len(site.inner) if takes_planes else are_faster_apart(loop, inner)):
            return False
        trips = loop.extents[-1].constant if takes_planes else loop.trips(0)
        message = f"it has only {trips} trips, so the sites within it use the threads"
        self.plans += Plan(site, "serial", (Reason.FEW_TRIPS.note(message),)), *trial.plans
        self.number = trial.number
        return True

    def _is_small(self, site: Site, plain: Lowered) -> bool:
        """Of a DO loop, this is asked before any time goes on its tests and its lanes."""
        if self.facts.options.distribute and skims(plain.body):
            return False
        return site.is_do and self._weighs_costs and is_small(self.facts, site, plain)

    def _work(self, site: Site) -> Work:
        costs = Costs(self.facts.graph, self.facts.can_name(site))
        return work_of(accepted(self.lower(site)).body, costs)

    def _plan(self, site: Site, followers: tuple[Site, ...]) -> Plan:
        plain = self.lower(site)
        if isinstance(plain, Refusal):
            return self._as_written(site, plain)
        if site.is_do and (why := obstacle_to_fallback(site, plain, self.lower)):
            return self._as_written(site, why)
        if rejection := self.facts.machine.rejected_sites.get(site.key):
            plan = Plan(site, "serial", (Reason.INTERNAL.note(rejection.message), *plain.notes))
        elif self.facts.options.target == "serial":
            requested = Reason.REQUESTED.note("the target is serial")
            plan = Plan(site, "serial", (requested, *plain.notes))
        elif self._is_small(site, plain):
            return Plan(site, "simd", (SMALL,))
        else:
            plan = self._first_legal(site, plain, list(self._candidates(site, plain, followers)))
        if site.is_do:  # as it was written, it is a plain loop already
            return with_fallback(self.facts, plan)
        return self._with_plain_loops(plan, plain)

    def _as_written(self, site: Site, why: Refusal) -> Plan:
        if site.is_do:
            return Plan(site, "serial", (why.note,))
        # The statements of a DO CONCURRENT are now sites of their own.
        inner = {source.start for each in site.inner for source in each.sources}
        if copies := tuple(x for x in needed_copies(site) if x[0].start not in inner):
            remark = Reason.GFORTRAN_DIFFERS.note(f"{MISREAD}, so gfortran is given a copy")
            return Plan(site, "serial", (why.note, remark), copies=copies)
        is_doubtful = why.reason is Reason.NOT_UNDERSTOOD or site in self.sites.refusals
        return Plan(site, "serial", (why.note,), None if is_doubtful else self._counted(site))

    def _candidates(
        self, site: Site, plain: Lowered, followers: tuple[Site, ...]
    ) -> Iterator[Candidate]:
        if followers:
            yield Candidate(Strategy.FUSED, site, self.number, plain, followers)
        has_work = _has_parallel_work(plain)
        if has_work or operates_on_objects(site):
            if may_inline_array_functions(site, self.facts.graph):
                yield Candidate(Strategy.INLINED, site, self.number, plain)
        if has_work:
            yield Candidate(Strategy.KERNELS, site, self.number, plain)
            yield Candidate(Strategy.THREADS, site, self.number, plain)

    def _first_legal(self, site: Site, plain: Lowered, candidates: list[Candidate]) -> Plan:
        reasons: list[Note] = []
        while candidates:
            candidate = candidates.pop(0)
            outcome = self._ruled_out(candidate) or self.work_out(candidate)
            if isinstance(outcome, Candidate):
                return self._plan_from(outcome, reasons)
            if isinstance(outcome, TooManyFused):
                candidates.insert(0, replace(candidate, followers=outcome.followers))
            elif candidate.strategy in _LAST_OF_TIER or outcome.reason is Reason.INTERNAL:
                reasons.append(outcome.note)
            elif candidate.strategy is Strategy.INLINED and not candidates:
                reasons.append(outcome.note)  # it had no work but that of its operators
        notes = tuple(dict.fromkeys([*reasons, *plain.notes]))
        if not notes:
            if not any(isinstance(s, Let) and s.symbol.rank for s in all_steps(plain.body)):
                return Plan(site, "simd", (SMALL,))  # a constructor of scalars
            notes = (Reason.UNSUPPORTED.note("gfortran computes all of it"),)
        return Plan(site, "serial", notes, None if plain.gfortran_may_err else self._counted(site))

    def _ruled_out(self, candidate: Candidate) -> Refusal | None:
        """What can be told without looking at its steps."""
        tier = candidate.strategy.tier
        if tier == "simd" and self.facts.options.best_tier != "simd":
            return Refusal(Reason.REQUESTED, "the SIMD tier is turned off")
        if tier == "threads" and candidate.site.is_pure:
            return Refusal(Reason.PURE_HOST, "gfortran starts no threads in pure code")
        return obstacle_to_threads(self.facts, candidate.site) if tier == "threads" else None

    def _plan_from(self, chosen: Candidate, reasons: list[Note]) -> Plan:
        site, tier = chosen.site, chosen.strategy.tier
        plan = Plan(site, tier, (*reasons, *chosen.notes), frames=chosen.frames)
        if chosen.keeps_statement:
            return plan
        form = Form(tier, replace(chosen.lowered, body=chosen.body), chosen.number, chosen.guard)
        form = replace(form, contest=chosen.contest)
        if tier == "simd":
            form = replace(form, kernels=chosen.calls)
        else:
            costs = Costs(self.facts.graph, self.facts.can_name(site))
            loops = (step for step in all_steps(chosen.body) if isinstance(step, ParallelLoop))
            form = replace(form, cycles={each: costs.of_element(each).expr() for each in loops})
        return replace(
            plan,
            host=form,
            kernels=chosen.kernels,
            notes_of_parts=chosen.notes_of_parts,
            fallback=sites_to_yield_to(site) if chosen.may_yield else (),
        )

    def _with_plain_loops(self, plan: Plan, plain: Lowered) -> Plan:
        """For the serial target, and in place of a statement that gfortran may get wrong."""
        site = plan.site
        stands_in = plain.gfortran_may_err and plan.host is None
        if not stands_in and self.facts.options.target != "serial":
            return plan
        if is_left_to_function(site, plain):
            return plan
        loops = self.work_out(Candidate(Strategy.LOOPS, site, self.number, plain))
        if isinstance(loops, Refusal):
            return plan
        form = Form("serial", replace(plain, body=loops.body))
        if not stands_in:
            return replace(plan, serial=form)
        # Even in order, our loops may lack a temporary that gfortran's have.
        tested = self.work_out(Candidate(Strategy.TESTED_LOOPS, site, self.number, plain))
        if isinstance(tested, Refusal):
            return replace(plan, host=form, serial=form)
        host = Form("serial", replace(plain, body=tested.body))
        return replace(plan, host=host, serial=form, kernels=tested.kernels)

    def _counted(self, site: Site) -> Form | None:
        """The user's statement with a count, where a BLOCK around it is surely harmless."""
        if site.pieces or site.is_loop or calls_without_interface(site):
            return None
        return Form("serial", None, self.number)


def _has_parallel_work(lowered: Lowered) -> bool:
    return any(isinstance(step, ParallelLoop | MatrixProduct) for step in all_steps(lowered.body))
