"""Which procedures a call may reach, and which of them may launch a kernel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable

from esharp.analysis.visibility import procedure_scope, unit_of
from esharp.ir.entities import Attribute, Procedure, Scope, ScopeKind
from esharp.ir.expressions import Call
from esharp.ir.statement_walk import construct_scopes


class Calls:
    """What is noted while the program is first read holds once `settle` has been called."""

    def __init__(self, scopes: list[Scope], imported: Container[Procedure] | None) -> None:
        """`imported` is None unless other files are compiled apart."""
        self._imported, self._has_other_files = imported or (), imported is not None
        self._procedures = [each.procedure for each in scopes if each.procedure]
        self._externals = {s.name: s.procedure for s in scopes if s.procedure and not s.parent}
        self._callers: dict[Scope | None, set[Scope]] = defaultdict(set)  # None: of the unknown
        self.launching: set[Scope] = set()
        self.unknown_may_launch = False
        self._has_whole_program = any(each.kind is ScopeKind.PROGRAM for each in scopes)
        self._has_whole_program &= not any(each.hidden_names for each in scopes)
        self._has_whole_program &= not self._has_other_files
        self.is_closed = self._has_whole_program  # whether all code that may run is in view
        inner = [each for scope in scopes for each in (scope, *construct_scopes(scope.body))]
        self._finalizers = {each.target for scope in inner for each in scope.finalizers}
        self.has_defined_io = any(each.has_defined_io for each in inner)
        self._has_unseen_methods = any(
            isinstance(each, Procedure)
            and not (each.scope or each.is_abstract or self.is_external(each.name))
            and any(dummy.has(Attribute.POLYMORPHIC) for dummy in each.dummies)
            for scope in scopes
            for each in scope.names.values()
        )

    @property
    def sees_all_methods(self) -> bool:
        """Whether each type-bound procedure is in view."""
        return self._has_whole_program and not self._has_unseen_methods

    @property
    def has_unknown_calls(self) -> bool:
        return bool(self._callers[None]) or not self.is_closed

    @property
    def has_hidden_launches(self) -> bool:
        """gfortran calls final procedures, and those for I/O, where no statement says so."""
        if self.has_defined_io and self.unknown_may_launch:
            return True
        return any(scope.name in self._finalizers for scope in self.launching)

    def is_external(self, name: str) -> bool:
        return name in self._externals

    def body_of(self, procedure: Procedure, scope: Scope) -> Procedure | None:
        """An external procedure needs no interface to be one of ours."""
        if procedure in self._imported:
            return procedure
        if procedure.scope is not None:  # another file's body tells this one nothing of its data
            return None if unit_of(procedure.scope).marker else procedure
        return None if is_dummy(procedure, scope) else self._externals.get(procedure.name)

    def targets(self, call: Call, scope: Scope) -> list[Procedure] | None:
        """None if it may reach code that is not in view."""
        procedure = call.procedure
        if body := self.body_of(procedure, scope):
            found = [body] if len(body.dummies) == len(call.arguments) else []
        elif (way := procedure.indirection) and way.binding:
            is_in_view = all(each.scope for each in way.targets)
            found = way.targets if is_in_view and self.sees_all_methods and not way.variable else []
            self.is_closed &= bool(found or way.variable)  # a pointer is set by code in view
        elif is_dummy(procedure, scope) and self.is_closed:
            found = [each for each in self._procedures if _may_take(each, call)]
        else:
            self.is_closed &= is_dummy(procedure, scope)
            found = []
        for each in (own for own in found if own not in self._imported):
            self._callers[each.scope].add(procedure_scope(scope))
        return found or None

    def note_unknown(self, scope: Scope) -> None:
        self._callers[None].add(procedure_scope(scope))

    def settle(self, with_kernels: Iterable[Scope]) -> None:
        pending: list[Scope | None] = [procedure_scope(each) for each in with_kernels]
        self.launching = set(filter(None, pending))
        self.unknown_may_launch = any(each.procedure for each in self.launching)
        self.unknown_may_launch |= self._has_other_files
        pending += [None] if self.unknown_may_launch else []
        for callee in pending:  # grows as we go
            callers = self._callers[callee] - self.launching
            self.launching |= callers
            pending += callers


def is_dummy(procedure: Procedure, scope: Scope) -> bool:
    outer: Scope | None = scope
    while outer is not None and procedure.name not in outer.names:
        outer = outer.parent
    dummies = outer.procedure.dummies if outer and outer.procedure else ()
    return any(each.name == procedure.name for each in dummies)


def _may_take(procedure: Procedure, call: Call) -> bool:
    model = call.procedure
    if len(procedure.dummies) != len(call.arguments) or bool(procedure.result) != bool(
        model.result
    ):
        return False
    pairs = zip(procedure.dummies, model.dummies, strict=False)
    return all(ours.rank == theirs.rank for ours, theirs in pairs)
