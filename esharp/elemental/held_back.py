"""Finds the sites, and holds back those that a flag or a failed build keeps serial.

When the compiler fails on generated code, `build/fallback.py` translates again with the sites at
fault listed in the machine's `rejected_sites`.
"""

from __future__ import annotations

from esharp.analysis.facts import Facts
from esharp.elemental.openmp import Obstacles
from esharp.elemental.sites import FoundSites, find_sites
from esharp.ir.sites import all_sites
from esharp.reasons import Reason, Refusal


def sites_of(facts: Facts) -> FoundSites:
    found = find_sites(facts.program, always_parallel=facts.options.always_parallel)
    dialect, obstacles = facts.dialect, Obstacles(facts)
    for site in all_sites(found.roots):
        if dialect.serial_flag:
            message = f"kernels would not keep the meaning of {dialect.serial_flag}"
            found.refusals[site] = Refusal(Reason.FLAG, message)
        elif refusal := obstacles.of_site(site):
            found.lead_ins.pop(site, None)
            found.refusals[site] = refusal
        elif any(map(obstacles.of_site, found.lead_ins.get(site, ()))):
            del found.lead_ins[site]
        if rejection := facts.machine.rejected_sites.get(site.key):
            found.lead_ins.pop(site, None)
            if not rejection.keeps_loops:
                found.refusals[site] = Refusal(Reason.INTERNAL, rejection.message)
    return found
