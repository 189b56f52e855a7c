"""Cuts a search into stages, so that ANY, ALL and FINDLOC stop about as early as gfortran's do.

The host looks at the first elements itself, since a kernel's call costs more than an early match.
Parallel loops of growing size take the rest, each only if nothing has been found. For `any(a > 0)`:

    do i = 1, min(n, 1000)
      if (a(i) > 0) found, and leave
    repeat while done < n and nothing is found
      parallel i = 1:min(n - done, 15 * done)
        found any= a(done + i) > 0
"""

from __future__ import annotations

from dataclasses import replace

from esharp.analysis.searches import is_settled, sought_by
from esharp.ir import make
from esharp.ir.entities import INDEX
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index, product
from esharp.ir.loops import (
    Accumulate,
    Body,
    Declare,
    Fold,
    Label,
    Leave,
    Let,
    Loop,
    ParallelLoop,
    Region,
    Repeat,
    Step,
    Store,
    When,
)
from esharp.ir.walk import all_steps, replaced_in, with_bodies
from esharp.partition.cost import WORTH_A_KERNEL, Costs

# A match stops all the threads of a kernel for ANY or ALL. Other stages run on, and so stay small.
_GROWTH_IF_STOPPED, _GROWTH = 16, 2
_HOST_CYCLES = WORTH_A_KERNEL // 2


def only_searches(body: Body) -> bool:
    loops = [step for step in all_steps(body) if isinstance(step, ParallelLoop)]
    return bool(loops) and all(sought_by(each.body) for each in loops)


def in_stages(body: Body, costs: Costs, *, has_kernels: bool, host_can_run: bool) -> Body:
    def staged(steps: Body) -> Body:
        return tuple(map(one, steps))

    def one(step: Step) -> Step:
        if not isinstance(step, ParallelLoop):
            return with_bodies(step, staged)
        if type(step) is not ParallelLoop or not (search := sought_by(step.body)):
            return step
        head = max(_HOST_CYCLES // (costs.of_element(step).constant or _HOST_CYCLES), 1)
        growth = _GROWTH_IF_STOPPED if has_kernels and not search.is_first else _GROWTH
        return _stages(step, search, head, growth, host_can_run)

    return staged(body)


def _stages(
    loop: ParallelLoop, search: Accumulate, head: int, growth: int, host_can_run: bool
) -> Region:
    """They cut the last axis. `head` is the number of elements in the first."""
    end, last, axis = Label("search"), loop.extents[-1], make.variable(loop.indices[-1])
    done, skipped, count = (
        make.variable(make.generated(each, INDEX)) for each in ("done", "skipped", "count")
    )
    grown = (index(done) * (growth - 1)).expr()
    least = make.integer(head if len(loop.indices) == 1 else 1)
    size = make.intrinsic("max", INDEX, grown, least)
    moved = replaced_in(loop.body, {axis: (index(axis) + skipped).expr()})
    stage = (
        When(make.any_of([is_settled(search), make.compare(done, ">=", last)]), (Leave(end),)),
        Let(skipped.root, done),
        Let(count.root, make.intrinsic("min", INDEX, (index(last) - done).expr(), size)),
        Store(done, (index(done) + count).expr()),
        replace(loop, extents=(*loop.extents[:-1], count), body=moved),
    )
    on_host = _on_host(loop, search, make.integer(head), done, end) if host_can_run else ()
    return Region(end, (Declare(done.root), Store(done, make.ZERO), *on_host, Repeat(stage)))


def _on_host(
    loop: ParallelLoop, search: Accumulate, head: Expr, done: Designator, end: Label
) -> Body:
    """Shaped like gfortran's own loop, which it may give lanes."""
    total = make.variable(search.symbol)

    def leaving(steps: Body) -> Body:
        result: list[Step] = []
        for step in steps:
            if not isinstance(step, Accumulate) or step.symbol is not search.symbol:
                result.append(with_bodies(step, leaving))
            elif step.is_first:
                result += Store(total, step.value), Leave(end)
            else:
                is_any = step.fold is Fold.ANY
                settle = Store(total, make.number(is_any, total.type)), Leave(end)
                result.append(When(step.value if is_any else make.negated(step.value), settle))
        return tuple(result)

    inner = ParallelLoop(loop.indices[:-1], loop.extents[:-1], leaving(loop.body))
    body, axis, last = make.loop_nest(inner), loop.indices[-1], loop.extents[-1]
    if not inner.indices:
        count = Store(done, make.intrinsic("min", INDEX, last, head))
        return count, Loop(axis, make.ONE, done, make.ONE, body)
    enough, seen = Label("head"), (product(inner.extents) * make.variable(axis)).expr()
    body += Store(done, make.variable(axis)), When(make.compare(seen, ">=", head), (Leave(enough),))
    return (Region(enough, (Loop(axis, make.ONE, last, make.ONE, body),)),)
