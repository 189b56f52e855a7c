subroutine copy(from, to, most, n)
  integer :: from(n), to(n)
  do i = 1, n
    if (i <= most) to(i) = from(i) + 1
  end do
end
program main
  integer, parameter :: n = 2000000
  integer, allocatable :: long(:), other(:), short(:), few(:), next(:)
  allocate (long(n), other(n), short(70000), few(500), next(500), source=1)
  call copy(few, next, size(few), 9000)
  call copy(short, long, size(short), n)
  call copy(long, short, size(short), n)
  call copy(few, long, size(few), n)
  call copy(long, few, size(few), n)
  call copy(long, other, n - 5, n)
  print *, sum(long), sum(other), sum(short), sum(few), sum(next)
end
