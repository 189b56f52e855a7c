! gfortran 12 crashes on this MAXLOC unless its front end optimises.
program p
  complex :: z(5000)
  z = [(cmplx(i, mod(i, 77)), i = 1, size(z))]  ! simd
  print *, maxloc(z%im)  ! simd
end
