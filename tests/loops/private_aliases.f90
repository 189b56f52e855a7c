! Variables that look private, and that the loop also reaches by another name.
module sharing
  implicit none
  integer :: outer, width
contains
  subroutine by_dummies(a, n, t, u, i, k)
    integer :: n, a(n), t, u, i, k
    do i = 1, n
      t = a(i) + 1
      a(i) = mod(u * 3 + t + k, 1009)
    end do
  end subroutine

  subroutine by_module(a, n, u)
    integer :: n, a(n), u, i
    do i = 1, n
      outer = a(i) + 1
      a(i) = mod(u * 3 + outer, 1009)
    end do
  end subroutine

  subroutine inner_bound(g, m, n, t)
    integer :: m, n, g(m, n), t, i, j
    do j = 1, n
      do i = 1, width
        t = m - mod(j, 2)
        g(i, j) = mod(g(i, j) + t, 1009)
      end do
    end do
  end subroutine

  subroutine by_step(c, n, k, step)
    integer :: n, c(n), k, step, i
    do i = 1, 20
      k = k + step
      c(i) = k
    end do
  end subroutine
end module

subroutine peek(x)
  integer :: x, pair(2)
  common /loop/ pair
  x = mod(x + pair(1) + pair(2), 1009)
end subroutine

program private_aliases
  use sharing
  implicit none
  integer, parameter :: n = 301, m = 12
  integer, target :: a(n), t, w(m), v(m)
  integer, pointer :: p, q(:)
  integer :: g(m, n), i, j, k, u, e, f, ci, ct, line(m), first
  equivalence (e, f), (line(1), first)
  common /loop/ ci, ct

  a = [(mod(i * 37, 101), i = 1, n)]
  g = 1
  t = 1
  u = 2
  k = 3
  call by_dummies(a, n, t, t, i, k)
  call show()
  call by_dummies(a, n, t, u, k, k)
  call show()
  call by_dummies(a, n, a(7), u, i, k)
  call show()
  call by_module(a, n, outer)
  call show()
  width = m
  call inner_bound(g, m, n, width)
  call show()
  k = 1
  call by_step(a, n, k, k)
  call show()

  p => t
  do i = 1, n
    t = a(i) + 1
    a(i) = mod(p * 3, 1009)
  end do
  call show()
  do i = 1, n
    t = i
    p = a(i)
    a(i) = t + 1
  end do
  call show()
  do i = 1, n
    e = i
    f = a(i) + 2
    a(i) = e
  end do
  call show()
  associate (same => u, count => i)
    do i = 1, n
      u = a(i) + 5
      a(i) = mod(same * 7 + count, 1009)
    end do
  end associate
  call show()
  do ci = 1, n
    ct = a(ci) * 2
    call peek(a(ci))
    a(ci) = a(ci) + ct
  end do
  call show()

  w = 0
  q => w(m:1:-1)
  do j = 1, n
    do i = 1, m
      w(i) = g(i, j) + i
    end do
    do i = 1, m
      g(i, j) = mod(w(i) * 2 + q(i), 1009)
    end do
  end do
  call show()
  do j = 1, n
    do i = 1, m
      line(i) = g(i, j) + i
    end do
    g(:, j) = mod(line + first, 1009)
  end do
  call show()

  q => v
  do j = 1, n  ! simd
    do i = 1, m
      q(i) = g(i, j) + i
    end do
    p = q(2)
    g(:, j) = mod(q(m:1:-1) + w + p, 1009)
  end do
  call show()
  print *, v
contains
  subroutine show()
    print *, sum(a), sum(g), t, u, k
  end subroutine
end program
