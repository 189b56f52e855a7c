! Division of bytes by a constant.
program p
  implicit none
  integer(1), allocatable :: a(:), b(:), c(:)
  integer(8) :: t0, t1, rate, best
  integer :: i, trial
  a = [(int(mod(i, 101), 1), i = 1, 100000)]; b = a(size(a):1:-1); c = a
  best = huge(best)
  do trial = 1, 1000
    call system_clock(t0, rate)
    c = a / 2_1 + b / 2_1
    call system_clock(t1)
    best = min(best, t1 - t0)
    if (command_argument_count() > 5) read *, a, b, c
  end do
  print *, sum(int(c))
  write (0, '(a, f9.1)') 'best microseconds', best * 1d6 / rate

end
