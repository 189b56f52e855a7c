! `explain` lists each line that ends in a comment, with that in its reason, and lists no other line.
subroutine listed(a, b, k, n, anything, ranked)
  use compiled
  implicit none
  integer :: n, k(n), i
  real, target :: a(n), b(n)
  class(*) :: anything(:)
  real, allocatable :: ranked(..)
  type sized(m)
    integer, len :: m
    real :: cells(m), one
  end type
  type(sized(4)) :: p
  integer, parameter :: odd = int(sqrt(16.0))
  real(odd) :: u(9), v, w
  dimension w(3)
  character(kind=odd / 4, len=4) :: text, texts(2)
  real, allocatable :: c(:), single
  real, pointer :: q(:)
  real :: s
  character(4) :: lines(3)

  u = 0 ! the kind (odd)
  w = v ! the kind (odd)
  u(2:) = 1 ! the kind (odd)
  u(2) = v + 1
  s = sum(u) ! the kind (odd)
  s = sum(a) + v ! the kind (odd)
  s = size(u) + u(1)
  if (any(u > 0)) s = 1 ! the kind (odd)
  do while (maxval(a) > v) ! the kind (odd)
  end do
  print *, u, v
  print *, abs(u) ! the kind (odd)
  call other(u, v)
  call other(2 * u, v) ! the kind (odd)
  call other(twice(u), v) ! the kind (odd)
  text(1:2) = 'ab'
  texts = text ! the kind
  p%cells = 1 ! sized
  p%one = 1
  grid = 0 ! compiled
  grid(1, 2) = step
  state%values = step ! compiled
  state%time = step
  s = sum(state%values * 2) ! compiled
  associate (x => u)
    x = 3 ! the kind (odd)
  end associate
  associate (x => u + 1) ! the kind (odd)
  end associate
  select rank (ranked)
  rank (0)
    ranked = 1
  rank (1)
    ranked = 2 ! assumed rank
  end select
  select type (anything)
  type is (character(*))
    anything = 'x' ! anything
  end select

  allocate (c, source=a + b) ! SOURCE=
  allocate (c(n), source=0.0) ! SOURCE=
  allocate (single, source=s)
  allocate (single, source=sum(a)) ! this part of the statement
  allocate (c, mold=a)
  n = size(pack(a, a > 0)) ! an inquiry
  n = size(a) + kind(a + b)
  q => a(maxloc(a, 1):) ! this part of the statement
  read *, a(minloc(b, 1)) ! this part of the statement
  write (lines(count(a > 0)), *) s ! this part of the statement
  if (sum(a)) 1, 1, 1 ! this part of the statement
1 go to (2, 2), maxval(k) ! this part of the statement
2 call mvbits(k, 0, 2, k, 4) ! mvbits
  call mvbits(n, 0, 2, i, 4)
  print *, transfer(a, k) ! transfer
  stop count(a > 0) ! this part of the statement
contains
  elemental real function twice(x)
    real, intent(in) :: x
    twice = 2 * x
  end function
end subroutine
