! Solves a million small linear systems by Gaussian elimination with pivoting.
! The sections shrink with each column, down to nothing.
module small_systems
  implicit none
  private
  public :: solve

  integer, parameter, public :: dp = kind(1.0d0)

contains

  subroutine swap(x, y)
    real(dp), intent(inout) :: x(:), y(:)
    real(dp) :: held(size(x))

    held = x
    x = y
    y = held
  end subroutine swap

  ! The last column is the right side, and becomes the solution.
  subroutine solve(a, n)
    integer, intent(in) :: n
    real(dp), intent(inout) :: a(n, n + 1)
    integer :: j, k, pivot

    do k = 1, n
      pivot = k - 1 + maxloc(abs(a(k:, k)), dim=1)
      if (pivot /= k) call swap(a(k, k:), a(pivot, k:))
      a(k+1:, k) = a(k+1:, k) / a(k, k)
      do j = k + 1, n + 1
        a(k+1:, j) = a(k+1:, j) - a(k, j) * a(k+1:, k)
      end do
    end do
    do k = n, 1, -1
      a(k, n+1) = (a(k, n+1) - dot_product(a(k, k+1:n), a(k+1:, n+1))) / a(k, k)
    end do
  end subroutine solve

end module small_systems

program elimination
  use small_systems
  implicit none
  integer, parameter :: systems = 1000000
  real(dp), allocatable :: base(:, :), a(:, :), total(:)
  character(len=4) :: setting = "6"  ! so that the size is known only at run time
  integer :: i, j, n, system

  read (setting, *) n
  allocate(base(n, n + 1), a(n, n + 1), total(n))
  forall (i = 1:n, j = 1:n + 1) base(i, j) = merge(4, 0, modulo(i + 1, n) == j - 1) + 1.0_dp / (i + j)
  total = 0

  do system = 1, systems
    a = base
    a(:, n+1) = a(:, n+1) + real(system, dp) / systems
    call solve(a, n)
    total = total + a(:, n+1)
  end do

  print '(a, es12.4)', 'mean first unknown ', total(1) / systems
  print '(a, es12.4)', 'mean of them all   ', sum(total) / (n * systems)
end program elimination
