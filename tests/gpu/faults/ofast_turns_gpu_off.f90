! Linked with -Ofast, which sets the CPU to flush subnormal numbers.
program p
  real(8), allocatable :: a(:), b(:)
  allocate(a(100000), b(100000)); call random_number(a)
  b = sqrt(a) + 1
  print *, b(1) > 0
end
