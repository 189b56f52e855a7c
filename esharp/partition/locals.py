"""Puts a kernel's own variables where they cost least: split up, near their use, in registers."""

from __future__ import annotations

from dataclasses import replace

from esharp.analysis.flow import DefiniteAssignment, escaping_leaves, mentions
from esharp.analysis.overlap import may_meet
from esharp.analysis.propagation import are_neighbours, places_read
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Category, Symbol
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Part
from esharp.ir.indices import extent, index, lower_bound, trip_count
from esharp.ir.loops import (
    Body,
    Declare,
    Let,
    Loop,
    ParallelLoop,
    Region,
    Repeat,
    Step,
    Store,
    When,
)
from esharp.ir.queries import (
    INDIRECT,
    complex_holder,
    is_constant,
    is_inquiry,
    is_plain_scalar,
    is_simple_type,
    scalar_symbol,
)
from esharp.ir.walk import (
    all_steps,
    assigned_in,
    bodies,
    children,
    defined_in,
    own_expressions,
    rewritten,
    symbols_in,
    targets_in,
    with_bodies,
    with_children,
)
from esharp.partition.spacing import places_of
from esharp.partition.write_backs import stored_back
from esharp.reasons import Reason, Refusal


def split_structures(body: Body) -> Body:
    """Gives each component of a local structure a variable of its own."""
    leaves: dict[Symbol, dict[tuple[Symbol, ...], Symbol]] = {
        step.symbol: {}
        for step in all_steps(body)
        if isinstance(step, Declare) and step.symbol.type.derived
    }

    def leaf(expr: Expr) -> Expr:
        expr = with_children(expr, leaf)
        if not isinstance(expr, Designator) or expr.root not in leaves:
            return expr
        if holder := complex_holder(expr):
            number = leaf(holder)
            assert isinstance(number, Designator)
            return make.component(number, expr.parts[-1].symbol)
        path = tuple(part.symbol for part in expr.parts)
        if path not in leaves[expr.root]:
            leaves[expr.root][path] = _leaf_variable(path)
        subscripts = tuple(each for part in expr.parts for each in part.subscripts or ())
        return replace(expr, parts=(Part(leaves[expr.root][path], subscripts or None),))

    def declare(steps: Body) -> Body:
        result: list[Step] = []
        for step in steps:
            if isinstance(step, Declare) and step.symbol in leaves:
                result += map(Declare, leaves[step.symbol].values())
            else:
                result.append(with_bodies(step, declare))
        return tuple(result)

    return declare(rewritten(body, leaf)) if leaves else body


def _leaf_variable(path: tuple[Symbol, ...]) -> Symbol:
    if any(each.has(INDIRECT) for each in path):
        raise Refusal(Reason.POINTER, f"the local structure {path[0].name} refers to other storage")
    bounds = [(each.lower, each.upper) for each in path[0].dimensions if each.lower and each.upper]
    for part in path[1:]:
        for axis in range(part.rank):
            lower = lower_bound(make.variable(part), axis)
            bounds.append((lower, (index(lower) + extent(make.variable(part), axis) - 1).expr()))
    name = "_".join(each.name for each in path)
    return make.generated(name, path[-1].type, bounds, path[-1].length)


def sink_declarations(body: Body) -> Body:
    """Moves each declaration into the innermost body that needs it."""
    used = [set().union(*map(mentions, all_steps([step]))) for step in body]
    users: dict[Symbol, list[int]] = {}
    for position, symbols in enumerate(used):
        for symbol in symbols:
            users.setdefault(symbol, []).append(position)
    steps: list[Step | None] = list(body)
    for position, step in enumerate(body):
        if isinstance(step, Declare) and len(where := users.get(step.symbol, [])) < 2:
            user = steps[where[0]] if where else None
            holder = user and _declaring(user, step)
            if holder:
                steps[where[0]] = holder
            if holder or not where:
                steps[position] = None
    return tuple(with_bodies(step, sink_declarations) for step in steps if step)


def _declaring(step: Step, declaration: Declare) -> Step | None:
    symbol = declaration.symbol
    if symbol in mentions(step) or not bodies(step):
        return None
    if isinstance(step, When):
        then, otherwise = (any(symbol in mentions(s) for s in all_steps(b)) for b in bodies(step))
        if then and otherwise:
            return None
        if then:
            return replace(step, then=(declaration, *step.then))
        return replace(step, otherwise=(declaration, *step.otherwise))
    if isinstance(step, Loop | Repeat):
        if symbol.rank or symbol in DefiniteAssignment(step.body).read_unset:
            return None
    assert isinstance(step, Loop | Repeat | Region)
    return replace(step, body=(declaration, *step.body))


def hoist_elements(body: Body) -> Body:
    """Moves out of a loop the loads and stores of an element that is the same in each trip."""
    result: list[Step] = []
    for step in body:
        step = with_bodies(step, hoist_elements)
        loops = (each for each in all_steps([step]) if isinstance(each, Loop))
        if isinstance(step, Loop) and not any(each.has_lanes for each in loops):
            result += _hoisted(step)
        else:
            result.append(step)
    return tuple(result)


