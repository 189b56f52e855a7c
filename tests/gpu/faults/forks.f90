! The child finds what only the device had, and goes on with the CPU. So does an exit handler.
module fields
  integer :: seen(9000)
contains
  subroutine at_exit() bind(c)
    print *, 'at exit', seen(9)
  end subroutine
end module

program forks
  use fields
  use iso_c_binding
  interface
    integer(c_int) function fork() bind(c)
      import
    end function
    integer(c_int) function wait(status) bind(c)
      import
      integer(c_int) :: status
    end function
    integer(c_int) function on_exit(handler, argument) bind(c)
      import
      type(c_funptr), value :: handler
      type(c_ptr), value :: argument
    end function
  end interface
  integer :: a(9000), status, i
  a = 1
  a = 2 * a
  if (fork() == 0) then
    a = a + 10
    print *, 'child', a(5), sum(a)
    stop
  end if
  i = wait(status)
  i = on_exit(c_funloc(at_exit), c_null_ptr)
  seen = a + 100
  print *, 'parent', status, a(5)
end program
