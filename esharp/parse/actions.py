"""Reads the executable statements that hold no others: assignments, calls, jumps and the rest."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from esharp.ir.entities import Attribute, Category, DerivedType, Generic, Procedure, Symbol
from esharp.ir.expressions import Call, Designator, Expr, Opaque
from esharp.ir.queries import owned_components
from esharp.ir.statements import (
    Action,
    Allocate,
    AlternateReturn,
    Assignment,
    CallStatement,
    Deallocate,
    Directive,
    Entry,
    GoTo,
    Inert,
    IntrinsicCall,
    Jump,
    PointerAssignment,
    Statement,
    Stop,
    Unread,
)
from esharp.parse import intrinsic_names, syntax
from esharp.parse.calls import (
    actual_arguments,
    bound_call,
    defined_call,
    external_procedure,
    procedure_call,
)
from esharp.parse.data import note_data
from esharp.parse.directives import name_and_clauses
from esharp.parse.environment import Environment
from esharp.parse.expressions import Typer
from esharp.parse.input_output import read_input_output
from esharp.parse.operands import Operands, label_in
from esharp.parse.operators import NUMERIC
from esharp.parse.outline import Phrase
from esharp.parse.overloads import Actual, Fit, choose_specific, sole_subroutine
from esharp.parse.tokens import Unreadable, tokenise

# The positions and keywords of arguments that an intrinsic subroutine is known only to read.
_ONLY_READ: dict[str, set[int | str]] = {
    "mvbits": {0, 1, 2, 4, "from", "frompos", "len", "topos"},
    "random_seed": {1, "put"},
}


def read_action(phrase: Phrase, env: Environment) -> Statement:
    typer = Typer(env, phrase.source)
    if reader := _READERS.get(phrase.keyword):
        with suppress(Unreadable):
            return reader(phrase, typer)
    env.note_variables(phrase.rest)
    whole = typer.opaque(tokenise(phrase.source.text).span, "the statement is not understood")
    return Unread(phrase.source, "", outputs=(whole,), labels=None)


def _assignment(phrase: Phrase, typer: Typer) -> Statement:
    assignment = _resolved_assignment(phrase, typer)
    is_opaque = isinstance(assignment.target, Opaque) or isinstance(assignment.value, Opaque)
    if is_opaque:
        return replace(assignment, mentions=typer.mentions(phrase.rest.span))
    return assignment


def _resolved_assignment(phrase: Phrase, typer: Typer) -> Assignment:
    sides = phrase.rest.split("=")
    if len(sides) != 2:
        raise Unreadable("the assignment is not understood")
    target, value = map(typer.read, sides)
    if not isinstance(target, Designator | Opaque):
        target = typer.opaque(sides[0].span, "the target is a function's result", [target])
    if isinstance(value, Opaque):
        return Assignment(phrase.source, target, value)

    def doubtful(why: str = "the assignment may be a defined one") -> Assignment:
        unknown = typer.opaque(sides[1].span, why, [value])
        return Assignment(phrase.source, target, unknown)

    if isinstance(target, Opaque):
        may_be_defined = value.type.derived or typer.env.scope.lookup("assignment(=)")
        return doubtful() if may_be_defined else Assignment(phrase.source, target, value)
    left, right = target.type, value.type
    agree = left == right or (left.category in NUMERIC and right.category in NUMERIC)
    agree |= left.category is right.category is Category.LOGICAL
    is_intrinsic = agree and value.rank in (0, target.rank)
    if is_intrinsic and left.derived is None:
        return Assignment(phrase.source, target, value)
    homes = (each.assigns_only_in for each in (left.derived, right.derived) if each)
    if any(home and not typer.env.scope.is_within(home) for home in homes):
        return doubtful()
    call = defined_call(typer, "assignment(=)", [target, value], "=", phrase.rest.span)
    if isinstance(call, Call):
        return Assignment(phrase.source, target, value, call)
    if call is not Fit.NO or not is_intrinsic:
        return doubtful()
    for each in owned_components(left.derived):
        if (held := each.type.derived) and not each.has(Attribute.POINTER):
            if held.has_bound_assignment or not held.is_complete:
                return doubtful(f"it may call a defined assignment for the component {each.name}")
    if left.derived and not left.derived.is_complete:
        return doubtful(f"a component of type {left.derived.name} is not understood")
    return Assignment(phrase.source, target, value)


def _call(phrase: Phrase, typer: Typer) -> Statement:
    tokens, env = phrase.rest, typer.env
    try:
        node = syntax.parse_expression(tokens, phrase.source.location)
    except Unreadable as error:
        rank = env.note_variables(tokens.cut(1))
        unknown = replace(typer.opaque(tokens.span, str(error)), rank=rank)
        labels = (
            label_in(tokens.cut(at + 1))
            for at, token in enumerate(tokens.items)
            if token.word in ("*", "&") and tokens.word(at - 1) in ("(", ",")
        )
        return CallStatement(phrase.source, unknown, labels=tuple(filter(None, labels)))
    if not isinstance(node, syntax.Reference):
        raise Unreadable("the call is not understood")
    if len(node.steps) > 1:
        call = bound_call(typer, node)
        if isinstance(call, Opaque) and _only_passes_arrays(node, typer):
            call = replace(call, rank=0)
        return CallStatement(phrase.source, call)
    name, lists = node.steps[0].name, node.steps[0].lists
    actuals = actual_arguments(typer, lists[0] if lists else [], node.span)
    values = [value for _, value in actuals]
    entity = env.scope.lookup(name)
    callee = choose_specific(env, name, actuals) if isinstance(entity, Generic) else entity
    if isinstance(entity, Generic) and callee is Fit.UNSURE:
        is_intrinsic = name in intrinsic_names.SUBROUTINES
        callee = callee if is_intrinsic else sole_subroutine(entity, actuals)
    if name in intrinsic_names.SUBROUTINES and callee in (None, Fit.NO):
        return _intrinsic_call(phrase, name, actuals)
    if callee is None or isinstance(callee, Symbol):
        is_dummy = callee is not None and callee.has(Attribute.DUMMY)
        callee = external_procedure(name, None, callee if is_dummy else None)
    if isinstance(callee, Procedure):
        if not callee.has_interface:
            callee.result = None  # EXTERNAL alone had left that open
        call = procedure_call(typer, callee, actuals, name, node.span)
    else:
        call = typer.opaque(node.span, f"the subroutine {name} could not be resolved", values)
    return CallStatement(phrase.source, call, name, tuple(actuals))


def _only_passes_arrays(call: syntax.Reference, typer: Typer) -> bool:
    """Whether a type-bound call is surely no array statement."""
    *path, last = call.steps
    owner = typer.env.scope.lookup(path[0].name)
    derived = owner.type.derived if isinstance(owner, Symbol) else None
    for step in path[1:]:
        components = derived.path_to(step.name) if derived else []
        derived = components[-1].type.derived if components else None
    if not isinstance(owner, Symbol) or (derived and _may_be_elemental(derived, last.name)):
        return False
    actuals = actual_arguments(typer, last.lists[0] if last.lists else [], call.span)
    return all(isinstance(value, Designator) or not value.rank for _, value in actuals)


def _may_be_elemental(derived: DerivedType, name: str) -> bool:
    """A name that has no binding is a procedure pointer's, and that cannot be elemental."""
    bindings = filter(None, map(derived.bindings.get, derived.generics.get(name, (name,))))
    return any(each.procedure is None or each.procedure.is_elemental for each in bindings)


