"""Under -fopenmp, a directive keeps serial only the statements that it governs."""

from dropin_support import ALWAYS

STATE = """\
module state
  real :: factor = 2, own = 1
  !$omp threadprivate(own)
contains
  elemental real function scaled(x)
    !$omp declare simd
    real, intent(in) :: x
    scaled = factor * x
  end function
  elemental real function owned(x)
    real, intent(in) :: x
    owned = own * x
  end function
  impure elemental real function in_turn(x)
    real, intent(in) :: x
    !$omp critical
    in_turn = x
    !$omp end critical
  end function
  subroutine orphan(a)
    real :: a(:, :)
    !$omp do
    do j = 1, size(a, 2)
      a(:, j) = a(:, j) + j ! simd
    end do
  end subroutine
  subroutine offloaded(a)
    real :: a(8)
    !$omp declare target
    a = a + 1 ! flag
  end subroutine
end module
"""
REGIONS = """\
program regions
  use state
  implicit none
  integer :: i, j, found(4)
  real :: a(600, 4), b(600), t(600), s
  real(16) :: wide(600)
  !$omp parallel do num_threads(4) &
  !$omp & default(none) shared(a, found) ! as is the custom
  do j = 1, 4
    a(:, j) = j ! simd
    if (sum(a(:, j)) > 1500) then ! simd
      found(j) = 1
    else if (any(a(:, j) > 1)) then ! simd
      found(j) = 2
    else
      found(j) = 3
    end if
    a(:, j) = scaled(a(:, j)) ! simd
  end do
  b = a(:, 2) ! simd
  t = b + 1 ! simd
  b = t * t
  !$omp parallel num_threads(2) private(t, factor)
  t = 0 ! simd
  factor = 100
  !$omp single
  b = scaled(b) ! flag
  wide = b ! flag
  !$omp end single
  call orphan(a)
  !$omp workshare
  b = b + 1 ! flag
  !$omp end workshare
  !$omp do collapse(2)
  do j = 1, count(found > 0) ! flag
    do i = 1, count(b > 0) ! flag
      a(i, j) = a(i, j) + 1
    end do
  end do
  !$omp endparallel
  s = 0
  !$omp parallel num_threads(2)
  block
    real :: mine(600)
    own = 3
    mine = owned(b) ! simd
    !$omp atomic
    s = s + maxval(mine) ! flag
  end block
  wide = wide + 1 ! parallel
  wide = wide * own ! volatile
  b = in_turn(b) ! impure
  !$omp parallel default(private) shared(a) num_threads(1)
  a(:, 1) = a(:, 1) * 2 ! flag
  !$omp end parallel
  !$omp target map(b)
  b = b + 1 ! flag
  call offloaded(b)
  !$omp end target
  !$omp parallel sections
  a(:, 3) = -a(:, 3) ! simd
  !$omp section
  a(:, 4) = a(:, 4) * 3 ! simd
  !$omp end parallel sections
  print *, found, a(600, :), b(1), t(600), s, real(wide(600))
end program
"""


def test_only_what_a_directive_governs_is_serial(builder):
    builder.write(state_f90=STATE, regions_f90=REGIONS)
    builder.agree("state.f90", "regions.f90", "-O1", "-fopenmp")


FIXED = """\
      program fixed
      real a(900, 4), b(900)
      common /mine/ step
c$omp threadprivate(/mine/)
      step = 1
c$    step = 2
c$ this is a comment
      !$ step = 3
      b = step ! simd
C$OMP PARALLEL DO COPYIN(/mine/)
C$OMP+ DEFAULT(NONE)                                                    0010
C$OMP+ SHARED(a, b)
      do 10 j = 1, 4
   10 a(:, j) = b * j + step ! simd
C$OMP END PARALLEL DO
      print *, a(900, :)
      end
"""


def test_directives_in_fixed_form(builder):
    builder.write(fixed_f=FIXED)
    builder.agree("fixed.f", "-O1", "-fopenmp")
    for_cuda = "--target cuda --gpu-arch sm_90 --always-parallel"
    builder.ours("-w", "-fopenmp", "fixed.f", ESHARP_OPTIONS=for_cuda)
    assert builder.run()[1]["fixed.f:14"] == "simd"


def test_gfortran_still_checks_default_none(builder):
    loop = "!$omp parallel default(none)\na = 1\n!$omp end parallel"
    builder.write(unlisted_f90=f"real :: a(900)\n{loop}\nprint *, a(1)\nend\n")
    done = builder.start(builder.driver, "-O2", "-fopenmp", "unlisted.f90", **ALWAYS)
    assert (done.returncode, "not specified in enclosing" in done.stderr) == (1, True)
