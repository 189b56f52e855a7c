"""The C function through which host.f90 offers a loop to the GPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from esharp.emit_c.arithmetic import Arithmetic
from esharp.emit_c.control import Control
from esharp.emit_c.expressions import Expressions
from esharp.emit_c.memory import Place
from esharp.emit_c.text import Writer
from esharp.emit_c.values import Operations
from esharp.emit_cuda.accesses import STRAYED
from esharp.emit_cuda.kernels import DeviceKernel
from esharp.emit_cuda.touches import Link, Touch, Touches, flat_stride, links_of
from esharp.ir import make
from esharp.ir.entities import Attribute, Symbol, Type
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import Index, index
from esharp.ir.interface import DONE, KernelCall, Passing
from esharp.ir.queries import INDIRECT, has_component
from esharp.options import Machine
from esharp.residency.bounds import is_unfenced

# Gives the runtime's flags for the storage of a variable: ES_FLEETING and ES_SHARED.
Marks = Callable[[Designator], Sequence[str]]


class Launch:
    """`unsure` holds the pointers that only called procedures name, which may be undefined."""

    def __init__(
        self, kernel: DeviceKernel, symbol: str, cycles: Expr, unsure: set[Symbol]
    ) -> None:
        self.kernel, self._unsure = kernel, unsure
        operands, self._stored = kernel.operands, kernel.setting.structures.stored
        self._out = Writer(1)
        self._ops = Operations(self._out, kernel.names, 1, 0)
        self._expressions = Expressions(
            Arithmetic(self._ops, Machine(), True), operands, kernel.setting.structures
        )
        self._links = links_of(kernel.accesses)
        self._pointers = {
            operands.pointers[text]: source
            for _, text, source in kernel.fields
            if text in operands.pointers
        }
        touches = [
            touch
            for each in kernel.variants
            for touch in Touches(kernel.loop, each.steady).of(each.accesses, each.checked)
        ]
        self._touches = list(dict.fromkeys(map(self._touch, touches)))
        self._certain = {each.operand for each in touches if each.is_certain}
        scratch = (self._text(each.scratch_bytes) for each in kernel.variants)
        self._sizes = {
            "row": kernel.extents[0],
            "rows": " * ".join(kernel.extents[1:]) or "1",
            "cycles": operands.value("cycles", cycles).code
            if index(cycles).constant is None
            else self._text(index(cycles)),
            "width": self._text(kernel.width),
            "scratch_bytes": " + ".join(each for each in scratch if each != "0") or "0",
        }
        self._results = [self._output(each.name, make.variable(each)) for each in kernel.totals]
        self._done = self._output("done", DONE)
        views = tuple((each, accessor) for each, (_, accessor) in operands.views.items())
        self.call = KernelCall(symbol, operands.arguments, views)

    def _output(self, wish: str, variable: Designator) -> str:
        operands = self.kernel.operands
        text = operands.parameter(
            wish, variable, Passing.ADDRESS, f"{self._stored(variable.type)} *"
        )
        operands.mark_written(variable)
        return text

    def _text(self, value: Index) -> str:
        return self._expressions.places.addresses.text(value)

    @property
    def storage(self) -> Iterator[Designator]:
        """Each variable and component whose bytes may go to the device."""
        yield from self._pointers
        pending = [link for links in self._links.values() for link in links.values()]
        for link in pending:  # grows as we go
            pending += link.links.values()
            yield from [] if link.count else [link.path]

    def _touch(self, touch: Touch) -> str:
        whole, axes = touch.operand, []
        size = f"(int64_t)sizeof({self._stored(whole.type)})"
        strides = self.kernel.operands.storage(whole).strides
        for number, axis in enumerate(touch.axes):
            stride = strides[number].code if strides else size
            if number and not strides:
                stride = f"({self._text(flat_stride(whole, number))}) * {size}"
            limit = "ES_UNBOUNDED" if axis.limit is None else self._text(axis.limit)
            positions = ", ".join(map(self._text, (axis.first, axis.count, axis.step)))
            axes.append(f"{{{positions}, {limit}, {stride}{', true' * axis.is_checked}}}")
        how = ["ES_WRITES" if touch.is_store else "ES_READS", *["ES_FILLS"] * touch.fills]
        how += ["ES_CERTAIN"] * touch.is_certain
        if not touch.is_certain and any(each.limit is None for each in touch.axes):
            how.append("ES_DOUBTFUL")
        listed = f", (es_axis[]){{{', '.join(axes)}}}" if axes else ""
        return f"{{{list(self._pointers).index(whole)}, {' | '.join(how)}, {len(axes)}{listed}}},"

    def _how(self, whole: Designator, marks: Marks) -> list[str]:
        symbol = whole.parts[-1].symbol
        may_have_gaps = symbol.has(Attribute.POINTER | Attribute.ALIAS)
        return [
            *marks(whole),
            *["ES_POINTERS"] * (may_have_gaps or has_component(whole.type, INDIRECT)),
            *["ES_UNFENCED"] * is_unfenced(whole),
        ]

    def _size_and_alignment(self, of: Type) -> str:
        return f"sizeof({self._stored(of)}), _Alignof({self._stored(of)})"

    def _link_table(self, holder: Designator, links: Mapping[Symbol, Link], marks: Marks) -> str:
        structures, rows = self.kernel.setting.structures, []
        for symbol, link in links.items():
            if not link.count and not symbol.has(INDIRECT):
                continue  # an array of no elements
            how = ["ES_READS", *["ES_WRITES"] * link.is_stored, *self._how(link.path, marks)]
            fields = (
                f"offsetof({self._stored(holder.type)}, {structures.field(symbol)})",
                self._size_and_alignment(symbol.type),
                f"{link.count}, {symbol.rank}, {str(symbol.has(Attribute.POINTER)).lower()}",
                "0" if link.count else " | ".join(how),
                self._link_table(link.path, link.links, marks),
            )
            rows.append(f"{{{', '.join(fields)}}}")
        return f"{len(rows)}, (es_link[]){{{', '.join(rows)}}}" if rows else "0, NULL"

    def _operand(self, whole: Designator, marks: Marks) -> str:
        how = self._how(whole, marks)
        is_pointer = whole.parts[-1].symbol.has(Attribute.POINTER)
        if is_pointer and whole.root in self._unsure and whole not in self._certain:
            how.append("ES_DOUBTFUL")
        links = self._link_table(whole, self._links.get(whole, {}), marks)
        size = self._size_and_alignment(whole.type)
        return f"{{{self._pointers[whole]}, {size}, {' | '.join(how) or '0'}, {links}}},"

    def text(self, marks: Marks) -> list[str]:
        kernel, operands, out = self.kernel, self.kernel.operands, Writer()
        out.lines += [f"void {accessor}(es_view *);" for _, accessor in self.call.views]
        out.lines += [*kernel.totals_structure(), *self._combine()]
        with out.block(f"void {self.call.name}({', '.join(operands.parameters)})"):
            names = ", ".join(f'"{each}"' for each in kernel.symbols)
            preference = ", true" if kernel.wide and kernel.prefers_wide else ""
            out.line(f"static es_kernel es_which = {{0, {names}{preference}}};")
            out.line(f"es_which.site = ES_SITE({kernel.site});")
            for view, accessor in operands.views.values():
                out.line(f"es_view {view} = {{0}};")
                out.line(f"{accessor}(&{view});")
            given = {each.name for each in self.call.arguments}
            for c_type, text, source in operands.fields:
                if text not in given:
                    out.line(f"{c_type}const {text} = {source};")
            out.lines += self._out.lines
            with out.block("es_operand es_operands[] =", "};"):
                for whole in self._pointers:
                    out.line(self._operand(whole, marks))
            with out.block("const es_touch es_touches[] =", "};"):
                for each in self._touches:
                    out.line(each)
            if kernel.may_stray:
                out.line(f"uint64_t {STRAYED};")
            out.line(f"void *es_parameters[] = {{{', '.join(['NULL', *self._parameters()])}}};")
            self._offer(out)
        return [*out.lines, ""]

    def _parameters(self) -> Iterator[str]:
        pointers = self.kernel.operands.pointers
        for c_type, text, _ in self.kernel.fields:
            if text in pointers:
                yield f"&es_operands[{list(self._pointers).index(pointers[text])}].device"
            else:
                yield f"&({c_type.strip()}){{{text}}}"
        if self.kernel.may_stray:
            yield f"&{STRAYED}"

    def _offer(self, out: Writer) -> None:
        kernel = self.kernel
        fields = {
            "kernel": "&es_which",
            **{key: value for key, value in self._sizes.items() if value != "0"},
            "operand_count": len(self._pointers),
            "operands": "es_operands",
            "touch_count": len(self._touches),
            "touches": "es_touches",
            "parameters": "es_parameters",
        }
        if kernel.may_stray:
            fields["stray_signal"] = f"&{STRAYED}"
        if self._results:
            starts = ", ".join(f"*{each}" for each in self._results)
            out.line(f"struct {kernel.symbol}_totals es_total = {{{starts}}};")
            fields |= {"combine": f"{kernel.symbol}_combine", "total": "&es_total"}
            fields |= {"total_size": "sizeof es_total"}
        listed = ", ".join(f".{key} = {value}" for key, value in fields.items())
        out.line(f"*{self._done} = es_offload(&(es_launch){{{listed}}});")
        for result, member in zip(self._results, kernel.totals.values(), strict=True):
            out.line(f"*{result} = es_total.{member};")

    def _combine(self) -> list[str]:
        kernel = self.kernel
        if not kernel.folds:
            return []
        self._ops.out = out = Writer()
        control = Control(self._expressions, kernel.setting.structures, kernel.site)
        memory, totals = self._expressions.places.memory, f"struct {kernel.symbol}_totals"
        with out.block(
            f"static void {kernel.symbol}_combine(void *es_result, const void *es_block)"
        ):
            out.line(f"{totals} *es_total = es_result;")
            out.line(f"const {totals} *es_partial = es_block;")
            for each in kernel.folds:
                member = kernel.totals[each.symbol]
                places = [Place(f"{holder}->{member}") for holder in ("es_total", "es_partial")]
                total, partial = (memory.read(place, each.symbol.type) for place in places)
                memory.write(places[0], control.folded(each.fold, total, partial))
        return [*out.lines, ""]
