"""Runs made-up loops, and holds the proof and its bounds against the elements that they touch."""

import operator
from collections import defaultdict
from itertools import product
from random import Random

from esharp.analysis.dependence import DependenceTest, Distinct, Host
from esharp.analysis.effects import CallGraph
from esharp.analysis.integer_systems import Budget
from esharp.analysis.meetings import Inequality
from esharp.analysis.trip_walk import TripWalk
from esharp.analysis.value_ranges import Ranges
from esharp.ir import make
from esharp.ir.entities import INDEX, Dimension, Symbol
from esharp.ir.expressions import Binary, Designator, Literal
from esharp.ir.indices import index, trip_count
from esharp.ir.loops import Declare, Label, Leave, Let, Loop, ParallelLoop, Region, Store, When
from esharp.ir.printer import dump
from esharp.ir.walk import all_steps, children

LOOPS = 100
ARRAY = make.variable(Symbol("a", INDEX, (Dimension(make.ONE, make.ONE),)))
N, M, K = INVARIANTS = [make.variable(Symbol(name, INDEX)) for name in "nmk"]


def quotient(a, b):
    return int(a / b)


OPERATIONS = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": quotient},
    **{"==": operator.eq, "/=": operator.ne, "<": operator.lt, ">=": operator.ge},
    **{".and.": operator.and_, ".or.": operator.or_, "min": min, "max": max, "abs": abs},
    **{"mod": lambda a, b: a - b * quotient(a, b), "modulo": operator.mod, "iand": operator.and_},
    "merge": lambda a, b, condition: a if condition else b,
}


def own(name):
    return make.variable(make.generated(name, INDEX))


def call(name, *operands):
    return index(make.intrinsic(name, INDEX, *(index(each).expr() for each in operands)))


class Maker:
    """All accesses are near one subscript, so that many of its loops are independent."""

    def __init__(self, seed):
        self.pick = lambda *options, random=Random(seed): random.choice(options)  # noqa: B008
        self.stride = self.pick(index(N), index(M), index(N) + 2, index(4), index(K), index(1))
        self.counter = own("p")

    def loop(self):
        j, label = own("j"), Label("cycle")
        self.row = index(j) * self.stride + self.pick(0, 0, K)
        if self.pick(*[False] * 7, True):
            step = index(K) * 2 - 1
            self.row = index(make.binary("/", (step * j + N).expr(), step.expr()))
        start = Declare(self.counter.root), Store(self.counter, self.pick(make.ZERO, make.ONE, j))
        body = (*start, Region(label, self.body([j, self.counter], index(0), [label], 2)))
        return ParallelLoop((j.root,), (trip_count(self.pick(1, K), self.pick(M, 4), 1),), body)

    def small(self, names):
        value = index(self.pick(*names, *names, *INVARIANTS)) + self.pick(0, 0, 1, -1)
        other = self.pick(2, 3, -2, call("max", N, 1))
        return self.pick(
            *[value] * 5,
            call(self.pick("min", "max"), value, self.pick(N, 2, *names)),
            call(self.pick("mod", "modulo"), value + self.pick(0, *names), other),
            index(make.binary("/", value.expr(), index(other).expr())),
            self.pick(call("abs", value), call("iand", value, self.pick(1, 5))),
        )

    def condition(self, names):
        sides = self.small(names), index(self.pick(0, 1, 2, N, K, names[0]))
        test = make.compare(sides[0].expr(), self.pick("==", "/=", "<", ">="), sides[1].expr())
        if self.pick(False, False, False, True):
            return make.compare(test, self.pick(".and.", ".or."), self.condition(names))
        return test

    def body(self, names, column, labels, depth):
        steps, counter = [], self.counter
        for _ in range(self.pick(1, 2, 2, 3)):
            kind = self.pick(*["loop", "loop", "when"] * depth, "leave", "count", "name", "store")
            if kind == "loop":
                i, label = own("i"), Label("exit")
                ends = [self.pick(index(1), index(2), self.small(names)), self.pick(N, N, M, 3)]
                step = self.pick(1, 1, 1, 2, -1, index(K) * 2 - 1)
                bounds = (index(x).expr() for x in (*ends[:: -1 if step == -1 else 1], step))
                inner = self.body([*names, i], self.pick(index(i), column + i), [label], depth - 1)
                steps.append(Region(label, (Loop(i.root, *bounds, inner),)))
            elif kind == "when":
                arms = [self.body(names, column, labels, depth - 1) for _ in range(self.pick(1, 2))]
                steps.append(When(self.condition(names), *arms))
            elif kind == "leave":
                test = self.pick(self.condition(names), make.compare(counter, "==", N))
                steps.append(When(test, (Leave(labels[-1]),)))
            elif kind == "count":
                values = index(counter) + self.pick(1, 1, 2, -1, K), self.small(names)
                steps.append(Store(counter, self.pick(values[0], *values).expr()))
                column = self.pick(column, index(counter))
            elif kind == "name":
                steps.append(Let((name := own("t")).root, (column + self.small(names)).expr()))
                column = self.pick(column, index(name))
        shift = self.pick(0, 0, 0, 0, 1, -1, K, self.stride, index(N) * M)
        places = (make.element(ARRAY, [(self.row + column + x).expr()]) for x in (0, shift))
        return (*steps, *([Store(*places)] if not depth or self.pick(True, False, False) else []))


