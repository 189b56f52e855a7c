"""Loops over arrays are proved, tested at run time, or refused in words that name the cause."""

from pathlib import Path

import pytest

from esharp.ir.loops import Measure, ParallelLoop
from esharp.ir.walk import all_steps
from tests.support import agree, explain, gfortran_output, passes_of

TESTED = Path(__file__).with_name("tested_arrays.f90")


def marked(text, mark):
    return [n for n, line in enumerate(text.split("\n"), 1) if line.endswith(f"! {mark}")]


def test_a_loop_runs_in_parallel_only_where_its_tests_pass(tmp_path):
    run = agree(TESTED, tmp_path, threads=(1, 5), always_parallel=True)
    passes, fails = (marked(run.built.text, each) for each in ("passes", "fails"))
    assert {line: run.tier(line) for line in passes} == dict.fromkeys(passes, "simd")
    assert {run.tier(line) for line in fails} <= {"serial", None}


def subroutine(body):
    return f"""\
subroutine s(a, g, h, x, k, n, m)
  integer :: k(*), n, m, i, j, c, first, last, ix
  real :: a(*), g(n, *), h(n, *), x(*), t, w(m)
{body}
contains
  subroutine shift(v, at)
    real :: v(*)
    integer :: at
    v(at + 1) = v(at)
  end subroutine
end subroutine
"""


PROVED = """\
  do j = 2, m - 1  ! proved
    do i = 2, n - 1
      if (mod(i + j, 2) /= c) cycle
      g(i, j) = g(i - 1, j) + g(i + 1, j) + g(i, j - 1) + g(i, j + 1)
    end do
  end do
  do j = 2, m - 1  ! proved
    do i = 2 + iand(j + c, 1), n - 1, 2
      g(i, j) = g(i - 1, j) + g(i, j - 1) + g(i, j + 1)
    end do
  end do
  do j = 1, n  ! proved
    do i = j + 1, n
      g(i, j) = g(j, i)
    end do
  end do
  do i = 1, n / 2  ! proved
    t = a(i); a(i) = a(n + 1 - i); a(n + 1 - i) = t
  end do
  do i = 1, n  ! proved
    if (i /= c) a(i) = a(i) - a(c)
  end do
  do j = 1, m  ! proved
    first = (j - 1) * 64 + 1
    last = min(j * 64, n)
    do i = last, first, -1
      a(i) = a(i) * x(j)
    end do
  end do
  do j = 1, m  ! proved
    ix = (j - 1) * n
    do i = 1, n
      ix = ix + 1
      if (i > 1) a(ix) = a(ix) + a(ix - 1)
    end do
  end do
  do i = 1, n  ! proved
    j = 2 * i
    if (x(i) > 0) j = j - 1
    a(j) = a(j) + x(i)
  end do
  do i = 1, n, m  ! proved
    a(i) = a(i) + a(i + c)
  end do
  do i = 1, n, m  ! proved
    a(i / m + 1) = max(x(i), x(i + 1))
  end do
  do j = 1, m  ! proved
    do i = 1, j
      a(j * (j - 1) / 2 + i) = x(i) * x(j)
    end do
  end do"""


def test_these_are_proved():
    found = explain(subroutine(PROVED), always_parallel=True)
    lines = marked(found.text, "proved")
    assert [found.describe(x) for x in map(found.site, lines) if x.cpu != "simd"] == []


@pytest.mark.parametrize(
    ("body", "name", "lines", "advice"),
    [
        ("a(i) = x(i)\n x(i) = a(i - 1)", "a", (5, 6), "recurrence"),
        ("x(i) = a(i + 1)\n a(i) = x(i)", "a", (6, 5), "second array"),
        ("call shift(a, i)", "a", (11, 11), "recurrence"),
        ("a(i) = t\n if (a(i) > x(i)) t = a(i) * x(i)", "t", (6, 5), "on every path"),
        ("a(i) = w(2)\n w(2) = a(i) * x(i)", "w", (6, 5), "work array"),
        ("a(k(i)) = x(i)\n x(i) = a(i)", "a", (5, 6), "may repeat"),
    ],
)
def test_a_refusal_names_the_variable_both_statements_and_a_remedy(body, name, lines, advice):
    (note,) = explain(subroutine(f"do i = 2, n\n {body}\n end do")).site(4).reasons
    store, other, remedy = note.message.replace(", and ", "; ", 1).split("; ", 2)
    assert note.code == "dependence" and f"stores to {name} at " in store
    assert (store.rpartition(":")[2], other.rpartition(":")[2]) == tuple(map(str, lines))
    assert advice in remedy


BLOCKS = """\
  do first = 1, m, 32
    do last = 1, n, 32
      do j = first, min(m, first + 31)
        do i = last, min(n, last + 31)
          g(i, j) = g(i, j) + h({})
        end do
      end do
    end do
  end do"""


@pytest.mark.parametrize(("read", "indices"), [("i, j + 1", 1), ("j, i", 2)])
def test_a_stencil_runs_down_whole_columns_and_a_transpose_keeps_its_blocks(read, indices):
    plan = passes_of(subroutine(BLOCKS.format(read)), target="cpu")["plans"][0]
    (loop,) = (x for x in all_steps(plan.host.lowered.body) if isinstance(x, ParallelLoop))
    assert len(loop.indices) == indices


GATHER = """\
subroutine gather(y, x, k, n)
  real :: y(*), x(*)
  integer :: k(*), n, i
  do i = 1, n
    y(i) = x(k(i))
  end do
end subroutine
program p
  real :: u(9000), v(9000)
  integer :: k(9000)
  read *, u, k
  call gather({}, k, 4000)
  print *, u, v
end program
"""


@pytest.mark.parametrize(("actuals", "loops"), [("v, u", 1), ("u(4001), u", 2)])
def test_a_gather_needs_a_dry_run_only_if_a_caller_may_pass_one_array(actuals, loops):
    (plan,) = passes_of(GATHER.format(actuals), always_parallel=True)["plans"]
    steps = list(all_steps(plan.host.lowered.body))
    assert sum(isinstance(each, ParallelLoop) for each in steps) == loops
    assert any(isinstance(each, Measure) for each in steps)


def test_a_data_subscript_that_passes_the_end_of_a_pointer_or_a_section(tmp_path):
    text = """
        integer, target :: a(8000)
        integer, pointer :: low(:), high(:)
        integer :: k(4000), i, reach
        low => a(:4000)
        high => a(4001:)
        do reach = 0, 3999, 3999
          a = [(mod(i, 97), i = 1, 8000)]
          k = [(i + reach, i = 1, 4000)]
          do i = 1, 4000 ! pointers
            high(i) = mod(3 * low(k(i)) + i, 1009)
          end do
          print *, sum(a)
          call gather(a(:4000), a(4001:))
          print *, sum(a)
        end do
        contains
        subroutine gather(x, y)
          integer :: x(:), y(:), j
          do j = 1, 4000 ! sections
            y(j) = mod(5 * x(k(j)) + j, 1009)
          end do
        end subroutine
        end
    """
    run = agree(text, tmp_path, always_parallel=True, expected=gfortran_output(text, ["-O0"]))
    assert [run.built.site(each).cpu for each in ("! pointers", "! sections")] == ["simd"] * 2
