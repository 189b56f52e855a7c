! Expected (gfortran, any -O): "400000.0": assembling edge terms into nodes with f(node) = f(node) + w adds them all.
program main
  integer, parameter :: n = 200000
  integer :: node(n)
  real(8) :: f(n / 4), w(n)
  do i = 1, n
    node(i) = (i + 3) / 4
  end do
  w = 4  ! simd
  f = 0  ! simd
  f(node) = f(node) + sqrt(w) * exp(w - 4)  ! serial
  print '(f0.1)', sum(f)  ! simd
end program
