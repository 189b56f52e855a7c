! A square Mandelbrot image. The arguments are a size and a number of rounds.
! The second pass is timed, up to the read of one element, which waits for the GPU.
program mandelbrot
  implicit none
  integer, parameter :: dp = selected_real_kind(15), long = selected_int_kind(18)
  integer, dimension(:, :), allocatable :: image
  real :: left, pitch
  real(kind=dp) :: sampled
  integer(kind=long) :: started, ended, ticks
  integer :: n, rounds, pass, round, i, j
  character(len=20) :: argument

  call get_command_argument(1, argument)
  read (unit=argument, fmt=*) n
  call get_command_argument(2, argument)
  read (unit=argument, fmt=*) rounds
  allocate(image(n, n))
  pitch = 2.5 / n

  sampled = 0
  do pass = 1, 2
    call system_clock(started, ticks)
    do round = rounds, 1, -1
      left = -2.0 + 0.001 * modulo(round, 16)
      forall (i = 1:n, j = 1:n) image(i, j) = shade(cmplx(left + pitch * i, -1.25 + pitch * j))
    end do
    sampled = sampled + image(n, n)
    call system_clock(ended)
  end do

  write (unit=0, fmt="(a, f0.9)") "seconds ", real(ended - started, kind=dp) / ticks
  print "(a, es12.4)", "sampled", sampled
  print "(a, es12.4)", "mean   ", sum(real(image, kind=dp)) / size(image)

contains

  elemental function shade(c) result(steps)
    complex, intent(in) :: c
    integer :: steps
    integer, parameter :: limit = 255
    complex :: z

    z = (0.0, 0.0)
    do steps = 0, limit - 1
      if (real(z)**2 + aimag(z)**2 > 4.0) then
        exit
      end if
      z = z * z + c
    end do
  end function shade

end program mandelbrot
