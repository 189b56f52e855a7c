! Expected: prints 12749104, with the marked statements parallel.
program p
  implicit none
  integer :: h(100000), i
  h = [(i * 7, i = 1, size(h))]
  h = iand(h, z'ff') ! parallel
  print *, sum(h)
end
