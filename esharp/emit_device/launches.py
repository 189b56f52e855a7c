"""Prints the C function through which host.f90 offers a loop to the GPU.

The input is a `LoopOffer` and its printed kernel. The function fills in the runtime's tables of the
operands and of the footprint, and calls `es_offload`, which tells whether the GPU took the loop.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from esharp.emit_c.arithmetic import Arithmetic
from esharp.emit_c.expressions import Expressions
from esharp.emit_c.text import Writer
from esharp.emit_c.values import Operations
from esharp.emit_device.kernels import PrintedKernel
from esharp.ir.entities import Attribute, Symbol, Type
from esharp.ir.expressions import Designator
from esharp.ir.interface import DONE
from esharp.ir.layouts import contiguous_strides, is_contiguous
from esharp.ir.queries import INDIRECT, has_component
from esharp.options import Machine
from esharp.residency.bounds import is_unfenced
from esharp.residency.courses import Course
from esharp.residency.footprints import Link, Touch
from esharp.residency.offers import LoopOffer, ProductOffer

# Gives the runtime's flags for the storage of a variable: ES_FLEETING and ES_SHARED.
Marks = Callable[[Designator], Sequence[str]]


class Launch:
    def __init__(self, offer: LoopOffer, printed: PrintedKernel) -> None:
        self._offer, self._kernel, self._printed = offer, offer.kernel, printed
        self._operands, self._stored = printed.operands, printed.structures.stored
        self._out = Writer(1)  # what the footprint's expressions need said first
        math = Arithmetic(Operations(self._out, printed.names, 1, 0), Machine(), True)
        self._expressions = Expressions(
            math, self._operands, printed.structures, self._kernel.outline.evaluation
        )
        self._text = self._expressions.places.addresses.text
        self._touches = list(dict.fromkeys(map(self._touch, offer.touches)))
        # The runtime changes these while it packs an array.
        self._tables = {
            whole: (f"es_strides{number}", self._strides(whole))
            for number, whole in enumerate(self._kernel.packable, 1)
        }
        scratch = (self._text(each.scratch_bytes) for each in self._kernel.forms)
        self._sizes = {
            "row": printed.extents[0],
            "rows": " * ".join(printed.extents[1:]) or "1",
            "rank": str(len(printed.extents)),
            "extents": f"(int64_t[]){{{', '.join(printed.extents)}}}",
            "cycles": self._operands.count(offer.cycles),
            "width": self._text(self._kernel.forms[-1].width),
            "scratch_bytes": " + ".join(each for each in scratch if each != "0") or "0",
        }

    def _strides(self, whole: Designator) -> list[str]:
        if not is_contiguous(whole.parts[-1].symbol):
            return [each.code for each in self._operands.storage(whole).strides]
        size = f"(int64_t)sizeof({self._stored(whole.type)})"
        counts = contiguous_strides(whole.parts)[: whole.rank]
        return [f"({self._text(each)}) * {size}" if n else size for n, each in enumerate(counts)]

    def _touch(self, touch: Touch) -> str:
        whole, axes = touch.operand, []
        for axis, stride in zip(touch.axes, self._strides(whole), strict=True):
            limit = "ES_UNBOUNDED" if axis.limit is None else self._text(axis.limit)
            positions = ", ".join(map(self._text, (axis.first, axis.count, axis.step)))
            fields = [positions, limit, stride, *[".is_checked = true"] * axis.is_checked]
            fields += [f".index = {axis.index}"] if axis.index else []
            fields += [f".course = {self._course(axis.course)}"] if axis.course else []
            axes.append(f"{{{', '.join(fields)}}}")
        how = ["ES_WRITES" if touch.is_store else "ES_READS"]
        is_doubtful = not touch.is_certain and any(each.limit is None for each in touch.axes)
        how += _flags(ES_FILLS=touch.fills, ES_CERTAIN=touch.is_certain, ES_DOUBTFUL=is_doubtful)
        listed = f", (es_axis[]){{{', '.join(axes)}}}" if axes else ""
        operand = list(self._printed.pointers).index(self._printed.pointer_to(touch.element))
        return f"{{{operand}, {' | '.join(how)}, {len(axes)}{listed}}},"

    def _course(self, course: Course) -> str:
        lines = (", ".join(map(self._text, each)) for each in (course.least, course.most))
        fields = [*(f"(int64_t[]){{{each}}}" for each in lines), self._text(course.base)]
        fields.append(str(course.step))
        for limit, otherwise in ((course.low, "INT64_MIN"), (course.high, "INT64_MAX")):
            fields.append(self._text(limit) if limit else otherwise)
        fields += ["true", self._text(course.period)] if course.period else []
        return f"&(es_course){{{', '.join(fields)}}}"

    def _how(self, whole: Designator, marks: Marks) -> list[str]:
        symbol = whole.parts[-1].symbol
        may_have_gaps = symbol.has(Attribute.POINTER | Attribute.ALIAS)
        has_pointers = may_have_gaps or has_component(whole.type, INDIRECT)
        return [*marks(whole), *_flags(ES_POINTERS=has_pointers, ES_UNFENCED=is_unfenced(whole))]

    def _size_and_alignment(self, of: Type) -> str:
        return f"sizeof({self._stored(of)}), _Alignof({self._stored(of)})"

    def _link_table(self, holder: Designator, links: Mapping[Symbol, Link], marks: Marks) -> str:
        structures, rows = self._printed.structures, []
        for symbol, link in links.items():
            if not link.count and not symbol.has(INDIRECT):
                continue  # an array of no elements
            how = ["ES_READS", *_flags(ES_WRITES=link.is_stored), *self._how(link.path, marks)]
            fields = (
                f"offsetof({self._stored(holder.type)}, {structures.field(symbol)})",
                self._size_and_alignment(symbol.type),
                f"{link.count}, {symbol.rank}, {str(symbol.has(Attribute.POINTER)).lower()}",
                "0" if link.count else " | ".join(how),
                self._link_table(link.path, link.links, marks),
            )
            rows.append(f"{{{', '.join(fields)}}}")
        return f"{len(rows)}, (es_component[]){{{', '.join(rows)}}}" if rows else "0, NULL"

    def _operand(self, whole: Designator, marks: Marks) -> str:
        how, offer = self._how(whole, marks), self._offer
        is_unsure = whole.parts[-1].symbol.has(Attribute.POINTER) and whole.root in offer.unsure
        if is_unsure and not any(x.is_certain and x.operand == whole for x in offer.touches):
            how.append("ES_DOUBTFUL")
        links = self._link_table(whole, offer.links.get(whole, {}), marks)
        pointer, size = self._operands.storage(whole).pointer, self._size_and_alignment(whole.type)
        source = next(each.source for each in self._printed.fields if each.name == pointer)
        table = f", {self._tables[whole][0]}" if whole in self._tables else ""
        return f"{{{source}, {size}, {' | '.join(how) or '0'}, {links}{table}}},"

    def text(self, marks: Marks) -> list[str]:
        kernel, operands, totals, out = self._kernel, self._operands, self._printed.totals, Writer()
        out.lines += operands.accessors()
        out.lines += totals.definition(self._printed.structures)
        out.lines += totals.combining_function(self._expressions)
        with out.block(f"void {self._offer.call.name}({', '.join(operands.parameters())})"):
            narrow, *wide = (f'"{each}"' for each in kernel.symbols)
            names = ", ".join([narrow, f"ES_{kernel.walk.name}", *wide])
            preference = ", true" if kernel.prefers_wide else ""
            out.line(f"static es_kernel es_which = {{0, {names}{preference}}};")
            out.line(f"es_which.site = ES_SITE({self._offer.site});")
            out.each(operands.take_views())
            for c_type, text, source in operands.fields:
                if source and not operands.is_parameter(text):
                    out.line(f"{c_type}const {text} = {source};")
            out.lines += self._out.lines
            for table, strides in self._tables.values():
                out.line(f"int64_t {table}[] = {{{', '.join(strides)}}};")
            with out.block("const es_operand es_operands[] =", "};"):
                out.each(self._operand(whole, marks) for whole in self._printed.pointers.values())
            with out.block("const es_touch es_touches[] =", "};"):
                out.each(self._touches)
            out.line(f"const es_argument es_arguments[] = {{{', '.join(self._arguments())}}};")
            offload = f"*{operands.result(DONE)} = es_offload(&(es_launch){{{self._launch()}}});"
            out.each(totals.around(offload, self._expressions))
        return [*out.lines, ""]

    def _arguments(self) -> Iterator[str]:
        pointers = list(self._printed.pointers)
        in_tables = {
            stride.code: f"{table}[{axis}]"
            for whole, (table, _) in self._tables.items()
            for axis, stride in enumerate(self._operands.storage(whole).strides)
        }
        for c_type, text, _ in self._printed.fields:
            if text in pointers:
                yield f"ES_OPERAND({pointers.index(text)})"
            elif text in in_tables:
                yield f"{{&{in_tables[text]}, sizeof(int64_t)}}"
            else:
                yield f"ES_VALUE({c_type.strip()}, {text})"

    def _launch(self) -> str:
        fields = {
            "kernel": "&es_which",
            **{key: value for key, value in self._sizes.items() if value != "0"},
            "operand_count": len(self._printed.pointers),
            "operands": "es_operands",
            "touch_count": len(self._touches),
            "touches": "es_touches",
            "argument_count": len(self._printed.fields),
            "arguments": "es_arguments",
        }
        if self._kernel.may_stray:
            fields["checks_bounds"] = "true"
        if self._printed.totals.folds:
            fields |= {"combine": self._printed.totals.combine, "total": "&es_total"}
            fields |= {"total_size": "sizeof es_total"}
        return ", ".join(f".{key} = {value}" for key, value in fields.items())


def _flags(**flags: bool) -> list[str]:
    return [name for name, is_set in flags.items() if is_set]


def product_launch(offer: ProductOffer, marks: Marks) -> list[str]:
    matrices = ", ".join(f"const CFI_cdesc_t *{name}" for name in "cab")
    how = ", ".join(" | ".join(marks(each)) or "0" for each in offer.storage)
    return [
        f"void {offer.call.name}({matrices}, int32_t *done) {{",
        f'  static es_kernel es_which = {{0, "{offer.symbols[0]}"}};',
        f"  es_which.site = ES_SITE({offer.site});",
        "  const CFI_cdesc_t *const matrices[] = {c, a, b};",
        f"  *done = es_offload_product(&es_which, matrices, (int[]){{{how}}});",
        "}",
        "",
    ]
