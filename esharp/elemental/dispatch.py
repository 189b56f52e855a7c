"""Finds the procedure that a call reaches through a binding, a pointer or a dummy procedure.

Often inlining settles it: in `s%force(x)` with `type(spring) :: s`, a call on `self` inside `force`
is a call on a spring. Otherwise the host must ask, before the site. A kernel inlines the target, so
`resolved` raises `Undecided`, and `cases.py` lowers the site once for each answer. Loops in Fortran
keep the call, and need only know that its target is one that threads may run.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TypeVar

from esharp.analysis.effects import location_of
from esharp.elemental.arrays import Array
from esharp.elemental.builder import Builder
from esharp.elemental.choices import Choice, Choices, Question, Undecided
from esharp.elemental.faults import tests_of
from esharp.elemental.references import as_declared
from esharp.ir import make
from esharp.ir.entities import INDEX, LOGICAL, UNKNOWN, Attribute, DerivedType, Procedure, Symbol
from esharp.ir.existence import has_storage
from esharp.ir.expressions import Call, Designator, Expr, Intrinsic, Part, ProcedureName
from esharp.ir.implicit_calls import fits
from esharp.ir.indices import lower_bound
from esharp.ir.loops import Loop, ParallelLoop
from esharp.ir.members import joined
from esharp.ir.queries import INDIRECT, is_polymorphic, may_fault, scalar_symbol
from esharp.ir.walk import all_expressions, all_steps, children, descendants, with_children
from esharp.reasons import Reason, Refusal

Answer = TypeVar("Answer", bound=Hashable)


def resolved(b: Builder, call: Call, *, is_lowered: bool = False) -> Call:
    """The call of the very procedure that runs. `is_lowered`: its arguments are."""
    if call.procedure.indirection is None:
        return call
    holder = call.object if is_lowered else call.object and b.scalar(call.object)
    subject, choices = _subject(b, call.procedure, holder)
    procedure = _decided(b, subject, choices, lambda each: _target(call.procedure, each))
    if procedure.scope and not call.procedure.has_interface and not fits(call, procedure):
        message = f"the arguments of {call.procedure.name} are not those of {procedure.name}"
        raise Refusal(Reason.UNSUPPORTED, message)
    return replace(call, procedure=procedure)


def by_dynamic_type(
    b: Builder, value: Designator | Array, answer: Callable[[DerivedType], Answer]
) -> Answer:
    """What `answer` gives for the dynamic type of a lowered object, or of an array of them."""
    place = value if isinstance(value, Designator) else value.place([make.ONE] * value.rank)

    def of_choice(choice: Choice) -> Answer:
        assert isinstance(choice, DerivedType)
        return answer(choice)

    return _decided(b, *_type_of(place), of_choice)


def with_dynamic_type(b: Builder, value: Designator | Array) -> Designator | Array:
    """The same object, with all the components that it has as the program runs."""
    derived = by_dynamic_type(b, value, lambda each: each)
    exact = as_declared(value, derived.view)
    assert isinstance(exact, Designator | Array)
    return exact


def passed_procedure(b: Builder, name: ProcedureName) -> ProcedureName | None:
    """What a procedure argument stands for at the site. None if it is absent."""
    way = name.procedure.indirection
    bound = b.names.get(way.variable, name) if way and way.variable else name
    assert bound is None or isinstance(bound, ProcedureName)
    return bound


def identity_test(b: Builder, test: Intrinsic) -> Expr:
    """What a kernel has in place of an intrinsic that `asks_identity`."""
    subject = children(test)[0]
    if subject.type == INDEX:  # a pointer component, which a kernel can read for itself
        return make.convert(make.compare(b.scalar(subject), "/=", make.ZERO), test.type)
    return make.number(_holds(b, test), test.type)


def _holds(b: Builder, test: Intrinsic) -> bool:
    """Where an object has no storage, or a pointer no target, the user's statement runs."""
    first, *others = children(test)
    if isinstance(first, ProcedureName):
        name = passed_procedure(b, first)
        way = name and name.procedure.indirection
        return _decided(b, name, tuple(way.targets), lambda _: True) if way else name is not None
    ours = _asked_type(b, first, lambda each: each)
    line = [ours] if test.name == "same_type_as" else ours.ancestry()
    return _asked_type(b, others[0], lambda each: each in line)


