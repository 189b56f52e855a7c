! Prints what a driver might disturb, before the device opens and after its kernels have run.
! STOP would report any floating-point exception that it had raised.
module process
  use iso_c_binding
  implicit none
  interface
    integer(c_int) function sigaction(number, new, old) bind(c)
      import
      integer(c_int), value :: number
      type(c_ptr), value :: new
      integer(c_int64_t) :: old(32)
    end function
    integer(c_int) function sigprocmask(how, new, old) bind(c)
      import
      integer(c_int), value :: how
      type(c_ptr), value :: new
      integer(c_int64_t) :: old(32)
    end function
    integer(c_int) function sigaltstack(new, old) bind(c)
      import
      type(c_ptr), value :: new
      integer(c_int64_t) :: old(32)
    end function
    integer(c_int) function fork() bind(c)
      import
    end function
    integer(c_int) function wait(status) bind(c)
      import
      integer(c_int) :: status
    end function
  end interface
contains
  ! Each handler, the signal mask and the signal stack.
  subroutine look(state)
    integer(c_int64_t) :: state(33), found(32)
    integer :: number, status
    do number = 1, 31
      status = sigaction(number, c_null_ptr, found)
      state(number) = found(1)
    end do
    status = sigprocmask(0, c_null_ptr, found)
    state(32) = found(1)
    status = sigaltstack(c_null_ptr, found)
    state(33) = found(1)
  end subroutine
end module

program manners
  use process
  implicit none
  integer(c_int64_t) :: before(33), after(33)
  integer :: a(9000), status, i
  call look(before)
  a = 21 + command_argument_count()
  call look(after)
  do i = 1, 33
    if (before(i) /= after(i)) print *, 'changed', i
  end do
  flush (6)
  a = 2 * a
  if (fork() == 0) then
    a = a + 10
    print *, 'child', a(5)
    stop
  end if
  i = wait(status)
  print *, 'parent', status, a(5)
  a = a / 3
  stop 7
end program
