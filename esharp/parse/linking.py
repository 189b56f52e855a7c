"""Gives each external or separate module procedure the body that the linker would give it.

A call names an interface, or with none a bare name. Once all statements are read, that takes over
the scope and the dummies of its body. An external's caller and body are compiled in ignorance of
each other, so they are joined only if they agree on every argument.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from esharp.ir.entities import UNKNOWN, Attribute, Procedure, Scope, Symbol
from esharp.ir.implicit_calls import CALLING_CONVENTION, fits
from esharp.parse.environment import Environment, World


def link_separate_bodies(bodies: Iterable[Environment]) -> None:
    """Each is a MODULE PROCEDURE, or has the prefix MODULE. Its interface is in an ancestor."""
    for env in bodies:
        body, host = env.scope.procedure, env.host
        while body and host:
            interface = host.procedures.get(body.name)
            if interface and interface.scope is None and interface.link_name == body.link_name:
                _join(interface, body)
            host = host.host


def link_external_bodies(world: World, units: Sequence[Scope]) -> None:
    bodies = {x.procedure.link_name: x.procedure for x in units if x.procedure}
    bodies.pop("", None)
    for interface in world.external_interfaces:
        body = bodies.get(interface.link_name)
        is_plain = not (interface.indirection or interface.is_bound_to_c)
        if body and is_plain and interface.has_interface and _outward(body) == _outward(interface):
            _join(interface, body)
    for procedure, calls in world.implicit_calls.items():
        body = bodies.get(procedure.link_name)
        if body and not procedure.indirection and all(fits(each, body) for each in calls):
            _join(procedure, body)
    for procedure in world.pointed_at:
        body = bodies.get(procedure.link_name)
        is_only_named = not procedure.has_interface and procedure not in world.implicit_calls
        if body and is_only_named and not procedure.indirection:
            _join(procedure, body)


def list_targets_with_no_interface(world: World) -> None:
    """A dummy that is only declared EXTERNAL may stand for any body that its calls fit."""
    bodies = {x.scope: x for x in world.pointed_at if x.scope and x.definition is None}
    for procedure in (each for each in world.indirect if not each.has_interface):
        assert procedure.indirection is not None
        calls = world.implicit_calls.get(procedure, [])
        fitting = (each for each in bodies.values() if all(fits(call, each) for call in calls))
        procedure.indirection.targets = list(fitting)


def _join(named: Procedure, body: Procedure) -> None:
    if body.scope and body.has_interface:
        named.scope, named.dummies, named.result = body.scope, body.dummies, body.result
        # An interface may call it pure only to let it print from pure code.
        named.is_pure, named.is_recursive = body.is_pure, body.is_recursive


def _outward(procedure: Procedure) -> list[object]:
    """What a caller relies on."""
    dummies, result = procedure.dummies, procedure.result or Symbol("", UNKNOWN)
    has_keywords = any(each.has(Attribute.OPTIONAL) for each in dummies)  # in calls that we print
    return [
        procedure.is_elemental,
        [each.name for each in dummies if has_keywords],
        [(x.type, x.rank, x.shape, x.attributes & CALLING_CONVENTION) for x in (*dummies, result)],
    ]
