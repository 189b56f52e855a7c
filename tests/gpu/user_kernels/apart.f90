! The kernels of these procedures store to v before they read u.
program apart
  implicit none
  real :: a(9)
  real(8) :: c(9)
  integer :: i
  call once([(real(i), i = 1, 9)], a)
  call thrice(dble(a), c)
  call once(a, a)
  print *, a, c
contains
  pure subroutine once(u, v)
    real, intent(in) :: u(9)
    real, intent(inout) :: v(9)
    v = 1 + u
  end subroutine

  pure subroutine thrice(u, v)
    real(8), intent(in) :: u(9)
    real(8), intent(out) :: v(9)
    v = 1 + 3 * u
  end subroutine
end program
