"""Gives a kernel the length of short columns as a constant, where the file shows what it will be.

    parallel i = 1:n                      require size(x, 1) == 3
      loop k = 1:size(x, 1)         ->    parallel i = 1:n
        s = s + x(k, i)**2                  loop k = 1:3

Such a loop can then be unrolled, so that the lanes go across the columns and each is one record.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from esharp.analysis.facts import Facts
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.expressions import Designator, Expr, Intrinsic
from esharp.ir.loops import (
    Body,
    Declare,
    Let,
    Loop,
    Measure,
    MeasureHidden,
    ParallelLoop,
    Reallocate,
    Require,
    Resume,
    Step,
)
from esharp.ir.sites import Site
from esharp.ir.walk import (
    all_steps,
    children,
    defined_in,
    descendants,
    own_expressions,
    replaced,
    replaced_in,
    with_bodies,
)
from esharp.partition.locals import is_invariant
from esharp.partition.unrolling import MOST_FIELDS, rows_may_join

_STORE_NOTHING = Require | Measure | MeasureHidden | Let | Declare


def with_short_columns_known(facts: Facts, site: Site, body: Body) -> Body:
    steps = list(all_steps(body))
    if any(isinstance(step, Resume) for step in steps):
        return body
    reshaped = {step.target.root for step in steps if isinstance(step, Reallocate)}
    changing, can_name = defined_in(body), facts.can_name(site)
    known: dict[Expr, Expr] = {}
    for size in descendants(*(x for step in steps for x in _counts_of_short_loops(step))):
        if isinstance(size, Intrinsic) and size.name == "size" and is_invariant(size, changing):
            array, *dim = children(size)
            assert isinstance(array, Designator)
            symbol, axis = array.parts[-1].symbol, (dim and integer_value(dim[0])) or 0
            is_at_hand = all(can_name(each.symbol) for each in array.parts)
            if is_at_hand and 0 < axis < symbol.rank and array.root not in reshaped:
                if 1 < (guess := facts.likely_extents.of(symbol, axis - 1) or 0) <= MOST_FIELDS:
                    known[size] = make.integer(guess, size.type)
    if not known:
        return body

    def specialised(step: Step) -> Step:
        if type(step) is not ParallelLoop:
            is_kernel = isinstance(step, ParallelLoop)
            return step if is_kernel else with_bodies(step, lambda x: tuple(map(specialised, x)))
        extents = tuple(replaced(each, known) for each in step.extents)
        return replace(step, extents=extents, body=replaced_in(step.body, known))

    tests = tuple(takewhile(lambda step: isinstance(step, _STORE_NOTHING), body))
    are_right = make.all_of(make.compare(size, "==", guess) for size, guess in known.items())
    return (*tests, Require(are_right), *map(specialised, body[len(tests) :]))


def _counts_of_short_loops(step: Step) -> Iterator[Expr]:
    """Those that would gain if they were short and constant."""
    if type(step) is ParallelLoop:
        if len(step.indices) > 1 and not rows_may_join(step):
            yield step.extents[0]
        for inner in all_steps(step.body):
            if isinstance(inner, Loop):
                yield from own_expressions(inner)
