"""Which operands the intrinsic operators take, and what they give."""

from __future__ import annotations

from esharp.ir.entities import Category, Type
from esharp.ir.expressions import Expr

NUMERIC = (Category.INTEGER, Category.REAL, Category.COMPLEX)  # each promotes to the next


def common_type(left: Type, right: Type) -> Type | None:
    """The type in which two intrinsic operands meet."""
    if left.category is right.category and left.kind:
        return left if left.kind >= right.kind else right
    if left.category not in NUMERIC or right.category not in NUMERIC:
        return None
    if left.category is Category.INTEGER:
        return right
    if right.category is Category.INTEGER:
        return left
    return Type(Category.COMPLEX, max(left.kind, right.kind))


def unary_type(operator: str, operand: Expr) -> Type | None:
    """None if this is not an intrinsic operation."""
    category = operand.type.category
    is_sign = operator in ("+", "-") and category in NUMERIC
    is_negation = operator == ".not." and category is Category.LOGICAL
    return operand.type if is_sign or is_negation or operator == "()" else None


def binary_type(operator: str, left: Expr, right: Expr, logical_kind: int) -> Type | None:
    """None if this is not an intrinsic operation."""
    truth = Type(Category.LOGICAL, logical_kind)
    common = common_type(left.type, right.type)
    if common is None or (left.rank and right.rank and left.rank != right.rank):
        return None
    if common.category is Category.LOGICAL:
        return common if operator in (".and.", ".or.", ".eqv.", ".neqv.") else None
    if common.category is Category.CHARACTER and left.type != right.type:
        return None
    if operator in ("==", "/="):
        return truth
    if operator in ("<", "<=", ">", ">="):
        return None if common.category is Category.COMPLEX else truth
    if common.category is Category.CHARACTER:
        return common if operator == "//" else None
    return common if operator in ("+", "-", "*", "/", "**") else None
