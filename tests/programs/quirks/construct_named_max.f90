program p
  real :: a(10000)
  integer :: n, k
  n = 10000
  max: do k = 1, 2
    a(1:n) = k  ! simd
  end do max
  print *, a(1)
end
