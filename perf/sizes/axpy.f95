! An update in place: almost no arithmetic for each byte.
! The argument is the number of elements. The number of rounds keeps the total work the same.
program axpy
  implicit none
  integer, parameter :: dp = selected_real_kind(15), work = 2**28
  real(kind=dp), dimension(:), allocatable :: x, y
  character(len=20) :: argument
  integer :: n, i, round

  call get_command_argument(1, argument)
  read (unit=argument, fmt=*) n
  allocate(x(n), y(n))
  do i = 1, n
    x(i) = 1 + modulo(i, 7)
    y(i) = 0
  end do

  do round = 1, max(1, work / n)
    y = y + (1.0e-9_dp * round) * x
  end do

  print "(es12.4)", sum(y) / n
end program axpy
