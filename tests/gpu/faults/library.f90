! What caller.c calls.
subroutine work(n, s) bind(c)
  integer, value :: n
  real(8) :: s
  real(8), save :: kept(20000) = 0
  kept(:n) = kept(:n) + 1
  s = kept(7)
end

subroutine fault(n) bind(c)
  integer, value :: n
  integer, allocatable :: a(:), at(:)
  allocate(a(n), at(n))
  at = 2000000000
  a = at(at)
end
