"""Operators on objects, and functions that fill an array by sections, are inlined."""

from pathlib import Path

import pytest
from support import agree, codes, explain, translated

FOLDER = Path(__file__).parent / "operators"


def marked(program: Path, mark: str) -> list[int]:
    lines = program.read_text().split("\n")
    return [number for number, line in enumerate(lines, 1) if line.endswith(f"! {mark}")]


@pytest.mark.parametrize("program", sorted(FOLDER.glob("*.f90")), ids=lambda path: path.stem)
def test_inlined_calls_give_gfortrans_answers(program, tmp_path):
    run = agree(program, tmp_path)
    for line in marked(program, "inlined"):
        site = run.built.site(line)
        assert "inlined" in codes(site) and run.tier(line) == "simd", run.built.describe(site)
    for line in marked(program, "called"):
        assert "inlined" not in codes(run.built.site(line))


def test_each_statement_of_a_time_step_is_one_pass():
    main = translated(FOLDER / "waves.f90").host.partition("do step = 1, 6")[2]
    assert main.partition("print *")[0].count("call esharp_kernel_") == 3


def test_the_user_is_told_why_an_operator_is_called():
    explained = explain(FOLDER / "assignments.f90")
    assert "type counted has a finalizer" in explained.describe(explained.site("q = p * p * p"))
    assert "x is private" in explained.describe(explained.site("secret = secret *"))


def test_edges_are_tested_for_only_where_that_repays(tmp_path):
    source = """
    real, allocatable :: u(:, :), v(:, :), w(:, :), x(:, :)
    real :: narrow(4, 1000), ends(4, 1000)
    allocate (u(100, 100), v(100, 100), w(8, 1000), x(8, 1000), source=1.0)
    ends = 1
    print *, 0
    v = v + slope(u)
    print *, v(:3, 2)
    x = x + slope(w)
    print *, x(:3, 2)
    narrow = ends + slope(ends)
    print *, narrow(:3, 2)
    v = u + framed(u)
    print *, v(:3, 2)
    contains
      pure function slope(x) result(d)
        real, intent(in) :: x(:, :)
        real :: d(size(x, 1), size(x, 2))
        d = 0
        d(2:, :) = x(2:, :) + x(:size(x, 1) - 1, :)
      end function
      pure function framed(x) result(d)
        real, intent(in) :: x(:, :)
        real :: d(size(x, 1), size(x, 2))
        integer :: n, k
        n = size(x, 1); k = size(x, 2)
        d(2:n-1, 2:k-1) = x(3:, 2:k-1) + x(:n-2, 2:k-1) + x(2:n-1, 3:) + x(2:n-1, :k-2) &
          - 4 * x(2:n-1, 2:k-1)
        d(1, 2:k-1) = d(2, 2:k-1); d(n, 2:k-1) = d(n - 1, 2:k-1)
        d(:, 1) = d(:, 2); d(:, k) = d(:, k - 1)
      end function
    end
    """
    run = agree(source, tmp_path, threads=[1])
    assert "inlined" in codes(run.built.site("v = v +")) and run.tier("v = v +") == "simd"
    assert run.tier("x = x +") == "serial"
    for called in ("narrow = ends", "v = u +"):
        assert "inlined" not in codes(run.built.site(called)) and run.tier(called) == "simd"
