! A DO CONCURRENT that its author has cut into small blocks.
! It runs in 32 x 32 blocks; with any argument, on the whole grid.
module smoothing
  implicit none
contains
  subroutine whole(n, h, c, src, dst)
    integer, intent(in) :: n, h
    real(8), intent(in) :: c(-h:h), src(n,n)
    real(8), intent(inout) :: dst(n,n)
    integer :: row, col, d
    do concurrent (col = 1+h:n-h, row = 1+h:n-h)
      do d = -h, h
        dst(row,col) = dst(row,col) + c(d) * (src(row+d,col) + src(row,col+d))
      end do
    end do
  end subroutine
  subroutine blocks(n, h, w, c, src, dst)
    integer, intent(in) :: n, h, w
    real(8), intent(in) :: c(-h:h), src(n,n)
    real(8), intent(inout) :: dst(n,n)
    integer :: row, col, r0, c0, d
    do concurrent (c0 = 1+h:n-h:w, r0 = 1+h:n-h:w)
      do concurrent (col = c0:min(n-h, c0+w-1), row = r0:min(n-h, r0+w-1))
        do d = -h, h
          dst(row,col) = dst(row,col) + c(d) * (src(row+d,col) + src(row,col+d))
        end do
      end do
    end do
  end subroutine
end module
program order
  use smoothing
  implicit none
  integer, parameter :: n = 2000
  real(8), allocatable :: x(:,:), y(:,:)
  real(8) :: c(-2:2) = [1, 2, 3, 2, 1]
  integer :: pass
  allocate(x(n,n), y(n,n))
  x = 1; y = 0
  do pass = 1, 30
    if (command_argument_count() > 0) then
      call whole(n, 2, c, x, y)
    else
      call blocks(n, 2, 32, c, x, y)
    end if
  end do
  print *, y(50,60)
end program
