! Integers that grow by a known amount in each trip.
module blas
  implicit none
contains
  subroutine axpy(n, a, x, incx, y, incy)
    integer :: n, a, x(*), incx, y(*), incy, i, ix, iy
    ix = 1
    iy = 1
    if (incx < 0) ix = (1 - n) * incx + 1
    if (incy < 0) iy = (1 - n) * incy + 1
    do i = 1, n  ! simd
      y(iy) = mod(y(iy) * 3 + a * x(ix), 1009)
      ix = ix + incx
      iy = iy + incy
    end do
  end subroutine
end module

program inductions
  use blas
  implicit none
  integer, parameter :: n = 301, m = 23
  character(len=8) :: deck = "0 23 301"
  integer :: a(n), g(m, n), c(n * n), i, j, k, l, none, rows, columns, again

  read (deck, *) none, rows, columns
  a = [(mod(i * 37, 101), i = 1, n)]
  g = reshape([(mod(i * 7, 1009), i = 1, m * n)], [m, n])
  c = 1

  k = 0
  do again = 1, 2
    print *, again
    do i = 1, n  ! simd
      k = k + 2
      c(k - 1) = a(i)
      if (a(i) > 50) cycle
      c(k) = -a(i)
    end do
  end do
  call show()

  l = 5
  do j = 1, columns  ! simd
    do i = 1, rows
      l = l + 1
      c(l) = g(i, j)
    end do
  end do
  print *, l, i, j
  call show()

  do j = 1, columns  ! simd
    do i = 1, none
      l = l + 1
      c(l) = 0
    end do
    l = l - 1
    a(j) = l
  end do
  print *, l, sum(a)

  do j = 1, n  ! simd
    k = m + 2
    do i = 1, m, 2
      k = k - 2
      g(k, j) = g(k, j) + i
    end do
  end do
  print *, k, sum(g)

  l = 0
  do j = 1, columns  ! simd
    do i = 1, j
      l = l + 1
    end do
    a(j) = l
  end do
  do j = 1, columns  ! simd
    do i = j, columns
      l = l + 2
    end do
    a(j) = a(j) + l
  end do
  print *, l, sum(a)

  l = 0
  do j = 1, columns
    do i = 5, j
      l = l + 1
      c(l) = i - j
    end do
  end do
  print *, l
  call show()

  call axpy(n, 2, a, 1, c, 0)
  call axpy(n, 2, a, -1, c, 3)
  call axpy(n, 2, a, 0, c, -2)
  call show()
contains
  subroutine show()
    integer :: q
    print *, sum([(c(q) * int(mod(q, 97), 8), q = 1, size(c))])
  end subroutine
end program
