"""Whether anything can read the value that some statements leave in a variable.

If nothing can, a fused array is never stored, and a loop's private variable is not copied out.
Here no one reads what the first two statements leave in `t`, since the third replaces all of it:

    t = a + b
    c = t * t
    t = c - 1
    print *, t

The answer comes from a search of the control-flow graph. It starts at those statements, and looks
for a read on a path that has no assignment to the whole variable. A wrong "no" would be a wrong
result, so the answer is "yes" for any variable that code could reach without naming it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from esharp.analysis.control_flow import ControlFlow, Node
from esharp.analysis.effects import own_variables
from esharp.analysis.purity import is_static_for_its_size
from esharp.analysis.visibility import procedure_scope
from esharp.ir.entities import Attribute, Scope, Symbol, UnknownName
from esharp.ir.expressions import Call, Designator, Expr, Opaque, Triplet
from esharp.ir.queries import is_inquiry, is_simple_type, scalar_symbol
from esharp.ir.statement_walk import (
    all_statements,
    construct_scopes,
    mentions_of,
    range_bounds,
    variables_in,
)
from esharp.ir.statements import (
    Action,
    Allocate,
    Assignment,
    CallStatement,
    Construct,
    Directive,
    Do,
    IntrinsicCall,
    Statement,
)
from esharp.ir.walk import children, declared_sizes, descendants

_SEEN_ELSEWHERE = (
    Attribute.DUMMY
    | Attribute.COMMON
    | Attribute.ALIAS
    | Attribute.TARGET
    | Attribute.POINTER
    | Attribute.VOLATILE
)
_MAY_KEEP_VALUE = (
    Attribute.VALUE | Attribute.ALIAS | Attribute.TARGET | Attribute.POINTER | Attribute.ALLOCATABLE
)
_MOST_CALLS_DEEP = 20
# Calls may go round in a circle.
_being_read: set[Scope] = set()
_being_searched: set[Scope] = set()


def is_live_after(
    symbol: Symbol, statements: Sequence[Statement], fills: Callable[[Do], bool] | None = None
) -> bool:
    """What the statements themselves read does not count: the caller must see to that.

    `fills` tells whether each trip of another loop reads of the variable only what it has stored.
    """
    owner = symbol.owner
    if owner is None or symbol.has(_SEEN_ELSEWHERE):
        return True
    if symbol.type.derived and symbol.type.derived.has_finalizer:
        return True
    scope = procedure_scope(owner)
    if scope.is_module:
        return True
    if scope.procedure and (scope.procedure.result is symbol or not scope.procedure.has_interface):
        return True  # with no interface, we could not read which variables are its dummies
    return _liveness(scope).is_live_after(symbol, statements, fills)


def may_come_back(symbol: Symbol, loop: Statement) -> bool:
    """Whether a loop may run again, and find what it left in a local that is not live after it."""
    assert symbol.owner is not None
    scope = procedure_scope(symbol.owner)
    is_static = symbol.has(Attribute.SAVE) or is_static_for_its_size(symbol)
    if scope.procedure and is_static:
        return True
    return _liveness(scope).comes_back(symbol, loop)


def is_counter_live_after(loop: Do) -> bool:
    assert loop.range is not None
    counter = loop.range.variable
    return counter in variables_in(*range_bounds([loop.range])) or is_live_after(counter, [loop])


@lru_cache(maxsize=1024)
def is_set_by_call(dummy: Symbol) -> bool:
    """Whether each call gives all of a scalar argument a value, and never reads its old one.

    INTENT(OUT) does not tell: programs count on the old value where the call stores no other.
    """
    scope = dummy.owner
    is_bare = not dummy.rank and not dummy.has(_MAY_KEEP_VALUE) and is_simple_type(dummy.type)
    if not is_bare or not scope or not scope.procedure or scope.procedure.scope is not scope:
        return False
    if scope in _being_read or len(_being_read) > _MOST_CALLS_DEEP:
        return False
    _being_read.add(scope)
    try:
        return _liveness(scope).replaces(dummy)
    finally:
        _being_read.remove(scope)


def is_whole(place: Designator) -> bool:
    subscripts = place.parts[0].subscripts or ()
    is_variable = len(place.parts) == 1 and not place.substring
    return is_variable and all(each == Triplet() for each in subscripts)


@lru_cache(maxsize=64)
def _liveness(scope: Scope) -> _Liveness:
    return _Liveness(scope)


class _Liveness:
    """Of the variables of one procedure or main program, and of its constructs."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._flow = scope, ControlFlow(scope)
        self._readers: dict[Symbol, set[Node]] = defaultdict(set)
        self._escaped: set[Symbol] = set()  # they may be read where no node says so
        self._unmodelled: set[str] = set()  # the names that declarations read
        self._mentioned: set[str] = set()  # the names outside the tree
        # Other threads run other paths, and a store may go to a private copy.
        statements = (each for x in (scope, *scope.contained) for each in all_statements(x.body))
        self._has_directive = any(isinstance(each, Directive) for each in statements)
        self._discarded = _discarded_by_loops(scope) if self._has_directive else {}
        for node in self._flow.nodes:
            for symbol in self._read_by(node):
                self._readers[symbol].add(node)
        for inner in scope.contained:
            for node in ControlFlow(inner).nodes:
                self._escaped |= self._read_by(node)
        for each in (scope, *scope.contained):
            for inner in (each, *construct_scopes(each.body)):
                self._unmodelled |= inner.unmodelled_reads
                sizes = (size for x in own_variables(inner) for size in declared_sizes(x))
                self._escaped |= variables_in(*sizes)
        self._mentioned |= self._unmodelled

    def is_live_after(
        self, symbol: Symbol, statements: Sequence[Statement], fills: Callable[[Do], bool] | None
    ) -> bool:
        if symbol in self._discarded.get(statements[0].source.start, ()):
            return False
        if self._has_directive or self._has_escaped(symbol):
            return True
        start = self._flow.nodes_of(statements)
        readers, procedure = self._readers[symbol] - start, self._scope.procedure
        if fills and start:
            around = {id(loop) for node in start for loop in node.loops}
            others = (x for x in self._flow.nodes if x in readers)  # in an order that is fixed
            readers = {
                x for x in others if not any(fills(y) for y in x.loops if id(y) not in around)
            }
        # Where calls of the procedure nest, or the statements are an internal procedure's, the
        # graph does not tell what runs next.
        is_shared_by_calls = procedure and (procedure.is_recursive or symbol.has(Attribute.SAVE))
        if not readers or not start or is_shared_by_calls:
            return bool(readers)
        # Old programs count on a local to keep its value until the next call.
        reached = [*start, self._flow.entry]
        seen = set(reached)
        for node in reached:  # grows as we go
            if node in readers and not _is_output_of(node.statement, symbol):
                return True
            if node in start or not _replaces(node.statement, symbol):
                reached += (each for each in node.successors if each not in seen)
                seen.update(node.successors)
        return False

    def comes_back(self, symbol: Symbol, loop: Statement) -> bool:
        inside = self._flow.nodes_of([loop])
        reached = [each for node in inside for each in node.successors if each not in inside]
        seen = set(reached)
        for node in reached:  # grows as we go
            if node in inside:
                return True
            if not _replaces(node.statement, symbol):
                reached += (each for each in node.successors if each not in seen)
                seen.update(node.successors)
        return not inside  # it is an internal procedure's

    def replaces(self, dummy: Symbol) -> bool:
        """On each path to a return, and before any read."""
        if self._has_directive or self._has_escaped(dummy):
            return False
        reached = [self._flow.entry]
        seen = set(reached)
        for node in reached:  # grows as we go
            is_read = node in self._readers[dummy] and not _is_output_of(node.statement, dummy)
            if is_read or node is self._flow.exit:
                return False
            if not _replaces(node.statement, dummy):
                reached += (each for each in node.successors if each not in seen)
                seen.update(node.successors)
        return True

    def _has_escaped(self, symbol: Symbol) -> bool:
        assert symbol.owner is not None
        # A name that we cannot model, such as a Cray pointee, may stand for any variable.
        names = map(symbol.owner.names.get, self._mentioned)
        has_unknown = any(isinstance(each, UnknownName) for each in names)
        return has_unknown or symbol in self._escaped or symbol.name in self._unmodelled

    def _read_by(self, node: Node) -> set[Symbol]:
        """A DO loop's counter does not count inside that loop, which has set it."""
        inside = descendants(*node.operands)
        self._mentioned.update(each.name for expr in inside for each in mentions_of(expr))
        self._escaped |= variables_in(*_given_away(node)) - node.counters
        return set(_values_read(node)) - node.counters


