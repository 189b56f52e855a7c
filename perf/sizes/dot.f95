! A reduction, of arrays that change a little between rounds.
! The argument is the number of elements. The number of rounds keeps the total work the same.
program dot
  implicit none
  integer, parameter :: dp = selected_real_kind(15), work = 2**27
  real(kind=dp), dimension(:), allocatable :: x, y
  real(kind=dp) :: total
  character(len=20) :: argument
  integer :: n, i, round

  call get_command_argument(1, argument)
  read (unit=argument, fmt=*) n
  allocate(x(n), y(n))
  do i = 1, n
    x(i) = 1 + modulo(i, 7)
    y(i) = 0.5_dp + modulo(i, 5)
  end do
  total = 0

  do round = 1, max(1, work / n)
    x(1) = iand(round, 3)
    total = total + dot_product(x, y)
  end do

  print "(es12.4)", total / work
end program dot
