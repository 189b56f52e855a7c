! Under ESHARP_DEVICE=cuda the freed array leaves its device memory in the pool, where a launch needs it.
program p
  real(8), allocatable :: a(:), b(:), c(:)
  allocate(a(1000000), b(1000), c(1000)); call random_number(c)
  a = c(1)
  print *, a(1) >= 0
  deallocate(a)
  b = sqrt(c)
  print *, b(1) >= 0
end
