"""gfortran misreads arrays that lie one component in each element. Each size must be right."""

import pytest
from support import agree, assert_same, codes, gfortran_output, translated

# Each statement leaves `w`, which must equal a value that gfortran finds from plain arrays.
CASES = {
    "w = matmul(q, b)": "matmul(a, b)",
    "w = matmul(q(1:n, 1:n), b) + 1": "matmul(a, b) + 1",
    "r = matmul(a, b); w = out%y": "matmul(a, b)",
    "v = matmul(a, b(:, 1)); w = spread(out(:, 1)%y, 2, n)": "spread(matmul(a, b(:, 1)), 2, n)",
    "w = matmul(transpose(pairs%y), b)": "matmul(transpose(a), b)",
    "w = matmul(b, transpose(heap%y))": "matmul(b, transpose(a))",
    "call copy(transpose(heap%y))": "transpose(a)",
    "r = cshift(b, 1); w = out%y": "cshift(b, 1)",
    "w = eoshift(q, 1) + spread(maxval(q, 1), 1, n)": "eoshift(a, 1) + spread(maxval(a, 1), 1, n)",
    "w = reshape(q, [n, n], order=order)": "transpose(a)",
    "associate (t => matmul(q, b))\nw = t\nend associate": "matmul(a, b)",
    "associate (t => transpose(pairs%y))\nw = t\nend associate": "transpose(a)",
    # Two calls of an impure function leave these to gfortran.
    "if (n > 0) w = cshift(q, one()) * one()": "cshift(a, 1)",
    "where (a < 0)\nw = 0\nelsewhere\nw = cshift(q, one()) * one()\nend where": "cshift(a, 1)",
    "w = 0\nwhere (a < 0)\nelsewhere (cshift(q, one()) > one())\nw = 1\nend where": (
        "merge(1, 0, cshift(a, 1) > 1)"
    ),
}
CHECKS = "\n".join(
    f"{statement}\nprint '(l1)', all(w == {expected})" for statement, expected in CASES.items()
)
SOURCE = f"""
module components
  type pair
    real :: x, y
  end type
  type, extends(pair) :: triple
    real :: z
  end type
  integer :: calls = 0
contains
  integer function one()
    calls = calls + 1
    one = 1
  end function

  subroutine check(n, a, b, pairs, heap, out, q, r, v)
    real :: a(n, n), b(n, n), w(n, n)
    type(pair), target :: pairs(n, n), out(n, n)
    class(pair) :: heap(:, :)
    real, pointer :: q(:, :), r(:, :), v(:)
    integer :: order(2)
    order = [2, 1]
{CHECKS}
  contains
    subroutine copy(matrix)
      real :: matrix(:, :)
      w = matrix
    end subroutine
  end subroutine

  subroutine of_size(n)
    type(pair), target :: pairs(n, n), out(n, n)
    type(triple) :: heap(n, n)
    real :: a(n, n), b(n, n)
    real, pointer :: q(:, :), r(:, :), v(:)
    do concurrent (i = 1:n, j = 1:n)
      a(i, j) = mod(i * i + j, 7)
      b(i, j) = mod(i + 3 * j, 5)
      pairs(i, j) = pair(-1, a(i, j))
      heap(i, j) = triple(-1, a(i, j), -2)
    end do
    q => pairs%y
    r => out%y
    v => out(:, 1)%y
    call check(n, a, b, pairs, heap, out, q, r, v)
  end subroutine
end module

use components
call of_size(3)
call of_size(70)
end
"""
EXPECTED = "T\n" * 2 * len(CASES)


@pytest.mark.parametrize("fp", ["fast", "strict"])
def test_at_every_size(fp, tmp_path):
    run = agree(SOURCE, tmp_path, fp=fp, expected=EXPECTED)
    assert run.tier("w = eoshift(q") == "simd"
    assert "gfortran-differs" in codes(run.built.site("w = matmul(b, transpose(heap"))


def test_without_optimisation():
    serial = translated(SOURCE, target="serial").serial
    assert_same(gfortran_output(serial, ["-O0"]), EXPECTED, "serial.f90")
