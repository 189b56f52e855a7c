! Array-valued functions that are small enough to be inlined into their callers.
module small_functions
  implicit none
  private
  public :: mean, slope, smooth, weighted, ramp, squared, flat, field, prepare, counted, calls

  type field
    integer, allocatable :: values(:)
    integer :: scale
  end type field
  integer :: hidden, calls = 0
  integer, allocatable :: weights(:)

contains
  subroutine prepare(n)
    integer, intent(in) :: n
    integer :: i

    hidden = 3
    weights = [(mod(i, 5), i = 1, n)]  ! simd
  end subroutine prepare

  pure function mean(a, side, dim)
    integer, intent(in) :: a(:, :), side, dim
    integer :: mean(size(a, 1), size(a, 2))

    mean = (a + cshift(a, side, dim)) / 2
  end function mean

  pure function slope(x) result(d)
    integer, intent(in) :: x(0:)
    integer :: d(-1:size(x) - 3), last

    last = ubound(x, 1)
    d = x(1:) - x(:last - 1) + x(last) + lbound(d, 1)
  end function slope

  ! Not declared pure. Its result is of another type than what it is given.
  function smooth(x) result(y)
    integer, intent(in) :: x(:)
    integer :: y(size(x))

    y = 0.5 * (x + cshift(x, 1))
    y = y + cshift(y, -1)
  end function smooth

  ! Its callers can name neither of these variables.
  pure function weighted(f)
    type(field), intent(in) :: f
    integer :: weighted(size(f%values))

    weighted = f%values * f%scale * weights + twice(hidden)  ! simd
  end function weighted

  pure integer function twice(x)
    integer, intent(in) :: x

    twice = 2 * x
  end function twice

  pure function ramp(n, divisor)
    integer, intent(in) :: n, divisor
    integer, allocatable :: ramp(:)
    integer :: i

    ramp = [(i, i = 1, n)] + n / max(divisor, 1)
  end function ramp

  pure function squared(x)
    integer, intent(in) :: x(:)
    integer :: squared(size(x))

    squared = x * x
  end function squared

  pure function flat(x, n)
    integer, intent(in) :: n, x(n, 2)
    integer :: flat(n)

    flat = x(:, 1) - x(:, 2)  ! simd
  end function flat

  function counted(x)
    integer, intent(in) :: x(:)
    integer :: counted(size(x))

    calls = calls + 1
    counted = x + calls  ! simd
  end function counted
end module small_functions

program inlined_functions
  use small_functions
  implicit none
  integer, parameter :: n = 3000
  integer :: g(60, 50), a(n), i, dim
  integer, allocatable :: grown(:)
  type(field) :: f

  call prepare(n)
  a = [(mod(i * i, 113), i = 1, n)]  ! simd
  g = reshape(a, shape(g))  ! simd
  g = mean(mean(g, -1, 1), 1, 2); call show([g])  ! simd
  dim = 2
  g = g + mean(g * g, 3, dim); call show([g])  ! simd
  a(2:) = slope(a); call show(a)  ! simd
  grown = slope(mod(a * 7, 31)); call show([grown, lbound(grown)])  ! simd
  a = smooth(a); call show(a)  ! simd
  where (a > 50) a = smooth(a(n:1:-1))  ! simd
  call show(a)
  f = field(a, 2)
  f%values = weighted(f); call show(f%values)  ! simd
  grown = ramp(size(grown) + 5, 0); call show(grown)  ! simd
  print *, sum(squared(mod(grown, 9))), maxval(squared(int(sqrt(real(grown)))))  ! simd
  a(:1000) = flat(g, 1000); call show(a)  ! simd
  a(:60) = flat(g(:, 3:4), 60); call show(a)  ! simd
  a = counted(a) + 1; call show([a, calls])  ! simd

contains
  subroutine show(x)
    integer, intent(in) :: x(:)
    integer :: k
    integer(8) :: total

    total = 0
    do k = 1, size(x)
      total = mod(31 * total + x(k), 1000000007_8)
    end do
    print *, size(x), total
  end subroutine show
end program inlined_functions
