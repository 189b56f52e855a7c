"""The rewrites of loops keep their trips, and change only what they say they change."""

import operator

import pytest

from esharp.ir import make
from esharp.ir.checks import check
from esharp.ir.entities import INDEX, Symbol
from esharp.ir.expressions import Binary, Designator, Literal
from esharp.ir.loops import Let, Loop, Store
from esharp.ir.make import ONE, integer, variable
from esharp.ir.rewrites import interchange, split, tile, unroll
from esharp.ir.walk import children, own_expressions

J, K, X = (make.generated(name, INDEX) for name in "jkx")
OUT = variable(Symbol("out", INDEX))
NUMBER = make.binary("+", make.binary("*", variable(J), integer(100)), variable(K))
OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "min": min}


def value(expr, variables):
    if isinstance(expr, Literal):
        return expr.value
    if isinstance(expr, Designator):
        return variables[expr.root]
    operation = OPERATIONS[expr.operator if isinstance(expr, Binary) else expr.name]
    return operation(*(value(each, variables) for each in children(expr)))


def stored(body, variables):
    for step in body:
        if isinstance(step, Let):
            variables = {**variables, step.symbol: value(step.value, variables)}
        elif isinstance(step, Store):
            yield value(step.value, variables)
        else:
            start, stop, stride = (value(each, variables) for each in own_expressions(step))
            for trip in range(start, stop + (1 if stride > 0 else -1), stride):
                yield from stored(step.body, {**variables, step.variable: trip})


def trips(*steps):
    """The number 100 * j + k of each, in the order in which they run."""
    assert check(steps) == []
    return list(stored(steps, {}))


def nest(rows, columns):
    inner = Loop(K, *map(integer, columns), (Let(X, NUMBER), Store(OUT, variable(X))))
    return Loop(J, *map(integer, rows), (inner,))


@pytest.mark.parametrize("size", [1, 2, 3, 7, 9])
@pytest.mark.parametrize("rows", [(2, 8, 1), (-3, -3, 1), (5, 4, 1)])
def test_a_split_keeps_the_order(rows, size):
    loop = nest(rows, (1, 2, 1))
    assert trips(split(loop, integer(size))) == trips(loop)


def test_an_interchange_swaps_the_loops():
    assert trips(interchange(nest((1, 2, 1), (5, 1, -2)))) == [105, 205, 103, 203, 101, 201]


def test_tiles_at_the_edges_are_smaller():
    tiles = [[102, 103, 202, 203], [104, 204], [302, 303], [304]]
    tiled = tile(nest((1, 3, 1), (2, 4, 1)), integer(2), integer(2))
    assert trips(tiled) == [trip for each in tiles for trip in each]


@pytest.mark.parametrize("columns", [(1, 3, 1), (7, 2, -2), (2, 1, 1)])
def test_an_unrolled_loop_has_the_same_trips_and_no_loop(columns):
    outer = nest((1, 2, 1), columns)
    steps = unroll(*outer.body)
    assert trips(Loop(J, ONE, integer(2), ONE, steps)) == trips(outer)
    defined = [step.symbol for step in steps if not isinstance(step, Store)]
    assert len(defined) == len(set(defined))
