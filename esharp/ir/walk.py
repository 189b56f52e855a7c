"""Visits and rebuilds expressions and lowered steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import replace
from itertools import chain, islice

from esharp.ir.entities import LOGICAL, Attribute, Symbol
from esharp.ir.expressions import (
    ArrayConstructor,
    Binary,
    Call,
    Designator,
    Expr,
    ImpliedDo,
    Intrinsic,
    Literal,
    Part,
    StructureConstructor,
    Triplet,
    Unary,
)
from esharp.ir.loops import (
    Accumulate,
    Body,
    Declare,
    Finish,
    Invoke,
    Let,
    Loop,
    MatrixProduct,
    Measure,
    MeasureHidden,
    ParallelLoop,
    Point,
    Reallocate,
    Region,
    Repeat,
    Require,
    Resume,
    RunningSum,
    Step,
    Store,
    When,
)
from esharp.ir.make import ONE, loop_nest, variable
from esharp.records import remembered

Rewrite = Callable[[Expr], Expr]
_WITH_ONE_BODY = Loop, Repeat, Region, ParallelLoop
_WITH_BODIES = When, *_WITH_ONE_BODY
_WITH_A_SYMBOL = Let, Declare, Measure, MeasureHidden


def children(expr: Expr) -> list[Expr]:
    if type(expr) is Binary:
        return [expr.left, expr.right]
    return [] if type(expr) is Literal else _last_child_first(expr)[::-1]


@remembered
def _last_child_first(expr: Expr) -> list[Expr]:
    return _children(expr)[::-1]


def _children(expr: Expr) -> list[Expr]:
    if isinstance(expr, Designator):
        if len(expr.parts) == 1 and not expr.parts[0].subscripts and not expr.substring:
            return []
        subscripts = [each for part in expr.parts for each in part.subscripts or ()]
        if expr.substring:
            subscripts.append(expr.substring)
        return [each for subscript in subscripts for each in _bounds(subscript)]
    if isinstance(expr, Unary):
        return [expr.operand]
    if isinstance(expr, Intrinsic):
        return [each for each in expr.arguments if each is not None]
    if isinstance(expr, Call):
        return [each for each in (*expr.arguments, expr.holder) if each is not None]
    if isinstance(expr, StructureConstructor):
        return [each for each in expr.values if each is not None]
    if isinstance(expr, ArrayConstructor):
        return list(item_expressions(expr.items))
    return []


def _bounds(subscript: Expr | Triplet) -> list[Expr]:
    if isinstance(subscript, Expr):
        return [subscript]
    return [each for each in (subscript.lower, subscript.upper, subscript.stride) if each]


def item_expressions(items: Iterable[Expr | ImpliedDo]) -> Iterator[Expr]:
    for item in items:
        if isinstance(item, Expr):
            yield item
        else:
            yield from (each for each in (item.start, item.stop, item.step) if each)
            yield from item_expressions(item.items)


def descendants(*roots: Expr) -> Iterator[Expr]:
    """The roots and all within them, parents first and from left to right."""
    pending = list(reversed(roots))
    while pending:
        expr = pending.pop()
        yield expr
        if type(expr) is Binary:
            pending += expr.right, expr.left
        elif type(expr) is not Literal:
            pending += _last_child_first(expr)


def has_at_most(expr: Expr, nodes: int) -> bool:
    return next(islice(descendants(expr), nodes, None), None) is None


def symbols_in(*roots: Expr) -> set[Symbol]:
    return set(_symbols_of(roots[0])) if len(roots) == 1 else set().union(*map(_symbols_of, roots))


@remembered
def _symbols_of(expr: Expr) -> frozenset[Symbol]:
    return frozenset([each.root for each in descendants(expr) if type(each) is Designator])


def names_any(symbols: Set[Symbol], *roots: Expr) -> bool:
    return not all(map(symbols.isdisjoint, map(_symbols_of, roots)))


def with_children(expr: Expr, rewrite: Rewrite) -> Expr:
    """A copy of `expr` with `rewrite` applied to each child."""
    if type(expr) is Binary:  # `replace` is slow
        left, right = rewrite(expr.left), rewrite(expr.right)
        return Binary(expr.type, expr.rank, expr.operator, left, right, span=expr.span)
    if type(expr) is Literal:
        return expr
    if type(expr) is Designator and not _last_child_first(expr):
        return Designator(expr.type, expr.rank, expr.parts, expr.substring, span=expr.span)

    def optional(child: Expr | None) -> Expr | None:
        return None if child is None else rewrite(child)

    def triplet(old: Triplet) -> Triplet:
        return Triplet(optional(old.lower), optional(old.upper), optional(old.stride))

    def part(old: Part) -> Part:
        if old.subscripts is None:
            return old
        new = (triplet(s) if isinstance(s, Triplet) else rewrite(s) for s in old.subscripts)
        return Part(old.symbol, tuple(new), old.spelling)

    def item(old: Expr | ImpliedDo) -> Expr | ImpliedDo:
        if isinstance(old, Expr):
            return rewrite(old)
        bounds = rewrite(old.start), rewrite(old.stop), optional(old.step)
        return ImpliedDo(old.variable, *bounds, tuple(map(item, old.items)))

    if isinstance(expr, Designator):
        parts, substring = tuple(map(part, expr.parts)), expr.substring and triplet(expr.substring)
        return Designator(expr.type, expr.rank, parts, substring, span=expr.span)
    if isinstance(expr, Unary):
        return Unary(expr.type, expr.rank, expr.operator, rewrite(expr.operand), span=expr.span)
    if isinstance(expr, Intrinsic):
        arguments = tuple(map(optional, expr.arguments))
        return Intrinsic(expr.type, expr.rank, expr.name, arguments, span=expr.span)
    if isinstance(expr, Call):
        arguments = tuple(map(optional, expr.arguments))
        return replace(expr, arguments=arguments, holder=optional(expr.holder))
    if isinstance(expr, StructureConstructor):
        return replace(expr, values=tuple(map(optional, expr.values)))
    if isinstance(expr, ArrayConstructor):
        return replace(expr, items=tuple(map(item, expr.items)))
    return expr


def replaced(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """With values in the place of some of the expressions within it."""
    return values.get(expr) or with_children(expr, lambda each: replaced(each, values))


def bodies(step: Step) -> tuple[Body, ...]:
    if isinstance(step, When):
        return step.then, step.otherwise
    if isinstance(step, _WITH_ONE_BODY):
        return (step.body,)
    return ()


def with_bodies(step: Step, rewrite: Callable[[Body], Body]) -> Step:
    if isinstance(step, When):
        return replace(step, then=rewrite(step.then), otherwise=rewrite(step.otherwise))
    if isinstance(step, _WITH_ONE_BODY):
        return replace(step, body=rewrite(step.body))
    return step


def as_plain_loops(body: Body) -> Body:
    """With a nest of loops that run in order in place of each parallel loop."""
    steps = (with_bodies(step, as_plain_loops) for step in body)
    nests = (loop_nest(step) if isinstance(step, ParallelLoop) else (step,) for step in steps)
    return tuple(step for nest in nests for step in nest)


def all_steps(body: Iterable[Step]) -> Iterator[Step]:
    """The steps of a body and of the bodies within it, in the order of the text."""
    found = []
    for step in body:
        found.append(step)
        if isinstance(step, _WITH_BODIES):
            found += _steps_within(step)
    return iter(found)


@remembered
def _steps_within(step: Step) -> list[Step]:
    return [each for inner in bodies(step) for each in all_steps(inner)]


def has_loops(body: Iterable[Step]) -> bool:
    return any(isinstance(step, Loop | Repeat) for step in all_steps(body))


def declared_sizes(symbol: Symbol) -> tuple[Expr, ...]:
    """The bounds and the length that a declaration gives."""
    bounds = (bound for each in symbol.dimensions for bound in (each.lower, each.upper))
    return tuple(each for each in (*bounds, symbol.length) if each)


def own_expressions(step: Step) -> tuple[Expr, ...]:
    """The expressions of a step, but for those of its bodies. A target comes first."""
    match step:
        case Store():
            return step.target, step.value
        case Let() | Accumulate():
            return (step.value,)
        case Declare():
            return declared_sizes(step.symbol)
        case Invoke():
            return (step.call,)
        case When() | Require():
            return (step.condition,)
        case Measure():
            places = (step.first, *(last for last, _ in step.axes), *filter(None, [step.last]))
            subscripts = (each for place in places for each in children(place))
            return *step.guards, step.size, *(count for _, count in step.axes), *subscripts
        case Loop():
            return step.start, step.stop, step.step
        case ParallelLoop():
            return step.extents
        case Reallocate():
            return step.target, *step.lowers, *step.extents
        case Point():  # it reads no target
            pointers = filter(None, [step.pointer, step.source])
            return tuple(Intrinsic(LOGICAL, 0, "associated", (each, None)) for each in pointers)
        case MatrixProduct():
            return step.result, step.left, step.right, *step.extents
        case RunningSum():
            return step.counts, step.extent
        case Resume():
            return (step.offset,)
        case Finish():
            return tuple(value for _, value in step.replacements)
    return ()


def all_expressions(body: Iterable[Step]) -> Iterator[Expr]:
    return chain.from_iterable(map(own_nodes, all_steps(body)))


def own_nodes(step: Step) -> Iterable[Expr]:
    """Its own expressions, and all within them."""
    # The bounds of a declared array belong to its symbol, which may yet change.
    return descendants(*own_expressions(step)) if isinstance(step, Declare) else _own_nodes(step)


@remembered
def _own_nodes(step: Step) -> tuple[Expr, ...]:
    return tuple(descendants(*own_expressions(step)))


def rewritten(body: Body, rewrite: Rewrite) -> Body:
    """A kernel's steps, with `rewrite` applied to each of their outermost expressions."""

    def one(step: Step) -> Step:
        step = with_bodies(step, lambda inner: rewritten(inner, rewrite))
        match step:
            case Let() | Accumulate():
                return replace(step, value=rewrite(step.value))
            case Store():
                target = rewrite(step.target)
                assert isinstance(target, Designator)
                return replace(step, target=target, value=rewrite(step.value))
            case Invoke():
                call = rewrite(step.call)
                assert isinstance(call, Call)
                return replace(step, call=call)
            case When():
                return replace(step, condition=rewrite(step.condition))
            case Loop():
                start, stop, stride = map(rewrite, own_expressions(step))
                return replace(step, start=start, stop=stop, step=stride)
        return step

    return tuple(map(one, body))


