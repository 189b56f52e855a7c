! Nests that are reordered, tiled or grouped, at sizes that leave edges. Each prints a hash of its bits.
module nests
  implicit none
contains
  subroutine terms_outermost(a, b, c, l, m, n)
    integer :: l, m, n, i, j, k
    real(8) :: a(l, *), b(m, *), c(l, *), t
    do k = 1, m  ! tiled
      do j = 1, n
        t = 0.3d0 * b(k, j)
        do i = 1, l
          c(i, j) = c(i, j) + t * a(i, k)
        end do
      end do
    end do
  end subroutine

  subroutine imperfect(a, b, c, l, m, n)
    integer :: l, m, n, i, j, k
    real(4) :: a(m, l), b(n, m), c(0:l + 1, n)
    do j = n, 1, -2  ! tiled
      do i = 1, l
        c(i, j) = 0.5 * c(i, j) + i
      end do
      do k = m, 1, -1
        do i = 1, l
          c(i, j) = c(i, j) - a(k, i) * b(j, k)
        end do
      end do
      do i = 1, l
        c(i, j) = max(c(i, j), -3.0)
      end do
    end do
  end subroutine

  subroutine whole_columns(a, b, c, rows, l, m, n)
    integer :: rows, l, m, n, i, j, k
    real(8) :: a(l, m), b(m, n), c(rows, n)
    do j = 1, n  ! tiled
      c(:, j) = j
      do k = 1, m
        do i = 1, l
          c(i, j) = c(i, j) + a(i, k) * b(k, j)
        end do
      end do
    end do
  end subroutine

  subroutine nearest(x, y, distance, via)
    real(8) :: x(:, :), y(:, :), distance(:, :), best
    integer :: via(:, :), i, j, k, at
    do j = 1, size(y, 2)  ! tiled
      do i = 1, size(x, 1)
        best = huge(best)
        at = 0
        do k = 1, size(x, 2)
          if (x(i, k) + y(k, j) < best) then
            best = x(i, k) + y(k, j)
            at = k
          end if
        end do
        distance(i, j) = best
        via(i, j) = at
      end do
    end do
  end subroutine

  subroutine filters(u, w, out, f, m, h)
    integer :: f, m, h, i, j, n, p, q, c
    real(8) :: u(3, m + h, m + h), w(f, 3, h, h), out(f, m, m), s
    do j = 1, m  ! tiled
      do i = 1, m
        do n = 1, f
          s = n
          do q = 1, h
            do p = h, 1, -1
              do c = 1, 3
                s = s + w(n, c, p, q) * u(c, i + p, j + q)
              end do
            end do
          end do
          out(n, i, j) = s / j
        end do
      end do
    end do
  end subroutine

  subroutine legendre(p, s, f, levels, rows, waves)
    integer :: levels, rows, waves, j, k, m, n
    real(8) :: p(rows, waves, waves)
    complex(8) :: s(levels, waves, waves), f(levels, rows, waves)
    do m = 1, waves  ! tiled
      do n = m + 2, waves
        do j = 1, rows
          do k = 1, levels
            f(k, j, m) = f(k, j, m) + p(j, n, m) * s(k, n, m)
          end do
        end do
      end do
    end do
  end subroutine

  subroutine substitute(a, b, n, sides)
    integer :: n, sides, i, j, k
    real(8) :: a(n, n), b(n, sides), t
    do j = 1, sides  ! grouped
      t = b(1, j)
      b(1, j) = b(n, j)
      b(n, j) = t
      do k = n, 1, -1
        if (b(k, j) < 0) cycle
        b(k, j) = b(k, j) / (2 + a(k, k))
        do i = 1, k - 1
          b(i, j) = b(i, j) - a(i, k) * b(k, j)
        end do
      end do
    end do
  end subroutine

  ! No loop but that over k is independent for both arrays.
  subroutine backward(x, g, w, dw, dx, filters, channels, m)
    integer :: filters, channels, m, i, j, k, n, right
    real(8) :: x(channels, m + 2, m + 2), dx(channels, m + 2, m + 2), g(filters, m, m)
    real(8) :: w(filters, channels, 3, 3), dw(filters, channels, 3, 3)
    do concurrent (n = 1:filters, k = 1:channels, i = 1:m, j = 1:m)  ! distributed
      right = i + 2
      dw(n, k, :, :) = dw(n, k, :, :) + x(k, i:right, j:j + 2) * g(n, i, j)
      dx(k, i:right, j:j + 2) = dx(k, i:right, j:j + 2) + g(n, i, j) * w(n, k, :, :)
    end do
  end subroutine

  ! Each trip of k reads what the one before stored in other elements.
  subroutine paths(d, n)
    integer :: n, i, j, k
    real(8) :: d(n, n)
    do k = 1, n  ! in order
      do j = 1, n
        do i = 1, n
          d(i, j) = 0.5d0 * d(i, j) + 0.1d0 * d(i, k) * d(k, j)
        end do
      end do
    end do
  end subroutine

  ! The factor passes from one element to the next, so the loop over i must stay innermost.
  subroutine running_factor(a, b, c, n)
    integer :: n, i, j, k
    real(8) :: a(n, n), b(n, n), c(n, n), t
    do j = 1, n
      do k = 1, n
        t = b(k, j)
        do i = 1, n
          t = 0.5d0 * t + a(i, k)
          c(i, j) = c(i, j) + t
        end do
      end do
    end do
  end subroutine

  subroutine show(x)
    real(8) :: x(:)
    integer(8) :: hash
    integer :: i
    hash = 0
    !esharp serial
    do i = 1, size(x)
      hash = ieor(ishftc(hash, 7), transfer(x(i), hash))
    end do
    print '(z16)', hash
  end subroutine
