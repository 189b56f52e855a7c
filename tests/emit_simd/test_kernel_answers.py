"""Kernels whose C takes a path of its own: reused loads, several vectors, descriptors."""

import pytest
from support import agree, gfortran_output, translated

INLINED_CONSTANTS = """
module m
  integer, parameter :: primes(3) = [2, 3, 5]
contains
  elemental real function guarded(x, k)
    real, intent(in) :: x
    integer, intent(in) :: k
    real :: es
    es = x
    if (k > 0) es = x + 100 / k + 2.0 * primes(k) + sqrt(real(k - 1))
    guarded = es
  end function
end module
use m
real :: a(99)
a = 3
a = guarded(a, 0) + guarded(a, 2)
print *, a(99)
end
"""


def test_a_constant_argument_may_make_an_unreached_expression_invalid(tmp_path):
    assert agree(INLINED_CONSTANTS, tmp_path, always_parallel=True).tier("a = guarded") == "simd"


RELOADS = """
module m
  type pair
    integer :: x, y
  end type
contains
  elemental subroutine mix(p, k)
    type(pair), intent(inout) :: p
    integer, intent(in) :: k
    integer :: i
    p%y = p%x + k
    if (k > 3) then
      p%x = p%x * 2
      p%y = p%y + p%x
    end if
    do i = 1, k
      p%y = p%y + p%x
      p%x = p%x - 1
    end do
    p%y = p%y * p%x
  end subroutine
end module
use m
type(pair) :: p(203)
integer :: i
p = [(pair(i, -i), i = 1, 203)]
call mix(p, mod(p%x + 0, 7))
print *, p
end
"""


def test_a_load_is_not_reused_after_a_store(tmp_path):
    assert agree(RELOADS, tmp_path, always_parallel=True).tier("call mix") == "simd"


RECURRENCES = """
module m
contains
  elemental integer function collatz(start)
    integer, intent(in) :: start
    integer :: n
    n = start
    collatz = 0
    do while (n /= 1)
      n = merge(n / 2, 3 * n + 1, iand(n, 1) == 0)
      collatz = collatz + 1
    end do
  end function
end module
use m
integer :: a(1237), i
a = [(i, i = 1, 1237)]
print *, sum(collatz(cshift(a, 5)) * a), any(collatz(a) > 170)
a = collatz(a)
print *, a
end
"""


@pytest.mark.parametrize("always_parallel", [False, True])
def test_several_vectors_at_once(always_parallel, tmp_path):
    assert "n_v1" in translated(RECURRENCES, vector_bytes=64).kernels
    run = agree(RECURRENCES, tmp_path, threads=(1, 3, 7), always_parallel=always_parallel)
    assert run.tier("a = collatz") == run.tier("cshift") == "simd"


DESCRIPTORS = """
module m
  type holder
    real, pointer :: p(:) => null()
    integer, allocatable :: q(:, :)
  end type
contains
  elemental real function f(h, k)
    type(holder), intent(in) :: h
    integer, intent(in) :: k
    f = 0
    if (associated(h%p)) f = h%p(mod(k, size(h%p)) + lbound(h%p, 1)) + sum(h%p)
    if (allocated(h%q)) f = f + maxval(h%q) + ubound(h%q, 2)
  end function
end module
use m
real, target :: pool(400)
real :: b(200)
type(holder) :: h(200)
integer :: i
pool = [(i, i = 1, 400)]
do i = 1, 200
  if (mod(i, 3) == 0) h(i)%p => pool(i:i + mod(i, 5) * 2:2)
  if (mod(i, 4) == 0) allocate(h(i)%q(2, 0:mod(i, 7)), source=i)
end do
b = f(h, [(i, i = 1, 200)])
print *, b
end
"""


def test_each_lane_follows_its_own_pointer_and_allocatable_components(tmp_path):
    assert agree(DESCRIPTORS, tmp_path, always_parallel=True).tier("b = f(") == "simd"


def test_each_field_of_structures_of_each_size(tmp_path):
    declarations, statements = [], []
    for kind, count in [(4, n) for n in range(2, 10)] + [(8, 3), (2, 5), (1, 7)]:
        name, fields = f"s{kind}_{count}", [f"f{n}" for n in range(count)]
        declarations += [f"type t{name}", f"integer({kind}) :: {', '.join(fields)}", "end type"]
        declarations.append(f"type(t{name}) :: {name}(53)")
        values = ", ".join(f"i + {5 * n}" for n in range(count))
        weighted = " + ".join(f"{name}%{field} * {n * n + 1}" for n, field in enumerate(fields))
        statements += ["do i = 1, 53", f"{name}(i) = t{name}({values})", "end do"]
        statements.append(f"print *, &\n{weighted.replace(' + ', ' + &' + chr(10))}")
    source = "\n".join([*declarations, "integer :: i", *statements, "end", ""])
    assert agree(source, tmp_path, always_parallel=True).tiers == {"simd"}