def replaced_in(body: Body, values: Mapping[Expr, Expr]) -> Body:
    return rewritten(body, lambda each: replaced(each, values))


def with_own_expressions(step: Step, rewrite: Rewrite) -> Step:
    """As `rewritten`, but its bodies stay as they are."""
    inner = iter(bodies(step))
    (bare,) = rewritten((with_bodies(step, lambda _: ()),), rewrite)
    return with_bodies(bare, lambda _: next(inner))


def renamed(body: Body, names: Mapping[Symbol, Symbol]) -> Body:
    """A kernel's steps, with other variables in the place of some."""

    def rename(expr: Expr) -> Expr:
        expr = with_children(expr, rename)
        if isinstance(expr, Designator) and expr.root in names:
            root, *rest = expr.parts
            return replace(expr, parts=(Part(names[root.symbol], root.subscripts), *rest))
        return expr

    def redefine(step: Step) -> Step:
        if isinstance(step, Let | Declare | Accumulate) and step.symbol in names:
            return replace(step, symbol=names[step.symbol])
        return with_bodies(step, lambda inner: tuple(map(redefine, inner)))

    return tuple(map(redefine, rewritten(body, rename)))


def defined_by(step: Step) -> tuple[Symbol, ...]:
    if isinstance(step, _WITH_A_SYMBOL):
        return (step.symbol,)
    if isinstance(step, Loop):
        return (step.variable,)
    return step.indices if isinstance(step, ParallelLoop) else ()


