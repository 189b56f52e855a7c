! Expected (gfortran, any -O): "0 450000": no element is selected, so nothing is divided.
program main
  integer, parameter :: n = 100000
  integer :: level(n), hits, total
  do i = 1, n
    level(i) = mod(i, 10)
  end do
  hits = count(level > 50)  ! simd
  total = sum(level, mask=level > 50)  ! simd
  where (level > 50) level = total / hits  ! simd
  print '(i0, 1x, i0)', hits, sum(level)  ! simd
end program
