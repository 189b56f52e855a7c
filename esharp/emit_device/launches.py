"""Prints the C function through which host.f90 offers a loop to the GPU, or to the ranks.

The input is an offer, and for a GPU its printed kernel. The function fills in the runtime's tables
of the operands and of the footprint, and calls `es_offload`, which tells whether the GPU took it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from esharp.emit_c.operands import Operands
from esharp.emit_c.text import Names, Writer
from esharp.emit_c.types import Structures
from esharp.emit_device.kernels import PrintedKernel
from esharp.emit_device.tables import Marks, Tables
from esharp.ir.constants import integer_value
from esharp.ir.interface import DONE
from esharp.residency.offers import LoopOffer, ProductOffer
from esharp.residency.rank_offers import RankOffer


def _sizes(extents: Sequence[str], cycles: str) -> dict[str, str]:
    return {
        "row": extents[0],
        "rows": " * ".join(extents[1:]) or "1",
        "rank": str(len(extents)),
        "extents": f"(int64_t[]){{{', '.join(extents)}}}",
        "cycles": cycles,
    }


def _offload(operands: Operands, tables: Tables, count: int, more: Mapping[str, str]) -> str:
    fields = {
        "kernel": "&es_which",
        **{key: value for key, value in more.items() if value != "0"},
        "operand_count": count,
        "operands": "es_operands",
        "touch_count": len(tables.touches),
        "touches": "es_touches",
    }
    launch = ", ".join(f".{key} = {value}" for key, value in fields.items())
    return f"*{operands.result(DONE)} = es_offload(&(es_launch){{{launch}}});"


class Launch:
    def __init__(self, offer: LoopOffer, printed: PrintedKernel) -> None:
        self._offer, self._kernel, self._printed = offer, offer.kernel, printed
        self._operands = printed.operands
        self._tables = tables = Tables(
            offer,
            offer.kernel.outline.evaluation,
            printed.operands,
            printed.names,
            printed.structures,
            lambda touch: list(printed.pointers).index(printed.pointer_to(touch.element)),
        )
        # The runtime changes these while it packs an array.
        self._strides = {
            whole: (f"es_strides{number}", tables.strides(whole))
            for number, whole in enumerate(self._kernel.packable, 1)
        }
        scratch = (tables.text(each.scratch_bytes) for each in self._kernel.forms)
        self._fields = _sizes(printed.extents, self._operands.count(offer.cycles)) | {
            "width": tables.text(self._kernel.forms[-1].width),
            "scratch_bytes": " + ".join(each for each in scratch if each != "0") or "0",
            "argument_count": str(len(printed.fields)),
            "arguments": "es_arguments",
        }
        if self._kernel.may_stray:
            self._fields["checks_bounds"] = "true"
        if printed.totals.folds:
            self._fields |= {"combine": printed.totals.combine, "total": "&es_total"}
            self._fields |= {"total_size": "sizeof es_total"}

    def text(self, marks: Marks) -> list[str]:
        kernel, operands, totals, out = self._kernel, self._operands, self._printed.totals, Writer()
        tables, pointers = self._tables, self._printed.pointers
        out.lines += operands.accessors()
        out.lines += totals.definition(self._printed.structures)
        out.lines += totals.combining_function(tables.expressions)
        with out.block(f"void {self._offer.call.name}({', '.join(operands.parameters())})"):
            narrow, *wide = (f'"{each}"' for each in kernel.symbols)
            names = ", ".join([narrow, f"ES_{kernel.walk.name}", *wide])
            preference = ", true" if kernel.prefers_wide else ""
            out.line(f"static es_kernel es_which = {{0, {names}{preference}}};")
            out.line(f"es_which.site = ES_SITE({self._offer.site});")
            tables.write_fields(out)
            for table, strides in self._strides.values():
                out.line(f"int64_t {table}[] = {{{', '.join(strides)}}};")
            tables.write(
                out, pointers.values(), marks, {x: y for x, (y, _) in self._strides.items()}
            )
            out.line(f"const es_argument es_arguments[] = {{{', '.join(self._arguments())}}};")
            offload = _offload(operands, tables, len(pointers), self._fields)
            out.each(totals.around(offload, tables.expressions))
        return [*out.lines, ""]

    def _arguments(self) -> Iterator[str]:
        pointers = list(self._printed.pointers)
        in_tables = {
            stride.code: f"{table}[{axis}]"
            for whole, (table, _) in self._strides.items()
            for axis, stride in enumerate(self._operands.storage(whole).strides)
        }
        for c_type, text, _ in self._printed.fields:
            if text in pointers:
                yield f"ES_OPERAND({pointers.index(text)})"
            elif text in in_tables:
                yield f"{{&{in_tables[text]}, sizeof(int64_t)}}"
            else:
                yield f"ES_VALUE({c_type.strip()}, {text})"


class RankLaunch:
    """It has no kernel. If the loop is to be spread, the CPU's kernel sees to that."""

    def __init__(self, offer: RankOffer, structures: Structures) -> None:
        self._offer, self._storage, names = offer, list(offer.outline.storage), Names()
        self._operands = operands = Operands(offer.call, names, structures)
        for each in self._storage:
            operands.storage(each)
        self._tables = Tables(
            offer,
            offer.outline.evaluation,
            operands,
            names,
            structures,
            lambda touch: self._storage.index(touch.operand),
        )

    def text(self, marks: Marks) -> list[str]:
        offer, operands, out = self._offer, self._operands, Writer()
        extents = [operands.count(x) + "L" * (integer_value(x) is not None) for x in offer.extents]
        sizes = _sizes(extents, operands.count(offer.cycles))
        out.lines += operands.accessors()
        with out.block(f"void {offer.call.name}({', '.join(operands.parameters())})"):
            out.line("static es_kernel es_which;")
            work = " * ".join([f"(double){sizes['cycles']}", *extents])
            out.line(f"if (!es_is_worth_offering(&es_which, {work})) return;")
            out.line(f"es_which.site = ES_SITE({offer.site});")
            self._tables.write_fields(out)
            self._tables.write(out, self._storage, marks, {})
            out.line(_offload(operands, self._tables, len(self._storage), sizes))
        return [*out.lines, ""]


def product_launch(offer: ProductOffer, marks: Marks, *, has_kernel: bool) -> list[str]:
    matrices = ", ".join(f"const CFI_cdesc_t *{name}" for name in "cab")
    how = ", ".join(" | ".join(marks(each)) or "0" for each in offer.storage)
    name = f'"{offer.symbols[0]}"' if has_kernel else "NULL"
    return [
        f"void {offer.call.name}({matrices}, int32_t *done) {{",
        f"  static es_kernel es_which = {{0, {name}}};",
        f"  es_which.site = ES_SITE({offer.site});",
        "  const CFI_cdesc_t *const matrices[] = {c, a, b};",
        f"  *done = es_offload_product(&es_which, matrices, (int[]){{{how}}});",
        "}",
        "",
    ]
