"""What changes when other files are compiled apart from this one, perhaps by another compiler.

By default all that other code could reach is current whenever control is outside this file. But a
file that tracks all such data defines a marker for each of its module procedures. A caller whose
link finds that marker leaves the data on the device.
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
    def __init__(self, program: Program, storage: Storage, graph: CallGraph) -> None:
        self._storage, self._graph = storage, graph
        self._own = _module_procedures(program.units)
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
        """Gives the key of an imported procedure's marker."""
        key = self._key(procedure, self.imported[procedure])
        self._called[key] = None
        return key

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
        text = ascii([_PROTOCOL, module.name, procedure.name, procedure.is_pure, dummies])
        return int(hashlib.sha256(text.encode()).hexdigest()[:15], 16)

    def _kept(self) -> Iterator[int]:
        for procedure, module in self._own.items() if self.tracks_all else ():
            is_read_early = not self._storage.read_on_entry.isdisjoint(procedure.dummies)
            if procedure.scope and self._storage.has_exits(procedure.scope) and not is_read_early:
                yield self._key(procedure, module)

    def c_text(self) -> str:
        lines = ["ES_HAS_OTHER_FILES", *(f"ES_KEEPS_TRACK({key})" for key in self._kept())]
        lines += (f"ES_CALLS({key})" for key in self._called)
        return "".join(f"{each}\n" for each in lines)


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
