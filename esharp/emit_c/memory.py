"""Loads and stores, for each way that the lanes' addresses may lie."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from esharp.emit_c.addresses import Addresses
from esharp.emit_c.lane_rows import LaneRows
from esharp.emit_c.types import part_type, scalar_name
from esharp.emit_c.values import Operations, Value, computed, joined, number
from esharp.ir.entities import INDEX, INTEGER, Category, Type
from esharp.ir.expressions import Expr
from esharp.ir.indices import Index, index, product
from esharp.records import frozen

_MOST_SHUFFLED = 8  # elements between lanes, as in runtime/lanes/memory.h
_IF_LIKELY = {None: "", 0: "_same", 1: "_near"}  # as in runtime/lanes/near.h
Term = tuple[Index, str]  # so many units, and the C for a unit's bytes


@frozen
class Place:
    """Where lane 0 is, and how far the others are from it."""

    lvalue: str
    steps: tuple[Term, ...] = ()  # from one lane to the next
    guards: tuple[str, ...] = ()  # unless these hold, the steps are not even
    offsets: tuple[Term, ...] = ()  # that vary in no pattern
    structure: tuple[str, str] | None = None  # the array element that holds it, and its C type
    likely_step: int | None = None  # what those offsets come to in most vectors, in elements
    is_far: bool = False  # its steps are surely not those of neighbours
    apart: int | None = None  # the likely number of elements, or of complex parts, in its steps
    is_vector: bool = False  # it holds one value for each lane
    is_own: bool = False  # it lies in a local array of such vectors
    is_streamed: bool = False  # stores to it bypass the cache if the kernel's `es_streams` is set

    def field(self, text: str) -> Place:
        return replace(self, lvalue=f"{self.lvalue}.{text}")


class Memory:
    def __init__(
        self, ops: Operations, addresses: Addresses, value: Callable[[Expr], Value]
    ) -> None:
        self._ops, self._addresses, self._value = ops, addresses, value
        self.may_stream = False
        self.crosses_rows = False  # a stride that is not known is that of a later dimension

    def read(self, place: Place, of: Type) -> Value:
        ops, stored = self._ops, part_type(of)
        if of.category is Category.COMPLEX and (rows := self._pairs(place, stored)):
            return joined(rows.read_record((0, 1)))
        if of.category is Category.COMPLEX:
            return joined([self.read(place.field(each), stored) for each in ("re", "im")])
        if place.offsets:
            function, *arguments = self._scattered(place, may_look_up=True)
            function += _IF_LIKELY[place.likely_step]
            value = ops.call(function, stored, f"&{place.lvalue}", *arguments, ops.on)
        elif place.structure and [count.constant for count, _ in place.steps] == [1]:
            holder, c_type = place.structure
            offset = f"offsetof({c_type}, {place.lvalue.removeprefix(f'{holder}.')})"
            value = ops.call("field", stored, f"&{holder}", offset, f"sizeof({c_type})", ops.on)
        elif place.steps:
            function, *stride = self._in_steps(place, stored, "read", "load")
            if function == "read_spaced" and (self.crosses_rows or place.is_far):
                function = "read_apart"
            value = ops.call(function, stored, f"&{place.lvalue}", *stride, ops.on)
        else:
            value = Value(stored, place.lvalue, place.is_vector)
        return self.as_logical(value, of)

    def write(self, place: Place, value: Value, *, is_masked: bool = True) -> None:
        ops = self._ops
        if value.imaginary and (rows := self._pairs(place, value.type)):
            rows.write_record(dict(enumerate(ops.kept(value, "z").parts)))
            return
        if value.imaginary:
            for field, part in zip(("re", "im"), ops.constant("z", value).parts, strict=True):
                self.write(place.field(field), part, is_masked=is_masked)
            return
        if value.is_logical:
            value = ops.select(value, *(number(each, part_type(value.type)) for each in (1, 0)))
        address = f"&{place.lvalue}"
        if place.offsets:
            _, offsets = self._scattered(place, may_look_up=False)
            function = "scatter_near" if place.likely_step else "scatter"
            call = ops.call(function, value.type, address, offsets, ops.spread(value).code, ops.on)
        elif place.is_vector:
            old = Value(value.type, place.lvalue, is_varying=True)
            ops.assign(old, ops.select(ops.live, value, old) if is_masked else value)
            return
        elif place.steps or value.is_varying:
            vector = ops.spread(value).code
            function, *stride = self._in_steps(place, value.type, "write", "store")
            if place.is_streamed and function == "write":
                function, stride, self.may_stream = "stream", ["es_streams"], True
            call = ops.call(function, value.type, address, *stride, vector, ops.on)
        else:
            ops.out.line(f"{place.lvalue} = {value.code};")
            return
        ops.out.line(f"{call.code};")

    def address_in_lane(self, place: Place) -> tuple[str, bool, str]:
        """The address in the lane `lane`, whether that varies, and the stride if there is one."""
        first = f"(char *)&{place.lvalue}"
        if place.offsets:
            function, vector, *scale = self._scattered(place, may_look_up=True)
            of = INTEGER if function == "lookup" else INDEX
            offsets = self._ops.constant("offsets", Value(of, vector, is_varying=True))
            factors = [f"(int64_t){offsets.code}[lane]", *(f"({each})" for each in scale)]
            return f"{first} + {' * '.join(factors)}", True, ""
        if not place.steps:
            return first, False, ""
        stride = f"({' + '.join(self._bytes(count, unit) for count, unit in place.steps)})"
        return f"{first} + lane * {stride}", True, stride

    def rows(self, place: Place, of: Type, step: str) -> LaneRows:
        """The elements that follow this place in each lane, `step` bytes apart."""
        if place.offsets:
            function, *where = self._scattered(place, may_look_up=True)
            indices = ", ".join(where) if function == "lookup" else ""
            offsets = f"es_scaled_i64x{self._ops.lanes}({indices})" if indices else where[0]
            return LaneRows(self._ops, of, place.lvalue, offsets, "", step, indices=indices)
        stride = " + ".join(self._bytes(count, unit) for count, unit in place.steps)
        offsets = f"es_multiples_i64x{self._ops.lanes}({stride})"
        is_fixed = all(count.constant is not None for count, _ in place.steps)
        return LaneRows(self._ops, of, place.lvalue, offsets, stride, step, place.apart, is_fixed)

    def _pairs(self, place: Place, part: Type) -> LaneRows | None:
        """A complex number in memory is a record of two fields."""
        if place.is_own or not (place.steps or place.offsets):
            return None
        rows = self.rows(place.field("re"), part, f"sizeof({scalar_name(part)})")
        return replace(rows, is_foreseen=False)

    def as_logical(self, value: Value, of: Type) -> Value:
        if of.category is not Category.LOGICAL:
            return value
        return replace(self._ops.compare(value, "!=", number(0, value.type)), type=of)

    def _in_steps(self, place: Place, of: Type, adjacent: str, shuffling: str) -> list[str]:
        """The function for evenly spaced lanes, and the stride if it takes one."""
        steps = [(count.constant, unit) for count, unit in place.steps]
        if steps == [(1, f"sizeof({scalar_name(of)})")]:
            return [adjacent]
        stride = " + ".join(self._bytes(count, unit) for count, unit in place.steps) or "0"
        is_near = all(count is not None and -1 <= count <= _MOST_SHUFFLED for count, _ in steps)
        return [shuffling if steps and is_near else f"{adjacent}_spaced", stride]

    def _bytes(self, count: Index, unit: str) -> str:
        text = self._addresses.text(count)
        if "1" in (text, unit):
            return text if unit == "1" else f"(int64_t){unit}"
        return f"{text if len(count.terms) == 1 else f'({text})'} * (int64_t){unit}"

    def _scattered(self, place: Place, *, may_look_up: bool) -> list[str]:
        """The function that reads such a place, and its arguments after the base."""
        ops, varies = self._ops, self._addresses.varies
        terms = [(term, unit) for count, unit in place.offsets for term in count.terms]
        (multiple, factors), unit = terms[0]
        moving = [each for each in factors if varies(each)]
        if len(terms) == len(moving) == 1 and moving[0].type.kind <= 4:
            scale = self._bytes(product(f for f in factors if not varies(f)) * multiple, unit)
            small = ops.spread(ops.convert(self._value(moving[0]), INTEGER)).code
            if may_look_up:
                return ["lookup", small, scale]
            return ["gather", f"es_scaled_i64x{ops.lanes}({small}, {scale})"]
        total = index(0)
        for count, unit in place.offsets:
            total += count if unit == "1" else count * computed(Value(INDEX, f"(int64_t){unit}"))
        return ["gather", ops.spread(self._value(total.expr())).code]
