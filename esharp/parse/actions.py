"""Executable statements that hold no others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from esharp.ir.entities import Attribute, Category, DerivedType, Generic, Procedure, Symbol
from esharp.ir.expressions import Call, Designator, Expr, ImpliedDo, Opaque
from esharp.ir.statements import Assignment, CallStatement, Jump, Other, Statement
from esharp.parse import intrinsic_names, syntax
from esharp.parse.environment import Environment
from esharp.parse.expressions import Typer, external_procedure
from esharp.parse.operators import NUMERIC
from esharp.parse.outline import Phrase, words
from esharp.parse.overloads import Fit, choose_specific, sole_subroutine
from esharp.parse.specifications import note_data
from esharp.parse.tokens import Tokens, Unreadable, tokenise

_WITH_VARIABLES = words(
    """=> open close inquire rewind backspace endfile flush wait deallocate nullify goto continue
    stop errorstop pause return if read print write allocate call syncall syncimages syncmemory
    lock unlock"""
)
_WITHOUT_VARIABLES = words("format entry data assign critical endcritical namelist")


def read_action(phrase: Phrase, env: Environment) -> Statement:
    keyword, source, rest = phrase.keyword, phrase.source, phrase.rest
    typer = Typer(env, source)
    try:
        if keyword == "=":
            return _assignment(phrase, typer)
        if keyword == "call":
            return _call(phrase, typer)
        if keyword in ("print", "write", "read"):
            return _transfer(phrase, typer)
        if keyword == "allocate":
            return _allocate(phrase, typer)
    except Unreadable:
        pass
    if keyword in ("exit", "cycle") or (keyword == "return" and not rest):
        return Jump(source, keyword, rest.word() or None)
    if keyword == "data":
        note_data(env, phrase)
    if keyword in _WITHOUT_VARIABLES:
        return Other(source, keyword)
    env.note_variables(rest)
    if keyword == "=>":
        return Other(source, keyword, handles=_handles(rest.split("=>"), typer))
    if keyword in ("deallocate", "nullify") and rest.word() == "(":
        return Other(source, keyword, handles=_handles(rest.group()[0].split(), typer))
    return Other(source, keyword if keyword in _WITH_VARIABLES else "")


def _handles(pieces: Sequence[Tokens], typer: Typer) -> tuple[Designator, ...]:
    known = (each for each in pieces if isinstance(typer.env.scope.lookup(each.word()), Symbol))
    typed = (typer.read(each) for each in known if each.word(1) != "=")
    return tuple(each for each in typed if isinstance(each, Designator))


def _assignment(phrase: Phrase, typer: Typer) -> Statement:
    sides = phrase.rest.split("=")
    if len(sides) != 2:
        raise Unreadable("the assignment is not understood")
    target, value = map(typer.read, sides)
    if not isinstance(target, Designator | Opaque):
        target = typer.opaque(sides[0].span, "the target is a function's result", [target])
    if isinstance(value, Opaque):
        return Assignment(phrase.source, target, value)
    doubtful = typer.opaque(sides[1].span, "the assignment may be a defined one", [value])
    if isinstance(target, Opaque):
        may_be_defined = value.type.derived or typer.env.scope.lookup("assignment(=)")
        return Assignment(phrase.source, target, doubtful if may_be_defined else value)
    left, right = target.type, value.type
    agree = left == right or (left.category in NUMERIC and right.category in NUMERIC)
    agree |= left.category is right.category is Category.LOGICAL
    is_intrinsic = agree and value.rank in (0, target.rank)
    if is_intrinsic and left.derived is None:
        return Assignment(phrase.source, target, value)
    if any(each and each.has_bound_assignment for each in (left.derived, right.derived)):
        return Assignment(phrase.source, target, doubtful)
    actuals = [(None, target), (None, value)]
    specific = choose_specific(typer.env, "assignment(=)", actuals)
    if isinstance(specific, Procedure):
        call = typer.call(specific, actuals, "=", phrase.rest.span)
        if isinstance(call, Call):
            return Assignment(phrase.source, target, value, call)
    if specific is Fit.NO and is_intrinsic and not _assigns_by_binding(left.derived, set()):
        return Assignment(phrase.source, target, value)
    return Assignment(phrase.source, target, doubtful)


def _assigns_by_binding(derived: DerivedType | None, seen: set[DerivedType]) -> bool:
    """Whether intrinsic assignment of this type may call a component's defined assignment."""
    if derived is None or derived in seen:
        return False
    seen.add(derived)
    copied = (each for each in derived.components if not each.has(Attribute.POINTER))
    return (
        derived.has_bound_assignment
        or not derived.is_complete
        or any(_assigns_by_binding(each.type.derived, seen) for each in copied)
    )


