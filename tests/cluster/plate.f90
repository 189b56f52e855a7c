! Heat in a plate. Usage: plate ROWS COLUMNS STEPS [whole|columns FILE]
module conduction
  implicit none
contains
  subroutine advance(t, k, next)
    real(8), intent(inout) :: t(0:, 0:), next(0:, 0:)
    real(8), intent(in) :: k(0:, 0:)
    integer :: m, n
    m = ubound(t, 1) - 1
    n = ubound(t, 2) - 1
    t(0, :) = 2 * t(1, :) - t(2, :)
    t(m+1, :) = 0
    t(:, 0) = t(:, 1)
    t(:, n+1) = t(:, n)
    next(1:m, 1:n) = k(1:m, 1:n) * (t(:m-1, 1:n) + t(2:, 1:n) + t(1:m, :n-1) + t(1:m, 2:))
    t(1:m, 1:n) = next(1:m, 1:n)
  end subroutine advance
end module conduction

program plate
  use conduction
  implicit none
  real(8), allocatable :: t(:, :), k(:, :), next(:, :)
  character(len=1000) :: words(5)
  integer :: m, n, steps, i, j, step, unit

  do i = 1, 5
    call get_command_argument(i, words(i))
  end do
  read (words(:3), *) m, n, steps
  allocate(t(0:m+1, 0:n+1), k(0:m+1, 0:n+1), next(0:m+1, 0:n+1))
  forall (i = 0:m+1, j = 0:n+1) t(i, j) = modulo(3 * i + 5 * j, 11)
  forall (i = 0:m+1, j = 0:n+1) k(i, j) = 0.2d0 + 0.01d0 * modulo(i + j, 5)
  do step = 1, steps
    call advance(t, k, next)
    if (maxval(t(0, :)) > 1d9) exit
  end do
  if (words(4) == '') stop
  open (newunit=unit, file=words(5), access='stream')
  if (words(4) == 'whole') then
    write (unit) t
  else
    do j = 0, n + 1
      write (unit) j, (t(i, j), i = 0, m + 1), k(1, j)
    end do
  end if
  close (unit)
end program plate
