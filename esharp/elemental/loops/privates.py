"""Gives each trip its own copy of the scalars that it sets before it reads them.

If anything may read such a variable after the loop, each store goes to the user's variable too. The
loop then only stores to that, and `last_values.py` sees to it that the right store wins:

    t = a($i) + 1               let $t = a($i) + 1
    b($i) = t * t               t = $t
                                b($i) = $t * $t
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from esharp.analysis.flow import DefiniteAssignment
from esharp.analysis.liveness import is_live_after
from esharp.elemental.builder import Builder
from esharp.elemental.loops.definitions import tidied
from esharp.elemental.loops.trips import Trips
from esharp.elemental.loops.uses import Route, Uses, with_copies
from esharp.ir import make
from esharp.ir.entities import Attribute, Category, Symbol
from esharp.ir.expressions import Designator
from esharp.ir.loops import Body, Declare, Step, Store
from esharp.ir.queries import INDIRECT, has_component, is_simple_type
from esharp.ir.statement_walk import expressions_of, variables_in
from esharp.ir.strings import declared_length
from esharp.ir.walk import targets_of, with_bodies


def with_private_scalars(b: Builder, trips: Trips) -> Trips:
    body = trips.loop.body
    uses = Uses(body, b.graph)
    scalars = [x for x in uses.stored_variables() if not any(each.rank for each in x)]
    copies = {route: copy for route in scalars if (copy := _copy_of(b, route))}
    renamed = with_copies(body, copies)
    carried = DefiniteAssignment(renamed).read_unset
    private = {route: copy for route, copy in copies.items() if copy not in carried}
    kept = {route: copy for route, copy in private.items() if is_needed_later(route, trips)}
    outputs = [route[0] for route in kept if len(route) == 1]
    for route in [x for x in kept if all(_only_stores(each.step, x) for each in uses.of(x))]:
        del private[route], kept[route]
    if len(private) < len(copies):
        renamed = with_copies(body, private)
    originals = {copy: _whole(uses, route) for route, copy in kept.items()}
    body = (*map(Declare, private.values()), *_written_through(renamed, originals))
    return trips.with_body(tidied(body, b.graph, outputs))


def is_needed_later(route: Route, trips: Trips) -> bool:
    """The header of the loop reads its bounds again, if the loop is in another."""
    root, statement = route[0], trips.statement
    if any(each.has(Attribute.POINTER) for each in route):
        return True
    return root in variables_in(*expressions_of(statement)) or is_live_after(root, [statement])


def _copy_of(b: Builder, route: Route) -> Symbol | None:
    variable = route[-1]
    if variable.has(Attribute.ALLOCATABLE | Attribute.POLYMORPHIC | Attribute.PROCEDURE):
        return None
    name, of = "_".join(each.name for each in route if not each.has(Attribute.VIEW)), variable.type
    if of.category is Category.CHARACTER:
        length = declared_length(variable)
        return None if length is None else make.generated(name, of, length=make.integer(length))
    if of.derived and not has_component(of, INDIRECT) and b.succeeds(lambda: b.check_copy(of)):
        return make.generated(name, of)
    return make.generated(name, of) if is_simple_type(of) else None


def _only_stores(step: Step, route: Route) -> bool:
    """Of a variable that is never read before it is set, and so not by its own store."""
    if not isinstance(step, Store) or step.target.substring:
        return False
    is_target = tuple(part.symbol for part in step.target.parts) == route
    return is_target and route[0] not in variables_in(step.value)


def _whole(uses: Uses, route: Route) -> Designator:
    return make.designator(uses.of(route)[0].place.parts[: len(route)])


def _written_through(body: Body, originals: Mapping[Symbol, Designator]) -> Body:
    steps: list[Step] = []
    for step in body:
        steps.append(with_bodies(step, lambda inner: _written_through(inner, originals)))
        for target in targets_of(step):
            if original := originals.get(target.root):
                place = replace(original, span=target.span)
                steps.append(Store(place, make.variable(target.root), origin=step.origin))
    return tuple(steps)
