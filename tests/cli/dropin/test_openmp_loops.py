"""A loop under the user's `!$omp do` keeps their threads and schedule, and gets lanes."""

SHARED = """\
module rows
  implicit none
contains
  subroutine orphan(a, n)
    integer :: n, i
    real :: a(n)
    !$omp do
    do i = n, 2, -3 ! simd
      a(i) = a(i) + i
    end do
  end subroutine
end module
program shared
  use rows
  real :: a(1000), b(1000), c(100, 10), s, top
  logical :: found
  common /scales/ unit
  scaled(x) = unit * x
  unit = 3
  n = 1000
  i = -7
  !$omp parallel do default(none) shared(a, n, unit) private(t) num_threads(3)
  do i = 1, n ! simd
    t = sqrt(real(i))
    if (t > 9) t = 1 / t
    a(i) = scaled(t)
  end do
  !$omp end parallel do
  print *, i
  s = 0
  top = 0
  !$omp parallel do reduction(+:s) reduction(max:top) num_threads(2)
  sums: do i = 2, n - 2 ! simd
    s = s + sqrt(a(i)) / (1 + a(i + 1))
    top = max(top, a(i))
  end do sums
  print *, s, top
  s = 0
  !$omp parallel num_threads(2)
  !$omp do schedule(static, 24) reduction(+:s)
  do 10 i = 1, n ! simd
    b(i) = a(i) / 3
10 s = s + b(i)
  !$omp end do
  !$omp do schedule(dynamic, 16)
  do i = 1, n, 2 ! simd
    b(i) = -b(i)
  end do
  !$omp end do
  call orphan(b, n)
  call orphan(b, 2)
  call orphan(b, 0)
  !$omp do schedule(guided)
  do j = 1, 10 ! flag
    do i = 1, 100 ! simd
      c(i, j) = a(i) * j
    end do
  end do
  !$omp do collapse(2)
  do j = 1, 10 ! flag
    do i = 1, 100 ! flag
      c(i, j) = c(i, j) + 1
    end do
  end do
  !$omp end parallel
  found = .false.
  !$omp parallel do
  do i = 1, n ! flag
    if (b(i) > 990) found = .true.
  end do
  !$omp parallel do lastprivate(t)
  do i = 1, n ! flag
    t = b(i)
  end do
  print *, s, t, found, a, b, c
end program
"""


def test_each_thread_has_lanes_for_its_own_trips(builder):
    builder.write(shared_f90=SHARED)
    builder.agree("shared.f90", "-O1", "-fopenmp", "-ffp-contract=off")
