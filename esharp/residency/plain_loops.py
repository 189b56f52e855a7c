"""Under --distribute, finds where the user's own text may run with no call of the runtime inside.

A DO loop or a call does that while all its sites are small: see `partition/small_loops.py`. All
that it might touch must come to rank 0 first, so its arrays must be small too, or the loop long.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from esharp.analysis.facts import Facts
from esharp.ir import make
from esharp.ir.constants import constant_shape
from esharp.ir.entities import INDEX, Attribute, Scope, Shape, Symbol
from esharp.ir.expressions import Call, Designator, Expr
from esharp.ir.indices import extent, index, product, trip_count
from esharp.ir.queries import INDIRECT, is_plain_scalar
from esharp.ir.statement_walk import all_statements, expressions_in, procedure_scopes
from esharp.ir.statements import Assignment, CallStatement, Do, Jump, Statement
from esharp.ir.walk import descendants
from esharp.partition.plans import Plans
from esharp.partition.skimming import LARGE_ARRAY
from esharp.partition.small_calls import SmallCalls, guards_of
from esharp.records import frozen
from esharp.residency.statements import of_statements
from esharp.residency.touches import Tracking
from esharp.residency.uses import Action, Use

_ELEMENTS_A_TRIP = 1024  # that a loop may fetch, rather than ask in each trip


def _calls_in(statement: Statement) -> list[Call]:
    return [x for x in descendants(*expressions_in([statement])) if isinstance(x, Call)]


def plain_calls(facts: Facts, plans: Plans) -> Iterator[Call]:
    """Those that may always go to a plain copy. A statement has all of its calls here, or none."""
    guards = guards_of(plans)
    small = SmallCalls(facts, guards, lambda _: True)
    for scope in procedure_scopes(facts.program) if any(map(any, guards.values())) else ():
        for each in all_statements(scope.body):
            if isinstance(each, CallStatement | Assignment) and each.source.start not in guards:
                calls, copies = _calls_in(each), small.always_small(each, scope)
                are_copied = all(call.spelling.lower() in copies for call in calls)
                if calls and are_copied and all(_takes_little(facts, call) for call in calls):
                    yield from calls


def _takes_little(facts: Facts, call: Call) -> bool:
    effects = facts.graph.effects(call.procedure)
    places = (x for x in descendants(call) if isinstance(x, Designator))
    symbols = [*(part.symbol for each in places for part in each.parts), *effects.outer_reads]
    return not effects.follows_pointers and all(map(_is_little, symbols))


def _is_little(symbol: Symbol) -> bool:
    shape = constant_shape(make.variable(symbol)) if symbol.rank else ()
    is_whole = not symbol.has(INDIRECT) and not (symbol.rank and symbol.has(Attribute.DUMMY))
    is_few = shape is not None and math.prod(shape) < LARGE_ARRAY
    return is_whole and is_few and not symbol.type.derived


@frozen
class PlainLoop:
    uses: list[Use]
    would_fetch_much: Expr


def plain_loop(facts: Tracking, scope: Scope, loop: Do) -> PlainLoop | None:
    jumps = (each for each in all_statements(loop.body) if isinstance(each, Jump))
    if any(each.keyword not in ("exit", "cycle") for each in jumps):
        return None  # a RETURN has hooks of its own
    facts = replace(facts, plain_calls={*facts.plain_calls, *map(id, _calls_in(loop))})
    uses = of_statements(facts, scope, [loop], doubts_shapes=True).uses
    uses = [replace(each, is_held=False) for each in uses if each.action is not Action.LEND]
    wholes = [each.place and make.whole(each.place.parts) for each in uses]
    if not all(each and _has_size(each) for each in wholes):
        return None
    most: Expr = make.integer(LARGE_ARRAY)
    if (counted := loop.range) and not counted.step:
        ends = [*index(counted.start).factors(), *index(counted.stop).factors()]
        if all(map(is_plain_scalar, ends)):
            trips = index(trip_count(counted.start, counted.stop, 1))
            most = make.intrinsic("max", INDEX, most, (trips * _ELEMENTS_A_TRIP).expr())
    sizes = (product(extent(x, axis) for axis in range(x.rank)) for x in filter(None, wholes))
    unsure = (x for x in dict.fromkeys(sizes) if (x.constant or LARGE_ARRAY) >= LARGE_ARRAY)
    return PlainLoop(uses, make.any_of(make.compare(each.expr(), ">=", most) for each in unsure))


def _has_size(whole: Designator) -> bool:
    """One that the host can always ask for."""
    *way, last = whole.parts
    is_unsure = whole.root.has(Attribute.OPTIONAL) or last.symbol.shape is Shape.ASSUMED_SIZE
    return not is_unsure and not any(x.symbol.rank or x.symbol.has(INDIRECT) for x in way)
