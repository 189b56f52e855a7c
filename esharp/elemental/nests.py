"""The trips of the FORALLs around a statement, when each statement needs loops of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from esharp.elemental.arrays import Array, Positions
from esharp.elemental.builder import Builder
from esharp.ir import make
from esharp.ir.entities import INDEX, Type
from esharp.ir.expressions import Expr
from esharp.ir.loops import Accumulate, Fold
from esharp.ir.walk import defined_in, symbols_in
from esharp.records import frozen

Trip = Callable[[Positions], object]
Result = TypeVar("Result")


@frozen
class Nest:
    box: tuple[Expr, ...]  # extents that hold every trip
    run: Callable[[Trip], object]  # emits the loops, with the indices bound in their body

    def prepared(self, prepare: Callable[[], Result]) -> Callable[[], Result]:
        """What a trip needs: found anew in each, or outside any FORALL once and now."""
        if self.box:
            return prepare
        result = prepare()
        return lambda: result

    def saved(self, b: Builder, name: str, of: Type, value: Callable[[], Expr]) -> Array:
        table = b.temporary(name, of, self.box)
        self.run(lambda trip: b.store(table.place(trip), value()))
        return table

    def largest(self, b: Builder, extents: Callable[[Positions], Sequence[Expr]]) -> list[Expr]:
        """Extents that are enough for every trip."""
        sample: list[Expr] = []
        steps = b.collect(lambda: self.run(lambda trip: sample.extend(extents(trip))))
        if defined_in(steps).isdisjoint(symbols_in(*sample)):
            return sample
        mosts = [b.variable("most", INDEX, make.ZERO) for _ in sample]

        def measure(trip: Positions) -> None:
            for most, extent in zip(mosts, extents(trip), strict=True):
                b.emit(Accumulate(most.root, Fold.MAX, make.convert(extent, INDEX)))

        self.run(measure)
        return list(mosts)


NO_FORALL = Nest((), lambda trip: trip(()))
