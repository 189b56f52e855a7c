"""Prints an `Append` for all lanes at once.

With lanes along the inner loop, they share one count, and each value is packed:

    pack_f64x8(&terms[rows], term, on);
    rows += count_mask8(on);

With lanes across the site's trips, each has a count and a column of its own, and takes its turn.
"""

from __future__ import annotations

from esharp.emit_c.expressions import Expressions
from esharp.emit_c.types import part_type
from esharp.emit_c.values import Value, number
from esharp.ir import make
from esharp.ir.entities import INTEGER
from esharp.ir.indices import index, narrowed
from esharp.ir.layouts import elements_before
from esharp.ir.loops import Append, Step, Store
from esharp.ir.walk import children

_FEW_TABLES = 4  # for so few, stores from dead lanes cost less than a branch that is mispredicted


def append_in_lanes(step: Append, expressions: Expressions) -> list[Step]:
    """Returns the steps that are still to be printed."""
    ops, out = expressions.ops, expressions.ops.out
    counting, *stores = (each for each in step.body if isinstance(each, Store))
    columns = {expressions.places.arrays[x.target.root][0]: _stored(x, expressions) for x in stores}
    before = index(counting.target)
    for each in stores[:1]:  # all tables with rows have one shape
        first = make.element(each.target, [make.ONE, *children(each.target)[1:]])
        before += elements_before(first.parts)
    is_inner = (
        expressions.places.addresses.uniformity.lane_index
        not in expressions.evaluation.loops[0].indices
    )
    with out.together(), out.block():
        # A batch's tables are small, and 64 bits might not fit the lanes.
        row = ops.constant("row", expressions.value(narrowed(before, INTEGER)))
        if is_inner:
            live = f"count_{ops.mask_type}({ops.on})"
            for table, value in columns.items():
                if value.type.kind * ops.lanes > ops.vector_bytes:  # it is the same in all lanes
                    head = f"for (int lane = 0; lane < {live}; lane++)"
                    out.line(f"{head} {table}[{row.code} + lane] = {value.code};")
                else:
                    arguments = f"&{table}[{row.code}]", ops.spread(value).code, ops.on
                    out.line(f"{ops.call('pack', value.type, *arguments).code};")
            count = expressions.variables[counting.target.root]
            out.line(f"{count.code} += {live};")
            return []
        head = f"ES_EACH_LIVE_LANE({ops.mask_type}, {ops.on})"
        if len(columns) <= _FEW_TABLES:  # each table has a spare place before its first
            row = ops.constant("row", ops.select(ops.live, row, number(-1, INTEGER)))
            head = f"ES_UNROLLED {ops.each_lane}"
        with out.block(head):
            for table, value in columns.items():
                out.line(f"{table}[{ops.in_lane(row).code}] = {ops.in_lane(value).code};")
    return [counting]


def _stored(store: Store, expressions: Expressions) -> Value:
    ops, value = expressions.ops, expressions.converted(store.value, store.target.type)
    if value.is_logical:
        value = ops.select(value, *(number(each, part_type(value.type)) for each in (1, 0)))
    return ops.kept(value, "record")
