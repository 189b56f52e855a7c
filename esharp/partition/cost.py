"""About how many cycles scalar code takes for a site, as a polynomial in what the host knows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

from esharp.analysis.effects import CallGraph
from esharp.analysis.flow import escaping_leaves
from esharp.analysis.propagation import substituted
from esharp.analysis.uniformity import Uniformity
from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value, is_costly_power
from esharp.ir.entities import Attribute, Category, Symbol
from esharp.ir.expressions import (
    Binary,
    Call,
    Designator,
    Expr,
    Intrinsic,
    Literal,
    Unary,
)
from esharp.ir.indices import Index, at_least_zero, index, product, trip_count, unclamped
from esharp.ir.loops import (
    Body,
    Finish,
    Leave,
    Let,
    Loop,
    MatrixProduct,
    ParallelLoop,
    Repeat,
    Step,
    When,
)
from esharp.ir.queries import (
    INDIRECT,
    MATHEMATICAL,
    is_constant,
    is_inquiry,
    is_named,
    scalar_symbol,
)
from esharp.ir.strings import fixed_length, is_string
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    assigned_in,
    bodies,
    children,
    defined_in,
    descendants,
    has_at_most,
    own_expressions,
    ranges_of,
    symbols_in,
)
from esharp.records import frozen, remembered

# Below this, a kernel does not repay its call, and the user's statement runs inline.
WORTH_A_KERNEL = 4000
UNKNOWN_TRIPS = 32
_GAINED_WITH_EDGES = 2  # cycles an element
_LOST_AT_AN_EDGE = 8  # elements of each row
_FEW_ELEMENTS = 64
_MOST_NODES = 60  # of a count of trips that the host works out
_CHARACTERS_IN_A_CYCLE = 32
_SLOW_INTRINSICS = {"sqrt": 6, "mod": 6, "modulo": 8} | dict.fromkeys(MATHEMATICAL, 25)
_FREE_INTRINSICS = ("narrow", "wrap", "quotient", "remainder", "aimag")


def operation_cycles(expr: Expr) -> int:
    """Of one node, without its operands."""
    cycles = 1
    if isinstance(expr, Binary) and expr.operator == "/":
        cycles = 5
    elif isinstance(expr, Binary) and expr.operator == "**":
        cycles = 40 if is_costly_power(expr) else 2
    elif isinstance(expr, Intrinsic):
        cycles = _SLOW_INTRINSICS.get(expr.name, int(expr.name not in _FREE_INTRINSICS))
    elif isinstance(expr, Literal | Unary) or scalar_symbol(expr):
        cycles = 0
    elif is_string(expr):
        cycles += (fixed_length(expr) or 0) // _CHARACTERS_IN_A_CYCLE
    return cycles * (3 if expr.type.category is Category.COMPLEX else 1)


def operations(*roots: Expr) -> list[Expr]:
    """The nodes that cost something in each trip: not constants, bounds or plain subscripts."""
    return [each for root in reversed(roots) for each in _operations_in(root)]


def operation_count(body: Body) -> int:
    return len(operations_of(body))


def operations_of(body: Body) -> list[Expr]:
    return operations(*(each for step in all_steps(body) for each in own_expressions(step)))


@remembered
def _operations_in(root: Expr) -> list[Expr]:
    found, pending = [], [root]
    while pending:
        expr = pending.pop()
        if is_inquiry(expr) or (not isinstance(expr, Binary) and is_constant(expr)):
            continue
        found.append(expr)
        if isinstance(expr, Designator):
            scalars = (each for each in children(expr) if not each.rank)
            pending += (factor for each in scalars for factor in index(each).factors())
        else:
            pending += children(expr)
    return found


def is_uneven(loop: ParallelLoop) -> bool:
    """Whether the cost of an element may depend on the data, or on its place."""
    loops = [step for step in all_steps(loop.body) if isinstance(step, Loop | Repeat)]
    if any(isinstance(each, Repeat) or escaping_leaves(each.body) for each in loops):
        return True
    branches = (x for x in all_steps(loop.body) if isinstance(x, When) and not x.is_rare)
    # A branch decides whether a loop runs if it holds one, or may return ahead of it.
    telling = (Loop, Leave) if loops else (Loop,)
    deciding = [
        *loops,
        *(x for x in branches if any(isinstance(s, telling) for s in all_steps([x]))),
    ]
    roots = [each for step in deciding for each in own_expressions(step)]
    return bool(roots) and any(Uniformity(loop.body, x).varies(*roots) for x in loop.indices)


def skims(body: Body) -> bool:
    """Whether a site takes more than a few elements of an array that may be large.

    As a boundary condition does. It costs less to launch than to fetch them from a GPU.
    """
    loops = [step for step in all_steps(body) if isinstance(step, ParallelLoop)]
    if all((product(each.extents).constant or 0) <= _FEW_ELEMENTS for each in loops):
        return False
    places = (each for each in all_expressions(loops) if isinstance(each, Designator))
    arrays = {part.symbol for each in places for part in each.parts if part.symbol.rank}
    shapes = (constant_shape(make.variable(each)) for each in arrays)
    return any(each is None or math.prod(each) >= WORTH_A_KERNEL for each in shapes)


@frozen
class Costs:
    graph: CallGraph
    host_can_name: Callable[[Symbol], bool]

    def of_element(self, loop: ParallelLoop) -> Index:
        """On average. So an inner loop whose bounds follow a counter has half its most trips."""
        cycles = self.of_steps(loop.body, loop)
        return index(1) if cycles.constant == 0 else cycles

    def of_steps(self, steps: Body, loop: ParallelLoop) -> Index:
        """Some of the body of this loop, for one element."""
        has_loops = any(isinstance(each, Loop) for each in all_steps(steps))
        return self._of_body(steps, defined_in([loop]), _usual_values(loop) if has_loops else {})

    def _of_body(self, body: Body, own: set[Symbol], usual: dict[Symbol, Expr]) -> Index:
        total = index(0)
        for step in body:
            total += sum(map(self._of_operation, operations(*own_expressions(step))))
            for inner in bodies(step):
                total += self._of_body(inner, own, usual) * self._trips(step, own, usual)
        return total if len(total.terms) <= 8 else total.with_factors(_guess)

    def _of_operation(self, expr: Expr) -> int:
        if isinstance(expr, Call):
            counts = self.graph.may_be_in_a_loop(expr.procedure)
            return 5 + counts * self.graph.effects(expr.procedure).operations
        return operation_cycles(expr) * (UNKNOWN_TRIPS if expr.rank else 1)

    def _trips(self, step: Step, own: set[Symbol], usual: dict[Symbol, Expr]) -> Index:
        if not isinstance(step, Loop):
            return index(UNKNOWN_TRIPS if isinstance(step, Repeat) else 1)
        if integer_value(step.step) is None:
            return index(UNKNOWN_TRIPS)
        trips = trip_count(step.start, step.stop, step.step)
        if own.isdisjoint(symbols_in(trips)) and self._are_at_hand(trips, own):
            return index(trips)
        if isinstance(step.stop, Intrinsic) and step.stop.name == "min" and step.start == make.ONE:
            if most := integer_value(step.stop.arguments[1]):
                return index(most)
        trips = at_least_zero(substituted(unclamped(trips), usual))
        if has_at_most(trips, _MOST_NODES) and self._are_at_hand(trips, own):
            return index(trips)
        return index(UNKNOWN_TRIPS)

    def _are_at_hand(self, root: Expr, own: set[Symbol]) -> bool:
        return all(self._is_at_hand(each, own) for each in descendants(root))

    def _is_at_hand(self, expr: Expr, own: set[Symbol]) -> bool:
        """Whether the host can evaluate this node with no risk of a fault."""
        if isinstance(expr, Designator):
            *before, last = expr.parts
            is_direct = not any(part.symbol.has(INDIRECT) or part.symbol.rank for part in before)
            is_direct &= not last.subscripts and (expr.rank > 0 or not last.symbol.has(INDIRECT))
            is_direct &= not expr.root.has(Attribute.OPTIONAL)
            return is_direct and expr.root not in own and is_named(expr, self.host_can_name)
        if isinstance(expr, Binary) and expr.operator == "/":
            return isinstance(expr.right, Literal) and bool(expr.right.value)
        if isinstance(expr, Intrinsic):
            return expr.name in ("size", "lbound", "max", "min", "int", "narrow")
        return not isinstance(expr, Call)

    def of_site(self, body: Body, *, edges: int = 0) -> tuple[Index, bool]:
        """The work that can be told before the site runs, and whether that is all of it.

        Loops that test for the `edges` of sections gain little on an element, whatever they do.
        They cut each row at those edges, and so gain nothing on short rows.
        """
        ahead = partial(substituted, values=_values_known_ahead(body))
        total, is_whole = index(0), True
        for step in _likely_steps(body):
            if isinstance(step, ParallelLoop | MatrixProduct):
                extents = list(map(ahead, step.extents))
                if edges and extents:
                    extents[0] = (index(extents[0]) - _LOST_AT_AN_EDGE * (edges + 1)).expr()
                size = product(extents)
                each = self.of_element(step) if isinstance(step, ParallelLoop) else index(1)
                each = index(_GAINED_WITH_EDGES) if edges else each.with_factors(ahead)
                if _has_generated(*size.factors()):
                    is_whole = False
                else:
                    total += size * each.with_factors(
                        lambda f: _guess(f) if _has_generated(f) else f
                    )
        return total, is_whole


def _usual_values(loop: ParallelLoop) -> dict[Symbol, Expr]:
    """The middle of each counter's range, and what the integers that it names are there."""
    usual: dict[Symbol, Expr] = {}
    for step in all_steps([loop]):
        found = [(x, _middle(start, stop)) for x, start, stop, _ in ranges_of(step)]
        if isinstance(step, Let) and step.symbol.type.category is Category.INTEGER:
            found = [] if step.symbol.rank else [(step.symbol, step.value)]
        for symbol, written in found:
            if has_at_most(value := substituted(written, usual), _MOST_NODES):
                usual[symbol] = make.convert(value, symbol.type)
    return usual


