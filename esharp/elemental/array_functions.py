"""Inlines a small array-valued function into the site that calls it, so that it has no result.

Its body must be a few assignments to whole variables of its own. Each gives a name a new value,
and an array's value is only a way to compute its elements.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from graphlib import TopologicalSorter

from esharp.analysis.effects import own_variables
from esharp.elemental.arrays import Array, Positions
from esharp.elemental.builder import Binding, Builder
from esharp.elemental.references import element
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Category, Procedure, Shape, Symbol, UnknownName
from esharp.ir.expressions import Binary, Call, Designator, Expr, Intrinsic, Opaque, Triplet, Unary
from esharp.ir.indices import index, same, trip_count
from esharp.ir.loops import When
from esharp.ir.queries import (
    INDIRECT,
    is_floating,
    is_inquiry,
    is_simple_type,
    is_whole_array,
)
from esharp.ir.statement_walk import expressions_in
from esharp.ir.statements import Assignment, Statement
from esharp.ir.walk import all_expressions, children, declared_sizes, descendants, symbols_in
from esharp.reasons import Reason, Refusal

_MOST_STATEMENTS = 12
# What an element may cost beyond one evaluation, in loads, before a temporary is the cheaper.
_MOST_REPEATED = 8
_DIVISION = 4
_UNUSUAL = (
    Attribute.POINTER
    | Attribute.OPTIONAL
    | Attribute.SAVE
    | Attribute.PRESET
    | Attribute.COMMON
    | Attribute.ALIAS
    | Attribute.VOLATILE
    | Attribute.POLYMORPHIC
)


def is_inlinable(procedure: Procedure) -> bool:
    scope, result = procedure.scope, procedure.result
    if scope is None or result is None or not result.rank or procedure.is_recursive:
        return False
    if not 0 < len(scope.body) <= _MOST_STATEMENTS or scope.contained:
        return False
    if any(isinstance(each, UnknownName) for each in scope.names.values()):
        return False
    own = {*own_variables(scope), *procedure.dummies, result}
    if not all(map(_is_plain, own)) or not all(_sets_whole(each, own) for each in scope.body):
        return False
    roots = [*expressions_in(scope.body), *(size for each in own for size in declared_sizes(each))]
    return all(_may_move(each, own) for each in descendants(*roots))


def _is_plain(symbol: Symbol) -> bool:
    if symbol.has(_UNUSUAL) or symbol.shape is Shape.ASSUMED_SIZE:
        return False
    if not symbol.has(Attribute.DUMMY):
        return is_simple_type(symbol.type) and bool(symbol.rank or not symbol.has(INDIRECT))
    is_known = is_simple_type(symbol.type) or symbol.type.category is Category.DERIVED
    return is_known and not symbol.has(Attribute.ALLOCATABLE | Attribute.INTENT_OUT)


def _sets_whole(statement: Statement, own: set[Symbol]) -> bool:
    if not isinstance(statement, Assignment) or statement.defined:
        return False
    target = statement.target
    if not isinstance(target, Designator) or target.root not in own or len(target.parts) > 1:
        return False
    subscripts = target.parts[0].subscripts or ()
    if target.root.has(Attribute.ALLOCATABLE):
        # It takes its lower bounds from a whole array, and its shape from no scalar.
        return not subscripts and statement.value.rank > 0 and not is_whole_array(statement.value)
    return not target.root.has(Attribute.DUMMY) and all(each == Triplet() for each in subscripts)


def _may_move(expr: Expr, own: set[Symbol]) -> bool:
    if isinstance(expr, Intrinsic):
        return expr.name != "matmul" or expr.rank == 1  # a product of matrices is stored anyway
    if not isinstance(expr, Designator):
        return not isinstance(expr, Opaque)
    if any(part.symbol.has(Attribute.PRIVATE) for part in expr.parts[1:]):
        return False
    if expr.root in own or expr.root.has(Attribute.PARAMETER) or expr.root.owner is None:
        return True
    return not expr.root.has(Attribute.IMPLICIT)


def inlined(b: Builder, call: Call) -> Array:
    """Raises Refusal if the call has to stay."""
    procedure, result = call.procedure, call.procedure.result
    assert procedure.scope is not None and result is not None
    body = procedure.scope.body
    pairs = zip(procedure.dummies, call.arguments, strict=True)
    given = {dummy: _actual(b, dummy, actual, body) for dummy, actual in pairs}
    b.inlined[procedure] = None
    with b.binding(given):
        for symbol in _in_order_of_need(own_variables(procedure.scope)):
            if symbol.rank and symbol.shape is not Shape.DEFERRED:
                b.names = {**b.names, symbol: _as_declared(b, symbol, given.get(symbol))}
        for position, statement in enumerate(body):
            assert isinstance(statement, Assignment) and isinstance(statement.target, Designator)
            symbol = statement.target.root
            value = _assigned(b, symbol, statement.value)
            if isinstance(value, Array):
                later = body[position + 1 :]
                value = _for_reuse(b, value, _uses(symbol, later, is_result=symbol is result))
            b.names = {**b.names, symbol: value}
        last = b.names.get(result)
    if not isinstance(last, Array):
        raise Refusal(Reason.UNSUPPORTED, f"{procedure.name} does not set its result")
    return replace(last, lowers=())


def _actual(b: Builder, dummy: Symbol, actual: Expr | None, body: Sequence[Statement]) -> Binding:
    if actual is None or actual.rank != dummy.rank:
        raise Refusal(Reason.UNSUPPORTED, f"{dummy.name} has another rank than its argument")
    if dummy.type.derived and not isinstance(actual, Designator):
        raise Refusal(Reason.UNSUPPORTED, f"a computed structure is passed for {dummy.name}")
    if isinstance(actual, Designator) and dummy.type.derived and not dummy.rank:
        return element(b, actual, pinned=True)
    if not dummy.rank:
        return _scalar(b, dummy, b.scalar(actual))
    array = b.array(actual)
    if not isinstance(actual, Designator):
        array = _as_stored(array, dummy)
    return _for_reuse(b, array, _uses(dummy, body))


def _scalar(b: Builder, symbol: Symbol, value: Expr) -> Expr:
    """An integer stays in view, as a DIM or a shift. gfortran must fold no other constant."""
    value = make.convert(value, symbol.type)
    if symbol.type.category is Category.INTEGER and integer_value(value) != 0:
        return b.hold(value, symbol.name)
    return b.let(symbol.name, value)


def _in_order_of_need(symbols: Sequence[Symbol]) -> list[Symbol]:
    """The bounds of one array may ask for those of another."""
    read = {each: symbols_in(*declared_sizes(each)) for each in symbols}
    needs = {each: [other for other in symbols if other in read[each] - {each}] for each in symbols}
    return list(TopologicalSorter(needs).static_order())


def _as_declared(b: Builder, symbol: Symbol, actual: Binding) -> Array:
    def bound(expr: Expr | None) -> Expr:
        return index(b.hold(b.scalar(expr), "bound")).expr() if expr else make.ONE

    def unset(_: Positions) -> Expr:
        raise Refusal(Reason.UNSUPPORTED, f"{symbol.name} is read before it is set")

    lowers = tuple(bound(each.lower) for each in symbol.dimensions)
    if isinstance(actual, Array) and symbol.shape is Shape.ASSUMED_SHAPE:
        return _with_bounds(actual, lowers, actual.extents)
    pairs = zip(lowers, symbol.dimensions, strict=True)
    extents = tuple(trip_count(lower, bound(each.upper), 1) for lower, each in pairs)
    if not isinstance(actual, Array):
        return Array(symbol.type, extents, unset, lowers=lowers)
    # Elements are associated in order, so that each column must be as long as the argument's.
    for ours, theirs in zip(extents[:-1], actual.extents, strict=False):
        if not same(ours, theirs):
            raise Refusal(Reason.UNSUPPORTED, f"{symbol.name} may reshape its argument")
    return _with_bounds(actual, lowers, extents)


def _with_bounds(array: Array, lowers: tuple[Expr, ...], extents: tuple[Expr, ...]) -> Array:
    return replace(array, extents=extents, lowers=lowers, stored=None)


def _assigned(b: Builder, symbol: Symbol, expr: Expr) -> Binding:
    if not symbol.rank:
        return _scalar(b, symbol, b.scalar(expr))
    value = _as_stored(b.array(expr), symbol)
    if symbol.shape is Shape.DEFERRED:
        return _with_bounds(value, (make.ONE,) * symbol.rank, value.extents)
    before = b.names[symbol]
    assert isinstance(before, Array)
    return _with_bounds(value, before.lowers, before.extents)


def _as_stored(array: Array, variable: Symbol) -> Array:
    def at(positions: Positions) -> Expr:
        return rounded(make.convert(array.at(positions), variable.type))

    return Array(variable.type, array.extents, at, is_costly=array.is_costly)


def rounded(value: Expr) -> Expr:
    """As a store would leave it, so that a product does not fuse with a later sum."""
    is_operation = isinstance(value, Binary | Unary) and is_floating(value.type)
    return Unary(value.type, value.rank, "()", value) if is_operation else value


def _uses(symbol: Symbol, body: Sequence[Statement], *, is_result: bool = False) -> int:
    """How often the present value of a variable is read."""
    count = 0
    for statement in body:
        assert isinstance(statement, Assignment) and isinstance(statement.target, Designator)
        pending = [statement.value]
        while pending:
            expr = pending.pop()
            count += isinstance(expr, Designator) and expr.root is symbol
            pending += children(expr)[is_inquiry(expr) :]
        if statement.target.root is symbol:
            return count
    return count + is_result


def _for_reuse(b: Builder, array: Array, uses: int) -> Array:
    """A temporary, unless computing the elements at each use costs less."""
    if uses < 2 or array.is_place:
        return array
    if not array.is_costly:
        trial = b.space(array.extents, lambda at: b.emit(When(array.at(at), ())))
        if (uses - 1) * sum(map(_weight, all_expressions(trial.body))) <= _MOST_REPEATED:
            return array
    return _with_bounds(b.materialised(array), array.lowers, array.extents)


def _weight(expr: Expr) -> int:
    if isinstance(expr, Designator):
        return any(part.subscripts for part in expr.parts)
    return _DIVISION * (isinstance(expr, Binary) and expr.operator == "/")
