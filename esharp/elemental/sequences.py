"""Gives a dummy with declared bounds the elements of its argument, in their order in storage.

The two need not have one shape, and the argument may be just the element at which the dummy
starts. After `call f(a(1, j))`, the dummy `x(n, *)` has

    x(p, q)  at  a(p + (q - 1) * n, j)

That subscript may run past the end of its column, as those of old programs do, so only a loop site
may have it: its proof leans on no declared extent. Elsewhere the subscripts come from divisions.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from esharp.elemental.arrays import Array, Positions, positions_at
from esharp.elemental.builder import Builder
from esharp.elemental.references import section
from esharp.ir import make
from esharp.ir.entities import Category, Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index, offset, same
from esharp.reasons import Reason, Refusal


def from_element(b: Builder, dummy: Symbol, actual: Expr) -> Array:
    """The elements from that one on. The last extent means nothing."""
    refusal = Refusal(Reason.UNSUPPORTED, f"an element is passed for the array {dummy.name}")
    if not isinstance(actual, Designator) or not b.is_loop_site:
        raise refusal
    subscripts = [x for x in actual.parts[-1].subscripts or () if isinstance(x, Expr)]
    if not subscripts or actual.type.category is Category.CHARACTER:
        raise refusal
    whole = section(b, make.whole(actual.parts), pinned=True)
    if not whole.is_place or not whole.has_no_gaps:
        message = f"an element of {actual.root.name}, which may have gaps, is passed for an array"
        raise Refusal(Reason.UNSUPPORTED, message)
    before = [
        index(b.scalar(each)).with_factors(lambda x: b.hold(x, "at", pinned=True)) - lower
        for each, lower in zip(subscripts, whole.lowers, strict=True)
    ]

    def source(at: Positions) -> Positions:
        return [(skipped + each).expr() for skipped, each in zip(before, at, strict=True)]

    return replace(whole.mapped(whole.extents, source), has_no_gaps=True)


def reshaped(b: Builder, actual: Array, extents: Sequence[Expr]) -> Array:
    last = min(len(extents), actual.rank) - 1
    agreed = next((n for n in range(last) if not same(extents[n], actual.extents[n])), last)
    if b.is_loop_site and not actual.has_no_gaps:
        agreed = 0  # gfortran passes a copy, so a walk past a column is one through that copy
    may_run_on = agreed == actual.rank - 1 or (actual.has_no_gaps and b.is_loop_site)

    def source(at: Positions) -> Positions:
        skipped = offset(at[agreed:], extents[agreed:])
        if not may_run_on:
            return [*at[:agreed], *positions_at(skipped.expr(), actual.extents[agreed:])]
        return [*at[:agreed], (skipped + 1).expr(), *[make.ONE] * (actual.rank - agreed - 1)]

    is_same = agreed == len(extents) - 1 == actual.rank - 1
    result = actual.mapped(extents, (lambda at: at) if is_same else source)
    return replace(result, has_no_gaps=actual.has_no_gaps or agreed == 0)
