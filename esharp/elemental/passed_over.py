"""Finds the array work that can be no site, so that `esharp explain` can still list it.

Such work stands where nothing can be put ahead of it, as in `allocate (a, source=b + c)`, or inside
an expression that is not understood, as in `s = sum(u)` for a `u` whose declaration was not read.
`sites.py` asks here about each statement in which it has found nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from esharp.elemental.calls import is_piece
from esharp.ir.expressions import Expr, Intrinsic, Opaque
from esharp.ir.intrinsics import LOCATIONS, SIGNATURES, Family
from esharp.ir.queries import is_constant, is_inquiry
from esharp.ir.statement_walk import other_operands
from esharp.ir.statements import Allocate, Assignment, Construct, IntrinsicCall, Statement
from esharp.ir.walk import children, descendants
from esharp.reasons import Reason, Refusal

_ASK_FOR_A_SHAPE = ("size", "shape", "lbound", "ubound")  # so gfortran may compute their argument


class PassedOver(NamedTuple):
    kind: str  # as a site's
    expression: Expr
    refusal: Refusal


def passed_over(statement: Statement, expressions: Sequence[Expr]) -> PassedOver | None:
    """`expressions` are those of the statement that might have held a site."""
    match statement:
        case Assignment(target=Opaque() as target, value=value):
            if _may_be_array(target) or _may_be_array(value):
                return PassedOver("assignment", target, _not_understood(target))
        case Construct(header=Opaque(is_array=True) as header):
            return PassedOver("do concurrent", header, _not_understood(header))
        case Allocate(values=Expr() as values) if _fills_an_array(statement, values):
            message = "gfortran fills the array from SOURCE=; allocate it, and then assign to it"
            return PassedOver("assignment", values, Refusal(Reason.UNSUPPORTED, message))
        case IntrinsicCall(name="mvbits"):
            for each in filter(_may_be_array, (*expressions, *statement.outputs)):
                message = "mvbits has no parallel code; assign the result of ibits and ior"
                return PassedOver("elemental call", each, Refusal(Reason.UNSUPPORTED, message))
    for root in (*expressions, *other_operands(statement)):
        if work := _work_in([root]):
            kind = "expression" if _may_be_array(work) else "reduction"
            return PassedOver(kind, work, _why(statement, root, work, root in expressions))
    return None


def _why(statement: Statement, root: Expr, work: Expr, is_in_reach: bool) -> Refusal:
    if doubt := next((each for each in descendants(root) if isinstance(each, Opaque)), None):
        return _not_understood(doubt)
    if isinstance(work, Intrinsic) and work.name == "transfer":
        return Refusal(Reason.UNSUPPORTED, "gfortran makes the array that transfer gives")
    place = "the argument of an inquiry" if is_in_reach else "this part of the statement"
    place = "a selector" if isinstance(statement, Construct) else place
    return Refusal(Reason.UNSUPPORTED, f"gfortran evaluates {place}; assign it to a variable first")


def _not_understood(doubt: Opaque) -> Refusal:
    return Refusal(Reason.NOT_UNDERSTOOD, doubt.why, doubt.cause)


def _fills_an_array(statement: Allocate, values: Expr) -> bool:
    return _may_be_array(values) or any(statement.bounds)


def _work_in(roots: Iterable[Expr]) -> Expr | None:
    """The first reduction or computed array, with a look inside what is not understood."""
    for expr in roots:
        inner = children(expr)
        if isinstance(expr, Opaque):
            family = _family(expr)
            is_computed = family in (Family.ELEMENTAL, Family.TRANSFORMATION)
            if family is Family.REDUCTION or (is_computed and _may_be_array(expr)):
                return expr
            inner = list(expr.operands)
        elif is_inquiry(expr):
            inner = inner[isinstance(expr, Intrinsic) and expr.name not in _ASK_FOR_A_SHAPE :]
        elif is_piece(expr) or (isinstance(expr, Intrinsic) and expr.rank):
            if is_constant(expr):
                continue
            return expr
        if found := _work_in(inner):
            return found
    return None


def _family(expr: Opaque) -> Family | None:
    """Of what it applies to its operands. An operator counts as elemental."""
    if expr.applies in SIGNATURES:
        return SIGNATURES[expr.applies].family
    return Family.ELEMENTAL if expr.applies else None


def _may_be_array(expr: Expr) -> bool:
    """By what can be seen. A name that nothing shows to be an array's counts as a scalar's."""
    if not isinstance(expr, Opaque):
        return expr.rank > 0
    match _family(expr):
        case None:
            return expr.is_array or expr.rank > 0
        case Family.ELEMENTAL:
            return any(map(_may_be_array, expr.operands))
        case Family.TRANSFORMATION:
            return expr.applies != "transfer" or any(map(_may_be_array, expr.operands[1:]))
    return expr.applies in LOCATIONS
