"""What a translation needs when other files are compiled apart from it.

A site may inline a body from a summary, and the library may then be rebuilt without this file.
So the site runs your own statement unless the program holds the marker of each summary it used.
A body that is in no summary can come only from the link, so the sites that lack one are listed.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import field
from typing import TYPE_CHECKING

from esharp.analysis.effects import CallGraph, own_variables, targets_of
from esharp.analysis.visibility import unit_of
from esharp.elemental.inlining.eligibility import makes_object
from esharp.elemental.serial_loops import needed_bodies
from esharp.ir.entities import Attribute, Category, Procedure, Program, Scope, ScopeKind, Symbol
from esharp.ir.expressions import Call
from esharp.ir.queries import is_object
from esharp.ir.sites import Site
from esharp.ir.statement_walk import operands_in
from esharp.ir.symbols import accessor_name, is_bare_block, is_hidden, module_key, tagged
from esharp.ir.walk import descendants
from esharp.reasons import Reason
from esharp.records import mutable
from esharp.report import Links

if TYPE_CHECKING:
    from esharp.partition.plans import Plan, Plans

_FOR_WANT_OF_A_BODY = (Reason.NO_SOURCE.value, Reason.IMPURE.value)


@mutable
class MarkerTests:
    """The C functions that tell whether the summaries that a site used are those of the program."""

    unit: str
    graph: CallGraph
    _names: dict[frozenset[Scope], str] = field(default_factory=dict)

    def of_site(self, site: Site) -> str | None:
        roots = site.expressions if site.is_header else operands_in(site.statements)
        called = {x.procedure: None for x in descendants(*roots) if isinstance(x, Call)}
        procedures = [x for each in called for x in self.graph.effects(each).procedures]
        # Which procedure a binding leads to is said by the module of the object's type.
        ways = (each.indirection for each in procedures if each.indirection)
        types = (each for way in ways if way.declared for each in way.declared.dynamic_types())
        reached = [*(each.scope for each in procedures), *(each.owner for each in types)]
        modules = frozenset(filter(_may_be_stale, map(unit_of, filter(None, reached))))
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


def _may_be_stale(unit: Scope) -> bool:
    return bool(unit.marker) and not unit.is_lent


def links_of(plans: Plans, views: Mapping[Symbol, str], graph: CallGraph) -> Links:
    """`views` are all the accessors that the translation calls or defines."""
    held_back = (each.site for each in plans if _may_want_a_body(each, graph))
    parts = [part for each in held_back for part in each.profiled]
    waiting = {site.key: names for site in parts if (names := unseen_bodies([site], graph))}

    def uses_lent_body(site: Site) -> bool:
        reached = (x.scope for each in site.called() for x in graph.effects(each).procedures)
        return any(each and unit_of(each).is_lent for each in reached)

    served = (x.site for x in plans if x.host and x.host.lowered and uses_lent_body(x.site))
    hidden = [(x.owner, name) for x, name in views.items() if x.owner and is_hidden(x)]
    hidden = [(owner, name) for owner, name in hidden if not is_bare_block(owner)]
    return Links(
        tuple(waiting),
        tuple(sorted({name for each in waiting.values() for name in each})),
        tuple(each.key for site in served for each in site.profiled),
        tuple((module_key(owner), name) for owner, name in hidden if owner.is_lent),
        tuple(name for owner, name in hidden if not owner.marker),
        tuple(dict.fromkeys(needed_bodies(each) for each in parts if each.key in waiting)),
    )


def _may_want_a_body(plan: Plan, graph: CallGraph) -> bool:
    # A DO loop that is impure is surely so.
    codes = _FOR_WANT_OF_A_BODY[:1] if plan.site.kind == "do" else _FOR_WANT_OF_A_BODY
    if any(note.code in codes for note in plan.notes):
        return True
    if any(note.code == Reason.FUNCTION_RESULT.value for note in plan.notes):
        if any(map(makes_object, descendants(*plan.site.expressions))):  # it might be inlined
            return True
    # A site that picks its target as the program runs may be parallel for only some of them.
    is_parallel = plan.host is not None and plan.host.lowered is not None
    targets = (x for each in plan.site.called() for x in graph.effects(each).stand_ins)
    return is_parallel and any(not x.scope for each in targets for x in targets_of(each))


def unseen_bodies(sites: Iterable[Site], graph: CallGraph) -> list[str]:
    """The link names of those that they reach. What is surely impure has no use for any."""

    def is_hopeful(procedure: Procedure, site: Site) -> bool:
        obstacle = graph.effects(procedure).hazard
        if obstacle and site.kind == "do":
            obstacle = graph.obstacle_to_inlining(procedure)
        return not (obstacle and obstacle.reason is Reason.IMPURE)

    hopeful = (graph.effects(x) for site in sites for x in site.called() if is_hopeful(x, site))
    unseen = (x for each in hopeful for x in each.procedures if not (x.scope or x.indirection))
    return sorted({each.link_name for each in unseen if each.link_name})


def exported_variables(
    program: Program, graph: CallGraph, asked: Collection[str] = ()
) -> list[Symbol]:
    """Those that other files read and cannot name: by pure procedures, or by accessors `asked`."""
    modules = (unit for unit in program.units if unit.is_module and asked)
    hidden = (x for each in modules for x in own_variables(each) if is_hidden(x))
    found = dict.fromkeys(each for each in hidden if accessor_name(each, "") in asked)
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
