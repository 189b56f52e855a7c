! A polymorphic scalar keeps its dynamic type in a site, even one that changes its components.
module fluid
  implicit none
  integer, parameter :: n = 3000
  type gas
    integer :: c = 3
    integer, allocatable :: rho(:)
  end type
  type, extends(gas) :: steam
    integer :: heat = 11
  end type
  type cell
    integer :: c = 2
  end type
  type, extends(cell) :: wall
    integer :: depth = 5
  end type
  type, abstract :: law
    integer :: c = 4, u(n) = 1
  end type
  type, extends(law) :: ideal
  end type
  type tank
    class(cell), allocatable :: lid
    class(cell), pointer :: base => null()
    integer :: u(n) = 2
  end type
contains
  elemental integer function press(self, r)
    class(gas), intent(in) :: self
    integer, intent(in) :: r
    press = mod(self%c * r + storage_size(self), 1000)
  end function
  elemental integer function first(self, r)
    class(gas), intent(in) :: self
    integer, intent(in) :: r
    first = mod(self%rho(1) + r + storage_size(self), 1000)
  end function
  elemental integer function plain(self, r)
    type(gas), intent(in) :: self
    integer, intent(in) :: r
    plain = self%c + r
  end function
  elemental integer function thick(self, r)
    class(cell), intent(in) :: self
    integer, intent(in) :: r
    thick = self%c + r + storage_size(self)
  end function
  elemental integer function flat(self, r)
    type(cell), intent(in) :: self
    integer, intent(in) :: r
    flat = self%c + r
  end function
  elemental integer function obeyed(self, r)
    class(law), intent(in) :: self
    integer, intent(in) :: r
    obeyed = self%c + r
  end function
  elemental subroutine add(self, r)
    class(cell), intent(in) :: self
    integer, intent(inout) :: r
    r = r + self%c + storage_size(self)
  end subroutine
  subroutine step(self, x)
    class(gas), intent(inout) :: self
    integer :: x(n), i
    self%rho = press(self, self%rho) ! threads
    print *, sum(self%rho)
    x = press(self, x)
    print *, sum(x), sum(press(self, x))
    self%rho = plain(self, self%rho)
    print *, sum(self%rho)
    x = plain(self, x)
    print *, sum(x)
    where (x > 500) self%rho = press(self, x)
    print *, sum(self%rho)
    forall (i = 1:n) self%rho(i) = press(self, x(i))
    print *, sum(self%rho)
    self%rho(2:) = first(self, self%rho(2:))
    print *, sum(self%rho)
    associate (again => self)
      x = press(again, x)
      print *, sum(x)
    end associate
    select type (self)
    class is (steam)
      self%rho = press(self, x) + self%heat
    end select
    print *, sum(self%rho)
  end subroutine
  subroutine cells(one, many, x, rule, maybe)
    class(cell) :: one, many(:)
    class(cell), optional :: maybe
    class(law) :: rule
    integer :: x(n)
    type(cell) :: copies(n)
    x = thick(one, x)
    print *, sum(x)
    x = thick(many(2), x) ! threads
    print *, sum(x)
    x = flat(one, x) + flat(many(2), x)
    print *, sum(x)
    x = thick(maybe, x)
    print *, sum(x)
    call add(one, x) ! threads
    print *, sum(x)
    copies = one
    print *, sum(copies%c)
    copies = many(2)
    print *, sum(copies%c)
    rule%u = obeyed(rule, rule%u) ! simd
    print *, sum(rule%u)
    x = thick(made(), x) ! serial
    print *, sum(x)
    x = flat(made(), x)
    print *, sum(x)
  end subroutine
  function made()
    class(cell), allocatable :: made
    allocate (made, source=wall(7, 8))
  end function
end module
program main
  use fluid
  implicit none
  type(steam) :: s
  type(wall), target :: w, walls(3)
  type(ideal) :: rule
  type(tank) :: t
  class(cell), allocatable :: own
  integer :: i, x(n)
  x = [(mod(i, 53), i = 1, n)]
  s%rho = x
  call step(s, x)
  call cells(w, walls, x, rule, w)
  allocate (t%lid, own, source=w)
  t%base => w
  t%u = thick(t%lid, t%u) + thick(t%base, x) + thick(own, x)
  print *, sum(t%u)
  t%u = flat(t%lid, t%u) + flat(t%base, x) + flat(own, x)
  print *, sum(t%u)
end
