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
    assert kernels(repeated(9)) == 2
    run = agree(repeated(9), tmp_path)
    assert run.tier("10.1 * b") == run.tier("- 1) + 10") == "simd"


def test_a_few_keep_their_numbers():
    assert kernels(repeated(3)) == 6


def test_extents_that_a_test_requires_to_be_equal_need_no_separate_loops():
    assert kernels(source("u = v + 1; v = 2 * u")) == 1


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
