"""Each invariant of lowered steps holds of a good body, and fails on a bad one."""

import inspect

import pytest

from esharp.ir import checks, make
from esharp.ir.entities import INDEX, Dimension, Symbol
from esharp.ir.loops import (
    Accumulate,
    Declare,
    Fold,
    Label,
    Leave,
    Let,
    Loop,
    ParallelLoop,
    Region,
    Store,
    When,
)
from esharp.ir.make import ONE, TRUE, variable

X, J, K = (make.generated(name, INDEX) for name in "xjk")
SCALAR = variable(Symbol("scalar", INDEX))
ARRAY = variable(Symbol("array", INDEX, (Dimension(ONE, ONE),)))
DONE = Label("done")
READ_X, SET_X = Store(SCALAR, variable(X)), Store(variable(X), ONE)


def parallel(counter, *body):
    return ParallelLoop((counter,), (ONE,), body)


def loop(counter, *body, has_lanes=False):
    return Loop(counter, ONE, ONE, ONE, body, has_lanes=has_lanes)


UNDEFINED = "x is used outside its definition"
CONSTANT = "x is a constant, and is assigned"
ADD_IN_ORDER = Accumulate(X, Fold.SUM, ONE, in_order=True)
REGROUPED = "x must be accumulated in order, and is not"
BAD = {
    checks.variables_are_defined_before_use: [
        ((READ_X, Declare(X)), UNDEFINED),
        ((When(TRUE, (Declare(X),)), READ_X), UNDEFINED),
        ((When(TRUE, (Declare(X),), (READ_X,)),), UNDEFINED),
        ((loop(X), READ_X), UNDEFINED),
        ((Let(X, variable(X)),), UNDEFINED),
        ((Accumulate(X, Fold.SUM, ONE),), UNDEFINED),
    ],
    checks.constants_are_not_assigned: [
        ((Let(X, ONE), SET_X), CONSTANT),
        ((loop(X, SET_X),), CONSTANT),
        ((parallel(X, SET_X),), CONSTANT),
    ],
    checks.leaves_are_inside_their_regions: [
        ((Region(DONE, ()), Leave(DONE)), "done is left from outside"),
        ((Region(DONE, (parallel(J, Leave(DONE)),)),), "done is left from outside"),
    ],
    checks.stores_are_scalar: [
        ((Store(ARRAY, ONE),), "the store to array is not scalar"),
        ((loop(J, Store(SCALAR, ARRAY)),), "the store to scalar is not scalar"),
    ],
    checks.parallelism_does_not_nest: [
        ((parallel(J, When(TRUE, (parallel(K),))),), "a parallel loop holds another"),
        ((loop(J, loop(K, has_lanes=True), has_lanes=True),), "a loop with lanes holds another"),
    ],
    checks.ordered_accumulations_stay_in_order: [
        ((Declare(X), parallel(J, ADD_IN_ORDER)), REGROUPED),
        ((Declare(X), loop(J, loop(K, ADD_IN_ORDER), has_lanes=True)), REGROUPED),
    ],
}


@pytest.mark.parametrize(
    ("rule", "body", "message"), [(rule, *case) for rule, cases in BAD.items() for case in cases]
)
def test_a_bad_body_breaches_its_rule_and_no_other(rule, body, message):
    assert list(rule(body)) == checks.check(body) == [message]


def test_every_rule_has_a_bad_body():
    functions = (each for _, each in inspect.getmembers(checks, inspect.isfunction))
    assert {each for each in functions if each.__module__ == checks.__name__} == {
        checks.check,
        *BAD,
    }


def test_a_good_body_passes():
    inner = loop(K, Accumulate(X, Fold.SUM, variable(K)), Leave(DONE), has_lanes=True)
    body = (Declare(X), SET_X, parallel(J, Region(DONE, (inner,))), READ_X)
    assert checks.check(body) == []
