! Expected (gfortran, any -O): "199500500" 4 times: with repeated subscripts, the last store wins.
program main
  integer, parameter :: n = 200000
  integer :: cell(n), id(n), last(1000), trip
  do i = 1, n
    cell(i) = mod(i, 1000) + 1
    id(i) = i
  end do
  do trip = 1, 4
    last(cell) = id  ! serial
    print '(i0)', sum(last)  ! simd
  end do
end program
