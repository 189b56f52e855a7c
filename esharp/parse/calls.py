"""Finds what a call means: a procedure, an intrinsic, a binding or a defined operator.

It chooses among the specifics of a generic, and puts the arguments in the order of the dummies. The
`Typer` of the statement types each argument.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from esharp.ir.entities import (
    UNKNOWN,
    Attribute,
    Category,
    DerivedType,
    Generic,
    Procedure,
    Scope,
    Symbol,
    Type,
    UnknownName,
)
from esharp.ir.expressions import (
    Call,
    Designator,
    Expr,
    Intrinsic,
    Literal,
    Opaque,
    Part,
    ProcedureName,
    Triplet,
)
from esharp.ir.intrinsics import HAS_TARGET
from esharp.ir.queries import first_opaque
from esharp.parse import intrinsic_names, syntax
from esharp.parse.bindings import Member, choose_member, choose_operator, has_member
from esharp.parse.constructors import structure_constructor
from esharp.parse.intrinsic_boz import with_boz_typed
from esharp.parse.intrinsic_calls import intrinsic_call
from esharp.parse.intrinsic_ieee import ieee_function, with_class_typed
from esharp.parse.overloads import Actual, Fit, arrange, choose_specific
from esharp.parse.tokens import Unreadable

if TYPE_CHECKING:
    from esharp.parse.expressions import Span, Typer

_CHARACTER_KINDS = {"ascii": 1, "default": 1, "iso_10646": 4}


def function_reference(typer: Typer, step: syntax.Step, span: Span) -> Expr:
    name = step.name
    actuals = actual_arguments(typer, step.lists[0], span)
    values = [value for _, value in actuals]
    entity = typer.env.scope.lookup(name)  # only now: in f(f(x)), the inner call settles it
    if isinstance(entity, Generic):
        given = [(keyword, _passed(typer, value) or value) for keyword, value in actuals]
        specific = choose_specific(typer.env, name, given)
        if specific is Fit.NO and (entity.structure or name in intrinsic_names.FUNCTIONS):
            entity = entity.structure
        elif isinstance(specific, Fit):
            return typer.opaque(span, f"the generic {name} could not be resolved", values)
        else:
            entity = specific
    if isinstance(entity, DerivedType):
        return structure_constructor(typer, entity, actuals, name, span)
    if isinstance(entity, UnknownName):
        if function := ieee_function(typer.env.scope, name):
            return intrinsic_reference(typer, replace(step, name=function), actuals, span)
        return typer._unusable(entity, name, span, values)
    if not isinstance(entity, Procedure):
        # A type declaration alone does not hide an intrinsic.
        is_dummy = entity is not None and entity.has(Attribute.DUMMY)
        if name in intrinsic_names.RECENT and name not in typer.env.world.declared_intrinsic:
            if entity or typer.env.implicit_type(name).type != UNKNOWN:
                why = f"{name} may be an external function; declare it INTRINSIC if it is not"
                return typer.opaque(span, why, values)
        if name in intrinsic_names.FUNCTIONS and not is_dummy:
            if entity is not None:
                typer.env.unit.scope.typed_intrinsic_calls.add(typer.source.start)
            return intrinsic_reference(typer, step, actuals, span)
        spec = typer.env.implicit_type(name)
        result = replace(entity) if entity else Symbol(name, spec.type, length=spec.length)
        entity = external_procedure(name, result, entity)
    if entity.result is None or entity.result.type == UNKNOWN:
        return typer.opaque(span, f"the result of {name} is not known", values)
    if hidden := _hidden_from(entity, typer.env.scope):
        why = f"the statement function {name} reads {hidden}, which means another thing here"
        return typer.opaque(span, why, values)
    pairs = zip(entity.dummies, values, strict=False) if entity.definition is not None else ()
    if any((dummy.type, 0) != (value.type, value.rank) for dummy, value in pairs):
        return typer.opaque(span, f"an argument of {name} is not of its dummy's type", values)
    return procedure_call(typer, entity, actuals, name, span)


def actual_arguments(typer: Typer, arguments: list[syntax.Argument], span: Span) -> list[Actual]:
    actuals: list[Actual] = []
    for argument in arguments:
        value = typer.subscript(argument)
        if isinstance(value, Triplet):
            value = replace(typer.opaque(span, "this is not known to be an array"), rank=1)
        actuals.append((argument.keyword, value))
    return actuals


def procedure_call(
    typer: Typer, procedure: Procedure, actuals: Sequence[Actual], spelling: str, span: Span
) -> Expr:
    values = [value for _, value in actuals]
    arguments: Sequence[Expr | None] | None = values
    if procedure.has_interface:
        arguments = arrange([dummy.name for dummy in procedure.dummies], actuals)
    if arguments is not None and procedure.has_interface:
        pairs = zip(procedure.dummies, arguments, strict=True)
        arguments = [x if dummy.has(Attribute.POINTER) else _passed(typer, x) for dummy, x in pairs]
    result = procedure.result
    is_unknown = procedure in typer.env.world.unready or (result and result.type == UNKNOWN)
    # An opaque argument leaves the rank of an elemental call in doubt.
    if arguments is None or is_unknown or (procedure.is_elemental and first_opaque(values)):
        why = f"the interface of {spelling} is not understood"
        return typer.applied("elemental" if procedure.is_elemental else "", span, why, values)
    rank = result.rank if result else 0
    if procedure.is_elemental:
        rank = max((value.rank for value in values), default=0)
    type_ = result.type if result else UNKNOWN
    call = Call(type_, rank, procedure, tuple(arguments), spelling, span=span)
    if not procedure.has_interface:
        typer.env.world.implicit_calls.setdefault(procedure, []).append(call)
    return call


def defined_call(
    typer: Typer, generic: str, operands: list[Expr], spelling: str, span: Span
) -> Expr | Fit:
    """The call that a defined operator or assignment makes. Fit.NO if surely none fits."""
    actuals = [(None, operand) for operand in operands]
    bound = choose_operator(typer.env, generic, operands)
    free = choose_specific(typer.env, generic, actuals)
    if bound is Fit.NO:
        return (
            free if isinstance(free, Fit) else procedure_call(typer, free, actuals, spelling, span)
        )
    # An interface can compete with a binding only if one of the two is elemental.
    if isinstance(bound, Fit) or isinstance(free, Procedure):
        return Fit.UNSURE
    if free is Fit.UNSURE and bound.procedure.is_elemental:
        return Fit.UNSURE
    return _member_call(typer, bound, None, spelling, span)


def bound_call(typer: Typer, node: syntax.Reference) -> Expr:
    """`x%f(y)`, or in a CALL statement `x%f` too."""
    *path, last = node.steps
    holder = typer.reference(syntax.Reference(node.span, path))
    return call_through(typer, replace(holder, span=None), last, node.span)


def call_through(typer: Typer, holder: Expr, step: syntax.Step, span: Span) -> Expr:
    actuals = actual_arguments(typer, step.lists[0] if step.lists else [], span)
    inside = [holder, *(value for _, value in actuals)]
    if isinstance(holder, Designator) and has_member(holder.type.derived, step.name):
        if member := choose_member(typer.env, holder, step.name, actuals):
            return _member_call(typer, member, holder, step.name, span)
    return typer.opaque(span, f"the type-bound {step.name} could not be resolved", inside)


def _member_call(
    typer: Typer, member: Member, holder: Expr | None, spelling: str, span: Span
) -> Expr:
    call = procedure_call(typer, member.procedure, member.actuals, spelling, span)
    if not isinstance(call, Call):
        return call
    return replace(call, passed=member.passed, holder=holder if member.passed is None else None)


def intrinsic_reference(typer: Typer, step: syntax.Step, actuals: list[Actual], span: Span) -> Expr:
    def call(given: list[Actual]) -> Expr:
        return intrinsic_call(step.name, given, span, typer.env.world.meaning)

    with suppress(Unreadable):
        actuals = with_boz_typed(step.name, step.lists[0], actuals, call)
    if step.name == "ieee_value":
        actuals = with_class_typed(typer.env.scope, step.lists[0], actuals)
    values = [value for _, value in actuals]
    if step.name in ("associated", "present") and len(values) == 1:
        if subject := _procedure_named(typer, step.lists[0][0].value, values[0]):
            result = Type(Category.LOGICAL, typer.env.world.integer.kind)
            name = HAS_TARGET if step.name == "associated" else step.name
            return Intrinsic(result, 0, name, (subject,), span=span)
    if step.name == "selected_char_kind" and values and isinstance(values[0], Literal):
        kind = _CHARACTER_KINDS.get(str(values[0].value).rstrip().lower(), -1)
        return Literal(typer.env.world.integer, 0, kind, span=span)
    generic = intrinsic_names.generic_name(step.name)
    if first_opaque(values):
        return typer.applied(generic, span, "", values)
    try:
        return call(actuals)
    except Unreadable as error:
        return typer.applied(generic, span, str(error), values)


def _procedure_named(typer: Typer, node: object, typed: Expr) -> Expr | None:
    """A dummy procedure or a procedure pointer, which may be a component."""
    if not isinstance(typed, Opaque) or not isinstance(node, syntax.Reference):
        return None
    *path, last = node.steps
    if not path:
        name = _passed(typer, typed)
        return name if isinstance(name, ProcedureName) and name.procedure.indirection else None
    holder = typer.reference(syntax.Reference(node.span, path))
    derived = holder.type.derived
    if not isinstance(holder, Designator) or not derived or last.lists:
        return None
    parts = (*holder.parts, *map(Part, derived.path_to(last.name)))
    is_pointer = last.name in derived.pointers
    return Designator(parts[-1].symbol.type, 0, parts, span=node.span) if is_pointer else None


def _passed(typer: Typer, actual: Expr | None) -> Expr | None:
    """The bare name of a procedure is opaque anywhere but among arguments."""
    entity = typer.env.scope.lookup(actual.text.lower()) if isinstance(actual, Opaque) else None
    if actual is None or not isinstance(entity, Procedure):
        return actual
    return ProcedureName(UNKNOWN, 0, entity, span=actual.span)


def external_procedure(name: str, result: Symbol | None, declared: Symbol | None) -> Procedure:
    """A procedure with no interface. It takes the place of what was `declared` like a variable."""
    procedure = Procedure(name, result=result, has_interface=False)
    if declared is None or not declared.has(Attribute.DUMMY | Attribute.POINTER):
        procedure.link_name = name
    if result is not None:
        result.attributes &= ~(Attribute.DUMMY | Attribute.OPTIONAL | Attribute.SAVE)
    if declared is not None and declared.owner is not None:
        declared.owner.names[declared.name] = procedure
        declared.type = UNKNOWN
    return procedure


def _hidden_from(function: Procedure, caller: Scope) -> str:
    """gfortran lets a statement function see its caller's index or dummy of the same name."""
    mentions = list(function.definition or ())
    for each in mentions:  # grows as we go
        if caller.lookup(each.name) is not (entity := each.entity):
            return each.name
        if isinstance(entity, Procedure) and entity is not function:
            mentions += (x for x in entity.definition or () if x not in mentions)
    return ""
