"""Lowers pack and unpack: count the true elements of each run, sum the counts, and then move."""

from __future__ import annotations

from collections.abc import Callable

from esharp.elemental.arrays import Array, Positions
from esharp.elemental.builder import Builder
from esharp.elemental.reductions import Terms, fold
from esharp.ir import make
from esharp.ir.entities import INDEX
from esharp.ir.expressions import Designator, Expr, Intrinsic
from esharp.ir.indices import index, offset, product
from esharp.ir.loops import Fold, RunningSum
from esharp.ir.walk import children

_RUN = 1024  # elements of a row that one thread takes in order

# Given an element's positions, and how many true elements come before it, and itself.
Visit = Callable[[Positions, Expr], object]


def pack(b: Builder, call: Intrinsic) -> Array:
    source, mask, *vector = map(b.array, children(call))
    chosen = _Selection(b, source.extents, mask)
    result = b.temporary(
        "packed", call.type, vector[0].extents if vector else [chosen.count], source.length
    )
    if vector:
        b.copy(result, vector[0])
    chosen.visit(lambda at, number: b.store(result.place([number]), source.at(at)))
    return result


def unpack(b: Builder, call: Intrinsic) -> Array:
    vector, mask, field = map(b.array, children(call))
    chosen = _Selection(b, mask.extents, mask)
    result = b.temporary("unpacked", call.type, mask.extents, vector.length)
    b.copy(result, field)
    chosen.visit(lambda at, number: b.store(result.place(at), vector.at([number])))
    return result


class _Selection:
    """The true elements of a mask, numbered in array element order."""

    def __init__(self, b: Builder, extents: tuple[Expr, ...], mask: Array) -> None:
        self._b, self._extents = b, extents
        # Saved, because two passes must agree even where they would round differently.
        self._mask = mask if mask.is_place or not mask.rank else b.materialised(mask, "mask")
        if b.in_loop:
            self.count: Expr = self._count(self._mask.mapped(extents, lambda at: at))
            return
        rounded_up = (index(extents[0]) + _RUN - 1).expr()
        runs = index(make.binary("/", rounded_up, make.integer(_RUN))).expr()
        self._runs = (runs, *extents[1:])
        total = (product(self._runs) + 1).expr()
        self._before = counts = b.temporary("counts", INDEX, [total])
        b.store(counts.place([make.ONE]), make.ZERO)

        def count_run(run: Positions) -> None:
            size, element = self._run(run)
            b.store(self._slot(run, 2), self._count(self._mask.mapped([size], element)))

        b.loop(self._runs, count_run)
        assert isinstance(counts.stored, Designator)
        b.emit(RunningSum(counts.stored, counts.extents[0]))
        self.count = b.let("count", counts.at(counts.extents))

    def visit(self, action: Visit) -> None:
        def visit_run(run: Positions) -> None:
            size, element = self._run(run)
            self._in_order([size], element, self._slot(run, 1), action)

        if self._b.in_loop:
            self._in_order(self._extents, lambda at: at, make.ZERO, action)
        else:
            self._b.loop(self._runs, visit_run)

    def _count(self, mask: Array) -> Expr:
        ones = Array(INDEX, mask.extents, lambda at: make.merge(make.ONE, make.ZERO, mask.at(at)))
        return fold(self._b, Fold.SUM, Terms(ones))

    def _slot(self, run: Positions, first: int) -> Designator:
        return self._before.place([(offset(run, self._runs) + first).expr()])

    def _run(self, run: Positions) -> tuple[Expr, Callable[[Positions], Positions]]:
        skipped = (index(run[0]) - 1) * _RUN
        left = (index(self._extents[0]) - skipped).expr()
        size = make.intrinsic("min", INDEX, left, make.integer(_RUN))
        return size, lambda at: [(skipped + at[0]).expr(), *run[1:]]

    def _in_order(
        self,
        extents: Positions,
        element: Callable[[Positions], Positions],
        before: Expr,
        action: Visit,
    ) -> None:
        b = self._b
        number = b.variable("number", INDEX, before)

        def take(at: Positions) -> None:
            b.store(number, (index(number) + 1).expr())
            action(element(at), number)

        b.loop(
            extents, lambda at: b.when(self._mask.at(element(at)), lambda: take(at)), in_order=True
        )
