"""Prints the moves that take a row of neighbours for each lane: see runtime/lanes/records.h.

The fields go in groups that one load can take. For `x(1, j)` and `x(2, j)` that is

    const es_addresses_i64x4 rows = es_rows_of_i64x4(&x[0], offsets, on, es_zeros);
    f64x4 fields[2];
    read_pieces_f64x4(fields, rows, 0, 0x3);
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from esharp.emit_c.types import scalar_name
from esharp.emit_c.values import Operations, Value, name
from esharp.ir.entities import Type
from esharp.partition.spacing import MOST_IN_WHOLE_VECTORS
from esharp.records import frozen

_PIECE, _WIDE_PIECE = 16, 32  # bytes


@frozen
class _Group:
    """The fields of one move."""

    first: int
    wanted: tuple[int, ...]  # counted from the first
    room: int  # the vectors that the move needs


@frozen
class LaneRows:
    ops: Operations
    type: Type
    first: str  # the element from which the offsets count
    offsets: str  # to the row of each lane
    stride: str  # of the offsets, if they have one
    step: str  # the bytes between the elements of a row
    apart: int | None = None  # the likely number of elements in that stride
    is_fixed: bool = False  # that number is certain
    indices: str = ""  # a narrow vector and a scale, if the offsets are their product
    is_foreseen: bool = True  # later vectors go on along the same stride

    def read_record(self, positions: Iterable[int]) -> list[Value]:
        values, moves = [], []
        for group in self._groups(list(positions)):
            moves.append((fields := self._fields(group, ""), group))
            values += [name(self.type, f"{fields}[{n}]", is_varying=True) for n in group.wanted]
        self._move("read", moves)
        return values

    def write_record(self, values: Mapping[int, Value]) -> None:
        moves = []
        for group in self._groups(list(values)):
            spread = (
                f"[{n}] = {self.ops.spread(values[group.first + n]).code}" for n in group.wanted
            )
            moves.append((self._fields(group, f" = {{{', '.join(spread)}}}"), group))
        self._move("write", moves)

    def move_runs(self, panel: str, count: Value, *, is_load: bool) -> None:
        where = f"&{self.first}", self.offsets, self.step, self.ops.spread(count).code
        self._call("read_runs" if is_load else "write_runs", panel, *where, self.ops.on)

    @property
    def _count(self) -> int | None:
        """The elements of a record, if whole vectors are to be shuffled."""
        is_dense = 2 <= (self.apart or 0) <= MOST_IN_WHOLE_VECTORS
        return self.apart if is_dense and self.ops.vector_bytes == 64 else None

    def _groups(self, positions: list[int]) -> Iterator[_Group]:
        size, lanes = self.type.kind, self.ops.lanes
        narrow = min(_PIECE // size, lanes)
        widest = _WIDE_PIECE // size if size * lanes == 64 else narrow
        while positions:
            first = positions[0]
            wanted = tuple(n - first for n in positions if n - first < (self._count or widest))
            yield _Group(first, wanted, self._count or (narrow if wanted[-1] < narrow else widest))
            positions = positions[len(wanted) :]

    def _fields(self, group: _Group, ending: str) -> str:
        ops, fields = self.ops, self.ops.fresh("fields")
        ops.out.line(f"{ops.vector_name(self.type)} {fields}[{group.room}]{ending};")
        return fields

    def _move(self, verb: str, moves: list[tuple[str, _Group]]) -> None:
        """The quick moves, behind a test of whatever they assume."""
        out, size = self.ops.out, f"sizeof({scalar_name(self.type)})"
        tests = [f"{self.step} == {size}"] if self.step != size else []
        if self._count and not self.is_fixed:
            tests.append(f"{self.stride} == {self._count} * {size}")
        quickly = self._whole_vectors if self._count else self._pieces
        if not tests:
            quickly(verb, moves)
            return
        with out.block(f"if (ES_LIKELY({' && '.join(tests)}))"):
            quickly(verb, moves)
        with out.block("else"):
            for fields, group in moves:
                first = f"(char *)&{self.first} + {group.first} * {self.step}"
                where = first, self.offsets, self.step, _bits(group)
                self._call(f"{verb}_fields", fields, *where, self.ops.on)

    def _whole_vectors(self, verb: str, moves: list[tuple[str, _Group]]) -> None:
        for fields, group in moves:
            first = f"&{self.first}" + (f" + {group.first}" if group.first else "")
            self._call(
                f"{verb}_records", fields, first, str(self._count), _bits(group), self.ops.on
            )

    def _pieces(self, verb: str, moves: list[tuple[str, _Group]]) -> None:
        ops, rows, kind = self.ops, self.ops.fresh("rows"), f"i64x{self.ops.lanes}"
        spare = "es_zeros" if verb == "read" else ops.names.fresh("spare")
        if verb == "write":
            ops.out.line(f"_Alignas(32) char {spare}[ES_RECORD_BYTES];")
        function = "es_spaced_rows" if self.stride else "es_rows_of"
        function = "es_indexed_rows" if self.indices else function
        arguments = (
            f"&{self.first}, {self.stride or self.indices or self.offsets}, {ops.on}, {spare}"
        )
        ops.out.line(f"const es_addresses_{kind} {rows} = {function}_{kind}({arguments});")
        if verb == "read" and self.stride and self.is_foreseen:
            ops.out.line(f"es_foresee_rows_{kind}(&{self.first}, {self.stride});")
        for fields, group in moves:
            pieces = "wide_pieces" if group.room * self.type.kind == _WIDE_PIECE else "pieces"
            skip = str(group.first * self.type.kind)
            self._call(f"{verb}_{pieces}", fields, rows, skip, _bits(group))

    def _call(self, function: str, *arguments: str) -> None:
        self.ops.out.line(f"{self.ops.call(function, self.type, *arguments).code};")


def _bits(group: _Group) -> str:
    return hex(sum(1 << n for n in group.wanted))
