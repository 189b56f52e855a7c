"""Builds the tree of a scope's executable statements."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeGuard

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import (
    UNKNOWN,
    Attribute,
    Category,
    Dimension,
    Entity,
    Procedure,
    Scope,
    Shape,
    Symbol,
    Type,
    UnknownName,
)
from esharp.ir.expressions import Binary, Call, Designator, Expr, Opaque, Unary
from esharp.ir.queries import INDIRECT, has_component, is_object, is_polymorphic, is_simple_type
from esharp.ir.source import SourceError, SourceStatement
from esharp.ir.statements import (
    Branch,
    Case,
    Construct,
    Do,
    Forall,
    If,
    Range,
    Select,
    Statement,
    Where,
)
from esharp.ir.walk import descendants
from esharp.parse import limits
from esharp.parse.actions import read_action
from esharp.parse.environment import Environment
from esharp.parse.expressions import Typer
from esharp.parse.interfaces import ReadBody
from esharp.parse.outline import Item, Phrase, classify
from esharp.parse.specifications import Specifications
from esharp.parse.tokens import Tokens, Unreadable
from esharp.parse.type_specs import read_bare_type

Body = tuple[Statement, ...]
_GUARDS = ("typeis", "classis", "classdefault", "rank", "rankdefault")


class BodyReader:
    def __init__(self, items: Sequence[Item], start: int, read_interface: ReadBody) -> None:
        self._items = items
        self._at = start
        self._read_interface = read_interface
        self._depth = 0
        self._readers: dict[str, Callable[[Phrase, Environment], Statement]] = {
            "if": self._if,
            "where": self._where,
            "forall": self._forall,
            "do": self._do,
            "selectcase": self._select_case,
            "selecttype": self._select_type,
            "selectrank": self._select_type,
            "associate": self._associate,
            "block": self._block,
            "critical": self._block,
        }

    def fill(self, env: Environment, *closers: str) -> Scope:
        """Read statements into the body of `env`'s scope."""
        scope = env.scope
        scope.body = self._body(env, *closers)
        scope.first_executable = scope.body[0].source if scope.body else None
        return scope

    def _phrase(self, position: int) -> Phrase:
        item = self._items[min(position, len(self._items) - 1)]
        return item if isinstance(item, Phrase) else item.header

    def _next_is(self, *keywords: str) -> bool:
        return self._at < len(self._items) and self._phrase(self._at).keyword in keywords

    def _take(self) -> Phrase:
        self._at += 1
        return self._phrase(self._at - 1)

    def _body(self, env: Environment, *closers: str, end_label: int | None = None) -> Body:
        """Statements up to one of `closers`, or up to and with the one labelled `end_label`."""
        self._depth += 1
        if self._depth > limits.CONSTRUCT_DEPTH:
            raise SourceError(
                f"{self._phrase(self._at).source.location}: constructs nest past the limit of "
                f"{limits.CONSTRUCT_DEPTH}"
            )
        body = []
        while self._at < len(self._items) and not self._next_is(*closers):
            body.append(self._statement(self._take(), env))
            if end_label is not None and self._phrase(self._at - 1).source.label == end_label:
                break
        self._depth -= 1
        return tuple(body)

    def _statement(self, phrase: Phrase, env: Environment) -> Statement:
        try:
            return self._readers.get(phrase.keyword, read_action)(phrase, env)
        except Unreadable:
            return read_action(replace(phrase, keyword=""), env)

    def _one_line(self, phrase: Phrase, action: Tokens, env: Environment) -> Body:
        return (self._statement(classify(replace(phrase.source, text=action.text)), env),)

    def _branch(self, phrase: Phrase, env: Environment, *closers: str) -> Branch:
        condition = None
        if phrase.rest.word() == "(":
            condition = Typer(env, phrase.source).read(phrase.rest.group()[0])
        return Branch(phrase.source, condition, self._body(env, *closers))

    def _branches(self, first: Phrase, env: Environment, *closers: str) -> tuple[Branch, ...]:
        """`closers` are the keywords that start another branch, and last the one that ends all."""
        branches = [self._branch(first, env, *closers)]
        while self._next_is(*closers[:-1]):
            branches.append(self._branch(self._take(), env, *closers))
        return tuple(branches)

    def _one_branch(self, phrase: Phrase, env: Environment) -> tuple[Branch]:
        condition, action = phrase.rest.group()
        typed = Typer(env, phrase.source).read(condition)
        return (Branch(phrase.source, typed, self._one_line(phrase, action, env)),)

    def _if(self, phrase: Phrase, env: Environment) -> Statement:
        _, action = phrase.rest.group()
        if action.at(0).kind == "integer":  # the arithmetic IF
            return read_action(phrase, env)
        if len(action) == 1 and action.word() == "then":
            branches = self._branches(phrase, env, "elseif", "else", "endif")
            return If(phrase.source, branches, self._take().source, phrase.name)
        return If(phrase.source, self._one_branch(phrase, env), None)

    def _where(self, phrase: Phrase, env: Environment) -> Statement:
        if phrase.rest.group()[1]:
            return Where(phrase.source, self._one_branch(phrase, env), None)
        branches = self._branches(phrase, env, "elsewhere", "endwhere")
        return Where(phrase.source, branches, self._take().source, phrase.name)

    def _forall(self, phrase: Phrase, env: Environment) -> Statement:
        header, action = phrase.rest.group()
        ranges, mask, inner = _concurrent_header(header, Typer(env, phrase.source))
        if action:
            return Forall(phrase.source, ranges, mask, self._one_line(phrase, action, inner), None)
        body = self._body(inner, "endforall")
        return Forall(phrase.source, ranges, mask, body, self._take().source, False, phrase.name)

    def _do(self, phrase: Phrase, env: Environment) -> Statement:
        source, control, label = phrase.source, phrase.rest, None
        if control.word().isdigit():
            label, control = int(control.word()), control.cut(1)
        control = control.without(",")
        typer = Typer(env, source)
        counted = condition = None
        if control.word(1) == "=":
            variable = env.variable(control.word())
            start, stop, step = _bounds(control.cut(2).split(), typer)
            if not isinstance(variable, Symbol) or variable.type.category is not Category.INTEGER:
                return self._unmodelled_loop(phrase, env, label)
            start, stop = _truncated(start, variable), _truncated(stop, variable)
            counted = Range(variable, start, stop, step and _truncated(step, variable))
        elif control.word() == "concurrent":
            header, locality = control.cut(1).group()
            ranges, mask, inner = _concurrent_header(header, typer)
            private = dict(_private_names(locality))
            own = [x for name in private if _may_be_local(x := env.variable(name))]
            if len(own) < len(private):
                return self._unmodelled_loop(phrase, inner, label, private)
            body, end = self._loop_body(inner, label)
            pairs = zip(own, private.values(), strict=True)
            initialised = tuple(each for each, spec in pairs if spec == "local_init")
            return Forall(source, ranges, mask, body, end, True, phrase.name, (*own,), initialised)
        elif control:
            condition = typer.read(control.cut(1).group()[0])
        return Do(source, counted, condition, *self._loop_body(env, label), phrase.name, label)

    def _loop_body(self, env: Environment, label: int | None) -> tuple[Body, SourceStatement]:
        body = self._body(env, "enddo", end_label=label)
        last = self._phrase(self._at - 1).source
        has_ended = label is not None and body and last.label == label
        return body, last if has_ended else self._take().source

    def _unmodelled_loop(
        self,
        phrase: Phrase,
        env: Environment,
        label: int | None,
        private: Iterable[str] | None = None,
    ) -> Statement:
        """Only a DO CONCURRENT has `private` names, and perhaps none."""
        inner = _open(phrase, env)
        for name in private or ():
            inner.give_up_on(name, phrase.source.location, "each trip of the loop has its own")
        scope = inner.scope
        scope.body, scope.end = self._loop_body(inner, label)
        scope.first_executable = scope.body[0].source if scope.body else None
        header = Typer(env, phrase.source).opaque(phrase.rest.span, "the loop is not understood")
        if private is not None:
            why = (
                "its locality specifiers name a pointer, a string, an object or a module's variable"
            )
            header = replace(header, why=why, is_array=True)
        return Construct(phrase.source, "do", (scope,), phrase.name, header=header)

    def _select_case(self, phrase: Phrase, env: Environment) -> Statement:
        selector = Typer(env, phrase.source).read(phrase.rest.group()[0])
        cases = []
        while self._next_is("case", "casedefault"):
            case = self._take()
            typer = Typer(env, case.source)
            choices = []
            for choice in case.rest.group()[0].split() if case.keyword == "case" else ():
                bounds = [typer.read(bound) if bound else None for bound in choice.split(":")]
                choices.append((bounds[0], bounds[-1]))
            cases.append(Case(tuple(choices), self._body(env, "case", "casedefault", "endselect")))
        self._take()
        return Select(phrase.source, selector, tuple(cases), phrase.name)

    def _select_type(self, phrase: Phrase, env: Environment) -> Statement:
        association, _ = phrase.rest.group()
        written = association.cut(2) if association.word(1) == "=>" else association
        selector = Typer(env, phrase.source).read(written)
        scopes, guards = [], []
        while self._next_is(*_GUARDS):
            guard = self._take()
            guards.append(guard.keyword)
            inner = _open(guard, env)
            entity = _associate_name(association.word(), selector, inner.scope, phrase)
            if isinstance(entity, Symbol) and guard.keyword != "classdefault":
                entity.type = _guarded_type(guard, env)
                if guard.keyword == "typeis":
                    entity.attributes &= ~Attribute.POLYMORPHIC
            elif isinstance(outer := env.scope.lookup(written.joined), UnknownName):
                entity = _completed(outer, association.word(), selector, guard, inner) or entity
            if isinstance(entity, UnknownName) and guard.keyword == "rank":
                entity.variable = _of_rank(entity.name, guard.rest.word(1) != "0")
            inner.scope.names[association.word()] = entity
            scopes.append(self.fill(inner, *_GUARDS, "endselect"))
            inner.scope.end = self._phrase(self._at).source
        self._take()
        selectors = ((association.word(), selector),)
        construct = Construct(phrase.source, phrase.keyword, tuple(scopes), phrase.name, selectors)
        return replace(construct, guards=tuple(guards))

    def _associate(self, phrase: Phrase, env: Environment) -> Statement:
        inner, selectors = _open(phrase, env), []
        for association in phrase.rest.group()[0].split():
            name, selector = association.word(), Typer(env, phrase.source).read(association.cut(2))
            inner.scope.names[name] = _associate_name(name, selector, inner.scope, phrase)
            _mark_named_again(inner.scope.names[name], selector, inner.scope, phrase)
            selectors.append((name, selector))
        return replace(self._close(phrase, inner), selectors=tuple(selectors))

    def _block(self, phrase: Phrase, env: Environment) -> Statement:
        inner = _open(phrase, env)
        specifications = Specifications(inner, self._read_interface)
        sure_end = specifications.open(self._items, self._at)
        self._at = specifications.read(self._items, self._at, sure_end)
        specifications.close()
        env.world.catch_up()
        return self._close(phrase, inner)

    def _close(self, phrase: Phrase, inner: Environment) -> Construct:
        scope = self.fill(inner, "end" + phrase.keyword)
        scope.end = self._take().source
        return Construct(phrase.source, phrase.keyword, (scope,), phrase.name)


