subroutine pass(f, x)
  implicit none
  real :: x(6000), f, g, y
  y = f(x*2)  ! simd
  print *, y
  x = x + g(1.0)  ! simd
  print *, x(1), g(2.0)
end
real function ext(x)
  real :: x(6000)
  ext = x(1)
end
real function g(x)
  g = x
end
program p
  real, external :: ext
  real :: a(6000)
  a = 1  ! simd
  call pass(ext, a)
end
