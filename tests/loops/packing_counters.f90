! Counters that pack: into other arrays, in place, by columns, and from inner loops.
program packing_counters
  implicit none
  integer, parameter :: n = 5003, few = 200
  type particle
    real :: x
    integer :: tag
  end type
  type(particle) :: p(n)
  integer :: a(n), where(0:n), list(few * few), start(few), i, j, k, m, left, round, room
  real(8) :: x(n), y(n), r(3, n), total

  a = [(modulo(i * i, 1999) - 999, i = 1, n)]
  x = a / 7d0
  y = 0; where = 0; list = 0

  m = 2; left = 0; k = 0
  do i = n, 1, -1  ! simd
    if (x(i) * x(i) - 3 * x(i) > 900) then
      m = m + 1
      y(m) = sqrt(abs(x(i)))
    else
      where(left) = i
      left = left + 1
      k = k + a(i)
    end if
  end do
  call show(y, m)
  call show(real(where, 8), left + k)

  do round = 0, 1  ! the second time, the stores overtake the reads
    y = x
    m = 2 * round
    do i = 1, n - 2  ! simd
      if (y(i) < 100) then
        m = m + 1
        y(m) = y(i) + 1
      end if
    end do
    call show(y, m)
  end do

  r = reshape([x, x + 1, x - 1], [3, n])
  p = [(particle(a(i), i), i = 1, n)]
  m = 0
  do i = 1, n  ! simd
    if (r(1, i) < 0) cycle
    m = m + 1
    r(:, m) = r(:, i)
    p(m) = p(i)
  end do
  call show(reshape(r, [3 * n]), m)
  call show(real(p%x + 3 * p%tag, 8), m)

  m = 0
  do i = 1, n  ! serial
    if (a(i) > m) then
      m = m + 1
      where(m) = i
    end if
  end do
  call show(real(where, 8), m)

  do round = 1, 2
    room = merge(size(list), 500, round == 1)
    m = 0
    do i = 1, few  ! simd
      start(i) = m + 1
      do j = i + 1, few
        if ((x(i) - x(j))**2 + (y(i) - y(j))**2 > 9000) cycle
        m = m + 1
        if (m > room) then
          print *, "no room", i, j, sum(list(:m - 1))
          stop
        end if
        list(m) = j
      end do
    end do
    call show(real([start, list], 8), m)
  end do
contains
  subroutine show(values, count)
    real(8) :: values(:)
    integer :: count, q
    total = 0
    !esharp serial
    do q = 1, size(values)
      total = total + values(q) * q
    end do
    print *, count, total
  end subroutine
end program
