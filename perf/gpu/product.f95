! A product of square matrices. The arguments are a size and a number of rounds.
! The second pass is timed, up to the read of one element, which waits for the GPU.
program product
  implicit none
  integer, parameter :: dp = selected_real_kind(15), long = selected_int_kind(18)
  real(kind=dp), dimension(:, :), allocatable :: a, b, c
  real(kind=dp) :: sampled
  integer(kind=long) :: started, ended, ticks
  integer :: n, rounds, pass, round, i, j
  character(len=20) :: argument

  call get_command_argument(1, argument)
  read (unit=argument, fmt=*) n
  call get_command_argument(2, argument)
  read (unit=argument, fmt=*) rounds
  allocate(a(n, n), b(n, n), c(n, n))
  forall (i = 1:n, j = 1:n)
    a(i, j) = modulo(i + 3 * j, 17)
    b(i, j) = modulo(5 * i + j, 11)
  end forall

  sampled = 0
  do pass = 1, 2
    call system_clock(started, ticks)
    do round = 1, rounds
      c = matmul(a, b)
    end do
    sampled = sampled + c(n, n)
    call system_clock(ended)
  end do

  write (unit=0, fmt="(a, f0.9)") "seconds ", real(ended - started, kind=dp) / ticks
  print "(a, es12.4)", "sampled", sampled
  print "(a, es12.4)", "mean   ", sum(c) / size(c)
end program product