def value(expr, values):
    if isinstance(expr, Literal):
        return expr.value
    if isinstance(expr, Designator):
        return values[expr.root]
    name = expr.operator if isinstance(expr, Binary) else expr.name
    return OPERATIONS[name](*(value(each, values) for each in children(expr)))


def run(steps, values, touched):
    """Gives the label that it leaves by, if any."""
    for step in steps:
        left = None
        if isinstance(step, Store) and step.target.root is ARRAY.root:
            for place in (step.target, step.value):
                touched.append((step, place, value(children(place)[0], values)))
        elif isinstance(step, Let | Store):
            name = step.symbol if isinstance(step, Let) else step.target.root
            values[name] = value(step.value, values)
        elif isinstance(step, Leave):
            left = step.label
        elif isinstance(step, When):
            left = run(
                step.then if value(step.condition, values) else step.otherwise, values, touched
            )
        elif isinstance(step, Region):
            left = None if (inner := run(step.body, values, touched)) is step.label else inner
        elif isinstance(step, Loop):
            first, last, by = (value(x, values) for x in (step.start, step.stop, step.step))
            for values[step.variable] in range(first, last + (1 if by > 0 else -1), by):
                if left := run(step.body, values, touched):
                    break
        if left:
            return left
    return None


def runs(loop):
    """For some values of the invariants, what each trip touches."""
    for numbers in product((0, 2, 4), (1, 3, 5), (-2, 0, 1, 7)):
        values = {each.root: number for each, number in zip(INVARIANTS, numbers, strict=True)}
        trips = {trip: [] for trip in range(1, value(loop.extents[0], values) + 1)}
        for trip, touched in trips.items():
            run(loop.body, {**values, loop.indices[0]: trip}, touched)
        yield values, trips


def meets(trips):
    users, stored = defaultdict(set), set()
    for trip, touched in trips.items():
        for step, place, element in touched:
            users[element].add(trip)
            stored |= {element} if place is step.target else set()
    return any(len(users[each]) > 1 for each in stored)


def test_trips_never_meet_where_the_conditions_of_a_proof_hold():
    proved = tested = 0
    for seed in range(LOOPS):
        loop = Maker(seed).loop()
        host = Host(lambda _: None, lambda _: True, Budget(3000))
        verdict = DependenceTest(loop, CallGraph(), host).of_loop()
        if verdict.dependences or any(isinstance(x, Distinct) for x in verdict.conditions):
            continue
        conditions = [each for each in verdict.conditions if isinstance(each, Inequality)]
        proved, tested = proved + 1, tested + bool(conditions)
        for values, trips in runs(loop):
            if all(any(value(x.expr(), values) >= 0 for x in y.slacks) for y in conditions):
                assert not meets(trips), f"seed {seed}\n{dump((loop,))}"
    assert proved > LOOPS // 3 and tested > LOOPS // 10


def test_no_subscript_passes_its_bounds():
    bounded = 0
    for seed in range(LOOPS):
        loop = Maker(seed).loop()
        stores = (x for x in all_steps([loop]) if isinstance(x, Store) and children(x.target))
        walk = TripWalk(loop, CallGraph(), {x: [x.target] for x in stores}, may_assume=True)
        ranges = Ranges(walk.integers, lambda _: True, Budget(5000))
        bounds = {
            (step, sign): bound.expr()
            for (step, _), each in walk.references.items()
            for sign in (1, -1)
            if (bound := ranges.bound(each.subscripts[0, 0], sign, each.facts))
        }
        premises = [x.expr() for each in ranges.replaced for x in walk.premises.get(each, ())]
        bounded += len(bounds)
        for values, trips in runs(loop):
            if all(value(each, values) >= 0 for each in premises):
                touched = [x for each in trips.values() for x in each if x[1] is x[0].target]
                assert all(step in {x for x, _ in walk.references} for step, _, _ in touched)
                for (step, sign), bound in bounds.items():
                    if reached := [sign * x for each, _, x in touched if each is step]:
                        assert max(reached) <= sign * value(bound, values), f"seed {seed}"
    assert bounded > LOOPS
