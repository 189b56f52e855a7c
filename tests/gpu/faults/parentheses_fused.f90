! A product in parentheses is rounded before the sum. Only the last statement may fuse.
program p
  integer, parameter :: n = 100000
  real :: a(n), b(n), c(n), d(n)
  real(8) :: e(n), f(n), g(n), h(n)
  complex :: z(n), w(n)
  complex(8) :: y(n), v(n)
  call random_number(a); call random_number(b); call random_number(c)
  call random_number(e); call random_number(f); call random_number(g)
  read *, w, v
  d = (a * b) + c
  print *, d
  d = c - (-(a**2))
  print *, d
  h = (e * f) + g
  print *, h
  z = (w * a) + w
  print *, z
  y = (v * e) - v
  print *, y
  d = a * b + c
  print *, d
end
