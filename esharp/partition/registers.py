"""Keeps in a variable an element that a loop stores and then reads, or stores again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from esharp.analysis.effects import CallGraph
from esharp.analysis.overlap import AccessesByName, accesses
from esharp.elemental.arrays import rounded
from esharp.ir import make
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.loops import Body, Declare, ParallelLoop, Step, Store, When
from esharp.ir.queries import evaluated_operands, is_simple_type, may_fault
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    assigned_in,
    bodies,
    children,
    defined_in,
    descendants,
    own_expressions,
    rewritten,
    sizes_declared_in,
    targets_of,
    with_bodies,
    with_children,
)
from esharp.records import remembered


def in_registers(
    loop: ParallelLoop, graph: CallGraph, is_dead: Callable[[Symbol], bool]
) -> tuple[ParallelLoop, list[Symbol]]:
    """Also gives the arrays that it no longer stores, of those that nothing reads afterwards."""
    body, unstored = loop.body, []
    for place in _own_elements(loop, graph):
        users = tuple(step for step in body if place in _uses(step))
        is_set_first = not _is_read_unset(users, place, is_set=False)[0]
        is_read = _count(users, place) > sum(_stores(step, place) for step in all_steps(users))
        if is_set_first and is_read and len(place.parts) == 1 and is_dead(place.root):
            body = _held(body, place)[0]
            unstored.append(place.root)
        elif any(_stores(step, place) for step in users):
            body = _stored_once(body, place)
        else:
            body = _loaded_once(body, place, loop)
    return loop if body is loop.body else replace(loop, body=body), unstored


def _own_elements(loop: ParallelLoop, graph: CallGraph) -> list[Designator]:
    """The places that a trip stores to, and that it reaches in one way alone."""
    own = defined_in(loop.body)
    found = [each for each in accesses(loop.body, graph) if not each.reads_bounds_only]
    writes = [each.place for each in found if each.is_write and each.place]
    changing = own | {each.root for each in writes}
    in_bounds, by_name = sizes_declared_in(loop.body), AccessesByName(found)

    def is_own(place: Designator) -> bool:
        subscripts = _values_in(children(place))
        if place.root in own | in_bounds or not is_simple_type(place.type):
            return False
        if changing & subscripts or not subscripts.issuperset(loop.indices):
            return False
        return all(each.place == place for each in by_name.meeting(place))

    return list(filter(is_own, writes))


def _values_in(roots: Sequence[Expr]) -> set[Symbol]:
    """The variables that they read, and do not only ask about."""
    found = {each.root for each in roots if isinstance(each, Designator)}
    return found.union(*(_values_in(evaluated_operands(each)) for each in roots))


def _stored_once(body: Body, place: Designator) -> Body:
    """From the first store that every trip makes. Memory takes only the last value."""
    users = [n for n, step in enumerate(body) if place in _uses(step)]
    first = next(n for n in users if _stores(body[n], place))
    if first == users[-1]:
        return body
    store = body[first]
    assert isinstance(store, Store)
    last = max(n for n in users if any(_stores(x, place) for x in all_steps([body[n]])))
    (declare, *rest), variable = _held(body[first + 1 :], place)
    start, cut = Store(variable, rounded(store.value)), last - first
    return (*body[:first], declare, start, *rest[:cut], Store(place, variable), *rest[cut:])


def _loaded_once(body: Body, place: Designator, loop: ParallelLoop) -> Body:
    """Where each of several steps updates it in a part of the index space."""
    changing = defined_in(body) | assigned_in(loop.body)
    conditions = []
    for step in (each for each in body if place in _uses(each)):
        if not isinstance(step, When) or step.otherwise or may_fault(step.condition):
            return body
        if changing & _values_in([step.condition]):
            return body
        if not any(_stores(each, place) for each in step.then):
            return body
        conditions.append(step.condition)
    if len(conditions) < 2:
        return body
    (declare, *rest), variable = _held(body, place)
    is_stored = make.any_of(conditions)
    load, store = (When(is_stored, (Store(*x),)) for x in ((variable, place), (place, variable)))
    return (declare, load, *rest, store)


def _held(body: Body, place: Designator) -> tuple[Body, Designator]:
    """The steps with a new variable for the place, after its declaration."""
    variable = make.variable(make.generated(place.parts[-1].symbol.name, place.type))

    def renamed(expr: Expr) -> Expr:
        if expr == place:
            return variable
        return with_children(expr, renamed)

    def as_stored(step: Step) -> Step:
        if isinstance(step, Store) and step.target == variable:
            return Store(variable, rounded(step.value))
        return with_bodies(step, lambda inner: tuple(map(as_stored, inner)))

    steps = (as_stored(*rewritten((x,), renamed)) if place in _uses(x) else x for x in body)
    return (Declare(variable.root), *steps), variable


def _stores(step: Step, place: Designator) -> bool:
    return place in targets_of(step)


def _count(body: Body, place: Designator) -> int:
    return sum(_uses(step)[place] for step in body)


@remembered
def _uses(step: Step) -> Counter[Designator]:
    return Counter(each for each in all_expressions([step]) if isinstance(each, Designator))


def _is_read_unset(body: Body, place: Designator, *, is_set: bool) -> tuple[bool, bool]:
    """Whether a read may come before any store; and whether a store is surely made."""
    for step in body:
        read = own_expressions(step)[_stores(step, place) :]
        if not is_set and place in descendants(*read):
            return True, False
        inner = [_is_read_unset(each, place, is_set=is_set) for each in bodies(step)]
        if any(is_read for is_read, _ in inner):
            return True, False
        is_set |= _stores(step, place) or (isinstance(step, When) and all(s for _, s in inner))
    return False, is_set