def _open(phrase: Phrase, env: Environment) -> Environment:
    inner = env.construct(phrase.name or "")
    inner.scope.header = phrase.source
    return inner


def _truncated(bound: Expr, counter: Symbol) -> Expr:
    """Fortran 77 allows a real, as in `do i = 2, sqrt(x)`."""
    return make.convert(bound, counter.type) if bound.type.category is Category.REAL else bound


def _bounds(written: list[Tokens], typer: Typer) -> tuple[Expr, Expr, Expr | None]:
    if len(written) not in (2, 3):
        raise Unreadable("the bounds of a loop are not understood")
    start, stop, *step = map(typer.read, written)
    return start, stop, step[0] if step else None


def _concurrent_header(
    header: Tokens, typer: Typer
) -> tuple[tuple[Range, ...], Expr | None, Environment]:
    """The ranges and mask of FORALL or DO CONCURRENT, and the environment that has its indices."""
    env = typer.env
    *type_spec, controls = header.split("::") or [header]
    declared = None
    if type_spec:
        try:
            declared = read_bare_type(type_spec[0], env, typer.read)
        except Unreadable:
            declared = UNKNOWN
    pieces = controls.split()
    ranges = tuple(
        Range(
            Symbol(piece.word(), declared or env.index_type(piece.word())),
            *_bounds(piece.cut(2).split(":"), typer),
        )
        for piece in pieces
        if piece.word(1) == "="
    )
    typer.env = env.with_indices([each.variable for each in ranges])
    return ranges, typer.read(pieces[-1]) if len(pieces) > len(ranges) else None, typer.env


