subroutine s(a, n)
  real a(n), sqrt
  a = sqrt(a)
end
program p
  real a(6000)
  a = 4
  call s(a, 6000)
  print *, a(1)
end
