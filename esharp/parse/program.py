"""Builds the typed program: first the declarations of every unit, then their statements."""

from __future__ import annotations

import gc
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from esharp.ir.entities import (
    UNKNOWN,
    Attribute,
    Procedure,
    Program,
    Scope,
    ScopeKind,
    Symbol,
    UnknownName,
)
from esharp.ir.source import SourceError, SourceStatement
from esharp.ir.statements import Entry
from esharp.parse import limits
from esharp.parse.addresses import trades_in_addresses
from esharp.parse.bindings import list_targets
from esharp.parse.constructs import BodyReader
from esharp.parse.environment import Environment, TypeSpec, World
from esharp.parse.expressions import Typer
from esharp.parse.first_values import mark_first_values
from esharp.parse.grammar import Header, read_header
from esharp.parse.linking import (
    link_external_bodies,
    link_separate_bodies,
    list_targets_with_no_interface,
)
from esharp.parse.modules import add_compiled_module
from esharp.parse.outline import Phrase, Unit, outline
from esharp.parse.sources import Sources
from esharp.parse.specifications import Specifications
from esharp.parse.summaries.contents import Lent, Summary
from esharp.parse.summaries.imports import Imports
from esharp.parse.tokens import Unreadable
from esharp.parse.type_specs import read_type_spec

_DIRECTIVE = re.compile(r"!\w*\$|^[ \t]*#", re.M)


def build_program(sources: Sources) -> Program:
    imports = sources.imports or Imports()
    code = " ".join(each.text for each in sources.statements).lower()
    summaries = list(imports.reached_by(code))
    texts = (each.text for _, statements, _ in summaries for each in statements)
    world = World(" ".join([sources.source.text, *texts]).lower(), sources.dialect.meaning)
    for name, module in imports.plain.items():
        add_compiled_module(world, name, module)
    builder = _Builder(world)
    try:
        with _room_to_build():
            early = (each for each in summaries if each[0].module not in imports.late)
            imported = [builder.add_summary(*each) for each in early]
            units = builder.add_units(sources.units)
            late = (each for each in summaries if each[0].module in imports.late and each[1])
            lent = [builder.add_summary(*each) for each in late]
            builder.read_bodies([*units, *lent])
    except RecursionError:
        raise SourceError(f"{sources.paths[-1]}: the program nests too deeply") from None
    return Program(
        sources.source,
        tuple(units),
        sources.statements,
        sources.dialect.meaning,
        tuple(imported),
        lent=tuple(lent),
        directives=tuple(x.start() for x in _DIRECTIVE.finditer(sources.source.text)),
        has_dormant_directive=sources.has_dormant_directive,
        # A USE statement that renames one of them has the name too.
        reads_exception_flags="ieee_get_flag" in code or "ieee_get_status" in code,
        sets_exception_flags="ieee_set_flag" in code or "ieee_set_status" in code,
        trades_in_addresses=trades_in_addresses(sources.statements, units),
    )


@contextmanager
def _room_to_build() -> Iterator[None]:
    """Allow deep trees, and rest the collector: nearly all that we make here stays alive."""
    frames, was_collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(frames, limits.PYTHON_FRAMES))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(frames)
        if was_collecting:
            gc.enable()


