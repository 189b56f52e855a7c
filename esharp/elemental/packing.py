"""Lowers PACK and UNPACK.

One loop saves the mask as bits, a second counts those of each run, and a third moves the elements.
That one goes from bit to bit, so that it spends nothing on an element that is not chosen.
"""

from __future__ import annotations

from collections.abc import Callable

from esharp.elemental.arrays import Array, Positions, positions_at
from esharp.elemental.builder import Builder
from esharp.elemental.reductions import Terms, fold
from esharp.ir import make
from esharp.ir.entities import INDEX, INTEGER
from esharp.ir.expressions import Designator, Expr, Intrinsic
from esharp.ir.indices import index, narrowed, offset, product
from esharp.ir.loops import Fold, Label, Leave, Region, Repeat, RunningSum
from esharp.ir.walk import children

_WORD = 32  # elements of a row, whose bits share an integer
_RUN = 32  # words that one thread takes in order
_NO_BITS, _ONE_BIT = (make.integer(each, INTEGER) for each in (0, 1))

# Given an element's positions, and how many true elements come before it, and itself.
Visit = Callable[[Positions, Expr], object]


def pack(b: Builder, call: Intrinsic) -> Array:
    source, mask, *vector = map(b.array, children(call))
    chosen = _selection(b, source.extents, mask)
    result = b.temporary(
        "packed", call.type, vector[0].extents if vector else [chosen.count], source.length
    )
    if vector:
        b.copy(result, vector[0])
    chosen.visit(lambda at, number: b.store(result.place([number]), source.at(at)))
    return result


def unpack(b: Builder, call: Intrinsic) -> Array:
    vector, mask, field = map(b.array, children(call))
    chosen = _selection(b, mask.extents, mask)
    result = b.temporary("unpacked", call.type, mask.extents, vector.length)
    b.copy(result, field)
    chosen.visit(lambda at, number: b.store(result.place(at), vector.at([number])))
    return result


def _selection(b: Builder, extents: Positions, mask: Array) -> _InOrder | _AsBits:
    """The true elements of a mask, numbered in array element order."""
    return (_InOrder if b.in_loop else _AsBits)(b, mask.mapped(extents, lambda at: at))


class _InOrder:
    def __init__(self, b: Builder, mask: Array) -> None:
        # Saved, because two passes must agree even where they would round differently.
        self._b, self._mask = b, mask if mask.is_place else b.materialised(mask, "mask")
        self.count = _sum(b, mask.extents, lambda at: _one_if(self._mask.at(at)))

    def visit(self, action: Visit) -> None:
        b, mask = self._b, self._mask
        number = b.variable("number", INDEX, make.ZERO)

        def take(at: Positions) -> None:
            b.store(number, (index(number) + 1).expr())
            action(at, number)

        b.loop(mask.extents, lambda at: b.when(mask.at(at), lambda: take(at)), in_order=True)


class _AsBits:
    def __init__(self, b: Builder, mask: Array) -> None:
        self._b, self._words = b, (_parts(mask.extents[0], _WORD), *mask.extents[1:])
        self._bits = b.temporary("bits", INTEGER, [product(self._words).expr()])
        b.loop(self._words, lambda word: self._save(mask, word))
        self._runs = _parts(self._bits.extents[0], _RUN)
        if index(self._runs).constant is None:
            # A variable keeps the runs out of the guard, which would take each to be full.
            self._runs = b.variable("runs", INDEX, self._runs)
        self._before = counts = b.temporary("counts", INDEX, [(index(self._runs) + 1).expr()])
        b.store(counts.place([make.ONE]), make.ZERO)
        b.loop([self._runs], lambda run: self._count(run[0]))
        assert isinstance(counts.stored, Designator)
        b.emit(RunningSum(counts.stored, counts.extents[0]))
        self.count = b.let("count", counts.at(counts.extents))

    def _save(self, mask: Array, word: Positions) -> None:
        skipped, size = _part(word[0], mask.extents[0], _WORD)

        def bit(at: Positions) -> Expr:
            is_chosen = mask.at([(index(skipped) + at[0]).expr(), *word[1:]])
            own = make.intrinsic("shiftl", INTEGER, _ONE_BIT, narrowed(index(at[0]) - 1, INTEGER))
            return make.merge(own, _NO_BITS, is_chosen)

        bits = fold(self._b, Fold.IOR, Terms(Array(INTEGER, (size,), bit)))
        self._b.store(self._bits.place([(offset(word, self._words) + 1).expr()]), bits)

    def _count(self, run: Expr) -> None:
        skipped, size = _part(run, self._bits.extents[0], _RUN)

        def ones(at: Positions) -> Expr:
            word = self._bits.at([(index(skipped) + at[0]).expr()])
            return make.convert(make.intrinsic("popcnt", INTEGER, word), INDEX)

        self._b.store(self._before.place([(index(run) + 1).expr()]), _sum(self._b, [size], ones))

    def visit(self, action: Visit) -> None:
        b = self._b

        def visit_run(run: Positions) -> None:
            skipped, size = _part(run[0], self._bits.extents[0], _RUN)
            number = b.variable("number", INDEX, self._before.at(run))

            def visit_word(at: Positions) -> None:
                before = (index(skipped) + at[0] - 1).expr()
                bits = b.variable("bits", INTEGER, self._bits.at([(index(before) + 1).expr()]))
                has_bits = make.compare(bits, "/=", _NO_BITS)
                b.when(has_bits, lambda: self._visit_bits(bits, before, number, action))

            b.loop([size], visit_word, in_order=True)

        b.loop([self._runs], visit_run)

    def _visit_bits(
        self, bits: Designator, before: Expr, number: Designator, action: Visit
    ) -> None:
        """`before` is the number of words before this one."""
        b, end = self._b, Label("word")
        word, *others = (b.let("at", each) for each in positions_at(before, self._words))

        def take_lowest() -> None:
            bit = make.convert(make.intrinsic("trailz", INTEGER, bits), INDEX)
            position = b.let("position", ((index(word) - 1) * _WORD + bit + 1).expr())
            b.store(number, (index(number) + 1).expr())
            action([position, *others], number)
            less = make.convert(make.binary("-", make.convert(bits, INDEX), make.ONE), INTEGER)
            b.store(bits, make.intrinsic("iand", INTEGER, bits, less))
            b.when(make.compare(bits, "==", _NO_BITS), lambda: b.emit(Leave(end)))

        b.emit(Region(end, (Repeat(b.collect(take_lowest), is_scalar=True),)))


def _one_if(condition: Expr) -> Expr:
    return make.merge(make.ONE, make.ZERO, condition)


def _sum(b: Builder, extents: Positions, term: Callable[[Positions], Expr]) -> Expr:
    return fold(b, Fold.SUM, Terms(Array(INDEX, tuple(extents), term)))


def _parts(count: Expr, size: int) -> Expr:
    return index(make.binary("/", (index(count) + size - 1).expr(), make.integer(size))).expr()


def _part(number: Expr, count: Expr, size: int) -> tuple[Expr, Expr]:
    """How many of `count` things lie before a part of this size, and how many in it."""
    skipped, most = (index(number) - 1) * size, min(index(count).constant or size, size)
    left = (index(count) - skipped).expr()
    return skipped.expr(), make.intrinsic("min", INDEX, left, make.integer(most))
