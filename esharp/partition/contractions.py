"""Finds the loops in which each operand serves a whole row or a whole column of elements.

    parallel i = 1:m, j = 1:n
      s = 0                                     the opening
      do k = 1, depth
        s = s + (alpha * a(i, k)) * b(k, j)     the core
      c(i, j) = s                               the closing

`alpha * a(i, k)` is the same for every `j`, and `b(k, j)` for every `i`. The core may do anything
with them: a min-plus product, a table of distances and a convolution with several filters have this
form too. `tiling.py` keeps such operands in the cache and in registers.

No trip stores to an operand. Other trips surely read it, and the trips are independent.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

from esharp.analysis.flow import DefiniteAssignment, mentions
from esharp.analysis.overlap import may_meet
from esharp.analysis.propagation import are_neighbours, named_values, places_read, propagated
from esharp.ir import make
from esharp.ir.entities import Attribute, Symbol
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic
from esharp.ir.loops import Accumulate, Body, Declare, Let, Loop, ParallelLoop, Store, When
from esharp.ir.queries import is_constant, is_inquiry, is_plain_scalar, is_simple_type
from esharp.ir.rewrites import coalesce, perfect_nest
from esharp.ir.walk import (
    accumulated_outside,
    all_expressions,
    all_steps,
    changed_by,
    children,
    defined_in,
    own_expressions,
    rewritten,
    symbols_in,
    targets_in,
    with_children,
)
from esharp.partition.cost import operation_cycles, operations_of
from esharp.partition.write_backs import stored_back
from esharp.records import frozen

_MOST_AXES, _MOST_STEPS, _MOST_OPERANDS = 6, 80, 8
_MOST_CYCLES = 16  # a core that takes longer does not wait for its operands
_PLAIN_STEPS = (Let, Declare, Store, Accumulate, When, Loop)


@frozen
class Contraction:
    row: Symbol  # the index that will have the lanes
    column: Symbol
    variables: tuple[Symbol, ...]  # an element's own scalars
    opening: Body
    terms: Loop  # it counts from 1; its body defines the counters that the operands use
    core: Body  # it uses only variables, and the names of operands
    closing: Body
    of_rows: dict[Symbol, Expr]  # the operands that do not depend on the column, by name
    of_columns: dict[Symbol, Expr]


def contraction_in(loop: ParallelLoop) -> Contraction | None:
    steps = list(all_steps(loop.body))
    if not 1 < len(loop.indices) <= _MOST_AXES or len(steps) > _MOST_STEPS:
        return None
    if sum(isinstance(each, Loop) for each in loop.body) != 1 or accumulated_outside(loop.body):
        return None
    if not all(isinstance(each, _PLAIN_STEPS) for each in steps):
        return None
    if any(each.rank or not is_simple_type(each.type) for each in defined_in(loop.body)):
        return None
    # Lanes should go down the columns of the result.
    first = symbols_in(*(x for each in targets_in(loop.body) for x in children(each)[:1]))
    pairs = permutations(sorted(loop.indices, key=lambda each: each not in first), 2)
    return next(filter(None, (_along(loop.body, *pair) for pair in pairs)), None)


def _along(body: Body, row: Symbol, column: Symbol) -> Contraction | None:
    stored = targets_in(body)

    def is_steady(place: Designator) -> bool:
        """One that has both indices may be the same element as a target of another name."""
        is_stored = any(may_meet(each, place) for each in stored)
        return not is_stored and not {row, column} <= symbols_in(place)

    body = propagated(body, named_values(body, is_steady))
    variables = [each.symbol for each in body if isinstance(each, Let | Declare)]
    body = tuple(
        Store(make.variable(each.symbol), each.value) if isinstance(each, Let) else each
        for each in body
        if not isinstance(each, Declare)
    )
    at, outer = next((n, each) for n, each in enumerate(body) if isinstance(each, Loop))
    opening, nest, closing = body[:at], perfect_nest(outer), body[at + 1 :]
    core = nest[-1].body
    if any(isinstance(each, Loop) for each in all_steps((*opening, *core, *closing))):
        return None
    bounds = symbols_in(*(each for loop in nest for each in own_expressions(loop)))
    if bounds & {row, column, *variables, *(each.variable for each in nest)}:
        return None
    terms = coalesce([*nest[:-1], replace(nest[-1], body=())])

    if (held := _held_elements(core, {*variables, *defined_in(core)}, outer)) is None:
        return None
    if held:  # with no term, the user's loop does not touch them
        has_terms = make.compare(terms.stop, ">", make.ZERO)
        opening += (When(has_terms, tuple(Store(x, place) for place, x in held.items())),)
        stores = tuple(stored_back(place, x, core) for place, x in held.items())
        closing = (When(has_terms, stores), *closing)
        variables += (each.root for each in held.values())
        core = rewritten(core, lambda expr: _swapped(expr, held))

    operands = _Operands(core, {*variables, *defined_in(core)}, row, column)
    core = rewritten(core, operands.named)
    nodes = operations_of(core)
    if not operands.are_whole or sum(map(operation_cycles, nodes)) > _MOST_CYCLES:
        return None
    of_rows = {name: x for x, name in operands.names.items() if row in symbols_in(x)}
    of_columns = {name: x for x, name in operands.names.items() if name not in of_rows}
    if len(operands.names) > _MOST_OPERANDS or not of_rows:
        return None
    if column not in symbols_in(*of_columns.values()):
        return None
    parts = opening, terms, core, closing
    return Contraction(row, column, tuple(variables), *parts, of_rows, of_columns)


def carried_variables(found: Contraction) -> list[Symbol]:
    """Those that pass a value from one term to the next, or into or out of the loop of terms."""
    read = DefiniteAssignment(found.core).read_unset | DefiniteAssignment(found.closing).read_unset
    return [each for each in found.variables if each in read]


def variables_used(found: Contraction, body: Body) -> list[Symbol]:
    used = set().union(*map(mentions, all_steps(body)))
    return [each for each in found.variables if each in used]


def variables_set(body: Body) -> set[Symbol]:
    return {place.root for step in all_steps(body) for place in changed_by(step)}


def _held_elements(core: Body, own: set[Symbol], nest: Loop) -> dict[Designator, Designator] | None:
    """A variable for each element that the core stores to. None if one cannot stay in it."""
    places = list(dict.fromkeys(each for each in targets_in(core) if each.root not in own))
    certain, changing = _certain(core), own | defined_in([nest])
    for place in places:
        if place not in certain or changing & symbols_in(place) or not is_simple_type(place.type):
            return None
    for first, second in permutations(places, 2):
        if may_meet(first, second) and not are_neighbours(first, second):
            return None
    return {x: make.variable(make.generated(x.parts[-1].symbol.name, x.type)) for x in places}


def _swapped(expr: Expr, held: dict[Designator, Designator]) -> Expr:
    if isinstance(expr, Designator) and expr in held:
        return held[expr]
    return with_children(expr, lambda each: _swapped(each, held))


def _certain(core: Body) -> set[Expr]:
    """What each term surely evaluates."""

    def within(expr: Expr) -> Iterator[Expr]:
        yield expr
        inner = children(expr)
        if isinstance(expr, Intrinsic) and expr.name == "merge":
            inner = inner[2:]
        elif isinstance(expr, Binary) and expr.operator in (".and.", ".or."):
            inner = inner[:1]
        for each in inner:
            yield from within(each)

    return {x for step in core for root in own_expressions(step) for x in within(root)}


class _Operands:
    """Names the largest parts of the core that depend on the row or on the column, but not both."""

    def __init__(self, core: Body, own: set[Symbol], row: Symbol, column: Symbol) -> None:
        self._own, self._axes, self._certain = own, {row, column}, _certain(core)
        self.names: dict[Expr, Symbol] = {}
        # Whether the core is left with nothing else to read from memory.
        self.are_whole = all(is_simple_type(x.type) or x.rank for x in all_expressions(core))

    def named(self, expr: Expr) -> Expr:
        symbols = symbols_in(expr)
        if is_constant(expr) or (isinstance(expr, Designator) and expr.root in self._own):
            return expr
        is_free = not symbols & self._own and not self._axes <= symbols
        if is_plain_scalar(expr) and not any(each.has(Attribute.GENERATED) for each in symbols):
            return expr  # the host passes its value
        if is_free and expr in self._certain:
            if expr not in self.names:
                arrays = (x.parts[-1].symbol.name for x in places_read(expr) if children(x))
                self.names[expr] = make.generated(next(arrays, "operand"), expr.type)
            return make.variable(self.names[expr])
        if isinstance(expr, Designator) or is_inquiry(expr):
            self.are_whole = False
            return expr
        return with_children(expr, self.named)
