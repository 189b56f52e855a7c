"""The passes that work out one candidate, or find the reason why its tier cannot run the site.

Each takes a `Candidate` and gives it back with more filled in, or raises `Refusal`. They run in the
order of this file. The examples follow the candidate that fuses

    t = b + 1
    a = t * t

in a procedure whose dummies `a` and `b` have `n` elements, and where `t` is a local array.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from esharp.analysis.facts import Facts
from esharp.elemental.cases import one_of
from esharp.elemental.lowering import Lowered
from esharp.elemental.sites import FoundSites
from esharp.elemental.versions import (
    MOST_KERNEL_OPERATIONS,
    Inline,
    Inlining,
    Lower,
    is_left_to_function,
    may_inline_array_functions,
)
from esharp.ir import make
from esharp.ir.expressions import Binary, Call, Designator, Expr, Intrinsic, Unary
from esharp.ir.intrinsics import Family
from esharp.ir.loops import ParallelLoop, Resume
from esharp.ir.queries import family_of
from esharp.ir.sites import Site
from esharp.ir.statement_walk import all_statements, expressions_in
from esharp.ir.statements import Assignment, CallStatement
from esharp.ir.walk import all_steps, children, descendants
from esharp.partition.batches import as_relay, in_batches, least_work_of_sums, on_host
from esharp.partition.blocking import blocked
from esharp.partition.chains.sites import NEVER, may_edge_a_chain
from esharp.partition.cold import cold_loops
from esharp.partition.cost import Costs, operation_count, skims
from esharp.partition.edges import only_copies_edges
from esharp.partition.fortran_limits import check_fortran
from esharp.partition.guards import (
    at_least,
    is_little,
    is_small,
    leading_terms,
    least_work,
    only_pays_for_its_probes,
    with_late_guard,
)
from esharp.partition.kernels import HiddenSpans, kernel_setting, simd_kernel
from esharp.partition.literals import with_literals_as_operands
from esharp.partition.measuring import contest_for
from esharp.partition.nesting import has_only_small_products, has_trips_for_threads
from esharp.partition.plans import SMALL, Candidate, Strategy, TooManyFused
from esharp.partition.rolling import rolled
from esharp.partition.runs import Run, longest_run, may_fuse, takes_temporary
from esharp.partition.scatters import LIGHT_SCATTER, is_light_scatter
from esharp.partition.short_columns import with_short_columns_known
from esharp.partition.skimming import skims_large_array
from esharp.partition.stacks import large_frames
from esharp.partition.stages import in_stages, only_searches
from esharp.partition.untiling import untiled
from esharp.preconditions.checkpoints import (
    Setting,
    tested,
    tests_ahead,
    tests_for_plain_loops,
)
from esharp.preconditions.settled import without_settled_doubts
from esharp.reasons import Reason, Refusal, accepted

_SMALL_ON_CPU = Reason.SMALL.note("it is so small that it runs inline, unless the GPU is in use")
_TOO_LIGHT = Reason.SMALL.note("a trip does too little to repay the search for one that leaves")


def fuse(
    facts: Facts,
    sites: FoundSites,
    lower: Lower,
    inline: Inline,
    candidate: Candidate,
) -> Candidate:
    """Takes the version of the steps that the tier needs, and joins their loops.

    The example becomes one loop, in which `t` is a scalar.
    """
    site, strategy = candidate.site, candidate.strategy

    def run_of(neighbours: list[tuple[Site, Lowered]]) -> Run:
        return longest_run(
            neighbours,
            sites.lead_ins,
            facts.graph,
            lambda x: (
                (best := kernel_setting(facts).schedules(x)[0]).has_outer_lanes or best.is_plain
            ),
        )

    if strategy is Strategy.FUSED:
        neighbours = _that_may_fuse(facts, (site, *candidate.followers), lower, inline)
        if len(neighbours) < 2 or (run := run_of(neighbours)).site is site:
            raise Refusal(Reason.DEPENDENCE, "it can share no loop with the next site")
        if not facts.options.always_parallel and is_small(facts, run.site, run.lowered):
            raise Refusal(Reason.SMALL, "even together they are too small for a kernel")
        candidate = replace(candidate, site=run.site, parts=run.unfused, notes=(run.note(),))
        notes = {each: steps.notes for each, steps in neighbours}
        return replace(candidate, lowered=run.lowered, body=run.lowered.body, notes_of_parts=notes)
    own = fused = candidate.lowered
    if strategy.tier == "simd":
        own = fused = accepted(inline(Inlining(site, strategy is Strategy.INLINED)))
        if own.conditions and facts.is_entry(site):
            raise Refusal(Reason.UNSUPPORTED, "an argument may be absent")
        if site.is_loop and (count := operation_count(own.body)) > MOST_KERNEL_OPERATIONS:
            raise Refusal(Reason.TOO_LARGE, f"its body comes to {count} operations")
        if not takes_temporary(own) and not own.cases:
            fused = run_of([(site, own)]).lowered
    elif own.needs_kernels:
        raise own.needs_kernels
    elif own.is_inlined:
        own = fused = accepted(inline(Inlining(site, False, is_for_kernels=False)))
    return replace(candidate, lowered=fused, parts=(own,), body=fused.body, notes=fused.notes)


def _that_may_fuse(
    facts: Facts, sites: tuple[Site, ...], lower: Lower, inline: Inline
) -> list[tuple[Site, Lowered]]:
    """The sites before the first that cannot, each with its steps."""
    found = []
    for site in sites:
        if site.is_do and only_copies_edges(site.statement):
            break
        plain = lower(site)
        if isinstance(plain, Refusal) or plain.gfortran_may_err:
            break
        steps = inline(Inlining(site, may_inline_array_functions(site, facts.graph)))
        if isinstance(steps, Refusal):
            steps = inline(Inlining(site, takes_array_functions=False))
        if isinstance(steps, Refusal) or is_left_to_function(site, steps):
            break
        if not may_fuse(site, steps, facts.graph):
            break
        found.append((site, steps))
    return found


def prove(facts: Facts, lower: Lower, candidate: Candidate) -> Candidate:
    """Proves that the trips may run at once, and adds run-time tests for what it cannot prove.

    The example gets a test that `a` and `b` lie apart, or else are the same elements.
    """
    site, parts, body = candidate.site, candidate.parts, candidate.body
    hidden = HiddenSpans(kernel_setting(facts))
    has_call = any(isinstance(each, CallStatement) for each in all_statements(site.statements))
    testing = Setting(facts.graph, facts.can_name(site), hidden.routine, has_call)
    is_loop = any(each.kind == "do" for each in site.parts)
    testing = replace(testing, is_loop=is_loop, may_share=facts.callers.may_share)
    if candidate.strategy is Strategy.LOOPS:
        # The serial target has no runtime to test memory, so it leaves such a site to gfortran.
        has_choice = facts.options.target == "serial" and not parts[0].gfortran_may_err
        may_differ = has_choice and not _has_gfortrans_order(site, parts[0])
        body = tests_for_plain_loops(parts[0], testing, minds_overlap=may_differ) + body
    elif candidate.strategy is Strategy.FUSED:
        if (tests := tests_ahead(parts, testing)) is None:
            raise TooManyFused("a test must come after a store", site.profiled[1:-1])
        body = without_settled_doubts(tests + body, facts.graph)
    elif not facts.is_entry(site):
        in_order = accepted(lower(site)).body if parts[0].gfortran_may_err else None
        if cases := parts[0].cases:  # the tests of one may read what another's object lacks
            bodies = [tested(each, each.body, testing, in_order) for _, each in cases]
            body = one_of([test for test, _ in cases], bodies)
        else:
            body = tested(parts[0], body, testing, in_order)
    return replace(candidate, body=body, kernels=hidden.spans)


def _has_gfortrans_order(site: Site, lowered: Lowered) -> bool:
    """Whether plain loops load and store as gfortran's do, so that overlap cannot tell them apart.

    But for elementwise assignments with no call, gfortran may take a temporary or run backwards.
    """
    arrays = [each for each in descendants(*expressions_in(site.statements)) if each.rank]
    is_elementwise = isinstance(site.statement, Assignment) and all(map(_is_elementwise, arrays))
    return is_elementwise and not takes_temporary(lowered)


def _is_elementwise(array: Expr) -> bool:
    if isinstance(array, Intrinsic):
        return family_of(array) is Family.ELEMENTAL
    if isinstance(array, Designator):
        return not any(subscript.rank for subscript in children(array))
    return isinstance(array, Unary | Binary)


def schedule(
    facts: Facts, repeated: frozenset[Site], lower: Lower, candidate: Candidate
) -> Candidate:
    """Rolls temporaries into windows, and decides from what size the steps repay their cost.

    The example gets a guard such as `n >= 1000`. Below that size the user's statements run.
    """
    site, lowered, tier = candidate.site, candidate.lowered, candidate.strategy.tier
    options = facts.options
    if tier != "serial" and site.is_loop:
        run = partial(on_host, may_use_gpu=tier == "simd")
        if tier == "simd" and not options.devices:
            run = partial(as_relay, can_name=facts.can_name(site))
        candidate = replace(candidate, body=in_batches(candidate.body, run))
    if tier == "simd" and options.target in ("auto", "cpu"):  # a GPU needs independent trips
        body = candidate.body
        if not repeated.isdisjoint(site.parts):
            body = with_literals_as_operands(body)
        if not lowered.gfortran_may_err and not facts.is_entry(site):
            body = with_short_columns_known(facts, site, body)
        body = rolled(body, facts.graph, facts.can_name(site))
        if any(each.is_loop for each in site.parts):
            body = blocked(facts, site, untiled(body))
        candidate = replace(candidate, body=body)
    if facts.is_entry(site):
        return replace(candidate, keeps_statement=tier == "threads")
    if tier != "serial" and options.always_chooses:
        candidate = replace(candidate, contest=contest_for(facts, site, lowered, make.ONE))
    if tier == "serial" or options.always_parallel:
        return candidate
    starts_on_host = False  # and then a choice of versions would cost more than an early match
    if not site.is_loop and (tier == "threads" or not options.devices):
        has_calls = any(isinstance(x, Call) for x in descendants(*expressions_in(site.statements)))
        # To look at the first elements, rank 0 might fetch them all.
        host_can_run = tier == "threads" or not (has_calls or options.distribute)
        starts_on_host = host_can_run and only_searches(candidate.body)
        costs, has_kernels = _costs(facts, site), tier == "simd"
        body = in_stages(candidate.body, costs, has_kernels=has_kernels, host_can_run=host_can_run)
        candidate = replace(candidate, body=body)
    if is_left_to_function(site, lowered):
        message = "the function writes its result in place, and its own sites do the work"
        note = Reason.FUNCTION_RESULT.note(message)
        return replace(candidate, keeps_statement=True, notes=(note,))
    # Plain loops may leave to gfortran the very part that it gets wrong.
    differs = any(note.code == Reason.GFORTRAN_DIFFERS.value for note in lowered.notes)
    needs_kernel = differs and not accepted(lower(site)).gfortran_may_err
    work, is_whole = _costs(facts, site).of_site(lowered.body, edges=lowered.edges)
    least = max(least_work(facts, site), least_work_of_sums(lowered.body))
    may_spread = options.distribute and tier == "simd" and not lowered.gfortran_may_err
    is_at_data = None
    if may_spread:
        is_at_data = skims_large_array(
            site, lowered.body, leading_terms(work), facts.can_name(site)
        )
    if is_whole and is_little(work, least) and not needs_kernel:
        if lowered.edges and not is_small(facts, site, accepted(lower(site))):
            raise Refusal(Reason.FUNCTION_RESULT, "its rows are too short to test for their edges")
        notes = tuple(each for each in candidate.notes if each.code != Reason.INLINED.value)
        if is_at_data:
            return replace(candidate, guard=is_at_data, notes=notes)
        may_follow_data = bool(options.devices) and tier == "simd" and not options.distribute
        if may_follow_data and not lowered.gfortran_may_err and skims(lowered.body):
            return replace(candidate, guard=make.FALSE, notes=(_SMALL_ON_CPU, *notes))
        if tier == "simd" and not lowered.gfortran_may_err and may_edge_a_chain(facts, site):
            return replace(candidate, guard=NEVER, notes=(SMALL, *notes))
        return replace(candidate, keeps_statement=True, notes=(SMALL, *notes))
    if lowered.gfortran_may_err:
        return candidate
    if not site.is_loop and not options.devices:
        if is_light_scatter(candidate.body, _costs(facts, site)):
            return replace(candidate, keeps_statement=True, notes=(LIGHT_SCATTER,))
    work = leading_terms(work) if site.is_do else work
    guard = at_least(work, least) if work.constant is None else None
    guard = guard and make.any_of(filter(None, [guard, is_at_data]))
    if site.is_do and not is_whole and not options.devices:
        body = with_late_guard(candidate.body, _costs(facts, site), least)
        candidate = replace(candidate, body=body)
    if site.is_do:
        has_trips = has_trips_for_threads(facts, site, lowered.body)
        if beats_inner := has_trips or has_only_small_products(facts, site, lower):
            guard = make.all_of(filter(None, [guard, beats_inner]))
            candidate = replace(candidate, may_yield=True)
    is_resumed = any(isinstance(each, Resume) for each in all_steps(lowered.body))
    may_be_tiny = site.is_do and not is_whole and not is_resumed
    if site.may_be_hot and not may_be_tiny and not starts_on_host:
        candidate = replace(candidate, contest=contest_for(facts, site, lowered, work.expr()))
    if facts.rivals_vector_code and not (candidate.contest or needs_kernel or may_spread):
        if only_pays_for_its_probes(lowered.body, _costs(facts, site)):
            return replace(candidate, keeps_statement=True, notes=(_TOO_LIGHT,))
    return replace(candidate, guard=guard)


def outline(facts: Facts, candidate: Candidate) -> Candidate:
    """Makes a kernel of each parallel loop, if it can be one: see `partition/kernels.py`.

    The example's kernel has lanes across its elements, and takes `a`, `b` and `n` from the host.
    """
    if candidate.strategy.tier != "simd":
        return candidate
    loops = (step for step in all_steps(candidate.body) if isinstance(step, ParallelLoop))
    setting = replace(kernel_setting(facts), is_do_loop=candidate.site.is_loop)
    kernels = {loop: simd_kernel(loop, _costs(facts, candidate.site), setting) for loop in loops}
    if not facts.options.always_parallel:
        cold = cold_loops(candidate.site, candidate.body)
        kernels |= {loop: replace(kernels[loop], is_cold=True) for loop in cold}
    calls = {loop: kernel.call for loop, kernel in kernels.items()}
    return replace(candidate, calls=calls, kernels=(*kernels.values(), *candidate.kernels))


def legalise(facts: Facts, candidate: Candidate) -> Candidate:
    """Checks that the host can run its part: see `fortran_limits.py` and `stacks.py`.

    In the example the host need only name `a`, `b` and `n`, and it can.
    """
    site, tier = candidate.site, candidate.strategy.tier
    if not candidate.keeps_statement:
        tests = (*candidate.lowered.conditions, *filter(None, [candidate.guard]))
        check_fortran(site, tier, tests, candidate.body, candidate.calls, facts.visibility)
    if tier == "threads" and (facts.is_entry(site) or not candidate.keeps_statement):
        frames = large_frames(candidate.lowered.body, facts.graph, facts.program.meaning)
        return replace(candidate, frames=frames)
    return candidate


def _costs(facts: Facts, site: Site) -> Costs:
    return Costs(facts.graph, facts.can_name(site))
