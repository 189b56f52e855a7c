"""Decides whether a statement means the same in each order that gfortran may evaluate it in.

An inlined function runs ahead of the rest of its statement. If it stores to a variable, that is
safe only where nothing else in the statement can tell:

    x = 2 * draw(seed) + y          ! safe
    x = draw(seed) - draw(seed)     ! refused: either call may come first
    if (ok .and. draw(seed) > 0)    ! refused: gfortran may or may not make the call
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from esharp.analysis.effects import targets_of
from esharp.analysis.overlap import may_meet
from esharp.analysis.writes import passed_up
from esharp.elemental.builder import Builder
from esharp.elemental.calls import behind
from esharp.ir import make
from esharp.ir.entities import Attribute, Scope
from esharp.ir.expressions import Binary, Call, Designator, Expr, Intrinsic, Unary
from esharp.ir.intrinsics import Family
from esharp.ir.queries import family_of, is_simple_type
from esharp.ir.statement_walk import expressions_in, expressions_of, other_operands
from esharp.ir.statements import Assignment, Forall, If, Statement, Where
from esharp.ir.walk import children, descendants, outputs_of
from esharp.reasons import Reason, Refusal


def check_order(b: Builder, statement: Statement) -> None:
    """Of its own expressions, but not of those of the statements that it runs in their turn."""
    is_masked = isinstance(statement, Where | Forall)
    roots = expressions_in([statement]) if is_masked else expressions_of(statement)
    roots = [*roots, *other_operands(statement)]
    if not any(call.procedure.result for call in b.graph.impure_calls(*roots)):
        return
    if isinstance(statement, Assignment) and not statement.defined:
        if not statement.target.rank and is_simple_type(statement.target.type):
            roots = [*children(statement.target), statement.value]  # it is stored to last
    for group in [[each] for each in roots] if isinstance(statement, If) else [roots]:
        certain = set() if is_masked else {id(x) for each in group for x in _evaluated_once(each)}
        for call in b.graph.impure_calls(*group):
            if call.procedure.result and (written := list(_written(b, call))):
                _check_call(b, call, written, group, id(call) in certain)


def _check_call(
    b: Builder, call: Call, written: list[Designator | None], roots: list[Expr], is_certain: bool
) -> None:
    name = call.procedure.name
    for place in written:
        what = place.root.name if place else "what a pointer leads to"
        if not is_certain:
            message = f"{name} changes {what}, and gfortran decides how often it is called here"
            raise Refusal(Reason.IMPURE, f"{message}; call it in a statement of its own")
        for other in (x for each in roots for x in _beside(b, each, call)):
            if _meet(place, other):
                message = f"{name} changes {what}, which the rest of its statement uses"
                raise Refusal(Reason.IMPURE, f"{message}; call it in a statement of its own")


def _meet(first: Designator | None, second: Designator | None) -> bool:
    if first is None or second is None:
        known = first or second
        return known is None or may_meet(known, None)
    # A caller may pass one variable as two arguments, or pass what the function names itself.
    roots = first.root, second.root
    if first.type == second.type and any(each.has(Attribute.DUMMY) for each in roots):
        if all(x.has(Attribute.DUMMY | Attribute.COMMON) or _is_in_module(x.owner) for x in roots):
            return True
    return may_meet(first, second)


def _is_in_module(owner: Scope | None) -> bool:
    return owner is not None and owner.is_module


def _written(b: Builder, call: Call) -> Iterator[Designator | None]:
    """None stands for whatever pointers lead to."""
    calls = [replace(call, procedure=each) for each in targets_of(call.procedure)] or [call]
    for each in calls:
        effects = b.graph.effects(each.procedure)
        places = [*passed_up(each, effects.writes), *[None] * effects.writes_more]
        # What it calls through a dummy or a binding may change any argument, or any outer variable.
        targets = (b.graph.effects(x) for way in effects.stand_ins for x in targets_of(way))
        if any(x.writes or x.writes_more for x in targets):
            places += [*outputs_of(each), *map(make.variable, effects.outer_reads), None]
        yield from (behind(b, x) if isinstance(x, Designator) else None for x in places)


def _beside(b: Builder, expr: Expr, call: Call) -> Iterator[Designator | None]:
    """What the rest of an expression may touch, before the call or after it."""
    if expr is call:
        return
    holds_call = any(each is call for each in descendants(expr))
    if isinstance(expr, Designator):
        yield behind(b, expr)
    elif isinstance(expr, Call) and not holds_call:
        effects = b.graph.effects(expr.procedure)
        yield from (behind(b, make.variable(each)) for each in effects.outer_reads)
        yield from [None] * effects.follows_pointers
    for each in children(expr):
        yield from _beside(b, each, call)


def _evaluated_once(expr: Expr) -> Iterator[Expr]:
    yield expr
    is_strict = (
        isinstance(expr, Unary | Call)
        or (isinstance(expr, Designator) and not expr.rank)
        or (isinstance(expr, Binary) and expr.operator not in (".and.", ".or."))
        or (isinstance(expr, Intrinsic) and family_of(expr) is Family.ELEMENTAL)
    )
    is_merge = isinstance(expr, Intrinsic) and expr.name == "merge"
    if is_strict and not is_merge and not expr.rank:
        for each in children(expr):
            yield from _evaluated_once(each)
