"""Lowers matmul: to the runtime's tiled product where it has one, and else to dot products."""

from __future__ import annotations

from dataclasses import replace

from esharp.elemental.arrays import Array, Positions
from esharp.elemental.builder import Builder
from esharp.elemental.reductions import dot
from esharp.elemental.references import may_be_misplaced
from esharp.ir import make
from esharp.ir.entities import DOUBLE, Type
from esharp.ir.expressions import Designator, Expr, Intrinsic
from esharp.ir.loops import MatrixProduct
from esharp.ir.queries import is_floating
from esharp.ir.walk import children
from esharp.reasons import Reason, Refusal


def matmul(b: Builder, call: Intrinsic) -> Array:
    if b.is_strict and is_floating(call.type):
        raise Refusal(Reason.STRICT_ORDER, "--fp strict leaves matmul to gfortran")
    left, right = map(b.array, children(call))
    has_tiles = is_floating(call.type) and call.type.kind <= DOUBLE.kind
    if call.rank == 2 and has_tiles and not b.in_loop:
        return _tiled(b, call.type, left, right)
    left, right = b.reusable(left), b.reusable(right)

    def at(positions: Positions) -> Expr:
        row, column = positions[: left.rank - 1], positions[left.rank - 1 :]
        across = left.mapped(left.extents[-1:], lambda k: (*row, *k))
        down = right.mapped(right.extents[:1], lambda k: (*k, *column))
        return dot(b, call.type, across, down, conjugates=False)

    return Array(call.type, (*left.extents[:-1], *right.extents[1:]), at, is_costly=True)


def _tiled(b: Builder, of: Type, left: Array, right: Array) -> Array:
    operands = [_in_memory(b, of, each) for each in (left, right)]
    rows, terms, columns = *left.extents, right.extents[1]
    result = b.temporary("product", of, [rows, columns])
    assert isinstance(result.stored, Designator)
    b.emit(MatrixProduct(result.stored, operands[0], operands[1], (rows, columns, terms)))
    return result


def _in_memory(b: Builder, of: Type, matrix: Array) -> Expr:
    if matrix.type == of and matrix.stored and not may_be_misplaced(matrix.stored):
        return matrix.stored
    converted = replace(matrix, type=of, at=lambda at: make.convert(matrix.at(at), of))
    stored = b.materialised(converted, "matrix").stored
    assert stored is not None
    return stored
