! ANY over a million strings, which finds a match among the first fifty.
program main
  character(8), allocatable :: names(:)
  integer :: found
  allocate (names(1000000))
  do i = 1, size(names)
    write (names(i), '(i8)') mod(i, 50)
  end do
  found = 0
  call cpu_time(t0)
  do i = 1, 2000
    if (any(names == names(i))) found = found + 1
  end do
  call cpu_time(t1)
  print '(i0, a)', found, ' found'
  write (0, *) t1 - t0
end program
