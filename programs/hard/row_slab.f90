! A copy into slabs whose first subscript is fixed.
program p
  implicit none
  real(8), allocatable :: m(:, :, :), a(:, :, :, :)
  integer(8) :: t0, t1, rate, best
  integer :: i, trial
  allocate (m(50, 50, 50), a(50, 4, 50, 50)); a = 2
  best = huge(best)
  do trial = 1, 1000
    call system_clock(t0, rate)
    do i = 1, 50
      m(i, :, :) = a(:, 2, 50:1:-1, i) * 50
    end do
    call system_clock(t1)
    best = min(best, t1 - t0)
    if (command_argument_count() > 5) read *, m, a
  end do
  print *, nint(sum(m))
  write (0, '(a, f9.1)') 'best microseconds', best * 1d6 / rate

end
