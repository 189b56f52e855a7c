"""Finds the arrays that a kernel fills with no gaps, so that huge pages cost them no memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from esharp.emit_c.expressions import Expressions
from esharp.emit_c.places import Places
from esharp.ir import make
from esharp.ir.expressions import Designator
from esharp.ir.indices import Index, index, product, same
from esharp.ir.layouts import distances
from esharp.ir.loops import ParallelLoop, Store


def announcements(
    loop: ParallelLoop, extents: Sequence[Index], expressions: Expressions
) -> Iterator[str]:
    """Statements for the entry point, which tell the runtime of each such array."""
    places, operands, structures = expressions.places, expressions.operands, expressions.structures
    in_entry = {text: source for _, text, source in operands.fields}

    for array, strides in dict(_stored_from_start(loop, places)).items():
        storage = operands.storage(array)
        size = f"sizeof({structures.element(array.parts[-1].symbol)})"
        gaps = [each - strides[0] * product(extents[:n]) for n, each in enumerate(strides)]
        if any(gap.constant for gap in gaps):
            continue
        tests = [f"{each.code} == {size}" for each in storage.strides[:1]]
        tests += expressions.zero_tests(gaps)
        call = f"es_will_fill(&es_all, {in_entry[storage.pointer]}, {size});"
        yield f"if ({' && '.join(tests)}) {call}" if tests else call


def _stored_from_start(
    loop: ParallelLoop, places: Places
) -> Iterator[tuple[Designator, Sequence[Index]]]:
    """The arrays, with their strides, of which trip (i, j) always stores element (i, j)."""
    positions = [index(make.variable(each)) - 1 for each in loop.indices]
    for target in (step.target for step in loop.body if isinstance(step, Store)):
        position, strides = places.spacings.get(target, (None, ()))
        if target.root in places.arrays or target.substring or position != len(target.parts) - 1:
            continue
        array, offsets = make.whole(target.parts), distances(target.parts)
        if len(offsets) == len(positions) and all(map(same, offsets, positions)):
            yield array, strides