def _middle(start: Expr, stop: Expr) -> Expr:
    total = index(start) + stop
    if total.constant is not None:
        return make.integer(total.constant // 2)
    return make.binary("/", total.expr(), make.integer(2))


def _likely_steps(body: Body) -> Iterator[Step]:
    """Where two branches have loops, they do the same work, and the second is the usual one."""
    for step in body:
        yield step
        inner = bodies(step)
        if isinstance(step, When) and any(isinstance(s, ParallelLoop) for s in step.otherwise):
            inner = (step.otherwise,)
        for each in () if isinstance(step, ParallelLoop) else inner:
            yield from _likely_steps(each)


def _guess(_: Expr) -> Expr:
    return make.integer(UNKNOWN_TRIPS)


def _has_generated(*roots: Expr) -> bool:
    return any(symbol.has(Attribute.GENERATED) for symbol in symbols_in(*roots))


def known_ahead(body: Body, expr: Expr) -> Expr:
    """With the values that can be told before a site runs in place of its scalars."""
    return substituted(expr, _values_known_ahead(body))


def _values_known_ahead(body: Body) -> dict[Symbol, Expr]:
    """The scalars that a site finds, with no call, before it stores anything of the user's."""
    known: dict[Symbol, Expr] = {}
    for step in body:
        if isinstance(step, Finish) or not all(
            x.has(Attribute.GENERATED) for x in assigned_in([step])
        ):
            break
        if isinstance(step, Let) and not step.symbol.rank:
            value = substituted(step.value, known)
            if not any(isinstance(each, Call) for each in descendants(value)):
                known[step.symbol] = value
    return known
