! Ends in the way that its first argument names, while its arrays lie on several ranks.
program endings
  implicit none
  integer, parameter :: n = 40000
  integer, allocatable :: a(:), b(:)
  character(len=40) :: how, line
  integer :: i, unit, missing

  call get_command_argument(1, how)
  allocate(a(n), b(n))
  b = [(i, i = 1, n)]
  a = 2 * b
  open (newunit=unit, file='left open.txt')
  write (unit, '(i0)') sum(a / 1000)
  print '(a)', 'started'
  select case (how)
  case ('stop')
    stop 3
  case ('error stop')
    error stop 'no good'
  case ('run-time error')
    open (newunit=missing, file='no such file', status='old')
  case ('division')
    b = merge(0, b, b > n / 2 + 100)
    a = a / b
    print *, sum(a)
  case ('flags')
    a = int(1e-30 * (1e-30 * real(b / (n - 5))) * 1e30)
    stop
  case ('input')
    read (*, '(a)') line
    read (*, *) i
    call get_command_argument(2, how)
    print '(a, 1x, a, 1x, i0)', trim(line), trim(how), sum(mod(a, i))
  case ('child')
    call execute_command_line('./program nothing')
    print *, sum(a / 1000)
  case ('forever')
    flush (6)
    do
      a = mod(a + b, 1000)
      if (maxval(a) < 0) exit
    end do
  end select
end program endings
