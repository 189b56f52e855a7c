! A dummy that is, or is not, one of the arrays that the elements of another dummy hold.
module cells
  implicit none
  integer, parameter :: n = 100000
  type cell
    real(8), allocatable :: v(:)
    real(8), pointer :: p(:, :) => null()
  end type
contains
  subroutine gather(c, y)
    type(cell) :: c(:)
    real(8) :: y(:)
    integer :: i
    do concurrent (i = 1:n - 1) ! parallel
      y(i + 1) = c(1 + i / n)%v(i) + 1
    end do
  end subroutine
  subroutine spread_out(c, x)
    type(cell), allocatable :: c(:, :)
    real(8) :: x(:)
    integer :: i, j
    do concurrent (j = 1:2, i = 1:n - 1) ! parallel
      c(j, 2)%v(i + 1) = x(i) + j
    end do
  end subroutine
  subroutine totals(y, c)
    type(cell), optional :: c(3)
    real(8) :: y(:)
    integer :: i
    do concurrent (i = 1:n)
      y(i) = y(i) + 1
      if (present(c)) y(i) = y(i) + c(1 + i / (n + 1))%p(1, 2)
    end do
  end subroutine
end module
program main
  use cells
  implicit none
  type(cell) :: c(3)
  type(cell), allocatable :: d(:, :)
  real(8), save :: y(n)
  integer :: i
  allocate (c(1)%v(n), c(1)%p(2, 2), d(2, 2))
  allocate (d(1, 2)%v(n), d(2, 2)%v(n), source=0d0)
  c(1)%p = 3
  c(1)%v = [(mod(i * 13, 31), i = 1, n)]
  call gather(c, y)
  call gather(c, c(1)%v)
  call spread_out(d, y)
  call totals(y)
  call totals(y, c)
  print '(f0.0)', sum(y), sum(c(1)%v), sum(d(1, 2)%v), sum(d(2, 2)%v)
end program
