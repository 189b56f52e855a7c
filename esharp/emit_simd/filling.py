"""Finds the arrays that a kernel fills with no gaps, so that huge pages cost them no memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from esharp.emit_c.expressions import Expressions
from esharp.emit_c.layout import Structures
from esharp.emit_c.operands import Operands
from esharp.emit_c.places import Places
from esharp.emit_c.values import computed
from esharp.ir import make
from esharp.ir.entities import INDEX
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import Index, index, lower_bound, product
from esharp.ir.loops import ParallelLoop, Store


def announcements(
    loop: ParallelLoop,
    extents: Sequence[Index],
    expressions: Expressions,
    operands: Operands,
    structures: Structures,
) -> Iterator[str]:
    """Statements for the entry point, which tell the runtime of each such array."""
    places = expressions.places
    in_entry = {text: source for _, text, source in operands.fields}

    def named(factor: Expr) -> Expr:
        return computed(expressions.converted(factor, INDEX))

    for array, strides in dict(_stored_from_start(loop, places)).items():
        storage, size = operands.storage(array), f"sizeof({structures.stored(array.type)})"
        gaps = [each - strides[0] * product(extents[:n]) for n, each in enumerate(strides)]
        if any(gap.constant for gap in gaps):
            continue
        left = (gap.with_factors(named) for gap in gaps)
        tests = [f"{each.code} == {size}" for each in storage.strides[:1]]
        tests += (f"{places.addresses.text(gap)} == 0" for gap in left if gap.terms)
        call = f"es_will_fill(&es_all, {in_entry[storage.pointer]}, {size});"
        yield f"if ({' && '.join(tests)}) {call}" if tests else call


def _stored_from_start(
    loop: ParallelLoop, places: Places
) -> Iterator[tuple[Designator, Sequence[Index]]]:
    """The arrays, with their strides, of which trip (i, j) always stores element (i, j)."""
    positions = [index(make.variable(each)) - 1 for each in loop.indices]
    for target in (step.target for step in loop.body if isinstance(step, Store)):
        position, strides = places.spacings.get(target, (None, ()))
        if target.root in places.arrays or position != len(target.parts) - 1:
            continue
        array = make.designator([*target.parts[:-1], replace(target.parts[-1], subscripts=None)])
        distances = [
            index(each) - lower_bound(array, axis)
            for axis, each in enumerate(target.parts[-1].subscripts or ())
            if isinstance(each, Expr)
        ]
        offsets = (a - b for a, b in zip(distances, positions, strict=True))
        if len(distances) == len(positions) and not any(each.terms for each in offsets):
            yield array, strides
