"""Whether the value that a loop leaves in a variable can matter afterwards."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from weakref import WeakKeyDictionary

from esharp.analysis.effects import own_variables
from esharp.ir.entities import Attribute, Scope, ScopeKind, Symbol, UnknownName
from esharp.ir.statement_walk import construct_scopes, inner_bodies, words_in
from esharp.ir.statements import Do, Forall, If, Statement, Where
from esharp.ir.walk import declared_sizes, symbols_in

_SEEN_ELSEWHERE = (
    Attribute.DUMMY
    | Attribute.COMMON
    | Attribute.ALIAS
    | Attribute.TARGET
    | Attribute.POINTER
    | Attribute.VOLATILE
)
_counts: WeakKeyDictionary[Scope, tuple[Counter[str], Counter[str]]] = WeakKeyDictionary()


def is_read_outside(symbol: Symbol, construct: Statement | None = None) -> bool:
    """Whether it is mentioned anywhere but in this construct and in DO loops that it counts."""
    if symbol.owner is None or is_seen_outside_body(symbol):
        return True
    inside = Counter(_words([construct] if construct else []))
    return _mentions(symbol.owner)[0][symbol.name] > inside[symbol.name]


def is_seen_outside_body(symbol: Symbol) -> bool:
    """Whether anything may read it but the statements of its own scope that mention it."""
    owner = symbol.owner
    if owner is None or symbol.has(_SEEN_ELSEWHERE):
        return True
    if owner.kind in (ScopeKind.MODULE, ScopeKind.SUBMODULE):
        return True
    if owner.procedure and owner.procedure.result is symbol:
        return True
    in_body, elsewhere = _mentions(owner)
    # A name that we cannot model, such as a Cray pointee, may stand for any variable.
    return symbol.name in elsewhere or _uses_unknown_name(owner, in_body + elsewhere)


def _mentions(scope: Scope) -> tuple[Counter[str], Counter[str]]:
    """Those in its own statements, and those in its procedures and in declarations."""
    if scope not in _counts:
        elsewhere = Counter(_read_by_declarations(scope))
        for inner in scope.contained:
            elsewhere.update(word for word in _words(inner.body) if word not in inner.names)
        _counts[scope] = Counter(_words(scope.body)), elsewhere
    return _counts[scope]


def _read_by_declarations(scope: Scope) -> Iterator[str]:
    """By its statement functions and namelists, and in the procedures and BLOCKs inside it."""
    yield from scope.unmodelled_reads
    for inner in (*scope.contained, *construct_scopes(scope.body)):
        for symbol in own_variables(inner):
            yield from (each.name for each in symbols_in(*declared_sizes(symbol)))
        is_procedure = inner in scope.contained
        yield from _read_by_declarations(inner) if is_procedure else inner.unmodelled_reads


def _uses_unknown_name(scope: Scope, counts: Counter[str]) -> bool:
    unknown = (name for name, entity in scope.names.items() if isinstance(entity, UnknownName))
    return any(counts[name] for name in unknown)


def _words(body: Iterable[Statement], counters: frozenset[str] = frozenset()) -> Iterator[str]:
    for statement in body:
        sources = [statement.source]
        if isinstance(statement, If | Where):
            sources = [branch.source for branch in statement.branches]
        words = [word for source in sources for word in words_in(source.text)]
        own: set[str] = set()
        if isinstance(statement, Do) and statement.range:
            own = {statement.range.variable.name}
        elif isinstance(statement, Forall):
            own = {each.variable.name for each in statement.ranges}
        for name in own.intersection(words):
            words.remove(name)
        yield from (word for word in words if word not in counters)
        for inner in inner_bodies(statement):
            yield from _words(inner, counters | own)
