! Statements of every kind name data that a kernel has just set.
module m
  implicit none
  type t
    real, allocatable :: v(:)
    real, pointer :: p(:) => null()
    procedure(s), pointer, nopass :: pp => null()
  end type
  type u
    real, allocatable :: v(:)
  end type
contains
  subroutine s(a)
    real :: a(:)
    a = a + 1
  end subroutine
  function f(a) result(p)
    real, target :: a(:)
    real, pointer :: p(:)
    p => a
  end function
  subroutine alt(a, *)
    real :: a(:)
    a = a * 2
    if (a(1) > 0) return 1
  end subroutine
end module
program operands
  use m
  implicit none
  real, allocatable, target :: a(:), b(:), c(:)
  real, pointer :: q(:)
  integer :: k(100), i, n
  character(2000) :: line
  type(t) :: x
  type(u) :: y, w
  real :: g(100), sf, xx
  sf(xx) = xx + g(2)
  allocate(a(100), stat=k(1))
  a = 1; k = 2; g = 3
  allocate(b, source=a)
  allocate(c, mold=a)
  c = a + b
  allocate(y%v(k(3)*50))
  y%v = c
  write(line, *) k(2), (a(i), i = 1, k(4))
  k = k + 1
  read(line, *, iostat=k(5), err=10) n, (b(k(i)), i = 1, n)
10 c = b * 2
  q => a(1:k(6))
  q = q + 1
  q => f(b)
  q = q + 1
  print *, sum(b), sum(c), k(5)
  x%pp => s
  call x%pp(a)
  call random_number(c(1:k(7)))
  c = aint(c)
  call move_alloc(y%v, w%v)
  w%v = w%v + 1
  k = k - 2
  goto (20, 30), k(9)
20 call alt(a, *30)
30 if (g(3)) 40, 40, 40
40 g = g + 1
  call mvbits(k(1), 0, 2, k(2), 1)
  print *, sum(a), sum(b), sum(c), sum(k), sum(w%v), sf(1.)
  nullify(q)
  deallocate(a, stat=k(1))
  k = k * 0
  if (k(3) /= 0) stop k(2)
end
