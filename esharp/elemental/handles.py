"""Follows the pointers and allocatables that a loop's body sets for itself, while compiling.

Such a name is bound to its storage as a dummy is to its argument, and needs no descriptor:

    p => a(:, i)                      real $w(n)
    allocate(w(n))                    $w(1) = a(2, $i)
    w(1) = p(2)

That holds only until the end of the list of statements that set it. Where control may come from two
places that disagree, the name is unknown, and any use of it is refused.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from esharp.analysis.control_flow import ControlFlow
from esharp.analysis.effects import own_variables
from esharp.analysis.visibility import procedure_scope
from esharp.elemental.arrays import Array, broadcast, whole_array
from esharp.elemental.assignments import assign, may_reallocate
from esharp.elemental.associations import selected
from esharp.elemental.builder import Builder, Unbound
from esharp.elemental.calls import is_handle
from esharp.elemental.constructors import set_defaults
from esharp.elemental.steady_tests import require_steady
from esharp.ir import make
from esharp.ir.entities import Attribute, Category, Symbol
from esharp.ir.existence import existence_tests, has_storage
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import at_least_zero, index, same
from esharp.ir.queries import is_whole_array
from esharp.ir.statement_walk import all_statements, operands_in, variables_in
from esharp.ir.statements import (
    Action,
    Allocate,
    Assignment,
    Deallocate,
    Do,
    Forall,
    GoTo,
    Jump,
    PointerAssignment,
    Statement,
)
from esharp.ir.walk import declared_sizes
from esharp.reasons import Reason, Refusal

_SEEN_ELSEWHERE = Attribute.DUMMY | Attribute.SAVE | Attribute.COMMON | Attribute.VOLATILE


@contextmanager
def list_of_statements(b: Builder) -> Iterator[None]:
    before = dict(b.handles)
    yield
    for symbol, storage in b.handles.items():
        if storage is not before.get(symbol):
            b.handles[symbol] = Unbound.UNKNOWN


def forget_those_set_in(b: Builder, body: Sequence[Statement]) -> None:
    """Ahead of statements that may run again, or be jumped over."""
    for statement in all_statements(body) if b.handles else ():
        names = [each.root for each in statement.handles] if isinstance(statement, Action) else []
        if isinstance(statement, Assignment) and isinstance(statement.target, Designator):
            root = statement.target.root
            names += [root] if b.handles.get(root) is Unbound.NO_STORAGE else []
        b.handles |= {each: Unbound.UNKNOWN for each in names if each in b.handles}


def follow_those_of_site(b: Builder, loop: Do | Forall) -> None:
    """Those that it sets for itself, if nothing after it uses what it leaves in them."""
    for array in _freed_by_each_trip(loop):
        refusal = Refusal(Reason.ALLOCATABLE, f"it allocates {array.name}")
        require_steady(b, [make.negated(has_storage(make.variable(array)))], refusal)
        b.handles[array] = Unbound.UNKNOWN
    statements = (each for each in all_statements([loop]) if isinstance(each, PointerAssignment))
    for pointer in dict.fromkeys(each.root for x in statements for each in x.handles):
        if pointer.has(Attribute.POINTER) and not _is_used_after(pointer, loop):
            b.handles[pointer] = Unbound.UNKNOWN


def _freed_by_each_trip(loop: Do | Forall) -> Iterator[Symbol]:
    """The local allocatables whose last use in the body is a DEALLOCATE that no trip skips."""
    for position, statement in enumerate(loop.body):
        for array in (x.root for x in statement.handles) if type(statement) is Deallocate else ():
            scope = array.owner and procedure_scope(array.owner)
            if not scope or scope.is_module or array.has(_SEEN_ELSEWHERE):
                continue
            later = [*loop.body[position + 1 :], *(x for y in scope.contained for x in y.body)]
            may_skip = any(isinstance(x, Jump | GoTo) for x in all_statements(loop.body))
            if array.has(Attribute.ALLOCATABLE) and is_handle(array) and not may_skip:
                if array not in variables_in(*operands_in(later)):
                    yield array


def _is_used_after(pointer: Symbol, loop: Statement) -> bool:
    if pointer.owner is None or pointer.has(_SEEN_ELSEWHERE):
        return True
    scope = procedure_scope(pointer.owner)
    if scope.is_module or (scope.procedure and scope.procedure.result is pointer):
        return True
    inner = (x for each in scope.contained for x in operands_in(each.body))
    sizes = (x for each in scope.contained for v in own_variables(each) for x in declared_sizes(v))
    if pointer.name in scope.unmodelled_reads or pointer in variables_in(*inner, *sizes):
        return True
    flow = ControlFlow(scope)
    inside = flow.nodes_of([loop])
    reached, seen = list(inside), set(inside)
    for node in reached:  # grows as we go
        if node not in inside and pointer in variables_in(*node.operands):
            statement = node.statement
            if not isinstance(statement, PointerAssignment):
                return True
            if statement.handles != (make.variable(pointer),):
                return True
            if pointer in variables_in(statement.target):
                return True
            continue
        reached += (each for each in node.successors if each not in seen)
        seen.update(node.successors)
    return not inside


def change_storage(b: Builder, statement: Allocate | Deallocate | PointerAssignment) -> None:
    names = [_followed(b, each) for each in statement.handles]
    has_more = statement.outputs or len(statement.inputs) > isinstance(statement, Allocate)
    if not names or has_more:
        raise Refusal(Reason.UNSUPPORTED, "this form of ALLOCATE or of => has no vector code")
    for position, symbol in enumerate(names):
        if isinstance(statement, Allocate):
            _allocate(b, symbol, statement.bounds[position], statement)
        elif isinstance(statement, PointerAssignment):
            b.handles[symbol] = selected(b, statement.target)
        elif statement.keyword == "nullify" or symbol.has(Attribute.ALLOCATABLE):
            b.handles[symbol] = Unbound.NO_STORAGE
        else:
            raise Refusal(Reason.POINTER, f"it frees what {symbol.name} points at")


def _followed(b: Builder, handle: Designator) -> Symbol:
    last = handle.parts[-1].symbol
    if handle != make.variable(last) or last not in b.handles or not b.in_kernel:
        if last.has(Attribute.POINTER):
            raise Refusal(Reason.POINTER, f"it changes what {last.name} points at")
        raise Refusal(Reason.ALLOCATABLE, f"it allocates or frees {last.name}")
    return last


def _allocate(
    b: Builder, symbol: Symbol, written: Sequence[Sequence[Expr]], statement: Allocate
) -> None:
    if statement.inputs and statement.values is None:
        raise Refusal(Reason.UNSUPPORTED, f"{symbol.name} is allocated with a type or a mold")
    model = statement.values or statement.mold
    source = b.array(model) if model else None
    bounds = [
        [index(b.hold(b.scalar(x), "bound", pinned=True)).expr() for x in (make.ONE, *each)[-2:]]
        for each in written
    ]
    if model and source and not bounds:
        bounds = _bounds_like(b, model, source)
    storage = _new(b, symbol, bounds)
    if source and statement.values:
        b.copy(storage if isinstance(storage, Array) else broadcast(storage), source)
    else:
        set_defaults(b, storage)
    b.handles[symbol] = storage


def _bounds_like(b: Builder, model: Expr, source: Array) -> list[list[Expr]]:
    lowers = source.lowers if is_whole_array(model) else [make.ONE] * source.rank
    pairs = zip(lowers, source.extents, strict=True)
    bounds = ((low, (index(low) + count - 1).expr()) for low, count in pairs)
    return [[b.hold(x, "bound", pinned=True) for x in each] for each in bounds]


def _new(b: Builder, symbol: Symbol, bounds: Iterable[Sequence[Expr]]) -> Designator | Array:
    # The upper bound of a generated array that counts from 1 is taken for its extent.
    pairs = [(low, at_least_zero(high) if low == make.ONE else high) for low, high in bounds]
    place = b.declare(make.generated(symbol.name, symbol.type, pairs))
    return whole_array(place) if pairs else place


def assign_to_allocatable(b: Builder, statement: Assignment) -> bool:
    """Whether it is an assignment that might allocate its target, and has been lowered."""
    target, value = statement.target, statement.value
    if not isinstance(target, Designator) or not may_reallocate(statement, target):
        return False
    symbol = target.parts[-1].symbol
    if symbol.has(Attribute.POLYMORPHIC) or symbol.type.category is Category.CHARACTER:
        return False
    if b.handles.get(symbol) is Unbound.NO_STORAGE:
        source = b.array(value)
        storage = b.handles[symbol] = _new(b, symbol, _bounds_like(b, value, source))
        b.copy(storage if isinstance(storage, Array) else broadcast(storage), source)
        return True
    _, (ours, theirs) = b.capture(lambda: (b.array(target), b.array(value)))
    pairs = zip(ours.extents, theirs.extents, strict=True)
    tests: list[Expr] = [make.compare(x, "==", y) for x, y in pairs if not same(x, y)]
    if symbol not in b.handles:
        whole = ours.stored if target.rank else ours.at(())
        if not isinstance(whole, Designator):
            return False
        tests = [*existence_tests(whole), *tests]
    refusal = Refusal(Reason.ALLOCATABLE, f"it may allocate {symbol.name}; assign to a section")
    require_steady(b, tests, refusal)
    assign(b, statement, reallocates=False)
    return True