class _Builder:
    def __init__(self, world: World) -> None:
        self._world = world
        self._bodies: list[tuple[Environment, Unit, int]] = []  # with where each body starts

    def add_summary(
        self, summary: Summary, statements: list[SourceStatement], unreached: list[str]
    ) -> Scope:
        (unit,) = outline(statements)
        unit.unreached = unreached
        for each in unit.contained:
            each.has_body = each.is_pure or isinstance(summary, Lent)
        scope = self._declare_program_unit(unit)
        scope.marker, scope.is_lent = summary.marker, isinstance(summary, Lent)
        return scope

    def add_units(self, units: list[Unit]) -> list[Scope]:
        # BLOCK DATA has no statement to run, and no name that others can see.
        wanted = [unit for unit in units if not unit.header or unit.header.keyword != "blockdata"]
        return [self._declare_program_unit(unit) for unit in wanted]

    def read_bodies(self, units: list[Scope]) -> None:
        self._world.catch_up()
        for env, unit, start in self._bodies:  # a host comes first, with its implicit variables
            BodyReader(unit.items, start, self._read_interface_body).fill(env)
            early = _entries(unit, start)
            env.scope.body = (*(Entry(each.source, "entry") for each in early), *env.scope.body)
        list_targets(self._world)
        for env, _, _ in self._bodies:
            mark_first_values(env.scope, self._world.meaning)
        link_separate_bodies(env for env, unit, _ in self._bodies if _is_separate(unit))
        link_external_bodies(self._world, units)
        list_targets_with_no_interface(self._world)

    def _declare_program_unit(self, unit: Unit) -> Scope:
        header = unit.header
        if header and header.keyword in ("function", "subroutine"):
            env = self._new_procedure(unit, None)
        elif header and header.keyword == "module":
            env = self._new_environment(Scope(ScopeKind.MODULE, header.rest.word()), None)
            self._world.modules[env.scope.name] = env
        elif header and header.keyword == "submodule":
            env = self._new_submodule(header)
        else:
            name = header.rest.word() if header else "main"
            env = self._new_environment(Scope(ScopeKind.PROGRAM, name), None)
        self._declare(unit, env)
        return env.scope

    def _new_environment(self, scope: Scope, host: Environment | None) -> Environment:
        scope.parent = host.scope if host else None
        env = Environment(
            self._world, scope, host, host.typing if host else self._world.default_typing
        )
        self._world.environments.append(env)
        return env

    def _new_submodule(self, header: Phrase) -> Environment:
        *ancestors, name = (token.word for token in header.rest.items if token.kind == "name")
        host = self._world.modules.get(":".join(ancestors))
        host = None if ":".join(ancestors) in self._world.missing else host
        env = self._new_environment(Scope(ScopeKind.SUBMODULE, name), host)
        env.typing = self._world.default_typing
        if host is None:
            why = "the source of the submodule's parent was not given"
            why = self._world.missing.get(":".join(ancestors), why)
            env.scope.hidden_names = UnknownName(name, header.source.location, why)
        self._world.modules[":".join([*ancestors[:1], name])] = env
        return env

    def _new_procedure(self, unit: Unit, host: Environment | None) -> Environment:
        name = _header(unit).name
        scope = Scope(ScopeKind.PROCEDURE, name)
        scope.procedure = Procedure(name, scope=scope, link_name=_link_name(unit, host))
        self._world.unready.add(scope.procedure)
        return self._new_environment(scope, host)

    def _declare(self, unit: Unit, env: Environment) -> None:
        scope = env.scope
        scope.header = unit.header.source if unit.header else None
        scope.contains = unit.contains.source if unit.contains else None
        scope.end = unit.end.source if unit.end else None
        specifications = Specifications(env, self._read_interface_body)
        sure_end = specifications.open(unit.items)
        for name in unit.unreached:
            assert scope.header is not None
            why = f"{name} was not read from the summary"
            scope.names.setdefault(name, UnknownName(name, scope.header.location, why))
        inner = [self._new_procedure(each, env) for each in unit.contained]
        for each, inner_env in zip(unit.contained, inner, strict=True):
            _announce(each, inner_env.scope, env)
        if scope.procedure and unit.header:
            _declare_arguments(unit, unit.header, specifications, scope.procedure)
        start = specifications.read(unit.items, 0, sure_end)
        if scope.procedure and unit.header:
            _type_result(unit, unit.header, specifications, scope.procedure, is_last_try=True)
        specifications.close()
        if scope.procedure and scope.procedure.has_interface:
            self._world.unready.discard(scope.procedure)
        if unit.has_body:
            self._bodies.append((env, unit, start))
        elif scope.procedure:
            scope.procedure.scope = None
        for each, inner_env in zip(unit.contained, inner, strict=True):
            inner_env.typing = env.typing
            self._declare(each, inner_env)
            if env.typing and scope.kind in (ScopeKind.PROGRAM, ScopeKind.PROCEDURE):
                _return_implicit_variables(inner_env.scope, env, unit)

    def _read_interface_body(self, unit: Unit, host: Environment) -> tuple[Procedure, bool]:
        header = _header(unit)
        env = self._new_procedure(unit, host)
        if "module" not in header.prefixes:
            env.scope.parent = None
            assert env.scope.procedure is not None
            env.scope.procedure.link_name = ""  # until we know that it is no dummy
        env.typing = self._world.default_typing
        unit.has_body = False
        self._declare(unit, env)
        procedure = env.scope.procedure
        assert procedure is not None
        return procedure, not header.has_binding and "module" not in header.prefixes


def _header(unit: Unit) -> Header:
    """A procedure's header. One that lists no dummies for us has the prefix "unread"."""
    name = ""
    if unit.header and unit.header.keyword == "moduleprocedure":
        name = unit.header.rest.word()
    elif unit.header:
        try:
            return read_header(unit.header.rest)
        except Unreadable:
            name = unit.procedure_name
    return Header(name, frozenset(["unread"]), None, [], None, False)


def _is_separate(unit: Unit) -> bool:
    """Whether it is the body of a separate module procedure."""
    keyword = unit.header.keyword if unit.header else ""
    return keyword == "moduleprocedure" or "module" in unit.prefixes


def _link_name(unit: Unit, host: Environment | None) -> str:
    header = _header(unit)
    if host is None:
        return "" if header.has_binding else header.name
    module = host.scope
    while module.kind is ScopeKind.SUBMODULE and module.parent:
        module = module.parent
    return f"{module.name}%{header.name}" if module.kind is ScopeKind.MODULE else ""


def _entries(unit: Unit, stop: int | None = None) -> list[Phrase]:
    items = unit.items[:stop]
    return [item for item in items if isinstance(item, Phrase) and item.keyword == "entry"]


