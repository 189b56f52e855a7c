"""The pass that gathers what is known of a whole program, for all the passes after it.

It takes the typed program and what was asked for. It gives the call graph, which tells what each
procedure reaches and touches, and the names that each scope can see. Both answer on demand and
remember their answers, so a procedure that no site calls costs nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from esharp.analysis.callers import Callers
from esharp.analysis.effects import CallGraph
from esharp.analysis.likely_extents import LikelyExtents
from esharp.analysis.visibility import Name, Visibility, is_accessible
from esharp.analysis.whole_program import is_whole
from esharp.ir.entities import Attribute, Program, Scope, Symbol
from esharp.ir.regions import Regions
from esharp.ir.sites import Site
from esharp.options import Dialect, Machine, Options
from esharp.records import frozen


@frozen
class Facts:
    program: Program
    dialect: Dialect
    options: Options
    machine: Machine
    graph: CallGraph
    visibility: Visibility
    imported_parents: frozenset[Scope]  # the ancestors of its submodules that are in other files

    @cached_property
    def regions(self) -> Regions:
        return Regions(self.program)

    @cached_property
    def callers(self) -> Callers:
        return Callers(self.program)

    @cached_property
    def likely_extents(self) -> LikelyExtents:
        return LikelyExtents(self.program, self.callers)

    @cached_property
    def is_whole_program(self) -> bool:
        return not self.options.unit and is_whole(self.program)

    @property
    def rivals_vector_code(self) -> bool:
        """Whether kernels for the CPU have to beat loops to which gfortran gives lanes itself."""
        options = self.options
        weighs_costs = not options.always_parallel and options.target in ("auto", "cpu")
        return weighs_costs and self.dialect.vectorises and options.fp != "strict"

    def can_name(self, site: Site) -> Callable[[Symbol], bool]:
        """Tells whether the host can name a variable or a component there, with no new USE."""

        def can_name(symbol: Symbol) -> bool:
            if symbol.private_to:
                return is_accessible(symbol, site.scope)
            if symbol.has(Attribute.GENERATED | Attribute.PARAMETER) or symbol in site.indices:
                return True
            name = self.visibility.name(symbol, site.scope)
            hidden = {Name(each.name) for each in site.indices}
            return name is not None and name.module is None and name not in hidden

        return can_name

    def is_entry(self, site: Site) -> bool:
        """Whether it is in a wrapper for `esharp.load`, whose caller tests and shares the work."""
        return site.source.location.file == self.options.entries


def gather_facts(program: Program, dialect: Dialect, options: Options, machine: Machine) -> Facts:
    ancestors = [unit.parent for unit in (*program.units, *program.imported, *program.lent)]
    for each in ancestors:  # grows as we go
        ancestors += [each.parent] if each else []
    parents = frozenset(each for each in ancestors if each and each.marker and not each.is_lent)
    return Facts(program, dialect, options, machine, CallGraph(), Visibility(program), parents)
