"""Kernels that would only cost build time are not made."""

from elemental.snippets import source
from support import agree, translated


def kernels(text, **options):
    return translated(text, **options).kernels.count("void esharp_kernel_")


def repeated(count):
    statements = (
        f"where (b > {k}) a = {k}.1 * b - 1d-{k} + b / 4\nprint *, a(7), a(19)\n"
        f"c(2:) = c(:size(c) - 1) + {k}\nprint *, c(5000)\n"
        for k in range(2, 2 + count)
    )
    start = "real :: a(9000) = 0, b(9000), c(9000) = 1\ndo i = 1, 9000; b(i) = mod(i, 23); end do\n"
    return f"{start}{''.join(statements)}end\n"


def test_many_statements_that_differ_in_their_numbers_share_a_kernel(tmp_path):
    assert kernels(repeated(9), loops="off") == 2
    run = agree(repeated(9), tmp_path)
    assert run.tier("10.1 * b") == run.tier("- 1) + 10") == "simd"


def test_a_few_keep_their_numbers():
    assert kernels(repeated(3), loops="off") == 6


def test_extents_that_a_test_requires_to_be_equal_need_no_separate_loops():
    assert kernels(source("u = v + 1; v = 2 * u")) == 1


def test_an_extent_that_is_a_variable_may_be_among_those_that_are_equal():
    text = """
        subroutine step(x, d, s, w, n)
          real :: x(:), d(:), s(:), w(*)
          s = x + d
          w(1:n) = d
        end subroutine
    """
    assert kernels(text) == 1


COLD = """
    program main
      real :: a(9000), b(3, 4000), c(4000, 3)
      complex :: z(9000)
      call start(a(::2), a(2::2))
      b = reshape([a, a(:3000)], shape(b)) / 7
      c = transpose(b)
      z = cmplx(a, a(9000:1:-1))
      do k = 1, 3
        a = a * 1.5 - real(z)
      end do
      print *, a(::999), c(::777, :), z(::1234), maxval(c), count(a > 99)
    contains
      subroutine start(odd, even)
        real :: odd(:), even(:)
        odd = [(i / 3.0, i = 1, size(odd))]
        print *, odd(9)
        even = odd * odd + 0.1
      end subroutine
    end
"""


def test_a_light_kernel_that_runs_once_is_cold_and_still_parallel(tmp_path):
    pieces = translated(COLD).pieces
    hot = [each.code for each in pieces if "ES_COLD" not in each.code]
    assert len(pieces) > 6
    assert ["a = a * 1.5" in each for each in hot] == [True]
    run = agree(COLD, tmp_path, always_parallel=False)
    for each in ("b = reshape", "c = transpose", "z = cmplx", "even = odd", "print *, a("):
        assert run.tier(each) == "simd"


def test_a_procedure_that_a_loop_calls_too_has_no_cold_kernel():
    text = COLD.replace("do k = 1, 3", "do k = 1, 3; call start(a(::2), a(2::2))")
    (piece,) = (each for each in translated(text).pieces if "even = odd" in each.code)
    assert "ES_COLD" not in piece.code


def test_extents_that_may_differ_keep_them(tmp_path):
    text = """
        real :: x(9000) = 1, y(7000) = 2, total
        call step(x, y, total)
        call step(x(:7000), y, total)
        print *, x(1), x(9000), y(7000), total
        contains
        subroutine step(x, y, total)
          real :: x(:), y(:), total
          x = x + 1
          y = y + x(:size(y))
          total = sum(x)
        end subroutine
        end
    """
    assert agree(text, tmp_path).tier("y = y + x") == "simd"