OWN_ELEMENTS = """
module m
contains
  elemental subroutine settle(x, steps, other)
    real, intent(inout) :: x
    integer, intent(inout) :: steps
    real, intent(in) :: other
    if (x < 2) return
    steps = 0
    do while (x > 1)
      x = x * 0.9 - other
      steps = steps + 1
      if (steps > 30) return
    end do
    x = -x
  end subroutine
end module
use m
real :: x(2, 1501)
integer :: steps(1501), i
x = reshape([(mod(i * i, 61) * 0.75, i = 1, 3002)], [2, 1501])
steps = -1
call settle(x(1, :), steps, x(2, :) / 99)
print *, steps
call settle(x(2, :), steps, 0.01)
print *, x, steps
end
"""


def test_an_element_that_a_loop_updates_is_held_in_a_register(tmp_path):
    run = agree(OWN_ELEMENTS, tmp_path, always_parallel=True)
    assert run.tier("call settle(x(1") == run.tier("call settle(x(2") == "simd"
    last = run.built.generated("kernels.c").read_text().split("call settle(x(2")[1]
    first_loop = last[last.index("for (;;)") :]
    assert "&x[" not in first_loop[: first_loop.index("&steps[")]


FEW_ELEMENTS = """
integer, allocatable :: label(:), members(:)
do k = 1, 2
  members = [(0, i = 1, merge(70, 5, k == 1))]
  label = [(mod(i * i, 83), i = 1, 30011)]
  forall (j = 1:size(members)) members(j) = count(label == j)
  print *, members
end do
end
"""


def test_a_few_long_elements_take_lanes_along_their_own_loop(tmp_path):
    run = agree(FEW_ELEMENTS, tmp_path)
    assert "es_few" in run.built.generated("kernels.c").read_text()
    assert run.tier("forall") == "simd"


EXTREMES = """
use ieee_arithmetic
real :: a(333), table(111, 3), specials(4)
logical :: m(333)
specials = [ieee_value(0.0, ieee_quiet_nan), ieee_value(0.0, ieee_negative_inf), 2.5, -huge(1.0)]
do i = 1, 4
  do j = 1, 4
    a = specials(i)
    a(200) = specials(j)
    m = [(k > 7 * j, k = 1, 333)]
    table = reshape(a, [111, 3])
    print *, maxval(a), minval(-a), minval(a, m), maxval(a, m .and. .not. m)
    print *, maxval(table, dim=1), minval(-table, dim=1)
  end do
end do
end
"""


@pytest.mark.parametrize("fp", ["strict", "fast"])
def test_extremes_pass_over_nan_and_keep_infinity(fp, tmp_path):
    run = agree(EXTREMES, tmp_path, fp=fp, expected=gfortran_output(EXTREMES), always_parallel=True)
    assert run.tier("maxval(a)") == run.tier("maxval(table") == "simd"


REMAINDERS = """
real({kind}) :: a(4001), p(4001), r(4001)
do i = 1, 4001
  p(i) = (mod(i, 13) - 6.5_{kind}) / 7
  a(i) = p(i) * (i - 2000)
  if (mod(i, 3) > 0) a(i) = nearest(a(i), mod(i, 3) - 1.5)
  if (mod(i, 97) == 0) a(i) = a(i) * 2.0_{kind}**(i / 97 - 3)
end do
r = mod(a, p)
print '(4z17)', r
r = modulo(a, 0.1_{kind})
print '(4z17)', r
end
"""


@pytest.mark.parametrize("kind", [4, 8])
def test_real_remainders_are_exact_next_to_a_multiple(kind, tmp_path):
    run = agree(REMAINDERS.format(kind=kind), tmp_path)
    assert run.tier("r = mod(") == run.tier("r = modulo(") == "simd"


PHASES = """
use ieee_arithmetic
complex({kind}) :: z(999), w(999), one
real({kind}) :: infinity
infinity = ieee_value(infinity, ieee_positive_inf)
z = [(cmplx(mod(i, 41) - 20, i * 0.37 - 150, {kind}), i = 1, 999)]
z(5) = cmplx(-infinity, infinity, {kind})
z(70) = cmplx(1000, 0, {kind})
z(71) = cmplx(log(huge(infinity)) + 0.2, 0.8, {kind})
z(900) = cmplx(-2000, 1, {kind})
w = exp(z)
do i = 1, 999
  one = exp(z(i))
  if (w(i) /= one .and. .not. abs(w(i) - one) <= 4 * epsilon(infinity) * abs(one)) print *, i
end do
print *, w(5), w(70), w(71), w(900)
end
"""


@pytest.mark.parametrize("kind", [4, 8])
def test_complex_exponentials_are_close_and_keep_their_special_cases(kind, tmp_path):
    source = PHASES.format(kind=kind)
    run = agree(source, tmp_path, fp="fast", expected=gfortran_output(source))
    assert run.tier("w = exp(z)") == "simd"