def ranges_of(step: Step) -> list[tuple[Symbol, Expr, Expr, Expr]]:
    """The variable, start, stop and step of each index of a loop."""
    if isinstance(step, ParallelLoop):
        return [(x, ONE, count, ONE) for x, count in zip(step.indices, step.extents, strict=False)]
    return [(step.variable, step.start, step.stop, step.step)] if isinstance(step, Loop) else []


def defined_in(body: Iterable[Step]) -> set[Symbol]:
    return {symbol for step in all_steps(body) for symbol in defined_by(step)}


def outputs_of(call: Call) -> list[Designator]:
    """The arguments that a pure subroutine may change."""
    return [
        actual
        for dummy, actual in zip(call.procedure.dummies, call.arguments, strict=False)
        if isinstance(actual, Designator) and may_change(dummy) and dummy not in call.inputs
    ]


def may_change(dummy: Symbol) -> bool:
    """Whether its declaration lets a subroutine change its argument, or what that points at."""
    is_input = dummy.has(Attribute.INTENT_IN | Attribute.VALUE)
    return not is_input or dummy.has(Attribute.INTENT_OUT | Attribute.POINTER)


def targets_of(step: Step) -> list[Designator]:
    if isinstance(step, Store):
        return [step.target]
    return outputs_of(step.call) if isinstance(step, Invoke) else []


def targets_in(body: Iterable[Step]) -> list[Designator]:
    return [target for step in all_steps(body) for target in targets_of(step)]


def assigned_in(body: Iterable[Step]) -> set[Symbol]:
    return {target.root for target in targets_in(body)}


def sizes_declared_in(body: Iterable[Step]) -> set[Symbol]:
    """The variables in the bounds of its own arrays, which `rewritten` does not reach."""
    declared = (step.symbol for step in all_steps(body) if isinstance(step, Declare))
    return symbols_in(*(size for each in declared for size in declared_sizes(each)))


def changed_by(step: Step) -> list[Designator]:
    """The targets of its stores, and whatever else it gives a value or bounds."""
    match step:
        case Let() | Declare() | Accumulate():
            return [variable(step.symbol)]
        case Reallocate():
            return [step.target]
        case Point():
            return [step.pointer]
        case MatrixProduct():
            return [step.result]
        case RunningSum():
            return [step.counts]
    return targets_of(step)


def accumulated_outside(body: Body) -> list[Accumulate]:
    """One step for each variable that a body folds into and does not define."""
    own = defined_in(body)
    steps = (step for step in all_steps(body) if isinstance(step, Accumulate))
    return list({step.symbol: step for step in steps if step.symbol not in own}.values())
