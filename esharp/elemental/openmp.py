"""Says which sites the user's OpenMP directives keep serial, and which they keep off threads.

Most sites have nothing to fear. Outside a region they run as ever, and inside one they run as
vector code on the thread that reaches them. In

    !$omp parallel do
    do j = 1, count(wet)
      u(:, j) = u(:, j) + f(v(:, j))
    end do

the site is the part of the loop that each thread gets (see `ir/shares.py`). If that stays as it is,
`count(wet)` is left to gfortran, since nothing may stand between the directive and its loop.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from esharp.analysis.facts import Facts
from esharp.analysis.visibility import procedure_scope
from esharp.ir.entities import Attribute, Procedure, Scope, ScopeKind, Symbol
from esharp.ir.expressions import Call, Designator
from esharp.ir.regions import Governed, Regions
from esharp.ir.sites import Site
from esharp.ir.statement_walk import all_statements, construct_scopes, expressions_in, variables_in
from esharp.ir.statements import Assignment, Directive, Do, InputOutput, Statement
from esharp.ir.walk import descendants
from esharp.reasons import Reason, Refusal

# These take only the statements that the standard lists, or make vector code of their own.
_TAKE_NO_CALLS = ("workshare", "atomic", "simd", "loop", "tile", "unroll", "dispatch", "allocators")
_COPIES_ALL = {"default(private)", "default(firstprivate)"}
_ONE_AT_A_TIME = frozenset(["single", "master", "masked", "critical", "ordered"])
_OUTLAST_A_CALL = Attribute.DUMMY | Attribute.SAVE | Attribute.COMMON | Attribute.ALIAS


class Obstacles:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def of_site(self, site: Site) -> Refusal | None:
        if self._runs_on_device(procedure_scope(site.scope)):
            return Refusal(Reason.FLAG, "its procedure may run on an OpenMP TARGET device")
        regions = self._facts.regions
        if site.is_do:
            if (directive := regions.directive_of(site.statement)) and not site.share:
                message = f"your OpenMP {' '.join(directive.words).upper()} says how its trips run"
                return Refusal(Reason.FLAG, message, directive.source.location)
        elif isinstance(site.statement, Do) or site.is_loop:
            if regions.holds_loop(site.statement):
                return Refusal(Reason.FLAG, "its loop belongs to an OpenMP directive")
        for region in regions.around(site.source):
            if why := self._objection(site, region):
                return Refusal(Reason.FLAG, why, region.directive.source.location)
        if site.is_do and (shared := _shared_scalar(site, regions)):
            return Refusal(Reason.FLAG, f"your other threads may store to {shared.name} meanwhile")
        return None

    def _objection(self, site: Site, region: Governed) -> str:
        directive = region.directive
        words, clauses = directive.words, set(directive.clauses)
        if _is_target(directive) or any(each in words for each in _TAKE_NO_CALLS):
            return f"your OpenMP {' '.join(words).upper()} says how it runs"
        if not words or "metadirective" in words:
            return "it may be governed by an OpenMP directive that esharp does not know"
        if clauses & _COPIES_ALL:
            return "its region's DEFAULT clause would copy the variables of esharp's runtime"
        if site.kind == "do concurrent" and any(_counters(site.statements)):
            return "OpenMP makes the counter of its inner DO private to the whole region"
        # The host passes what an inlined procedure reads, and here that would be a private copy.
        for symbol in self._facts.graph.read_by_calls(*expressions_in(site.statements)):
            if _may_be_copied(symbol, region):
                return f"a procedure that it calls reads {symbol.name}, which its region may copy"
        return ""

    @cached_property
    def _on_device(self) -> set[Procedure]:
        """What the TARGET regions call."""
        regions = (each for each in self._facts.regions.all if _is_target(each.directive))
        pending, found = [each.body for each in regions], set[Procedure]()
        while pending:
            for each in descendants(*expressions_in(pending.pop())):
                if isinstance(each, Call) and each.procedure not in found:
                    found.add(each.procedure)
                    pending += [each.procedure.scope.body] if each.procedure.scope else []
        return found

    def _runs_on_device(self, scope: Scope) -> bool:
        """By name, since a call without an interface does not lead to the body."""
        return scope.is_for_device or any(each.name == scope.name for each in self._on_device)


def obstacle_to_threads(facts: Facts, site: Site) -> Refusal | None:
    """The threads tier is an OpenMP construct of ours, in which gfortran's own code runs."""
    if regions := facts.regions.around(site.source):
        cause = regions[-1].directive.source.location
        return Refusal(Reason.FLAG, "it runs on the thread that reaches it in your region", cause)
    if facts.program.has_dormant_directive:
        message = "threads need -fopenmp, which would wake directives that -fopenmp-simd ignores"
        return Refusal(Reason.FLAG, message)
    roots = expressions_in(site.statements)
    for symbol in (*variables_in(*roots), *facts.graph.read_by_calls(*roots)):
        if symbol.has(Attribute.THREADPRIVATE):
            return Refusal(Reason.VOLATILE, "it has a THREADPRIVATE variable")
    home = procedure_scope(site.scope)
    for symbol in sorted(variables_in(*roots), key=lambda each: each.name):
        is_hosts = symbol.owner is home.parent and symbol.has(Attribute.DUMMY)
        if is_hosts and symbol.rank and symbol.has(Attribute.POLYMORPHIC):
            message = f"gfortran cannot give threads the host's polymorphic array {symbol.name}"
            return Refusal(Reason.OBJECT_ORIENTED, message)
    return None


def _shared_scalar(loop: Site, regions: Regions) -> Symbol | None:
    """A site works on a copy of a scalar, and storing that back could undo another's store."""
    around = regions.around(loop.source)
    if not around or _ONE_AT_A_TIME.intersection(around[-1].directive.words):
        return None
    own = {symbol for each in around for symbol in each.directive.copied}
    own.update(counter for each in around for counter in _counters(each.body))
    inner = {scope for each in around for scope in construct_scopes(each.body)}
    has_team = regions.innermost_team(loop.source) is not None
    targets = (x.target for x in all_statements(loop.statements) if isinstance(x, Assignment))
    for place in (each for each in targets if isinstance(each, Designator)):
        symbol = place.root
        if symbol in own or symbol.owner in inner or any(x.symbol.rank for x in place.parts):
            continue
        is_local = symbol.owner is procedure_scope(loop.scope) and not symbol.has(_OUTLAST_A_CALL)
        if not symbol.has(Attribute.THREADPRIVATE) and (has_team or not is_local):
            return symbol
    return None


def _is_target(directive: Directive) -> bool:
    return "target" in directive.words and "data" not in directive.words


def _counters(body: Sequence[Statement]) -> Iterator[Symbol]:
    """OpenMP makes these private without a clause."""
    for statement in all_statements(body):
        if isinstance(statement, Do) and statement.range:
            yield statement.range.variable
        elif isinstance(statement, InputOutput):
            yield from (each.variable for each in statement.loops)


def _may_be_copied(symbol: Symbol, region: Governed) -> bool:
    directive = region.directive
    if symbol.has(Attribute.THREADPRIVATE):
        return False  # the procedure sees the thread's own, just as the host does
    copied = {*directive.copied, *_counters(region.body)}
    if symbol in copied or symbol.has(Attribute.ALIAS):
        return True
    if symbol.has(Attribute.COMMON):  # the region may know it by another name, or by its block's
        return directive.copies_common or any(each.may_be_in_common for each in copied)
    is_of_module = symbol.owner is not None and symbol.owner.kind is ScopeKind.MODULE
    return not is_of_module and ("task" in directive.words or "taskloop" in directive.words)
