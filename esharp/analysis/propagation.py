"""Finds the scalars of a loop that are only names for a value, and puts the value in their place.

In this body, `last` stands for `n - 1` and `t` for `b(k, j)`, if nothing stores to `n` and `b`:

    let last = n - 1
    do k = 1, last
      t = b(k, j)
      c(i, j) = c(i, j) + a(i, k) * t

A rewrite of a nest can then see what each bound and each operand depends on.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from esharp.analysis.flow import DefiniteAssignment
from esharp.ir import make
from esharp.ir.entities import Attribute, Symbol
from esharp.ir.expressions import Call, Designator, Expr
from esharp.ir.indices import index
from esharp.ir.loops import Body, Declare, Let, Loop, Step, Store
from esharp.ir.queries import is_inquiry, is_simple_type, scalar_symbol
from esharp.ir.walk import (
    all_steps,
    changed_by,
    children,
    descendants,
    has_at_most,
    rewritten,
    symbols_in,
    with_bodies,
    with_children,
)

_MOST_NODES = 60

Values = Mapping[Symbol, Expr]


def named_values(body: Body, is_steady: Callable[[Designator], bool]) -> dict[Symbol, Expr]:
    """`is_steady`: whether a place outside the body's own variables keeps its value in the body."""
    steps = list(all_steps(body))
    declared = {step.symbol for step in steps if isinstance(step, Declare)}
    counters = {step.variable for step in steps if isinstance(step, Loop)}
    changes = Counter(x.root for s in steps if not isinstance(s, Declare) for x in changed_by(s))
    own = declared | {step.symbol for step in steps if isinstance(step, Let)}
    declared -= DefiniteAssignment(body).read_unset
    values: dict[Symbol, Expr] = {}
    for step in steps:
        symbol = _named_by(step)
        if not symbol or changes[symbol] != 1 or symbol.rank or not is_simple_type(symbol.type):
            continue
        if isinstance(step, Let) or (isinstance(step, Store) and symbol in declared):
            value = make.convert(substituted(step.value, values), symbol.type)
            if not has_at_most(value, _MOST_NODES):
                continue
            if any(isinstance(x, Call) or _is_of(x, own) for x in descendants(value)):
                continue
            if all(each.root in counters or is_steady(each) for each in places_read(value)):
                values[symbol] = value
    return values


def propagated(body: Body, values: Values) -> Body:
    """With the values in place of their names, which it no longer defines."""

    def pruned(steps: Body) -> Body:
        return tuple(with_bodies(each, pruned) for each in steps if _named_by(each) not in values)

    return rewritten(pruned(body), lambda expr: substituted(expr, values))


def substituted(expr: Expr, values: Mapping[Symbol, Expr]) -> Expr:
    """With values in the place of some scalars."""
    if values.keys().isdisjoint(symbols_in(expr)):
        return expr
    if (symbol := scalar_symbol(expr)) is not None:
        return values[symbol]
    return with_children(expr, lambda each: substituted(each, values))


def places_read(*roots: Expr) -> Iterator[Designator]:
    """An inquiry reads nothing of its subject but the subscripts."""
    pending = list(roots)
    while pending:
        expr = pending.pop()
        inner = children(expr)
        if isinstance(expr, Designator):
            yield expr
        elif is_inquiry(expr) and isinstance(inner[0], Designator):
            inner[:1] = children(inner[0])
        pending += inner


def are_neighbours(first: Designator, second: Designator) -> bool:
    """Whether they lie a few elements apart along one axis, and so differ whatever the bounds."""
    if [each.symbol for each in first.parts] != [each.symbol for each in second.parts]:
        return False
    if first.rank or second.rank or any(x.symbol.has(Attribute.POINTER) for x in first.parts[1:]):
        return False
    gaps = [
        (index(a) - b).constant for a, b in zip(children(first), children(second), strict=False)
    ]
    return None not in gaps and sum(map(bool, gaps)) == 1


def _is_of(expr: Expr, variables: set[Symbol]) -> bool:
    return isinstance(expr, Designator) and expr.root in variables


def _named_by(step: Step) -> Symbol | None:
    if isinstance(step, Let | Declare):
        return step.symbol
    return scalar_symbol(step.target) if isinstance(step, Store) else None
