"""Under --distribute, finds the small sites that should run where their data is.

    t(0, :) = 2 * t(1, :) - t(2, :)

is too small to repay a kernel. But if `t` is large, it may lie on many ranks, and the user's own
statement would have to fetch three rows from them all. So its guard also holds if `t` is large.
That depends on the sizes alone, and so the same code runs on any number of ranks.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Scope, Shape, Symbol
from esharp.ir.expressions import Designator, Expr, Triplet
from esharp.ir.indices import Index, extent, product
from esharp.ir.layouts import subscripts_of
from esharp.ir.loops import Body, ParallelLoop, Reallocate
from esharp.ir.queries import INDIRECT, is_named
from esharp.ir.sites import Site
from esharp.ir.statement_walk import all_statements, expressions_in
from esharp.ir.statements import Assignment, Do
from esharp.ir.walk import accumulated_outside, all_expressions, all_steps, descendants, symbols_in

LARGE_ARRAY = 1 << 14  # elements
_MOST_LAYERS = 16  # an axis that is no longer is not cut: see runtime/places/cut.c
_FEW, _LEAST_WORK = 16, 64  # elements of the site, and its cycles


def skims_large_array(
    site: Site, body: Body, work: Index, can_name: Callable[[Symbol], bool]
) -> Expr | None:
    """A test for the host. None if it could never hold."""
    loops = (each for each in all_steps(body) if isinstance(each, ParallelLoop))
    if all((product(each.extents).constant or _FEW + 1) <= _FEW for each in loops):
        return None
    places = (x for x in descendants(*expressions_in(site.statements)) if isinstance(x, Designator))
    if not any(part.subscripts for each in places for part in each.parts):
        return None  # it takes whole arrays, which are as small as it is
    sizes = dict.fromkeys(
        product(extent(each, axis) for axis in range(each.rank))
        for each in _arrays(site, body, can_name)
    )
    tests = [_any_reaches(sizes, LARGE_ARRAY), _any_reaches([work], _LEAST_WORK)]
    return None if make.FALSE in tests else make.all_of(tests)


def reduces_rows(loop: ParallelLoop) -> bool:
    """As `sum(t(1, :))` does, whose terms lie on all the ranks."""
    places = (x for x in all_expressions(loop.body) if isinstance(x, Designator))
    named = ([symbols_in(x) for x in subscripts_of(y)] for each in places for y in each.parts)
    return bool(accumulated_outside(loop.body)) and any(
        each[0].isdisjoint(loop.indices) and loop.indices[0] in set().union(*each[1:])
        for each in named
        if each
    )


def lie_in_other_homes(first: Site, second: Site) -> bool:
    """As `t(:, 0)` and `t(:, n + 1)` may. If they fused, one rank would have to store to both."""
    for pair in zip(_later_subscripts(first), _later_subscripts(second), strict=False):
        columns = {each for each in pair if isinstance(each, Expr) and not each.rank}
        numbers = map(integer_value, columns)
        if len(columns) > 1 and any(each is None or each > _MOST_LAYERS for each in numbers):
            return True
    return False


def _later_subscripts(site: Site) -> Sequence[Expr | Triplet]:
    """Those of its target, from the last to the second. Any may be on the axis that is cut."""
    target = site.statement.target if isinstance(site.statement, Assignment) else None
    if not isinstance(target, Designator) or not target.rank:
        return ()
    return (target.parts[-1].subscripts or ())[:0:-1]


def _any_reaches(values: Collection[Index], least: int) -> Expr:
    if any((each.constant or 0) >= least for each in values):
        return make.TRUE
    unknown = (each for each in values if each.constant is None)
    return make.any_of(make.compare(each.expr(), ">=", make.integer(least)) for each in unknown)


def _arrays(site: Site, body: Body, can_name: Callable[[Symbol], bool]) -> Iterator[Designator]:
    """Those whose size the host can safely ask for, before the site starts."""
    steps = list(all_steps(body))
    reshaped = {each.target.root for each in steps if isinstance(each, Reallocate)}
    for loop in (each for each in steps if isinstance(each, ParallelLoop)):
        own = {x for step in all_steps([loop]) for x in getattr(step, "indices", ())}
        for place in all_expressions(loop.body):
            if not isinstance(place, Designator) or place.root in reshaped:
                continue
            count = next((n for n, x in enumerate(place.parts, 1) if x.symbol.rank), 0)
            *path, array = [each.symbol for each in place.parts[: count or 1]]
            is_unsure = any(each.has(INDIRECT) for each in path)
            is_unsure |= place.root.has(Attribute.GENERATED | Attribute.OPTIONAL)
            if not count or is_unsure or array.shape is Shape.ASSUMED_SIZE:
                continue
            whole = make.whole(place.parts[:count])
            if is_named(whole, can_name) and not _is_swept(site, place, count, own):
                yield whole


def _is_swept(site: Site, place: Designator, count: int, own: set[Symbol]) -> bool:
    """Whether a DO loop around the site takes it through all of the array, a little at a time."""
    counters = _counters(site.scope)
    named = [symbols_in(each) for each in subscripts_of(place.parts[count - 1])]
    is_fixed = (each.isdisjoint(counters) and each.isdisjoint(own) for each in named)
    return not any(is_fixed) and any(not each.isdisjoint(counters - own) for each in named)


@cache
def _counters(scope: Scope) -> frozenset[Symbol]:
    loops = (each for each in all_statements(scope.body) if isinstance(each, Do))
    return frozenset(each.range.variable for each in loops if each.range)
