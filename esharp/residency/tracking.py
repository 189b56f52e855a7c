"""The pass that finds where the host touches data that may be on the GPU.

It takes the plans and their offers to the GPU. It gives the hooks that go around the host's own
statements, and the like for the steps inside each site. In

    a = b + 1
    print *, a(1)

the assignment may leave `a` on the GPU, so the PRINT gets a hook that fetches `a(1)`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from esharp.analysis.facts import Facts
from esharp.ir import make
from esharp.ir.entities import Attribute
from esharp.ir.interface import KernelCall
from esharp.ir.loops import ParallelLoop, Step
from esharp.ir.sites import Site
from esharp.partition.plans import Form, Plans
from esharp.records import frozen
from esharp.residency.boundary import Boundary
from esharp.residency.calls import Calls
from esharp.residency.hooks import Hook, Walker
from esharp.residency.offers import Offer
from esharp.residency.plain_loops import plain_calls
from esharp.residency.sealed_calls import SealedCalls
from esharp.residency.sites import SiteUses
from esharp.residency.storage import ALIASED, Storage
from esharp.residency.touches import Tracking
from esharp.residency.user_kernels import UserKernel


@frozen
class Residency:
    hooks: list[Hook]
    sites: dict[Site, SiteUses]  # those that have offers
    storage: Storage
    boundary: Boundary | None
    tracking: Tracking | None = None  # unless there are no hooks


def track_data(
    known: Facts,
    plans: Plans,
    offers: Mapping[Site, Mapping[Step, Offer]],
    of_user: Sequence[UserKernel],
) -> Residency:
    program, unit, has_ranks = known.program, known.options.unit, known.options.distribute
    storage = Storage(program, unit)
    boundary = Boundary(program, storage, known.graph, has_ranks) if unit else None
    if not offers and not boundary and not of_user:
        return Residency([], {}, storage, None)
    calls = Calls(storage.scopes, boundary.imported if boundary else None)
    plain = set(
        map(id, plain_calls(known, plans) if has_ranks and not known.options.devices else ())
    )
    sealed = SealedCalls(program) if has_ranks else None
    facts = Tracking(
        storage, calls, known.visibility, known.graph, boundary, has_ranks, plain, sealed
    )
    forms = {plan.site: plan.host for plan in plans if plan.host}
    with_fallback = {plan.site for plan in plans if plan.fallback}
    sites = {
        site: SiteUses(facts, site, _calls(forms[site], offers[site]), site in with_fallback)
        for site in offers
    }

    # The first walks find the calls, and the variables that may name the same storage.
    settled = None
    while settled != (calls.is_closed, len(storage.read_on_entry)):
        settled = calls.is_closed, len(storage.read_on_entry)
        Walker(facts, plans, offers).hooks()
        for site, uses in sites.items():
            lowered = forms[site].lowered
            assert lowered is not None
            uses.bracketed(lowered.body)
    calls.settle([*(site.scope for site in offers), *(each.scope for each in of_user)])
    for argument in (each for kernel in of_user for each in kernel.arguments):
        storage.may_stay(make.variable(argument))
    for offer in (each for of_site in offers.values() for each in of_site.values()):
        for place in offer.storage:
            storage.may_stay(place)
    _ban_what_cannot_be_tracked(storage, calls)
    if boundary:
        boundary.settle()
    walker = Walker(facts, plans, offers)
    hooks = [*walker.hooks(), *map(walker.offer_of, of_user)]
    return Residency(hooks, sites, storage, boundary, facts)


def _calls(form: Form, offers: Mapping[Step, Offer]) -> dict[Step, list[KernelCall]]:
    """Those of each loop, for the GPU and for the CPU."""
    on_cpu = form.kernels or {}
    return {
        step: [offer.call, *([on_cpu[step]] if isinstance(step, ParallelLoop) else [])]
        for step, offer in offers.items()
    }


def _ban_what_cannot_be_tracked(storage: Storage, calls: Calls) -> None:
    if calls.has_unknown_calls:
        dummies = (d for s in storage.scopes if s.procedure for d in s.procedure.dummies)
        for each in (dummy for dummy in dummies if dummy.has(Attribute.ALLOCATABLE)):
            storage.join(each, ALIASED)
    storage.ban_what_is_copied_for_kernels()
    if calls.has_hidden_launches:
        storage.ban_all()
