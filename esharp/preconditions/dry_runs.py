"""Cuts a loop down to what it takes to compute some subscripts, so that it can run early."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from esharp.analysis.effects import CallGraph
from esharp.analysis.flow import escaping_leaves, mentions
from esharp.analysis.overlap import own_accesses
from esharp.ir import make
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Call, Designator, Expr
from esharp.ir.indices import index
from esharp.ir.loops import (
    Body,
    Invoke,
    Leave,
    Let,
    Loop,
    ParallelLoop,
    Region,
    Step,
    When,
)
from esharp.ir.queries import is_inquiry
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    bodies,
    changed_by,
    children,
    defined_in,
    rewritten,
    sizes_declared_in,
    with_bodies,
)
from esharp.preconditions.ahead import may_divide_by_zero
from esharp.preconditions.checklist import Checklist, guarded
from esharp.preconditions.touches import Touch

Probes = Mapping[Step, Body]


def dry_run(touch: Touch, probe: Body, graph: CallGraph) -> ParallelLoop | None:
    """The loop of a touch, with `probe` in place of its step, and with no other effect.

    It has only the indices that it uses. None if it needs what the checkpoint does not have.
    """
    return dry_run_of(touch, {touch.step: probe}, graph, may_unmask=True)


def dry_run_of(
    touch: Touch,
    probes: Probes,
    graph: CallGraph,
    *,
    may_unmask: bool = False,
    is_read_first: Callable[[Step, Designator], bool] = lambda *_: False,
) -> ParallelLoop | None:
    """`is_read_first`: whether a step reads what the loop stores to, but only the old value."""
    loop, ahead = touch.context.loop, touch.ahead
    if loop is None or not all(ahead.knows(ahead.resolved(x)) for x in _extents(loop)):
        return None
    if not isinstance(loop, ParallelLoop):
        loop = ParallelLoop((make.generated("once", make.ONE.type),), (make.ONE,), (loop,))
    originals = {x: step for step, probe in probes.items() for x in all_steps(probe)}
    ours = defined_in([loop]) | {each for step in originals for each in _set_by(step)}

    def is_ready(steps: Body) -> bool:
        for step in all_steps(steps):
            for each in own_accesses(step, graph):
                if each.place is None:
                    return False
                is_steady = ahead.keeps_bounds if each.reads_bounds_only else ahead.is_unchanged
                if each.place.root not in ours and not is_steady(each.place):
                    if not is_read_first(originals.get(step, step), each.place):
                        return False
        return True

    def outer_names_resolved(expr: Expr) -> Expr:
        return ahead.resolved(expr, but_for=ours)

    sliced = _sliced(loop, probes, originals)
    body = sliced and rewritten(sliced, outer_names_resolved)
    for copy, step in zip(all_steps(body), all_steps(sliced), strict=True):
        originals[copy] = originals.get(step, step)
    if body and not is_ready(body):
        if not may_unmask:
            return None
        # A mask may read what the site stores. Without it, the probe sees more than it must.
        body = _sliced(replace(loop, body=_unmasked(loop.body, touch.step)), probes, originals)
        body = body and rewritten(body, outer_names_resolved)
        if body and (not is_ready(body) or any(map(_may_fault, all_expressions(body)))):
            return None
    if not body or sizes_declared_in(body) - ours:
        return None
    used = {symbol for step in all_steps(body) for symbol in mentions(step)}
    axes = [each for each in zip(loop.indices, loop.extents, strict=True) if each[0] in used]
    indices, extents = zip(*(axes or [(loop.indices[0], make.ONE)]), strict=True)
    # It must have no trips where the loop has none.
    others = [x for x in loop.extents if x not in extents]
    has_trips = make.all_of(make.compare(ahead.resolved(x), ">", make.ZERO) for x in others)
    body = (When(has_trips, body),) if others else body
    return ParallelLoop(indices, tuple(map(ahead.resolved, extents)), body)


def add_dry_run(checklist: Checklist, touch: Touch, loop: ParallelLoop) -> None:
    checklist.steps += guarded(checklist.still_open(touch.guards), (loop,))


def _extents(loop: Step) -> tuple[Expr, ...]:
    return loop.extents if isinstance(loop, ParallelLoop) else ()


def _sliced(loop: ParallelLoop, probes: Probes, originals: dict[Step, Step]) -> Body:
    """Nothing if a call that it needs has other effects too. It notes the steps that it copies."""
    own, needed = defined_in(loop.body), set[Symbol]()
    probing = {each for probe in probes.values() for each in probe}
    sources: dict[Symbol, set[Symbol]] = {}
    for step in all_steps(loop.body):
        for symbol in own.intersection(_set_by(step)):
            sources.setdefault(symbol, set()).update(own & mentions(step))

    def kept(body: Body) -> Body:
        steps: list[Step] = []
        for step in body:
            steps += probes.get(step, ())
            if bodies(step):
                original, step = step, _once_if_alike(with_bodies(step, kept), probing)
                originals[step] = original
                is_kept = _does_work(step)
            else:
                is_kept = isinstance(step, Leave) or not needed.isdisjoint(_set_by(step))
            steps += [step] if is_kept else []
        return tuple(steps)

    while True:
        body = kept(loop.body)
        found = own & {symbol for step in all_steps(body) for symbol in mentions(step)}
        if found <= needed:
            break
        while found := found - needed:
            needed |= found
            found = {x for each in found for x in sources.get(each, ())}
    calls = (step for step in all_steps(body) if isinstance(step, Invoke))
    return body if all(own.issuperset(_set_by(each)) for each in calls) else ()


def _once_if_alike(step: Step, probe: set[Step]) -> Step:
    """A probe finds nothing new in a loop whose trips are all the same."""
    if not isinstance(step, Loop) or index(step.step).constant != 1:
        return step
    for each in all_steps(step.body):
        if step.variable in mentions(each) or not (each in probe or isinstance(each, Let | When)):
            return step
    return When(make.compare(step.start, "<=", step.stop), step.body)


def _does_work(step: Step) -> bool:
    inner = (each for each in all_steps([step]) if not bodies(each))
    if isinstance(step, Region) and not escaping_leaves((step,)):
        return not all(isinstance(each, Leave) for each in inner)
    return any(True for _ in inner)


def _set_by(step: Step) -> list[Symbol]:
    return [each.root for each in changed_by(step)]


def _unmasked(body: Body, target: Step) -> Body:
    """With the branch that holds the target in place of each condition around it."""

    def holds(steps: Body) -> bool:
        return target in all_steps(steps)

    steps: list[Step] = []
    for step in body:
        if step is target or not holds((step,)):
            steps.append(step)
        elif isinstance(step, When):
            steps += _unmasked(step.then if holds(step.then) else step.otherwise, target)
        else:
            steps.append(with_bodies(step, lambda inner: _unmasked(inner, target)))
    return tuple(steps)


def _may_fault(expr: Expr) -> bool:
    """To read a subscript from an array is harmless. To follow it is not."""
    if isinstance(expr, Designator):
        pending = children(expr)
        while pending:
            each = pending.pop()
            if isinstance(each, Designator) and children(each):
                return True
            pending += [] if is_inquiry(each) else children(each)
    return isinstance(expr, Call) or may_divide_by_zero(expr)