def _intrinsic_call(phrase: Phrase, name: str, actuals: list[Actual]) -> Statement:
    """A variable may be an output, so only the other arguments are surely evaluated."""
    values, inputs, outputs, handles = [], [], [], list[Designator]()
    for position, (keyword, value) in enumerate(actuals):
        if not isinstance(value, Designator):
            values.append(value)
        elif (keyword or position) in _ONLY_READ.get(name, ()):
            inputs.append(value)
        elif name == "move_alloc" and (keyword or position) in (0, 1, "from", "to"):
            handles.insert(0 if keyword == "from" else position, value)
        else:
            outputs.append(value)
    return IntrinsicCall(
        phrase.source,
        "call",
        tuple(values),
        tuple(inputs),
        tuple(outputs),
        tuple(handles),
        name=name,
    )


def _allocate(phrase: Phrase, typer: Typer) -> Statement:
    operands, mold, values = Operands(typer), None, None
    bounds: list[tuple[tuple[Expr, ...], ...]] = []
    listed, _ = phrase.rest.group()
    *type_spec, objects = listed.split("::") or [listed]
    operands.inputs += (typer.opaque(each.span, "it is a type") for each in type_spec)
    for piece in objects.split():
        last = piece.outer_positions()[-1] if piece else 0
        if piece.word() == "mold" and piece.word(1) == "=":
            model = typer.read(piece.cut(2))
            mold = model if isinstance(model, Designator) else None
            operands.inputs += [] if mold else [model]
        elif piece.word(1) == "=":
            operands.add_specifier(piece)
            if piece.word() == "source" and operands.inputs:
                values = operands.inputs[-1]
        elif piece.word(last) == "(":
            operands.add_handle(piece.cut(0, last))
            dimensions = piece.cut(last).group()[0].split()
            bounds.append(tuple(tuple(map(typer.read, each.split(":"))) for each in dimensions))
            operands.expressions += (each for pair in bounds[-1] for each in pair)
        else:
            operands.add_handle(piece)
            bounds.append(())
    return replace(operands.of(Allocate, phrase), mold=mold, values=values, bounds=tuple(bounds))