def _discarded_by_loops(scope: Scope) -> dict[int, set[Symbol]]:
    """By the start of each loop under `!$omp do`, the private copies that end with it."""
    return {
        loop.source.start: {*directive.discarded}
        for directive, loop in pairwise(all_statements(scope.body))
        if isinstance(directive, Directive) and directive.words in (("do",), ("parallel", "do"))
    }


def _given_away(node: Node) -> Iterator[Expr]:
    """That whose address may be kept, as by an associate name or a persistent request of MPI's."""
    statement = node.statement
    if isinstance(statement, Construct) or (
        isinstance(statement, Assignment) and statement.mentions
    ):
        yield from node.operands
    for each in descendants(*node.operands):
        if isinstance(each, Opaque):
            yield each
        elif isinstance(each, Call) and not each.procedure.is_pure:
            yield from (x for x in children(each) if _may_be_kept(each, x))


def _may_be_kept(call: Call, actual: Expr) -> bool:
    """A scalar value is passed as a copy. A body in view may show that it keeps nothing."""
    if not isinstance(actual, Designator) and not actual.rank:
        return False
    pairs = zip(call.procedure.dummies, call.arguments, strict=False)
    dummy = next((dummy for dummy, each in pairs if each is actual), None)
    return dummy is None or call.procedure.scope is None or dummy in _kept_by(call.procedure.scope)


