! A routine that is given the first array of a COMMON block walks the whole block.
program main
  real :: a(10000), b(10000), c(10000)
  common /fields/ a, b, c
  a = 1
  b = a + 1
  c = b + 1
  call total(a, 30000)
end
subroutine total(v, n)
  dimension v(1)
  s = 0
  do i = 1, n
    s = s + v(i)
  end do
  print '(f0.1)', s
end
