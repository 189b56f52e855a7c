! An elemental function whose long loop runs for one element in 64.
program p
  implicit none
  integer, allocatable :: v(:), g(:)
  integer(8) :: t0, t1, rate, best
  integer :: i, trial
  v = [(mod(i * 7919, 100000), i = 1, 100000)]; g = v
  best = huge(best)
  do trial = 1, 1000
    call system_clock(t0, rate)
    g = refine(v)
    call system_clock(t1)
    best = min(best, t1 - t0)
    if (command_argument_count() > 5) read *, v, g
  end do
  print *, sum(g)
  write (0, '(a, f9.1)') 'best microseconds', best * 1d6 / rate
contains
  elemental integer function refine(m)
    integer, intent(in) :: m
    integer :: k
    refine = m / 16
    if (mod(m, 64) /= 0) return
    do k = 1, 100
      refine = mod(refine * 31 + k, 10007)
    end do
  end function
end
