"""Subscripts that esharp itself lets run on from column to column. A rank must get all of those."""

import json
from pathlib import Path

from cluster_support import MPICH, build, run
from support import assert_same, gfortran_output

SOURCE = """
module m
  implicit none
contains
  pure integer function nth(x, k)
    integer, intent(in) :: x(*), k
    nth = x(k)
  end function
  subroutine work(c, p, n)
    integer, contiguous :: c(:, :)
    integer, contiguous, pointer :: p(:, :)
    integer :: n, a(n, 40), b(40 * n), i, j
    integer, parameter :: table(5, 400) = reshape([(3 * i, i = 1, 2000)], [5, 400])
    do j = 1, 40
      do i = 1, n
        a(i, j) = nth(c, i + (j - 1) * n) + nth(table, i * j)
      end do
    end do
    print *, a
    do i = 1, size(b)
      b(i) = 0
      if (mod(i, 3) > 0) b(i) = nth(p, i)
    end do
    print *, b
    a = reshape(c, shape(a))
    print *, a
    a = reshape(p, shape(a), order=[2, 1])
    print *, a
    a = reshape(c(2:, :), shape(a))
    print *, a
  end subroutine
end module
program columns
  use m
  integer, target :: c(5, 400), p(5, 400), i
  integer, contiguous, pointer :: q(:, :)
  c = reshape([(i, i = 1, size(c))], shape(c))
  p = -c
  q => p
  call work(c, q, 31 + command_argument_count())
end program
"""


def test_every_rank_gets_the_later_columns(tmp_path: Path) -> None:
    executable = build(SOURCE, MPICH, "--always-parallel", folder=tmp_path)
    profile = tmp_path / "profile.json"
    settings = {"ESHARP_POISON": "1", "ESHARP_PROFILE": str(profile)}
    assert_same(run(executable, MPICH, 3, env=settings).stdout, gfortran_output(SOURCE))
    assert [each["places"] for each in json.loads(profile.read_text())["sites"]] == [3] * 7