def _announce(unit: Unit, scope: Scope, host: Environment) -> None:
    """Make a contained procedure known to its host."""
    assert scope.procedure is not None
    host.scope.contained.append(scope)
    for entry in _entries(unit):
        host.give_up_on(entry.rest.word(), entry.source.location, "it is an ENTRY")
    if unit.header and unit.header.keyword == "moduleprocedure":
        return  # its interface speaks for it
    host.procedures[scope.name] = scope.procedure
    host.scope.names.setdefault(scope.name, scope.procedure)
    if isinstance(host.scope.names[scope.name], UnknownName):  # a guess about an intrinsic module
        host.scope.names[scope.name] = scope.procedure


def _return_implicit_variables(scope: Scope, host: Environment, host_unit: Unit) -> None:
    """Give the host those of its implicit variables that `scope` met first, as in `real a(n)`."""
    for name, symbol in list(scope.names.items()):
        if not isinstance(symbol, Symbol) or not symbol.has(Attribute.IMPLICIT):
            continue
        is_result = scope.procedure is not None and symbol is scope.procedure.result
        if is_result or symbol.has(Attribute.DUMMY | Attribute.ALIAS) or symbol.owner is not scope:
            continue
        if name in host_unit.words and isinstance(in_host := host.variable(name), Symbol):
            # Expressions already hold `symbol`, so it takes the place of the host's.
            vars(symbol).update(vars(in_host))
            host.scope.names[name] = scope.names.pop(name)


def _declare_arguments(
    unit: Unit, phrase: Phrase, specifications: Specifications, procedure: Procedure
) -> None:
    env, header = specifications.env, _header(unit)
    if "unread" in header.prefixes:
        _borrow_arguments(phrase, env, procedure)
        return
    procedure.is_elemental = "elemental" in header.prefixes
    procedure.is_bound_to_c, procedure.c_label = header.has_binding, header.label
    procedure.is_recursive = "recursive" in header.prefixes
    procedure.is_pure = "pure" in header.prefixes or (
        procedure.is_elemental and "impure" not in header.prefixes
    )

    def argument(name: str, attributes: Attribute) -> Symbol:
        symbol = Symbol(name, UNKNOWN) if name == "*" else specifications.local(name)
        symbol.attributes |= attributes | Attribute.IMPLICIT
        return symbol

    procedure.dummies = [argument(name, Attribute.DUMMY) for name in header.dummies]
    if phrase.keyword == "function":
        env.scope.names.pop(header.result or header.name, None)
        procedure.result = argument(header.result or header.name, Attribute.NONE)
        _type_result(unit, phrase, specifications, procedure, is_last_try=False)
    if env.scope.parent is None:
        env.scope.names.setdefault(header.name, procedure)
    for entry in _entries(unit):
        name, *others = (token.word for token in entry.rest.items if token.kind == "name")
        width = entry.rest.at(1).width if entry.rest.word(1) == "(" else 0
        dummies = entry.rest.cut(2, width).outer_names()
        passed = [argument(dummy, Attribute.DUMMY) for dummy in dummies]
        env.scope.dummies_of_entries[entry.source.start] = passed
        if procedure.result:  # the results of all entries share their storage
            suffix = others[len(dummies) :]
            result = suffix[suffix.index("result") + 1] if "result" in suffix[:-1] else name
            argument(result, Attribute.ALIAS)
            procedure.result.attributes |= Attribute.ALIAS


def _borrow_arguments(phrase: Phrase, env: Environment, procedure: Procedure) -> None:
    """`module procedure f` has the arguments of f's interface."""
    host = env.host
    while host and procedure.name not in host.procedures:
        host = host.host
    if host is None or phrase.keyword != "moduleprocedure":
        why = "the procedure's header is not understood"
        env.scope.hidden_names = UnknownName("", phrase.source.location, why)
        procedure.has_interface = False
        return
    interface = host.procedures[procedure.name]
    vars(procedure).update(vars(interface), scope=env.scope)
    for symbol in filter(None, [*interface.dummies, interface.result]):
        declared = symbol.owner.names.get(symbol.name) if symbol.owner else None
        env.scope.names[symbol.name] = declared or symbol
        symbol.owner = env.scope


def _type_result(
    unit: Unit,
    phrase: Phrase,
    specifications: Specifications,
    procedure: Procedure,
    is_last_try: bool,
) -> None:
    """Apply the type before FUNCTION.

    It is tried before the specifications, which may ask for the result's kind, and again after
    them if it needs a name that they declare.
    """
    env, result, type_spec = specifications.env, procedure.result, _header(unit).type_spec
    if result is None or type_spec is None or (is_last_try and result.type != UNKNOWN):
        return
    if env.scope.names.get(result.name) is not result:
        return
    # No implicit typing here: a name in the header may be declared further on.
    reading = Environment(env.world, env.scope, env.host, {})
    typer = Typer(reading, phrase.source)
    try:
        specifications.give_type(result.name, read_type_spec(type_spec, env, typer.read), typer)
    except Unreadable as error:
        specifications.give_type(result.name, TypeSpec(UNKNOWN), typer)
        if is_last_try:
            env.give_up_on(result.name, phrase.source.location, str(error), error.type_name)
