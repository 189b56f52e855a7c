"""The plan of each site in a program, and what is reported of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from esharp.elemental.sites import Site
from esharp.report import SiteReport
from esharp.tiers import Plan, Planner

_MOST_FUSED = 16


def plan_sites(planner: Planner, sites: Sequence[Site]) -> dict[Site, Plan]:
    """The profile numbers the statements of the sites in this order."""
    plans: dict[Site, Plan] = {}
    _plan(planner, sites, plans, 0)
    return plans


def _plan(planner: Planner, sites: Sequence[Site], plans: dict[Site, Plan], number: int) -> int:
    """Gives the next free number."""
    position = 0
    while position < len(sites):
        site = sites[position]
        following = sites[position + 1 : position + _MOST_FUSED]
        neighbours = [site, *takewhile(lambda each: each.lead_in is not None, following)]
        fused = planner.plan_fused(neighbours, number) if len(neighbours) > 1 else None
        site, plan = fused or (site, planner.plan(site, number))
        plans[site] = plan
        position += len(site.profiled)
        number += len(site.profiled)
        if is_left_as_loop(plan):
            number = _plan(planner, site.inner, plans, number)
    return number


def fused_numbers(sites: Iterable[Site]) -> set[int]:
    """Those that share the record of the number before."""
    positions = (position for site in sites for position in range(len(site.profiled)))
    return {number for number, position in enumerate(positions) if position}


def is_left_as_loop(plan: Plan) -> bool:
    return plan.tier == "serial" and plan.host is None and plan.serial is None


def reports_of(site: Site, plan: Plan) -> Iterator[SiteReport]:
    if site.parts:
        for part in site.profiled:
            notes = (*plan.notes_of_parts[part], *plan.notes)
            yield from reports_of(part, replace(plan, notes=notes))
        return
    where = site.source.location
    yield SiteReport(where.file, where.line, site.kind, plan.tier, plan.notes)
    if not (site.inner and is_left_as_loop(plan)):
        for where in (each.location for each in site.members()):
            yield SiteReport(where.file, where.line, site.kind, plan.tier, plan.notes)
