"""Neighbouring loops wait in a queue, and run in waves before the host needs their work."""

import random
from pathlib import Path

import pytest
from support import agree, passes_of, text_of

from esharp.partition.chains.linking import Duty

CASES = Path(__file__).with_name("chains.f90")
HEAT = """
module plate
contains
  subroutine advance(t)
    real :: t(0:, 0:)
    t(1:300, 1:300) = 0.5 * t(1:300, 0:299) + 0.5 * t(2:301, 2:301)
  end subroutine
end module
program heat
  use plate
  integer :: step
  real :: t(0:301, 0:301), total
  t = 1
  total = 0
  do step = 1, 1500
    call advance(t)
    t(:, 0) = 7
    t(301, :) = t(1, :)
    if (mod(step, 5) == 0) total = sum(t)
  end do
  print *, total, t(::50, ::60)
end
"""
FLAGS = """
module flags
  use ieee_exceptions
  real, dimension(200, 200) :: a = 1, b = 1, vast = 1e30, square
  logical :: raised, above(200, 200)
contains
  subroutine starts_with_none()
    use ieee_exceptions
    a(:, 2:) = b(:, :199) + 1
    b(:, 2:) = a(:, :199) + 2
    call ieee_get_flag(ieee_overflow, raised)
  end subroutine
end module
program overflow
  use flags
  integer :: step
  do step = 1, 2
    square(:, 2:) = vast(:, :199) * vast(:, 2:)
    call starts_with_none()
    print *, raised
    call ieee_set_flag(ieee_overflow, .false.)
    square(:, 3:) = vast(:, :198) * vast(:, 3:)
    above(:, 2:) = a(:, :199) > square(1, 3)
    call ieee_get_flag(ieee_overflow, raised)
    print *, raised
  end do
end
"""


def chained_lines(source, **options):
    plans = passes_of(source, **options)["chains"].plans
    sites = (x for plan in plans if plan.host and plan.host.is_chained for x in plan.site.parts)
    return {each.source.location.line for each in sites}


def line_of(source, text):
    return next(n for n, line in enumerate(source.split("\n"), 1) if text in line)


def test_the_host_sees_each_store_in_its_turn(tmp_path):
    lines = enumerate(text_of(CASES).split("\n"), 1)
    marked = {number for number, line in lines if line.endswith("! chained")}
    assert marked <= chained_lines(CASES, always_parallel=True)
    run = agree(CASES, tmp_path, threads=(1, 2, 7), always_parallel=True)
    assert {run.tier(number) for number in marked} == {"simd"}


def test_small_boundaries_join_a_chain_that_spans_calls_and_steps(tmp_path):
    statements = ("t(1:300, 1:300) =", "t(:, 0) =", "t(301, :) =", "sum(t)")
    assert chained_lines(HEAT) == {line_of(HEAT, each) for each in statements}
    hooks = passes_of(HEAT)["chains"].hooks
    assert [each.duty for each in hooks if each.scope.name == "heat"] == [Duty.HOLD, Duty.SETTLE]
    assert agree(HEAT, tmp_path, fp="fast", threads=(1, 2, 3)).threads(statements[0]) > 1


def test_a_waiting_loop_raises_its_flags_in_its_turn(tmp_path):
    assert {line_of(FLAGS, "square(:, 3:)"), line_of(FLAGS, "> square")} <= chained_lines(FLAGS)
    assert agree(FLAGS, tmp_path).output.split() == ["F", "T"] * 2


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (HEAT, {"target": "cuda"}),
        (HEAT.replace("300", "30").replace("301", "31").replace("299", "29"), {}),
        (
            HEAT.replace("    t(:, 0)", "    print *, step\n    t(:, 0)").replace("    if (", "!"),
            {},
        ),
    ],
    ids=["on a GPU", "small arrays", "nothing to wait for"],
)
def test_no_chain_where_it_could_gain_nothing(source, options):
    assert not chained_lines(source, **options)


def random_steps(seed: int, routines: int) -> str:
    """Time loops of stencils, shifts, edges and sums, and of single elements."""
    pick = random.Random(seed)

    def section(array, extents):
        starts = [pick.randint(1, 23 - max(n, 1)) for n in extents]
        parts = (f"{s}:{s + n - 1}" if n else str(s) for s, n in zip(starts, extents, strict=True))
        return f"{array}({', '.join(parts)})"

    def operand(extents):
        found, rank = section(pick.choice("abc"), extents), sum(map(bool, extents))
        shift = f"cshift({found}, {pick.randint(-2, 2)}, {pick.randint(1, rank or 1)})"
        return shift if rank and pick.random() < 0.2 else found

    def statement():
        extents = [pick.randint(20, 22) for _ in range(3)]
        for axis in pick.sample(range(3), pick.choice([0, 0, 0, 0, 1, 1, 2, 3])):
            extents[axis] = 0
        value = " + ".join(operand(extents) for _ in range(pick.randint(1, 3)))
        if any(extents) and pick.random() < 0.1:
            return f"if (mod(step, 3) == 0) total = iand(total + sum({value}), 1023)"
        return f"{section(pick.choice('abc'), extents)} = iand({value} + total + step, 1023)"

    text = ""
    for number in range(routines):
        body = "\n".join(statement() for _ in range(pick.randint(2, 5)))
        text += (
            f"subroutine s{number}(a, b, c)\ninteger, dimension(22, 22, 22) :: a, b, c\n"
            f"integer :: step, total\ntotal = 1\ndo step = 1, 7\n{body}\nend do\nend subroutine\n"
        )
    calls = "".join(
        f"call s{n}(x, y, z)\nprint *, sum(x), sum(y), sum(z)\n" for n in range(routines)
    )
    return (
        f"module steps\ncontains\n{text}end module\nuse steps\n"
        "integer, dimension(22, 22, 22) :: x, y, z\n"
        "x = reshape([(mod(i * 37, 1021), i = 1, 22**3)], shape(x))\ny = x / 3\nz = x / 5\n"
        f"{calls}end\n"
    )


def test_random_time_loops(tmp_path):
    source = random_steps(seed=1, routines=4)
    assert len(chained_lines(source, always_parallel=True)) >= 8
    agree(source, tmp_path, threads=(1, 2, 5), always_parallel=True)


def test_no_loop_waits_while_a_callee_may_clear_flags_that_another_file_reads():
    only_sets = FLAGS.replace("ieee_get_flag", "ieee_set_flag")
    assert Duty.HOLD not in {each.duty for each in passes_of(only_sets)["chains"].hooks}
    neither = "\n".join(x for x in FLAGS.split("\n") if "_flag(" not in x)
    assert Duty.HOLD in {each.duty for each in passes_of(neither)["chains"].hooks}
