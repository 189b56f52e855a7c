"""Hashes the IR of a SIMD kernel, so that kernels which differ only in names are one.

Such kernels are twins, as `c = a - b` and `d = b - a` are for arrays of one shape. Only the first
is printed and compiled, and a build can find it again in its cache. So the hash takes in all that
the printer looks at, and no name, line or number of a site. A variable, a type or a label counts as
the order in which it was first met, and what it is.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Symbol, Type
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Literal, Unary
from esharp.ir.indices import extent, index, lower_bound
from esharp.ir.interface import KernelCall, Passing
from esharp.ir.layouts import is_contiguous, layout_of, why_no_layout
from esharp.ir.loops import Accumulate, Body, Leave, Loop, Region, Require, Store
from esharp.ir.queries import INDIRECT, is_plain_scalar
from esharp.ir.strings import (
    characters_before,
    declared_length,
    fixed_length,
    is_string,
    length_inquiry,
)
from esharp.ir.walk import bodies, children, defined_by, descendants, own_expressions
from esharp.partition.batches import in_order_parts
from esharp.partition.evaluation import Evaluation, named_constant
from esharp.partition.lanes import Schedule

_PRINTED = INDIRECT | Attribute.PARAMETER | Attribute.OPTIONAL | Attribute.GENERATED
_PRINTED |= Attribute.POLYMORPHIC | Attribute.DEFERRED_LENGTH | Attribute.VIEW


def kernel_digest(
    schedule: Schedule,
    evaluation: Evaluation,
    call: KernelCall,
    counts: Iterable[Expr],
    settings: Iterable[object],
) -> str:
    """`counts`: the extents, and the other integers that the entry point takes as a whole."""
    words = _Words(evaluation, call)
    words.add(*settings)
    for each in schedule.forms:
        words.add(each is schedule.then, each.is_plain)
        words.symbols(each.loop.indices)
        words.body(each.walk, each.streamed)
    words.symbols([schedule.rolling.window] if schedule.rolling else [])
    if schedule.split:
        words.body(in_order_parts(schedule.split).body, frozenset())
        words.add(len(schedule.split.lead))
    for count in counts:
        words.add(integer_value(count), index(count).constant, words.position(count))
    for argument in call.arguments:
        words.add(argument.passing.name, argument.is_written)
        words.type(argument.actual.type)
    for variable, accessor in call.views:
        words.symbols([variable])
        words.add(accessor)
    return hashlib.sha256(ascii(words.found).encode()).hexdigest()


def digest_with(digest: str, evaluation: Evaluation, call: KernelCall, more: Iterable[Expr]) -> str:
    """For a kernel whose entry point evaluates more than was hashed."""
    words = _Words(evaluation, call)
    words.add(digest)
    words.body(tuple(Require(each) for each in more), frozenset())
    return hashlib.sha256(ascii(words.found).encode()).hexdigest()


class _Words:
    """Spells out the IR as a list of plain values."""

    def __init__(self, evaluation: Evaluation, call: KernelCall) -> None:
        self.found: list[object] = []
        self._evaluation = evaluation
        self._numbers: dict[object, int] = {}
        self._positions = {
            (each.actual, each.passing is Passing.VALUE): position
            for position, each in enumerate(call.arguments)
        }

    def add(self, *words: object) -> None:
        self.found.append(words)

    def position(self, value: Expr) -> int | None:
        return self._positions.get((value, True))

    def _is_new(self, entity: object) -> bool:
        is_new = entity not in self._numbers
        self.add(self._numbers.setdefault(entity, len(self._numbers)))
        return is_new

    def body(self, steps: Body, streamed: frozenset[Designator]) -> None:
        self.add(len(steps))
        for step in steps:
            self.add(type(step).__name__)
            self.symbols(defined_by(step))
            self._expressions(*own_expressions(step))
            match step:
                case Store():
                    self.add(step.target in streamed)
                case Accumulate():
                    self.add(step.fold.name, step.in_order, step.is_first)
                    self.symbols([step.symbol])
                case Loop():
                    self.add(step.has_lanes)
                case Region() | Leave():
                    self._is_new(step.label)
            for inner in bodies(step):
                self.body(inner, streamed)

    def _expressions(self, *roots: Expr) -> None:
        self.add(len(roots))
        for expr in descendants(*roots):
            self.add(type(expr).__name__, len(children(expr)))
            self.type(expr.type)
            match expr:
                case Literal():
                    self.add(expr.value)
                case Unary() | Binary():
                    self.add(expr.operator)
                case Intrinsic():
                    self.add(expr.name, integer_value(expr), [x is None for x in expr.arguments])
                case Designator():
                    self.add(integer_value(expr), self._evaluation.host_parts(expr))
                    self.add([len(part.subscripts or ()) for part in expr.parts])
                    if is_string(expr):
                        length = length_inquiry(expr)
                        self.add(characters_before(expr), fixed_length(expr), self.position(length))
                    self.symbols(part.symbol for part in expr.parts)
            if self._evaluation.is_host_value(expr):
                self.add("host", self.position(expr))

    def symbols(self, symbols: Iterable[Symbol]) -> None:
        for symbol in filter(self._is_new, symbols):
            whole = make.variable(symbol)
            self.add((symbol.attributes & _PRINTED).value, symbol.rank, is_contiguous(symbol))
            self.add(is_plain_scalar(whole), self._positions.get((whole, False)))
            self.type(symbol.type)
            if is_string(symbol):
                self.add(declared_length(symbol))
            lowers = (lower_bound(whole, axis) for axis in range(symbol.rank))
            sizes = (extent(whole, axis) for axis in range(symbol.rank - 1))
            self._expressions(*lowers, *sizes, *filter(None, [named_constant(whole)]))

    def type(self, of: Type) -> None:
        self.add(of.category.value, of.kind)
        if of.derived and self._is_new(of.derived) and not why_no_layout(of.derived):
            members = layout_of(of).members
            self.add([(each.offset, each.count) for each in members])
            self.symbols(each.symbol for each in members)
