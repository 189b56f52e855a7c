"""Finds the tests that a site needs, and the place among its steps where it can make them.

That place is the *checkpoint*. We try the very start first. If a test needs a value that the site
computes, such as a subscript that a function returns, it moves to just before the first store.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import takewhile

from esharp.analysis.effects import CallGraph
from esharp.elemental.lowering import Lowered
from esharp.elemental.shapes import EqualExtents
from esharp.ir import make
from esharp.ir.entities import Attribute, Symbol
from esharp.ir.expressions import Designator
from esharp.ir.indices import index, same, unclamped
from esharp.ir.loops import (
    Accumulate,
    Body,
    Declare,
    Finish,
    Let,
    Require,
    Step,
    When,
)
from esharp.ir.walk import (
    all_steps,
    as_plain_loops,
    bodies,
    changed_by,
    defined_by,
    descendants,
    own_expressions,
)
from esharp.preconditions.ahead import Ahead, guards_of
from esharp.preconditions.checklist import Checklist, TooEarly
from esharp.preconditions.extents import Extents
from esharp.preconditions.loop_tests import LoopTests, MayShare
from esharp.preconditions.overlaps import Overlaps
from esharp.preconditions.spans import Spans
from esharp.preconditions.stores import Stores
from esharp.preconditions.touches import Touch, touches_of
from esharp.reasons import Reason, Refusal
from esharp.records import frozen


@frozen
class Setting:
    graph: CallGraph
    can_name: Callable[[Symbol], bool]
    measure_hidden: Callable[[Symbol], str]
    is_call: bool  # the site has a call of an elemental subroutine
    is_loop: bool = False  # the site is a DO loop
    may_share: MayShare = lambda *_: True


def tests_ahead(parts: Sequence[Lowered], setting: Setting) -> Body | None:
    """Steps to put before all those of some neighbours; None if the tests must come later."""
    with suppress(TooEarly, Refusal):
        first = _Checkpoint(parts, 0, setting)
        shapes = first.shapes(is_last_chance=False)
        return _required(shapes) + _required(first.memory(shapes, is_last_chance=False))
    return None


def tests_for_plain_loops(lowered: Lowered, setting: Setting, *, minds_overlap: bool) -> Body:
    """Those of shapes that can come first. They need no runtime library, as `serial.f90` has none.

    If it `minds_overlap`, raises Refusal where the steps would need a test of memory too.
    """
    if not lowered.equal_extents and not minds_overlap:
        return ()
    first = _Checkpoint([lowered], 0, setting)
    shapes = first.shapes(is_last_chance=True)
    with suppress(TooEarly, Refusal):
        if not minds_overlap or not _required(first.memory(shapes, is_last_chance=False)):
            return _required(shapes)
    raise Refusal(Reason.DEPENDENCE, "its arrays may overlap, or its subscripts repeat")


def tested(lowered: Lowered, fused: Body, setting: Setting, in_order: Body | None) -> Body:
    """The steps of one statement, with its tests. Raises Refusal if it cannot make one.

    `fused` has better steps for the statement, which serve if all tests can come first. If a test
    of memory fails, the program breaks the standard, so the user's statement runs. But a test that
    had to guess may fail in a lawful program too, and then `in_order` runs if it is given.
    """
    body, after = lowered.body, cache(lambda steps: _Checkpoint([lowered], steps, setting))
    # No test may look at the operands of a loop that is going to stop.
    if gate := _steps_up_to_gate(body):
        shapes = after(gate).shapes(is_last_chance=True)
        with suppress(TooEarly):
            memory = after(gate).memory(shapes, is_last_chance=False)
            at = _steps_up_to_gate(fused)
            return (*fused[:at], *_required(shapes), *_required(memory), *fused[at:])
        there = _steps_before(body, _stores)
        memory = after(there).memory(shapes, is_last_chance=True)
        before = (*body[:gate], *_required(shapes), *body[gate:there])
        return (*before, *_required(memory), *body[there:])
    early = after(0).shapes(is_last_chance=True)
    # Up to here the user's statement can still take over, and up to there nothing is stored.
    here = _steps_before(body, partial(_leaves_a_trace, setting.graph))
    there = _steps_before(body, _stores)
    late_shapes: Body = ()
    if early.is_incomplete and here:
        late = after(here).shapes(is_last_chance=True)
        late.leave_out(early)
        late_shapes = _required(late)
    rest = (*body[:here], *late_shapes, *body[here:]) if late_shapes else fused
    with suppress(TooEarly):
        memory = after(0).memory(early, is_last_chance=there == 0)
        instead = in_order if memory.is_incomplete else None
        if not late_shapes or instead is None:
            return _required(early) + _unless_it_fails(memory, rest, instead)
    memory = after(there).memory(early, is_last_chance=True)
    before = (*_required(early), *body[:here], *late_shapes, *body[here:there])
    instead = in_order if memory.is_incomplete else None
    return before + _unless_it_fails(
        memory, body[there:], body[there:] if there > here else instead
    )


class _Checkpoint:
    """It stands after the first few steps of some neighbours."""

    def __init__(self, parts: Sequence[Lowered], position: int, setting: Setting) -> None:
        self._parts, self._setting = parts, setting
        steps = [step for each in parts for step in each.body]
        defined = {x for step in steps[:position] if not bodies(step) for x in defined_by(step)}
        self._proofs = [each for part in parts for each in part.proofs]
        stored, is_loop = _stored_by(steps[position:]), setting.is_loop or bool(self._proofs)
        ahead = Ahead(defined, stored, setting.can_name, tests_aliases=is_loop)
        self._ahead, self._is_loop = ahead, is_loop
        self._unproved: list[Touch] = []
        self._touches: list[Touch] = []
        self._extents: list[tuple[EqualExtents, Ahead]] = []
        for part in parts:
            before = ahead.snapshot()
            self._extents += ((each, before) for each in part.equal_extents)
            touches = touches_of(part.body, ahead, setting.graph)
            self._touches += (touches := [x for x in touches if x.step not in part.untested])
            self._unproved += () if part.proofs else touches
        if len(parts) == 1:
            # A call that the host makes before any store reads what it would under gfortran.
            early = takewhile(lambda each: not each.is_write, self._touches)
            done = {each for each in early if each.is_hidden and not each.context.loop}
            self._touches = [each for each in self._touches if each not in done]

    def shapes(self, *, is_last_chance: bool) -> Checklist:
        checklist = Checklist(self._setting.graph, is_last_chance, self._parts[0].conditions)
        for extents, ahead in self._extents:
            _require_equal(extents, ahead, checklist)
        return checklist

    def memory(self, shapes: Checklist, *, is_last_chance: bool) -> Checklist:
        """`shapes` must be tested first."""
        setting = self._setting
        checklist = Checklist(setting.graph, is_last_chance, shapes.given, shapes.equals)
        extents = Extents(checklist)
        spans = Spans(checklist, extents, setting.measure_hidden)
        if self._is_loop:
            loops = LoopTests(checklist, spans, self._touches, self._proofs, setting.may_share)
            loops.test(self._ahead)
            Stores(checklist, spans).test(self._unproved)
            return checklist
        may_work_in_place = not setting.is_call and not any(each.inlined for each in self._parts)
        has_temporary = any(each.has_temporary for each in self._parts)
        Overlaps(checklist, extents, spans, setting.is_call, may_work_in_place, has_temporary).test(
            self._touches
        )
        Stores(checklist, spans).test(self._touches)
        return checklist


def _require_equal(extents: EqualExtents, ahead: Ahead, shapes: Checklist) -> None:
    """Where shapes differ, gfortran's loops may follow another operand than ours do."""
    first, second = (index(ahead.resolved(x)).expr() for x in (extents.first, extents.second))
    if same(unclamped(first), unclamped(second)):
        return
    for each in (first, second):
        ahead.evaluates(each)
    if ahead.knows(first) and ahead.knows(second):
        arrays = [x for x in descendants(first, second) if isinstance(x, Designator)]
        shapes.require_equal(first, second, guards_of(*arrays) if extents.is_unsure else ())
    else:
        shapes.try_later()


