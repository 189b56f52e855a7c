"""What changes when other files are compiled apart from this one, perhaps by another compiler.

By default all that other code could reach is current whenever control is outside this file. But a
file that tracks all such data defines a marker for each of its module procedures. A caller whose
link finds that marker leaves the data on the device. Under --distribute an external procedure has a
marker too, which is for all but its arguments.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

from esharp.analysis.effects import CallGraph, own_variables
from esharp.ir import make
from esharp.ir.entities import Attribute, Procedure, Program, Scope, Symbol, UnknownName
from esharp.ir.queries import stored_components
from esharp.ir.statement_walk import construct_scopes
from esharp.residency.storage import Storage, indirect_components

_PROTOCOL = 1  # raise it with any change in what a caller leaves to its callee
_NEVER_FINALIZED = ("mpi_", "c_ptr", "c_funptr")  # how the names of such types start


class Boundary:
    def __init__(
        self, program: Program, storage: Storage, graph: CallGraph, has_ranks: bool
    ) -> None:
        self._storage, self._graph = storage, graph
        self._own = _module_procedures(program.units)
        self._has_ranks = has_ranks
        self._externals = [each.procedure for each in program.units if each.procedure]
        self.imported = _module_procedures(program.imported)
        self.tracks_all = False  # of the data that other files can reach
        self._called: dict[int, None] = {}
        # gfortran may run another file's code where no statement says so.
        self.has_hidden_calls = any(
            _may_be_finalized(entity)
            for scope in storage.scopes
            for each in (scope, *construct_scopes(scope.body))
            for entity in each.names.values()
        ) or any(each.result and _may_be_finalized(each.result) for each in self.imported)

    def settle(self) -> None:
        """Once the file has been read, and all its bans are known."""
        if self.has_hidden_calls:
            self._storage.ban_all()
        self.tracks_all = not self._storage.bans_shared

    def announces(self, scope: Scope) -> bool:
        """Whether it tells the runtime when control comes to it, and when control leaves."""
        is_internal = scope.parent is not None and not scope.parent.is_module
        return self._storage.has_exits(scope) and not is_internal and not self.has_hidden_calls

    def note_call(self, procedure: Procedure) -> int:
        """Gives the key of an imported or external procedure's marker."""
        module = self.imported.get(procedure)
        key = self._key(procedure, module) if module else _digest([procedure.link_name])
        self._called[key] = None
        return key

    def marks_external(self, procedure: Procedure) -> bool:
        """Whether it is an external that may have a marker, which this file can rely on."""
        is_external = procedure.link_name == procedure.name and not procedure.indirection
        return self._has_ranks and self.tracks_all and is_external and not procedure.is_bound_to_c

    def is_quiet(self, procedure: Procedure) -> bool:
        """Whether its summary shows that it works on scalars alone, and so launches no kernel."""
        effects = self._graph.effects(procedure)
        scopes = [each.scope for each in effects.procedures if each.scope]
        variables = (each for scope in scopes for each in own_variables(scope))
        return effects.hazard is None and not any(
            each.rank or each.type.derived for each in (*variables, *effects.outer_reads)
        )

    def _key(self, procedure: Procedure, module: Scope) -> int:
        """It covers all from which caller and callee work out who acquires each argument."""
        family = self._storage.family
        dummies = [
            (x.rank, x.shape.name, x.attributes.value, x.type.kind, not family(make.variable(x)))
            for x in procedure.dummies
        ]
        return _digest([module.name, procedure.name, procedure.is_pure, dummies])

    def _kept(self) -> Iterator[int]:
        for procedure, module in self._own.items() if self.tracks_all else ():
            is_read_early = not self._storage.read_on_entry.isdisjoint(procedure.dummies)
            if procedure.scope and self._storage.has_exits(procedure.scope) and not is_read_early:
                yield self._key(procedure, module)
        for procedure in filter(self.marks_external, self._externals):
            # A scalar in COMMON may stand for all that follows it, which no caller would acquire.
            arrays = [each for each in procedure.dummies if each.rank]
            acquires_all = all(self._storage.family(make.variable(each)) for each in arrays)
            acquires_all &= self._storage.read_on_entry.isdisjoint(arrays)
            if procedure.scope and self._storage.has_exits(procedure.scope) and acquires_all:
                yield _digest([procedure.link_name])

    def c_text(self) -> str:
        lines = ["ES_HAS_OTHER_FILES", *(f"ES_KEEPS_TRACK({key})" for key in self._kept())]
        lines += (f"ES_CALLS({key})" for key in self._called)
        return "".join(f"{each}\n" for each in lines)


def _digest(facts: list[object]) -> int:
    return int(hashlib.sha256(ascii([_PROTOCOL, *facts]).encode()).hexdigest()[:15], 16)


def _module_procedures(units: tuple[Scope, ...]) -> dict[Procedure, Scope]:
    modules = (each for each in units if each.is_module)
    return {each.procedure: unit for unit in modules for each in unit.contained if each.procedure}


def _may_be_finalized(entity: object) -> bool:
    if isinstance(entity, UnknownName):
        return bool(entity.type_name) and not entity.type_name.startswith(_NEVER_FINALIZED)
    if not isinstance(entity, Symbol):
        return False
    derived = entity.type.derived
    return any(
        (each.has(Attribute.POLYMORPHIC) and each.has(Attribute.ALLOCATABLE | Attribute.POINTER))
        or (each.type.derived is not None and each.type.derived.has_finalizer)
        for each in (entity, *stored_components(derived), *indirect_components(derived))
    )
