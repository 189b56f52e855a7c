subroutine pass(f, x)
  real :: x(6000)
  call f(x*2)  ! simd
end
subroutine ext(x)
  real :: x(6000)
  print *, x(1)
end
program p
  external ext
  real :: a(6000)
  a = 1  ! simd
  call pass(ext, a)
end
