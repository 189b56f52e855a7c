"""Interface blocks, generics and PROCEDURE declarations, and their links to procedure bodies."""

from __future__ import annotations

from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial

from esharp.ir.entities import Generic, Procedure, Symbol
from esharp.parse.environment import Environment
from esharp.parse.expressions import Typer
from esharp.parse.modules import extend_generic
from esharp.parse.outline import InterfaceBlock, Phrase, Unit, type_spec_length
from esharp.parse.tokens import Tokens, Unreadable
from esharp.parse.type_specs import read_type_spec

# Reads an interface body. Also says whether an external procedure of its name is its body.
ReadBody = Callable[[Unit, Environment], tuple[Procedure, bool]]


class Interfaces:
    """Those of one scope."""

    def __init__(self, env: Environment, read_body: ReadBody) -> None:
        self._env = env
        self._read_body = read_body
        self._externals: list[Procedure] = []
        self._named_specifics: list[tuple[Generic, str]] = []

    def read_block(self, block: InterfaceBlock) -> None:
        env = self._env
        name = block.header.rest.joined
        generic = self._generic(name) if name else None
        env.scope.has_defined_io |= is_defined_io(name)
        for member in block.members:
            if isinstance(member, Unit):
                procedure, is_external = self._read_body(member, env)
                procedure.is_abstract = block.header.keyword == "abstractinterface"
                env.procedures.setdefault(procedure.name, procedure)
                if not isinstance(env.scope.names.get(procedure.name), Generic):
                    env.scope.names[procedure.name] = env.procedures[procedure.name]
                if is_external and block.header.keyword == "interface":
                    self._externals.append(procedure)
                if generic:
                    generic.specifics.append(env.procedures[procedure.name])
            elif generic:
                self._named_specifics += [(generic, each) for each in member.rest.outer_names()]

    def _generic(self, name: str) -> Generic:
        names = self._env.scope.names
        present = names.get(name)
        if isinstance(present, Generic):
            return present
        names[name] = generic = Generic(name)
        self._env.generic_names.add(name)
        extend_generic(generic, present)
        return generic

    def declare_like(self, name: str, interface: Tokens, phrase: Phrase) -> None:
        """`procedure(interface) :: name`."""
        env = self._env
        env.scope.names[name] = procedure = Procedure(name, has_interface=False)
        self._externals.append(procedure)
        is_name = len(interface) == 1 and env.scope.lookup(interface.word())
        if type_spec_length(interface) and not is_name:
            with suppress(Unreadable):
                spec = read_type_spec(interface, env, Typer(env, phrase.source).read)
                procedure.result = Symbol(name, spec.type, length=spec.length)
        elif interface:
            env.world.unready.add(procedure)
            env.world.postpone(partial(self._copy_interface, procedure, interface.word()))
        else:
            procedure.result = Symbol(name, env.implicit_type(name).type)

    def _copy_interface(self, procedure: Procedure, name: str) -> None:
        model = self._env.specific(name)
        if model is not None and model not in self._env.world.unready:
            own = {key: vars(procedure)[key] for key in ("name", "indirection", "link_name")}
            vars(procedure).update(vars(model), **own, scope=None, is_abstract=False, c_label="")
            self._env.world.unready.remove(procedure)

    def close(self, not_external: Container[str]) -> None:
        """`not_external` holds the names of dummies and pointers."""
        scope = self._env.scope
        for each in self._externals:
            each.link_name = "" if each.name in not_external else each.name
            self._env.world.external_interfaces.append(each)
        for name, each in self._env.procedures.items():
            each.c_label = "" if name in not_external else each.c_label
        for generic, name in self._named_specifics:
            specific = self._env.specific(name)
            if specific is None:
                generic.is_complete = False
            elif specific not in generic.specifics:
                generic.specifics.append(specific)
        for name in self._env.generic_names:
            if isinstance(entity := scope.names.get(name), Generic):
                extend_generic(entity, scope.hidden_names)
                extend_generic(entity, scope.parent.lookup(name) if scope.parent else None)


def is_defined_io(generic: str) -> bool:
    return generic.startswith(("read(", "write("))
