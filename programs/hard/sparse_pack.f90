! PACK that keeps one element in 101.
program p
  implicit none
  integer, allocatable :: v(:), g(:)
  integer(8) :: t0, t1, rate, best
  integer :: i, trial
  v = [(mod(i, 101), i = 1, 100000)]
  best = huge(best)
  do trial = 1, 1000
    call system_clock(t0, rate)
    g = pack(v, v > 99)
    call system_clock(t1)
    best = min(best, t1 - t0)
    if (command_argument_count() > 5) read *, v, g
  end do
  print *, sum(g)
  write (0, '(a, f9.1)') 'best microseconds', best * 1d6 / rate

end
