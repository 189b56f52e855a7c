! Calls all of esharp_runtime as generated code does. The argument names the part to run.
program host
  use, intrinsic :: iso_c_binding, only: c_double, c_int, c_int64_t, c_loc
  use esharp_runtime
  implicit none
  type :: point
    real :: x, y
  end type point
  character(20) :: part
  real, target :: a(6, 5), b(5, 4), c(6, 4)
  integer :: i, one

  one = command_argument_count() ! not a constant, so that empty sections get negative extents
  a = reshape([(real(modulo(i * 7, 11)), i = 1, 30)], shape(a))
  b = reshape([(real(modulo(i * 5, 13)), i = 1, 20)], shape(b))
  call get_command_argument(1, part)
  select case (part)
  case ("overlap"); call overlap()
  case ("describe"); call describe()
  case ("running_sum"); call running_sum()
  case ("matmul"); call products()
  case ("inner_mismatch"); call esharp_matmul(1, c, a, a)
  case ("result_mismatch"); call esharp_matmul(1, c(2:, :), a, b)
  case ("profile"); call profile()
  case ("stop"); call profile(); stop 3
  end select

contains

  subroutine overlap()
    real :: v(10)
    type(point) :: points(4)
    character(3) :: words(4)
    print "(*(l1))", esharp_overlap(v, v), esharp_overlap(v(1:5), v(5:)), &
      esharp_overlap(v(9:3:-2), v(1:3)), esharp_overlap(v(10), v), &
      esharp_overlap(points%y, points(4)), esharp_overlap(words(2:3), words(3)(3:3)), &
      esharp_overlap(transpose(a), a(6, 5)), tail_overlaps(v(3), v(10))
    print "(*(l1))", esharp_overlap(v(1:5), v(6:)), esharp_overlap(v(10:6:-1), v(5:1:-1)), &
      esharp_overlap(v(5:4), v), esharp_overlap(v(9:2), v), esharp_overlap(a(:, 1:2), a(:, 3)), &
      esharp_overlap(points(:2)%y, points(3:)%x), esharp_overlap(a, b), tail_overlaps(v(3), v(2))
  end subroutine overlap

  logical function tail_overlaps(tail, other)
    real, intent(in) :: tail(*), other
    tail_overlaps = esharp_overlap(tail, other)
  end function tail_overlaps

  subroutine describe()
    type(esharp_view) :: view
    type(point), target :: points(4)
    view%lower = 7
    call esharp_describe(a(5:1:-2, 2:), view)
    print "(*(i0, 1x))", view%base - transfer(c_loc(a), 0_c_int64_t), view%lower(1), &
      view%extent(:2), view%stride(:2)
    call esharp_describe(points%y, view)
    print "(*(i0, 1x))", view%base - transfer(c_loc(points), 0_c_int64_t), view%extent(1), &
      view%stride(1)
    call esharp_describe(a(6:one, 1), view)
    print "(i0)", view%extent(1)
  end subroutine describe

  subroutine running_sum()
    integer(c_int64_t) :: counts(5) = [integer(c_int64_t) :: 3, 0, 2_c_int64_t**40, 1, 9]
    call esharp_running_sum(0, 0_c_int64_t, counts)
    call esharp_running_sum(0, 4_c_int64_t, counts)
    print "(*(i0, 1x))", counts
  end subroutine running_sum

  subroutine products()
    real(c_double) :: wide_a(6, 5), square(5, 5)
    type(point) :: points(6, 4)
    call esharp_matmul(0, c, a, b)
    print "(l1)", all(c == matmul(a, b))
    call esharp_matmul(0, c(::2, :), a(6:1:-2, :), b(5:1:-1, :))
    print "(l1)", all(c(::2, :) == matmul(a(6:1:-2, :), b(5:1:-1, :)))
    wide_a = a
    call esharp_matmul(0, square, transpose(wide_a), wide_a)
    print "(l1)", all(square == matmul(transpose(a), a))
    points%x = -1
    call esharp_matmul(0, points%y, a, b)
    print "(l1)", all(points%y == matmul(a, b) .and. points%x == -1)
    call esharp_matmul(0, c, a(:, 4:one), b(3:one, :))
    print "(l1)", all(c == 0)
  end subroutine products

  subroutine profile()
    integer(c_int) :: site, threads, round
    integer(c_int64_t) :: counts(1) = 1, first, last
    print "(l1)", esharp_profiling
    do site = 0, 4
      do round = 0, site
        if (site == 0 .and. esharp_counting) call esharp_count_inline(site)
        if (site > 0 .and. esharp_profiling) call esharp_count(site)
        if (site == 1) call esharp_matmul(site, c, a, b)
        if (site == 2) call esharp_running_sum(site, 1_c_int64_t, counts)
        if (site >= 3) then
          call esharp_team(site, 100_c_int64_t, 1d12, threads)
          !$omp teams num_teams(threads) private(first, last)
          call esharp_blocks(first, last)
          !$omp end teams
        end if
        if (site == 4) call esharp_running_sum(site, 1_c_int64_t, counts)
      end do
    end do
  end subroutine profile
end program host
