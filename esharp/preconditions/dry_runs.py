"""Cuts a loop down to what it takes to compute some subscripts, so that it can run early."""

from __future__ import annotations

from dataclasses import replace

from esharp.analysis.effects import CallGraph
from esharp.analysis.flow import escaping_leaves, mentions
from esharp.analysis.overlap import accesses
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


def dry_run(touch: Touch, probe: Body, graph: CallGraph) -> ParallelLoop | None:
    """The loop of a touch, with `probe` in place of its step, and with no other effect.

    It has only the indices that it uses. None if it needs what the checkpoint does not have.
    """
    loop, ahead = touch.context.loop, touch.ahead
    if loop is None or not all(ahead.knows(ahead.resolved(x)) for x in _extents(loop)):
        return None
    if not isinstance(loop, ParallelLoop):
        loop = ParallelLoop((make.generated("once", make.ONE.type),), (make.ONE,), (loop,))
    ours = defined_in([loop]) | {each for step in all_steps(probe) for each in _set_by(step)}

    def is_ready(steps: Body) -> bool:
        for each in accesses(steps, graph):
            if each.place is None:
                return False
            is_steady = ahead.keeps_bounds if each.reads_bounds_only else ahead.is_unchanged
            if each.place.root not in ours and not is_steady(each.place):
                return False
        return True

    def outer_names_resolved(expr: Expr) -> Expr:
        return ahead.resolved(expr, but_for=ours)

    body = _sliced(loop, touch.step, probe)
    body = body and rewritten(body, outer_names_resolved)
    if body and not is_ready(body):
        # A mask may read what the site stores. Without it, the probe sees more than it must.
        body = _sliced(replace(loop, body=_unmasked(loop.body, touch.step)), touch.step, probe)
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


def _sliced(loop: ParallelLoop, target: Step, probe: Body) -> Body:
    """Nothing if a call that it needs has other effects too."""
    own, needed = defined_in(loop.body), set[Symbol]()

    def kept(body: Body) -> Body:
        steps: list[Step] = []
        for step in body:
            steps += probe if step is target else ()
            if bodies(step):
                step = _once_if_alike(with_bodies(step, kept), probe)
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
        needed |= found
    calls = (step for step in all_steps(body) if isinstance(step, Invoke))
    return body if all(own.issuperset(_set_by(each)) for each in calls) else ()


def _once_if_alike(step: Step, probe: Body) -> Step:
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
