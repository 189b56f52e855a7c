subroutine s(a, n)
  real a(n), sqrt
  a = sqrt(a)  ! simd
end
program p
  real a(6000)
  a = 4  ! simd
  call s(a, 6000)
  print *, a(1)
end
