! Fills three arrays, steps a wave through them, and writes them to a file.
! Usage: snapshot SIDE FORM FILE. As text takes long, the form "formatted" writes only one array.
program snapshot
  implicit none
  integer, parameter :: dp = kind(1.0d0), steps = 10
  real(dp), allocatable :: height(:, :), velocity(:, :), stiffness(:, :)
  character(len=4096) :: side, form, path
  integer :: n, i, j, step, unit

  call get_command_argument(1, side)
  call get_command_argument(2, form)
  call get_command_argument(3, path)
  read (side, *) n
  allocate(height(n, n), velocity(n, n), stiffness(n, n))
  do j = 1, n
    do i = 1, n
      height(i, j) = modulo(3 * i + 5 * j, 11)
      velocity(i, j) = 0
      stiffness(i, j) = 0.1_dp + 0.01_dp * modulo(i + 2 * j, 7)
    end do
  end do

  do step = 1, steps
    velocity(2:n-1, 2:n-1) = velocity(2:n-1, 2:n-1) + stiffness(2:n-1, 2:n-1) &
        * (height(:n-2, 2:n-1) + height(3:, 2:n-1) + height(2:n-1, :n-2) + height(2:n-1, 3:) &
           - 4 * height(2:n-1, 2:n-1))
    height = height + velocity
  end do

  select case (form)
  case ('stream')
    open (newunit=unit, file=path, access='stream', status='replace')
    write (unit) height, velocity, stiffness
  case ('columns')
    open (newunit=unit, file=path, form='unformatted', status='replace')
    do j = 1, n
      write (unit) height(:, j), velocity(:, j), stiffness(:, j)
    end do
  case ('formatted')
    open (newunit=unit, file=path, status='replace')
    write (unit, '(8es14.6)') height
  case default
    error stop 'the form must be stream, columns or formatted'
  end select
  close (unit)
end program snapshot
