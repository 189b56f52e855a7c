"""The generated code of each site by itself, for showing beside the source."""

from __future__ import annotations

from typing import TYPE_CHECKING

from esharp.elemental.sites import Site
from esharp.emit_fortran.lines import wrapped
from esharp.report import Listing
from esharp.tiers import Plan

if TYPE_CHECKING:
    from esharp.offload import Offload


def listing_of(site: Site, plan: Plan, offload: Offload | None) -> Listing:
    block = (text for line in (plan.host.lines if plan.host else ()) for text in wrapped(line.text))
    offers = offload.offers.get(site, {}).values() if offload else ()
    return Listing(
        site.profiled[0].source.location,
        host="\n".join(block),
        simd="\n".join(kernel.code for kernel in plan.kernels),
        cuda="\n".join(line for offer in offers for line in offer.lines),
    )
