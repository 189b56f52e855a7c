"""Prints the moves that take a row of neighbours for each lane: see runtime/lanes/rows.h.

For the fields `x(1, j)`, `x(2, j)` and `x(3, j)` that is

    f64x8 fields[8];
    read_record_f64x8(fields, &x[0], offsets, 0, sizeof(double), 0x7, on);
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from esharp.emit_c.values import Operations, Value, name
from esharp.ir.entities import Type
from esharp.records import frozen


@frozen
class LaneRows:
    ops: Operations
    type: Type
    first: str  # the element from which the offsets count
    offsets: str  # to the row of each lane
    stride: str  # of the offsets, or 0
    step: str  # the bytes between the elements of a row

    def read_record(self, positions: Sequence[int]) -> list[Value]:
        fields = self._fields(";")
        self._move_record("read_record", fields, positions)
        return [name(self.type, f"{fields}[{each}]", is_varying=True) for each in positions]

    def write_record(self, values: Mapping[int, Value]) -> None:
        listed = ", ".join(
            f"[{position}] = {self.ops.spread(x).code}" for position, x in values.items()
        )
        self._move_record("write_record", self._fields(f" = {{{listed}}};"), values)

    def move_runs(self, panel: str, count: Value, *, is_load: bool) -> None:
        function = "read_runs" if is_load else "write_runs"
        self._call(function, panel, self.step, self.ops.spread(count).code)

    def _fields(self, ending: str) -> str:
        ops, fields = self.ops, self.ops.fresh("fields")
        ops.out.line(f"{ops.vector_name(self.type)} {fields}[{ops.lanes}]{ending}")
        return fields

    def _move_record(self, function: str, fields: str, positions: Iterable[int]) -> None:
        self._call(function, fields, self.stride, self.step, hex(sum(1 << n for n in positions)))

    def _call(self, function: str, vectors: str, *rest: str) -> None:
        arguments = vectors, f"&{self.first}", self.offsets, *rest, self.ops.on
        self.ops.out.line(f"{self.ops.call(function, self.type, *arguments).code};")
