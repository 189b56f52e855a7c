"""The statements that hold sites, each followed by code that prints what it changed."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from fuzz.datatypes import COMPONENT_BOUND, DOUBLE, INTEGER, LOGICAL, PAIR, REAL, Type
from fuzz.designators import Target, interleaved, target
from fuzz.procedures import call, new_subroutine
from fuzz.program import MOST_STATEMENTS
from fuzz.scope import Index, Scope, Storage, Variable
from fuzz.transformations import REDUCTIONS, locate, mask, packed
from fuzz.tree import Node, Shape, block, code, slots
from fuzz.variables import deferred_bounds, digest, new_variable


@dataclass
class Step:
    """One numbered statement of the program."""

    number: int
    shape: Shape
    written: list[Storage] = field(default_factory=list)

    def show(self, scope: Scope, what: str, value: str) -> str:
        if scope.draft.placement != "pure":
            return f'call show("s{self.number} {what}", {value})'
        scope.define(
            "trace",
            owner=f"integer(8), save :: trace({MOST_STATEMENTS}) = 0",
            actual="trace",
            after=f"call show_trace(trace, {MOST_STATEMENTS})",
            dummy="trace",
            local=f"integer(8), intent(inout) :: trace({MOST_STATEMENTS})",
        )
        return f"trace({self.number}) = mix(trace({self.number}), {value})"

    def shown(self, scope: Scope, statement: Node) -> Node:
        shows = (
            code(self.show(scope, storage.name, digest(storage.type, storage.name, storage.count)))
            for storage in dict.fromkeys(self.written)
        )
        return code(f"! s{self.number}\n{{0}}\n{{1}}", statement, block(shows))


def _depth(scope: Scope) -> int:
    return scope.pick(1, 1, 2, 2, 2, 3)


def unread_by_functions(variable: Variable) -> bool:
    """gfortran misses the overlap when a function in a WHERE or FORALL reads the target."""
    return not variable.storage.read_by_functions


def limit_of(scope: Scope, destination: Target) -> float:
    storage, type_ = destination.storage, destination.value.type
    if not type_.numeric:
        return math.inf
    if storage.type.derived:
        return COMPONENT_BOUND
    return storage.bound if storage.bound_is_fixed or scope.repeats else scope.capacity(type_)


def store(scope: Scope, step: Step, destination: Target, value: Node) -> Node:
    storage = destination.storage
    if storage.type.numeric and not (storage.bound_is_fixed or scope.repeats):
        bound = math.ceil(value.bound) if storage.type.base == "integer" else value.bound
        storage.bound = max(storage.bound, bound)
    step.written.append(storage)
    return code("{0} = {1}", destination.place, value)


def assigned(scope: Scope, step: Step, destination: Target, depth: int) -> Node:
    type_, shape, limit = (
        destination.value.type,
        destination.value.shape,
        limit_of(scope, destination),
    )
    if type_ == PAIR and not destination.is_scattered and scope.chance(0.3):
        type_ = INTEGER  # a defined assignment
    elif type_.numeric and limit >= 4 and scope.chance(0.15):
        type_, limit = scope.some_type(lambda other: other.numeric), limit // 2
    elif type_.base in ("logical", "character") and scope.chance(0.3):
        type_ = scope.type_of(type_.base)
    value = scope.expression(type_, shape if scope.chance(0.95) else (), depth, limit)
    return store(scope, step, destination, value)


def assignment(scope: Scope, step: Step) -> Node:
    return assigned(scope, step, target(scope, scope.some_type(), step.shape), _depth(scope))


def overlap(scope: Scope, step: Step) -> Node:
    """An assignment whose right side reads little but the storage of its left side."""
    destination = target(scope, scope.some_type(), step.shape)
    others = {variable.storage for variable in scope.variables} - {destination.storage}
    return assigned(scope.hiding(*others), step, destination, scope.pick(0, 1, 1, 2))


def function_call(scope: Scope, step: Step) -> Node | None:
    type_ = scope.some_type()
    value = call(scope, type_, step.shape, scope.pick(0, 0, 1))
    if value is None:
        return None
    destination = target(scope, type_, step.shape)
    return store(scope, step, destination, scope.fitted(value, limit_of(scope, destination)))


def subroutine_call(scope: Scope, step: Step) -> Node:
    outputs: list[Target] = []
    for _ in range(scope.pick(1, 2)):
        outputs.append(target(scope, scope.some_type(), step.shape, unread_by_functions, "pass"))
        scope = scope.hiding(outputs[-1].storage)
    name, dummies = new_subroutine(scope, [output.value for output in outputs])
    inputs = [
        scope.unfoldable(
            dummy.type,
            scope.pick(step.shape, step.shape, ()),
            scope.pick(0, 1),
            dummy.storage.bound,
        )
        for dummy in dummies
    ]
    step.written += [output.storage for output in outputs]
    actuals = [*(output.place for output in outputs), *inputs]
    return code(f"call {name}({slots(len(actuals))})", *actuals)


def _reduce(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node:
    for _ in range(20):
        if node := scope.weighted(REDUCTIONS)(scope, type_, shape, depth):
            return scope.fitted(node)
    return scope.expression(type_, shape, depth)


def reduction(scope: Scope, step: Step) -> Node:
    depth = scope.pick(0, 1, 1, 2)
    if scope.chance(0.15):
        value = locate(scope, step.shape, "", (len(step.shape),), depth)
    else:
        type_ = scope.some_type(lambda type_: type_.numeric or type_.base == "logical")
        value = _reduce(scope, type_, scope.pick((), step.shape[1:]), depth)
    destination = target(scope, value.type, value.shape)
    return store(scope, step, destination, scope.fitted(value, limit_of(scope, destination)))


def _masked_assignment(scope: Scope, step: Step, indices: tuple[Index, ...], shape: Shape) -> Node:
    axes = interleaved(scope, shape, indices)
    destination = target(scope, scope.some_type(), axes, unread_by_functions)
    return assigned(scope, step, destination, scope.pick(0, 1, 1, 2))


def where(scope: Scope, step: Step) -> Node:
    if scope.chance(0.15):
        return _guarded_division(scope, step)
    return _where(scope, step, step.shape, nesting=1)


def _where(scope: Scope, step: Step, shape: Shape, nesting: int) -> Node:
    def body(nesting: int) -> Node:
        return block(
            _where(scope, step, shape, nesting - 1)
            if nesting and scope.chance(0.2)
            else _masked_assignment(scope, step, scope.indices, shape)
            for _ in range(scope.pick(1, 1, 1, 2))
        )

    control = mask(scope, shape, 1)
    if scope.chance(0.4 if nesting else 0.7):
        return code(
            "where ({0}) {1}", control, _masked_assignment(scope, step, scope.indices, shape)
        )
    first, others = body(nesting), []
    if scope.chance(0.3):
        others.append(code("elsewhere ({0})\n{1}", mask(scope, shape, 1), body(0)))
    if scope.chance(0.5):
        others.append(code("elsewhere\n{0}", body(0)))
    return code("where ({0})\n{1}\n{2}\nend where", control, first, block(others))


def _guarded_division(scope: Scope, step: Step) -> Node:
    type_ = scope.type_of("integer")
    destination = target(scope, type_, step.shape, unread_by_functions)
    dividend = scope.expression(type_, step.shape, 1, limit_of(scope, destination))
    source = scope.expression(type_, step.shape, 0)
    store(scope, step, destination, dividend)
    divisor = f"mod({{2}}, {type_.literal(3)})"
    template = f"where ({divisor} /= 0) {{0}} = {{1:7}} / {divisor}"
    return code(template, destination.place, dividend, source)


def _loop_range(scope: Scope, extent: int) -> tuple[Index, str]:
    low = scope.pick(1, 1, 1, 0, -2, 3)
    index = scope.new_index(low, low + extent - 1)
    stride = scope.pick(1, 1, 1, 1, 2, -1, -3)
    first, last = (index.low, index.high) if stride > 0 else (index.high, index.low)
    step = "" if stride == 1 else f":{scope.number(stride)}"
    return index, f"{index.name} = {scope.number(first, 0.1)}:{scope.number(last)}{step}"


def _header(scope: Scope, extents: Shape) -> tuple[Scope, Node]:
    indices, ranges = zip(*(_loop_range(scope, extent) for extent in extents), strict=True)
    inner = scope.with_indices(*indices)
    if scope.chance(0.35):
        return inner, code(f"({', '.join(ranges)}, {{0}})", inner.expression(LOGICAL, (), 1))
    return inner, code(f"({', '.join(ranges)})")


def forall(scope: Scope, step: Step) -> Node:
    extents = step.shape[:4]
    count = min(len(extents), scope.pick(1, 2, 3, 3))
    inner, header = _header(scope, extents[:count])
    rest = extents[count:]
    if scope.chance(0.45):
        return code("forall {0} {1}", header, _masked_assignment(inner, step, inner.indices, rest))
    body = block(_in_forall(inner, step, rest) for _ in range(scope.pick(1, 2)))
    return code("forall {0}\n{1}\nend forall", header, body)


def _in_forall(scope: Scope, step: Step, shape: Shape) -> Node:
    outer = scope.indices[-1]
    if shape and scope.chance(0.3):
        return _where(scope, step, shape, nesting=0)
    if shape and scope.chance(0.5):
        inner, header = _header(scope, shape[:1])
        shape = shape[1:]
    elif not shape and math.prod(index.span for index in scope.indices) <= 70 and scope.chance(0.5):
        index = scope.new_index(outer.low, outer.high)
        triangle = scope.pick(f"{outer.name}:{outer.high}", f"{outer.low}:{outer.name} - 1")
        inner, header = scope.with_indices(index), code(f"({index.name} = {triangle})")
    else:
        return _masked_assignment(scope, step, scope.indices, shape)
    return code("forall {0} {1}", header, _masked_assignment(inner, step, inner.indices, shape))


def concurrent(scope: Scope, step: Step) -> Node:
    """An iteration reads, of what the loop writes, only its own elements."""
    extents = step.shape[:3]
    count = min(len(extents), scope.pick(1, 2, 3, 3))
    indices, ranges = zip(*(_loop_range(scope, extent) for extent in extents[:count]), strict=True)
    inner = scope.with_indices(*indices)
    destinations: list[Target] = []
    for _ in range(scope.pick(1, 1, 2)):
        axes = interleaved(inner, extents[count:], indices)
        destinations.append(target(inner, inner.some_type(), axes, unread_by_functions))
        inner = inner.hiding(destinations[-1].storage)
    control = (inner.expression(LOGICAL, (), 1),) if scope.chance(0.3) else ()
    own = tuple(each.value for each in destinations if not each.value.shape)
    inner = replace(inner, values=own, repeats=True)
    statements = []
    for destination in destinations:
        statement = assigned(inner, step, destination, scope.pick(1, 2))
        if scope.chance(0.35):
            other = block([assigned(inner, step, destination, 1)])
            template = "if ({0}) then\n{1}\nelse\n{2}\nend if"
            statement = code(template, inner.expression(LOGICAL, (), 1), statement, other)
        statements.append(statement)
    header = ", ".join([*ranges, *["{1}"] * len(control)])
    return code(f"do concurrent ({header})\n{{0}}\nend do", block(statements), *control)


def reallocation(scope: Scope, step: Step) -> Node:
    """No later statement uses the array, whose shape would change if this one were dropped."""
    type_, shape = scope.some_type(), step.shape
    packs = scope.chance(0.25)
    if scope.chance(0.3):
        name = scope.new_name("a")
        rank = 1 if packs else len(shape)
        scope.define(name, local=f"{type_}, allocatable :: {name}{deferred_bounds(rank)}")
    else:
        before = (math.prod(shape),) if packs else shape
        before = tuple(max(extent + scope.pick(0, 0, 2, 5, -1), 0) for extent in before)
        home = scope.pick("allocatable", "allocatable", "allocatable dummy", "component")
        variable = new_variable(scope, type_, before, home)
        scope.variables[-1] = replace(variable, is_target=False)  # a pointer would dangle
        name, rank = variable.name, len(before)
    depth = scope.pick(0, 1, 1, 2)
    value = packed(scope, type_, shape, depth) if packs else scope.expression(type_, shape, depth)
    scope.variables[:] = [variable for variable in scope.variables if variable.name != name]
    bounds = " + ".join(
        f"{100**each}_8 * (lbound({name}, {each + 1}) + 7 * size({name}, {each + 1}))"
        for each in range(rank)
    )
    shows = (
        step.show(scope, f"bounds of {name}", bounds),
        step.show(scope, name, digest(type_, name, f"size({name})")),
    )
    return code(f"{name} = {{0}}\n{{1}}", value, block(map(code, shows)))


def _test(scope: Scope) -> Node:
    if scope.chance(0.5):
        return _reduce(scope, LOGICAL, (), 1)
    value = _reduce(scope, scope.type_of("integer", "real"), (), scope.pick(0, 1))
    return code(f"{{0:5}} {scope.pick('>', '<')} {scope.pick(0, 3)}", value)


def condition(scope: Scope, step: Step) -> Node:
    def mark(way: int) -> str:
        return step.show(scope, "branch", f"{way}_8")

    def action(scope: Scope) -> Node:
        return assigned(scope, step, target(scope, scope.some_type(), step.shape), 1)

    test = _test(scope)
    if scope.chance(0.3):
        return code("if ({0}) {1}", test, action(scope))
    if scope.chance(0.5):
        template = f"if ({{0}}) then\n{mark(1)}\nelse if ({{1}}) then\n{mark(2)}\nend if"
        return code(template, test, _test(scope))
    trips = scope.new_index(0, 3).name
    template = (
        f"{trips} = 0\ndo while ({{0}})\n{mark(1)}\n{{1}}\n"
        f"{trips} = {trips} + 1\nif ({trips} == 3) exit\nend do"
    )
    return code(template, test, block([action(replace(scope, repeats=True))]))


def argument(scope: Scope, step: Step) -> Node:
    type_ = scope.some_type()
    if scope.chance(0.25) and not type_.derived:
        value, count = _reduce(scope, type_, (), 1), None
    else:
        value, count = scope.expression(type_, step.shape, _depth(scope)), math.prod(step.shape)
    return code(step.show(scope, "argument", digest(type_, "{0}", count)), value)


def output_list(scope: Scope, step: Step) -> Node | None:
    if scope.draft.placement == "pure":
        return None
    # The sign of a zero would show, which an exact program leaves open.
    type_ = scope.some_type(lambda t: not t.derived and not (t.floating and scope.draft.exact))
    start = f'print "(*(g0, 1x))", "s{step.number}"'
    if scope.chance(0.25):
        index = scope.new_index(1, 3)
        value = _reduce(scope.with_indices(index), type_, (), 1)
        return code(f"{start}, ({{0}}, {index.name} = 1, 3)", value)
    shape = step.shape if math.prod(step.shape) <= 100 else (17,)
    values = [scope.expression(type_, shape, scope.pick(1, 2))]
    if scope.chance(0.4):
        values.append(_reduce(scope, INTEGER, (), 0))
    return code(f"{start}, {slots(len(values))}", *values)


def not_a_number(scope: Scope, step: Step) -> Node | None:
    """NaNs and infinities, in an array that only these few operations read."""
    if scope.draft.exact:
        return None
    type_, shape = scope.pick(REAL, DOUBLE), step.shape
    variable = new_variable(scope, type_, shape, "local")
    scope.variables.remove(variable)
    name, count = variable.name, math.prod(shape)
    position = scope.random.randrange(len(shape))
    dim, reduced = "", None
    if len(shape) > 1 and count and scope.chance(0.5):
        dim, reduced = f", dim={position + 1}", math.prod(shape[:position] + shape[position + 1 :])
    masked = scope.pick("", ", mask={0:5} > 0")
    which, order = scope.pick("max", "min"), scope.pick("<", "<=", ">", ">=", "==", "/=")
    result_type, value, size = scope.pick(
        (INTEGER, f"{which}loc({name}{dim}{masked})", len(shape) if reduced is None else reduced),
        (type_, f"{which}val({name}{dim}{masked}) + 0", reduced),
        (LOGICAL, f".not. {name} {order} {{0:5}}", count),
        (type_, f"merge({name} * {{0:8}}, abs({name}), {name} {order} {{0:5}})", count),
    )
    other = (scope.expression(type_, shape, 0),) if "{0" in value else ()
    arguments = f"{name}, {count}, {scope.random.randrange(1000)}, {scope.pick(4, 2, -4, -9)}"
    show = step.show(scope, "special", digest(result_type, value, size))
    return code(f"call spoil_{type_.tag}({arguments})\n{show}", *other)


STATEMENTS: dict[Callable[[Scope, Step], Node | None], float] = {
    assignment: 26,
    overlap: 9,
    function_call: 11,
    subroutine_call: 4,
    reduction: 10,
    where: 9,
    forall: 8,
    concurrent: 4,
    reallocation: 6,
    condition: 4,
    argument: 4,
    output_list: 3,
    not_a_number: 2,
}
