"""Lowers the search of FINDLOC, which ends at the first match as gfortran's does.

A parallel loop cannot stop early. So a large array is searched in three stages of growing size, and
a stage runs only if those before it have found nothing. Each takes the least number of a matching
element. With BACK, the stages start from the end, and the numbers are negated.

The numbers have 32 bits, since 64 would halve the lanes of a search among default reals. An array
that is too large for that skips the stages, and has one loop of its own.
"""

from __future__ import annotations

from functools import partial
from itertools import pairwise

from esharp.elemental.arrays import Array, Positions
from esharp.elemental.builder import Builder
from esharp.ir import make
from esharp.ir.entities import INDEX, INTEGER, Type
from esharp.ir.expressions import Designator, Expr, Literal
from esharp.ir.indices import Index, index, narrowed, offset, product
from esharp.ir.loops import Accumulate, Fold, Label, Leave, Region, When

_FIRST_STAGE = 2048  # elements of a vector
_GROWTH = 8
_VAST = 2**31 - 1  # elements; as a 32-bit number, it stands for no match


class LeastNumber:
    """Finds the first or the last of the elements that a loop offers, in any order."""

    def __init__(self, b: Builder, is_back: Expr, of: Type = INDEX) -> None:
        self._b, self._is_back = b, is_back
        self._none = make.fold_identity(Fold.MIN, of)
        self._least = b.variable("first", of, self._none)

    def offer(self, condition: Expr, number: Index, *, is_rare: bool = False) -> None:
        backward, forward = (narrowed(each, self._least.type) for each in (number * -1, number))
        if isinstance(self._is_back, Literal):
            key = backward if self._is_back.value else forward
        else:
            key = make.merge(backward, forward, self._is_back)
        take = Accumulate(self._least.root, Fold.MIN, key)
        if isinstance(condition, Literal):
            self._b.when(condition, lambda: self._b.emit(take))
        else:
            self._b.emit(When(condition, (take,), is_rare=is_rare))

    @property
    def is_missing(self) -> Expr:
        return make.compare(self._least, "==", self._none)

    def found(self) -> Designator:
        """Its number, or 0."""
        number = make.intrinsic("abs", INDEX, make.convert(self._least, INDEX))
        return self._b.let("found", make.merge(make.ZERO, number, self.is_missing))


def in_stages(b: Builder, matches: Array, is_back: Expr) -> Expr:
    """The number of the first or last true element, or 0. The stages cut the last axis."""
    size, last = product(matches.extents), matches.extents[-1]
    if b.in_loop or (size.constant is not None and size.constant >= _VAST):
        least = LeastNumber(b, is_back)
        _search(b, matches, least, make.ZERO, last)
        return least.found()
    if size.constant is not None:
        return _staged(b, matches, is_back, last)
    is_vast = make.compare(size.expr(), ">=", make.integer(_VAST))
    count = b.let("count", make.merge(index(last).expr(), make.ZERO, is_vast))
    in_usual = _staged(b, matches, is_back, (index(last) - count).expr())
    least = LeastNumber(b, is_back)
    steps = b.collect(lambda: _search(b, matches, least, make.ZERO, count))
    b.emit(When(make.compare(count, ">", make.ZERO), steps, is_rare=True))
    return b.let("found", (index(in_usual) + least.found()).expr())


def _staged(b: Builder, matches: Array, is_back: Expr, last: Expr) -> Expr:
    """`last` is the extent of the last axis, or 0 to search nothing."""
    least, size = LeastNumber(b, is_back, INTEGER), product(matches.extents).constant
    stage = partial(_search, b, matches, least)
    if size is not None and size <= _FIRST_STAGE * _GROWTH:
        stage(make.ZERO, last)
        return least.found()
    first: Expr
    if len(matches.extents) > 1:
        first = make.binary("/", (index(last) + _GROWTH**2 - 1).expr(), make.integer(_GROWTH**2))
    else:
        first = make.intrinsic("min", INDEX, last, make.integer(_FIRST_STAGE))
    first_end = b.let("end", first)
    share = make.binary("/", index(last).expr(), make.integer(_GROWTH))
    second_end = b.let("end", make.intrinsic("max", INDEX, first_end, share))
    for start, end in pairwise([make.ZERO, first_end, second_end, last]):
        # Variables make the stages twins, which share one kernel.
        skipped = b.let("skipped", _either(is_back, index(last) - end, index(start)).expr())
        count = b.let("count", (index(end) - start).expr())
        goes_on = make.all_of([least.is_missing, make.compare(count, ">", make.ZERO)])
        b.when(goes_on if start != make.ZERO else make.TRUE, partial(stage, skipped, count))
    return least.found()


def _search(b: Builder, matches: Array, least: LeastNumber, skipped: Expr, count: Expr) -> None:
    """One loop, over a part of the last axis."""
    is_rare = not b.in_loop  # if matches are common, the first stage is the only one

    def one(at: Positions) -> None:
        at = [*at[:-1], (index(at[-1]) + skipped).expr()]
        least.offer(matches.at(at), offset(at, matches.extents) + 1, is_rare=is_rare)

    b.loop([*matches.extents[:-1], count], one)


def in_order(b: Builder, matches: Array, is_back: Expr) -> Expr:
    """The same number, by a loop that evaluates no element after the match."""
    found, end = b.variable("found", INDEX, make.ZERO), Label("search")

    def visit(steps: Positions) -> None:
        pairs = zip(steps, matches.extents, strict=True)
        at = [_either(is_back, index(size) + 1 - step, index(step)).expr() for step, size in pairs]

        def take() -> None:
            b.store(found, (offset(at, matches.extents) + 1).expr())
            b.emit(Leave(end))

        b.when(matches.at(at), take)

    b.emit(Region(end, b.collect(lambda: b.loop(matches.extents, visit, in_order=True))))
    return found


def _either(condition: Expr, chosen: Index, other: Index) -> Index:
    if isinstance(condition, Literal):
        return chosen if condition.value else other
    return index(make.merge(chosen.expr(), other.expr(), condition))