@lru_cache(maxsize=256)
def _kept_by(scope: Scope) -> set[Symbol]:
    """The dummies whose addresses may outlast a call."""
    dummies = scope.procedure.dummies if scope.procedure else []
    if scope in _being_searched or len(_being_searched) > _MOST_CALLS_DEEP:
        return set(dummies)
    _being_searched.add(scope)
    try:
        nodes = (x for each in (scope, *scope.contained) for x in ControlFlow(each).nodes)
        kept = variables_in(*(each for node in nodes for each in _given_away(node)))
    finally:
        _being_searched.remove(scope)
    return {x for x in dummies if x in kept or x.has(Attribute.TARGET | Attribute.POINTER)}


def _values_read(node: Node) -> Iterator[Symbol]:
    unread = list(map(id, _only_located(node.statement)))
    pending = list(node.operands)
    while pending:
        expr = pending.pop()
        inner = children(expr)
        if is_inquiry(expr):
            unread += map(id, inner[:1])
        # A component's descriptor is a part of its structure's value.
        if isinstance(expr, Designator) and (id(expr) not in unread or len(expr.parts) > 1):
            yield expr.root
        yield from (x.entity for x in mentions_of(expr) if isinstance(x.entity, Symbol))
        pending += inner


def _only_located(statement: Statement | None) -> list[Expr]:
    """The operands whose values it does not read."""
    if isinstance(statement, Assignment) and not statement.defined:
        return [statement.target]
    if isinstance(statement, Allocate) and statement.mold:
        return [*statement.handles, statement.mold]
    if isinstance(statement, Action) and not isinstance(statement, IntrinsicCall):
        return list(statement.handles)
    return []


def _replaces(statement: Statement | None, symbol: Symbol) -> bool:
    """Whether it surely gives the variable a whole new value."""
    if isinstance(statement, Do) and statement.range:
        return statement.range.variable is symbol
    if isinstance(statement, Assignment) and not statement.defined:
        target = statement.target
        return isinstance(target, Designator) and target.root is symbol and is_whole(target)
    return _is_output_of(statement, symbol)


def _is_output_of(statement: Statement | None, symbol: Symbol) -> bool:
    """Whether it is a call that sets the variable, and does nothing else with it."""
    if not isinstance(statement, CallStatement) or not isinstance(statement.call, Call):
        return False
    pairs = zip(statement.call.procedure.dummies, statement.call.arguments, strict=False)
    given = [(dummy, x) for dummy, x in pairs if x and symbol in variables_in(x)]
    if len(given) != 1 or len(statement.call.procedure.dummies) != len(statement.call.arguments):
        return False
    dummy, actual = given[0]
    return scalar_symbol(actual) is symbol and dummy.type == symbol.type and is_set_by_call(dummy)
