"""The dependence test agrees with brute force: we run small loops, and see which trips meet."""

import operator
import subprocess
import sys
from collections import defaultdict
from itertools import islice, product
from random import Random
from typing import NamedTuple

import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

from esharp.analysis import integer_systems
from esharp.analysis.dependence import DependenceTest, Distinct, NonZero, WithinColumns
from esharp.analysis.effects import CallGraph
from esharp.analysis.integer_systems import Budget, may_have_solution, shadow
from esharp.ir import make
from esharp.ir.entities import INDEX, Dimension, Symbol
from esharp.ir.expressions import Binary, Designator, Intrinsic, Literal
from esharp.ir.indices import index, trip_count
from esharp.ir.loops import Let, Loop, ParallelLoop, Step, Store
from esharp.ir.printer import dump
from esharp.ir.walk import children, descendants

ROWS = 6  # of the matrix. The loops may walk past the end of a column.
SEEDED = settings(
    max_examples=200,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
)


def variable(name, *extents):
    bounds = tuple(Dimension(make.ONE, make.integer(each)) for each in extents)
    return make.variable(Symbol(name, INDEX, bounds))


VECTOR, MATRIX, ORDER = variable("v", 9), variable("m", ROWS, 9), variable("order", 9)
N, S = variable("n"), variable("s")


def at(array, *subscripts):
    return make.element(array, (index(each).expr() for each in subscripts))


def counter(name):
    return make.variable(make.generated(name, INDEX))


class Loops:
    """Makes up a loop. If `is_affine`, it has only linear subscripts and constant bounds."""

    def __init__(self, random, is_affine):
        self.pick, self.is_affine = lambda *options: random.choice(options), is_affine
        self.array = self.pick(VECTOR, MATRIX)

    def loop(self):
        if self.pick(True, False):
            return self.counted([], 1)
        names = [counter(each) for each in self.pick("i", "ij")]
        extents = tuple(self.count([]) for _ in names)
        return ParallelLoop(tuple(each.root for each in names), extents, self.body(names, 1))

    def count(self, names):
        first, last, step = self.range(names)
        return trip_count(first, last, step)

    def range(self, names):
        ends = [index(self.pick(1, 0, 2, -1)), index(self.pick(3, 4, 2, 5, 1))]
        step = self.pick(1, 1, 2, -1, 3, -2)
        may_clamp = abs(step) == 1 or not self.is_affine  # from `max(i, 2)` by 2 is not affine
        moving = [*names, *([] if self.is_affine else [N])]
        for end, name in enumerate(("max", "min")):
            if moving and self.pick(False, True):
                moved = index(self.pick(*moving)) * self.pick(1, 1, -1, 2) + self.pick(0, 1, -1)
                clamped = make.intrinsic(name, INDEX, moved.expr(), ends[end].expr())
                ends[end] = index(clamped) if may_clamp and self.pick(False, True) else moved
        return (*(ends if step > 0 else ends[::-1]), step)

    def counted(self, names, depth):
        name = counter("klp"[len(names) % 3])
        first, last, step = self.range(names)
        if not self.is_affine and self.pick(False, False, False, True):
            step = S
        bounds = (index(each).expr() for each in (first, last, step))
        return Loop(name.root, *bounds, self.body([*names, name], depth))

    def body(self, names, depth):
        steps = []
        for _ in range(self.pick(1, 1, 2)):
            kind = self.pick("store", "store", "loop", "forall", "let") if depth else "store"
            if kind == "loop":
                steps.append(self.counted(names, depth - 1))
            elif kind == "forall":  # as a section or an inner FORALL is lowered
                name, count = counter("q"), counter("trips")
                first, last, step = self.range(names)
                if any(isinstance(each, Intrinsic) for each in (last - first).factors()):
                    first, last = index(1), index(self.pick(*names))
                inner = self.body([*names, name], 0)
                steps.append(Let(count.root, trip_count(first, last, step)))
                steps.append(Loop(name.root, make.ONE, count, make.ONE, inner))
            elif kind == "let":
                name = counter("t")
                steps += [Let(name.root, self.subscript(names).expr()), self.store([*names, name])]
            else:
                steps.append(self.store(names))
        if not self.is_affine and self.pick(*[False] * 7, True):
            steps.append(Store(N, (index(N) + 1).expr()))
        return tuple(steps)

    def store(self, names):
        ours = [self.subscript(names) for _ in range(self.array.rank)]
        shifts = (0, 0, 0, 1, -1, 2, 3, -4)
        theirs = [self.pick(x, x, self.subscript(names)) + self.pick(*shifts) for x in ours]
        return Store(at(self.array, *ours), at(self.array, *theirs))

    def subscript(self, names):
        result = index(self.pick(0, 1, 2, 3, 5))
        for _ in range(self.pick(1, 1, 1, 2, 2, 0)):
            term = index(name := self.pick(*names))
            if not self.is_affine:
                half = make.binary("/", name, make.integer(2))
                others = (term + N, term * S, term * S, term * N, term * term, half)
                term = index(self.pick(term, term, *others, at(ORDER, name)))
            result += term * self.pick(1, 1, -1, 2, 3, -2, 4)
        return result


