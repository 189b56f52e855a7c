! Loops whose lanes reach memory in every way that has code of its own. Sizes leave partial vectors,
! and each result is printed as a checksum of its bits.
module moves
  implicit none
  type grain
    real(8) :: r(3), v(3)
    integer :: hits, kind
    real :: heat
  end type
contains
  subroutine show(name, x)
    character(*) :: name
    real(8) :: x(:)
    integer(8) :: total
    integer :: i
    total = 0
    !esharp serial
    do i = 1, size(x)
      total = ieor(ishftc(total, 7), transfer(x(i), total))
    end do
    print '(a, 1x, z16)', name, total
  end subroutine

  ! Down each column and back up, through arrays that may have gaps.
  subroutine sweeps(t, q, w, n)
    real(8) :: t(:, :), q(:, :), w(:), s
    integer :: n, i, k
    do i = 1, size(t, 2)  ! simd
      s = 0
      do k = 2, n
        s = 0.5d0 * s + t(k, i) / (2 + s * s)
        t(k, i) = t(k - 1, i) * 0.25d0 + s
        if (s > 0.6d0) q(k, i) = q(k, i) + w(k)
      end do
      do k = n - 1, 1, -1
        q(k, i) = (q(k, i) - t(k, i) * q(k + 1, i)) / (3 + s)
      end do
    end do
  end subroutine

  ! Narrow types, a count for each column, and trips that skip the loop.
  subroutine ragged(a, marks, counts, m, n)
    integer :: m, n, marks(m, n), counts(n), i, k, c
    real :: a(m, n), s
    do i = 1, n  ! simd
      if (mod(i, 7) == 3) cycle
      s = 1
      c = 0
      do k = 1, counts(i)
        s = sqrt(s + a(k, i)) / 1.5
        c = ieor(c * 3, marks(k, i))
        c = iand(c, 1023)
        a(k, i) = s
        marks(k, i) = c
      end do
    end do
  end subroutine

  subroutine rows(n, first, column, value, x, y)
    integer :: n, first(*), column(*), i, k
    real(8) :: value(*), x(*), y(*), s
    do i = 1, n  ! simd
      s = 0
      do k = first(i), first(i + 1) - 1
        s = s + value(k) * x(column(k)) / (1 + s * s)
      end do
      do k = max(i - 2, 1), i
        s = s + x(k)
      end do
      do k = i + 2, i, -1
        s = s / 3 + x(k)
      end do
      y(i) = s
    end do
  end subroutine

  subroutine fields(g, dt)
    type(grain) :: g(:)
    real(8) :: dt
    integer :: i, k
    do i = 1, size(g)  ! simd
      if (g(i)%kind == 2) cycle
      do k = 1, 3
        g(i)%v(k) = g(i)%v(k) - dt * g(i)%r(k) / sqrt(1 + g(i)%r(1)**2)
        g(i)%r(k) = g(i)%r(k) + dt * g(i)%v(k)
      end do
      if (g(i)%r(2) > 0.5d0) then
        g(i)%hits = g(i)%hits + g(i)%kind
        g(i)%v(2) = -g(i)%v(2)
      end if
      if (g(i)%hits > 3) cycle
      g(i)%heat = g(i)%heat + real(g(i)%v(1) * g(i)%v(2))
    end do
  end subroutine

  ! Some columns of `f` are never touched, and the own column of `x` is read only after a CYCLE.
  subroutine neighbours(x, f, list, counts)
    real(8) :: x(:, :), f(:, :), dx, dy, dz, r
    integer :: list(:, :), counts(:), i, j, m
    do i = 1, size(counts)  ! simd
      do m = 1, counts(i)
        j = list(m, i)
        if (j == i) cycle
        dx = x(1, i) - x(1, j)
        dy = x(2, i) - x(2, j)
        dz = x(3, i) - x(3, j)
        r = sqrt(dx**2 + dy**2 + dz**2)
        if (r > 0.7d0) cycle
        f(1, i) = f(1, i) + dx / (1 + r)
        f(3, i) = f(3, i) + dz / (1 + r) + f(1, i)
      end do
    end do
  end subroutine

  ! A subscript that only run time knows may name a field that is held.
  subroutine own_column(u, p, n)
    integer :: n, p, i
    real(8) :: u(6, n)
    do i = 1, n  ! simd
      u(1, i) = sqrt(u(2, i) + u(3, i))
      u(2, i) = u(1, i) / (1 + u(4, i))
      u(p, i) = u(p, i) + u(5, i)
      u(3, i) = u(2, i) / (1 + u(1, i))
      u(6, i) = sqrt(u(3, i) + u(p + 1, i))
    end do
  end subroutine

  subroutine computed(a, b, v, nx, ny)
    integer :: nx, ny, i, j, k, donor, row, left
    real(8) :: a(nx, ny), b(nx, ny), v(nx * ny)
    do j = 2, ny  ! simd
      do i = 1, nx
        k = i + (j - 1) * nx
        left = i - 1
        if (i == 1) left = nx
        donor = i
        row = j
        if (v(k) > 0.8d0) then
          donor = min(i + 1, nx)
          row = j - 1
        end if
        b(i, j) = b(i, j) + a(left, j) / (1 + a(donor, j)) + a(donor, row) * v(row)
      end do
    end do
  end subroutine

  ! Small blocks of a fixed size, and a search of a table.
  subroutine blocks(a, b, c, table, n)
    integer :: n, e, i, j, k
    real(8) :: a(3, 3, n), b(3, 3, n), c(3, 3, n), table(20), s
    do e = 1, n  ! simd
      do j = 1, 3
        do i = 1, 3
          s = 0
          do k = 1, 3
            s = s + a(i, k, e) * b(k, j, e)
          end do
          c(i, j, e) = s
        end do
      end do
    end do
    do e = 1, n  ! simd
      k = 1
      do while (k < 19 .and. table(k + 1) * k < 9 * a(1, 2, e))
        k = k + 1
      end do
      c(2, 2, e) = c(2, 2, e) / (1 + table(k))
    end do
  end subroutine

  subroutine work_arrays(y, n, m)
    integer :: n, m, i, k
    real(8) :: y(m)
    do i = 1, m  ! simd
      block
        real(8) :: c(n), d(0:n)
        d(0) = y(i)
        do k = 1, n
          c(k) = 1 / (2 + d(k - 1))
          d(k) = d(k - 1) * c(k) + 0.125d0
        end do
        do k = n - 1, 1, -1
          d(k) = d(k) - c(k) * d(k + 1)
        end do
        y(i) = d(min(n, 1))
      end block
    end do
  end subroutine
