! A copy of an array of strings.
program p
  implicit none
  character(8), allocatable :: a(:), b(:)
  integer(8) :: t0, t1, rate, best
  integer :: i, trial
  a = [(repeat(achar(65 + mod(i, 26)), 8), i = 1, 100000)]; b = a
  best = huge(best)
  do trial = 1, 1000
    call system_clock(t0, rate)
    b = a
    call system_clock(t1)
    best = min(best, t1 - t0)
    if (command_argument_count() > 5) read *, a, b
  end do
  print *, count(b == 'CCCCCCCC')
  write (0, '(a, f9.1)') 'best microseconds', best * 1d6 / rate

end
