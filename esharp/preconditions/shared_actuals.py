"""Finds the calls that may give a procedure two names for one array, or for one scalar.

gfortran's optimiser takes it on trust that there are none. Where it vectorises on that trust, a
program that works at -O0 and -O2 gets other answers, in its plain loops as in its sites.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import combinations

from esharp.analysis.effects import CallGraph
from esharp.analysis.overlap import may_meet, selected, through_pointer
from esharp.ir import make
from esharp.ir.entities import Attribute, Program, Scope, Symbol
from esharp.ir.expressions import Call, Designator, Expr
from esharp.ir.indices import index
from esharp.ir.queries import scalar_symbol
from esharp.ir.statement_walk import (
    all_statements,
    expressions_in,
    expressions_of,
    mentions_of,
    procedure_scopes,
)
from esharp.ir.statements import CallStatement, Forall
from esharp.ir.walk import descendants, symbols_in
from esharp.report import Overlap

Pair = tuple[Symbol | None, Expr | None]  # a dummy, if it is known, and its actual argument


def overlap_of_arguments(program: Program) -> Overlap:
    scopes = procedure_scopes(program)
    named = {each.name: each for each in scopes if each.procedure}
    calls = {scope: list(_calls_in(scope, named)) for scope in scopes}
    own_arrays, graph = cache(_outer_arrays), CallGraph()

    @cache
    def outer_arrays(first: Scope) -> set[Symbol]:
        """Those that it names, or that the procedures which it calls do."""
        reached = {first: None}
        pending = [first]
        while pending:
            callees = (callee for callee, _ in calls.get(pending.pop(), ()) if callee)
            pending += (new := [each for each in callees if each not in reached])
            reached |= dict.fromkeys(new)
        found = (each for scope in reached for each in own_arrays(scope))
        return {each for each in found if _is_shared_with_callers(each, first)}

    for callee, pairs in (each for scope in scopes for each in calls[scope]):
        arrays = [
            (actual, dummy is not None and dummy.is_intent_in)
            for dummy, actual in pairs
            if isinstance(actual, Designator) and _may_pass_array(dummy, actual)
        ]
        is_twice = any(
            _may_overlap(first, second) and not (reads_first and reads_second)
            for (first, reads_first), (second, reads_second) in combinations(arrays, 2)
        )
        reached = outer_arrays(callee) if callee and arrays else ()
        is_twice = is_twice or (callee is not None and _shares_a_scalar(callee, pairs, graph))
        is_twice = is_twice or _passes_own_element(pairs, graph)
        if is_twice or any(_is_same(selected(x).root, each) for x, _ in arrays for each in reached):
            # The callee may hand the arrays on to any other procedure.
            is_concurrent = any(map(_has_concurrent_loop, named.values()))
            return Overlap.IN_CONCURRENT_LOOPS if is_concurrent else Overlap.POSSIBLE
    return Overlap.NONE


def _calls_in(scope: Scope, named: dict[str, Scope]) -> Iterator[tuple[Scope | None, list[Pair]]]:
    """Each with the body that it runs, if the program holds it."""
    for statement in all_statements(scope.body):
        if isinstance(statement, CallStatement) and statement.labels:
            # With an alternate return it has no tree, so each array that it names counts.
            subroutine, *others = mentions_of(statement.call)
            symbols = (each.entity for each in others if isinstance(each.entity, Symbol))
            yield named.get(subroutine.name), [(None, make.variable(each)) for each in symbols]
        elif isinstance(statement, CallStatement) and not isinstance(statement.call, Call):
            yield named.get(statement.name), [(None, each) for _, each in statement.actuals]
        for call in descendants(*expressions_of(statement)):
            if isinstance(call, Call) and not call.procedure.is_elemental:
                callee = call.procedure.scope or named.get(call.procedure.name)
                dummies = ((callee and callee.procedure) or call.procedure).dummies
                known = dummies if len(dummies) == len(call.arguments) else None
                yield (
                    callee,
                    [(known[n] if known else None, x) for n, x in enumerate(call.arguments)],
                )


def _shares_a_scalar(callee: Scope, pairs: list[Pair], graph: CallGraph) -> bool:
    """Whether it has two names for a scalar, and stores to one."""
    names: dict[Symbol, list[Symbol]] = {}
    for dummy, actual in pairs:
        if (
            dummy
            and actual
            and (scalar := scalar_symbol(actual))
            and not dummy.has(Attribute.VALUE)
        ):
            names.setdefault(scalar, []).append(dummy)
    for scalar, dummies in names.items() if callee.procedure else ():
        is_outer = scalar.owner is not None and callee.is_within(scalar.owner)
        if len(dummies) > 1 or (is_outer and not scalar.has(Attribute.PARAMETER)):
            assert callee.procedure is not None
            effects = graph.effects(callee.procedure)
            used = [*dummies, *([scalar] if scalar in effects.outer_reads else [])]
            if len(used) > 1 and any(x.root in used and at for x, at in effects.writes.items()):
                return True
    return False


def _passes_own_element(pairs: list[Pair], graph: CallGraph) -> bool:
    """As in `call scale(a, a(1))`, where the optimiser would read the scalar only once."""
    places = [(dummy, x) for dummy, x in pairs if dummy and isinstance(x, Designator)]
    scalars = [x for dummy, x in places if not dummy.rank and not dummy.has(Attribute.VALUE)]
    return any(
        may_meet(selected(array), selected(each)) and graph.stores_to(dummy)
        for dummy, array in places
        if dummy.rank
        for each in scalars
    )


def _may_pass_array(dummy: Symbol | None, actual: Designator) -> bool:
    """An element may stand for the rest of its array, and a structure may hold one."""
    if actual.root.has(Attribute.PARAMETER):
        return False
    has_elements = dummy.rank if dummy else actual.parts[-1].symbol.rank
    return bool(has_elements or actual.type.derived)


def _may_overlap(first: Designator, second: Designator) -> bool:
    """Two sections do not if a subscript tells them apart, as in `a(:, j)` and `a(:, j + 1)`."""
    if first.root is second.root and first.rank and second.rank:
        ours, theirs = (each.parts[0].subscripts or () for each in (first, second))
        for x, y in zip(ours, theirs, strict=False):
            if isinstance(x, Expr) and isinstance(y, Expr) and not (x.rank or y.rank):
                if (index(x) - y).constant and not through_pointer(first, 1):
                    return False
    return may_meet(selected(first), selected(second))


def _outer_arrays(callee: Scope) -> list[Symbol]:
    arrays = (x for x in symbols_in(*expressions_in(callee.body)) if x.rank or x.type.derived)
    return [each for each in arrays if _is_shared_with_callers(each, callee)]


def _is_shared_with_callers(variable: Symbol, callee: Scope) -> bool:
    is_own = variable.owner is not None and variable.owner.is_within(callee)
    return variable.may_be_in_common or not is_own


def _is_same(passed: Symbol, named: Symbol) -> bool:
    """Two scopes that give a member of COMMON one name are taken to lay the block out alike."""
    if passed.common_block is None or passed.common_block != named.common_block:
        return passed is named
    namesake = named.owner.names.get(passed.name) if named.owner else None
    is_alike = isinstance(namesake, Symbol) and namesake.common_block == passed.common_block
    return namesake is named or not is_alike


def _has_concurrent_loop(callee: Scope) -> bool:
    return any(isinstance(x, Forall) and x.is_concurrent for x in all_statements(callee.body))
