"""What sets DO CONCURRENT apart from a nest of DO loops: the order of its indices, and locality.

For `do concurrent (i = 1:n) local_init(t)`, each trip starts with `$t = t`, and then uses `$t`.
SHARED, REDUCE and DEFAULT(NONE) change nothing that the loop does, and so need no steps.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from esharp.elemental.arrays import whole_array
from esharp.elemental.builder import Builder
from esharp.elemental.constructors import set_defaults
from esharp.ir import make
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index
from esharp.ir.statement_walk import expressions_in
from esharp.ir.statements import Forall, Range
from esharp.ir.walk import descendants, symbols_in
from esharp.reasons import Reason, Refusal


def outermost_first(loop: Forall) -> list[Range]:
    """The order that gfortran takes when it optimises, which a sum of reals can tell.

    An index is further out if more elements have it in a later dimension.
    """
    uses: Counter[tuple[Symbol, int]] = Counter()
    for place in descendants(*expressions_in([loop])) if len(loop.ranges) > 1 else ():
        if isinstance(place, Designator):
            array = next((each for each in place.parts if each.symbol.rank), None)
            subscripts = array.subscripts if array and not array.has_rank else None
            for axis, subscript in enumerate(subscripts or ()):
                assert isinstance(subscript, Expr)
                uses.update((each, axis) for each in symbols_in(subscript))
    axes = sorted({axis for _, axis in uses}, reverse=True)
    return sorted(loop.ranges, key=lambda each: [-uses[each.variable, axis] for axis in axes])


def concurrent_trip(b: Builder, loop: Forall, body: Callable[[], object]) -> None:
    """Its indices must be bound already."""

    def with_locals() -> None:
        with b.binding({x: _copy_of(b, x, x in loop.initialised) for x in loop.locals}):
            body()

    outer = b.graph.read_by_calls(*expressions_in(loop.body)) if loop.locals else set()
    for each in (each for each in loop.locals if each in outer):
        message = (
            f"{each.name} is LOCAL, and a call uses the variable of that name outside the loop"
        )
        raise Refusal(Reason.UNSUPPORTED, message)
    b.when(b.scalar(loop.mask) if loop.mask else make.TRUE, with_locals)


def _copy_of(b: Builder, symbol: Symbol, is_initialised: bool) -> Designator:
    if not symbol.rank:
        value = b.scalar(make.variable(symbol)) if is_initialised else None
        copy = b.variable(symbol.name, symbol.type, value)
    else:
        outer = b.array(make.variable(symbol))
        pairs = zip(outer.lowers, outer.extents, strict=True)
        bounds = [(lower, (index(lower) + size - 1).expr()) for lower, size in pairs]
        copy = b.declare(make.generated(symbol.name, symbol.type, bounds))
        if is_initialised:
            b.copy(whole_array(copy), outer)
    if not is_initialised:
        set_defaults(b, whole_array(copy) if copy.rank else copy)
    return copy
