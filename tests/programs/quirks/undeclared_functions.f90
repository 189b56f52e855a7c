program p
  implicit none
  real(8) :: a(6000), f, y
  integer :: g
  a = 1  ! simd
  y = f(a*2)  ! simd
  a = a + g(3)  ! simd
  print *, y, a(1)
end
real(8) function f(x)
  real(8) :: x(6000)
  f = x(1)
end
integer function g(i)
  g = i
end
