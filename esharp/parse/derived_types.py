"""Reads the definition of a derived type: its components, and its table of bindings."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from esharp.ir import make
from esharp.ir.entities import (
    INDEX,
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
    is_abstract = any(each.word() == "abstract" for each in attributes)
    derived = DerivedType(name, is_abstract=is_abstract, owner=env.scope)
    if len(named) != 1:
        env.give_up_on(name, definition.header.source.location, "it is a parameterised type")
    elif isinstance(present, Generic):
        present.structure = derived
    else:
        env.scope.names[name] = derived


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
        hides = "private" in keywords[count:]
        _add_bindings(env, derived or DerivedType(named.word()), member, is_private=hides)
    if derived is None:
        for member in (x for x in definition.members[:count] if x.keyword == "declaration"):
            with suppress(Unreadable):
                declared = read_declaration(member.rest).declarators
                env.world.array_components.update(each.name for each in declared if each.bounds)
        return
    is_private = False
    for member in definition.members[:count]:
        if member.keyword == "private":
            is_private = True
        elif member.keyword == "declaration":
            _add_components(env, derived, member, is_private)
        elif member.keyword == "procedure":
            _add_pointers(env, derived, member, is_private)
        elif member.keyword not in ("sequence", "public"):
            derived.is_complete = False
    env.world.array_components.update(each.name for each in derived.components if each.rank)


def _extend(derived: DerivedType, parent: DerivedType, parent_name: str) -> None:
    derived.components.append(Symbol(parent_name, Type(Category.DERIVED, 0, parent)))
    derived.is_extension = True
    derived.bindings, derived.generics = dict(parent.bindings), dict(parent.generics)
    derived.finalizers = list(parent.finalizers)
    derived.pointers, derived.assigns_only_in = dict(parent.pointers), parent.assigns_only_in
    derived.is_complete = parent.is_complete
    parent.extensions.append(derived)


def _attributes_and_list(member: Phrase) -> tuple[dict[str, str], Tokens]:
    """Each attribute with the name in its parentheses, and what follows `::`.

    The interface in `procedure(area)` is the attribute "(".
    """
    *before, listed = member.rest.split("::") or [member.rest]
    if not before and listed.word() == "(":
        before, listed = [listed.cut(0, listed.at(0).width)], listed.group()[1]
    pieces = [each for each in before[0].split() if each] if before else []
    return {each.word(): each.word(1 if each.word() == "(" else 2) for each in pieces}, listed


def _hides(attributes: dict[str, str], is_private: bool) -> bool:
    return "private" in attributes or (is_private and "public" not in attributes)


def _add_bindings(env: Environment, derived: DerivedType, member: Phrase, is_private: bool) -> None:
    attributes, listed = _attributes_and_list(member)
    if member.keyword == "generic":
        name = listed.split("=>")[0].joined
        specifics = listed.split("=>")[-1].outer_names()
        derived.generics[name] = (*derived.generics.get(name, ()), *specifics)
        env.scope.has_defined_io |= is_defined_io(name)
        if name == "assignment(=)" and _hides(attributes, is_private):
            derived.assigns_only_in = env.scope
    elif member.keyword == "final":
        finalizers = [_binding(env, name, {}) for name in listed.outer_names()]
        derived.finalizers += finalizers
        env.scope.finalizers += finalizers
    elif member.keyword == "procedure":
        for each in listed.split():
            target = attributes.get("(") or each.word(len(each) - 1)
            derived.bindings[each.word()] = _binding(env, target, attributes)


def _add_pointers(env: Environment, derived: DerivedType, member: Phrase, is_private: bool) -> None:
    """Each is a component too, since it takes room and a copy of the structure copies it."""
    attributes, listed = _attributes_and_list(member)
    for each in listed.split():
        component = Symbol(each.word(), INDEX, attributes=Attribute.PROCEDURE)
        if _hides(attributes, is_private):
            component.attributes |= Attribute.PRIVATE
            component.private_to = env.scope
        if each.word(3) == "(":  # => null()
            component.initial = make.ZERO
        elif each.word(1) == "=>":
            env.world.postpone(partial(env.note_pointed_at, each.word(2)))
            derived.is_complete = False  # a kernel could not give it this default
        derived.components.append(component)
        derived.pointers[component.name] = _binding(env, attributes.get("(", ""), attributes)
        derived.pointers[component.name].pointer = component


def _binding(env: Environment, target: str, attributes: dict[str, str]) -> Binding:
    """Its procedure is found later, since an interface block may come after the type."""
    binding = Binding(target, may_be_overridden="non_overridable" not in attributes)
    binding.passes = None if "nopass" in attributes else attributes.get("pass", "")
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
