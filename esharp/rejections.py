"""Holds back the sites whose generated code the compiler fails on, and says where that code is.

`build/fallback.py` finds those sites, by building again.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from esharp.elemental.sites import Site
from esharp.options import Rejection, SiteKey
from esharp.reasons import Reason, Refusal
from esharp.report import Suspect
from esharp.tiers import Plan, Planner


def _key(site: Site) -> SiteKey:
    return site.source.start, site.is_header


class CautiousPlanner(Planner):
    """Plans as its parent does, but for the machine's rejected sites."""

    def _rejection(self, site: Site) -> Rejection | None:
        return self.kernel_file.machine.rejected_sites.get(_key(site))

    def plan(self, site: Site, number: int) -> Plan:
        rejection = self._rejection(site)
        if rejection is None:
            return super().plan(site, number)
        message = f"the compiler fails on its code ({rejection.cause}); please report this"
        if not rejection.keeps_loops:
            site = replace(site, refusal=Refusal(Reason.INTERNAL, message))
            return super().plan(site, number)
        serial = replace(self, options=replace(self.options, target="serial"))
        plan = Planner.plan(serial, site, number)
        others = (each for each in plan.notes if each.code != Reason.REQUESTED.value)
        return replace(plan, notes=(Reason.INTERNAL.note(message), *others))

    def plan_fused(self, neighbours: Sequence[Site], number: int) -> tuple[Site, Plan] | None:
        neighbours = list(takewhile(lambda each: not self._rejection(each), neighbours))
        return super().plan_fused(neighbours, number) if len(neighbours) > 1 else None


def suspects(
    plans: Mapping[Site, Plan], lines: Mapping[int, range], *, is_serial: bool
) -> Iterator[Suspect]:
    """`lines`: where each edited statement is in the Fortran file that is compiled."""
    for site, plan in plans.items():
        code = plan.serial if is_serial else plan.host
        if code is None:
            continue
        gfortran_may_err = bool(code.form.lowered and code.form.lowered.gfortran_may_err)
        kernels = tuple(each.code for each in plan.kernels)
        for part in site.profiled:
            yield Suspect(
                _key(part), gfortran_may_err, lines.get(site.source.start, range(0)), kernels
            )
        # These get code of their own if their DO CONCURRENT is held back.
        inner = list(site.inner)
        for each in inner:  # grows as we go
            inner += each.inner
            yield Suspect(_key(each), gfortran_may_err=True)
