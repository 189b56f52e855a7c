"""What docs/floating-point.md promises."""

import pytest
from support import agree, build, gfortran_output, repeatable

SPECIAL_VALUES = """
    real :: x(40), y(40), r(40), zero, special(5)
    integer :: i
    zero = command_argument_count()
    special = [zero / zero, 1 / zero, -1 / zero, -zero, 1.0]
    x = [(special(1 + mod(i, 5)), i = 1, 40)]
    y = [(special(1 + mod(i / 5, 5)), i = 1, 40)]
    r = x * 0 + y
    print *, r
    r = (x - x) / y
    print *, r
    print *, count(x /= x), count(.not. x < y), sum(x)
    print *, maxval(x), minval(x), maxloc(x), minloc(x)
    print *, maxval(x(5::5)), maxloc(x(5::5)), maxval(x(:0)), maxloc(x(:0))
    end
"""

PARENTHESES = """
    real :: x(40), y(40), r(40)
    integer :: i
    x = [(1 + i / 4097.0, i = 1, 40)]
    y = x * x
    r = (x * x) - y
    print *, count(r /= 0)
    r = (x + 1.0e9) - 1.0e9
    print *, count(r /= 0)
    end
"""

ROUNDING = """
    real, allocatable :: x(:), y(:), a(:, :), b(:, :)
    integer :: i
    x = [(sin(real(i)), i = 1, 300007)]
    y = exp(x) * x + x**7 / 3
    a = reshape(y, [301, 301])
    b = matmul(a, a)
    print "(z8)", sum(y), dot_product(x, y), product(1 + x / 4096), norm2(y), sum(b)
    print "(z8)", iparity(transfer(y, [0])), iparity(transfer(b, [0]))
    print "(z8)", sum(a(:, :9), dim=1), sum(a(:9, :), dim=2)
    end
"""

EQUAL_ZEROS = """
    real :: r(5000), zero
    zero = command_argument_count()
    r = zero
    r(1) = -1
    r(2) = -zero
    print *, maxval(r), minval(-r)
    end
"""

STANDARD = """
    integer :: k(40), r(40), i
    k = [(mod(i, 2), i = 1, 40)]
    r = 0
    where (k /= 0)
      where (6 / k == 6) r = 1
    end where
    print "(i0)", sum(r)
    end
"""


@pytest.mark.parametrize("source", [SPECIAL_VALUES, PARENTHESES], ids=["special", "parentheses"])
def test_fast_keeps_special_values_and_parentheses(source, tmp_path):
    run = agree(source, tmp_path, fp="fast", always_parallel=True, expected=gfortran_output(source))
    assert run.tiers == {"simd"}


@pytest.mark.parametrize("tier", ["simd", "threads"])
def test_fast_gives_the_same_bits_on_any_team(tier, tmp_path):
    run = repeatable(build(ROUNDING, tmp_path, fp="fast", best_tier=tier), (1, 2, 7, 3))
    assert (run.tier("dot_product"), run.threads("dot_product")) == (tier, 3)


def test_strict_gives_the_bits_of_gfortran(tmp_path):
    run = agree(ROUNDING, tmp_path, fp="strict")
    assert (run.tier("y = exp(x)"), run.tier("b = matmul")) == ("simd", "serial")


def test_strict_keeps_the_first_of_equal_zeros(tmp_path):
    assert agree(EQUAL_ZEROS, tmp_path, fp="strict").output.split()[0].startswith("-0.")


@pytest.mark.parametrize("target", ["cpu", "serial"])
def test_an_inner_mask_is_not_evaluated_where_the_outer_is_false(target, tmp_path):
    run = agree(STANDARD, tmp_path, target=target, expected="20\n")
    assert "gfortran-differs" in [note.code for note in run.built.site("where (k /= 0)").reasons]
