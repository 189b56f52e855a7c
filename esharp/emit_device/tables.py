"""Prints the tables that tell the runtime of a loop's operands, and of what it touches in each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from esharp.emit_c.arithmetic import Arithmetic
from esharp.emit_c.expressions import Expressions
from esharp.emit_c.operands import Operands
from esharp.emit_c.text import Names, Writer
from esharp.emit_c.types import Structures
from esharp.emit_c.values import Operations
from esharp.ir.entities import Attribute, Shape, Symbol, Type
from esharp.ir.expressions import Designator
from esharp.ir.interface import Passing
from esharp.ir.layouts import contiguous_strides, is_contiguous
from esharp.ir.queries import INDIRECT, has_component
from esharp.options import Machine
from esharp.partition.evaluation import Evaluation
from esharp.residency.bounds import is_unfenced
from esharp.residency.courses import Course
from esharp.residency.footprints import Link, Touch
from esharp.residency.offers import LoopOffer
from esharp.residency.rank_offers import RankOffer

# Gives the runtime's flags for the storage of a variable: ES_FLEETING and ES_SHARED.
Marks = Callable[[Designator], Sequence[str]]


class Tables:
    def __init__(
        self,
        offer: LoopOffer | RankOffer,
        evaluation: Evaluation,
        operands: Operands,
        names: Names,
        structures: Structures,
        number_of: Callable[[Touch], int],
    ) -> None:
        """`number_of` gives the place of a touch's operand in its table."""
        self._offer, self._operands, self._number_of = offer, operands, number_of
        self._structures, self._stored = structures, structures.stored
        self._out = Writer(1)  # what the footprint's expressions need said first
        math = Arithmetic(Operations(self._out, names, 1, 0), Machine(), True)
        self.expressions = Expressions(math, operands, structures, evaluation)
        self.text = self.expressions.places.addresses.text
        self.touches = list(dict.fromkeys(map(self._touch, offer.touches)))

    def write_fields(self, out: Writer) -> None:
        """Defines the names that the tables use."""
        out.each(self._operands.take_views())
        for c_type, text, source in self._operands.fields:
            if source and not self._operands.is_parameter(text):
                out.line(f"{c_type}const {text} = {source};")
        out.lines += self._out.lines

    def write(
        self,
        out: Writer,
        operands: Iterable[Designator],
        marks: Marks,
        strides: Mapping[Designator, str],
    ) -> None:
        """`strides` names the tables of those that the runtime may change."""
        with out.block("const es_operand es_operands[] =", "};"):
            out.each(self._operand(whole, marks, strides.get(whole, "")) for whole in operands)
        with out.block("const es_touch es_touches[] =", "};"):
            out.each(self.touches)

    def strides(self, whole: Designator) -> list[str]:
        if not is_contiguous(whole.parts[-1].symbol):
            return [each.code for each in self._operands.storage(whole).strides]
        size = f"(int64_t)sizeof({self._stored(whole.type)})"
        counts = contiguous_strides(whole.parts)[: whole.rank]
        return [f"({self.text(each)}) * {size}" if n else size for n, each in enumerate(counts)]

    def _touch(self, touch: Touch) -> str:
        whole, axes = touch.operand, []
        for axis, stride in zip(touch.axes, self.strides(whole), strict=True):
            limit = "ES_UNBOUNDED" if axis.limit is None else self.text(axis.limit)
            positions = ", ".join(map(self.text, (axis.first, axis.count, axis.step)))
            fields = [positions, limit, stride, *[".is_checked = true"] * axis.is_checked]
            fields += [".is_unknown = true"] * axis.is_unknown
            fields += [f".index = {axis.index}"] if axis.index else []
            fields += [f".course = {self._course(axis.course)}"] if axis.course else []
            axes.append(f"{{{', '.join(fields)}}}")
        how = ["ES_WRITES" if touch.is_store else "ES_READS"]
        is_doubtful = not touch.is_certain and any(each.limit is None for each in touch.axes)
        how += _flags(ES_FILLS=touch.fills, ES_CERTAIN=touch.is_certain, ES_DOUBTFUL=is_doubtful)
        how += _flags(ES_IN_TURN=touch.is_in_turn)
        listed = f", (es_axis[]){{{', '.join(axes)}}}" if axes else ""
        operand = self._number_of(touch)
        return f"{{{operand}, {' | '.join(how)}, {len(axes)}{listed}}},"

    def _course(self, course: Course) -> str:
        lines = (", ".join(map(self.text, each)) for each in (course.least, course.most))
        fields = [*(f"(int64_t[]){{{each}}}" for each in lines), self.text(course.base)]
        fields.append(str(course.step))
        for limit, otherwise in ((course.low, "INT64_MIN"), (course.high, "INT64_MAX")):
            fields.append(self.text(limit) if limit else otherwise)
        fields += ["true", self.text(course.period)] if course.period else []
        fields += [f".divisor = {course.divisor}"] if course.divisor > 1 else []
        return f"&(es_course){{{', '.join(fields)}}}"

    def _how(self, whole: Designator, marks: Marks) -> list[str]:
        symbol = whole.parts[-1].symbol
        may_have_gaps = symbol.has(Attribute.POINTER | Attribute.ALIAS)
        has_pointers = may_have_gaps or has_component(whole.type, INDIRECT)
        is_dummy = (
            symbol.has(Attribute.DUMMY) and symbol.shape is Shape.EXPLICIT and symbol.rank > 0
        )
        more = _flags(ES_POINTERS=has_pointers, ES_UNFENCED=is_unfenced(whole), ES_DUMMY=is_dummy)
        return [*marks(whole), *more]

    def _size_and_alignment(self, of: Type) -> str:
        return f"sizeof({self._stored(of)}), _Alignof({self._stored(of)})"

    def _link_table(self, holder: Designator, links: Mapping[Symbol, Link], marks: Marks) -> str:
        structures, rows = self._structures, []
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

    def _operand(self, whole: Designator, marks: Marks, strides: str) -> str:
        how, offer = self._how(whole, marks), self._offer
        is_unsure = whole.parts[-1].symbol.has(Attribute.POINTER) and whole.root in offer.unsure
        if is_unsure and not any(x.is_certain and x.operand == whole for x in offer.touches):
            how.append("ES_DOUBTFUL")
        links = self._link_table(whole, offer.links.get(whole, {}), marks)
        pointer, size = self._operands.storage(whole).pointer, self._size_and_alignment(whole.type)
        source = next(each.source for each in self._operands.fields if each.name == pointer)
        table = f", {strides}" if strides else ""
        for number, each in enumerate(offer.cpu_call.arguments if offer.cpu_call else (), 1):
            if each.actual == whole and each.passing is not Passing.VALUE:
                table += f", .argument = {number}"
        return f"{{{source}, {size}, {' | '.join(how) or '0'}, {links}{table}}},"


def _flags(**flags: bool) -> list[str]:
    return [name for name, is_set in flags.items() if is_set]