def _asked_type(b: Builder, given: Expr, answer: Callable[[DerivedType], Answer]) -> Answer:
    assert isinstance(given, Designator)
    value = b.array(given) if given.rank else b.scalar(given)
    assert isinstance(value, Designator | Array)
    place = value if isinstance(value, Designator) else value.place([make.ONE] * value.rank)
    # With no storage it has its declared type, which may be abstract, and so none of the choices.
    if is_polymorphic(place) and isinstance(why := _question(b, make.whole(place.parts)), Refusal):
        raise why
    return by_dynamic_type(b, place, answer)


def _subject(b: Builder, stand_in: Procedure, holder: Expr | None) -> tuple[Expr | None, Choices]:
    """What decides, or None if that is known already, and what it may turn out to be."""
    way = stand_in.indirection
    assert way is not None
    if holder is None:
        name = passed_procedure(b, ProcedureName(UNKNOWN, 0, stand_in))
        if name is None:
            raise Refusal(Reason.UNSUPPORTED, f"{stand_in.name} is called where it is absent")
        way = name.procedure.indirection
        return (name, tuple(way.targets)) if way else (None, (name.procedure,))
    if not isinstance(holder, Designator):
        raise Refusal(Reason.OBJECT_ORIENTED, f"it calls {stand_in.name} on a computed object")
    if way.variable is None:
        return _type_of(holder)
    assert way.declared is not None
    path = [Part(each) for each in way.declared.path_to(way.binding)]
    return joined(holder, way.declared, path), tuple(way.targets)


def _type_of(place: Designator) -> tuple[Expr | None, Choices]:
    derived = place.type.derived
    assert derived is not None
    if not is_polymorphic(place):
        return None, (derived,)
    return make.whole(place.parts), tuple(derived.dynamic_types())  # all elements have one type


def _target(stand_in: Procedure, choice: Choice) -> Procedure:
    if isinstance(choice, Procedure):
        return choice
    assert stand_in.indirection is not None
    binding = choice.bindings[stand_in.indirection.binding]
    # It may be an interface that a summary left out, or one that we could not read.
    return binding.procedure or Procedure(binding.target, is_pure=stand_in.is_pure)


def _decided(
    b: Builder, subject: Expr | None, choices: Choices, answer: Callable[[Choice], Answer]
) -> Answer:
    if subject is None:
        return answer(choices[0])
    question = _question(b, subject)
    if isinstance(question, Refusal):
        if _are_all_in_view(b, subject) and len({answer(each) for each in choices}) == 1:
            return answer(choices[0])
        raise question
    groups: dict[Answer, Choices] = {}
    for each in b.outlook.assumed.get(question) or _recognised(b, subject, choices):
        groups[answer(each)] = (*groups.get(answer(each), ()), each)
    if len(groups) > 1 or question not in b.outlook.assumed:
        raise Undecided(question, list(groups.values()))
    return next(iter(groups))


def _are_all_in_view(b: Builder, subject: Expr) -> bool:
    return subject.type.derived is not None and b.outlook.sees_all_types()


def _recognised(b: Builder, subject: Expr, choices: Choices) -> Choices:
    if found := tuple(filter(b.outlook.can_recognise, choices)):
        return found
    if choices:
        raise Refusal(Reason.OBJECT_ORIENTED, f"it cannot test {_topic(subject)} here")
    raise Refusal(Reason.NO_SOURCE, f"no candidate for {_topic(subject)} is in view")


def _topic(subject: Expr) -> str:
    if isinstance(subject, ProcedureName):
        return f"the target of {subject.procedure.name}"
    assert isinstance(subject, Designator)
    names = (part.symbol.name for part in subject.parts if not part.symbol.has(Attribute.VIEW))
    return f"the {'dynamic type' if subject.type.derived else 'target'} of {'%'.join(names)}"


def _question(b: Builder, subject: Expr) -> Question | Refusal:
    """In terms that the host can evaluate before any of the site's steps."""
    hidden = Refusal(Reason.OBJECT_ORIENTED, f"it cannot test {_topic(subject)} here")
    if isinstance(subject, ProcedureName):
        return Question(subject, False) if b.outlook.can_ask(subject.procedure) else hidden
    place = _as_at_the_start(b, subject)
    assert isinstance(place, Designator)
    variables = [each for each in descendants(place) if isinstance(each, Designator)]
    is_generated = any(each.root.has(Attribute.GENERATED) for each in variables)
    if is_generated or any(may_fault(each) or each.rank for each in children(place)):
        return Refusal(Reason.OBJECT_ORIENTED, f"{_topic(subject)} may differ between elements")
    # An array may be unallocated or empty, and then it has no first element to ask.
    guards = tests_of(make.designator(place.parts[:-1])) if place.parts[1:] else []
    named = (x for each in variables for x in (each.root, *(part.symbol for part in each.parts)))
    if guards is None or not all(b.outlook.can_name(x) for x in named if x.owner or x.private_to):
        return hidden
    if place.root.has(Attribute.OPTIONAL):
        guards = [make.intrinsic("present", LOGICAL, make.variable(place.root)), *guards]
    if place.parts[-1].symbol.has(INDIRECT):
        guards = [*guards, has_storage(place)]
    if place.rank:
        place = make.element(place, (lower_bound(place, axis) for axis in range(place.rank)))
    return Question(place, place.type.derived is not None, tuple(guards))


