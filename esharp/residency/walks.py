"""Chooses how a GPU's threads go through the elements of a loop.

`a = b + c` waits for memory, so each thread takes a batch of elements and loads them all at once.
The pixels of a Mandelbrot set leave their loop at different times, so a warp takes a small patch of
them, which differ less than those of a row.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto

from esharp.analysis.flow import escaping_leaves
from esharp.analysis.overlap import may_meet
from esharp.ir.entities import Category
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Unary
from esharp.ir.loops import Accumulate, Declare, Let, Loop, ParallelLoop, Repeat, Store
from esharp.ir.queries import is_simple_type
from esharp.ir.walk import all_steps, children, defined_in, descendants, symbols_in, targets_in
from esharp.partition.cost import operation_count

_MOST_TO_BATCH = 300  # operations; a batch has a copy of them for each element
_ARITHMETIC = ("+", "-", "*", "/", "**")
_PLAIN_INTRINSICS = ("real", "int", "abs", "sqrt", "exp", "log", "sin", "cos", "min", "max")


class Walk(Enum):
    PLAIN = auto()
    BATCHING = auto()
    DIVERGING = auto()


def walk_for(loop: ParallelLoop) -> Walk:
    steps = list(all_steps(loop.body))
    loops = [each for each in steps if isinstance(each, Loop | Repeat)]
    if any(escaping_leaves(each.body) for each in loops):
        return Walk.DIVERGING
    has_array = any(isinstance(each, Declare) and each.symbol.rank for each in steps)
    is_small = operation_count(loop.body) <= _MOST_TO_BATCH
    return Walk.BATCHING if is_small and not loops and not has_array else Walk.PLAIN


def early_loads(loop: ParallelLoop) -> list[Designator]:
    """The elements that each trip surely reads, and could read before it does anything else."""
    own, found, stored = defined_in(loop.body), list[Designator](), list[Designator]()
    for step in loop.body:
        for each in _surely_read(step.value) if isinstance(step, Let | Store | Accumulate) else ():
            if own.isdisjoint(symbols_in(each)) and children(each) and is_simple_type(each.type):
                places = (x for x in descendants(each) if isinstance(x, Designator))
                if not any(may_meet(write, x) for x in places for write in stored):
                    found.append(each)
        stored += targets_in([step])
    return [each for each in dict.fromkeys(found) if each.type.category is not Category.CHARACTER]


def _surely_read(expr: Expr) -> Iterator[Designator]:
    if isinstance(expr, Designator):
        yield expr
    elif _needs_all_operands(expr):
        for each in children(expr):
            yield from _surely_read(each)


def _needs_all_operands(expr: Expr) -> bool:
    if isinstance(expr, Intrinsic):
        return expr.name in _PLAIN_INTRINSICS
    return isinstance(expr, Unary) or (isinstance(expr, Binary) and expr.operator in _ARITHMETIC)
