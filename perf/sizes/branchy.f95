! An elemental function with a branch, exp and log: much arithmetic for each byte.
! The argument is the number of elements. The number of rounds keeps the total work the same.
program branchy
  implicit none
  integer, parameter :: dp = selected_real_kind(15), work = 2**25
  real, dimension(:), allocatable :: x, y
  real(kind=dp) :: sampled
  character(len=20) :: argument
  integer :: n, i, round

  call get_command_argument(1, argument)
  read (unit=argument, fmt=*) n
  allocate(x(n), y(n))
  do i = 1, n
    x(i) = 0.37 * (modulo(5 * i, 17) - 8)
  end do
  sampled = 0

  do round = 1, max(1, work / n)
    y = softened(x, 1.0 + 0.01 * iand(round, 15))
    sampled = sampled + y(1 + iand(round, 3))
  end do

  print "(es12.4)", sampled, sum(real(y, kind=dp)) / n

contains

  elemental function softened(x, sharpness) result(y)
    real, intent(in) :: x, sharpness
    real :: y

    if (x > 0.0) then
      y = x + log(1.0 + exp(-sharpness * x)) / sharpness
    else
      y = exp(sharpness * x) / (1.0 - x)
    end if
  end function softened

end program branchy
