"""Shapes that large programs have: loops over tiles, C beside Fortran, work arrays in COMMON."""

import pytest
from dropin_support import Builder
from support import agree, codes, explain, passes_of

from esharp.ir.loops import Loop
from esharp.ir.walk import all_steps

TILES = """\
module tiles
  type tile
    integer, allocatable :: u(:, :), v(:, :), w(:, :)
  end type
contains
  subroutine step(n, u, v, w)
    integer :: u(n, n), v(n, n), w(n, n)
    do j = 1, n
      do i = 1, n
        w(i, j) = mod(u(i, j) * i + v(i, j) * j, 1009)
      end do
    end do
  end subroutine
  subroutine halve(k)
    k = k / 2
    call in_c(k)
  end subroutine
end module
"""
MAIN = """\
use tiles
type(tile) :: t(2)
integer :: a(50000)
do k = 1, 2
  allocate (t(k)%u(300, 300), t(k)%v(300, 300), t(k)%w(300, 300), source=k)
end do
do k = 1, 2
  call step(300, t(k)%u, t(k)%v, t(k)%w)
end do
a = 8
do i = 1, size(a)
  call halve(a(i))
end do
print *, sum(t(1)%w), sum(t(2)%w), sum(a)
end
"""


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    builder = Builder(tmp_path_factory.mktemp("tiles"))
    builder.write(tiles_f90=TILES, main_f90=MAIN, other_f90="subroutine in_c(k); k = k + 1; end")
    builder.theirs("-c", "other.f90")
    builder.ours("tiles.f90", "main.f90", "other.o")
    return builder


def test_a_loop_over_tiles_leaves_the_threads_to_its_callee(builder):
    output, tiers = builder.run(ESHARP_NUM_THREADS="2")
    assert output == builder.expected("tiles.f90", "main.f90", "other.f90")
    assert codes(builder.site("main.f90:7")) == ["few-trips"]
    assert tiers["tiles.f90:8"] == "simd"


def test_the_link_gives_up_early_on_a_body_that_no_object_has(builder):
    (reason,) = builder.site("main.f90:11").reasons
    assert (reason.code, "halve" in reason.message) == ("no-source", True)


def line_solver():
    fields = range(1, 6)
    fill = "\n".join(f"w({m}, i) = u({m}, i, j) + {m}" for m in fields)
    ends = "\n".join(f"w({m}, 0) = {m}; w({m}, last + 1) = j" for m in fields)
    again = "\n".join(f"w({m}, i) = w({m}, i) - w({m - 1}, i)" for m in fields[1:])
    use = "\n".join(f"u({m}, i, j) = mod(w({m}, i + 1) - w({m}, i - 1), 1009)" for m in fields)
    return f"""subroutine sweep(u, n, last, rows)
        integer :: rows, u(5, 40, rows), w
        common /work/ w(5, 0:41)
        do j = 1, rows
          {ends}
          do i = 1, n; {fill}
          end do
          do i = 1, last; {use}
          end do
          do i = 2, n; {again}
          end do
          do i = 3, last - 1; {use}
          end do
        end do
        end
        integer :: u(5, 40, 500), w
        common /work/ w(5, 0:41)
        u = reshape([(mod(i * 37, 1009), i = 1, size(u))], shape(u))
        call sweep(u, 40, 39, 500)
        print *, sum(u), u(:, 7, 499), w
        end"""


def test_a_work_array_with_many_uses_is_private(tmp_path):
    run = agree(line_solver(), tmp_path, always_parallel=True)
    assert run.built.site("do j = 1, rows").cpu == "simd"


@pytest.mark.parametrize(("rows", "tier"), [(5, "simd"), (500, "serial")])
def test_one_field_of_many_records_is_no_edge(rows, tier):
    loops = "do j = 1, n; do i = 1, n; u(1, i, j) = 1; end do; end do"
    site, *_ = explain(f"subroutine s(u, n)\nreal :: u({rows}, n, n)\n{loops}\nend").sites
    assert site.cpu == tier


def test_a_nest_of_dot_products_is_not_left_to_gfortrans_vectoriser():
    site, *_ = explain("""subroutine s(a, p, e)
        real(8) :: a(32, 16), p(32, 16, 8), e(32, 8)
        do n = 1, 16
          do m = 1, 32
            a(m, n) = dot_product(p(m, n, :), e(m, :))
          end do
        end do
        end""").sites
    assert (site.cpu, codes(site)) == ("simd", [])


def test_a_loop_over_levels_keeps_the_threads_for_its_calls():
    scramble = "\n".join(f"seed = modulo(seed * 31 + {n}, 1009)" for n in range(620))
    site, *_ = explain(f"""subroutine s(u, v)
        integer :: u(90000, 8), v(90000, 8)
        do k = 1, 8
          call transform(u(:, k))
          v(:, k) = u(:, k)**2 / 3 + v(:, k) / 7
        end do
        contains
        subroutine transform(x)
          integer :: x(90000), seed
          seed = x(7)
          {scramble}
          x(1) = seed
        end subroutine
        end""").sites
    assert site.cpu == "threads"


def test_planes_of_records_get_no_lanes_across_them():
    (plan, *_) = passes_of(
        """subroutine s(r, u, n)
        real(8) :: r(5, n, n, n), u(5, n, n, n), w(5, n, n)
        do k = 1, n
          do j = 1, n; do i = 1, n
            w(2, i, j) = u(1, i, j, k) / u(2, i, j, k)
            w(5, i, j) = u(3, i, j, k)
          end do; end do
          do j = 2, n; do i = 1, n
            r(2, i, j, k) = r(2, i, j - 1, k) * w(2, i, j) + w(5, i, j)
          end do; end do
        end do
        end""",
        64,
    )["plans"]
    steps = all_steps(plan.kernels[-1].schedule.walk)
    assert not any(isinstance(each, Loop) and each.has_lanes for each in steps)
