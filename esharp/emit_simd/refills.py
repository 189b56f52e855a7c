"""Prints the loop of a body that `partition/refills.py` has cut in three.

The variables that the parts share wait in *slots*, one for each element of a strip:

    for each vector of the strip:   run the steps before the loop, and fill the slots
    while a lane is busy:           idle lanes hand their results back, and take new elements;
                                    then run trips until a quarter of the lanes are idle
    for each vector of the strip:   take the slots, and run the steps after the loop
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from esharp.analysis.flow import changed_in, mentioned_in
from esharp.analysis.uniformity import Uniformity
from esharp.emit_c.control import Control
from esharp.emit_c.types import part_type, scalar_name
from esharp.emit_c.values import Value, name, number
from esharp.ir.entities import INTEGER, Category, Symbol, Type
from esharp.ir.loops import Body, Refill, Repeat, When
from esharp.partition.refills import parts_of, shared_by_parts

_Slots = dict[Symbol, list[str]]  # an array for each part of a number


class RefilledLoops(Control):
    def strip(self, counter: Symbol, first: str, count: str, body: Body) -> None:
        """Runs `count` trips from the present value of `first`."""
        out, parts, at_once = self._out, parts_of(body), self._out.vectors
        assert parts is not None
        before, loop, after = parts
        self._addresses.uniformity = Uniformity(body, counter)
        slots = {each: self._slots_for(each) for each in shared_by_parts(body)}
        out.vectors = 1
        with self._each_vector(counter, first, count) as at:
            self.body(before)
            for symbol, arrays in slots.items():
                for array, value in zip(arrays, self._stored(symbol), strict=True):
                    self._put(array, at, value)
        out.vectors = at_once
        with out.block():
            self._refilled(loop, _only(slots, mentioned_in((loop,))), mentioned_in(after), count)
        out.vectors = 1
        with self._each_vector(counter, first, count) as at:
            for symbol, arrays in _only(slots, mentioned_in(after)).items():
                self._take(self.declare(symbol), arrays, at, "")
            self.body(after)
        out.vectors, self._addresses.uniformity = at_once, Uniformity()

    def _slots_for(self, symbol: Symbol) -> list[str]:
        is_varying = symbol in self._addresses.uniformity.varying
        count = 2 if symbol.type.category is Category.COMPLEX else 1
        arrays = [self._ops.names.fresh(f"{symbol.name}_slots") for _ in range(count)]
        listed = ", ".join(f"{each}[{'ES_SLOTS' if is_varying else 1}]" for each in arrays)
        self._out.line(f"_Alignas(64) {scalar_name(_in_a_slot(symbol.type))} {listed};")
        return arrays

    @contextmanager
    def _each_vector(self, counter: Symbol, first: str, count: str) -> Iterator[str]:
        ops, at, own = self._ops, self._ops.names.fresh("at"), self._ops.names.fresh(counter.name)
        with self._out.block(f"for (int64_t {at} = 0; {at} < {count}; {at} += {ops.lanes})"):
            self._out.line(f"const int64_t {own} = {first} + {at};")
            self._addresses.counters[counter], self._addresses.lane_step = own, 1
            with self._level(f"first_{ops.mask_type}({count} - {at})"):
                yield at

    def _refilled(self, loop: Refill, slots: _Slots, needed: set[Symbol], count: str) -> None:
        ops, out, (entry, repeat) = self._ops, self._out, loop.body
        assert isinstance(entry, When) and isinstance(repeat, Repeat)
        for symbol, arrays in slots.items():
            if not (variable := self.declare(symbol)).is_varying:
                self._take(variable, arrays, "0", "")
        slots = _only(slots, self._addresses.uniformity.varying)
        results = _only(slots, needed & changed_in(repeat.body))
        element, busy = ops.variable("element", INTEGER, True), ops.fresh("busy")
        taken, least = ops.names.fresh("taken"), ops.names.fresh("least")
        none, mask = f"splat_{ops.mask_type}(false)", ops.mask_type
        out.line(f"int32_t {taken} = 0;")
        out.line(f"{mask} {busy} = {none};")
        with self._level(none, loop.label) as level, out.block("for (;;)"):
            with out.together(), out.block():
                self._hand_back(results, element, f"{busy} & ~{level.mask}")
                fresh = self._take_next(slots, element, taken, count)
                out.line(f"{busy} = {level.mask} | {fresh};")
                stays_out = ops.spread(self._value(entry.condition)).code
                out.line(f"{level.mask} |= {fresh} & ~({stays_out});")
            out.line(f"if (!{ops.any(busy)}) break;")
            most = 3 * ops.lanes * out.vectors // 4
            out.line(f"const int {least} = {taken} < {count} ? {most} : 0;")
            live = " + ".join(out.each_of(f"count_{mask}({level.mask})"))
            with out.block(f"while ({live} > {least})"), self._level(level.mask):
                self.body(repeat.body)

    def _hand_back(self, results: _Slots, element: Value, finished: str) -> None:
        """The other lanes store to a spare slot, so that none needs a branch."""
        ops = self._ops
        spare, ended = name(INTEGER, "ES_MOST_IN_A_STRIP"), replace(ops.live, code=finished)
        where = ops.in_lane(ops.constant("slot", ops.select(ended, element, spare)))
        stores = [
            f"{array}[{where.code}] = {ops.in_lane(ops.kept(value)).code};"
            for symbol, arrays in results.items()
            for array, value in zip(arrays, self._stored(symbol), strict=True)
        ]
        with self._out.block(f"ES_UNROLLED {ops.each_lane}"):
            self._out.each(stores)

    def _take_next(self, slots: _Slots, element: Value, taken: str, count: str) -> str:
        """Gives the mask of the lanes that have got a new element."""
        ops = self._ops
        idle = ops.negation(ops.live)
        rank = ops.constant("rank", ops.call("ranks", INTEGER, idle.code))
        number_of = ops.constant("next", ops.infix(rank, "+", name(INTEGER, taken)))
        is_left = ops.compare(number_of, "<", name(INTEGER, count))
        fresh = ops.constant("fresh", ops.logical(idle, "&", is_left))
        ops.assign(element, ops.select(fresh, number_of, element))
        for symbol, arrays in slots.items():
            self._take(self._expressions.variables[symbol], arrays, taken, rank.code, fresh)
        self._out.line(f"{taken} += count_{ops.mask_type}({fresh.code});")
        return fresh.code

    def _stored(self, symbol: Symbol) -> list[Value]:
        value = self._expressions.variables[symbol]
        if symbol in self._addresses.uniformity.varying:
            value = self._ops.spread(value)
        if value.is_logical:
            value = self._ops.select(value, number(1, INTEGER), number(0, INTEGER))
        return value.parts

    def _put(self, array: str, at: str, value: Value) -> None:
        ops = self._ops
        if value.is_varying:
            every = f"splat_{ops.mask_type}(true)"
            ops.out.line(
                f"{ops.call('write', value.type, f'&{array}[{at}]', value.code, every).code};"
            )
        else:
            ops.out.line(f"{array}[0] = {value.code};")

    def _take(
        self, variable: Value, arrays: list[str], at: str, rank: str, lanes: Value | None = None
    ) -> None:
        """With `rank`, these lanes alone take a slot, each the next in turn."""
        ops, of = self._ops, _in_a_slot(variable.type)
        for part, array in zip(variable.parts, arrays, strict=True):
            value = Value(of, f"{array}[0]")
            if part.is_varying:
                value = ops.call("read", of, f"&{array}[{at}]", f"splat_{ops.mask_type}(true)")
                value = ops.call("picked", of, value.code, rank) if rank else value
            value = self._places.memory.as_logical(value, part.type)
            ops.assign(part, ops.select(lanes, value, part) if lanes else value)


def _only(slots: _Slots, symbols: set[Symbol]) -> _Slots:
    return {symbol: arrays for symbol, arrays in slots.items() if symbol in symbols}


def _in_a_slot(of: Type) -> Type:
    return INTEGER if of.category is Category.LOGICAL else part_type(of)
