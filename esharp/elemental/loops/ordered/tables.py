"""The tables through which the parts of a split loop hand values on, and the walk of a batch."""

from __future__ import annotations

from esharp.elemental.arrays import positions_at
from esharp.ir import make
from esharp.ir.entities import DOUBLE, INDEX, Symbol, Type
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index, offset
from esharp.ir.loops import Body, Let, Loop, ParallelLoop
from esharp.ir.walk import all_expressions, replaced_in, sizes_declared_in, symbols_in


class Tables:
    def __init__(self, loop: ParallelLoop) -> None:
        self.loop, self.all = loop, list[Symbol]()
        self.first, self.last, self.trip, self.room = (
            make.variable(make.generated(each, INDEX)) for each in ("first", "last", "trip", "room")
        )
        self.idle_zero = make.variable(make.generated("idle_zero", DOUBLE))

    def new(self, name: str, of: Type, *, has_rows: bool = False) -> Designator:
        """It holds one value for each trip, or with `has_rows`, has room for many."""
        bounds = [(make.ONE, self.room)] * has_rows + [(self.first, self.last)]
        self.all.append(make.generated(f"{name}_of_trip", of, bounds))
        return make.variable(self.all[-1])

    def at(self, table: Designator, *row: Expr) -> Designator:
        return make.element(table, [*row, self.trip])

    def for_one_trip(self, body: Body) -> Body:
        """The steps in terms of the loop's own indices, along which lanes can then run."""
        before = offset(list(map(make.variable, self.loop.indices)), self.loop.extents)
        return replaced_in(body, {self.trip: (before + 1).expr()})

    def for_each_trip(self, body: Body) -> Body:
        used = symbols_in(*all_expressions(body)) | sizes_declared_in(body)
        positions = positions_at((index(self.trip) - 1).expr(), self.loop.extents)
        pairs = zip(self.loop.indices, positions, strict=True)
        lets = (Let(*each) for each in pairs if each[0] in used)
        return (Loop(self.trip.root, self.first, self.last, make.ONE, (*lets, *body)),)
