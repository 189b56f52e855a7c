module shapes
  implicit none
  private
  public :: axpy, polar, bump, blend, many, twice, is_odd, choose, turn, length, moved, energy
  public :: width, label, shout, ticket, scaled, looked_up, operator(.near.), count_up, first_of
  public :: big_frame, same, padded

  integer, parameter, public :: dp = selected_real_kind(15)
  real, parameter, public :: weights(3) = [0.25, 0.5, 0.25]
  character(*), parameter, public :: title = "shapes"
  real, public :: gain = 2.5
  integer, public :: grid(0:1, 3)
  logical, public :: is_on = .true.
  character(6), public :: unit_name = "m"
  real, allocatable, public :: table(:)
  integer, public, protected :: tickets = 0
  real :: offset = 1.0
  data grid /1, 2, 3, 4, 5, 6/

  type, public :: particle
    integer(1) :: tag
    real(dp) :: mass
    real :: speed(3)
  end type
  type, public :: node
    real, allocatable :: values(:)
  end type
  type(particle), public :: probe = particle(1_1, 2.0_dp, [3.0, 4.0, 5.0])

  interface twice
    module procedure twice_real, twice_double, twice_integer, twice_of_vector
  end interface
  interface operator(.near.)
    module procedure near
  end interface

contains

  elemental real function axpy(a, x, y)
    real, intent(in) :: a, x, y
    axpy = a * x + y
  end function

  elemental subroutine polar(x, y, radius, angle)
    real(dp), intent(in) :: x, y
    real(dp), intent(out) :: radius, angle
    radius = sqrt(x**2 + y**2)
    angle = atan2(y, x)
  end subroutine

  elemental subroutine bump(total, by, before)
    integer, intent(inout) :: total
    integer, intent(in) :: by
    integer, intent(out), optional :: before
    if (present(before)) before = total
    total = total + by
    total = total + by
  end subroutine

  elemental real function blend(x, times, plus)
    real, intent(in) :: x
    real, intent(in), optional :: times
    real, value, optional :: plus
    blend = x
    if (present(times)) blend = blend * times
    if (present(plus)) blend = blend + plus
  end function

  elemental integer function many(x, a, b, c, d)
    integer, intent(in) :: x
    integer, intent(in), optional :: a, b, c, d
    many = x
    if (present(a)) many = many + a
    if (present(b)) many = many + 10 * b
    if (present(c)) many = many + 100 * c
    if (present(d)) many = many + 1000 * d
  end function

  elemental real function twice_real(x)
    real, intent(in) :: x
    twice_real = 2 * x
  end function
  elemental real(dp) function twice_double(x)
    real(dp), intent(in) :: x
    twice_double = 2 * x
  end function
  elemental integer function twice_integer(x)
    integer, intent(in) :: x
    twice_integer = 2 * x
  end function
  real function twice_of_vector(x)
    real, intent(in) :: x(:)
    twice_of_vector = 2 * sum(x)
  end function

  elemental logical function near(a, b)
    real, intent(in) :: a, b
    near = abs(a - b) < 1
  end function

  elemental logical function is_odd(n)
    integer(2), value :: n
    is_odd = btest(n, 0)
  end function

  elemental integer(8) function choose(mask, out)
    logical, intent(in) :: mask
    integer(8), intent(in) :: out
    choose = merge(out, -out, .not. mask)
  end function

  elemental complex function turn(z)
    complex, intent(in) :: z
    turn = cmplx(-aimag(z), real(z))
  end function

  elemental real(dp) function length(x)
    real(dp), intent(in) :: x
    length = exp(-x) * sin(x) + log(1 + x * x)
  end function

  elemental real(dp) function energy(p)
    type(particle), intent(in) :: p
    energy = p%mass * sum(p%speed**2) + p%tag
  end function

  elemental type(particle) function moved(p, by)
    type(particle), intent(in) :: p
    real, intent(in) :: by
    moved = p
    moved%speed = p%speed(3:1:-1) + by
  end function

  elemental integer function width(text)
    character(*), intent(in) :: text
    width = len_trim(text)
  end function

  elemental character(5) function label(n)
    integer, intent(in) :: n
    write (label, "(i0)") n
  end function

  elemental subroutine shout(mark, text)
    character(2), intent(in) :: mark
    character(*), intent(inout) :: text
    text = trim(text) // mark
  end subroutine

  impure elemental integer function ticket(step)
    integer, intent(in) :: step
    tickets = tickets + step
    ticket = tickets
  end function

  elemental real function scaled(x)
    real, intent(in) :: x
    scaled = merge(gain * x + offset, 0.0, is_on)
  end function

  elemental real function looked_up(i)
    integer, intent(in) :: i
    looked_up = table(i)
  end function

  elemental integer function big_frame(n)
    integer, intent(in) :: n
    character(8) :: words(400000)
    integer :: i
    do i = 1, size(words)
      words(i) = repeat("x", modulo(i + n, 7))
    end do
    big_frame = sum(len_trim(words(n:n + 2)))
  end function

  elemental integer function padded(text, by)
    character(*), intent(in) :: text
    integer, value, optional :: by
    padded = len_trim(text)
    if (present(by)) padded = padded + by
  end function

  subroutine count_up(n)
    integer, intent(inout) :: n
    n = n + 1
  end subroutine

  elemental real function first_of(n)
    type(node), intent(in) :: n
    first_of = n%values(1)
  end function

  elemental integer function same(n)
    integer, intent(in) :: n
    same = n
  end function
end module

module others
  use shapes, only: axpy
contains
  elemental integer function same(n)
    integer, intent(in) :: n
    same = -n
  end function
end module

elemental function outside(x) result(y)
  real, intent(in) :: x
  real :: y
  y = x - 1
end function

program unused
  call never_defined()
end program
