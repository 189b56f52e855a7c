! Array-valued functions that fill their results section by section.
module stencils
  implicit none
contains
  pure function slope(x) result(d)
    real, intent(in) :: x(0:)
    real :: d(0:ubound(x, 1))
    integer :: n
    n = ubound(x, 1)
    d(0) = x(1) - x(0)
    d(1:n - 1) = (x(2:) - x(:n - 2)) / 2
    d(n) = x(n) - x(n - 1)
  end function slope

  pure function interior(x) result(d)
    real, intent(in) :: x(:)
    real :: d(size(x))
    d(2:size(x) - 1) = x(3:) + x(:size(x) - 2)
  end function interior

  pure function divergence(x, y) result(d)
    real, intent(in) :: x(:, :), y(:, :)
    real, allocatable :: d(:, :)
    allocate (d(-1:size(x, 1) - 2, size(x, 2)), source=0.0)
    d(0:, :) = x(2:, :) - x(:size(x, 1) - 1, :)
    d(:, 2:) = d(:, 2:) + y(:, 2:) - y(:, :size(y, 2) - 1)
    d(-1, :) = d(0, :)
    d(:, 1) = d(:, size(d, 2))
  end function divergence

  pure function shifted(x, by) result(y)
    real, intent(in) :: x(:)
    integer, intent(in) :: by
    integer :: y(size(x))
    y = x * 4
    y(1 + by:) = y(:size(x) - by)
    y(by:by - 1) = 99
  end function shifted

  pure subroutine clamp(x, limit)
    real, intent(inout) :: x(-2:)
    real, value :: limit
    limit = limit / 2
    x = min(x, limit)
    x(-2) = limit
  end subroutine clamp

  pure function normal(x, limit) result(y)
    real, intent(in) :: x(:), limit
    real :: y(size(x))
    y = sqrt(abs(x))
    call clamp(y, limit)
    y = y / maxval(y) + y(1) * limit
  end function normal
end module stencils

program sections
  use stencils
  implicit none
  integer :: i, by
  real :: a(3000), b(3000), u(150, 20), v(150, 20)
  real, allocatable :: w(:, :)
  do i = 1, 3000
    a(i) = mod(i * i, 23) / 4.0
  end do
  b = slope(a * a)  ! inlined
  print *, b(:3), b(2998:)
  b = b - a * slope(slope(b))  ! inlined
  print *, b(:3), b(2998:)
  b = interior(a + 1)  ! called
  print *, b(:3), b(2998:)
  u = reshape(a, shape(u)); v = reshape(b, shape(v))
  w = -divergence(u, v)  ! inlined
  print *, lbound(w), w(:3, :2), w(150, 19:)
  u = u + divergence(u * v, v)  ! inlined
  print *, u(:3, :2), u(150, 19:)
  do by = 0, 3000, 1500
    b = 1 + shifted(a, by)  ! inlined
    print *, b(:3), b(1499:1502), b(2998:)
  end do
  b = a + normal(a, 3.0)  ! inlined
  print *, b(:5)
end program sections
