! A wave equation on a grid with a halo, written with type-bound operators on fields.
module differences
  implicit none
contains
  pure function across(x) result(d)
    real, intent(in) :: x(:, :)
    real :: d(size(x, 1), size(x, 2))
    integer :: n
    n = size(x, 1)
    d = 0
    d(2:n - 1, :) = (x(3:, :) - x(:n - 2, :)) / 2
  end function across

  pure function along(x) result(d)
    real, intent(in) :: x(:, :)
    real :: d(size(x, 1), size(x, 2))
    integer :: n
    n = size(x, 2)
    d(:, 1) = x(:, 2) - x(:, 1)
    d(:, 2:n - 1) = (x(:, 3:) - x(:, :n - 2)) / 2
    d(:, n) = x(:, n) - x(:, n - 1)
  end function along
end module differences

module grids
  use differences
  implicit none
  private
  public :: grid, ddx, ddy, refreshes
  integer :: refreshes = 0
  type grid
    character(:), allocatable :: label
    integer :: cells(2) = 0
    real, allocatable :: at(:, :)
  contains
    procedure, private :: plus, minus, times, times_array, plus_array, become
    procedure, private, pass(self) :: scaled
    procedure :: refresh, copy_from
    generic :: operator(+) => plus, plus_array
    generic :: operator(-) => minus
    generic :: operator(*) => times, times_array, scaled
    generic :: assignment(=) => become
  end type grid
contains
  pure subroutine copy_from(self, other)
    class(grid), intent(inout) :: self
    class(grid), intent(in) :: other
    self%label = other%label
    self%cells = other%cells
    self%at = other%at
  end subroutine copy_from

  subroutine become(self, other)
    class(grid), intent(inout) :: self
    class(grid), intent(in) :: other
    call self%copy_from(other)
    call self%refresh()
  end subroutine become

  subroutine refresh(self)
    class(grid), intent(inout) :: self
    refreshes = refreshes + 1
    self%at(0, :) = self%at(self%cells(1), :)
    self%at(self%cells(1) + 1, :) = self%at(1, :)
  end subroutine refresh

  pure type(grid) function plus(self, other) result(r)
    class(grid), intent(in) :: self, other
    call r%copy_from(self)
    r%at = self%at + other%at
  end function plus

  pure type(grid) function minus(self, other) result(r)
    class(grid), intent(in) :: self, other
    call r%copy_from(self)
    r%at = r%at - other%at
  end function minus

  pure type(grid) function times(self, other) result(r)
    class(grid), intent(in) :: self, other
    call r%copy_from(self)
    r%at = self%at * other%at
  end function times

  pure type(grid) function plus_array(self, x) result(r)
    class(grid), intent(in) :: self
    real, intent(in) :: x(:, :)
    call r%copy_from(self)
    r%at = x + self%at
  end function plus_array

  pure type(grid) function times_array(self, x) result(r)
    class(grid), intent(in) :: self
    real, intent(in) :: x(:, :)
    call r%copy_from(self)
    r%at = self%at * x
  end function times_array

  pure type(grid) function scaled(x, self) result(r)
    real, intent(in) :: x
    class(grid), intent(in) :: self
    call r%copy_from(self)
    r%at = x * self%at
  end function scaled

  pure function ddx(f)
    class(grid), intent(in) :: f
    real, allocatable :: ddx(:, :)
    ddx = across(f%at)
  end function ddx

  pure function ddy(f)
    class(grid), intent(in) :: f
    real, allocatable :: ddy(:, :)
    ddy = along(f%at)
  end function ddy
end module grids

program waves
  use grids
  implicit none
  integer, parameter :: nx = 90, ny = 45
  real, parameter :: dt = 0.03
  type(grid) :: u, v, h
  integer :: i, j, step
  u%label = 'u'; v%label = 'v'; h%label = 'height'
  u%cells = [nx, ny]; v%cells = u%cells; h%cells = u%cells
  allocate (u%at(0:nx + 1, ny), v%at(0:nx + 1, ny), h%at(0:nx + 1, ny), source=0.0)
  do j = 1, ny
    do i = 0, nx + 1
      h%at(i, j) = 1 + 10.0 / (20 + (i - 30)**2 + (j - 20)**2)
    end do
  end do
  do step = 1, 6
    u = u - dt * (u * ddx(u) + v * ddy(u) + 9.8 * ddx(h))  ! inlined
    v = v - dt * (u * ddx(v) + v * ddy(v) + 9.8 * ddy(h))  ! inlined
    h = h + (-dt) * (ddx(u * h) + ddy(v * h))  ! inlined
  end do
  print *, refreshes, u%label, v%label, h%label, h%cells, lbound(h%at), ubound(v%at)
  print *, u%at(::9, ::11), v%at(::9, ::11), h%at(::9, ::11)
end program waves