def _private_names(locality: Tokens) -> Iterator[tuple[str, str]]:
    """Those in LOCAL and LOCAL_INIT, each with that word."""
    while locality:
        keyword = locality.word()
        names, locality = locality.cut(1).group()
        if keyword in ("local", "local_init"):
            yield from ((name, keyword) for name in names.outer_names())


def _may_be_local(entity: Entity | None) -> TypeGuard[Symbol]:
    """Whether a trip's own variable of that name would differ in nothing but where it lies."""
    if not isinstance(entity, Symbol) or entity.has(INDIRECT | Attribute.ALIAS):
        return False
    if entity.owner and entity.owner.is_module:
        return False  # gfortran 16 gives no trip a copy of it, so the loop is left to gfortran
    if entity.type.derived:
        return not is_object(entity) and not has_component(entity.type, INDIRECT)
    return is_simple_type(entity.type)


def _guarded_type(guard: Phrase, env: Environment) -> Type:
    try:
        return read_bare_type(guard.rest.group()[0], env, Typer(env, guard.source).read)
    except Unreadable:
        return UNKNOWN


def _completed(
    variable: UnknownName, name: str, selector: Expr, guard: Phrase, env: Environment
) -> Symbol | None:
    """The name for a CLASS(*) or an assumed-rank variable, once a guard gives its type or rank."""
    if variable.partly is None or guard.keyword not in ("typeis", "classis", "rank"):
        return None
    declared, of = variable.partly
    attributes = Attribute.ALIAS | declared.attributes & Attribute.VOLATILE
    if guard.keyword == "rank":
        # That of an allocatable or a pointer is one too.
        count = integer_value(Typer(env, guard.source).read(guard.rest.group()[0]))
        rank = None if declared.has(INDIRECT) else count
        attributes |= declared.attributes & Attribute.POLYMORPHIC
    else:
        of = _guarded_type(guard, env)
        rank = None if declared.shape is Shape.ASSUMED_SIZE else declared.rank
        attributes |= Attribute.POLYMORPHIC if guard.keyword == "classis" else Attribute.NONE
    if rank is None or not (of.derived or is_simple_type(of)):
        return None
    dimensions, shape = (Dimension(None, None),) * rank, Shape.ASSUMED_SHAPE
    symbol = Symbol(name, of, dimensions, shape if rank else Shape.EXPLICIT, attributes)
    return replace(symbol, owner=env.scope, selector=selector)


