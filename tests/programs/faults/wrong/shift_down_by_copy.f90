! Expected (gfortran, any -O): "0 wrong" 4 times: copying a(2:) down onto a(1:) is safe in a forward loop.
program main
  integer, parameter :: n = 2000000
  integer, allocatable :: a(:)
  integer :: bad, trip
  allocate (a(n))
  do trip = 1, 4
    do i = 1, n
      a(i) = i
    end do
    call icopy(n - 1, a(2), a(1))
    bad = 0
    do i = 1, n - 1
      if (a(i) /= i + 1) bad = bad + 1
    end do
    print '(i0, a)', bad, ' wrong'
  end do
end
subroutine icopy(n, from, to)
  integer n, from(n), to(n)
  to = from  ! serial
end
