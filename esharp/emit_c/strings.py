"""Copies and compares strings, as bytes.

No vector holds strings. A string is an address and a length, and each live lane takes its turn. For
`a(i) = b(i)(2:)` that is `es_copy_string((char *)&a[i - 1] + lane * 8, 8, ...)`. Most lengths are
constants, so gcc makes a few moves of each call. `partition/string_limits.py` says what gets here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from esharp.emit_c.places import Places
from esharp.emit_c.text import string_literal
from esharp.emit_c.values import Binding, Operations, Value, number
from esharp.ir.entities import INTEGER, Symbol
from esharp.ir.expressions import Designator, Expr, Literal, Unary
from esharp.ir.strings import characters_before, declared_length, fixed_length, length_inquiry
from esharp.ir.walk import children

_MOST_TO_UNROLL = 64  # characters; gcc compares so many with a few instructions


class Text(NamedTuple):
    address: str  # in the lane `lane`, if it varies
    length: str
    is_varying: bool = False
    stride: str = ""  # in bytes, if the lanes are evenly spaced

    @property
    def arguments(self) -> str:
        return f"{self.address}, {self.length}"


class Strings:
    def __init__(self, ops: Operations, places: Places, value: Callable[[Expr], Value]) -> None:
        self._ops, self._places, self._value = ops, places, value
        self._own: dict[Symbol, Text] = {}

    def declare(self, symbol: Symbol, is_varying: bool) -> None:
        ops, length = self._ops, declared_length(symbol)
        text, lanes = ops.fresh(symbol.name, is_varying), f"[{ops.lanes}]" if is_varying else ""
        ops.out.line(f"char {text}{lanes}[{length}];")
        self._own[symbol] = Text(f"{text}[lane]" if is_varying else text, str(length), is_varying)

    def compare(self, left: Expr, operator: str, right: Expr) -> Value:
        ops, first, second = self._ops, self._text(left), self._text(right)
        is_equality = operator in ("==", "!=")
        function = "es_strings_differ" if is_equality else "es_string_order"
        order = Value(INTEGER, f"{function}({first.arguments}, {second.arguments})")
        if first.is_varying or second.is_varying:
            in_one_lane, order = order, ops.variable("order", INTEGER, is_varying=True)
            with ops.out.together():
                if is_equality and _are_short_and_alike(left, right):
                    # In a loop, the results go through memory, and the vector waits long for them.
                    ops.out.line(f"#pragma GCC unroll {ops.lanes}")
                with ops.out.block(ops.each_live_lane):
                    ops.assign(ops.in_lane(order), in_one_lane)
        return ops.compare(order, operator, number(0, INTEGER))

    def copy(self, target: Designator, value: Expr) -> None:
        ops, source, to = self._ops, self._text(value), self._text(target)
        call = f"es_copy_string({to.arguments}, {source.arguments});"
        if not (to.is_varying or source.is_varying):
            ops.out.line(call)
            return
        out = ops.out
        with out.together(), self._unless_in_one_piece(to, source), out.block(ops.each_live_lane):
            out.line(call)

    @contextmanager
    def _unless_in_one_piece(self, to: Text, source: Text) -> Iterator[None]:
        """One move serves all the lanes, if neither side has gaps between them."""
        ops = self._ops
        if not (to.stride and source.stride and to.length == source.length):
            yield
            return
        tests = dict.fromkeys(f"{each.stride} == {to.length}" for each in (to, source))
        with ops.out.block(f"if ({' && '.join([f'all_{ops.mask_type}({ops.on})', *tests])})"):
            ops.out.line("const int lane = 0;")
            size = f"{ops.lanes} * {to.length}L"
            ops.out.line(f"__builtin_memmove({to.address}, {source.address}, {size});")
        with ops.out.block("else"):
            yield

    def _text(self, expr: Expr) -> Text:
        if isinstance(expr, Literal):
            return Text(string_literal(str(expr.value)), str(len(str(expr.value))))
        if isinstance(expr, Unary):
            return self._text(expr.operand)
        if isinstance(expr, Designator):
            return self._of_variable(expr)
        *sides, mask = children(expr)  # of MERGE
        chosen, other = map(self._text, sides)
        condition = self._ops.kept(self._value(mask), "chosen")
        test = self._ops.in_lane(condition).within(Binding.SUM)
        is_varying = condition.is_varying or chosen.is_varying or other.is_varying
        length = chosen.length
        if other.length != length:
            length = f"({test} ? {length} : {other.length})"
        return Text(f"({test} ? {chosen.address} : {other.address})", length, is_varying)

    def _of_variable(self, place: Designator) -> Text:
        known = fixed_length(place)
        length = self._value(length_inquiry(place)).code if known is None else str(known)
        if place.root in self._own:
            text = self._own[place.root]._replace(length=length)
        else:
            address, is_varying, stride = self._places.address_in_lane(place)
            text = Text(address, length, is_varying, stride)
        skipped = characters_before(place)
        return text._replace(address=f"{text.address} + {skipped}") if skipped else text


def _are_short_and_alike(left: Expr, right: Expr) -> bool:
    length = fixed_length(left)
    return length is not None and length <= _MOST_TO_UNROLL and length == fixed_length(right)