def _deallocate(phrase: Phrase, typer: Typer) -> Statement:
    operands = Operands(typer)
    for piece in phrase.rest.group()[0].split():
        (operands.add_specifier if piece.word(1) == "=" else operands.add_handle)(piece)
    return operands.of(Deallocate, phrase)


def _pointer_assignment(phrase: Phrase, typer: Typer) -> Statement:
    operands, (left, *right) = Operands(typer), phrase.rest.split("=>")
    if len(right) != 1:
        raise Unreadable("the assignment is not understood")
    operands.add_handle(left)
    return PointerAssignment(
        phrase.source,
        phrase.keyword,
        outputs=tuple(operands.outputs),
        handles=tuple(operands.handles),
        target=operands.variable(right[0]),
    )


def _go_to(phrase: Phrase, typer: Typer) -> Statement:
    source, rest = phrase.source, phrase.rest
    if rest.at(0).kind == "name":  # the variable of an assigned GO TO holds no value of the user's
        typer.env.note_variables(rest)
        return GoTo(source, "goto", labels=None, falls_through=False)
    listed, inputs = rest, list[Expr]()
    is_computed = phrase.keyword == "goto" and rest.word() == "("
    if rest.word() == "(":
        first, second = rest.group()
        listed, selector = (first, second.without(",")) if is_computed else (second, first)
        inputs.append(typer.read(selector))
    labels = tuple(map(label_in, listed.split()))
    return GoTo(
        source, phrase.keyword, inputs=tuple(inputs), labels=labels, falls_through=is_computed
    )


def _jump(phrase: Phrase, typer: Typer) -> Statement:
    if phrase.keyword == "return" and phrase.rest:
        inputs = (typer.read(phrase.rest),)
        return AlternateReturn(phrase.source, "return", inputs=inputs, falls_through=False)
    return Jump(phrase.source, phrase.keyword, phrase.rest.word() or None)


def _stop(phrase: Phrase, typer: Typer) -> Statement:
    operands = Operands(typer)
    for piece in phrase.rest.split():
        operands.add_specifier(piece)
    return replace(operands.of(Stop, phrase), falls_through=False)


def _inert(phrase: Phrase, typer: Typer) -> Statement:
    if phrase.keyword == "data":
        note_data(typer.env, phrase, declares=False)
    return (Entry if phrase.keyword == "entry" else Inert)(phrase.source, phrase.keyword)


def _directive(phrase: Phrase, typer: Typer) -> Statement:
    words, clauses = name_and_clauses(phrase.rest)
    names = [f"default({x.joined})" if name == "default" else name for name, x in clauses]
    lists = [x.split(":")[-1] for name, x in clauses if name.endswith(("private", "reduction"))]
    lists += (x.split(":")[0] for name, x in clauses if name == "linear")
    named = (typer.env.variable(name) for each in lists for name in each.outer_names())
    copied = tuple(each for each in named if isinstance(each, Symbol))
    private = (each for name, x in clauses if name == "private" for each in x.outer_names())
    discarded = tuple(each for each in map(typer.env.variable, private) if isinstance(each, Symbol))
    found = Directive(phrase.source, "!$omp", words=words, clauses=tuple(names), copied=copied)
    return replace(found, discarded=discarded, copies_common=any("/" in x.joined for x in lists))


def _wait(phrase: Phrase, typer: Typer) -> Statement:
    """For the user, or for another image."""
    named = typer.unread(phrase.rest, "its operands are not understood")
    return Action(phrase.source, phrase.keyword, outputs=(named,))


_READERS: dict[str, Callable[[Phrase, Typer], Statement]] = {
    keyword: reader
    for keywords, reader in (
        ("=", _assignment),
        ("=>", _pointer_assignment),
        ("call", _call),
        ("allocate", _allocate),
        ("deallocate nullify", _deallocate),
        ("goto if", _go_to),
        ("exit cycle return", _jump),
        ("stop errorstop", _stop),
        ("read write print open close inquire", read_input_output),
        ("rewind backspace endfile flush wait", read_input_output),
        ("continue format entry data assign namelist !declaration", _inert),
        ("!action", _directive),
        ("pause syncall syncimages syncmemory lock unlock", _wait),
    )
    for keyword in keywords.split()
}