def _is_misread(selector: Expr, scope: Scope, phrase: Phrase) -> bool:
    """Whether gfortran may go wrong once we add a subscript or a component to a name for it."""
    if isinstance(selector, Designator):
        return False
    if selector.rank and isinstance(selector, Unary) and selector.operator == "()":
        return True  # version 16 then gives it the operand's bounds
    if selector.rank and selector.type.category is Category.CHARACTER:
        return isinstance(selector, Binary)  # a subscript is taken for a substring
    called = (each.procedure for each in descendants(selector) if isinstance(each, Call))
    return bool(selector.type.derived) and any(_is_further_down(x, scope, phrase) for x in called)


def _is_further_down(procedure: Procedure, scope: Scope, phrase: Phrase) -> bool:
    """Then gfortran does not yet know the type of its result."""
    body = procedure.scope
    if body is None or body.parent is None or body.header is None:
        return False
    return scope.is_within(body.parent) and body.header.start > phrase.source.start


def _is_computed_further_down(name: Symbol, scope: Scope, phrase: Phrase) -> bool:
    """Whether it is an associate name for a value, and no variable, that such a function makes."""
    selector = name.selector
    if isinstance(selector, Designator):
        return _is_computed_further_down(selector.root, scope, phrase)
    result = selector.procedure.result if isinstance(selector, Call) else None
    if selector is None or (result and result.has(Attribute.POINTER)):
        return False
    return any(
        _is_further_down(each.procedure, scope, phrase)
        if isinstance(each, Call)
        else isinstance(each, Designator) and _is_computed_further_down(each.root, scope, phrase)
        for each in descendants(selector)
    )


