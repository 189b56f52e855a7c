"""Reads the definition of a derived type: its components, and its table of bindings."""

from __future__ import annotations

from esharp.ir.entities import (
    UNKNOWN,
    Attribute,
    Binding,
    Category,
    DerivedType,
    Generic,
    Symbol,
    Type,
)
from esharp.parse.environment import Environment
from esharp.parse.expressions import Typer
from esharp.parse.interfaces import is_defined_io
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
    keywords = [each.keyword for each in definition.members]
    count = keywords.index("contains") if "contains" in keywords else len(keywords)
    derived = env.derived_type(named.word())
    for attribute in (each for each in attributes if each.word() == "extends"):
        parent = env.derived_type(attribute.word(2))
        if derived and parent and parent is not derived:
            _extend(derived, parent, attribute.word(2))
        elif derived:
            why = "it extends a type that is not known"
            env.give_up_on(derived.name, definition.header.source.location, why)
            derived.is_complete, derived = False, None
    # gfortran calls the final procedures of a type that we do not model, too.
    for member in definition.members[count + 1 :]:
        _add_bindings(env, derived or DerivedType(named.word()), member)
    if derived is None:
        return
    is_private = False
    for member in definition.members[:count]:
        if member.keyword == "private":
            is_private = True
        elif member.keyword == "declaration":
            _add_components(env, derived, member, is_private)
        elif member.keyword not in ("sequence", "public"):
            derived.is_complete = False


def _extend(derived: DerivedType, parent: DerivedType, parent_name: str) -> None:
    derived.components.append(Symbol(parent_name, Type(Category.DERIVED, 0, parent)))
    derived.is_extension = True
    derived.bindings, derived.generics = dict(parent.bindings), dict(parent.generics)
    derived.finalizers = list(parent.finalizers)
    derived.is_complete = parent.is_complete


def _add_bindings(env: Environment, derived: DerivedType, member: Phrase) -> None:
    *_, listed = member.rest.split("::") or [member.rest]
    if member.keyword == "generic":
        name = listed.split("=>")[0].joined
        specifics = listed.split("=>")[-1].outer_names()
        derived.generics[name] = (*derived.generics.get(name, ()), *specifics)
        env.scope.has_defined_io |= is_defined_io(name)
    elif member.keyword == "final":
        finalizers = [_binding(env, name) for name in listed.outer_names()]
        derived.finalizers += finalizers
        env.scope.finalizers += finalizers
    elif member.keyword == "procedure":
        interface = member.rest.word(1) if member.rest.word() == "(" else ""
        for each in listed.split():
            derived.bindings[each.word()] = _binding(env, interface or each.word(len(each) - 1))


def _binding(env: Environment, target: str) -> Binding:
    """Its procedure is found later, since an interface block may come after the type."""
    binding = Binding(target)
    env.world.postpone(lambda: setattr(binding, "procedure", env.specific(target)))
    return binding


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
