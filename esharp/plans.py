"""The plan of each site in a program, and what is reported of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from esharp.elemental.sites import Site
from esharp.report import SiteReport
from esharp.tiers import Plan, Planner


def plan_sites(planner: Planner, sites: Sequence[Site]) -> dict[Site, Plan]:
    """The profile numbers the statements of the sites in this order."""
    plans: dict[Site, Plan] = {}
    _plan(planner, sites, plans)
    return plans


def _plan(planner: Planner, sites: Sequence[Site], plans: dict[Site, Plan]) -> None:
    for site in sites:
        plans[site] = planner.plan(site, len(plans))
        if is_left_as_loop(plans[site]):
            _plan(planner, site.inner, plans)


def fused_numbers(sites: Iterable[Site]) -> set[int]:
    """Those that share the record of the number before."""
    positions = (position for site in sites for position in range(len(site.profiled)))
    return {number for number, position in enumerate(positions) if position}


def is_left_as_loop(plan: Plan) -> bool:
    return plan.tier == "serial" and plan.host is None and plan.serial is None


def reports_of(site: Site, plan: Plan) -> Iterator[SiteReport]:
    where = site.source.location
    yield SiteReport(where.file, where.line, site.kind, plan.tier, plan.notes)
    if not (site.inner and is_left_as_loop(plan)):
        for where in (each.location for each in site.members()):
            yield SiteReport(where.file, where.line, site.kind, plan.tier, plan.notes)
