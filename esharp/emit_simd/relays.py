"""Prints what the kernel of a split loop has beside its middle: see runtime/team/relay.c.

static void es_HASH_trail(...) {        one batch's steps that keep their order
  double *const terms_of_trip = es_batch->tables[0];
  ...
es_relay(..., &(es_parts){.middle = es_HASH_rows, .trail = es_HASH_trail, ...});
"""

from __future__ import annotations

from esharp.elemental.loops.work import sums_in
from esharp.emit_c.control import Control
from esharp.emit_c.expressions import Expressions
from esharp.emit_c.totals import Totals
from esharp.emit_c.values import name
from esharp.ir import make
from esharp.ir.entities import INDEX
from esharp.ir.expressions import Designator
from esharp.ir.indices import index
from esharp.ir.layouts import elements_before
from esharp.ir.loops import Loop, Split
from esharp.ir.walk import children
from esharp.partition.batches import values_of_a_trip


class Relay:
    def __init__(self, split: Split, expressions: Expressions) -> None:
        self._split, self._expressions = split, expressions
        names = expressions.ops.names
        self._tables = [names.fresh(each.name) for each in split.tables]
        for table, text in zip(split.tables, self._tables, strict=True):
            expressions.places.arrays[table] = text, False
        expressions.variables[split.first] = name(INDEX, "es_first")
        expressions.variables[split.last] = name(INDEX, "es_last")

    def opening(self) -> list[str]:
        """The first lines of each part."""
        types = (self._expressions.structures.stored(each.type) for each in self._split.tables)
        return [
            "  const es_batch *es_own = es_chunk->window;",
            "  const int64_t es_first = es_own->first, es_last = es_own->last;",
            *(
                f"  {c_type} *const {text} = es_own->tables[{number}];"
                for number, (c_type, text) in enumerate(zip(types, self._tables, strict=True))
            ),
        ]

    def parts_in_order(self) -> dict[str, list[str]]:
        out, parts = self._expressions.ops.out, {}
        for suffix, body in {"lead": self._split.lead, "trail": self._split.trail}.items():
            if body:
                out.lines = self.opening()
                self._expressions.places.addresses.counters.clear()  # those of the middle
                _InOrder(self._expressions).body(body)
                parts[suffix] = out.lines
        return parts

    def table_sizes(self) -> str:
        split, count = self._split, self._expressions.operands.count
        sizes = (
            f"{count(values_of_a_trip(each).expr())} * "
            f"sizeof({self._expressions.structures.stored(each.type)})"
            for each in split.tables
        )
        return f"const int64_t es_bytes[] = {{{', '.join(sizes) or 0}}};"

    def parts(self, prefix: str, middle: str, totals: Totals) -> str:
        split = self._split
        members = [
            *([f".lead = {prefix}_lead"] if split.lead else []),
            f".{'reducing' if totals.folds else 'middle'} = {middle}",
            *([f".trail = {prefix}_trail"] if split.trail else []),
            f".tables = {len(split.tables)}",
            ".bytes = es_bytes",
        ]
        if totals.folds:
            members += f".combine = {totals.combine}", ".total = &es_total, .size = sizeof es_total"
        return f"&(es_parts){{{', '.join(members)}}}"


class _InOrder(Control):
    def _loop(self, loop: Loop) -> None:
        """A long run of terms goes to runtime/sums.c, which gives the same bits sooner."""
        if not (sums := sums_in(loop)):
            super()._loop(loop)
            return
        out, variables = self._out, self._expressions.variables
        count = self._wide((index(loop.stop) - loop.start + 1).expr())
        of = sums[0].symbol.type
        c_type = self._structures.stored(of)
        starts = []
        for each in sums:
            assert isinstance(each.value, Designator)
            first = make.element(each.value, [loop.start, *children(each.value)[1:]])
            before = self._wide(elements_before(first.parts).expr())
            starts.append(f"&{self._places.arrays[first.root][0]}[{before}]")
        totals = [variables[each.symbol].code for each in sums]
        with out.block(f"if ({count} >= ES_MANY_TERMS)"):
            out.line(f"{c_type} es_sums[] = {{{', '.join(totals)}}};")
            out.line(f"const {c_type} *es_terms[] = {{{', '.join(starts)}}};")
            function = f"es_add_in_order_f{8 * of.kind}"
            out.line(f"{function}({len(sums)}, es_sums, es_terms, {count}, ES_VECTOR_BYTES);")
            out.each(f"{text} = es_sums[{number}];" for number, text in enumerate(totals))
        with out.block("else"):
            super()._loop(loop)
