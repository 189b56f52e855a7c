"""Prints a device's kernel. `cuda.py` and `opencl.py` add what each dialect has of its own.

The input is a `GpuKernel`, which is legal and has its operands. The output is a function for each
of its forms. In the narrow one a thread takes an element, and neighbours in a row are neighbours in
a warp. In the wide one a whole block takes an element, and shares out its inner loops.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

from esharp.analysis.overlap import may_alias, may_meet
from esharp.emit_c.expressions import Expressions
from esharp.emit_c.memory import Place
from esharp.emit_c.operands import Operands
from esharp.emit_c.text import Names, Writer
from esharp.emit_c.totals import Totals
from esharp.emit_c.types import Structures
from esharp.emit_c.values import name
from esharp.emit_device.arithmetic import DeviceArithmetic, DeviceOperations
from esharp.emit_device.control import BlockControl, ThreadControl
from esharp.emit_device.dialect import DeviceDialect
from esharp.emit_device.places import DevicePlaces
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX, Attribute, Symbol
from esharp.ir.expressions import Designator, Part
from esharp.residency.offers import GpuForm, GpuKernel
from esharp.residency.walks import Walk, early_loads


class PrintedKernel(ABC):
    """Its `lines`, and the names in them, which its launch needs too."""

    dialect: ClassVar[DeviceDialect]

    def __init__(self, kernel: GpuKernel, structures: Structures, *, may_restrict: bool) -> None:
        self.kernel, self.structures, self.names = kernel, structures, Names(self.dialect.reserved)
        self.operands = Operands(kernel.outline.call(""), self.names, structures)
        self.totals = Totals(kernel.symbol, kernel.loop.body)
        self._may_restrict, self._accesses = may_restrict, kernel.accesses
        for value in kernel.values:
            self.operands.value(value)
        self.pointers = {self.operands.storage(each).pointer: each for each in kernel.storage}
        for whole in kernel.packable:
            self.operands.pass_strides(whole)
        for whole, numbers in kernel.windows.items():
            for _ in range(max(numbers.values())):
                self.pointers[self.operands.second_pointer(whole)] = whole
        self.extents = [
            self.operands.count(each) + ("" if integer_value(each) is None else "L")
            for each in kernel.loop.extents
        ]
        known = len(self.operands.fields)
        bodies = [self._body(form, is_wide=n > 0) for n, form in enumerate(kernel.forms)]
        # One launch serves both dialects, whichever order their bodies ask for the rest in.
        fields = self.operands.fields
        self.fields = [*fields[:known], *sorted(fields[known:], key=lambda each: each.source)]
        self.lines = self.totals.definition(structures)
        for number, (symbol, body) in enumerate(zip(kernel.symbols, bodies, strict=True)):
            self.lines += self._function(symbol, body, is_wide=number > 0)

    def pointer_to(self, element: tuple[Part, ...]) -> str:
        whole = make.whole(element)
        if whole not in self.kernel.windows:
            return self.operands.storage(whole).pointer
        pointers = [text for text, each in self.pointers.items() if each == whole]
        return pointers[self.kernel.windows[whole][element]]

    @abstractmethod
    def _function(self, symbol: str, body: Sequence[str], *, is_wide: bool) -> list[str]: ...

    @staticmethod
    def _head(start: str, parameters: Sequence[str]) -> list[str]:
        head = Writer()
        head.line(f"{start}({', '.join(parameters)}) {{")
        return head.lines

    def _body(self, form: GpuForm, *, is_wide: bool) -> list[str]:
        out, kernel, totals = Writer(1), self.kernel, self.totals
        math = DeviceArithmetic(
            DeviceOperations(out, self.names, 1, 0), self.dialect, kernel.is_strict
        )
        expressions = Expressions(
            math, self.operands, self.structures, kernel.outline.evaluation, DevicePlaces
        )
        places = expressions.places
        assert isinstance(places, DevicePlaces)
        places.checks, places.exits = form.checks, None if self.dialect.can_exit else []
        places.pointer_to = self.pointer_to
        control = (BlockControl if is_wide else ThreadControl)(
            expressions, form.homes, self.dialect
        )

        variables = totals.declare(control)
        counters = [self.names.fresh(each.name) for each in form.loop.indices]
        for symbol, counter in zip(form.loop.indices, counters, strict=True):
            places.addresses.counters[symbol] = counter
            expressions.variables[symbol] = name(INDEX, counter)

        def element() -> None:
            if not self._is_batching(is_wide):
                control.body(form.loop.body)
                return
            shared = "".join(f", &{part.code}" for total in variables for part in total.parts)
            with places.scope():
                for each in () if form.checks else early_loads(form.loop):
                    expressions.converted(each, each.type)
                with out.block(f"return [={shared}]()", "};"):
                    control.body(form.loop.body)

        with places.giving_up():
            self._each_element(out, counters, is_wide, element)
        for fold, member, total in zip(totals.folds, totals.members, variables, strict=True):
            if not is_wide:
                control.across_block(fold, total)
            partials = f"(({self.dialect.in_memory}struct {totals.tag} *)ES_PARTIALS)"
            with out.block("if (es_thread() == 0)"):
                places.memory.write(Place(f"{partials}[es_block()].{member}"), total)
        return [*(f"  {each}" for each in control.shared_arrays), *out.lines]

    def _is_batching(self, is_wide: bool) -> bool:
        return self.dialect.has_closures and self.kernel.walk is Walk.BATCHING and not is_wide

    def _each_element(
        self, out: Writer, counters: Sequence[str], is_wide: bool, body: Callable[[], None]
    ) -> None:
        first, *others = counters
        reduces, wide = (str(bool(each)).lower() for each in (self.totals.folds, is_wide))
        out.line(f"const es_turns es_x = es_turns_along(es, {reduces}, {wide});")
        along = f"for (int64_t {first} = es_x.first + 1; {first} <= es_x.end; {first} += es_x.step)"
        end = "}"
        if self._is_batching(is_wide):
            along, end = f"es_in_batches(es_x, [&](const int64_t {first})", "});"
        if not others:
            with out.block(along, end):
                body()
            return
        out.line(f"const es_turns es_y = es_turns_across(es, {reduces});")
        with out.block("for (int64_t es_row = es_y.first; es_row < es_y.end; es_row += es_y.step)"):
            self._split_row(out, others)
            with out.block(along, end):
                body()

    def _split_row(self, out: Writer, counters: Sequence[str]) -> None:
        """Defines the indices after the first, from `es_row`."""
        counts = self.extents[1:]
        for axis, counter in enumerate(counters):
            position = "es_row" + "".join(f" / {each}" for each in counts[:axis])
            position += f" % {counts[axis]}" if axis < len(counters) - 1 else ""
            out.line(f"const int64_t {counter} = {position} + 1;")

    def _is_restricted(self, whole: Designator, is_wide: bool) -> bool:
        """If it is, a load may move past the barrier that waits for another thread's store."""
        is_shared = (is_wide or whole in self.kernel.windows) and self._is_stored(whole)
        return self._may_restrict and self._is_alone(whole) and not is_shared

    def _is_stored(self, whole: Designator) -> bool:
        return any(a.is_store and not a.is_indirect and a.operand == whole for a in self._accesses)

    def _is_alone(self, whole: Designator) -> bool:
        """Whether no other route leads to storage that this one, or that other, stores to."""
        if any(each.is_indirect for each in self._accesses):
            if may_alias(whole, None) or len(whole.parts) > 1:
                return False
        return not any(
            (may_meet(whole, other) or _may_be_one_storage(whole.root, other.root))
            and (self._is_stored(whole) or self._is_stored(other))
            for other in self.pointers.values()
            if other != whole
        )


def _may_be_one_storage(first: Symbol, second: Symbol) -> bool:
    """The standard forbids it, but a dummy may be any variable that its caller could reach."""
    pair = (first, second)
    if first is second or any(each.has(Attribute.GENERATED) for each in pair):
        return False
    if all(each.has(Attribute.DUMMY | Attribute.COMMON) for each in pair):
        return True
    return any(each.has(Attribute.DUMMY) for each in pair) and first.owner is not second.owner
