"""Lowers a site once for each set of targets that its calls may turn out to have.

For `y = law%force(x)`, where `law` is polymorphic and two types in view bind `force`, it gives

    if type_table(law) == type_table(spring())
      parallel $i = 1:n
        y($i) = law%<spring>%k * x($i)
    else
      parallel $i = 1:n
        y($i) = -x($i)

with the condition that `law` has one of the two types. For any other, the user's statement runs.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from esharp.analysis.effects import CallGraph, Effects, location_of, targets_of
from esharp.analysis.overlap import may_meet
from esharp.analysis.writes import passed_up
from esharp.elemental.choices import Choices, Outlook, Question, Undecided
from esharp.elemental.lowering import Lowered
from esharp.ir import make
from esharp.ir.entities import Attribute
from esharp.ir.expressions import Designator, Expr
from esharp.ir.loops import Body, Loop, ParallelLoop, When
from esharp.ir.queries import evaluated_operands
from esharp.ir.walk import all_expressions, all_steps, changed_by, own_expressions
from esharp.reasons import Reason, Refusal
from esharp.report import Note

_MOST_CASES = 8  # each has kernels of its own, which take time to compile

Assumed = Mapping[Question, Choices]


def in_each_case(
    lower: Callable[[Outlook], Lowered], outlook: Outlook, graph: CallGraph
) -> Lowered:
    """Raises Refusal if no case can be lowered."""
    pending: list[Assumed] = [{}]
    cases: list[tuple[Assumed, Lowered]] = []
    left_out: list[tuple[Assumed, Refusal]] = []
    while pending and len(cases) < _MOST_CASES and len(left_out) < _MOST_CASES**2:
        assumed = pending.pop()
        try:
            lowered = lower(replace(outlook, assumed=assumed))
            assumed = {**assumed, **lowered.questions}
            _check_answers_last(assumed, lowered.body, graph)
            cases.append((assumed, lowered))
        except Undecided as split:
            pending += ({**assumed, split.question: each} for each in reversed(split.groups))
        except Refusal as refusal:
            left_out.append((assumed, refusal))
    if not cases:
        raise left_out[0][1]
    if not cases[0][0]:
        return cases[0][1]
    too_many = Refusal(Reason.TOO_LARGE, f"only {_MOST_CASES} targets get kernels")
    left_out += ((each, too_many) for each in pending)
    return _combined(cases, [_note(*each) for each in left_out])


def _combined(cases: Sequence[tuple[Assumed, Lowered]], notes: list[Note]) -> Lowered:
    tests = [make.all_of(x.test(given[x]) for x in given) for given, _ in cases]
    parts = [lowered for _, lowered in cases]
    conditions = [guard for given, _ in cases for each in given for guard in each.guards]
    conditions += [*(each for part in parts for each in part.conditions), make.any_of(tests)]
    whole = replace(
        parts[0],
        notes=tuple(dict.fromkeys([*(each for part in parts for each in part.notes), *notes])),
        conditions=tuple(dict.fromkeys(conditions)),
    )
    if len(parts) == 1:
        return whole
    return replace(
        whole,
        body=one_of(tests, [each.body for each in parts]),
        has_temporary=any(each.has_temporary for each in parts),
        gfortran_may_err=any(each.gfortran_may_err for each in parts),
        inlined=tuple(dict.fromkeys(each for part in parts for each in part.inlined)),
        equal_extents=(),
        needs_kernels=next(filter(None, (each.needs_kernels for each in parts)), None),
        cases=tuple(zip(tests, parts, strict=True)),
    )


def one_of(tests: Sequence[Expr], bodies: Sequence[Body]) -> Body:
    """One of the tests is known to hold."""
    return (When(tests[0], bodies[0], one_of(tests[1:], bodies[1:])),) if tests[1:] else bodies[0]


def _note(assumed: Assumed, why: Refusal) -> Note:
    names = ", ".join(choice.name for each in assumed.values() for choice in each)
    return Reason.PARTLY_SERIAL.note(f"for {names} it runs as written: {why.note.message}")


def _check_answers_last(assumed: Assumed, body: Body, graph: CallGraph) -> None:
    """The host asks before the steps, so they must store to nothing that the answers rest on."""
    if not assumed:
        return
    written = [each for step in all_steps(body) for each in changed_by(step)]
    loops = (step for step in all_steps(body) if isinstance(step, ParallelLoop | Loop))
    tested = {id(x) for loop in loops for x in all_expressions(loop.body)}  # for having no effect
    for call in graph.impure_calls(*(x for step in all_steps(body) for x in own_expressions(step))):
        effects = graph.effects(call.procedure)
        targets = (
            () if id(call) in tested else (x for y in effects.stand_ins for x in targets_of(y))
        )
        if any(map(_may_change_objects, (effects, *map(graph.effects, targets)))):
            message = f"{call.procedure.name} may change what the statement's other calls reach"
            raise Refusal(Reason.OBJECT_ORIENTED, message, location_of(call.procedure))
        written += (x for x in passed_up(call, effects.writes) if isinstance(x, Designator))
    for subject in (each.subject for each in assumed):
        if not isinstance(subject, Designator):
            continue
        # A store to the object itself, or to a component of it, leaves its dynamic type alone.
        is_pointer = subject.parts[-1].symbol.has(Attribute.PROCEDURE)
        holders = (x for x in written if x.type.derived and len(x.parts) < len(subject.parts))
        pairs = [(write, subject) for write in (written if is_pointer else holders)]
        pairs += ((write, read) for read in _read_by(subject) for write in written)
        for write, _ in (each for each in pairs if may_meet(*each)):
            message = f"a store to {write.root.name} may change what it calls"
            raise Refusal(Reason.OBJECT_ORIENTED, message)


def _may_change_objects(effects: Effects) -> bool:
    return effects.writes_more or any(each.root.type.derived for each in effects.writes)


def _read_by(subject: Designator) -> list[Designator]:
    """The variables in its subscripts."""
    found = evaluated_operands(subject)
    for each in found:  # grows as we go
        found += evaluated_operands(each)
    return [each for each in found if isinstance(each, Designator)]
