"""Gives each trip its own copy of the variables that it sets before it reads them."""

from __future__ import annotations

from dataclasses import replace

from esharp.analysis.flow import DefiniteAssignment
from esharp.analysis.liveness import is_live_after
from esharp.elemental.builder import Builder
from esharp.elemental.loops.trips import Trips
from esharp.ir import make
from esharp.ir.entities import Attribute
from esharp.ir.loops import Declare
from esharp.ir.queries import is_plain_scalar, is_simple_type
from esharp.ir.walk import renamed, targets_in


def with_private_variables(b: Builder, trips: Trips) -> Trips:
    body = trips.loop.body
    carried = DefiniteAssignment(body).read_unset
    scalars = (x.root for x in targets_in(body) if is_plain_scalar(x) and is_simple_type(x.type))
    copies = {
        each: make.generated(each.name, each.type)
        for each in scalars
        if not each.has(Attribute.GENERATED) and each not in carried
        if not is_live_after(each, [trips.statement])
    }
    body = (*map(Declare, copies.values()), *renamed(body, copies))
    return replace(trips, loop=replace(trips.loop, body=body))
