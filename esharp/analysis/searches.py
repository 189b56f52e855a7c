"""Tells which loops are searches, which may stop at the trip that settles their total."""

from __future__ import annotations

from esharp.analysis.flow import escaping_leaves
from esharp.ir import make
from esharp.ir.expressions import Expr
from esharp.ir.loops import Accumulate, Body, Fold, Invoke
from esharp.ir.walk import accumulated_outside, all_steps, assigned_in, defined_in


def sought_by(body: Body) -> Accumulate | None:
    """The fold of a body that has no other effect, if one trip can settle it."""
    folds = accumulated_outside(body)
    if len(folds) != 1 or not (folds[0].is_first or folds[0].fold in (Fold.ANY, Fold.ALL)):
        return None
    if escaping_leaves(body) or any(isinstance(step, Invoke) for step in all_steps(body)):
        return None
    return folds[0] if assigned_in(body) <= defined_in(body) else None


def is_settled(search: Accumulate) -> Expr:
    total = make.variable(search.symbol)
    if search.is_first:
        return make.compare(total, "/=", make.fold_identity(search.fold, total.type))
    return total if search.fold is Fold.ANY else make.negated(total)
