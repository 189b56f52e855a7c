"""Weighs the part of a loop that keeps its order against the whole, in rough cycles for a trip."""

from __future__ import annotations

from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Category
from esharp.ir.expressions import Binary, Call, Designator, Expr, Intrinsic
from esharp.ir.indices import index, trip_count
from esharp.ir.loops import Accumulate, Body, Fold, Loop, Repeat, Step, Store
from esharp.ir.queries import MATHEMATICAL, is_inquiry, scalar_symbol
from esharp.ir.walk import all_expressions, bodies, children, own_expressions

_UNKNOWN_TRIPS = 32
_OWN_LOAD = 0.5  # of a table or a private array, which is surely in the cache
_WAITING, _ADDITION = 2, 4  # how much longer a recurrence takes than its work; the time of a sum
_SLOW = {"/": 5, "**": 2, "sqrt": 6, "mod": 6, "modulo": 8, "narrow": 0, "int": 0}
_SLOW |= dict.fromkeys(MATHEMATICAL, 25)


def work_of(body: Body) -> float:
    return sum(_own_work(x) + _trips(x) * sum(map(work_of, bodies(x))) for x in body)


def time_in_order(part: Body) -> float:
    """Of a lead or a trail. While a recurrence waits, the user's loop does other work for free."""
    return sum(_time(each.body) for each in part if isinstance(each, Loop))


def _time(body: Body) -> float:
    total = 0.0
    for step in body:
        waits = isinstance(step, Store) and not _is_scattered(step.target)
        total += _own_work(step) * (_WAITING if waits else 1)
        total += _trips(step) * sum(map(_time, bodies(step)))
    return max(total, _ADDITION) if any(isinstance(x, Accumulate) for x in body) else total


def _is_scattered(place: Designator) -> bool:
    """Whether it may be another element in each row, which need not wait for the last."""
    return len(children(place)) > 1 or has_gather(place)


def has_gather(place: Designator) -> bool:
    subscripts = (x for each in children(place) if not each.rank for x in index(each).factors())
    return any(isinstance(each, Designator) and children(each) for each in subscripts)


def _own_work(step: Step) -> float:
    return isinstance(step, Accumulate) + sum(map(_cycles, own_expressions(step)))


def _cycles(expr: Expr) -> float:
    if is_inquiry(expr):
        return 0
    if isinstance(expr, Designator):
        factors = (x for each in children(expr) if not each.rank for x in index(each).factors())
        load = _OWN_LOAD if expr.root.has(Attribute.GENERATED) else 1
        return load * bool(children(expr)) + sum(map(_cycles, factors))
    own = 25 * isinstance(expr, Call)
    if isinstance(expr, Binary):
        is_power = expr.operator == "**" and integer_value(expr.right) is None
        own = 40 if is_power else _SLOW.get(expr.operator, 1)
    elif isinstance(expr, Intrinsic):
        own = _SLOW.get(expr.name, 1)
    return own + sum(map(_cycles, children(expr)))


def _trips(step: Step) -> int:
    if isinstance(step, Loop):
        known = index(trip_count(step.start, step.stop, step.step)).constant
        return _UNKNOWN_TRIPS if known is None else min(known, _UNKNOWN_TRIPS)
    return _UNKNOWN_TRIPS if isinstance(step, Repeat) else 1


def sums_in(loop: Loop) -> list[Accumulate]:
    """Its steps, if each only adds the next real of a table to a total of its own.

    The runtime adds such a run of terms in order faster than a loop can.
    """
    sums = [x for x in loop.body if isinstance(x, Accumulate) and x.in_order and x.fold is Fold.SUM]
    types = {each.symbol.type for each in sums}
    if len({each.symbol for each in sums}) < len(loop.body) or len(types) != 1:
        return []
    tables = (x.value for x in sums if isinstance(x.value, Designator) and x.value.root.rank)
    along = [
        x for x in tables if len(x.parts) == 1 and scalar_symbol(children(x)[0]) is loop.variable
    ]
    return sums if types.pop().category is Category.REAL and len(along) == len(sums) else []


def is_streamed_sum(middle: Body, trail: Body) -> bool:
    """Whether it only adds up terms that lanes compute from neighbouring elements."""
    places = (each for each in all_expressions(middle) if isinstance(each, Designator))
    loops = [each for each in trail if isinstance(each, Loop)]
    return bool(loops and sums_in(loops[0])) and not any(map(has_gather, places))
