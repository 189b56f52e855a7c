"""Finds the integers in a GPU kernel that the host can work out before the launch.

Such a value is *launch-invariant*. After `let m = n + 1`, the bound `2 * m` is one, as it
resolves to `2 * n + 2`. An element of an array never is: the host's copy of it may be stale.
"""

from __future__ import annotations

from esharp.ir.constants import integer_value
from esharp.ir.entities import Category
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Unary
from esharp.ir.indices import Index, index
from esharp.ir.loops import Let, ParallelLoop
from esharp.ir.queries import INDIRECT, is_named, is_plain_scalar, scalar_symbol
from esharp.ir.walk import all_steps, children, with_children
from esharp.partition.evaluation import Evaluation


class LaunchInvariants:
    def __init__(self, loop: ParallelLoop, evaluation: Evaluation, passed: set[Designator]) -> None:
        """`passed`: the arrays that the host passes to the kernel."""
        self._evaluation, self._host_can_name = evaluation, evaluation.host_can_name
        self._passed = passed
        self._values = {s.symbol: s.value for s in all_steps(loop.body) if isinstance(s, Let)}
        self._resolved: dict[Expr, Expr] = {}

    def resolved(self, value: Index | Expr) -> Index:
        """With the kernel's own constants replaced by what they stand for, where that helps."""
        return index(value).with_factors(self._factor)

    def _factor(self, factor: Expr) -> Expr:
        if factor not in self._resolved:
            symbol, result = scalar_symbol(factor), factor
            if symbol in self._values and factor.type.category is Category.INTEGER:
                value = self._values[symbol]
                if value.type.category is Category.INTEGER:
                    result = self.resolved(value).expr()
            elif isinstance(factor, Binary | Unary | Intrinsic):
                inner = with_children(factor, self._operand)
                result = inner if self.is_invariant(inner) else factor
            self._resolved[factor] = result
        return self._resolved[factor]

    def _operand(self, expr: Expr) -> Expr:
        is_index = expr.type.category is Category.INTEGER and not expr.rank
        return self.resolved(expr).expr() if is_index and integer_value(expr) is None else expr

    def are_invariant(self, *values: Index) -> bool:
        return all(self.is_invariant(factor) for each in values for factor in each.factors())

    def is_invariant(self, expr: Expr) -> bool:
        """Whether it is the same in every trip, and the host can evaluate it with no risk."""
        if expr.type.category is not Category.INTEGER:
            return False
        if integer_value(expr) is not None:
            return True
        if isinstance(expr, Designator):
            if self._evaluation.is_host_value(expr):  # as grid%n is, beside stores to grid%cells
                return True
            if expr.root in self._evaluation.changing or not is_named(expr, self._host_can_name):
                return is_plain_scalar(expr) and expr.root not in self._evaluation.changing
            return not any(part.symbol.rank or part.symbol.has(INDIRECT) for part in expr.parts)
        if isinstance(expr, Intrinsic) and expr.name in ("size", "lbound"):
            return self._has_known_bounds(children(expr)[0])
        if isinstance(expr, Binary) and expr.operator == "/":
            return bool(integer_value(expr.right)) and self.is_invariant(expr.left)
        is_arithmetic = (
            isinstance(expr, Unary)
            or (isinstance(expr, Binary) and expr.operator in ("+", "-", "*"))
            or (isinstance(expr, Intrinsic) and expr.name in ("max", "min", "int", "narrow"))
        )
        return is_arithmetic and all(map(self.is_invariant, children(expr)))

    def _has_known_bounds(self, array: Expr) -> bool:
        if not isinstance(array, Designator) or array.root in self._evaluation.own:
            return False
        if array in self._passed:
            return True
        before = [part.symbol for part in array.parts[:-1]]
        is_direct = not any(each.rank or each.has(INDIRECT) for each in before)
        return is_direct and (not before or is_named(array, self._host_can_name))
