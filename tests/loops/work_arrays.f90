! Arrays that each trip fills before it reads them, and some that only seem to be such.
module work
  implicit none
  type solver
    integer :: n
    integer, allocatable :: line(:)
  end type
contains
  subroutine show(label, g)
    character(len=*) :: label
    integer :: g(:, :)
    print *, label, sum(int(g, 8)), sum(g(2, :)), g(1, size(g, 2))
  end subroutine

  subroutine running(x, n)
    integer :: n, x(n), k
    do k = 2, n
      x(k) = mod(x(k) + x(k - 1), 1009)
    end do
  end subroutine

  subroutine false_bounds(g, m, n, w)
    integer :: m, n, g(m, n), w(1), i, j
    do j = 1, n  ! simd
      do i = 1, m
        w(i) = g(i, j) + i
      end do
      do i = 1, m
        g(i, j) = mod(w(m + 1 - i) * 3, 1009)
      end do
    end do
  end subroutine

  subroutine shared_storage(g, m, n, w, v)
    integer :: m, n, g(m, n), w(m), v(m), i, j
    do j = 1, n
      do i = 1, m
        w(i) = g(i, j) + i
      end do
      do i = 1, m
        g(i, j) = mod(w(i) + v(i), 1009)
      end do
    end do
  end subroutine

  subroutine past_a_column(g, m, n, w)
    integer :: m, n, g(m, n), w(m / 2, 2), i, j
    do j = 1, n
      do i = 1, m / 2
        w(i, 2) = 0
      end do
      do i = 1, m
        w(i, 1) = g(i, j)
      end do
      do i = 1, m / 2
        g(i, j) = mod(w(i, 2) + i, 1009)
      end do
    end do
  end subroutine

  subroutine sweeps(g, m, n, most)
    integer :: m, n, most, g(m, n), c(m), near(m), edge(0:m + 1), d(3), plane(m, 2), i, j, k, t
    do j = 1, n  ! simd
      do i = 1, m
        if (i == 1) then
          t = 1
        else
          t = c(i - 1)
        end if
        c(i) = mod(g(i, j) + t, 1009)
      end do
      c(1) = c(1) + c(m)
      call running(c, m)
      do i = m, 1, -1
        g(i, j) = c(i)
      end do
    end do
    call show("recurrence", g)

    edge(0) = 5
    edge(m + 1) = 7
    do j = 1, n  ! simd
      edge(1:m) = g(:, j)
      do i = 1, m
        g(i, j) = mod(edge(i - 1) + edge(i + 1), 1009)
      end do
    end do
    call show("ends set before", g)

    do j = 1, n  ! simd
      k = 0
      do i = 1, m
        if (mod(g(i, j), 3) == 0) then
          k = k + 1
          near(k) = i
        end if
      end do
      do i = 1, k
        g(i, j) = g(i, j) + near(k + 1 - i)
      end do
    end do
    call show("list", g)

    do j = 1, n  ! simd
      do i = 1, m
        if (g(i, j) > 900) cycle
        do k = 1, 3
          d(k) = g(i, j) * k
        end do
        g(i, j) = mod(d(1) + d(2) * d(3), 1009)
      end do
    end do
    call show("small", g)

    do j = 1, n  ! simd
      do i = 1, m, 2
        plane(i, 1) = g(i, j)
      end do
      do i = 2, m, 2
        plane(i, 1) = -g(i, j)
      end do
      do i = 1, m
        if (g(i, j) > 500) then
          plane(i, 2) = 1
        else
          plane(i, 2) = 2
        end if
      end do
      do i = 1, most
        g(i, j) = modulo(plane(i, 1) * plane(m + 1 - i, 2), 1009)
      end do
    end do
    call show("two columns", g)
    print *, sum(plane)

    do j = 1, n  ! simd
      do i = 1, m
        if (i == 1) t = j
        t = mod(t * 3 + g(i, j), 1009)
        g(i, j) = t
      end do
      if (g(1, j) > 500) k = j
      if (g(1, j) > 500) g(2, j) = k
    end do
    call show("scalars", g)
    print *, t, k
  end subroutine

  subroutine seeming(g, m, n, fewer)
    integer :: m, n, fewer, g(m, n), w(m), i, j
    w = 1
    do j = 1, n  ! serial
      do i = 1, m
        if (g(i, j) > 500) w(i) = j
      end do
      g(:, j) = mod(g(:, j) + w, 1009)
    end do
    do j = 1, n  ! serial
      do i = 1, m
        if (g(i, j) > 990) exit
        w(i) = j
      end do
      g(:, j) = mod(g(:, j) + w, 1009)
    end do
    do j = 1, n  ! serial
      do i = 1, m - 1
        w(i) = mod(w(i + 1) + j, 1009)
      end do
      g(:, j) = mod(g(:, j) + w, 1009)
    end do
    do j = 1, n
      w(:fewer) = g(:fewer, j)
      g(:, j) = mod(g(:, j) + w, 1009)
      w(m) = j
    end do
    call show("not private", g)
  end subroutine

  subroutine uneven(g, m, n, w)
    integer :: m, n, g(m, n), w(m), line(m), bins(0:4), unused(2), i, j, k
    do j = 1, n  ! simd
      if (g(1, j) > 100) cycle
      w = g(:, j)
      g(:, j) = w(m:1:-1)
    end do
    print *, "from an early trip", w

    do j = 1, n  ! simd
      k = mod(g(1, j), m)
      unused = j
      line(1:k) = g(1:k, j)
      g(1:k, j) = line(k:1:-1)
    end do
    do j = 1, n  ! simd
      bins = 0
      do i = 1, m
        line(i) = modulo(g(i, j), 5)
        bins(line(i)) = bins(line(i)) + 1
      end do
      g(2, j) = bins(modulo(j, 5))
    end do
    call show("filled again later", g)
    print *, bins, unused
  end subroutine
end module

program work_arrays
  use work
  implicit none
  integer, parameter :: m = 24, n = 301
  integer :: g(m, n), w(m + 1), v(4), i, j, k
  type(solver) :: s

  g = reshape([(mod(i * 37, 1009), i = 1, m * n)], [m, n])
  w = -1
  call false_bounds(g, m, n, w)
  call show("false bounds", g)
  print *, w
  call shared_storage(g, m, n, w, w(2))
  call show("shared storage", g)
  call past_a_column(g, m, n, w)
  call show("past a column", g)
  call sweeps(g, m, n, m - 3)
  call seeming(g, m, n, m - 2)
  call uneven(g, m, n, w)

  s%n = m
  allocate (s%line(0:m))
  s%line = 3
  do j = 1, n  ! simd
    do i = 1, s%n
      s%line(i) = g(i, j) + s%line(i - 1)
    end do
    g(:, j) = mod(s%line(1:m), 1009)
  end do
  call show("component", g)
  print *, s%line

  do j = 1, n  ! simd
    do i = 1, m
      do k = 1, 4
        v(k) = g(i, j) + k
      end do
      g(i, j) = mod(v(1) * v(4) + v(2), 1009)
    end do
  end do
  call show("in a box", g)
  print *, v, i, j, k
end program
