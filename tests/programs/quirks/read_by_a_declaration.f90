program p
  integer :: i, m, k(6000)
  do concurrent (i=1:6000)  ! simd
    m = 3
    k(i) = m
  end do
  call show
contains
  subroutine show
    integer :: w(m)
    print *, size(w)
  end subroutine
end
