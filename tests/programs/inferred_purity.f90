! Nothing here is declared pure. Each marked line says the tier that it must run on.
module plain
  implicit none
  integer :: offset = 7, table(0:9) = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3], calls = 0
  type :: quiet
    integer :: factor = 3
  contains
    procedure :: scaled
  end type
  type, extends(quiet) :: counting
  contains
    procedure :: scaled => scaled_and_counted
  end type
contains
  impure elemental integer function scaled(self, x)
    class(quiet), intent(in) :: self
    integer, intent(in) :: x
    scaled = self%factor * x
  end function
  impure elemental integer function scaled_and_counted(self, x)
    class(counting), intent(in) :: self
    integer, intent(in) :: x
    calls = calls + 1
    scaled_and_counted = self%factor * x + calls
  end function
  subroutine by_either(object, a, b)
    class(quiet) :: object
    integer :: a(:), b(:), i
    b = object%scaled(a) ! simd
    b = b + [(object%scaled(i), i = 1, size(a))] ! simd
  end subroutine
  impure elemental integer function cubed(x)
    integer, intent(in) :: x
    cubed = mod(x, 100)**3 + offset
  end function
  impure elemental subroutine split(x, high, low)
    integer, intent(in) :: x
    integer, intent(out) :: high, low
    high = x / 10
    call remainder(x + 0, low)
  end subroutine
  subroutine remainder(x, r)
    integer :: x, r
    x = mod(x, 10)
    r = table(x)
  end subroutine
  subroutine twice(x, y)
    integer :: x, y
    y = x + 1
    y = y * 2
  end subroutine
  integer function aliased(x)
    integer :: x, t
    t = x
    call twice(t, t)
    aliased = t
  end function
  function shifted(v)
    integer :: v(:), shifted(size(v))
    shifted = v + offset
  end function
  integer function total(v)
    integer :: v(:)
    total = sum(v)
  end function
  integer function initialised(x)
    integer :: x, scale = 3, steps(0:2) = [5, 6, 8]
    initialised = scale * x + steps(mod(x, 3))
  end function
  integer function digits_of(x)
    integer :: x
    character(12) :: line
    write (line, '(i0)') x
    digits_of = len_trim(line)
  end function
  integer function large_scratch(x)
    integer :: x, work(20000)
    work = x
    large_scratch = work(1) + work(20000 - mod(x, 7))
  end function
  integer function large_memory(x)
    integer :: x, work(20000)
    work(2) = work(2) + 1
    large_memory = x + work(2)
  end function
  impure elemental integer function counted(x)
    integer, intent(in) :: x
    calls = calls + 1
    counted = x + calls
  end function
  integer function bumps(x)
    integer :: x
    x = x + 1
    bumps = x
  end function
end module

program inferred_purity
  use plain
  implicit integer (a-z)
  parameter (n = 600)
  dimension a(n), b(n), c(n)
  real(8) half, w
  common /shared/ bias, weights(4)
  interface
    elemental integer function declared(x)
      integer, intent(in) :: x
    end function
  end interface
  abstract interface
    integer function model(x)
      integer, intent(in) :: x
    end function
  end interface
  procedure(model) :: modelled
  bump(d) = d * d + k
  both(d, e) = bump(d) - bump(e + 1)
  half(w) = w / 2
  cut(d) = half(dble(d)) * 3
  back(j) = a(n + 1 - j)
  with_i(d) = d + i
  outer(d) = poly(d) + 1
  unhidden(n) = n + 1
  k = 5
  bias = 11
  weights = [2, 3, 5, 7]
  a = [(mod(i * 37, 101), i = 1, n)]

  b = cubed(a) ! simd
  call show
  call split(a, b, c) ! simd
  b = b + 100 * c
  call show
  b = [(aliased(a(i)), i = 1, n)] ! simd
  call show
  b = a * total(a) + total(c) ! simd
  call show
  b = shifted(a) * shifted(c) ! simd
  call show
  print *, total(a), sum(a * c), total(c) ! simd
  b = [(initialised(a(i)), i = 1, n)] ! simd
  call show
  b = [(digits_of(a(i)**2), i = 1, n)] ! threads
  call show
  b = [(large_scratch(a(i)), i = 1, n)] ! simd
  call show
  b = [(large_memory(a(i)), i = 1, n)] ! serial
  call show
  b = counted(a) ! serial
  call show
  m = 0
  b = [(bumps(m), i = 1, n)] ! serial
  call show
  b = a + bumps(bumps(m)) ! simd
  call show

  call by_either(counting(), a, b)
  call show
  call by_either(quiet(), a, b)
  call show

  forall (i = 1:n) b(i) = both(a(i), i) ! simd
  call show
  b = [(cut(a(i)), i = 1, n)] ! simd
  call show
  b = [(with_i(a(i)), i = 1, n)] ! serial
  call show
  b = [(unhidden(a(i)), i = 1, n)] ! serial
  call show
  a = [(back(i), i = 1, n)] ! simd
  b = a
  call show

  b = declared(a) ! simd
  b = b + [(modelled(a(i)), i = 1, n)] ! simd
  call show
  b = [(poly(a(i)) * outer(i), i = 1, n)] ! simd
  call show
  b = [(saving(a(i)), i = 1, n)] ! simd
  call show
  b = [(weighed(a(i)), i = 1, n)] ! simd
  call show
  b = [(flattened(a(i)), i = 1, n)] ! threads
  weights = [(weighed(5 - i), i = 1, 4)] ! simd
  b(:4) = weights
  call show
  weights = [(equivalent(5 - i), i = 1, 4)] ! threads
  b(:4) = weights
  call show
  b = [(running(a(i)), i = 1, n)] ! serial
  call show
  b = [(entered(a(i)), i = 1, n)] ! serial
  call show
  b = a
  b(2:n - 1) = [(pair(b(i - 1)), i = 2, n - 1)] ! threads
  call show
contains
  subroutine show
    integer :: j, hash
    hash = 0
    do j = 1, n
      hash = modulo(hash * 31 + b(j), 1000003)
    end do
    print *, hash
  end subroutine
end program

elemental integer function declared(y)
  integer, intent(in) :: y
  declared = 3 * y - 1
end function

integer function modelled(x)
  integer, intent(in) :: x
  modelled = x / 2
end function

integer function poly(k)
  dimension ic(4)
  data ic /2, 2*-3, 4/
  poly = ibase
  data ibase /10/
  do 10 j = 1, 4
10 poly = poly * mod(k, 5) + ic(j)
end

integer function saving(k)
  save
  it = k + 1
  saving = it * it
end

integer function weighed(k)
  common /shared/ ibias, iw(4)
  weighed = ibias + iw(mod(k, 4) + 1)
end

integer function flattened(k)
  common /shared/ iall(5)
  flattened = iall(mod(k, 5) + 1)
end

integer function equivalent(k)
  common /shared/ ibias
  dimension iall(5)
  equivalence (ibias, iall)
  equivalent = iall(k + 1) + 1
end

integer function running(k)
  data isum /0/
  isum = isum + k
  running = isum
end

integer function entered(k)
  entered = k
  return
  entry other(k)
  other = 0
end

integer function pair(iv)
  dimension iv(2)
  pair = iv(1) + 2 * iv(2)
end
