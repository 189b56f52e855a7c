"""The two passes that lower a site: with its calls kept, and with them inlined.

Each takes a site and gives its steps. For `a = twice(b)` with an elemental `twice`, they are

    parallel $i = 1:100              parallel $i = 1:100
      a($i) = twice(b($i))             a($i) = 2 * b($i)

Fortran loops run the first version, and kernels need the second. `lowering.py` does the work.

Only the second shows all that a loop stores to, and most loops need no other. So for those both
passes give the second, and the first is made only when the threads tier asks for it.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from esharp.analysis.effects import CallGraph
from esharp.analysis.entry_points import dummies_not_passed
from esharp.analysis.facts import Facts
from esharp.analysis.surveys import survey_of
from esharp.elemental.cases import in_each_case
from esharp.elemental.choices import Outlook
from esharp.elemental.hopeless import check_effects
from esharp.elemental.inlining.eligibility import (
    assigns_sections,
    is_inlined,
    is_object_operation,
)
from esharp.elemental.kept_calls import check_calls
from esharp.elemental.lowering import Lowered, lower
from esharp.elemental.outlooks import outlook_of
from esharp.elemental.sites import FoundSites, is_function_result
from esharp.ir.expressions import Call
from esharp.ir.sites import Site
from esharp.ir.statement_walk import expressions_in
from esharp.ir.statements import Do
from esharp.ir.walk import all_expressions, descendants
from esharp.reasons import Reason, Refusal, accepted


class Inlining(NamedTuple):
    site: Site
    takes_array_functions: bool  # as well as scalar and elemental ones
    is_for_kernels: bool = True


Lower = Callable[[Site], Lowered | Refusal]
Inline = Callable[[Inlining], Lowered | Refusal]

# Statements in a DO loop's callees. Past the first number its kernel would take so long to compile
# that threads are tried first, and past the second, only they.
_MANY_INLINED, _MOST_INLINED = 600, 1200
# And the same for its own body. Past the second it is not even lowered, and its inner loops are.
_MANY_OWN, _MOST_OWN = 800, 1500
# And in operations, which a few vast statements may have. gcc would take too long past the first.
MOST_KERNEL_OPERATIONS, _MOST_OPERATIONS = 12_000, 20_000
_WHATEVER_THE_TIER = (Reason.DEPENDENCE, Reason.IMPURE, Reason.NO_SOURCE, Reason.NOT_UNDERSTOOD)


def with_calls_kept(facts: Facts, sites: FoundSites, site: Site) -> Lowered:
    if refusal := sites.refusals.get(site):
        raise refusal
    return _loop(facts, site) if site.is_loop else _with_calls(facts, site)


def _loop(facts: Facts, site: Site) -> Lowered:
    # A site reads scalars ahead of its loop, under no condition.
    for dummy in dummies_not_passed(site.statement, site.scope, facts.graph):
        message = f"it names {dummy.name}, which one of the entries that lead to it does not have"
        raise Refusal(Reason.UNSUPPORTED, message)
    if isinstance(site.statement, Do):
        survey = survey_of(site.statement.body)
        check_effects(site.statement, survey, facts.graph)
        called = facts.graph.inlined_size(survey) - survey.size
        too_large = Refusal(Reason.TOO_LARGE, f"its body has {survey.size} statements")
        is_vast = survey.operations > MOST_KERNEL_OPERATIONS
        if is_vast:
            too_large = Refusal(Reason.TOO_LARGE, f"its body has {survey.operations} operations")
        if survey.size > _MOST_OWN or survey.operations > _MOST_OPERATIONS:
            raise too_large
        if called > _MANY_INLINED:
            too_large = Refusal(Reason.TOO_LARGE, f"its calls come to {called} statements")
        if called > _MANY_INLINED or survey.size > _MANY_OWN or is_vast:
            try:
                return replace(_for_threads(facts, site), needs_calls=too_large)
            except Refusal as refusal:
                if called > _MOST_INLINED or (not called and refusal.reason in _WHATEVER_THE_TIER):
                    raise
    try:
        inlined = _lowered(facts, site, inlines=True, array_functions=False)
    except Refusal as refusal:
        if refusal.reason in _WHATEVER_THE_TIER:
            raise
        try:
            return replace(_for_threads(facts, site), needs_calls=refusal)
        except Refusal as second:
            # With a call in the way, the second may be only for want of seeing into it.
            raise (refusal if site.called() else second) from None
    if inlined.gfortran_may_err:
        with suppress(Refusal):
            return _for_threads(facts, site)
    return inlined


def _for_threads(facts: Facts, site: Site) -> Lowered:
    if isinstance(loop := site.statement, Do):
        check_calls(loop, survey_of(loop.body), facts.graph)
    return _lowered(facts, site, inlines=False, array_functions=False)


def _with_calls(facts: Facts, site: Site) -> Lowered:
    try:
        return _lowered(facts, site, inlines=False, array_functions=False)
    except Refusal as refusal:
        if not _may_yield_to_inlining(site, refusal):
            raise
        with suppress(Refusal):
            inlined = _lowered(facts, site, inlines=True, array_functions=False)
            return replace(inlined, needs_kernels=refusal)
        raise


def _may_yield_to_inlining(site: Site, refusal: Refusal) -> bool:
    """A call may read all of an object that it is given, until inlining shows which parts.

    And only a kernel copies an object with no call of its bound assignment.
    """
    values = descendants(*expressions_in(site.statements))
    has_object = any(each.type.derived for each in values)
    return has_object and refusal.reason in (Reason.DEPENDENCE, Reason.OBJECT_ORIENTED)


def with_calls_inlined(facts: Facts, lower: Lower, inlining: Inlining) -> Lowered:
    site = inlining.site
    plain = accepted(lower(site))
    if not inlining.is_for_kernels:
        return _for_fortran(facts, site, plain)
    if plain.needs_calls:
        raise plain.needs_calls
    if plain.is_inlined and site.is_loop:
        return plain
    inlined = _lowered(facts, site, inlines=True, array_functions=inlining.takes_array_functions)
    nodes = (*all_expressions(inlined.body), *descendants(*inlined.conditions))
    calls = (each for each in nodes if isinstance(each, Call))
    for call in calls if inlined.inlined else ():
        name = facts.visibility.name(call.procedure, site.scope)
        # A binding that only the inlined function calls may be private.
        if call.procedure not in site.called() if call.object else name is None or name.module:
            raise Refusal(Reason.INACCESSIBLE, f"the site cannot name {call.procedure.name}")
    if plain.gfortran_may_err and inlined.has_temporary:
        # Inlining shows an overlap that a call hides, but gfortran would still miss it.
        warnings = (note for note in plain.notes if note.code == Reason.GFORTRAN_DIFFERS.value)
        notes = tuple(dict.fromkeys([*inlined.notes, *warnings]))
        return replace(inlined, gfortran_may_err=True, notes=notes)
    return inlined


def _for_fortran(facts: Facts, site: Site, plain: Lowered) -> Lowered:
    """If its calls hide what the proof needs, gfortran is given their inlined bodies."""
    if plain.is_inlined and not plain.needs_kernels:
        with suppress(Refusal):
            kept = _for_threads(facts, site)
            return plain if kept.needs_kernels else kept
    return plain


def _lowered(facts: Facts, site: Site, *, inlines: bool, array_functions: bool) -> Lowered:
    def lower_case(outlook: Outlook) -> Lowered:
        return lower(
            site,
            facts.graph,
            inlines=inlines,
            is_strict=facts.options.fp == "strict",
            always_parallel=facts.options.always_parallel,
            moves_time_loops=facts.rivals_vector_code,
            is_loose=facts.options.fp == "loose",
            reads_dummies_once=facts.options.target == "serial",
            inlines_array_functions=array_functions,
            outlook=outlook,
        )

    return in_each_case(lower_case, outlook_of(facts, site), facts.graph)


def may_inline_array_functions(site: Site, graph: CallGraph) -> bool:
    """Not where an impure call could tell, or where an index hides a name of theirs."""
    is_whole = not site.pieces or is_function_result(site.statement, only_inlinable=True)
    roots = expressions_in(site.statements) if is_whole else site.pieces
    if site.kind == "do" or site.indices or not all(map(is_inlined, graph.impure_calls(*roots))):
        return False
    return any(map(is_inlined, descendants(*roots)))


def operates_on_objects(site: Site) -> bool:
    roots = site.pieces or expressions_in(site.statements)
    return any(map(is_object_operation, descendants(*roots)))


def is_left_to_function(site: Site, lowered: Lowered) -> bool:
    """Whether it is `a = f(x)`, and best left for the function to write to `a` itself."""
    if site.call_reads_target:
        return False
    if lowered.inlined and is_function_result(site.statement, only_inlinable=True):
        # A loop for each section is faster than one with tests, if that saves no other pass.
        return not site.pieces and assigns_sections(lowered.inlined[0])
    return is_function_result(site.statement) and not site.pieces
