"""What a translation needs when other files are compiled apart from it.

A site may inline a body from a summary, and the library may then be rebuilt without this file.
So the site runs your own statement unless the program holds the marker of each summary it used.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from esharp.analysis.effects import CallGraph
from esharp.analysis.visibility import unit_of
from esharp.ir.entities import Attribute, Category, Program, Scope, ScopeKind, Symbol
from esharp.ir.expressions import Call
from esharp.ir.queries import is_object
from esharp.ir.sites import Site
from esharp.ir.statement_walk import expressions_in
from esharp.ir.symbols import tagged
from esharp.ir.walk import descendants


@dataclass
class MarkerTests:
    """The C functions that tell whether the summaries that a site used are those of the program."""

    unit: str
    graph: CallGraph
    _names: dict[frozenset[Scope], str] = field(default_factory=dict)

    def of_site(self, site: Site) -> str | None:
        roots = site.expressions if site.is_header else expressions_in(site.statements)
        calls = (each for each in descendants(*roots) if isinstance(each, Call))
        procedures = [x for call in calls for x in self.graph.effects(call.procedure).procedures]
        # Which procedure a binding leads to is said by the module of the object's type.
        ways = (each.indirection for each in procedures if each.indirection)
        types = (each for way in ways if way.declared for each in way.declared.dynamic_types())
        reached = [*(each.scope for each in procedures), *(each.owner for each in types)]
        modules = frozenset(unit_of(each) for each in reached if each and unit_of(each).marker)
        if not modules:
            return None
        name = tagged(f"esharp_is_current_{len(self._names) + 1}", self.unit)
        return self._names.setdefault(modules, name)

    def c_text(self) -> str:
        modules = sorted({each for key in self._names for each in key}, key=lambda x: x.marker)
        lines = [f'ES_NEEDS_MODULE({each.marker}, "{each.name}")' for each in modules]
        for needed, name in self._names.items():
            tests = " && ".join(sorted(each.marker for each in needed))
            lines.append(f"bool {name}(void) {{ return {tests}; }}")
        return "".join(f"{each}\n" for each in lines)


def exported_variables(program: Program, graph: CallGraph) -> list[Symbol]:
    """The private variables that a module's pure procedures read. Other files cannot name them."""
    found: dict[Symbol, None] = {}
    for module in (unit for unit in program.units if unit.kind is ScopeKind.MODULE):
        for procedure in filter(None, (each.procedure for each in module.contained)):
            for symbol in graph.effects(procedure).outer_reads if procedure.is_pure else ():
                if symbol.owner is module and symbol.has(Attribute.PRIVATE) and _has_view(symbol):
                    found[symbol] = None
    return list(found)


def _has_view(symbol: Symbol) -> bool:
    """Whether a kernel could read it."""
    return not is_object(symbol) and symbol.type.category not in (
        Category.CHARACTER,
        Category.UNKNOWN,
    )
