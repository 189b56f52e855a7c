! Blurs a picture with a hand-written kernel, between two statements that esharp makes kernels of.
!
!   esharp run edges.f90 --kernel blur=blur.cu      # CUDA
!   esharp run edges.f90 --kernel blur=blur.cl      # OpenCL
program edges
  implicit none
  integer, parameter :: n = 200, m = 150
  real :: picture(n, m), blurred(n, m)
  integer :: i, j, step

  forall (i = 1:n, j = 1:m) picture(i, j) = modulo(i * j, 23)
  do step = 1, 5
    picture = min(picture, 20.0)
    call blur(picture, blurred)
    picture = picture + 0.5 * (picture - blurred)
  end do
  print "(a, i0)", "bright points: ", count(picture > 16)

contains

  ! Along the first dimension, with the ends repeated. The CPU runs this, and a GPU the kernel.
  pure subroutine blur(from, to)
    real, intent(in) :: from(:, :)
    real, intent(out) :: to(:, :)
    integer :: i, j, n

    n = size(from, 1)
    do j = 1, size(from, 2)
      do i = 1, n
        to(i, j) = 0.25 * ((from(max(i - 1, 1), j) + from(min(i + 1, n), j)) + 2 * from(i, j))
      end do
    end do
  end subroutine blur

end program edges
