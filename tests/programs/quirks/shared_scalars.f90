program p
  implicit none
  integer, parameter :: n = 300
  real :: a(n,n), s, t
  logical :: m(100000)
  integer :: i, j, k, bad
  m = .false.
  s = 1
  forall (i=1:100000, m(i)) s = 7
  print *, s
  bad = 0
  do k = 1, 50
    do concurrent (j=1:n, i=1:n)  ! simd
      t = j
      a(i,j) = t*i
    end do
    if (t /= n) bad = bad + 1
  end do
  print *, bad, a(5,5)
end
