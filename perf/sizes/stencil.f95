! A five-point stencil on a square, from one array to another and back.
! The argument is the number of elements. The number of rounds keeps the total work the same.
program stencil
  implicit none
  integer, parameter :: dp = selected_real_kind(15), work = 2**26
  real(kind=dp), dimension(:, :), allocatable :: u, v
  integer :: m, j
  character(len=20) :: argument
  integer :: n, i, round

  call get_command_argument(1, argument)
  read (unit=argument, fmt=*) n
  m = nint(sqrt(real(n)))
  allocate(u(0:m+1, 0:m+1), v(0:m+1, 0:m+1))
  do j = 0, m + 1
    do i = 0, m + 1
      u(i, j) = 1 + modulo(3 * i + 5 * j, 11)
      v(i, j) = u(i, j)
    end do
  end do

  do round = 1, max(1, work / n)
    v(1:m, 1:m) = 0.25_dp * (u(0:m-1, 1:m) + u(2:m+1, 1:m) + u(1:m, 0:m-1) + u(1:m, 2:m+1))
    u(1:m, 1:m) = 0.25_dp * (v(0:m-1, 1:m) + v(2:m+1, 1:m) + v(1:m, 0:m-1) + v(1:m, 2:m+1))
  end do

  print "(es12.4)", sum(u) / size(u)
end program stencil
