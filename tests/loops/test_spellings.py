"""A DO loop is a site however it is spelt, and whatever stands around it."""

from __future__ import annotations

import re
import subprocess
from itertools import pairwise
from pathlib import Path

from support import agree, assert_ran, build, explain, marked_tiers, translated

FREE = """
module work
  implicit none
contains
  pure subroutine twice(a, n)
    integer, intent(in) :: n
    real, intent(inout) :: a(n)
    integer :: i
    do i = 1, n ! simd
      a(i) = 2 * a(i)
    end do
  end subroutine
end module
program spellings
  use work
  type t
    real :: v(60)
  end type
  class(t), allocatable :: o
  real :: a(60), b(60), c(6, 10)
  logical :: m(60)
  allocate (o)
  rows: do i = 1, 60 ! simd
    sign: if (mod(i, 3) == 0) then
      a(i) = -i
      cycle rows
    end if sign
    a(i) = i
  end do rows
  print *, i
  m = a > 0; b = 0
  do k = 1, count(m) ! simd
    b(k) = a(k) + 1
  end do
  print *, k
  b(1) = 3; do i = 41, 60; b(i) = 7 * i; end do; b(60) = 4
  associate (x => a(2:))
    do i = 1, 59 ! simd
      x(i) = x(i) + b(i)
    end do
  end associate
  block
    integer :: i
    do 20 i = 1, 60 ! simd
      o%v(i) = i
20  end do
  end block
  select type (o)
  type is (t)
    !GCC$ unroll 2
    do i = 1, 60 ! simd
      b(i) = b(i) + o%v(i)
    end do
  end select
  do while (a(1) < 100)
    call twice(a, 60)
  end do
  do j = 1, 10 ! simd
    c(:, j) = a(j:j + 5)
  end do
  print *, a, b, c
end
"""

FIXED = """
      PROGRAM OLD
      DIMENSION A(40,5), B(40), C(40)
      DOUBLE PRECISION DSQRT
      REAL HALF
      SQ(X) = X*X + OFF
      OFF = 1
      NPASS = 0
    5 DO 10 I = 1, 40 ! simd
   10 B(I) = SQ(REAL(I)) + NPASS
      NPASS = NPASS + 1
      IF (NPASS .LT. 3) GO TO 5
      DO 20 J = 1, 5 ! simd
      DO 20 L = 1, 40
   20 A(L,J) = B(L) * J
      DO 30 J = 2, 5
      PRINT *, A(7,J-1)
      DO 30 K = 1, 40 ! simd
   30 A(K,J) = A(K,J) + A(K,J-1)
      DO 40 J = 2, 5
      DO 40 N = 1, 2
      PRINT *, J, N
      DO 40 K = 1, 40 ! simd
      IF (K .EQ. 3) GO TO 40
      A(K,J) = A(K,J) - A(K,J-1)
   40 CONTINUE
      DO 50 M = 1, 40 ! simd
  900 FORMAT (5F12.1)
      DATA SCALE /3./
      C(M) = HALF(B(M)) + DSQRT(DBLE(M)) * SCALE
   50 IF (M .GT. 30) C(M) = 0
      DO 60 J = 1, 5
      PRINT *, J
      DO 60 K = 1, 40 ! simd
   60 A(K,1:2) = A(K,1:2) + J
      PRINT *, I, J, K, L, M, N
      PRINT 900, A, B, C
      END
      FUNCTION HALF(X)
      HALF = X / 2
      END
"""


def test_free_form(tmp_path: Path) -> None:
    run = agree(FREE, tmp_path, always_parallel=True)
    assert_ran(run, {**marked_tiers(FREE), "do i = 41, 60": "simd"})


def test_fixed_form_with_labels_and_implicit_types(tmp_path: Path) -> None:
    (source := tmp_path / "old.f").write_text(FIXED)
    assert_ran(agree(source, tmp_path, always_parallel=True), marked_tiers(FIXED))


def test_fixed_form_on_threads(tmp_path: Path) -> None:
    (source := tmp_path / "old.f").write_text(FIXED)
    run = agree(source, tmp_path, always_parallel=True, best_tier="threads")
    assert_ran(run, dict.fromkeys(marked_tiers(FIXED), "threads"))


def test_hints_for_gfortran_stay_with_their_loops() -> None:
    source = """
subroutine s(a, n)
  real a(n)
  !GCC$ novector
  do i = 1, n
    a(i) = 1
  end do
  !GCC$ unroll 4
  do j = 1, n
    a(j) = sqrt(a(j))
  end do
end
"""
    host = translated(source).host.split("\n")
    lines = [each.strip() for each in host if not each.startswith("#")]
    hinted = [pair for pair in pairwise(lines) if re.match(r"!GCC\$ (novector|unroll)", pair[0])]
    assert hinted == [("!GCC$ novector", "do i = 1, n"), ("!GCC$ unroll 4", "do j = 1, n")]


def test_a_loop_that_is_entered_from_outside_stays() -> None:
    source = """
subroutine s(a, n)
  real a(n, n)
  do 10 j = 1, n
    print *, j
    if (j == 2) go to 10
    do 10 i = 1, n
      a(i, j) = 1
10 continue
end
"""
    (note,) = explain(source).site("do 10 i").reasons
    assert "may jump into it" in note.message and note.message.endswith(":6)")


def test_an_error_in_a_loop_names_the_users_line(tmp_path: Path) -> None:
    (tmp_path / "body.inc").write_text("a(i) = i\n")
    source = tmp_path / "lines.F90"
    source.write_text("""program lines
  real :: a(9000)
  do i = 1, 9000
#ifdef NEVER
    print *, i
#endif
    include 'body.inc'
  end do
  print '(i3)', a(5)
end
""")
    built = build(source, tmp_path, always_parallel=True)
    assert built.site(3).cpu == "simd"
    done = subprocess.run([built.executable], capture_output=True, text=True, check=False)
    assert f"At line 9 of file {source}" in done.stderr