def _required(checklist: Checklist) -> Body:
    steps, is_safe = checklist.finished()
    return () if is_safe == make.TRUE else (*steps, Require(is_safe))


def _unless_it_fails(checklist: Checklist, body: Body, in_order: Body | None) -> Body:
    if in_order is None:
        return _required(checklist) + body
    steps, is_safe = checklist.finished()
    return body if is_safe == make.TRUE else (*steps, When(is_safe, body, as_plain_loops(in_order)))


def _stored_by(body: Sequence[Step]) -> list[Designator]:
    steps = (x for x in all_steps(body) if not isinstance(x, Let | Declare | Accumulate))
    return list(dict.fromkeys(each for step in steps for each in changed_by(step)))


def _steps_up_to_gate(body: Body) -> int:
    return max(
        (n for n, x in enumerate(body, 1) if isinstance(x, Require) and x.is_gate), default=0
    )


def _steps_before(body: Body, ends: Callable[[Step], bool]) -> int:
    return next((count for count, step in enumerate(body) if ends(step)), len(body))


def _stores(step: Step) -> bool:
    is_users = any(not each.root.has(Attribute.GENERATED) for each in _stored_by([step]))
    return is_users or any(isinstance(each, Finish) for each in all_steps([step]))


def _leaves_a_trace(graph: CallGraph, step: Step) -> bool:
    expressions = (each for inner in all_steps([step]) for each in own_expressions(inner))
    return _stores(step) or bool(graph.impure_calls(*expressions))
