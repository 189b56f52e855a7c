"""Gives each trip its own copy of the scalars that it sets before it reads them.

If anything may read such a variable after the loop, each store goes to the user's variable too. The
loop then only stores to that, and `last_values.py` sees to it that the right store wins:

    t = a($i) + 1               let $t = a($i) + 1
    b($i) = t * t               t = $t
                                b($i) = $t * $t
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from esharp.analysis.flow import DefiniteAssignment
from esharp.analysis.liveness import is_live_after
from esharp.elemental.builder import Builder
from esharp.elemental.loops.definitions import tidied
from esharp.elemental.loops.trips import Trips
from esharp.elemental.loops.uses import Uses, uses_of, with_copies
from esharp.ir import make
from esharp.ir.entities import Attribute, Symbol
from esharp.ir.expressions import Designator
from esharp.ir.loops import Body, Declare, Route, Step, Store
from esharp.ir.queries import INDIRECT, has_component, is_object, is_simple_type
from esharp.ir.statement_walk import expressions_of, variables_in
from esharp.ir.statements import Do
from esharp.ir.strings import declared_length, is_string
from esharp.ir.walk import targets_of, with_bodies


def with_private_scalars(b: Builder, trips: Trips, read_again: Collection[Symbol] = ()) -> Trips:
    """`read_again`: the steps before the loop read these, when it runs the next time."""
    body = trips.loop.body
    uses = uses_of(body, b.graph)
    scalars = [x for x in uses.stored_variables() if not any(each.rank for each in x)]
    copies = {x: scalar_like(x[-1], name_of(x)) for x in scalars if may_be_copied(x[-1])}
    renamed = with_copies(body, copies)
    carried = DefiniteAssignment(renamed).read_unset
    private = {route: copy for route, copy in copies.items() if copy not in carried}
    kept = {
        route: copy
        for route, copy in private.items()
        if route[0] in read_again or is_needed_later(route, trips)
    }
    outputs = [route[0] for route in kept if len(route) == 1]
    for route in [x for x in kept if all(_only_stores(each.step, x) for each in uses.of(x))]:
        del private[route], kept[route]
    if len(private) < len(copies):
        renamed = with_copies(body, private)
    originals = {copy: _whole(uses, route) for route, copy in kept.items()}
    body = (*map(Declare, private.values()), *written_through(renamed, originals))
    return trips.with_body(tidied(body, b.graph, outputs))


def is_needed_later(route: Route, trips: Trips, fills: Callable[[Do], bool] | None = None) -> bool:
    """The header of the loop reads its bounds again, if the loop is in another."""
    root, statement = route[0], trips.statement
    if root in trips.read_on_leaving or any(each.has(Attribute.POINTER) for each in route):
        return True
    return root in variables_in(*expressions_of(statement)) or is_live_after(
        root, [statement], fills
    )


def may_be_copied(scalar: Symbol) -> bool:
    """Whether a variable of ours can stand in for it, with no call of the user's procedures."""
    if scalar.has(Attribute.ALLOCATABLE | Attribute.POLYMORPHIC | Attribute.PROCEDURE):
        return False
    if scalar.type.derived:
        return not is_object(scalar) and not has_component(scalar.type, INDIRECT)
    return is_simple_type(scalar.type) or (is_string(scalar) and bool(declared_length(scalar)))


def scalar_like(scalar: Symbol, name: str) -> Symbol:
    length = declared_length(scalar) if is_string(scalar) else None
    return make.generated(name, scalar.type, length=make.integer(length) if length else None)


def name_of(route: Route) -> str:
    return "_".join(each.name for each in route if not each.has(Attribute.VIEW))


def _only_stores(step: Step, route: Route) -> bool:
    """Of a variable that is never read before it is set, and so not by its own store."""
    if not isinstance(step, Store) or step.target.substring:
        return False
    is_target = tuple(part.symbol for part in step.target.parts) == route
    return is_target and route[0] not in variables_in(step.value)


def _whole(uses: Uses, route: Route) -> Designator:
    return make.designator(uses.of(route)[0].place.parts[: len(route)])


def written_through(body: Body, originals: Mapping[Symbol, Designator]) -> Body:
    steps: list[Step] = []
    for step in body:
        steps.append(with_bodies(step, lambda inner: written_through(inner, originals)))
        for target in targets_of(step):
            if original := originals.get(target.root):
                place = replace(original, span=target.span)
                steps.append(Store(place, make.variable(target.root), origin=step.origin))
    return tuple(steps)
