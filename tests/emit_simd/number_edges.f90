! Conversions out of range, counters at the end of their kind, and every rounding mode.
module edges
  implicit none
  integer, parameter :: n = 403
contains
  elemental integer function trips(first, last)
    integer(1), intent(in) :: first, last
    integer(1) :: i
    trips = 0
    do i = first, last, 5_1
      trips = trips + 1
    end do
    do i = -first, -last, -3_1
      trips = trips + 1000
    end do
  end function

  elemental integer function long_trips(first, step)
    integer(8), intent(in) :: first, step
    integer(8) :: i
    long_trips = 0
    do i = first, huge(i), step
      long_trips = long_trips + 1
    end do
    do i = huge(i) - 20, huge(i) - 1, 7
      long_trips = long_trips + 100
    end do
    do i = 1, huge(i), 2_8**61
      long_trips = long_trips + 10000
    end do
  end function

  subroutine show(what, bits)
    character(*) :: what
    integer(8) :: bits(n), hash
    integer :: i
    hash = 0
    do i = 1, n
      hash = ieor(ishftc(hash, 7), bits(i))
    end do
    print *, what, hash
  end subroutine

  subroutine convert(x, y, k)
    real(8) :: x(n), r(n)
    real :: y(n), s(n)
    integer(8) :: k(n), m(n, 6)
    integer :: j(n, 4), i, e
    integer(2) :: h(n)
    m(:, 1) = nint(x) + 3_8 * nint(x, 1) + 5_8 * nint(x, 2) + 7_8 * idnint(x / 2)
    m(:, 2) = ieor(nint(x, 8), ishftc(nint(y, 8), 9))
    m(:, 3) = floor(x) + 3_8 * ceiling(x) + 5_8 * floor(x, 2) + 7_8 * ceiling(x, 1)
    m(:, 4) = ieor(ishftc(floor(x, 8), 5), ishftc(ceiling(y, 8), 9))
    m(:, 5) = int(x) + 3_8 * int(x, 1) + 5_8 * int(y, 2)
    m(:, 6) = x
    do i = 1, 6
      call show('wide', m(:, i))
    end do
    j(:, 1) = nint(y) + nint(y, 2)
    j(:, 2) = floor(y) + 3 * ceiling(y)
    j(:, 3) = y
    h = y
    do i = 1, 3
      call show('narrow', int(j(:, i), 8) + h)
    end do
    r = anint(x)
    call show('anint', transfer(r, k))
    r = aint(x)
    call show('aint', transfer(r, k))
    s = anint(y)
    call show('anint', int(transfer(s, j), 8))
    s = anint(x, 4)
    call show('anint', int(transfer(s, j), 8))
    r = k
    call show('real', transfer(r, k))
    m(:, 1) = k / (mod(abs(k), 2_8) + 3) + (k + 1) / (k / 2 + 1000)
    call show('divide', m(:, 1))
    forall (i = 1:n) j(i, 4) = nint(x(i)) + ceiling(y(i)) + int(x(n + 1 - i), 2)
    call show('forall', int(j(:, 4), 8))
    do i = 1, n
      forall (e = 1:1) m(i, e + 1) = nint(x(i)) + 3_8 * floor(x(i)) + 5_8 * nint(y(i), 1)
    end do
    call show('uniform', m(:, 2))
  end subroutine
end module

program number_edges
  use edges
  use ieee_arithmetic
  implicit none
  type(ieee_round_type), parameter :: modes(4) = [ieee_nearest, ieee_down, ieee_up, ieee_to_zero]
  real(8) :: x(n), angles(n), r(n)
  real :: y(n)
  integer(8) :: k(n), steps(n)
  integer(1) :: first(n), last(n)
  integer :: i, counts(n)
  do i = 1, n
    x(i) = (2d0**(i / 6 - 2) + mod(i, 3) * 0.5d0 - 0.5d0) * (-1)**i
    k(i) = merge(2_8**53 - i, int(mod(i, 3) - 1, 8), i > 64)
    angles(i) = i * 0.37d0
    first(i) = int(90 + mod(i, 37), 1)
    last(i) = int(127 - mod(i, 4), 1)
    steps(i) = 2_8**60 + i
  end do
  x(1:5) = [nearest(0.5d0, -1d0), -0.2d0, 2.5d0, -2.5d0, 0.5d0]
  x(6:7) = [2.5d0 - 1d-12, real(nearest(0.5, -1.0), 8)]
  x(n - 2) = ieee_value(1d0, ieee_quiet_nan)
  x(n - 1) = ieee_value(1d0, ieee_positive_inf)
  x(n) = ieee_value(1d0, ieee_negative_inf)
  do i = 1, n
    y(i) = real(x(i))
  end do
  counts = trips(first, last)
  call show('trips', int(counts, 8))
  counts = long_trips(k, steps)
  call show('long trips', int(counts, 8))
  do i = 1, 4
    call ieee_set_rounding_mode(modes(i))
    call convert(x, y, k)
    r = sin(angles)
    if (i > 1) call show('sin', transfer(r, k))
    r = angles**angles(3)
    if (i > 1) call show('power', transfer(r, k))
  end do
end program
