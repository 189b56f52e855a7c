"""The integers in a kernel that the host can work out before the launch."""

from __future__ import annotations

from esharp.emit_c.operands import Operands
from esharp.emit_cuda.accesses import DevicePlaces
from esharp.ir.constants import integer_value
from esharp.ir.entities import Category
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Unary
from esharp.ir.indices import Index, index
from esharp.ir.queries import INDIRECT, is_named, is_plain_scalar, scalar_symbol
from esharp.ir.walk import children, with_children


class Steady:
    def __init__(self, places: DevicePlaces, operands: Operands) -> None:
        self._places, self._host_can_name = places, operands.host_can_name
        self._resolved: dict[Expr, Expr] = {}

    def resolved(self, value: Index | Expr) -> Index:
        """With the kernel's own constants replaced by what they stand for, where that helps."""
        return index(value).with_factors(self._factor)

    def _factor(self, factor: Expr) -> Expr:
        if factor not in self._resolved:
            symbol, result = scalar_symbol(factor), factor
            if symbol in self._places.log.values and factor.type.category is Category.INTEGER:
                value = self._places.log.values[symbol]
                if value.type.category is Category.INTEGER:
                    result = self.resolved(value).expr()
            elif isinstance(factor, Binary | Unary | Intrinsic):
                inner = with_children(factor, self._operand)
                result = inner if self.is_steady(inner) else factor
            self._resolved[factor] = result
        return self._resolved[factor]

    def _operand(self, expr: Expr) -> Expr:
        is_index = expr.type.category is Category.INTEGER and not expr.rank
        return self.resolved(expr).expr() if is_index and integer_value(expr) is None else expr

    def all_steady(self, *values: Index) -> bool:
        return all(self.is_steady(factor) for each in values for factor in each.factors())

    def is_steady(self, expr: Expr) -> bool:
        """Whether it is the same in every trip, and the host can evaluate it with no risk."""
        if expr.type.category is not Category.INTEGER:
            return False
        if integer_value(expr) is not None:
            return True
        if isinstance(expr, Designator):
            if expr.root in self._places.changing or not is_named(expr, self._host_can_name):
                return is_plain_scalar(expr) and expr.root not in self._places.changing
            return not any(part.symbol.rank or part.symbol.has(INDIRECT) for part in expr.parts)
        if isinstance(expr, Intrinsic) and expr.name in ("size", "lbound"):
            return self._has_known_bounds(children(expr)[0])
        if isinstance(expr, Binary) and expr.operator == "/":
            return bool(integer_value(expr.right)) and self.is_steady(expr.left)
        is_arithmetic = (
            isinstance(expr, Unary)
            or (isinstance(expr, Binary) and expr.operator in ("+", "-", "*"))
            or (isinstance(expr, Intrinsic) and expr.name in ("max", "min", "int", "narrow"))
        )
        return is_arithmetic and all(map(self.is_steady, children(expr)))

    def _has_known_bounds(self, array: Expr) -> bool:
        if not isinstance(array, Designator) or array.root in self._places.own:
            return False
        if any(array == each.operand for each in self._places.log.accesses):
            return True
        before = [part.symbol for part in array.parts[:-1]]
        is_direct = not any(each.rank or each.has(INDIRECT) for each in before)
        return is_direct and (not before or is_named(array, self._host_can_name))
