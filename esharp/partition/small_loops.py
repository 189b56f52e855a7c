"""Finds the DO loops whose sites can all be known to be small before the loop starts.

The host then runs the user's own loop, which gfortran optimises as a whole, and which calls plain
copies of the procedures that have sites.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from esharp.analysis.facts import Facts
from esharp.ir import make
from esharp.ir.entities import LOGICAL, Scope
from esharp.ir.expressions import Call, Expr
from esharp.ir.statement_walk import all_statements, expressions_in, inner_bodies, procedure_scopes
from esharp.ir.statements import Do, If, Select, Statement
from esharp.ir.walk import descendants, symbols_in
from esharp.partition.size_bounds import Unbounded
from esharp.partition.small_calls import Copies, Guards, SmallCalls
from esharp.reasons import attempt
from esharp.records import frozen

_MOST_STATEMENTS = 40  # each is compiled once more


@frozen
class SmallLoop:
    scope: Scope
    loop: Do
    may_be_large: Expr
    copies: Copies


def small_loops(facts: Facts, guards: Guards, calls: SmallCalls) -> Iterator[SmallLoop]:
    def in_body(
        scope: Scope, body: Sequence[Statement], *, is_covered: bool
    ) -> Iterator[SmallLoop]:
        """The outermost such loop, and the innermost ones for when a site beside them is large."""
        for statement in (each for each in body if isinstance(each, Do | If | Select)):
            small = None
            if isinstance(statement, Do) and not (is_covered and _has_inner_loop(statement)):
                found = attempt(partial(_tested_once, facts, scope, statement, guards, calls))
                if isinstance(found, SmallLoop):
                    yield (small := found)
            for inner in inner_bodies(statement):
                yield from in_body(scope, inner, is_covered=is_covered or small is not None)

    for scope in procedure_scopes(facts.program):
        yield from in_body(scope, scope.body, is_covered=False)


def _has_inner_loop(loop: Do) -> bool:
    return any(isinstance(each, Do) for each in all_statements(loop.body))


def _tested_once(
    facts: Facts, scope: Scope, loop: Do, guards: Guards, calls: SmallCalls
) -> SmallLoop | None:
    inside = list(all_statements(loop.body))
    if len(inside) >= _MOST_STATEMENTS:
        return None
    has_call = any(isinstance(each, Call) for each in descendants(*expressions_in([loop])))
    # A loop that is itself the only site is there as it was written, beside its guard.
    if not has_call and not any(each.source.start in guards for each in inside):
        return None
    try:
        limits = calls.of_statements(scope, [loop])
    except Unbounded:
        return None
    # Beside any other call, a test costs little. And gfortran inlines less if one is written twice.
    if not limits.tests or (has_call and not limits.copies):
        return None
    if any(facts.visibility.name(each, scope) is None for each in symbols_in(*limits.tests)):
        return None
    absent = (make.negated(make.intrinsic("allocated", LOGICAL, x)) for x in limits.allocatables)
    return SmallLoop(scope, loop, make.any_of([*absent, *limits.tests]), limits.copies)
