! A real(8) array carved from an integer work array, as Fortran 77 codes do.
subroutine work(a, n)
  integer :: n, k
  real(8) :: a(n)
  a = 0.5d0
  do k = 1, 8
    a = sin(a) * cos(a) + exp(-a) + log(a + 1) + atan(a) + tanh(a)
  end do
  print *, a(1)
end
program p
  integer, allocatable :: w(:)
  allocate(w(700001))
  call work(w(2), 350000)
end
