! Constant objects, private bindings of one name, and internal procedures that threads pass on.
module first
  implicit none
  type base
    integer, private :: hidden = 4
    integer :: k = 2
  contains
    procedure, private :: step
    procedure :: twice
  end type
  type(base), parameter :: fixed = base(9, 8), table(3) = [base(1, 2), base(3, 4), base(5, 6)]
  abstract interface
    pure integer function term(i)
      integer, intent(in) :: i
    end function
  end interface
contains
  elemental integer function step(self, i)
    class(base), intent(in) :: self
    integer, intent(in) :: i
    step = self%hidden * i + self%k
  end function

  elemental integer function twice(self, i)
    class(base), intent(in) :: self
    integer, intent(in) :: i
    twice = 2 * self%step(i)
  end function

  pure recursive integer function total(f, n) result(sum)
    procedure(term) :: f
    integer, intent(in) :: n
    sum = 0
    if (n > 0) sum = f(n) + total(f, n - 1)
  end function

  pure integer function ends(f, n)
    procedure(term) :: f
    integer, intent(in) :: n
    ends = f(1) + f(n)
  end function

  elemental integer function series(x)
    integer, intent(in) :: x
    series = total(scaled, 3)
  contains
    pure integer function scaled(i)
      integer, intent(in) :: i
      scaled = i * x
    end function
  end function

  elemental integer function short_series(x)
    integer, intent(in) :: x
    short_series = ends(shifted, 3)
  contains
    pure integer function shifted(i)
      integer, intent(in) :: i
      shifted = i + x
    end function
  end function
end module

module second
  use first
  implicit none
  type, extends(base) :: child
  contains
    procedure :: step => other_step
    procedure, nopass :: switched, harmless
  end type
  class(base), allocatable :: current
  type(child), private :: secret
contains
  elemental integer function secretly(i)
    integer, intent(in) :: i
    secretly = secret%twice(i)
  end function

  elemental integer function other_step(self, i)
    class(child), intent(in) :: self
    integer, intent(in) :: i
    other_step = -i - self%k
  end function

  integer function harmless()
    harmless = 3
  end function

  integer function switched()
    deallocate (current)
    allocate (child :: current)
    switched = 1
  end function
end module

program corners
  use second
  implicit none
  integer, parameter :: n = 99
  type(child) :: c
  class(child), allocatable :: switch
  integer :: i, k(n), y(n)

  k = [(i, i = 1, n)]
  y = fixed%twice(k)
  call show
  y(:3) = table%twice(k(:3))
  call show
  y = c%twice(k) + c%step(k) ! simd
  call show
  y = series(k) ! threads
  call show
  y = short_series(k) ! simd
  call show
  call fill(y)
  call show
  allocate (base :: current)
  y = current%twice(k) + switched() ! serial
  deallocate (current)
  allocate (base :: current)
  allocate (switch)
  y = current%twice(k) + switch%harmless() ! simd
  call show
  y = current%twice(k) + switch%switched() ! serial
contains
  subroutine fill(given)
    integer, intent(out) :: given(:)
    given = secretly(k) ! serial
  end subroutine

  subroutine show
    print *, sum(y * k)
  end subroutine
end program
