"""Derived type definitions."""

from __future__ import annotations

from esharp.ir.entities import UNKNOWN, Attribute, Category, DerivedType, Generic, Symbol, Type
from esharp.parse.environment import Environment
from esharp.parse.expressions import Typer
from esharp.parse.outline import Phrase, TypeDefinition
from esharp.parse.tokens import Tokens, Unreadable
from esharp.parse.type_specs import read_type_spec
from esharp.parse.variables import declare, read_declaration


def _header(definition: TypeDefinition) -> tuple[list[Tokens], Tokens]:
    """The attributes of a TYPE statement, and its name with any parameters."""
    rest = definition.header.rest
    *before, named = rest.without(",").split("::") or [rest]
    return before[0].split() if before else [], named


def announce_type(env: Environment, definition: TypeDefinition) -> None:
    """Enter the type's name, which a pointer component may use before the definition."""
    attributes, named = _header(definition)
    name = named.word()
    for attribute in attributes:
        if attribute.word() in ("public", "private"):
            env.is_public[name] = attribute.word() == "public"
    present = env.scope.names.get(name)
    if len(named) != 1:
        env.give_up_on(name, definition.header.source.location, "it is a parameterised type")
    elif isinstance(present, Generic):
        present.structure = DerivedType(name)
    else:
        env.scope.names[name] = DerivedType(name)


def define_type(env: Environment, definition: TypeDefinition) -> None:
    attributes, named = _header(definition)
    derived = env.derived_type(named.word())
    if derived is None:
        return
    for attribute in attributes:
        if attribute.word() == "extends":
            parent = env.derived_type(attribute.word(2))
            if parent is None or parent is derived:
                why = "it extends a type that is not known"
                env.give_up_on(derived.name, definition.header.source.location, why)
                derived.is_complete = False
                return
            _extend(derived, parent, attribute.word(2))
    is_private = in_bindings = False
    for member in definition.members:
        if in_bindings:
            _note_binding(env, derived, member)
        elif member.keyword == "contains":
            in_bindings = True
        elif member.keyword == "private":
            is_private = True
        elif member.keyword == "declaration":
            _add_components(env, derived, member, is_private)
        elif member.keyword not in ("sequence", "public"):
            derived.is_complete = False


def _extend(derived: DerivedType, parent: DerivedType, parent_name: str) -> None:
    derived.components.append(Symbol(parent_name, Type(Category.DERIVED, 0, parent)))
    derived.is_extension = True
    derived.has_bindings = parent.has_bindings
    derived.has_finalizer = parent.has_finalizer
    derived.has_bound_assignment = parent.has_bound_assignment
    derived.is_complete = parent.is_complete


def _note_binding(env: Environment, derived: DerivedType, member: Phrase) -> None:
    derived.has_bindings |= member.keyword != "private"
    derived.has_finalizer |= member.keyword == "final"
    for name in member.rest.outer_names():
        derived.has_bound_assignment |= name == "assignment(=)"
        if name.startswith("operator("):
            env.world.types_with_operators.add(derived)


def _add_components(
    env: Environment, derived: DerivedType, member: Phrase, is_private: bool
) -> None:
    typer = Typer(env, member.source)
    try:
        declaration = read_declaration(member.rest)
        spec = read_type_spec(declaration.type_spec, env, typer.read)
        attributes = declaration.attributes
        for declarator in declaration.declarators:
            component = Symbol(declarator.name, UNKNOWN)
            if "private" in attributes or (is_private and "public" not in attributes):
                component.attributes |= Attribute.PRIVATE
                component.private_to = env.scope
            declare(component, declarator, spec, attributes, typer)
            derived.components.append(component)
            derived.is_complete &= not declarator.has_data
    except Unreadable:
        derived.is_complete = False
