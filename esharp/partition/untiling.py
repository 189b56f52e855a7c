"""Lets a nest that the user has cut into blocks run down whole columns, where it only streams.

    parallel $ib = 1:m, $jb = 1:n            parallel $jb = 1:n
      do j = first($jb), last($jb)             do j = first($jb), last($jb)
        do i = first($ib), last($ib)             do $ib = 1, m
          a(i, j) = b(i, j - 1)                    do i = first($ib), last($ib)

A block's short pieces of columns defeat the prefetcher, and a stencil gains nothing from them. A
product or a transpose does, and keeps its blocks. The trips of a parallel loop may be interleaved
in any way, so this needs no proof of its own.
"""

from __future__ import annotations

from dataclasses import replace

from esharp.analysis.flow import escaping_leaves
from esharp.analysis.overlap import may_meet
from esharp.analysis.propagation import places_read
from esharp.ir import make
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Designator
from esharp.ir.loops import Body, Let, Loop, ParallelLoop, Step
from esharp.ir.queries import may_fault
from esharp.ir.walk import (
    accumulated_outside,
    all_expressions,
    all_steps,
    children,
    defined_by,
    own_expressions,
    symbols_in,
    targets_in,
    with_bodies,
)


def untiled(body: Body) -> Body:
    return tuple(
        _along_columns(x) if type(x) is ParallelLoop else with_bodies(x, untiled) for x in body
    )


def _along_columns(loop: ParallelLoop) -> Step:
    if len(loop.indices) < 2 or not loop.body or not isinstance(columns := loop.body[-1], Loop):
        return loop
    names, block = loop.body[:-1], loop.indices[0]
    if not all(isinstance(each, Let) for each in names) or accumulated_outside(loop.body):
        return loop
    down = _following(block, loop.body)
    if columns.variable in down or escaping_leaves(columns.body):
        return loop
    if not _streams(columns.body, down, _following(columns.variable, columns.body)):
        return loop
    inner = tuple(each for each in names if down.issuperset(defined_by(each)))
    # These are evaluated again for each column, and the others even if there is no block.
    read = places_read(*(x for step in inner for x in own_expressions(step)))
    others = (x for step in loop.body if step not in inner for x in own_expressions(step))
    stored = targets_in([columns])
    if any(may_meet(x, place) for place in read for x in stored) or any(map(may_fault, others)):
        return loop
    blocks = Loop(block, make.ONE, loop.extents[0], make.ONE, inner + columns.body, True)
    body = (*(each for each in names if each not in inner), replace(columns, body=(blocks,)))
    return replace(loop, indices=loop.indices[1:], extents=loop.extents[1:], body=body)


def _following(first: Symbol, body: Body) -> set[Symbol]:
    """It, and the names and counters that are worked out from it."""
    found = {first}
    for step in all_steps(body):
        if isinstance(step, Let | Loop) and found & symbols_in(*own_expressions(step)):
            found.update(defined_by(step))
    return found


def _streams(body: Body, down: set[Symbol], across: set[Symbol]) -> bool:
    """Whether a loop goes down the block, and each matrix that it moves in has a column a trip."""
    rows = {x.variable for x in all_steps(body) if isinstance(x, Loop)} & (down - across)
    places = (each for each in all_expressions(body) if isinstance(each, Designator))
    matrices = [x for x in map(children, places) if len(x) > 1 and down & symbols_in(*x)]
    return bool(matrices) and all(
        rows & symbols_in(first) and across & (later := symbols_in(*rest)) and not down & later
        for first, *rest in matrices
    )
