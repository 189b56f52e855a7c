! Loops under the rounding and underflow modes that few programs set.
program unusual_modes
  use ieee_arithmetic
  implicit none
  integer, parameter :: n = 5000
  real(8) :: a(n), b(n), top, s, p
  real(8), volatile :: speck
  integer :: i, at
  speck = tiny(s) / 4

  ! Rounding downwards, 1 - 1 is -0.0. The first of two equal zeros stays.
  call ieee_set_rounding_mode(ieee_down)
  do at = 2, 40
    a = 1; b = 2
    b(at) = 1
    a(41) = 0; b(41) = -0d0
    top = -9
    do i = 1, n  ! simd
      if (abs(a(i)) - b(i) > top) top = abs(a(i)) - b(i)
    end do
    write (*, '(f5.1)', advance='no') top
  end do
  call ieee_set_rounding_mode(ieee_nearest)

  ! Even to add 0 would flush a subnormal total to zero.
  do at = 1, 2
    call ieee_set_underflow_mode(gradual=at == 2)
    s = speck; p = speck
    do i = 1, n  ! simd
      if (exp(a(i)) > 9) s = s + a(i)
    end do
    do i = 1, n  ! simd
      if (exp(a(i)) > 9) p = p * a(i)
    end do
    print '(2z17)', s, p
  end do
end program
