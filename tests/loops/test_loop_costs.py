"""Which DO loops get a kernel, from what size, and with which of their neighbours."""

import re

import pytest
from support import agree, codes, explain, passes_of

from esharp.ir.printer import show
from esharp.toolchain.meaning import dialect_of


def routine(body):
    return f"""subroutine s(a, b, u, v, n, m)
        real(8) :: a(n), b(n), u(0:n + 1, m), v(0:n + 1, m), t
        {body}
        end"""


def guard_of(body, **options):
    plan, *_ = passes_of(routine(body), 64, **options)["plans"]
    return show(plan.host.guard)


def least_trips(statement, **options):
    return int(re.search(r">= (\d+)$", guard_of(f"do i = 1, n\n{statement}\nend do", **options))[1])


def test_a_loop_that_gfortran_vectorises_waits_for_threads():
    assert least_trips("a(i) = a(i) + 2 * b(i)") > 8000
    assert least_trips("a(i) = a(i) + 2 * b(i)", fp="strict") < 1500
    assert least_trips("a(i) = a(i) + 2 * u(1, i)") < 1500


@pytest.mark.parametrize(
    ("flags", "vectorises"),
    [
        ("-O3 -march=native", True),
        ("-O2 -ftree-vectorize -mavx2", True),
        ("-O2 -march=native", False),
        ("-O3", False),
        ("-Ofast -fno-tree-vectorize -march=native", False),
    ],
)
def test_the_flags_tell_whether_gfortran_vectorises(flags, vectorises):
    assert dialect_of(flags.split(), "none", "gfortran").vectorises is vectorises


def test_a_triangle_is_costed_by_its_size():
    guard = guard_of("do j = 1, m; do i = j, m; u(i, j) = exp(v(i, j)); end do; end do")
    assert "/ 2" in guard


@pytest.mark.parametrize(
    ("loop", "is_edge"),
    [
        ("do j = 1, m; u(0, j) = u(n, j); u(n + 1, j) = -u(1, j); end do", True),
        ("do j = 1, m; do k = 1, n / 9; u(m + k, j) = v(k, j); end do; end do", True),
        ("do j = 1, m; do i = 1, n; u(i, j) = v(i, j); end do; end do", False),
        ("do j = 1, m; do i = 1, n; u(n + 1 - i, j) = v(i, j); end do; end do", False),
        ("do j = 1, m; u(0, j) = exp(u(n, j)); end do", False),
    ],
)
def test_a_copy_of_an_edge_stays_as_written(loop, is_edge):
    (site,) = explain(routine(loop)).sites
    assert (site.cpu, codes(site)) == (("serial", ["small"]) if is_edge else ("simd", []))
    assert explain(routine(loop), always_parallel=True).sites[0].cpu == "simd"


def test_a_loop_of_few_trips_yields_to_its_nests_at_run_time(tmp_path):
    source = """subroutine relax(u, v, n, fields)
        integer :: fields, f
        real(8) :: u(n, n, fields), v(n, n, fields)
        do f = 1, fields
          do j = 1, n  ! first
            do i = 1, n
              v(i, j, f) = sqrt(u(i, j, f) + i)
            end do
          end do
          do j = 2, n
            do i = 2, n
              u(i, j, f) = v(i - 1, j, f) - v(i, j - 1, f) / 3
            end do
          end do
        end do
        end
        real(8), save :: u(400, 400, 2) = 1, v(400, 400, 2)
        call relax(u, v, 400, 1)
        call relax(u, v, 100, 32)
        print *, u(7, 9, :), u(400, 400, :)
        end"""
    run = agree(source, tmp_path)
    assert run.built.site("do f").cpu == "simd"
    assert run.profile[run.built.line("! first")]["calls"] == 1
    assert run.threads("! first") > 1


def test_large_work_arrays_are_left_to_the_inner_sites():
    body = "block; real(8) w(n); w = exp(b * k); u(1, k) = sum(w) / maxval(w); end block"
    assert re.search(r" < \d{6,}$", guard_of(f"do k = 1, 100; {body}; end do"))


def test_neighbours_fuse_unless_one_needs_other_trips_of_another(tmp_path):
    source = """subroutine step(x, v, f, g, n, last)
        real(8) :: x(n), v(n), f(n), g(n), work(n), t, last
        do i = 1, n  ! first
          t = x(i) / 7
          work(i) = t * t
        end do
        v = v + work
        do i = 1, n  ! third
          if (v(i) > 3) f(i) = v(i) - work(i)
          last = v(i)
        end do
        do i = 1, n  ! needs the last
          g(i) = f(i) + last
        end do
        do i = 1, n  ! needs the others
          x(i) = g(n + 1 - i) * i
        end do
        end
        real(8), save :: a(20000, 4), last
        do i = 1, 20000; a(i, :) = mod(i, 29); end do
        call step(a(1, 1), a(1, 2), a(1, 3), a(1, 4), 20000, last)
        call step(a(1, 1), a(2, 1), a(1, 3), a(1, 4), 20000, last)
        call step(a(1, 1), a(1, 2), a(1, 3), a(1, 4), 5, last)
        print *, a(::2999, :), last
        end"""
    run = agree(source, tmp_path)
    places = "! first", "v = v +", "! third", "! needs the last", "! needs the others"
    fused = ["fused" in codes(run.built.site(each)) for each in places]
    assert fused == [True, True, True, False, False]
    assert {run.tier(each) for each in places} == {"simd"}
