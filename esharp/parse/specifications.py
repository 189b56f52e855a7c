"""Reads the specification part of a scope into its names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from esharp.ir.constants import integer_value
from esharp.ir.entities import (
    INTEGER,
    UNKNOWN,
    Attribute,
    Generic,
    Indirection,
    Procedure,
    ScopeKind,
    Symbol,
    UnknownName,
)
from esharp.ir.expressions import Literal
from esharp.parse.calls import external_procedure
from esharp.parse.data import note_data
from esharp.parse.derived_types import announce_type, define_type
from esharp.parse.environment import Environment, TypeSpec
from esharp.parse.expressions import Typer
from esharp.parse.interfaces import Interfaces, ReadBody
from esharp.parse.mentions import mentions_in
from esharp.parse.modules import apply_uses
from esharp.parse.outline import (
    ATTRIBUTE_STATEMENTS,
    SPECIFICATIONS,
    InterfaceBlock,
    Item,
    Phrase,
    TypeDefinition,
)
from esharp.parse.statement_functions import give_body
from esharp.parse.tokens import Tokens, Unreadable
from esharp.parse.type_specs import read_type_spec
from esharp.parse.variables import (
    AssumedRank,
    Declarator,
    declare,
    give_type,
    read_declaration,
    read_declarators,
)

_NOT_EXTERNAL = Attribute.DUMMY | Attribute.POINTER
_NEVER_SAVED = Attribute.DUMMY | Attribute.PARAMETER


class Specifications:
    def __init__(self, env: Environment, read_body: ReadBody) -> None:
        self.env = env
        self._symbols: dict[str, Symbol] = {}  # even if the name turns out to be a procedure's
        self._typed: set[str] = set()
        self._external: set[str] = set()
        self._intrinsic: dict[str, Phrase] = {}
        self._interfaces = Interfaces(env, read_body)
        self._next_enumerator: int | None = 0

    def local(self, name: str) -> Symbol:
        """The variable of that name that this scope declares."""
        scope = self.env.scope
        if name not in self._symbols:
            present = scope.names.get(name)
            if isinstance(present, Symbol) and present.owner is scope:  # met in an expression
                self._symbols[name] = present
            else:
                self._symbols[name] = symbol = Symbol(name, UNKNOWN, owner=scope)
                self._type_implicitly(symbol)
                if not isinstance(present, Procedure | Generic):
                    scope.names[name] = symbol
        self._symbols[name].attributes &= ~Attribute.IMPLICIT
        return self._symbols[name]

    def give_type(self, name: str, spec: TypeSpec, typer: Typer) -> None:
        give_type(self.local(name), spec, typer)
        self._typed.add(name)

    def _type_implicitly(self, symbol: Symbol) -> None:
        spec = self.env.implicit_type(symbol.name)
        symbol.type, symbol.length = spec.type, spec.length
        symbol.attributes |= spec.attributes

    def open(self, items: Sequence[Item], start: int = 0) -> int:
        """Read what a function's header may depend on. Gives where specifications surely end."""
        end = at = start
        while at < len(items):
            item = items[at]
            at += 1
            if not isinstance(item, Phrase):
                end = at
            elif item.keyword in SPECIFICATIONS:
                end = end if item.keyword in ("data", "format", "entry") else at
            elif not _has_statement_function_form(item):
                break
        phrases = [item for item in items[start:end] if isinstance(item, Phrase)]
        apply_uses(self.env, [phrase for phrase in phrases if phrase.keyword == "use"])
        for item in items[start:end]:
            if isinstance(item, TypeDefinition):
                announce_type(self.env, item)
            elif isinstance(item, Phrase) and item.keyword == "import":
                self._import(item)
        return end

    def read(self, items: Sequence[Item], start: int, sure_end: int) -> int:
        """Gives the position of the first executable statement."""
        for at in range(start, len(items)):
            item = items[at]
            if isinstance(item, TypeDefinition):
                define_type(self.env, item)
            elif isinstance(item, InterfaceBlock):
                self._interfaces.read_block(item)
            elif item.keyword in SPECIFICATIONS:
                self._read_phrase(item)
            elif at < sure_end or self._is_statement_function(item):
                self._statement_function(item)
            else:
                return at
        return len(items)

    def close(self) -> None:
        env, names = self.env, self.env.scope.names
        for name, symbol in self._symbols.items():
            if names.get(name) is not symbol:
                symbol.type = UNKNOWN
            elif name in self._external:
                external_procedure(name, replace(symbol), symbol)
        for name, phrase in self._intrinsic.items():
            env.world.declared_intrinsic.add(name)
            if not isinstance(names.get(name), Generic):
                names.pop(name, None)
                if env.scope.lookup(name) is not None:
                    env.give_up_on(name, phrase.source.location, "INTRINSIC hides another name")
        self._interfaces.close(
            not_external={k for k, x in self._symbols.items() if x.has(_NOT_EXTERNAL)}
        )
        for name, symbol in self._symbols.items():
            is_variable = symbol.has(Attribute.DUMMY | Attribute.POINTER)
            if is_variable and isinstance(procedure := names.get(name), Procedure):
                procedure.indirection = Indirection(symbol)
                env.world.indirect.append(procedure)
        for name in env.is_public:
            # The statement may be all that declares a variable, or names one of an unseen module.
            if entity := env.scope.lookup(name) if "(" in name else env.variable(name):
                names[name] = entity
        if not env.saves_all and env.is_public_by_default and not env.is_public:
            return
        result = env.scope.procedure.result if env.scope.procedure else None
        for name, entity in names.items():
            if isinstance(entity, Symbol) and entity.owner is env.scope:
                if env.saves_all and entity is not result and not entity.has(_NEVER_SAVED):
                    entity.attributes |= Attribute.SAVE
                if not env.exports(name):
                    entity.attributes |= Attribute.PRIVATE

    def _read_phrase(self, phrase: Phrase) -> None:
        readers: dict[str, Callable[[Phrase], None]] = {
            "declaration": self._declaration,
            "implicit": self._implicit,
            "parameter": self._parameter,
            "common": self._common,
            "equivalence": self._equivalence,
            "data": lambda phrase: note_data(self.env, phrase),
            "namelist": self._namelist,
            "public": self._access,
            "private": self._access,
            "procedure": self._procedure,
            "enum": self._enumerators,
            "!threadprivate": self._threadprivate,
            "!declaration": self._declaring_directive,
            "enumerator": self._enumerators,
        }
        try:
            if phrase.keyword == "unread":
                raise Unreadable("its declaration is not understood")
            if phrase.keyword in ATTRIBUTE_STATEMENTS:
                self._attribute_statement(phrase)
            elif phrase.keyword in readers:
                readers[phrase.keyword](phrase)
        except Unreadable as error:
            listed = phrase.rest.split("::")[-1] if phrase.rest else phrase.rest
            for name in listed.outer_names():
                self._give_up_on(name, phrase, error)

    def _give_up_on(self, name: str, phrase: Phrase, error: Unreadable) -> None:
        symbol = self.local(name)  # so that a later statement does not declare it afresh
        declared = symbol.type if name in self._typed else UNKNOWN
        unknown = self.env.give_up_on(name, phrase.source.location, str(error), error.type_name)
        unknown.variable = symbol
        if error.type_name == "*" or isinstance(error, AssumedRank):
            unknown.partly = symbol, declared
        self.env.scope.unmodelled_reads.update(each.word for each in phrase.rest.items)

    def _declare(
        self, phrase: Phrase, declarator: Declarator, spec: TypeSpec | None, attributes: list[str]
    ) -> None:
        name = declarator.name
        self._note_access(name, attributes)
        if "intrinsic" in attributes:
            self._intrinsic[name] = phrase
            return
        if "external" in attributes:
            self._external.add(name)
        if spec is not None:
            self._typed.add(name)
        try:
            declare(self.local(name), declarator, spec, attributes, Typer(self.env, phrase.source))
        except Unreadable as error:
            self._give_up_on(name, phrase, error)

    def _note_access(self, name: str, attributes: list[str]) -> None:
        if "public" in attributes or "private" in attributes:
            self.env.is_public[name] = "public" in attributes

    def _declaration(self, phrase: Phrase) -> None:
        declaration = read_declaration(phrase.rest)
        typer = Typer(self.env, phrase.source)
        try:
            spec = read_type_spec(declaration.type_spec, self.env, typer.read)
        except Unreadable as error:
            for declarator in declaration.declarators:
                self._declare(phrase, declarator, None, declaration.attributes)
                self._give_up_on(declarator.name, phrase, error)
            return
        for declarator in declaration.declarators:
            self._declare(phrase, declarator, spec, declaration.attributes)

    def _attribute_statement(self, phrase: Phrase) -> None:
        attribute, rest = phrase.keyword, phrase.rest
        if attribute == "pointer" and rest.word() == "(":
            self._cray_pointers(phrase)
            return
        if attribute == "intent":
            intent, rest = rest.group()
            attribute = f"intent({intent.word(0)}{intent.word(1)})"
        self.env.saves_all |= attribute == "save" and not rest
        for piece in rest.without("::").split():
            if piece.word() == "/":  # a COMMON block
                self.env.scope.renames_a_block |= attribute != "save"
                continue
            (declarator,) = read_declarators(piece)
            name = declarator.name
            if attribute in ("volatile", "asynchronous") and self.env.scope.lookup(name):
                # These two declare nothing if the name is the host's or a module's.
                given = Attribute.VOLATILE if attribute == "volatile" else Attribute.TARGET
                self.env.world.postpone(partial(self._give_later, name, given))
            else:
                self._declare(phrase, declarator, None, [attribute])

    def _give_later(self, name: str, attribute: Attribute) -> None:
        if isinstance(symbol := self.env.scope.lookup(name), Symbol):
            symbol.attributes |= attribute

    def _declaring_directive(self, phrase: Phrase) -> None:
        self.env.scope.is_for_device |= phrase.rest.joined.startswith("declaretarget")

    def _threadprivate(self, phrase: Phrase) -> None:
        listed = phrase.rest.items[2:-1]  # `(/` may open a COMMON block's name, and is one token
        names = {each.word for each in listed if each.kind == "name"}

        def mark() -> None:
            for name, symbol in self._symbols.items():
                if name in names or symbol.common_block in names:
                    symbol.attributes |= Attribute.THREADPRIVATE

        self.env.world.postpone(mark)

    def _cray_pointers(self, phrase: Phrase) -> None:
        for pair in phrase.rest.split():
            for name in pair.group()[0].outer_names():
                self._give_up_on(name, phrase, Unreadable("it is a Cray pointer or pointee"))

    def _implicit(self, phrase: Phrase) -> None:
        env = self.env
        if phrase.rest.word() == "none":
            excluded = {token.word for token in phrase.rest.items}
            if "type" in excluded or "external" not in excluded:
                env.typing = {}
            return
        env.typing = dict(env.typing)
        for rule in phrase.rest.split():
            letters_at = rule.outer_positions()[-1] if rule else 0
            typer = Typer(env, phrase.source)
            try:
                spec = read_type_spec(rule.cut(0, letters_at), env, typer.read)
            except Unreadable:
                spec = TypeSpec(UNKNOWN)
            for letters in rule.cut(letters_at).group()[0].split():
                first, last = letters.name(0)[0], letters.name(len(letters) - 1)[0]
                env.typing.update({chr(code): spec for code in range(ord(first), ord(last) + 1)})
        for name, symbol in self._symbols.items():
            if name not in self._typed:
                self._type_implicitly(symbol)

    def _parameter(self, phrase: Phrase) -> None:
        listed = phrase.rest.group()[0] if phrase.rest.word() == "(" else phrase.rest
        for declarator in read_declarators(listed):
            self._declare(phrase, declarator, None, ["parameter"])

    def _listed_after_slashes(self, tokens: Tokens) -> list[Tokens]:
        """The members of `/block/ a, b /other/ c`."""
        runs = [run for between in tokens.split("/")[::2] for run in between.split("//")]
        return [member for run in runs for member in run.split() if member]

    def _common(self, phrase: Phrase) -> None:
        pieces = phrase.rest.split("/")
        names = ["", *(each.word() for each in pieces[1::2])]
        for name, between in zip(names, pieces[::2], strict=False):
            for count, run in enumerate(between.split("//")):
                members = (read_declarators(each) for each in run.split() if each)
                for declarator in chain.from_iterable(members):
                    self._declare(phrase, declarator, None, [])
                    member = self.local(declarator.name)
                    member.attributes |= Attribute.COMMON
                    member.common_block = block = "" if count else name
                    self.env.scope.common_blocks.setdefault(block, []).append(member)

    def _namelist(self, phrase: Phrase) -> None:
        for group in phrase.rest.split("/")[1::2]:
            self.env.give_up_on(group.word(), phrase.source.location, "it is a namelist group")
        for member in self._listed_after_slashes(phrase.rest):
            self.env.variable(member.name())
            self.env.scope.unmodelled_reads.add(member.name())

    def _equivalence(self, phrase: Phrase) -> None:
        for group in phrase.rest.split():
            for member in group.group()[0].split():
                self.local(member.name()).attributes |= Attribute.ALIAS

    def _access(self, phrase: Phrase) -> None:
        if not phrase.rest:
            self.env.is_public_by_default = phrase.keyword == "public"
        for name in phrase.rest.outer_names():
            self._note_access(name, [phrase.keyword])

    def _procedure(self, phrase: Phrase) -> None:
        interface, _ = phrase.rest.group()
        declaration = read_declaration(phrase.rest, phrase.rest.at(0).width)
        for each in declaration.declarators:
            self._declare(phrase, Declarator(each.name), None, declaration.attributes)
            self._interfaces.declare_like(each.name, interface, phrase)
            if each.initial:
                self.env.world.postpone(partial(self.env.note_pointed_at, each.initial.word()))

    def _enumerators(self, phrase: Phrase) -> None:
        if phrase.keyword == "enum":
            self._next_enumerator = 0
            return
        for declarator in read_declarators(phrase.rest.without("::")):
            self._declare(phrase, declarator, TypeSpec(INTEGER), ["parameter"])
            symbol = self.local(declarator.name)
            if symbol.initial is None and self._next_enumerator is not None:
                symbol.initial = Literal(INTEGER, 0, self._next_enumerator)
            value = integer_value(symbol.initial)
            self._next_enumerator = None if value is None else value + 1
            if value is None:
                self._give_up_on(symbol.name, phrase, Unreadable("its value is not known"))

    def _import(self, phrase: Phrase) -> None:
        host, scope = self.env.host, self.env.scope
        if host is None:
            return
        names = phrase.rest.outer_names()
        if not names or phrase.rest.word() == ",":
            scope.parent = host.scope
            return
        for name in names:
            if entity := host.scope.lookup(name):
                scope.names[name] = entity

    def _is_statement_function(self, phrase: Phrase) -> bool:
        if self.env.scope.kind is ScopeKind.CONSTRUCT or not _has_statement_function_form(phrase):
            return False
        entity = self.env.scope.lookup(phrase.rest.word())
        return entity is None or (isinstance(entity, Symbol) and entity.rank == 0)

    def _statement_function(self, phrase: Phrase) -> None:
        name = phrase.rest.word()
        dummies, definition = phrase.rest.cut(1).group()
        hidden = [Symbol(dummy, UNKNOWN) for dummy in dummies.outer_names()]
        inner = self.env.with_indices(hidden)
        inner.note_variables(definition)
        named = mentions_in(definition, self.env.scope)
        mentions = tuple(each for each in named if each.name not in inner.scope.names)
        self.env.scope.unmodelled_reads.update(each.name for each in mentions)
        outer = self.env.scope.lookup(name)
        if outer is not None and name not in self._symbols:
            why = "a statement function hides another name"
            self.env.scope.names[name] = UnknownName(name, phrase.source.location, why)
        else:
            symbol = self.local(name)
            function = external_procedure(name, replace(symbol), symbol)
            function.definition, function.link_name = mentions, ""
            self.env.world.postpone(partial(give_body, function, phrase, self.env))


def _has_statement_function_form(phrase: Phrase) -> bool:
    tokens = phrase.rest
    if phrase.keyword != "=" or tokens.word(1) != "(":
        return False
    width = tokens.at(1).width
    is_list = all(token.kind == "name" or token.word == "," for token in tokens.items[2:width])
    return is_list and tokens.word(width + 1) == "="
