! The names in the examples of docs/language.md.
module language
  implicit none
  integer, parameter :: n = 37

  type point
    real :: x, y
  end type point
  type bag
    integer, allocatable :: items(:)
  end type bag

  interface operator(+)
    module procedure add
  end interface
  interface assignment(=)
    module procedure from_real
  end interface
  interface scaled
    module procedure scaled_real
  end interface

  integer :: two, calls, i(n), j(n), k(n), order(n)
  integer(1) :: bytes(n)
  integer(2) :: shorts(n)
  integer(8) :: long(n)
  real :: s, x(n), y(n), noise(n), a(9, 9), b(9, 9), c(9, 9), seven(2, -1:1, 2, 1, 2, 0:1, 2)
  real, target :: r(n)
  real, pointer :: alias(:)
  real, allocatable :: grown(:)
  real, volatile :: port(n)
  real(8) :: double(n)
  real(selected_real_kind(18)) :: wide(n)
  complex :: w(n), z(n)
  logical :: l(n), m(n)
  logical(1) :: flags(n)
  character(6) :: names(n), words(n)
  type(point) :: points(n)
  class(point), allocatable :: shapes(:)
  type(bag) :: bags(n), copies(n)

contains

  subroutine reset
    integer :: p, q
    two = 2
    calls = 0
    s = 0
    alias => r
    if (.not. allocated(shapes)) allocate (shapes(n))
    grown = [1.0, 2.0]
    seven = reshape([(p, p = 1, size(seven))], shape(seven))
    do p = 1, n
      i(p) = modulo(p * 7919, 2001) - 1000
      j(p) = 1 + modulo(p * 5, 11)
      k(p) = -p
      order(p) = 1 + modulo(p * 10, n)
      bytes(p) = int(p - 20, 1)
      shorts(p) = int(p * 17, 2)
      long(p) = p * 1000003_8
      x(p) = order(p) / 64.0 + 0.125
      y(p) = (modulo(p * 13, 29) - 11.5) / 8
      r(p) = p
      double(p) = p / 3.0d0
      wide(p) = double(p)
      z(p) = cmplx(x(p), y(p))
      w(p) = 0
      m(p) = modulo(p, 3) /= 0
      l(p) = modulo(p, 2) == 0
      flags(p) = modulo(p, 5) < 2
      names(p) = " " // achar(97 + modulo(p, 5)) // repeat("c", modulo(p, 4))
      words(p) = "-"
      points(p) = point(y(p), real(p))
      shapes(p)%x = p
      shapes(p)%y = -p
      bags(p)%items = j(:p)
    end do
    do q = 1, 9
      do p = 1, 9
        a(p, q) = modulo(p * 7 + q * 3, 13) / 8.0
        b(p, q) = modulo(p * 5 + q * 2, 11) / 8.0
        c(p, q) = p + 10 * q
      end do
    end do
  end subroutine reset

  elemental integer function collatz(start) result(steps)
    integer, intent(in) :: start
    integer :: now
    now = start
    steps = 0
    do while (now /= 1)
      if (mod(now, 2) == 0) then
        now = now / 2
      else
        now = 3 * now + 1
      end if
      steps = steps + 1
    end do
  end function collatz

  elemental subroutine halve(whole, half, hundredths)
    real, intent(in) :: whole
    real, intent(out) :: half
    integer, intent(out) :: hundredths
    half = whole / 2
    hundredths = int(100 * half)
  end subroutine halve

  elemental real function scaled_real(value, by)
    real, intent(in) :: value
    real, intent(in), optional :: by
    scaled_real = value
    if (present(by)) scaled_real = value * by
  end function scaled_real

  elemental type(point) function add(left, right)
    type(point), intent(in) :: left, right
    add = point(left%x + right%x, left%y + right%y)
  end function add

  elemental subroutine from_real(to, from)
    type(point), intent(out) :: to
    real, intent(in) :: from
    to = point(from, -from)
  end subroutine from_real

  pure function reversed(values)
    real, intent(in) :: values(:)
    real :: reversed(size(values))
    reversed = values(size(values):1:-1)
  end function reversed

  subroutine keep(values)
    real, intent(in) :: values(:)
    print *, values
  end subroutine keep

  elemental integer function factorial(number)
    integer, intent(in) :: number
    factorial = down_from(number)
  end function factorial

  pure recursive integer function down_from(number) result(total)
    integer, intent(in) :: number
    total = 1
    if (number > 1) total = number * down_from(number - 1)
  end function down_from

  impure elemental integer function counted(number)
    integer, intent(in) :: number
    calls = calls + 1
    counted = number * calls
  end function counted
end module language
