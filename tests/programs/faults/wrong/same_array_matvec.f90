! Expected (gfortran, any -O): "0 wrong" twice. Both routines use a work array so that x and y may be one array.
module ops
contains
  subroutine apply(a, x, y)
    real :: a(:, :), x(:), y(:), t(size(y))
    t = matmul(a, x)  ! simd
    y = t  ! simd
  end subroutine
  subroutine permute(x, order, y)
    real :: x(:), y(:)
    integer :: order(:)
    real, allocatable :: t(:)
    allocate (t(size(x)))
    t = x(order)  ! simd
    y = t  ! simd
  end subroutine
end module
program main
  use ops
  integer, parameter :: m = 300, n = 100000
  real :: a(m, m), v(m), w(m), x(n), y(n)
  integer :: order(n)
  a = 1  ! simd
  v = 1  ! simd
  call apply(a, v, w)
  call apply(a, v, v)
  print '(i0, a)', count(v /= w), ' wrong'  ! simd
  do i = 1, n
    x(i) = i
    order(i) = mod(i * 7, n) + 1
  end do
  call permute(x, order, y)
  call permute(x, order, x)
  print '(i0, a)', count(x /= y), ' wrong'  ! simd
end program
