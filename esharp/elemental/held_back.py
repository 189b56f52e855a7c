"""Finds the sites, and holds back those that a flag or a failed build keeps serial.

When the compiler fails on generated code, `build/fallback.py` translates again with the sites at
fault listed in the machine's `rejected_sites`.
"""

from __future__ import annotations

from esharp.analysis.facts import Facts
from esharp.analysis.visibility import procedure_scope
from esharp.elemental.sites import FoundSites, find_sites
from esharp.ir.entities import Program, Scope
from esharp.ir.sites import all_sites
from esharp.reasons import Reason, Refusal


def sites_of(facts: Facts) -> FoundSites:
    found = find_sites(facts.program, always_parallel=facts.options.always_parallel)
    dialect = facts.dialect
    for site in all_sites(found.roots):
        if dialect.serial_flag:
            message = f"kernels would not keep the meaning of {dialect.serial_flag}"
            found.refusals[site] = Refusal(Reason.FLAG, message)
        elif dialect.has_openmp and _has_directive(procedure_scope(site.scope), facts.program):
            message = "under -fopenmp, its procedure has OpenMP directives of its own"
            found.refusals[site] = Refusal(Reason.FLAG, message)
        if rejection := facts.machine.rejected_sites.get(site.key):
            found.lead_ins.pop(site, None)
            if not rejection.keeps_loops:
                found.refusals[site] = Refusal(Reason.INTERNAL, rejection.message)
    return found


def _has_directive(scope: Scope, program: Program) -> bool:
    end = scope.contains or scope.end
    assert end is not None
    start = scope.header.start if scope.header else 0
    return program.has_directive(start, end.start, only_openmp=True)
