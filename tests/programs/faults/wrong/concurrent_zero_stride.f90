! Expected (gfortran, any -O): "100000.0". With a stride of 0, as BLAS-style routines allow, every trip adds to a(1).
module m
contains
  subroutine add(a, b, n, stride)
    integer :: n, stride, i
    real :: a(n), b(n)
    do concurrent (i = 1:n)  ! serial
      a(1 + (i - 1) * stride) = a(1 + (i - 1) * stride) + b(i)
    end do
  end subroutine
end module
program p
  use m
  real :: a(100000), b(100000)
  a = 0  ! simd
  b = 1  ! simd
  call add(a, b, 100000, command_argument_count())
  print '(f0.1)', a(1)
end
