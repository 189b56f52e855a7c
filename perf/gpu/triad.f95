! STREAM triad. The arguments are a size and a number of rounds.
! The second pass is timed, up to the read of one element, which waits for the GPU.
program triad
  implicit none
  integer, parameter :: dp = selected_real_kind(15), long = selected_int_kind(18)
  real(kind=dp), dimension(:), allocatable :: a, b, c
  real(kind=dp) :: sampled
  integer(kind=long) :: started, ended, ticks
  integer :: n, rounds, pass, round, i
  character(len=20) :: argument

  call get_command_argument(1, argument)
  read (unit=argument, fmt=*) n
  call get_command_argument(2, argument)
  read (unit=argument, fmt=*) rounds
  allocate(a(n), b(n), c(n))
  forall (i = 1:n)
    b(i) = 1 + modulo(i, 97)
    c(i) = 2 + modulo(i, 13)
  end forall

  sampled = 0
  do pass = 1, 2
    call system_clock(started, ticks)
    do round = rounds, 1, -1
      a = b + (0.4_dp * round) * c
    end do
    sampled = sampled + a(n)
    call system_clock(ended)
  end do

  write (unit=0, fmt="(a, f0.9)") "seconds ", real(ended - started, kind=dp) / ticks
  print "(a, es12.4)", "sampled", sampled
  print "(a, es12.4)", "mean   ", sum(a) / n
end program triad
