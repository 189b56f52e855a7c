"""Pure and elemental procedures whose elements take different paths, and calls of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fuzz.datatypes import COMPONENT_BOUND, COMPONENTS, INTEGER, LOGICAL, Type
from fuzz.program import Definition
from fuzz.scope import Function, Scope, Storage, Variable
from fuzz.tree import COMPARISON, Node, Shape, block, code, slots
from fuzz.variables import assumed_bounds, declared_bounds, new_variable

_MOST_FUNCTIONS = 2
_CASES = ("case (:-3)", "case (0)", "case (1, -1, 5:7)", "case (2:4)", "case default")


@dataclass(frozen=True)
class Body:
    """Where a statement of a procedure is. Every bound is fixed, since loops repeat statements."""

    scope: Scope
    outputs: tuple[Variable, ...]
    loops: tuple[str, ...] = ()


def call(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    known = [
        function
        for function in scope.draft.functions
        if function.result.type == type_
        and (function.elemental or function.result.shape == shape)
        and (scope.sees_locals or not function.internal)
        and (function.is_declared_pure or not scope.needs_pure)
        and not scope.hidden
    ]
    if known and scope.chance(0.7):
        function = scope.pick(*known)
    elif len(scope.draft.functions) + scope.call_depth < _MOST_FUNCTIONS:
        function = _new_function(scope, type_, shape)
    else:
        return None
    template, dummies = function.call, function.dummies
    if function.short_call and scope.chance(0.5):
        template, dummies = function.short_call, dummies[:-1]
    shapes = [dummy.extents for dummy in dummies]
    if function.elemental:
        shapes = [shape, *(scope.pick(shape, shape, ()) for _ in dummies[1:])]
    actuals = tuple(
        scope.unfoldable(dummy.type, each, scope.pick(0, depth), dummy.storage.bound)
        for dummy, each in zip(dummies, shapes, strict=True)
    )
    return Node(template, actuals, type_, shape, function.result.bound)


def new_subroutine(scope: Scope, outputs: Sequence[Node]) -> tuple[str, list[Variable]]:
    """An elemental subroutine that keeps its first arguments within the bounds of `outputs`."""
    is_pure = not scope.leaves_pure_unsaid()
    inner = inner_scope(scope, is_pure)
    name = scope.new_name("sub")
    results = [new_local(inner, output.type, (), output.bound) for output in outputs]
    inputs = [new_dummy(inner, scope.some_type(), ()) for _ in range(scope.pick(1, 2))]
    inner = offering(inner, inputs)
    start = []
    for result in results:
        intent = scope.pick("out", "inout")
        inner.declarations.append(f"{result.type}, intent({intent}) :: {result.name}")
        if intent == "out":
            start.append(initialise(inner, result))
        inner.variables.append(result)
    names = ", ".join(variable.name for variable in (*results, *inputs))
    text = procedure_text(
        inner, f"{prefix_of(True, is_pure)}subroutine {name}({names})", start, results
    )
    add_procedure(scope, name, code("{0}\nend subroutine", text))
    return name, inputs


def _new_function(scope: Scope, type_: Type, shape: Shape) -> Function:
    is_straight = bool(shape) and scope.for_fusion(0.7)
    elemental = not is_straight and (
        scope.chance(0.5 if scope.call_depth else 0.8) or len(shape) > 2
    )
    internal = scope.call_depth == 0 and scope.chance(0.15)
    is_pure = not scope.leaves_pure_unsaid()
    inner = inner_scope(scope, is_pure, internal)
    name = scope.new_name("f")
    types = [scope.pick(type_, scope.some_type()), *[scope.some_type()] * scope.pick(0, 1, 1, 2)]
    shapes: list[Shape] = [()] * len(types)
    if not elemental:
        shapes[0] = shape or (scope.pick(2, 3, 5),)
    dummies = [new_dummy(inner, *each) for each in zip(types, shapes, strict=True)]
    inner = offering(inner, dummies)
    result = new_local(inner, type_, () if elemental else shape)
    extents = [f"size({dummies[0].name}, {rank + 1})" for rank in range(len(result.extents))]
    bounds = f"({', '.join(extents)})" if extents else ""
    inner.declarations.append(f"{type_} :: {result.name}{bounds}")
    start = [*(_steps_ahead(inner, shape) if is_straight else ()), initialise(inner, result)]
    inner.variables.append(result)
    template, short_template = f"{name}({slots(len(dummies))})", None
    if not is_straight and scope.chance(0.15):
        optional = new_local(inner, type_, (), result.storage.bound)
        inner.declarations.append(f"{type_}, intent(in), optional :: {optional.name}")
        start.append(code(f"if (present({optional.name})) {result.name} = {optional.name}"))
        keyword = scope.pick("", f"{optional.name}=")
        template, short_template = f"{template[:-1]}, {keyword}{{{len(dummies)}}})", template
        dummies.append(optional)
    elif not internal and scope.chance(0.3):
        template = _publish(scope, name, len(dummies))
    prefix = prefix_of(elemental, is_pure)
    may_recurse = not (elemental or is_straight or short_template) and template.startswith(name)
    if may_recurse and scope.chance(0.4):
        prefix, template = f"{prefix}recursive ", f"{template[:-1]}, {scope.module_number(2)})"
        again = ", ".join(dummy.name for dummy in dummies)
        start.append(code(f"if (levels > 0) {result.name} = {name}({again}, levels - 1)"))
        inner.declarations.append("integer, intent(in) :: levels")
    names = ", ".join(dummy.name for dummy in dummies) + ", levels" * ("recursive" in prefix)
    header = f"{prefix}function {name}({names}) result({result.name})"
    if is_straight:
        start += [initialise(inner, result) for _ in range(scope.pick(0, 0, 1))]
        lines = [header, *inner.declarations, slots(len(start), separator="\n"), "end function"]
        text = code("\n".join(lines), *start)
    else:
        text = code("{0}\nend function", procedure_text(inner, header, start, [result]))
    add_procedure(scope, name, text, internal)
    value = Node("", type=type_, shape=result.extents, bound=_numeric_bound(result))
    function = Function(
        template, value, tuple(dummies), elemental, internal, short_template, is_pure
    )
    scope.draft.functions.append(function)
    return function


def prefix_of(elemental: bool, is_pure: bool) -> str:
    if elemental:
        return "elemental " if is_pure else "impure elemental "
    return "pure " if is_pure else ""


def add_procedure(scope: Scope, name: str, text: Node | str, internal: bool = False) -> None:
    node = code(text) if isinstance(text, str) else text
    home = "internal" if internal else scope.some_home()
    scope.draft.definitions[name] = Definition(name, {}, node, home)


def _steps_ahead(scope: Scope, shape: Shape) -> list[Node]:
    """Assignments to whole local variables, as a function that can be inlined has."""
    steps = []
    for _ in range(scope.pick(0, 0, 1, 2)):
        local = new_local(scope, scope.some_type(), scope.pick(shape, ()))
        local = replace(local, lower=tuple(scope.pick(1, 1, 0) for _ in local.extents))
        bounds = declared_bounds(local.lower, local.extents)
        scope.declarations.append(f"{local.type} :: {local.name}{bounds}")
        steps.append(initialise(scope, local))
        scope.variables.append(local)
    return steps


def _publish(scope: Scope, name: str, arity: int) -> str:
    """Puts the function behind a defined operator or a generic name, and returns its call."""
    if arity <= 2 and scope.chance(0.7):
        alias = "op" + "".join(chr(ord("a") + int(digit)) for digit in name[1:])
        generic = f"operator(.{alias}.)"
        template = f"(.{alias}. {{0:9}})" if arity == 1 else f"({{0:9}} .{alias}. {{1:9}})"
    else:
        generic = alias = scope.new_name("g")
        template = f"{alias}({slots(arity)})"
    scope.define(alias, module=f"interface {generic}\nmodule procedure {name}\nend interface")
    return template


def inner_scope(scope: Scope, is_pure: bool, internal: bool = False) -> Scope:
    return Scope(
        scope.draft,
        variables=list(scope.draft.globals),
        repeats=True,
        call_depth=scope.call_depth + 1,
        sees_locals=internal,
        declarations=[],
        in_pure_procedure=is_pure,
    )


def _numeric_bound(variable: Variable) -> float:
    return variable.storage.bound if variable.type.numeric else 0


def new_local(scope: Scope, type_: Type, extents: Shape, bound: float | None = None) -> Variable:
    if type_.derived:
        bound = COMPONENT_BOUND
    elif bound is None:
        bound = min(scope.capacity(type_), scope.pick(1000, 30_000, 10**6))
    name = scope.new_name("t")
    storage = Storage(name, type_, None, bound, bound_is_fixed=True)
    return Variable(name, type_, (1,) * len(extents), extents, storage, "procedure")


def new_dummy(scope: Scope, type_: Type, extents: Shape) -> Variable:
    dummy = new_local(scope, type_, extents, min(scope.capacity(type_), 1000))
    dummy = replace(dummy, lower=tuple(scope.pick(1, 1, 0) for _ in extents))
    dummy.storage.writable = False
    bounds = declared_bounds(dummy.lower, extents)
    if extents and scope.chance(0.6):
        bounds = assumed_bounds(dummy.lower)
    scope.declarations.append(f"{type_}, intent(in) :: {dummy.name}{bounds}")
    scope.variables.append(dummy)
    return dummy


def offering(scope: Scope, dummies: Sequence[Variable]) -> Scope:
    values = []
    for dummy in dummies:
        if dummy.extents:
            continue
        for component, type_ in {"": dummy.type, **COMPONENTS.get(dummy.type, {})}.items():
            bound = dummy.storage.bound if type_.numeric else 0
            value = Node(dummy.name + component, (), type_, (), bound, is_real_data=type_.floating)
            values.append(value)
    return replace(scope, values=tuple(values))


def initialise(scope: Scope, variable: Variable) -> Node:
    value = scope.unfoldable(variable.type, variable.extents, 1, variable.storage.bound)
    return code(f"{variable.name} = {{0}}", value)


def procedure_text(scope: Scope, header: str, start: list[Node], results: list[Variable]) -> Node:
    outputs = [*results, *results]
    for _ in range(scope.pick(0, 1, 1)):
        extents = scope.pick((), (), (), (3,), (4,), (2, 3))
        local = new_local(scope, scope.pick(results[0].type, scope.some_type()), extents)
        scope.declarations.append(
            f"{local.type} :: {local.name}{declared_bounds(local.lower, extents)}"
        )
        start.append(initialise(scope, local))
        scope.variables.append(local)
        outputs.append(local)
    body = Body(scope, tuple(outputs))
    statements = [_statement(body, 2 if scope.call_depth == 1 else 1)]
    if scope.chance(0.6):
        statements.append(_statement(body, 0))
    lines = [header, *scope.declarations, slots(len(start) + 1, separator="\n")]
    return code("\n".join(lines), *start, block(statements))


def _statements(body: Body, nesting: int) -> Node:
    statements = [_statement(body, nesting)]
    if body.scope.chance(0.7 if body.loops else 0.25):
        statements.insert(body.scope.pick(0, 1), _jump(body))
    return block(statements)


def _statement(body: Body, nesting: int) -> Node:
    weights = {_assignment: 4, _guarded_division: 0.6, _guarded_subscript: 0.6}
    if nesting > 0:
        weights |= {_branch: 3 * nesting, _select: nesting, _count: 2 * nesting, _repeat: nesting}
    return body.scope.weighted(weights)(body, nesting - 1)


def _condition(body: Body) -> Node:
    scope = body.scope
    ordered = [value for value in scope.values if value.type.base in ("integer", "real")]
    if ordered and scope.chance(0.5):  # one that is sure to split the lanes
        value = scope.pick(*ordered)
        template = f"{{0}} {scope.pick('<', '>')} {{1:5}}"
        return Node(template, (value, scope.operand(value.type, (), 0)), LOGICAL, (), 0, COMPARISON)
    return scope.expression(LOGICAL, (), 1)


def _assignment(body: Body, _: int) -> Node:
    scope = body.scope
    output = scope.pick(*body.outputs)
    type_, place, shape = output.type, code(output.name), output.extents
    if type_.derived and scope.chance(0.6):
        component, type_ = scope.pick(*COMPONENTS[type_].items())
        place = code(output.name + component)
    elif shape and all(shape) and scope.chance(0.5):
        subscripts = ", ".join(f"modulo({{0}}, {extent}) + 1" for extent in shape)
        place, shape = code(f"{output.name}({subscripts})", scope.expression(INTEGER, (), 0)), ()
    value = scope.unfoldable(type_, shape, scope.pick(1, 2), output.storage.bound)
    if shape and scope.chance(0.25):
        return code("where ({2}) {0} = {1}", place, value, scope.expression(LOGICAL, shape, 1))
    return code("{0} = {1}", place, value)


def _guarded_division(body: Body, nesting: int) -> Node:
    scope = body.scope
    output = scope.pick(*body.outputs)
    if not output.type.numeric:
        return _assignment(body, nesting)
    type_ = output.type if output.type.base == "integer" else INTEGER
    dividend = scope.expression(type_, (), 0, max(output.storage.bound, 1))
    divisor = f"mod({{1}}, {type_.literal(4)})"
    quotient = scope.pick(f"{{0:7}} / {divisor}", f"mod({{0}}, {divisor})")
    template = f"if ({divisor} /= 0) {output.name} = {quotient}"
    return code(template, dividend, scope.expression(type_, (), 0))


def _guarded_subscript(body: Body, nesting: int) -> Node:
    """Where the guard fails, the subscript is far enough outside the table to crash."""
    scope = body.scope
    output = scope.pick(*body.outputs)
    table = new_variable(scope, output.type, (scope.pick(3, 8, 40),))
    low, high = table.lower[0], table.lower[0] + table.extents[0] - 1
    element = Node(f"{table.name}({{0}})", (code("@"),), output.type, (), _numeric_bound(table))
    subscript = f"merge(mod({{0}}, {high + 3}), 1000000 * mod({{0}}, 1000), {{0:5}} > -2)"
    value = scope.fitted(element, output.storage.bound).text.replace("@", "{index}")
    index = scope.new_index(low, high).name
    template = (
        f"{index} = {subscript}\n"
        f"if ({index} >= {low} .and. {index} <= {high}) {output.name} = {value.format(index=index)}"
    )
    return code(template, scope.expression(INTEGER, (), 0))


def _jump(body: Body) -> Node:
    jumps = ["return"]
    if body.loops:
        outer = body.loops[0]
        jumps += ["exit", "exit", "cycle", f"exit {outer}", f"cycle {outer}"]
    return code(f"if ({{0}}) {body.scope.pick(*jumps)}", _condition(body))


def _branch(body: Body, nesting: int) -> Node:
    parts = [code("if ({0}) then\n{1}", _condition(body), _statements(body, nesting))]
    if body.scope.chance(0.25):
        parts.append(code("else if ({0}) then\n{1}", _condition(body), _statements(body, 0)))
    if body.scope.chance(0.5):
        parts.append(code("else\n{0}", _statements(body, 0)))
    return code("{0}\n{1}\nend if", parts[0], block(parts[1:]))


def _select(body: Body, nesting: int) -> Node:
    scope = body.scope
    selector = scope.expression(scope.type_of("integer"), (), 1, 9)
    cases = (
        code(f"{case}\n{{0}}", _statements(body, 0))
        for case in scope.random.sample(_CASES, scope.pick(2, 3))
    )
    return code("select case ({0})\n{1}\nend select", selector, block(cases))


def _count(body: Body, nesting: int) -> Node:
    scope = body.scope
    index, name = scope.new_index(0, 5), scope.new_name("loop")
    control = scope.pick("1, 3", "1, mod({1}, 6)", "modulo({1}, 6), 0, -1", "modulo({1}, 3), 5, 2")
    limit = (scope.expression(INTEGER, (), 0),) if "{1}" in control else ()
    inner = Body(scope.with_indices(index), body.outputs, (*body.loops, name))
    template = f"{name}: do {index.name} = {control}\n{{0}}\nend do {name}"
    return code(template, _statements(inner, nesting), *limit)


def _repeat(body: Body, nesting: int) -> Node:
    scope = body.scope
    index, name = scope.new_index(1, 5), scope.new_name("loop")
    inner = Body(scope.with_indices(index), body.outputs, (*body.loops, name))
    head = scope.pick(
        f"do while ({index.name} < 5 .and. {{0:3}})",
        f"do\nif ({index.name} >= 5 .or. {{0:2}}) exit",
    )
    template = (
        f"{index.name} = 0\n{name}: {head}\n{index.name} = {index.name} + 1\n{{1}}\nend do {name}"
    )
    return code(template, _condition(body), _statements(inner, nesting))
