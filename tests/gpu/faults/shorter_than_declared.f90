module neighbour
  integer, allocatable :: beside(:)
end
subroutine copy(from, to, most, n)
  integer :: from(n), to(n)
  do i = 1, n
    if (i <= most) to(i) = from(i) + 1
  end do
end
subroutine pass_on(from, to, most, n)
  integer :: from(n), to(n)
  call copy(from, to, most, n)
end
! Unseen code ends the caller's word for the argument. A new array then takes the place of its neighbour.
subroutine add_up(from, most, n)
  use neighbour
  interface
    subroutine unseen() bind(c, name='getpid')
    end
  end interface
  integer :: from(n), total
  call unseen
  deallocate (beside)
  total = 0
  do j = 1, n
    if (j <= most) total = total + from(j)
  end do
  allocate (beside(200), source=most)
  print *, total + sum(beside)
end
program main
  use neighbour
  integer, parameter :: n = 2000000
  integer, allocatable :: long(:), other(:), short(:), few(:), next(:), small(:)
  allocate (long(n), other(n), short(70000), few(500), next(500), source=1)
  allocate (small(200), beside(200), source=1)
  call add_up(small, size(small), 2000)
  call copy(few, next, size(few), 9000)
  call copy(short, long, size(short), n)
  call copy(long, short, size(short), n)
  call copy(few, long, size(few), n)
  call copy(long, few, size(few), n)
  call copy(long, other, n - 5, n)
  call pass_on(long, short, size(short), n)
  call pass_on(long, few, size(few), n)
  print *, sum(long), sum(other), sum(short), sum(few), sum(next)
end
