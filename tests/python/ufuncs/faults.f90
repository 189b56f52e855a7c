! It has the module's name, and some of the other names, of library.f90.
module shapes
  implicit none
  real :: gain = -1
  real, allocatable :: table(:)
contains
  elemental real function scaled(x)
    real, intent(in) :: x
    scaled = gain * x
  end function

  elemental real function looked_up(i)
    integer, intent(in) :: i
    looked_up = table(i)
  end function

  elemental integer function parsed(text)
    character(*), intent(in) :: text
    read (text, *) parsed
  end function

  elemental integer function parsed_or_zero(text)
    character(*), intent(in) :: text
    parsed_or_zero = 0
    read (text, *, end=1) parsed_or_zero
1 end function

  elemental integer function each(text, n)
    character(*), intent(in) :: text
    integer, intent(in) :: n
    each = len_trim(text) / n
  end function

  elemental integer function checked(n)
    integer, intent(in) :: n
    if (n < 0) error stop "n is negative"
    checked = n
  end function

  elemental real function roomy(n)
    integer(8), intent(in) :: n
    real, allocatable :: work(:)
    allocate (work(n), source=1.0)
    roomy = sum(work(::2))
  end function

  impure elemental subroutine opened(name)
    character(*), intent(in) :: name
    open (10, file=name, status="old")
    close (10)
  end subroutine

  pure recursive real function chain(n) result(r)
    integer, intent(in) :: n
    r = 0
    if (n /= 0) r = sin(chain(n - 1))
  end function
  elemental real function deep(n)
    integer, intent(in) :: n
    deep = chain(n)
  end function
end module
