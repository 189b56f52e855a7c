! A statement for each feature that a device may lack, and one that needs none.
program features
  implicit none
  type row
    integer, allocatable :: items(:)
    real(8) :: unused
  end type
  integer, parameter :: n = 700
  type(row) :: rows(n)
  integer :: i, local(n), half(n), kernel(n), sqrt
  real :: exp(n)
  real(8) :: global(n)
  do i = 1, n
    rows(i)%items = [i, 2 * i]
    call number(i, local(i), exp(i), global(i))
  end do
  sqrt = local(3)
  half = local / 2 + abs(sqrt - local)
  print *, half(n)
  exp = exp / 3 * 1e-39 / 7
  print *, exp(n)
  global = dsqrt(global) / 7 + global * 0.1d0
  print *, global(n)
  forall (i=1:n) kernel(i) = rows(i)%items(2)
  print *, kernel(n)
  print *, sum(half)
contains
  subroutine number(i, whole, single, double)
    integer :: i, whole
    real :: single
    real(8) :: double
    if (i < 0) print *, i
    whole = i
    single = i
    double = i
  end subroutine
end program