def _as_at_the_start(b: Builder, expr: Expr) -> Expr:
    """With the value of each name that a Let gave. `cases.py` checks that no store changes it."""
    if isinstance(expr, Designator) and expr.root in b.let_values:
        value = _as_at_the_start(b, b.let_values[expr.root])
        if scalar_symbol(expr):
            return value
        if isinstance(value, Designator) and not expr.root.rank:
            rest = with_children(expr, lambda each: _as_at_the_start(b, each))
            assert isinstance(rest, Designator)
            return replace(rest, parts=(*value.parts, *rest.parts[1:]))
    return replace(with_children(expr, lambda each: _as_at_the_start(b, each)), span=None)


def check_kept_calls(b: Builder) -> Refusal | None:
    """Refuses a call in a loop that threads may not make, and has the host test its target.

    Gives why only a kernel can tell what the calls reach in their turn, if that is so.
    """
    loops = (step for step in all_steps(b.steps) if isinstance(step, ParallelLoop | Loop))
    used = (x for loop in loops for x in all_expressions(loop.body))
    reached: dict[Procedure, None] = {}
    for each in dict.fromkeys(x for x in used if isinstance(x, Call | ProcedureName)):
        if hazard := b.graph.effects(each.procedure).hazard:
            raise hazard
        if each.procedure.indirection is None:
            reached[each.procedure] = None
        else:
            holder = each.object if isinstance(each, Call) else None
            reached |= dict.fromkeys(_safe_targets(b, each.procedure, holder))
    return _unseen_target(b, list(reached))


def _safe_targets(b: Builder, stand_in: Procedure, holder: Expr | None) -> list[Procedure]:
    subject, choices = _subject(b, stand_in, holder)
    hazards = {each: b.graph.effects(_target(stand_in, each)).hazard for each in choices}
    question = subject and _question(b, subject)
    if subject and isinstance(question, Question):
        known = b.outlook.assumed.get(question) or _recognised(b, subject, choices)
        choices = tuple(each for each in known if not hazards[each]) or known
        b.questions[question] = choices = _common(choices, b.questions.get(question, choices))
    elif subject and isinstance(question, Refusal) and not _are_all_in_view(b, subject):
        raise question
    for hazard in filter(None, map(hazards.get, choices)):
        raise hazard
    return [_target(stand_in, each) for each in choices]


def _common(ours: Choices, theirs: Choices) -> Choices:
    if found := tuple(each for each in ours if each in theirs):
        return found
    raise Refusal(Reason.OBJECT_ORIENTED, "no type in view lets threads make all of its calls")


def _unseen_target(b: Builder, callees: list[Procedure]) -> Refusal | None:
    for callee in callees:  # grows as we go
        effects = b.graph.effects(callee)
        if effects.hazard:
            return effects.hazard
        for stand_in in effects.stand_ins:
            way = stand_in.indirection
            assert way is not None
            if way.variable is None and b.outlook.sees_all_types():
                callees += (each for each in way.targets if each not in callees)
            elif not _is_given_by_a_call(way.variable, callee, effects.procedures):
                message = f"only a kernel can test the target of {stand_in.name} in {callee.name}"
                return Refusal(Reason.OBJECT_ORIENTED, message, location_of(callee))
    return None


def _is_given_by_a_call(
    variable: Symbol | None, callee: Procedure, reached: Sequence[Procedure]
) -> bool:
    """Then its target is an argument somewhere on the way, and has been judged as one."""
    if variable is None or not variable.has(Attribute.DUMMY) or variable.has(Attribute.POINTER):
        return False
    owner, scope = variable.owner, callee.scope
    is_of_host = bool(owner and scope and scope.parent and scope.parent.is_within(owner))
    return not is_of_host and any(variable in each.dummies for each in reached)