class Touch(NamedTuple):
    trip: tuple
    statement: Step
    place: Designator
    is_write: bool
    subscripts: tuple

    @property
    def address(self):
        return self.place.root, sum(x * ROWS**axis for axis, x in enumerate(self.subscripts))

    @property
    def element(self):
        return self.place.root, self.subscripts


def value(expr, values):
    operands = [value(each, values) for each in children(expr)]
    if isinstance(expr, Literal):
        return expr.value
    if isinstance(expr, Designator):
        return values[expr.root](*operands) if operands else values[expr.root]
    if isinstance(expr, Binary):
        operators = {"+": operator.add, "-": operator.sub, "*": operator.mul}
        return operators.get(expr.operator, lambda a, b: int(a / b))(*operands)
    return {"min": min, "max": max}[expr.name](operands)


def trips(loop, values):
    if isinstance(loop, ParallelLoop):
        ranges = (range(1, value(each, values) + 1) for each in loop.extents)
        return [dict(zip(loop.indices, each, strict=True)) for each in product(*ranges)]
    first, last, step = (value(each, values) for each in (loop.start, loop.stop, loop.step))
    taken = range(first, last + (1 if step > 0 else -1), step) if step else ()
    return [{loop.variable: each} for each in taken]


def run(steps, values, trip=None):
    """Each touch of a variable that a loop may store to, in order."""
    for step in steps:
        if isinstance(step, Let):
            values[step.symbol] = value(step.value, values)
        elif isinstance(step, Store):
            for place in descendants(step.target, step.value):
                if isinstance(place, Designator) and place.root in (VECTOR.root, MATRIX.root):
                    subscripts = tuple(value(each, values) for each in children(place))
                    yield Touch(trip, step, place, place is step.target, subscripts)
            if step.target == N:
                values[N.root] = value(step.value, values) % 4
        else:
            for each in trips(step, values):
                values.update(each)
                yield from run(step.body, values, trip or tuple(each.values()))


def meetings(touches, key):
    """Each store, with each touch of the same thing in another trip."""
    groups = defaultdict(dict)
    for each in touches:  # two trips of each access are enough to show it
        groups[key(each)].setdefault((id(each.place), each.statement), {})[each.trip] = each
    kept = ([x for y in group.values() for x in islice(y.values(), 2)] for group in groups.values())
    pairs = (pair for group in kept for pair in product(group, group))
    found = ((x, y) for x, y in pairs if x.is_write and x.trip != y.trip)
    return list({(id(x.place), id(y.place)): (x, y) for x, y in found}.values())


def holds(condition, touches, values):
    if isinstance(condition, NonZero):
        return value(condition.stride, values) != 0
    there = [each for each in touches if each.place == condition.place]
    if isinstance(condition, WithinColumns):
        return all(1 <= each.subscripts[0] <= ROWS for each in there)
    return not meetings(there, lambda each: each.address)


