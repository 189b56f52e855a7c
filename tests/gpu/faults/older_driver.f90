! Built with no GPU in sight, as on a login node, and run under a driver that is older than NVRTC.
program p
  real(8), allocatable :: a(:), b(:)
  integer :: k
  allocate(a(300000), b(300000)); call random_number(a)
  do k = 1, 8
    b = sin(a) * cos(a) + exp(-a) + log(a + 1) + atan(a) + tanh(a)
    a = sin(b)**2 + cos(b) * exp(-b) / 9
  end do
  print *, a(1) > 0
end
