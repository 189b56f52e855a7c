module m
contains
  elemental function upper(s)
    character(*), intent(in) :: s
    character(len(s)) :: upper
    integer :: i
    upper = s
    do i = 1, len(s)
      if (upper(i:i) >= 'a') upper(i:i) = achar(iachar(s(i:i)) - 32)
    end do
  end function
end module
program p
  use m
  character(4) :: w(5000), v(5000)
  w = 'abCd'  ! simd
  v = upper(w)  ! threads
  print *, v(1), v(5000)
end
