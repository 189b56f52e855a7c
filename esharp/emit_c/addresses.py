"""Prints the subscripts that move in even steps from lane to lane, and the uniform ones.

Such a subscript needs no vector: it is a first value and a step. `2 * i + k` starts at its value in
the first lane, and steps by 2. One that wraps round, as in CSHIFT, also gets a guard that no lane
crosses the end.
"""

from __future__ import annotations

from collections.abc import Callable

from esharp.analysis.uniformity import Uniformity
from esharp.emit_c.values import Binding, Computed, Operations, Value, computed, name
from esharp.ir.entities import INDEX, Symbol
from esharp.ir.expressions import Expr, Intrinsic
from esharp.ir.indices import Index, index, product
from esharp.ir.queries import scalar_symbol
from esharp.ir.walk import children, descendants
from esharp.records import frozen


@frozen
class Linear:
    """Lane l has first + l * step, while all of `guards` hold."""

    first: Index
    step: Index
    guards: tuple[str, ...] = ()


class Addresses:
    def __init__(self, ops: Operations, value: Callable[[Expr], Value]) -> None:
        self._ops, self._value = ops, value
        self.uniformity = Uniformity()
        self.lane_step = 1
        self.counters: dict[Symbol, str] = {}  # in 64 bits; of the lane index, for the first lane

    def varies(self, expr: Expr) -> bool:
        leaves = (each for each in descendants(expr) if isinstance(each, Computed))
        return self.uniformity.varies(expr) or any(each.value.is_varying for each in leaves)

    def linear(self, subscript: Index, lane: str = "") -> Linear:
        """With `lane`, `first` is the value in that lane."""
        first, step = index(0), index(0)
        guards: tuple[str, ...] = ()
        for multiple, factors in subscript.terms:
            uniform = product(each for each in factors if not self.varies(each)) * multiple
            moving = next((each for each in factors if self.varies(each)), None)
            if moving is None:
                first += uniform
                continue
            inner = self._linear_factor(moving, lane)
            first, step = first + uniform * inner.first, step + uniform * inner.step
            guards += inner.guards
        return Linear(first, step, guards)

    def _linear_factor(self, factor: Expr, lane: str) -> Linear:
        if not isinstance(factor, Intrinsic):
            assert self.uniformity.lane_index is not None
            first = _leaf(self.counters[self.uniformity.lane_index])
            return Linear(
                first + _leaf(lane) * self.lane_step if lane else first, index(self.lane_step)
            )
        inner = self.linear(index(children(factor)[0]), lane)
        start, period = self._kept(inner.first), self._kept(index(children(factor)[1]))
        if factor.name == "wrap":
            within = self._named("wrapped", f"{start} < {period} ? {start} : {start} - {period}")
        else:
            within = self._named("within", f"{start} % {period}")
        # The lanes must not cross the end of a period.
        last = self.text(_leaf(within) + inner.step * (self._ops.lanes - 1))
        guards = (*inner.guards, f"es_in_period({within}, {last}, {period})")
        if factor.name == "quotient":
            return Linear(_leaf(self._named("periods", f"{start} / {period}")), index(0), guards)
        return Linear(_leaf(within), inner.step, guards)

    def _kept(self, value: Index) -> str:
        text = self.text(value)
        return text if text.isidentifier() or text.isdigit() else self._named("at", text)

    def _named(self, wish: str, code: str) -> str:
        return self._ops.constant(wish, Value(INDEX, code)).code

    def text(self, uniform: Index) -> str:
        """In 64-bit arithmetic."""
        result = ""
        for multiple, factors in sorted(uniform.terms, key=lambda term: (not term[1], term[0] < 0)):
            operands = [self._factor(each) for each in factors]
            if abs(multiple) != 1 or not factors:
                operands.append(str(abs(multiple)))
            sign = (" + " if multiple > 0 else " - ") if result else "" if multiple > 0 else "-"
            result += sign + " * ".join(operands)
        return result or "0"

    def _factor(self, factor: Expr) -> str:
        if (symbol := scalar_symbol(factor)) in self.counters:
            return self.counters[symbol]
        return self._ops.convert(self._value(factor), INDEX).within(Binding.PREFIX)


def _leaf(code: str) -> Index:
    return index(computed(name(INDEX, code)))
