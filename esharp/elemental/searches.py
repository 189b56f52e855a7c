"""Lowers the search of FINDLOC, as the least number of a matching element.

With BACK, the elements are numbered from the end. `partition/stages.py` later makes it stop early.

The numbers have 32 bits, since 64 would halve the lanes of a search among default reals. An array
that is too large for that has a loop of its own.
"""

from __future__ import annotations

from dataclasses import replace

from esharp.elemental.arrays import Array, Positions
from esharp.elemental.builder import Builder
from esharp.ir import make
from esharp.ir.entities import INDEX, INTEGER, Type
from esharp.ir.expressions import Designator, Expr, Literal
from esharp.ir.indices import Index, index, narrowed, offset, product
from esharp.ir.loops import Accumulate, Fold, Label, Leave, Region, When

_VAST = 2**31 - 1  # elements; as a 32-bit number, it stands for no match


def in_any_order(b: Builder, matches: Array, is_back: Expr) -> Expr:
    """The number of the first or last true element, or 0."""
    size = product(matches.extents)

    def from_the_end() -> Expr:
        turned = matches.mapped(matches.extents, lambda at: _turned(matches, at, make.TRUE))
        found = _first(b, turned)
        return make.merge((size + 1 - found).expr(), found, make.compare(found, ">", make.ZERO))

    if isinstance(is_back, Literal):
        return b.let("found", from_the_end()) if is_back.value else _first(b, matches)
    return b.choose(replace(matches, type=INDEX), is_back, from_the_end, lambda: _first(b, matches))


def _first(b: Builder, matches: Array) -> Designator:
    size, last = product(matches.extents), matches.extents[-1]
    if b.in_loop or size.constant is not None:
        is_short = size.constant is not None and size.constant < _VAST
        return _least_number(b, matches, last, INTEGER if is_short else INDEX)
    is_vast = make.compare(size.expr(), ">=", make.integer(_VAST))
    count = b.let("count", make.merge(index(last).expr(), make.ZERO, is_vast))
    found = b.variable(
        "found", INDEX, _least_number(b, matches, (index(last) - count).expr(), INTEGER)
    )
    steps = b.collect(lambda: b.store(found, _least_number(b, matches, count, INDEX)))
    b.emit(When(make.compare(count, ">", make.ZERO), steps, is_rare=True))
    return found


def _least_number(b: Builder, matches: Array, count: Expr, of: Type) -> Designator:
    """`count` is the extent of the last axis, or 0 to search nothing."""
    none = make.fold_identity(Fold.MIN, of)
    least = b.variable("first", of, none)

    def one(at: Positions) -> None:
        number = narrowed(offset(at, matches.extents) + 1, of)
        take = Accumulate(least.root, Fold.MIN, number, is_first=True)
        b.emit(When(matches.at(at), (take,), is_rare=True))

    b.loop([*matches.extents[:-1], count], one)
    is_missing = make.compare(least, "==", none)
    return b.let("found", make.merge(make.ZERO, make.convert(least, INDEX), is_missing))


def in_order(b: Builder, matches: Array, is_back: Expr) -> Expr:
    """The same number, by a loop that evaluates no element after the match."""
    found, end = b.variable("found", INDEX, make.ZERO), Label("search")

    def visit(steps: Positions) -> None:
        at = _turned(matches, steps, is_back)

        def take() -> None:
            b.store(found, (offset(at, matches.extents) + 1).expr())
            b.emit(Leave(end))

        b.when(matches.at(at), take)

    b.emit(Region(end, b.collect(lambda: b.loop(matches.extents, visit, in_order=True))))
    return found


def _turned(matches: Array, steps: Positions, is_back: Expr) -> Positions:
    pairs = zip(steps, matches.extents, strict=True)
    return [_either(is_back, index(size) + 1 - step, index(step)).expr() for step, size in pairs]


def _either(condition: Expr, chosen: Index, other: Index) -> Index:
    if isinstance(condition, Literal):
        return chosen if condition.value else other
    return index(make.merge(chosen.expr(), other.expr(), condition))
