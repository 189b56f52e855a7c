"""Looks at all calls of a subroutine, to tell that two of its dummies lie in different allocations.

That spares a dry run where no formula bounds a subscript, as for `x(ja(k))` with `x(*)`. If the
only call is `call amux(n, p, q, ...)`, and `p` and `q` are two arrays of the caller's own, then no
subscript of `x` leads into `y` in a program that works.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from esharp.analysis.overlap import may_alias, route_of, selected, through_pointer
from esharp.analysis.sharing import may_be_associated
from esharp.analysis.whole_program import is_whole
from esharp.ir.entities import (
    Attribute,
    DerivedType,
    Generic,
    Procedure,
    Program,
    Scope,
    ScopeKind,
    Symbol,
)
from esharp.ir.expressions import Binary, Call, Designator, Expr, Literal, ProcedureName, Unary
from esharp.ir.queries import is_built_in_place
from esharp.ir.statement_walk import (
    all_statements,
    has_entry,
    mentions_of,
    operands_in,
    procedure_scopes,
)
from esharp.ir.statements import CallStatement
from esharp.ir.walk import descendants

_MOST_CALLS = 200  # that one question may look at


class Callers:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._left = 0

    def may_share(self, first: Designator, second: Designator) -> bool:
        self._left = _MOST_CALLS
        return self._may_share(first, second)

    def _may_share(self, first: Designator, second: Designator) -> bool:
        pair = first, second = selected(first), selected(second)
        roots = [each.root for each in pair]
        if any(map(through_pointer, pair)) or any(each.has(Attribute.ALIAS) for each in roots):
            return True
        if any(map(is_built_in_place, roots)) or all(x.has(Attribute.COMMON) for x in roots):
            return True
        if first.root is second.root:
            return _allocation(first) == _allocation(second)
        if not may_be_associated(first, second) and not may_alias(first, second):
            return False
        homes = [each.owner for each in roots if each.owner and each.has(Attribute.DUMMY)]
        if not homes:
            return True
        scope = homes[-1] if homes[-1].is_within(homes[0]) else homes[0]
        if (calls := self.calls_of(scope)) is None:
            return True
        self._left -= len(calls)
        return self._left < 0 or any(self._may_share_in(call, scope, pair) for call in calls)

    def _may_share_in(self, call: Call, scope: Scope, pair: tuple[Designator, ...]) -> bool:
        dummies = scope.procedure.dummies if scope.procedure else []
        if len(dummies) != len(call.arguments):
            return True
        actuals = dict(zip(dummies, call.arguments, strict=True))
        places = []
        for place in pair:
            actual: Expr | None = actuals.get(place.root, place)
            if not isinstance(actual, Designator):
                return not (actual is None or isinstance(actual, Literal | Unary | Binary))
            parts = place.parts if actual is place else (*actual.parts, *place.parts[1:])
            places.append(replace(place, parts=parts))
        return self._may_share(*places)

    def calls_of(self, scope: Scope) -> list[Call] | None:
        """None unless we see them all."""
        procedure, host = scope.procedure, scope.parent
        if procedure is None or procedure.result or procedure.is_elemental or has_entry(scope):
            return None
        is_internal = host is not None and host.kind in (ScopeKind.PROGRAM, ScopeKind.PROCEDURE)
        if procedure.is_bound_to_c or not (is_internal or self._is_whole):
            return None
        calls, escaping = self._uses
        found = calls.get(procedure.name, [])
        if procedure.name in escaping:
            return None
        return [each for each in found if each.procedure.scope in (scope, None)] or None

    @cached_property
    def _is_whole(self) -> bool:
        return is_whole(self._program)

    @cached_property
    def _uses(self) -> tuple[dict[str, list[Call]], set[str]]:
        """The plain calls by name, and the names of procedures that may be called otherwise."""
        calls: dict[str, list[Call]] = {}
        escaping: set[str] = set()
        for scope in procedure_scopes(self._program):
            statements = all_statements(scope.body)
            unread = (x for x in statements if isinstance(x, CallStatement))
            escaping.update(x.name for x in unread if not isinstance(x.call, Call))
            for expr in descendants(*operands_in(scope.body)):
                named: list[object] = [each.entity for each in mentions_of(expr)]
                escaping.update(each.name for each in mentions_of(expr))
                if isinstance(expr, ProcedureName):
                    named.append(expr.procedure)
                elif isinstance(expr, Call):
                    calls.setdefault(expr.procedure.name, []).append(expr)
                    named += picks.targets if (picks := expr.procedure.indirection) else ()
                for each in named:
                    specifics = each.specifics if isinstance(each, Generic) else [each]
                    escaping.update(x.name for x in specifics if isinstance(x, Procedure))
            types = (x for x in scope.names.values() if isinstance(x, DerivedType))
            bound = (x for each in types for x in (*each.bindings.values(), *each.finalizers))
            escaping.update(x.procedure.name if x.procedure else x.target for x in bound)
        return calls, escaping


def _allocation(place: Designator) -> tuple[Symbol, ...]:
    """The way to the last allocatable on its route, which has memory of its own."""
    route = route_of(place)
    ends = (n + 1 for n, each in enumerate(route) if each.has(Attribute.ALLOCATABLE))
    return route[: max(ends, default=1)]
