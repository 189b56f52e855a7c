! Elemental procedures of each sort. The program prints the bytes of its inputs and its results.
module shapes
  implicit none
  type point
    real :: x = 1.5, y = -2
  end type
  type body
    integer(1) :: tag
    real(8) :: mass
    type(point) :: at
    logical :: is_fixed
    integer(2) :: grid(2, 3)
    character(3) :: label
    complex(8) :: spin
  end type
  type chain
    real, pointer :: values(:)
  end type
contains
  elemental function swapped(p)
    type(point), intent(in) :: p
    type(point) :: swapped
    swapped = point(p%y, p%x)
  end function
  elemental subroutine kick(b, dt)
    type(body), intent(inout) :: b
    real, intent(in) :: dt
    if (b%is_fixed) return
    b%at%x = b%at%x + dt * b%grid(2, 1)
    b%grid(1, 3) = b%tag
    b%spin = b%spin * b%mass
    b%is_fixed = b%tag > 6
  end subroutine
  elemental real function total(c)
    type(chain), intent(in) :: c
    total = sum(c%values)
  end function
  elemental integer function twin(i)
    integer, intent(in) :: i
    twin = i + 1
  end function
end module

module library
  use shapes, only: point
  implicit none
  real(8), parameter :: pi = 4 * atan(1d0)
  integer, private :: k
  real(8), parameter, private :: waves(0:5) = [(sin(k * pi / 7), k = 0, 5)]
  integer, parameter :: square(2, 3) = reshape([1, 2, 3, 4, 5, 6], [2, 3], order=[2, 1])
  type(point), parameter :: corners(2) = [point(3, 4), point(y=0.1)]
  real :: gain = 2.1, offset, weights(2, 3) = 0.5
  complex :: phase = (0.5, -1)
  logical :: is_on = .true.
  type(point) :: origin
  real, allocatable :: curve(:)
  integer :: depth = 3
  interface half
    module procedure half_real, half_double, half_integer
  end interface
contains
  elemental real(8) function axpy(A, x, y)
    real(8), intent(in) :: A, x, y
    axpy = A * x + y
  end function
  elemental subroutine split(x, whole, is_odd, out)
    real(8), intent(in) :: x
    integer(8), intent(out) :: whole
    logical, intent(out) :: is_odd
    real(8), intent(inout) :: out
    whole = floor(x, 8)
    is_odd = mod(whole, 2_8) /= 0
    if (is_odd) out = out + x
  end subroutine
  elemental complex function mixed(i1, i2, z, flag)
    integer(1), intent(in) :: i1
    integer(2), value :: i2
    complex, intent(in) :: z
    logical(8), intent(in) :: flag
    i2 = i2 + i1
    mixed = merge(z * i2, conjg(z), flag)
  end function
  elemental logical function is_large(x)
    real(8), intent(in) :: x
    is_large = x > 3
  end function
  elemental real(8) function shifted(x, by, times)
    real(8), intent(in) :: x
    real(8), intent(in), optional :: by
    integer, intent(in), optional :: times
    shifted = x
    if (present(by)) shifted = shifted + by
    if (present(times)) shifted = shifted * times
  end function
  elemental real(8) function looked_up(i)
    integer, intent(in) :: i
    real, parameter :: own(3) = [0.1, 0.2, 0.3] ** 2
    looked_up = waves(mod(i, 6)) / sqrt(2 * pi) + square(1 + mod(i, 2), 1 + mod(i, 3)) &
      + corners(1 + mod(i, 2))%y + own(1 + mod(i, 3)) + sum(i * [1.5, 2.5])
  end function
  elemental real function tuned(i)
    integer, intent(in) :: i
    tuned = gain * i + offset + aimag(phase) + origin%y + weights(2, 1 + mod(i, 3))
    if (is_on) tuned = tuned + curve(mod(i, size(curve))) + lbound(curve, 1)
  end function
  elemental integer function deep(i)
    integer, intent(in) :: i
    integer :: work(depth), more(2000), n
    do n = 1, 2000
      more(n) = i * n
    end do
    do n = 1, depth
      work(n) = more(n * i)
    end do
    deep = work(1 + mod(i, depth)) + work(depth)
  end function
  elemental real function half_real(x)
    real, intent(in) :: x
    half_real = x / 2
  end function
  elemental real(8) function half_double(x)
    real(8), intent(in) :: x
    half_double = x / 2
  end function
  elemental integer function half_integer(x)
    integer, intent(in) :: x
    half_integer = x / 2
  end function
  elemental integer function width(text)
    character(*), intent(in) :: text
    width = len_trim(text)
  end function
end module

elemental integer function twin(i)
  integer, intent(in) :: i
  twin = i + 2
end function

program main
  use library
  use shapes
  implicit none
  integer, parameter :: n = 300
  integer(1), parameter :: bytes(0) = 0
  integer :: i, counts(n)
  integer(8) :: whole(n)
  real(8) :: x(n), y(n)
  logical :: is_odd(n)
  complex :: z(n)
  type(body) :: bodies(n)
  counts = [(i, i = 1, n)]
  x = counts / 7d0 - 9
  y = 1d0 / counts
  z = cmplx(x, y)
  do i = 1, n
    bodies(i) = body(mod(i, 9), x(i), point(i, y(i)), mod(i, 4) == 0, &
                     reshape([1, 2, 3, 4, 5, 6] * i, [2, 3]), "abc", z(i))
  end do
  call show("counts", transfer(counts, bytes))
  call show("x", transfer(x, bytes))
  call show("y", transfer(y, bytes))
  call show("z", transfer(z, bytes))
  call show("bodies", transfer(bodies, bytes))
  call show("axpy", transfer(axpy(0.3d0, x, y), bytes))
  call show("mixed", transfer(mixed(3_1, int(counts, 2), z, logical(x > 3, 8)), bytes))
  call show("shifted_by", transfer(shifted(x, y), bytes))
  call show("shifted_times", transfer(shifted(x, times=3), bytes))
  call show("shifted_both", transfer(shifted(x, y, counts), bytes))
  call show("looked_up", transfer(looked_up(counts), bytes))
  call show("half", transfer(half(counts), bytes))
  offset = 0.7
  allocate(curve(0:3))
  curve = [1, 4, 9, 16]
  call show("tuned", transfer(tuned(counts), bytes))
  gain = -1
  origin%y = 8
  weights = reshape([1, 2, 3, 4, 5, 6], [2, 3])
  is_on = .false.
  call show("retuned", transfer(tuned(counts), bytes))
  depth = 5
  call show("deep", transfer(deep(counts(:40)), bytes))
  call kick(bodies, 0.25)
  call show("kicked", transfer(bodies, bytes))
  call split(x, whole, is_odd, y)
  call show("whole", transfer(whole, bytes))
  call show("is_odd", transfer(is_odd, bytes))
  call show("split", transfer(y, bytes))
contains
  subroutine show(name, values)
    character(*), intent(in) :: name
    integer(1), intent(in) :: values(:)
    print "(a, 1x, *(z2.2))", name, values
  end subroutine
end program
