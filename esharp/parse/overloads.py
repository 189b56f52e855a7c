"""Matches actual arguments to dummies, and picks a specific procedure from a generic."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto

from esharp.ir.entities import (
    UNKNOWN,
    Attribute,
    Generic,
    Procedure,
    Scope,
    Symbol,
    UnknownName,
)
from esharp.ir.expressions import Expr, Opaque, ProcedureName
from esharp.parse.environment import Environment

Actual = tuple[str | None, Expr]  # an argument, and its keyword


class Fit(Enum):
    NO = auto()
    UNSURE = auto()
    YES = auto()


def arrange(keywords: Sequence[str], actuals: Sequence[Actual]) -> list[Expr | None] | None:
    """The arguments in the order of `keywords`; None if they do not go there."""
    arranged: list[Expr | None] = [None] * len(keywords)
    for position, (keyword, value) in enumerate(actuals):
        if keyword is not None:
            position = keywords.index(keyword) if keyword in keywords else len(keywords)
        if position >= len(keywords) or arranged[position] is not None:
            return None
        arranged[position] = value
    return arranged


def choose_specific(env: Environment, name: str, actuals: Sequence[Actual]) -> Procedure | Fit:
    """The procedure that a generic name or operator calls; Fit.NO if surely none fits."""
    generic = env.scope.lookup(name)
    if not isinstance(generic, Generic):
        return Fit.UNSURE if isinstance(generic, UnknownName) else Fit.NO
    shapes = tuple(
        (keyword, value if isinstance(value, ProcedureName) else value.type, value.rank)
        for keyword, value in actuals
    )
    key = (generic, len(generic.specifics), shapes)  # it grows while its scope is read
    choice = env.world.choices.get(key) or _best_specific(env, name, generic, actuals)
    if isinstance(choice, Procedure):
        env.world.choices[key] = choice
    return choice


def sole_subroutine(generic: Generic, actuals: Sequence[Actual]) -> Procedure | Fit:
    """gfortran accepts the call, so if just one specific may fit, it does."""
    left = [each for each in generic.specifics if fit(each, actuals) is not Fit.NO]
    is_sure = generic.is_complete and len(left) == 1 and not left[0].is_elemental
    return left[0] if is_sure else Fit.UNSURE


def _best_specific(
    env: Environment, name: str, generic: Generic, actuals: Sequence[Actual]
) -> Procedure | Fit:
    fits = {
        specific: Fit.UNSURE if specific in env.world.unready else fit(specific, actuals)
        for specific in generic.specifics
    }
    matches = [specific for specific, how in fits.items() if how is Fit.YES]
    # A match here wins over the host's. Within one scope, an elemental one comes last.
    from_host = _host_specifics(env.scope, name)
    nearest = [specific for specific in matches if specific not in from_host] or matches
    best = [specific for specific in nearest if not specific.is_elemental] or nearest
    is_unbeatable = best and best[0] not in from_host and not best[0].is_elemental
    if not is_unbeatable and (Fit.UNSURE in fits.values() or not generic.is_complete):
        return Fit.UNSURE
    if not best:
        return Fit.NO
    return best[0] if len(best) == 1 else Fit.UNSURE


def _host_specifics(scope: Scope, name: str) -> list[Procedure]:
    while name not in scope.names and scope.parent:
        scope = scope.parent
    outer = scope.parent.lookup(name) if scope.parent else None
    return outer.specifics if isinstance(outer, Generic) else []


def fit(procedure: Procedure, actuals: Sequence[Actual]) -> Fit:
    if not procedure.has_interface:
        return Fit.UNSURE
    arranged = arrange([dummy.name for dummy in procedure.dummies], actuals)
    if arranged is None:
        return Fit.NO
    fits = {
        _argument_fit(dummy, actual, procedure.is_elemental)
        for dummy, actual in zip(procedure.dummies, arranged, strict=True)
    }
    if procedure.is_elemental:
        ranks = {actual.rank for _, actual in actuals if not isinstance(actual, Opaque)}
        if len(ranks - {0}) > 1:
            return Fit.NO
    return next((how for how in (Fit.NO, Fit.UNSURE) if how in fits), Fit.YES)


def _procedure_fit(dummy: Symbol, given: Procedure) -> Fit:
    """A generic tells procedures apart only by their results."""
    wanted = dummy.owner.names.get(dummy.name) if dummy.owner else None
    if not isinstance(wanted, Procedure):
        return Fit.UNSURE if dummy.type == UNKNOWN else Fit.NO
    results = [x.result and (x.result.type, x.result.rank) for x in (wanted, given)]
    is_known = wanted.has_interface and given.has_interface
    if not is_known or any(each and each[0] == UNKNOWN for each in results):
        return Fit.UNSURE
    return Fit.YES if results[0] == results[1] else Fit.NO


def _argument_fit(dummy: Symbol, actual: Expr | None, is_elemental: bool) -> Fit:
    if actual is None:
        if dummy.has(Attribute.OPTIONAL):
            return Fit.YES
        return Fit.UNSURE if dummy.type == UNKNOWN else Fit.NO
    if isinstance(actual, ProcedureName):
        return _procedure_fit(dummy, actual.procedure)
    if UNKNOWN in (dummy.type, actual.type):
        return Fit.UNSURE
    if dummy.rank != actual.rank and not is_elemental:
        return Fit.NO
    if dummy.type == actual.type:
        return Fit.YES
    wanted, given = dummy.type.derived, actual.type.derived
    if wanted is None or given is None:
        return Fit.NO
    if dummy.has(Attribute.POLYMORPHIC) and wanted in given.ancestry():
        return Fit.YES
    # Two definitions of a SEQUENCE or BIND(C) type are the same type.
    return Fit.UNSURE if wanted.name == given.name else Fit.NO
