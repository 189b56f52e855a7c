"""What must hold of the passes that work on the whole program.

Each function takes the results so far, by their names in `pipeline.py`, and gives a message for
each breach. Most walk all of the program, so they run only under ESHARP_DEBUG=1, as in the tests.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from esharp.analysis.facts import Facts
from esharp.ir.entities import Attribute, Program
from esharp.ir.expressions import Binary, Call, Designator, Literal, Opaque, Unary
from esharp.ir.loops import MatrixProduct, ParallelLoop
from esharp.ir.sites import Site, all_sites
from esharp.ir.statement_walk import (
    all_statements,
    expressions_in,
    expressions_of,
    procedure_scopes,
)
from esharp.ir.statements import Assignment, CallStatement
from esharp.ir.walk import all_steps, children, descendants, outputs_of, symbols_in
from esharp.partition.plans import Plans
from esharp.report import Overlap, Translation

if TYPE_CHECKING:
    from esharp.residency.offload import Offers
    from esharp.residency.tracking import Residency

Results = Mapping[str, Any]


def statements_follow_the_text(results: Results) -> Iterator[str]:
    """The emitters replace a statement by its offsets."""
    for scope in procedure_scopes(results["program"]):
        for first, second in pairwise(each.source for each in all_statements(scope.body)):
            if second.start < first.start:
                yield f"the statement at {second.location} is out of order"


def expressions_are_well_formed(results: Results) -> Iterator[str]:
    for scope in procedure_scopes(results["program"]):
        for statement in all_statements(scope.body):
            where = statement.source.location
            for expr in descendants(*expressions_of(statement)):
                operands = children(expr)
                if not isinstance(expr, Call) and any(isinstance(x, Opaque) for x in operands):
                    yield f"an expression at {where} is typed, and its operand is not"
                if isinstance(expr, Unary | Binary) and expr.rank != max(x.rank for x in operands):
                    yield f"an operation at {where} has not the rank of its operands"


def effects_cover_those_of_callees(results: Results) -> Iterator[str]:
    facts: Facts = results["facts"]
    for scope in procedure_scopes(facts.program):
        if scope.procedure is None or (ours := facts.graph.effects(scope.procedure)).hazard:
            continue
        for call in descendants(*expressions_in(scope.body)):
            if isinstance(call, Call):
                theirs = facts.graph.effects(call.procedure)
                is_reached = call.procedure in ours.procedures
                if not is_reached or not theirs.outer_reads.keys() <= ours.outer_reads.keys():
                    yield f"the effects of {scope.name} leave out those of {call.procedure.name}"


def an_array_passed_twice_is_noticed(results: Results) -> Iterator[str]:
    """Only the plainest case: one whole array, for two array dummies of which one is an output."""
    program: Program = results["program"]
    for scope in procedure_scopes(program) if results["overlap"] is Overlap.NONE else ():
        calls = (x.call for x in all_statements(scope.body) if isinstance(x, CallStatement))
        for call in (x for x in calls if isinstance(x, Call) and not x.procedure.is_elemental):
            pairs = zip(call.procedure.dummies, call.arguments, strict=False)
            times = Counter(actual for dummy, actual in pairs if dummy.rank)
            for each in outputs_of(call):
                if each.rank and not children(each) and times[each] > 1:
                    yield f"{call.procedure.name} is given {each.root.name} twice, unnoticed"


def sites_follow_the_text(results: Results) -> Iterator[str]:
    for first, second in pairwise(all_sites(results["sites"].roots)):
        if second.source.start < first.source.start:
            yield f"the site at {second.source.location} is out of order"


def repeated_sites_have_numbers(results: Results) -> Iterator[str]:
    repeated: frozenset[Site] = results["repeated"]
    for site in repeated:
        if not any(isinstance(x, Literal) for x in descendants(*expressions_in(site.statements))):
            yield f"the site at {site.source.location} has no number to pass"


def plans_are_numbered_in_order(results: Results) -> Iterator[str]:
    number = 0
    for plan in results["plans"]:
        if plan.host and plan.host.number not in (None, number):
            yield f"the site at {plan.site.source.location} has another's number"
        number += len(plan.site.profiled)


def each_site_is_planned_once(results: Results) -> Iterator[str]:
    """Those inside a loop have plans if the loop may run as it is, and not otherwise."""
    plans: Plans = results["plans"]
    expected = Counter(results["sites"].roots)
    expected.update(x for plan in plans for x in plan.inner_sites)
    expected.subtract(site for plan in plans for site in plan.site.profiled)
    for site in (site for site, missing in expected.items() if missing):
        yield f"the site at {site.source.location} has too few plans or too many"


def each_loop_has_a_kernel(results: Results) -> Iterator[str]:
    for form in (plan.host for plan in results["plans"] if plan.host):
        for step in all_steps(form.lowered.body) if form.kernels is not None else ():
            if isinstance(step, ParallelLoop) and step not in form.kernels:
                yield "a parallel loop has no kernel"


def a_site_offers_all_its_loops_or_says_why(results: Results) -> Iterator[str]:
    offers: Offers | None = results["offers"]
    for plan in results["plans"] if offers else ():
        host = plan.host
        steps = all_steps(host.lowered.body) if host and host.kernels is not None else ()
        loops = {each for each in steps if isinstance(each, ParallelLoop | MatrixProduct)}
        if offers and offers.by_site.get(plan.site, {}).keys() != (
            set() if plan.site in offers.refusals and plan.site not in offers.by_site else loops
        ):
            yield f"the offers of the site at {plan.site.source.location} are not its loops"


def chains_keep_each_site_and_its_number(results: Results) -> Iterator[str]:
    before: Plans = results["plans"]
    after: Plans = results["chains"].plans
    if [each.site for each in before] != [each.site for each in after]:
        yield "the chains' plans are not those of the sites"
    for old, new in zip(before, after, strict=False):
        if new.host and (old.host is None or old.host.number != new.host.number):
            yield f"the site at {new.site.source.location} has another number in its chain"


def hooks_can_be_written_in_the_host(results: Results) -> Iterator[str]:
    residency: Residency | None = results["residency"]
    if residency is None:
        return
    if residency.sites.keys() != results["offers"].by_site.keys():
        yield "the sites whose data is tracked are not those that have offers"
    for hook in residency.hooks:
        places = (use.place for use in hook.uses if isinstance(use.place, Designator))
        if any(each.has(Attribute.GENERATED) for each in symbols_in(*places)):
            yield f"the hook at {hook.source.location} names a variable of ours"
        if hook.scope.end and hook.source.start > hook.scope.end.start:
            yield f"the hook at {hook.source.location} is outside its procedure"


def only_an_offered_site_spreads(results: Results) -> Iterator[str]:
    for site, ranks in results["traffic"].of_sites.items() if results["traffic"] else ():
        if ranks.spreads and site not in results["offers"].by_site:
            yield f"the site at {site.source.location} is said to spread, and has no offer"


def the_host_keeps_what_is_not_replaced(results: Results) -> Iterator[str]:
    """It looks for each assignment that has a line to itself, and that no pass has touched."""
    program: Program = results["program"]
    translation: Translation = results["translation"]
    touched = {x.start for plan in results["plans"] for x in plan.site.sources}
    touched |= {x.source.start for x in results["chains"].hooks}
    touched |= (
        {x.source.start for x in results["residency"].hooks} if results["residency"] else set()
    )
    written, kept = (
        {line.strip() for line in text.split("\n")}
        for text in (program.source.text, translation.host)
    )
    for statement in (x for scope in procedure_scopes(program) for x in all_statements(scope.body)):
        source = statement.source
        is_plain = isinstance(statement, Assignment) and source.start not in touched
        if is_plain and source.text in written and source.text not in kept:
            nodes = descendants(*expressions_of(statement))
            if not any(isinstance(each, Call) for each in nodes):  # which may go to a plain copy
                yield f"the statement at {source.location} is lost"


def each_plan_is_reported_and_printed(results: Results) -> Iterator[str]:
    translation: Translation = results["translation"]
    reported = {(each.file, each.line, each.cpu) for each in translation.sites}
    printed = Counter(each.name for each in translation.pieces)
    fallbacks = set(all_sites(x for plan in results["plans"] for x in plan.fallback))
    for plan in results["chains"].plans:
        where = plan.site.source.location
        if (where.file, where.line, plan.tier) not in reported and plan.site.parts[
            0
        ] not in fallbacks:
            yield f"the site at {where} is not in the report"
        if any(printed[each.call.name] != 1 for each in plan.kernels):
            yield f"a kernel of the site at {where} is not printed once"


# By the name of the result that each is about.
RULES: Mapping[str, tuple[Callable[[Results], Iterator[str]], ...]] = {
    "program": (statements_follow_the_text, expressions_are_well_formed),
    "facts": (effects_cover_those_of_callees,),
    "overlap": (an_array_passed_twice_is_noticed,),
    "sites": (sites_follow_the_text,),
    "repeated": (repeated_sites_have_numbers,),
    "plans": (plans_are_numbered_in_order, each_site_is_planned_once, each_loop_has_a_kernel),
    "chains": (chains_keep_each_site_and_its_number,),
    "offers": (a_site_offers_all_its_loops_or_says_why,),
    "residency": (hooks_can_be_written_in_the_host,),
    "traffic": (only_an_offered_site_spreads,),
    "translation": (the_host_keeps_what_is_not_replaced, each_plan_is_reported_and_printed),
}
