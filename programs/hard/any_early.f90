! ANY that finds a match among the first hundred elements.
program p
  implicit none
  integer, allocatable :: v(:)
  integer :: hits
  integer(8) :: t0, t1, rate, best
  integer :: i, trial
  v = [(mod(i, 101), i = 1, 100000)]; hits = 0
  best = huge(best)
  do trial = 1, 1000
    call system_clock(t0, rate)
    do i = 1, 100
      if (any(v == i)) hits = hits + 1
    end do
    call system_clock(t1)
    best = min(best, t1 - t0)
    if (command_argument_count() > 5) read *, v
  end do
  print *, hits
  write (0, '(a, f9.1)') 'best microseconds', best * 1d6 / rate

end