def _mark_named_again(name: Entity, selector: Expr, scope: Scope, phrase: Phrase) -> None:
    """A subscript on the outer name makes gfortran 16 fail here, and one on the inner, 12 too."""
    roots = (each.root for each in descendants(selector) if isinstance(each, Designator))
    outer = [each for each in roots if _is_computed_further_down(each, scope, phrase)]
    if outer and isinstance(name, Symbol) and _is_computed_further_down(name, scope, phrase):
        name.attributes |= Attribute.WHOLE_ONLY
    for each in outer:
        each.attributes |= Attribute.WHOLE_ONLY


def _of_rank(name: str, rank: int) -> Symbol:
    return Symbol(name, UNKNOWN, (Dimension(None, None),) * rank)


def _associate_name(name: str, selector: Expr, scope: Scope, phrase: Phrase) -> Entity:
    if isinstance(selector, Opaque):
        why = selector.why.removeprefix(f"{name}: ")
        variable = _of_rank(name, selector.rank or selector.is_array)
        return UnknownName(name, selector.cause or phrase.source.location, why, variable=variable)
    if phrase.keyword == "associate" and _is_misread(selector, scope, phrase):
        why = "gfortran would misread a part of an associate name for this expression"
        return UnknownName(
            name, phrase.source.location, why, variable=_of_rank(name, selector.rank)
        )
    attributes = Attribute.ALIAS
    if isinstance(selector, Designator):
        attributes |= selector.root.attributes & Attribute.VOLATILE
    if is_polymorphic(selector) or (selector.type.derived and phrase.keyword == "selecttype"):
        attributes |= Attribute.POLYMORPHIC
    dimensions = (Dimension(None, None),) * selector.rank
    shape = Shape.ASSUMED_SHAPE if dimensions else Shape.EXPLICIT
    if isinstance(selector, Designator) and selector.parts[-1].subscripts is None:
        if selector.parts[-1].symbol.shape is Shape.ASSUMED_SIZE:
            dimensions, shape = selector.parts[-1].symbol.dimensions, Shape.ASSUMED_SIZE
    return Symbol(
        name, selector.type, dimensions, shape, attributes, owner=scope, selector=selector
    )