def _hoisted(loop: Loop) -> Body:
    if integer_value(loop.step) is None:
        return (loop,)
    writes = targets_in(loop.body)
    changing = defined_in([loop]) | {each.root for each in writes}
    before: list[Step] = []
    after: list[Step] = []
    registers: dict[Expr, Expr] = {}
    for place in dict.fromkeys(_certain_elements(loop.body)):
        if place.root in defined_in([loop]) or changing & symbols_in(*children(place)):
            continue
        register = make.generated(place.parts[-1].symbol.name, place.type)
        if not any(may_meet(write, place) for write in writes):
            before.append(Let(register, place))
        elif _is_sole_element(place, loop):
            before += Declare(register), Store(make.variable(register), place)
            after.append(stored_back(place, make.variable(register), loop.body))
        else:
            continue
        registers[place] = make.variable(register)
    if not registers:
        return (loop,)

    def swap(expr: Expr) -> Expr:
        if isinstance(expr, Designator) and expr in registers:
            return registers[expr]
        return expr if is_inquiry(expr) else with_children(expr, swap)

    steps = (*before, replace(loop, body=rewritten(loop.body, swap)), *after)
    trips = trip_count(loop.start, loop.stop, loop.step)
    if index(trips).constant:
        return steps
    is_rising = (integer_value(loop.step) or 0) > 0
    return (When(make.compare(loop.start, "<=" if is_rising else ">=", loop.stop), steps),)


def fixed_elements(loop: ParallelLoop) -> list[Designator]:
    """Those that each trip of a row surely reads, and that are the same all along it."""
    changing = {loop.indices[0], *defined_in(loop.body), *assigned_in(loop.body)}
    return [x for x in _certain_elements(loop.body) if changing.isdisjoint(symbols_in(x))]


def _certain_elements(body: Body) -> list[Designator]:
    """The elements that each trip surely reaches."""
    found: list[Designator] = []
    pending: list[Expr] = []
    for step in body:
        pending += own_expressions(step)
        if escaping_leaves((step,)):
            break
    while pending:
        expr = pending.pop(0)
        if isinstance(expr, Designator) and not scalar_symbol(expr) and not is_constant(expr):
            found += [expr] if is_simple_type(expr.type) and not expr.rank else []
        pending += [] if is_inquiry(expr) else children(expr)
    return found


def _is_sole_element(place: Designator, loop: Loop) -> bool:
    """Whether the loop reaches it in no other way. Arrays of other names are tested at run time."""
    if escaping_leaves(loop.body):
        return False

    def is_apart(other: Designator) -> bool:
        return are_neighbours(place, other) or not may_meet(place, other)

    uses = places_read(*(each for step in all_steps(loop.body) for each in own_expressions(step)))
    return all(each == place or is_apart(each) for each in uses)


def hold_own_elements(loop: ParallelLoop) -> Body:
    """Keeps in a variable each element of a trip's own that an inner loop stores to.

    A load that follows a masked store has to wait for it to reach the cache.
    """
    body, own = loop.body, defined_in(loop.body)
    inner = (s for step in all_steps(body) if isinstance(step, Loop | Repeat) for s in step.body)
    stored = set(targets_in(inner))
    if not stored:
        return body
    changing = own | assigned_in(body)
    uses = [x for step in all_steps(body) for x in places_of(step) if x.root not in own]
    registers: dict[Designator, Designator] = {}
    for place in dict.fromkeys(_certain_elements(_unwrapped(body))):
        is_own = symbols_in(place).issuperset(loop.indices) and place.root not in own
        if place in stored and is_own and _is_plain_element(place, changing):
            if all(each == place for each in uses if may_meet(place, each)):
                name = place.parts[-1].symbol.name
                registers[place] = make.variable(make.generated(name, place.type))

    def swap(expr: Expr) -> Expr:
        if isinstance(expr, Designator) and expr in registers:
            return registers[expr]
        return with_children(expr, swap)

    return (
        *(s for place, held in registers.items() for s in (Declare(held.root), Store(held, place))),
        *rewritten(body, swap),
        *(stored_back(place, held, body) for place, held in registers.items()),
    )


def _unwrapped(body: Body) -> Body:
    """The steps of its Regions in their place."""
    return tuple(
        each
        for step in body
        for each in (_unwrapped(step.body) if isinstance(step, Region) else (step,))
    )


def _is_plain_element(place: Designator, changing: set[Symbol]) -> bool:
    is_direct = not any(part.symbol.has(INDIRECT) for part in place.parts[1:])
    return is_direct and all(is_invariant(each, changing) for each in children(place))


def is_invariant(expr: Expr, changing: set[Symbol]) -> bool:
    """Whether an integer reads nothing that changes, and is safe to evaluate ahead of its use."""
    if isinstance(expr, Intrinsic) and expr.name in ("size", "lbound"):
        subject = children(expr)[0]
        if not isinstance(subject, Designator) or children(subject):
            return False
        if any(part.symbol.has(INDIRECT) for part in subject.parts[:-1]):
            return False
        is_own = subject.root.has(Attribute.GENERATED) and subject.root in changing
        return not is_own and not subject.root.has(Attribute.OPTIONAL)
    if expr.type.category not in (Category.INTEGER, Category.LOGICAL):
        return False
    if isinstance(expr, Designator):
        is_there = is_plain_scalar(expr) and not expr.root.has(Attribute.OPTIONAL)
        return is_there and expr.root not in changing
    if isinstance(expr, Binary) and expr.operator not in ("+", "-", "*"):
        return False
    if isinstance(expr, Intrinsic) and expr.name not in ("max", "merge", "int", "narrow"):
        return False
    return all(is_invariant(each, changing) for each in children(expr))
