"""Outlines a loop: lists what its kernel takes from the host.

The input is the loop's `Evaluation`, and the output is a `KernelCall`. The loop

    parallel i = 1:size(a)
      a(i) = s * b(i)

takes the values `s` and `size(a)`, and the storage of `b` and of `a`, which it writes. A module
variable that the site cannot name is no argument. The kernel asks its module for a view of it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Category, Symbol, Type
from esharp.ir.expressions import Designator, Expr, Intrinsic
from esharp.ir.indices import Index
from esharp.ir.interface import Argument, KernelCall, Passing
from esharp.ir.layouts import is_contiguous
from esharp.ir.loops import Store
from esharp.ir.queries import is_object
from esharp.partition.evaluation import Evaluation, asks_existence, inquired


class Outline:
    """Starts with what the bodies read. An entry point then adds what it alone needs."""

    def __init__(
        self,
        evaluation: Evaluation,
        accessor_of: Callable[[Symbol], str],
        *,
        takes_values: bool = True,
    ) -> None:
        self.evaluation, self._accessor_of = evaluation, accessor_of
        self.values: dict[Expr, None] = {}
        self.storage: dict[Designator, None] = {}  # whole arrays and scalars, views among them
        self._arguments: dict[tuple[Expr, bool], Argument] = {}
        self._views: dict[Symbol, str] = {}
        for step in evaluation.steps:
            read = evaluation.of_step(step)
            self.add_operands(x for x in read if takes_values or not evaluation.is_host_value(x))
            if isinstance(step, Store) and not evaluation.is_local(step.target.root):
                later = step.target.parts[evaluation.host_parts(step.target) :]
                if not any(part.symbol.has(Attribute.POINTER) for part in later):
                    self._mark_written(evaluation.host_whole(step.target))

    def call(self, name: str) -> KernelCall:
        return KernelCall(name, tuple(self._arguments.values()), tuple(self._views.items()))

    def add_operands(self, evaluated: Iterable[Expr]) -> None:
        evaluation = self.evaluation
        for expr in evaluated:
            if evaluation.is_host_value(expr):
                self.add_value(_name_for(expr), expr)
            elif place := evaluation.place_read(expr):
                if not evaluation.is_local(place.root):
                    self._add_storage(evaluation.host_whole(place))
            elif subject := inquired(expr):
                if asks_existence(expr):
                    self._add_storage(subject)
                else:
                    self._add_view(subject.root)

    def add_factors(self, sums: Iterable[Index | None]) -> None:
        factors = (factor for each in sums if each for factor in each.factors())
        self.add_operands(self.evaluation.within(*factors))

    def add_value(self, wish: str, expr: Expr) -> None:
        parts = real_parts(expr)
        for part, suffix in zip(parts, ("_re", "_im") if parts[1:] else ("",), strict=True):
            self.values[part] = None
            self._add(wish + suffix, part, Passing.VALUE)

    def add_count(self, wish: str, expr: Expr) -> None:
        """An integer that the host works out, unless it is known now."""
        if integer_value(expr) is None:
            self.add_value(wish, expr)

    def add_result(self, variable: Designator) -> None:
        self._add(variable.root.name, variable, Passing.ADDRESS)
        self._mark_written(variable)

    def _add_storage(self, whole: Designator) -> None:
        self.storage[whole] = None
        symbol = whole.parts[-1].symbol
        if not self.evaluation.host_can_name(whole.root):
            self._add_view(symbol)
        else:
            passing = Passing.ADDRESS if is_contiguous(symbol) else Passing.DESCRIPTOR
            self._add(symbol.name, whole, Passing.CORNERS if is_object(symbol) else passing)

    def _add_view(self, variable: Symbol) -> None:
        if variable not in self._views:
            self._views[variable] = self._accessor_of(variable)

    def _add(self, wish: str, actual: Expr, passing: Passing) -> None:
        if (key := (actual, passing is Passing.VALUE)) in self._arguments:
            return
        taken = {each.name for each in self._arguments.values()}
        stem = name = ("my_" if wish.startswith("esharp") else "") + wish.replace("$", "_")
        copies = 1
        while name in taken:
            name = f"{stem}_{(copies := copies + 1)}"
        self._arguments[key] = Argument(name, actual, passing)

    def _mark_written(self, whole: Expr) -> None:
        if argument := self._arguments.get((whole, False)):
            self._arguments[whole, False] = replace(argument, is_written=True)


def real_parts(value: Expr) -> list[Expr]:
    """A complex value is passed as two reals."""
    if value.type.category is not Category.COMPLEX:
        return [value]
    part = Type(Category.REAL, value.type.kind)
    return [make.intrinsic(each, part, value) for each in ("real", "aimag")]


def _name_for(value: Expr) -> str:
    if isinstance(value, Designator):
        return "_".join(part.symbol.name for part in value.parts)
    if isinstance(value, Intrinsic) and (subject := inquired(value)):
        axis = integer_value(value.arguments[1]) if value.arguments[1:] else None
        return f"{subject.parts[-1].symbol.name}_{value.name}{axis or 1}"
    return "constant"
