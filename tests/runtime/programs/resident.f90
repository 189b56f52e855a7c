! Uses memory in the ways that could leave more of it resident than gfortran does. After each, it
! prints the megabytes that are resident, and those for which huge pages were asked.
module sizes
  integer, parameter :: most = 100000, species = 400
  real(8), parameter :: zero = 0
contains
  subroutine report(what, value)
    character(*) :: what
    real(8) :: value
    character(200) :: line
    integer :: unit, status, kb, size_kb, resident, advised
    resident = 0
    advised = 0
    open (newunit=unit, file='/proc/self/smaps', action='read')
    do
      read (unit, '(a)', iostat=status) line
      if (status /= 0) exit
      if (line(:5) == 'Size:') read (line(6:), *) size_kb
      if (line(:4) == 'Rss:') read (line(5:), *) kb
      if (line(:4) == 'Rss:') resident = resident + kb
      if (line(:8) == 'VmFlags:' .and. index(line, ' hg') > 0) advised = advised + size_kb
    end do
    close (unit)
    print *, what, value, resident / 1024, advised / 1024
  end subroutine

  subroutine use_a_little(what, y, n)
    character(*) :: what
    real(8) :: y(:, :)
    y(:n, :) = y(:n, :) * 0 + n ! the corner
    call report(what, sum(y(:n, :)))
  end subroutine

  subroutine automatic(rows, n)
    integer :: rows
    real(8) :: y(rows, species)
    y(:n, :) = 1
    call use_a_little('automatic', y, n)
  end subroutine

  subroutine fill(y)
    real(8) :: y(:, :)
    y = 3
  end subroutine
end module

program resident
  use sizes
  type piece
    real(8), allocatable :: x(:)
  end type
  real(8), save :: fixed(most, species)
  real(8), allocatable :: y(:, :), small(:)
  type(piece) :: pieces(12)
  integer :: round
  real(8) :: total = 0
  n = 500 + command_argument_count()
  call use_a_little('static', fixed, n)
  allocate (y(most + n, species))
  y(:n, :) = 1
  call use_a_little('allocatable', y, n)
  deallocate (y)
  call automatic(most + n, n)
  allocate (y(most, species))
  y = zero
  call use_a_little('zeroed', y, n)
  deallocate (y)
  do round = 1, 3
    allocate (y(20 * n, 1000))
    call fill(y)
    if (round == 3) call report('filled', y(n, n))
    deallocate (y)
    allocate (y(n, 200))
    y = round
    total = total + sum(y)
    deallocate (y)
  end do
  call report('freed', total)
  do k = 1, size(pieces)
    allocate (pieces(k)%x(2000 * n))
    pieces(k)%x = k
  end do
  allocate (small(20 * n), source=sum(pieces(3)%x))
  do k = 1, size(pieces)
    deallocate (pieces(k)%x)
  end do
  call report('pieces', small(n))
end program