def _call(phrase: Phrase, typer: Typer) -> Statement:
    tokens, env = phrase.rest, typer.env
    try:
        node = syntax.parse_expression(tokens, phrase.source.location)
    except Unreadable as error:
        rank = env.note_variables(tokens.cut(1))
        return CallStatement(
            phrase.source, replace(typer.opaque(tokens.span, str(error)), rank=rank)
        )
    if not isinstance(node, syntax.Reference) or len(node.steps) > 1:
        unknown = typer.opaque(tokens.span, "", [typer.typed(node)])
        if isinstance(node, syntax.Reference) and _only_passes_arrays(node, typer):
            unknown = replace(unknown, rank=0)
        return CallStatement(phrase.source, replace(unknown, why="the call is type-bound"))
    name, lists = node.steps[0].name, node.steps[0].lists
    actuals = typer.actuals(lists[0] if lists else [], node.span)
    values = [value for _, value in actuals]
    entity = env.scope.lookup(name)
    callee = choose_specific(env, name, actuals) if isinstance(entity, Generic) else entity
    if isinstance(entity, Generic) and callee is Fit.UNSURE:
        is_intrinsic = name in intrinsic_names.SUBROUTINES
        callee = callee if is_intrinsic else sole_subroutine(entity, actuals)
    if name in intrinsic_names.SUBROUTINES and callee in (None, Fit.NO):
        # A variable may be an output, so only the other arguments are surely evaluated.
        evaluated = tuple(value for value in values if not isinstance(value, Designator))
        moved = tuple(
            each for each in values if isinstance(each, Designator) and name == "move_alloc"
        )
        return Other(phrase.source, "call", evaluated, handles=moved)
    if callee is None or isinstance(callee, Symbol):
        is_dummy = callee is not None and callee.has(Attribute.DUMMY)
        callee = external_procedure(name, None, callee if is_dummy else None)
    if isinstance(callee, Procedure):
        if not callee.has_interface:
            callee.result = None  # EXTERNAL alone had left that open
        call = typer.call(callee, actuals, name, node.span)
    else:
        call = typer.opaque(node.span, f"the subroutine {name} could not be resolved", values)
    return CallStatement(phrase.source, call, name, tuple(actuals))


def _only_passes_arrays(call: syntax.Reference, typer: Typer) -> bool:
    """Whether a type-bound call is surely no array statement."""
    owner, binding = typer.env.scope.lookup(call.steps[0].name), call.steps[-1]
    if not isinstance(owner, Symbol) or f"{binding.name}!" in typer.env.world.arrays:
        return False
    actuals = typer.actuals(binding.lists[0] if binding.lists else [], call.span)
    return all(isinstance(value, Designator) or not value.rank for _, value in actuals)


def _transfer(phrase: Phrase, typer: Typer) -> Statement:
    rest = phrase.rest
    if phrase.keyword != "print" and rest.word() == "(":
        control_length = rest.at(0).width
    else:
        control_length = len(rest.split()[0]) if rest else 0
    typer.env.note_variables(rest.cut(0, control_length))
    once: list[Expr] = []
    repeated: list[Expr] = []
    counters: set[str] = set()

    def gather(items: list[syntax.Node | syntax.Loop], into: list[Expr]) -> list[Expr | ImpliedDo]:
        typed: list[Expr | ImpliedDo] = []
        for item in items:
            if isinstance(item, syntax.Loop):
                counters.add(item.variable)
                counter = typer.env.variable(item.variable)
                start, stop, *step = map(typer.typed, item.bounds)
                inner = tuple(gather(item.items, repeated))
                if isinstance(counter, Symbol):
                    typed.append(ImpliedDo(counter, start, stop, step[0] if step else None, inner))
            else:
                # An item after a loop sees the value at which the loop left its counter.
                is_late = counters and not counters.isdisjoint(_words_in(rest, item.span))
                typed.append(expr := typer.typed(item))
                (repeated if is_late else into).append(expr)
        return typed

    listed = rest.cut(control_length).without(",")
    items = gather(syntax.parse_items(listed, phrase.source.location), once)
    if phrase.keyword == "read":
        return Other(phrase.source, "read")
    loops = tuple(each for each in items if isinstance(each, ImpliedDo))
    return Other(phrase.source, phrase.keyword, tuple(once), tuple(repeated), loops)


def _words_in(tokens: Tokens, span: tuple[int, int]) -> list[str]:
    return [token.word for token in tokenise(tokens.statement_text[span[0] : span[1]]).items]


def _allocate(phrase: Phrase, typer: Typer) -> Statement:
    listed, _ = phrase.rest.group()
    if not listed:
        raise Unreadable("nothing is allocated")
    listed = listed.split("::")[-1]
    extents: list[Expr] = []
    objects: list[Tokens] = []
    for piece in listed.split():
        last = piece.outer_positions()[-1] if piece else 0
        if piece.word(1) == "=":
            typer.read(piece.cut(2))  # for its implicit variables
        elif piece.word(last) == "(":
            typer.env.note_variables(piece.cut(0, last))
            objects.append(piece.cut(0, last))
            for dimension in piece.cut(last).group()[0].split():
                extents += map(typer.read, dimension.split(":"))
        else:
            objects.append(piece)
    return Other(phrase.source, "allocate", tuple(extents), handles=_handles(objects, typer))