end module

program main
  use nests
  implicit none
  integer, parameter :: most = 320000, shapes(3, 6) = reshape([ &
      601, 200, 37,  33, 17, 530,  40, 3, 40,  1030, 40, 3,  50, 0, 50,  48, 192, 16], [3, 6])
  real(8), save :: a(most), b(most), c(most), x(70, 45), y(45, 33), d(70, 33)
  real(4), save :: a4(most), b4(most), c4(most)
  complex(8), save :: s(20000), f(20000)
  integer :: via(70, 33), i, l, m, n, seed

  seed = 1
  do i = 1, most
    seed = mod(seed * 171, 30269)
    a(i) = seed / 30269d0 - 0.4d0
    b(i) = mod(seed, 997) / 991d0 - 0.5d0
    c(i) = mod(seed, 13) / 7d0
    a4(i) = a(i);  b4(i) = b(i);  c4(i) = c(i)
    s(mod(i, 20000) + 1) = cmplx(a(i), b(i), 8)
    f(mod(i, 20000) + 1) = cmplx(c(i), a(i), 8)
    x(mod(i, 70) + 1, mod(i / 70, 45) + 1) = mod(seed, 23)
    y(mod(i, 45) + 1, mod(i / 45, 33) + 1) = mod(seed, 19)
  end do
  do i = 1, size(shapes, 2)
    l = shapes(1, i);  m = shapes(2, i);  n = shapes(3, i)
    call terms_outermost(a, b, c, l, m, n)
    call imperfect(a4, b4, c4, l, m, n)
    call substitute(a, c(100000), 40, n)
    call show(c)
    call show(transfer(c4, c))
  end do
  call nearest(x, y, d, via)
  call nearest(x(::2, :), y(:, 33:1:-1), d(::2, :), via(::2, :))
  call show(transfer(d, c))
  call show(transfer(via, c))
  call whole_columns(a, b, c, 30, 30, 20, 21)
  call whole_columns(a, b, c(1000), 33, 30, 20, 21)
  call filters(a, b, c(2000), 19, 18, 3)
  call show(c)
  call backward(a, a(5000), b, c, c(5000), 9, 5, 7)
  call show(c)
  call legendre(a, s, f, 17, 21, 24)
  call show(transfer(f, c))
  call paths(b, 40)
  call show(b)
  call running_factor(a, b, c, 40)
  call show(c)
end program
