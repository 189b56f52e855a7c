! A five-point stencil on a square. The arguments are a size and a number of rounds.
! The second pass is timed, up to the read of one element, which waits for the GPU.
program stencil
  implicit none
  integer, parameter :: dp = selected_real_kind(15), long = selected_int_kind(18)
  real(kind=dp), dimension(:, :), allocatable :: u, v
  real(kind=dp) :: sampled
  integer(kind=long) :: started, ended, ticks
  integer :: n, rounds, pass, round, i, j
  character(len=20) :: argument

  call get_command_argument(1, argument)
  read (unit=argument, fmt=*) n
  call get_command_argument(2, argument)
  read (unit=argument, fmt=*) rounds
  allocate(u(0:n+1, 0:n+1), v(0:n+1, 0:n+1))
  forall (i = 0:n+1, j = 0:n+1) u(i, j) = modulo(i, 61) + modulo(j, 43)
  v = u

  sampled = 0
  do pass = 1, 2
    call system_clock(started, ticks)
    do round = 1, rounds
      v(1:n, 1:n) = 0.25_dp * (u(0:n-1, 1:n) + u(2:n+1, 1:n) + u(1:n, 0:n-1) + u(1:n, 2:n+1))
      u(1:n, 1:n) = 0.25_dp * (v(0:n-1, 1:n) + v(2:n+1, 1:n) + v(1:n, 0:n-1) + v(1:n, 2:n+1))
    end do
    sampled = sampled + u(n, n)
    call system_clock(ended)
  end do

  write (unit=0, fmt="(a, f0.9)") "seconds ", real(ended - started, kind=dp) / ticks
  print "(a, es12.4)", "sampled", sampled
  print "(a, es12.4)", "mean   ", sum((u - 51)**2) / size(u)
end program stencil
