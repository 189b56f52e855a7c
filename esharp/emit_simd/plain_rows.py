"""Prints a row of a loop that `partition/plain.py` leaves to gcc."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from esharp.analysis.uniformity import Uniformity
from esharp.emit_c.control import Control
from esharp.emit_c.expressions import Expressions
from esharp.ir.expressions import Designator
from esharp.ir.layouts import layout_of
from esharp.ir.loops import Body, ParallelLoop, Store
from esharp.ir.strings import fixed_length, is_string
from esharp.partition.locals import fixed_elements
from esharp.partition.plain import rounds, with_whole_copies
from esharp.partition.spacing import Spacing, spacing_of

_STRIP = 512  # elements; gcc gives no lanes to a loop that may end early, so a search tests between
_LONG_COPY = 256  # bytes, which repay a call of memmove


def plain_row(
    loop: ParallelLoop,
    left: str,
    expressions: Expressions,
    control: Control,
    stop: Callable[[], None] | None,
) -> None:
    """It runs `left` trips. `stop` prints the test that ends a search."""
    out, places, body = expressions.ops.out, expressions.places, with_whole_copies(loop.body)
    first = places.addresses.counters[loop.indices[0]]

    def trips(count: str) -> None:
        out.line("#pragma GCC ivdep")
        if count.isdigit():  # unrolled first, it would be no loop to give lanes
            out.line("#pragma GCC unroll 1")
        with out.block(f"for (int64_t es_todo = {count}; es_todo > 0; es_todo--, {first}++)"):
            control.body(body)

    places.row_index, lanes = loop.indices[0], expressions.ops.lanes
    with places.scope():
        for each in _read_ahead(loop, expressions):  # gcc cannot tell that no store changes them
            expressions.value(each)
        if stop:
            with out.block(f"for (; {left} > 0; {left} -= {_STRIP})"):
                trips(f"({left} < {_STRIP} ? {left} : {_STRIP})")
                stop()
        elif rounds(body):
            with out.block(f"for (; {left} >= {lanes}; {left} -= {lanes})"):
                trips(str(lanes))
            trips(left)
        else:
            with _unless_one_copy(loop, body, left, expressions):
                trips(left)
    places.row_index = None


def _read_ahead(loop: ParallelLoop, expressions: Expressions) -> list[Designator]:
    """A subscript may drop out of an address, as in an empty array. The kernel then lacks it."""
    if not (fixed := fixed_elements(loop)):
        return []
    read = {each for step in loop.body for each in expressions.evaluation.of_step(step)}
    return [each for each in fixed if each in read]


@contextmanager
def _unless_one_copy(
    loop: ParallelLoop, body: Body, left: str, expressions: Expressions
) -> Iterator[None]:
    out, addresses = expressions.ops.out, expressions.places.addresses
    sides, uniformity = _sides_of_copy(body), Uniformity(body, loop.indices[0])
    if not sides or not all(
        spacing_of(x, uniformity) is Spacing.ADJACENT
        and uniformity.is_evenly_spaced(x, with_guards=False)
        for x in sides
    ):
        yield
        return
    size = fixed_length(sides[0]) if is_string(sides[0]) else layout_of(sides[0].type).size
    addresses.uniformity, addresses.lane_step = uniformity, 1
    (to, _, to_step), (source, _, source_step) = map(expressions.places.address_in_lane, sides)
    addresses.uniformity = Uniformity()
    tests = [f"{each or 0} == {size}" for each in (to_step, source_step)]
    with out.block(f"if ({' && '.join(dict.fromkeys(tests))} && {left} * {size} >= {_LONG_COPY})"):
        out.line("const int lane = 0;")
        out.line(f"__builtin_memmove({to}, {source}, {left} * {size});")
    with out.block("else"):
        yield


def _sides_of_copy(body: Body) -> tuple[Designator, ...]:
    """If all that it does is to copy the bytes of one element to another."""
    match body:
        case [Store(target=target, value=Designator() as source)] if source.type == target.type:
            if is_string(target) and (target.substring or source.substring):
                return ()
            is_alike = not is_string(target) or fixed_length(target) == (fixed_length(source) or -1)
            return (target, source) if is_alike else ()
    return ()