def inputs():
    for n, s in ((0, 1), (1, 0), (2, -1), (3, 2), (3, 0)):
        yield {N.root: n, S.root: s, ORDER.root: lambda i, s=s: 3 * i % 7 if s else i // 2}


@SEEDED
@given(st.randoms(use_true_random=True), st.booleans())
def test_trips_never_meet_where_they_are_independent_and_the_conditions_hold(random, is_one):
    loop = Loops(random, is_affine=random.random() < 0.3).loop()
    test = DependenceTest(loop, CallGraph())
    whole = test.of_loop(is_one_assignment=is_one)
    for values in inputs():
        touches = list(run([loop], dict(values)))
        found = meetings(touches, lambda each: each.address)
        verdicts = [test.of_pair(*pair) for pair in {(x.place, y.place) for x, y in found}]
        for verdict in [whole, *verdicts] if found else ():
            if verdict.is_independent:
                assert not all(holds(x, touches, values) for x in verdict.conditions), dump((loop,))


@SEEDED
@given(st.randoms(use_true_random=True))
def test_it_is_exact_on_affine_subscripts_with_constant_bounds(random):
    loop = Loops(random, is_affine=True).loop()
    found = meetings(run([loop], {}), lambda each: each.element)
    verdict = DependenceTest(loop, CallGraph()).of_loop()
    assume(not any(each.is_given_up for each in verdict.dependences))  # it is out of its budget
    said = {(each.write, each.other.place, each.other.is_write) for each in verdict.dependences}
    said |= {(x.place, x.place, True) for x in verdict.conditions if isinstance(x, Distinct)}
    assert said == {(x.place, y.place, y.is_write) for x, y in found}, dump((loop,))
    statements = {(write.statement, other.statement) for write, other in found}
    assert {each.statements for each in verdict.dependences} <= statements, dump((loop,))


I, J = counter("i"), counter("j")  # noqa: E741


def verdict_of(*stores, indices=(I,)):
    body = tuple(Store(*each) for each in stores)
    loop = ParallelLoop(tuple(each.root for each in indices), (N,) * len(indices), body)
    return DependenceTest(loop, CallGraph()).of_loop()


def test_it_states_what_it_cannot_prove():
    strided, scattered = at(VECTOR, index(I) * S), at(VECTOR, at(ORDER, I))
    assert set(verdict_of((strided, strided)).conditions) == {NonZero(S)}
    assert verdict_of((scattered, N)).conditions == (Distinct(scattered),)
    first, second = at(MATRIX, I, 1), at(MATRIX, I, 2)
    assert verdict_of((first, second)).conditions == (WithinColumns(first), WithinColumns(second))


def test_a_variable_that_the_loop_changes_is_not_the_same_in_two_trips():
    place = at(VECTOR, index(I) + N)
    loop = ParallelLoop((I.root,), (S,), (Store(place, S), Store(N, (index(N) - 1).expr())))
    assert not DependenceTest(loop, CallGraph()).of_pair(place, place).is_independent


def test_halves_of_any_size_are_independent():
    verdict = verdict_of((at(VECTOR, I), at(VECTOR, index(I) + N)))
    assert verdict.is_independent and not verdict.conditions


def test_the_solver_agrees_with_a_search_of_all_points():
    random, points = Random(1), list(product(range(-4, 5), repeat=3))
    box = [{x: sign, None: 4} for x in range(3) for sign in (1, -1)]

    def row():
        return {x: c for x in (0, 1, 2, None) if (c := random.randint(-7, 7))}

    def total(row, point):
        return sum(c * (1 if x is None else point[x]) for x, c in row.items())

    for _ in range(300):
        zero, rows = ([row() for _ in range(random.choice(x))] for x in ([0, 1, 2], [1, 3, 4]))
        found = (x for x in points if all(total(each, x) >= 0 for each in rows))
        found = [x for x in found if all(total(each, x) == 0 for each in zero)]
        assert may_have_solution(zero, rows + box, Budget(10**6)) == bool(found), (zero, rows)
        for each in shadow(zero, rows + box, lambda x: x != 0, Budget(10**6)):
            assert all(total(each, x) >= 0 for x in found), (zero, rows)


@pytest.mark.parametrize("budget", [1, 3, 10, 30, 100, 300])
def test_past_its_budget_isl_never_says_independent_wrongly(monkeypatch, budget, capfd):
    def has_a_point(most):
        """It has real ones, from 27 <= 11x + 13y <= 45 and -10 <= 7x - 9y <= most."""
        rows = [(11, 13, -27), (-11, -13, 45), (7, -9, 10), (-7, 9, most)]
        rows = [dict(zip(("x", "y", None), each, strict=True)) for each in rows]
        return may_have_solution([], rows, Budget(10**6))

    assert not has_a_point(4)
    monkeypatch.setattr(integer_systems, "MOST_OPERATIONS", budget)
    assert has_a_point(5)
    assert budget > 1 or has_a_point(4)
    assert capfd.readouterr().err == ""


COMMON_STATEMENTS = """\
subroutine common_statements(a, g, k, n, s)
  real :: a(:), g(:, :)
  integer :: k(:), n, s, i, j
  a = a + 1
  a(2:n - 1) = a(:n - 2) + a(3:n)
  a = a(size(a):1:-1)
  a(:n) = a(n + 1:2 * n)
  a(1:n:2) = -a(1:n:2)
  a(1:n:s) = 2 * a(1:n:s)
  a(k) = a(k) + 1
  g(2:n, 2:s) = g(:n - 1, 2:s) + g(2:n, :s - 1)
  g(:, 1) = g(:, n)
  g = transpose(g)
  forall (i = s + 1:n, j = s + 1:n) g(i, j) = g(i, j) - g(i, s) * g(s, j)
  a(1:n:2) = a(2:n:2)
  do j = 2, n - 1
    do i = 2 + mod(j + s, 2), n - 1, 2
      g(i, j) = g(i - 1, j) + g(i + 1, j) + g(i, j - 1) + g(i, j + 1)
    end do
  end do
  do i = 1, n / 2
    a(i) = a(2 * i) + a(3 * i + 1)
  end do
end subroutine
"""


def test_common_statements_do_not_import_isl(tmp_path):
    (source := tmp_path / "common.f90").write_text(COMMON_STATEMENTS)
    script = """if True:
        import sys
        from esharp.options import Machine, Options
        from esharp.parse import read_sources
        from esharp.pipeline import translate
        translate(read_sources(sys.argv[1:]), Options(), Machine(32))
        print("islpy" in sys.modules)"""
    printed = subprocess.check_output([sys.executable, "-c", script, source], text=True)
    assert printed.strip() == "False"
