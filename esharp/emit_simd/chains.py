"""Prints the part of an entry point that leaves its loop in the runtime's queue."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from esharp.emit_c.expressions import Expressions
from esharp.emit_c.text import Writer
from esharp.emit_c.values import computed
from esharp.ir.entities import INDEX
from esharp.ir.indices import Index, index
from esharp.ir.layouts import contiguous_strides
from esharp.partition.touches import Touch


def touch_list(touches: Sequence[Sequence[Touch]], expressions: Expressions) -> list[str]:
    """It defines `es_touches`, from the names that the kernel's body has for its operands."""
    expressions.ops.out = out = Writer()
    first, *stores = ([", ".join(_records(x, expressions)) for x in form] for form in touches)
    rows = [*first, *(each for form in stores for each in ("ES_THEN_STORES", *form))]
    return [*out.lines, "const es_chain_touch es_touches[] = {", *(f"    {x}," for x in rows), "};"]


def _records(touch: Touch, expressions: Expressions) -> Iterator[str]:
    storage = expressions.operands.storage(touch.array)
    size = f"(int64_t)sizeof({expressions.structures.element(touch.array.parts[-1].symbol)})"
    strides = [index(computed(each)) for each in storage.strides]

    def text(value: Index) -> str:
        named = value.with_factors(lambda each: computed(expressions.converted(each, INDEX)))
        return expressions.places.addresses.text(named)

    def in_bytes(steps: Sequence[tuple[int, Index]]) -> str:
        units = strides or contiguous_strides(touch.array.parts)
        total = sum((count * units[dimension] for dimension, count in steps), index(0))
        if strides or not total.terms:
            return text(total)
        return size if total.constant == 1 else f"({text(total)}) * {size}"

    offset = in_bytes(list(enumerate(map(index, touch.start))))
    yield f"ES_{'WRITES' if touch.is_write else 'READS'}({storage.pointer}, {offset}, {size})"
    for move in touch.moves:
        stride, count = in_bytes([(move.dimension, index(move.step))]), index(move.count)
        if move.axis is None:
            yield f"ES_ACROSS({stride}, {text(count)})"
        elif count.terms:
            yield f"ES_ROUND({move.axis}, {stride}, {text(index(move.turns))}, {text(count)})"
        else:
            yield f"ES_ALONG({move.axis}, {stride})"
