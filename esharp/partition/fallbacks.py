"""Decides what becomes of the array statements in a DO loop, for when it runs as it was written.

    do j = 1, n
      a(:, j) = f(b(:, j))
    end do

runs so if `a` and `b` turn out to overlap. The assignment can still be parallel then, and so it
keeps a plan of its own, unless gfortran gives all such statements as good lanes: so rare a gain
would not repay the time to compile them. A loop that is only too small needs none. One that may
have too few trips for the threads is `nesting.py`'s concern.
"""

from __future__ import annotations

from dataclasses import replace

from esharp.analysis.facts import Facts
from esharp.elemental.lowering import Lowered
from esharp.elemental.versions import Lower
from esharp.ir.loops import Require
from esharp.ir.sites import Site, all_sites, outside_do_loops
from esharp.ir.walk import all_steps
from esharp.partition.guards import gains_only_threads
from esharp.partition.plans import Plan
from esharp.reasons import Reason, Refusal


def obstacle_to_fallback(loop: Site, plain: Lowered, lower: Lower) -> Refusal | None:
    """A statement that gfortran may get wrong has no fallback, and so must stay a site itself."""
    message = "gfortran may get a statement in it wrong, so that stays a site of its own"
    for each in (x for x in all_sites(loop.inner) if not x.is_do):
        if isinstance(steps := lower(each), Lowered) and steps.gfortran_may_err:
            return Refusal(Reason.UNSUPPORTED, message, each.source.location)
    return Refusal(Reason.UNSUPPORTED, message) if plain.gfortran_may_err else None


def with_fallback(facts: Facts, plan: Plan) -> Plan:
    lowered = plan.host.lowered if plan.host and plan.site.is_do else None
    if lowered is None or plan.fallback:
        return plan
    if lowered.conditions or any(isinstance(step, Require) for step in all_steps(lowered.body)):
        inner = tuple(outside_do_loops(plan.site.inner))
        if not all(gains_only_threads(facts, each) for each in inner):
            return replace(plan, fallback=inner)
    return plan
