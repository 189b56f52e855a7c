! Calls whose targets are picked as the program runs. The sites come before most of the types.
module laws
  implicit none
  type, abstract :: law
  contains
    procedure(forcing), deferred :: force
    procedure :: doubled
  end type
  abstract interface
    elemental real(8) function forcing(self, x)
      import
      class(law), intent(in) :: self
      real(8), intent(in) :: x
    end function
  end interface

  type slot
    class(law), allocatable :: held
  end type
  type system
    type(slot) :: slots(3)
    real(8), allocatable :: x(:), f(:)
  contains
    procedure :: update, offset
  end type
contains
  elemental real(8) function doubled(self, x)
    class(law), intent(in) :: self
    real(8), intent(in) :: x
    doubled = 2 * self%force(x)
  end function

  subroutine apply(rule, x, f)
    class(law), intent(in) :: rule
    real(8), intent(in) :: x(:)
    real(8), intent(out) :: f(:)
    f = rule%doubled(x) ! simd
  end subroutine

  pure real(8) function offset(self, i)
    class(system), intent(in) :: self
    integer, intent(in) :: i
    offset = self%x(i) + 1
  end function

  subroutine update(self, k)
    class(system), intent(inout) :: self
    integer, intent(in) :: k
    integer :: i
    self%f = self%slots(k)%held%force(self%x) ! simd
    print *, self%f(5)
    do concurrent (i = 1:size(self%f)) ! simd
      self%f(i) = self%f(i) + self%offset(i)
    end do
  end subroutine

  subroutine each_its_own(rules, f)
    class(law), intent(in) :: rules(:)
    real(8), intent(inout) :: f(:)
    f = rules%force(f) ! simd
  end subroutine
end module

module springs_in_a_module_whose_name_is_very_long_indeed
  use laws
  implicit none
  private
  public :: spring, stiff, make_hidden
  type, extends(law) :: spring
    real(8) :: k = 3
  contains
    procedure :: force
  end type
  type, extends(spring) :: stiff
    real(8) :: cubic(2) = [1, 2]
  contains
    procedure :: force => stiff_force
  end type
  type, extends(spring) :: hidden
    integer :: unused(3) = 0
  end type
contains
  elemental real(8) function force(self, x)
    class(spring), intent(in) :: self
    real(8), intent(in) :: x
    force = self%k * x
  end function

  elemental real(8) function stiff_force(self, x)
    class(stiff), intent(in) :: self
    real(8), intent(in) :: x
    stiff_force = self%spring%force(x) + self%cubic(2) * x**3
  end function

  subroutine make_hidden(rule)
    class(law), allocatable, intent(out) :: rule
    allocate (rule, source=hidden(k=11))
  end subroutine
end module

program dispatch
  use laws
  use springs_in_a_module_whose_name_is_very_long_indeed
  implicit none
  integer, parameter :: n = 203
  ! No kernel is made for a type that is not a module's, so this one is an unknown target.
  type, extends(stiff) :: local
    integer :: more = 1
  end type
  type(system) :: s
  class(spring), allocatable :: springs(:, :)
  class(law), pointer :: nothing
  type(slot) :: mixed(n)
  real(8) :: x(n), f(n)
  integer :: i, k

  x = [(mod(i, 17), i = 1, n)]
  allocate (s%slots(1)%held, source=spring(5))
  allocate (s%slots(2)%held, source=stiff(spring=spring(2), cubic=[7, 9]))
  call make_hidden(s%slots(3)%held)
  s%x = x
  s%f = x
  do k = 1, 3
    call apply(s%slots(k)%held, x, f)
    call s%update(k)
    print *, sum(f), sum(s%f)
  end do
  call apply(local(k=4), x, f)
  print *, sum(f)

  do k = 1, 3
    if (k == 1) allocate (local :: springs(2, n))
    if (k == 2) allocate (spring :: springs(2, n))
    if (k == 3) allocate (stiff :: springs(2, -1:n - 2))
    springs%k = spread(x, 1, 2) ! simd
    select type (springs)
    class is (stiff)
      springs(2, :)%cubic(2) = x + 1 ! simd
    end select
    f = x
    call each_its_own(springs(2, :), f)
    print *, sum(f), maxval(springs%k * 2) ! simd
    deallocate (springs)
  end do

  do i = 1, n
    allocate (mixed(i)%held, source=s%slots(mod(i, 3) + 1)%held)
  end do
  do concurrent (i = 1:n) ! threads
    f(i) = mixed(i)%held%doubled(x(i))
  end do
  print *, sum(f)

  ! Neither object exists, and no call is made.
  k = 1000000000
  nothing => null()
  do concurrent (i = 1:n)
    if (x(i) < 0) f(i) = nothing%force(x(i))
  end do
  do concurrent (i = 1:n)
    if (x(i) < 0) f(i) = s%slots(k)%held%force(x(i))
  end do
  print *, sum(f)
end program
