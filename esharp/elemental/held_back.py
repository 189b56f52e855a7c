"""Finds the sites, and holds back those that a flag, a later type or a failed build keeps serial.

When the compiler fails on generated code, `build/fallback.py` translates again with the sites at
fault listed in the machine's `rejected_sites`.
"""

from __future__ import annotations

from esharp.analysis.facts import Facts
from esharp.elemental.openmp import Obstacles
from esharp.elemental.serial_loops import SerialLoops
from esharp.elemental.sites import FoundSites, find_sites
from esharp.ir.entities import DerivedType, Generic
from esharp.ir.sites import Site, all_sites
from esharp.reasons import Reason, Refusal


def sites_of(facts: Facts) -> FoundSites:
    found = find_sites(facts.program, facts.options)
    dialect, obstacles = facts.dialect, Obstacles(facts)
    plainly_serial = SerialLoops(facts.program, facts.graph)
    takes_loops = facts.options.loops == "auto"
    ordered, start = _last_ordered_type(facts)

    def obstacle(site: Site) -> Refusal | None:
        return obstacles.of_site(site) or _call_of_a_users_kernel(facts, site)

    for site in all_sites(found.roots):
        if dialect.serial_flag:
            message = f"kernels would not keep the meaning of {dialect.serial_flag}"
            found.refusals[site] = Refusal(Reason.FLAG, message)
        elif site.source.start < start:
            message = f"code ahead of the type {ordered} would reorder its bindings for other files"
            advice = "put the two modules in separate files"
            found.refusals[site] = Refusal(Reason.OBJECT_ORIENTED, f"{message}; {advice}")
        elif refusal := obstacle(site):
            found.lead_ins.pop(site, None)
            found.refusals[site] = refusal
        elif takes_loops and site.is_loop and (refusal := plainly_serial.reason(site)):
            found.refusals.setdefault(site, refusal)
        elif any(map(obstacle, found.lead_ins.get(site, ()))):
            del found.lead_ins[site]
        if rejection := facts.machine.rejected_sites.get(site.key):
            found.lead_ins.pop(site, None)
            if not rejection.keeps_loops:
                found.refusals[site] = Refusal(Reason.INTERNAL, rejection.message)
    return found


def _call_of_a_users_kernel(facts: Facts, site: Site) -> Refusal | None:
    """Parallel code would run the procedure's Fortran in the kernel's place."""
    names = {each.name for each in facts.options.used_kernels}
    for called in site.called() if names else ():
        for each in facts.graph.effects(called).procedures:
            if each.name in names:
                return Refusal(Reason.USER_KERNEL, f"it calls {each.name}, which has your kernel")
    return None


def _last_ordered_type(facts: Facts) -> tuple[str, int]:
    """Its name, and where its module starts: see toolchain/binding_tables.py."""
    for unit in reversed(facts.program.units if facts.options.binding_tables else ()):
        named = (x.structure if isinstance(x, Generic) else x for x in unit.names.values())
        for each in named if unit.is_module else ():
            if isinstance(each, DerivedType) and each.owner is unit and unit.header:
                if len(each.bindings) > 1 + len(each.parent.bindings if each.parent else ()):
                    return each.name, unit.header.start
    return "", 0
