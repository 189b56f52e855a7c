! Expected (gfortran, any -O): "-67296 -2147130755": NINT wraps, as phase accumulators and unsigned 32-bit output rely on.
program main
  integer, parameter :: n = 100000
  real(8) :: x(n)
  integer :: k(n)
  do i = 1, n
    x(i) = i * 42949d0
  end do
  k = nint(x)  ! simd
  print '(i0, 1x, i0)', k(n), k(n / 2 + 9)
end program
