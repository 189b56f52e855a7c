"""The values that a subscript takes, as far as the host can tell before its loops run."""

from __future__ import annotations

from esharp.ir import make
from esharp.ir.entities import INDEX
from esharp.ir.expressions import Expr, Intrinsic
from esharp.ir.indices import Index, extreme_of, index
from esharp.ir.walk import children
from esharp.preconditions.ahead import Ahead
from esharp.preconditions.touches import Context
from esharp.records import frozen

_MOST_SUBSTITUTIONS = 40


@frozen
class Line:
    """A subscript that is `origin` on the first trip, and moves evenly with each index."""

    origin: Index
    strides: dict[Expr, Index]  # for each trip of an index that it depends on


def trips(counter: Expr, context: Context, ahead: Ahead) -> Index | None:
    """How many values an index takes, if that is the same each time. It may be negative."""
    each = context.counters[counter]
    if each.step.constant not in (1, -1):
        return None
    count = (each.last - each.first) * each.step + 1
    return count if _is_known(count, ahead) else None


def line_of(subscript: Index, context: Context, ahead: Ahead) -> Line | None:
    strides: dict[Expr, Index] = {}
    for counter, values in reversed(list(context.counters.items())):
        if (found := subscript.split(counter)) is None:
            return None
        multiple, rest = found
        if multiple.terms:
            if not _is_known(multiple, ahead) or trips(counter, context, ahead) is None:
                return None
            strides[counter] = multiple * values.step
            subscript = rest + multiple * values.first
    return Line(subscript, strides) if _is_known(subscript, ahead) else None


def bound_of(subscript: Index, sign: int, context: Context, ahead: Ahead) -> Index | None:
    """What the subscript never exceeds; or with a `sign` of -1, never falls below."""
    # Where a fact is at least 0, to add it can only move the subscript towards its bound.
    moved = (subscript + fact * sign for fact in context.facts)
    bounds = [each for each in moved if _is_known(each, ahead)]
    bounds += filter(None, [_extreme(subscript, sign, context, ahead)])
    return extreme_of(bounds, -sign) if bounds else None


def _extreme(value: Index, sign: int, context: Context, ahead: Ahead) -> Index | None:
    """Replaces what moves by one end of its range, from the innermost loop outwards."""
    order = list(context.counters)
    for _ in range(_MOST_SUBSTITUTIONS):
        moving = [each for each in value.factors() if not ahead.knows(each)]
        if not moving:
            return value
        factor = max(moving, key=lambda x: order.index(x) if x in order else len(order))
        found = value.split(factor)
        if found is None or not _is_known(found[0], ahead):
            return None
        multiple, rest = found
        if multiple.constant is not None:
            end = _end(factor, sign if multiple.constant > 0 else -sign, context, ahead)
            if end is None:
                return None
            value = rest + multiple * end
            continue
        ends = [_extreme(index(factor), each, context, ahead) for each in (-1, 1)]
        if None in ends:
            return None
        value = rest + extreme_of([multiple * each for each in ends if each], sign)
    return None


def _end(factor: Expr, sign: int, context: Context, ahead: Ahead) -> Index | None:
    if counter := context.counters.get(factor):
        if not counter.step.constant:
            return None
        return counter.last if counter.step.constant * sign > 0 else counter.first
    if not isinstance(factor, Intrinsic):
        return None
    first, *others = children(factor)
    if factor.name == ("min" if sign > 0 else "max"):
        return index(first)
    if factor.name in ("wrap", "remainder", "quotient") and sign < 0:
        return index(0)
    if factor.name in ("wrap", "remainder"):
        return index(others[0]) - 1
    if factor.name == "quotient" and ahead.knows(others[0]):
        if most := _extreme(index(first), 1, context, ahead):
            divisor = make.intrinsic("max", INDEX, index(others[0]).expr(), make.ONE)
            ahead.evaluates(quotient := make.binary("/", most.expr(), divisor))
            return index(quotient)
    return None


def _is_known(value: Index, ahead: Ahead) -> bool:
    return all(map(ahead.knows, value.factors()))
