"""Finds what a type-bound call, operator or assignment calls.

The object's declared type gives the binding, and for a generic the other arguments choose among
its bindings. If the object is not polymorphic, that settles the procedure. Otherwise the call gets
a stand-in, which has the binding's interface and no body, and `elemental/dispatch.py` later tests
the dynamic type. A procedure pointer component always gets a stand-in.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from esharp.ir.entities import Binding, DerivedType, Indirection, Procedure
from esharp.ir.expressions import Designator, Expr
from esharp.ir.queries import is_polymorphic
from esharp.parse.environment import Environment, World
from esharp.parse.overloads import Actual, Fit, arrange, fit
from esharp.records import frozen


@frozen
class Member:
    """A binding or a pointer component, with the arguments of one call of it."""

    name: str
    procedure: Procedure
    actuals: Sequence[Actual]  # the passed object among them
    passed: int | None  # the position of that object among the dummies


def has_member(derived: DerivedType | None, name: str) -> bool:
    tables = (derived.bindings, derived.generics, derived.pointers) if derived else ()
    return any(name in each for each in tables)


def choose_member(
    env: Environment, holder: Designator, name: str, actuals: Sequence[Actual]
) -> Member | None:
    """For `holder%name(actuals)`. gfortran accepts it, so if just one binding may fit, it does."""
    derived = holder.type.derived
    assert derived is not None
    fits: list[tuple[Member, Fit]] = []
    for specific in dict.fromkeys(derived.generics.get(name, (name,))):
        binding = derived.pointers.get(specific) or derived.bindings.get(specific)
        if binding is None or not _is_known(binding, env.world):
            return None
        if member := _with_object(env.world, holder, specific, binding, actuals):
            fits.append((member, fit(member.procedure, member.actuals)))
    left = [each for each in fits if each[1] is not Fit.NO or name not in derived.generics]
    found = left[0][0] if len(left) == 1 else _best(left)
    return found if isinstance(found, Member) else None


def choose_operator(env: Environment, generic: str, operands: Sequence[Expr]) -> Member | Fit:
    """For `operator(+)` or `assignment(=)`. Fit.NO if surely no operand's type binds it."""
    fits: list[tuple[Member, Fit]] = []
    for position, operand in enumerate(operands):
        derived = operand.type.derived
        others = [(None, each) for n, each in enumerate(operands) if n != position]
        for specific in dict.fromkeys(derived.generics.get(generic, ())) if derived else ():
            binding = derived.bindings.get(specific) if derived else None
            if binding is None or not _is_known(binding, env.world):
                return Fit.UNSURE
            member = _with_object(env.world, operand, specific, binding, others)
            if member and member.passed == position:
                fits.append((member, fit(member.procedure, member.actuals)))
    return _best(fits)


def _is_known(binding: Binding, world: World) -> bool:
    procedure = binding.procedure
    return procedure is not None and procedure.has_interface and procedure not in world.unready


def _best(fits: Sequence[tuple[Member, Fit]]) -> Member | Fit:
    """An elemental procedure comes last."""
    matches = [member for member, how in fits if how is Fit.YES]
    best = [each for each in matches if not each.procedure.is_elemental] or matches
    is_unbeatable = best and not best[0].procedure.is_elemental
    if len(best) > 1 or (not is_unbeatable and any(how is Fit.UNSURE for _, how in fits)):
        return Fit.UNSURE
    return best[0] if best else Fit.NO


def _with_object(
    world: World, holder: Expr, name: str, binding: Binding, actuals: Sequence[Actual]
) -> Member | None:
    assert binding.procedure is not None and holder.type.derived is not None
    procedure = binding.procedure
    if binding.pointer or (is_polymorphic(holder) and binding.may_be_overridden):
        procedure = _stand_in(world, holder.type.derived, name, binding)
    keywords = [each.name for each in procedure.dummies]
    if binding.passes is None:
        return Member(name, procedure, actuals, None)
    if not keywords or (binding.passes and binding.passes not in keywords):
        return None
    position = keywords.index(binding.passes) if binding.passes else 0
    values = arrange(keywords[:position] + keywords[position + 1 :], actuals)
    if values is None:
        return None
    values.insert(position, holder)
    given = [(keyword, x) for keyword, x in zip(keywords, values, strict=True) if x is not None]
    return Member(name, procedure, given, position)


def _stand_in(world: World, declared: DerivedType, name: str, binding: Binding) -> Procedure:
    assert binding.procedure is not None
    if (declared, name) not in world.stand_ins:
        way = Indirection(binding.pointer, declared, name)
        procedure = replace(
            binding.procedure,
            name=f"{declared.name}%{name}",
            scope=None,
            is_abstract=False,
            indirection=way,
        )
        world.stand_ins[declared, name] = procedure
        world.indirect.append(procedure)
    return world.stand_ins[declared, name]


def list_targets(world: World) -> None:
    """Once all is read, gives each stand-in the procedures in view that it may stand for."""
    by_signature: dict[object, list[Procedure]] = {}
    for each in world.pointed_at:
        if each.indirection is None and each.definition is None:
            by_signature.setdefault(_signature(each), []).append(each)
    for procedure in world.indirect:
        way = procedure.indirection
        assert way is not None
        if way.variable or way.declared is None:
            alike = by_signature.get(_signature(procedure), [])
            way.targets = [each for each in alike if each.is_pure or not procedure.is_pure]
        else:
            bound = (each.bindings[way.binding].procedure for each in way.declared.dynamic_types())
            way.targets = list(dict.fromkeys(filter(None, bound)))


def _signature(procedure: Procedure) -> object:
    variables = (*procedure.dummies, procedure.result)
    return tuple(each and (each.type, each.rank) for each in variables)