end module

program lane_moves
  use moves
  implicit none
  integer, parameter :: m = 75, n = 53
  real(8) :: t(m, n), q(m, n), w(m * n), y(n)
  real :: a(m, n)
  integer :: marks(m, n), list(m, n), counts(n), first(n + 1), i, k, seed
  type(grain) :: g(n)

  seed = 1
  do i = 1, n
    do k = 1, m
      t(k, i) = next()
      q(k, i) = next()
      w(k + (i - 1) * m) = next()
      a(k, i) = real(next())
      marks(k, i) = int(1000 * next())
      list(k, i) = 1 + int(n * next())
    end do
    counts(i) = int((m + 3) * next()**2) - 2
    g(i) = grain(t(1:3, i), q(1:3, i), mod(i, 5), mod(i, 3), a(1, i))
  end do
  first(1) = 1
  do i = 1, n
    first(i + 1) = first(i) + max(counts(i), 0)
  end do

  call rows(n, first, list, t, w, y)
  call show('rows', y)
  call neighbours(t, q, list, counts)
  call neighbours(t(1:5:2, :), q(9:4:-2, :), list(1:m, :), counts)
  call show('neighbours', reshape(q, [m * n]))
  call own_column(w, 2, 101)
  call own_column(w, 1, 37)
  call computed(t, w, q, m, n)
  call blocks(t, q, w(900), y, 101)
  call show('columns', w)
  call ragged(a, marks, counts, m, n)
  call show('ragged', reshape(a + 1d0 * marks, [m * n]))
  call fields(g, 0.25d0)
  call fields(g(n:1:-2), 0.5d0)
  call show('fields', [g%r(1), g%r(2), g%r(3), g%v(1), g%v(2), g%v(3), 1d0 * g%hits, 1d0 * g%heat])
  do k = 1, m, 8
    call sweeps(t, q, w, k)
  end do
  call sweeps(t(m:1:-2, 2:), q(:, :n - 1), w, 35)
  call sweeps(t(:, 1:1), q(:, 1:1), w, m)
  call show('sweeps', reshape(t + q, [m * n]))
  call work_arrays(y, 0, n)
  call work_arrays(y, 40, n)
  call work_arrays(y, 900, n)
  call work_arrays(y, 200000, 19)
  call show('work arrays', y)
contains
  real(8) function next()
    seed = mod(seed * 171, 30269)
    next = seed / 30269d0
  end function
end program
