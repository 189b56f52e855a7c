! Each part runs until it has had its share of CPU time, so that every kind of row gets samples.
module parts
  implicit none
contains
  logical function goes_on(since)
    real(8), intent(inout) :: since
    real(8) :: now
    call cpu_time(now)
    goes_on = now - since < 0.1
    if (.not. goes_on) since = now
  end function

  subroutine smooth(x)
    real(8), intent(inout) :: x(:)
    integer :: i
    do i = 2, size(x)
      x(i) = sqrt(x(i - 1) + x(i))
    end do
  end subroutine

  subroutine wander(y, n)
    real(8), intent(inout) :: y
    integer, value :: n
1   y = sqrt(y + 2)
    n = n - 1
    if (n > 0) go to 1
  end subroutine
end module

program mixed
  use parts
  implicit none
  real(8), allocatable :: a(:), b(:), c(:), few(:)
  real(8) :: since, y
  character(60000) :: text
  integer :: i
  allocate (a(200000), b(200000), c(200000), few(3 + command_argument_count()), source=1d0)
  y = 1
  call cpu_time(since)
  do while (goes_on(since))
    b = exp(-a) + 1
    a = sqrt(b) / (b + 2)
  end do
  do while (goes_on(since))
    call smooth(c)
  end do
  do while (goes_on(since))
    call wander(y, 100000)
  end do
  do while (goes_on(since))
    call random_number(c)
  end do
  do while (goes_on(since))
    write (text, *) &
      c(:2000)
  end do
  do i = 1, 20000000
    call shrink(few, i)
  end do
  print "(l1)", a(7) + y + few(1) > 0 .and. text /= ""
  stop 3
contains
  subroutine shrink(v, i)
    real(8), intent(inout) :: v(:)
    integer, intent(in) :: i
    v = sqrt(v + i)
    if (v(1) < 0) print *, v
  end subroutine
end program
