"""The Fortran module that all programs of a batch share: types, data and hashes. It has no site."""

from __future__ import annotations

from fuzz.datatypes import CELL, PAIR, WEIGHTS, Type

_HEAD = """\
module fuzz_support
implicit none
integer, parameter :: xp = selected_real_kind(18)
integer :: zero = 0 ! a value that no compiler knows
logical :: zeros_have_signs = .true.
type pair
real :: x
integer :: k
end type pair
type cell
integer(1) :: tag
real(8) :: mass
real :: w(3)
logical(1) :: alive
type(pair) :: inner
complex :: z
integer(8) :: id
end type cell
interface operator(+)
module procedure add_pairs
end interface
interface assignment(=)
module procedure absorb
end interface
interface twist
module procedure twist_i4, twist_i8, twist_r4, twist_r8
end interface
contains
elemental function add_pairs(a, b) result(r)
type(pair), intent(in) :: a, b
type(pair) :: r
r%k = mod(a%k + b%k, 100)
r%x = merge(a%x, -b%x, a%k > b%k)
end function
elemental subroutine absorb(p, k)
type(pair), intent(inout) :: p
integer, intent(in) :: k
if (k > 0) p%x = real(p%k)
p%k = mod(k, 100)
end subroutine
elemental integer(4) function twist_i4(x)
integer(4), intent(in) :: x
twist_i4 = x / 2
end function
elemental integer(8) function twist_i8(x)
integer(8), intent(in) :: x
twist_i8 = -x / 3
end function
elemental real(4) function twist_r4(x)
real(4), intent(in) :: x
twist_r4 = -abs(x)
end function
elemental real(8) function twist_r8(x)
real(8), intent(in) :: x
twist_r8 = -x
end function
pure integer(8) function mix(hash, value)
integer(8), intent(in) :: hash, value
mix = mod(hash * 1000003_8 + ibits(value, 0, 32) + 8191 * ibits(value, 32, 32), 2147483647_8)
end function
pure integer(8) function draw(seed, position, limit)
integer, intent(in) :: seed, position
integer(8), intent(in) :: limit
integer(8) :: low, high
low = mod(seed * 7919_8 + position * 1103515245_8, 2147483647_8)
low = mod(low * low + 12345, 2147483647_8)
high = mod(low * low + seed, 2147483647_8)
draw = mod(high * 2147483647_8 + low, 2 * limit + 1) - limit
end function
pure integer(8) function bits(x)
real(8), intent(in) :: x
bits = transfer(x, 0_8)
if (x /= x) bits = 1
if (x == 0 .and. .not. zeros_have_signs) bits = 0
end function
pure real(8) function special(x, choice)
real(8), intent(in) :: x
integer(8), intent(in) :: choice
special = x
if (choice < 0) special = transfer(ishft(4095_8 + zero, 51), x)
if (choice == 0) special = sign(transfer(ishft(2047_8 + zero, 52), x), x)
end function
pure subroutine shuffle(x, n, seed, low, span)
integer, intent(in) :: n, seed, low, span
integer, intent(out) :: x(n)
integer :: pool(span), q, pick
do q = 1, span
pool(q) = low + q - 1
end do
do q = 1, n
pick = q + int(modulo(draw(seed, q, 100000_8), int(span - q + 1, 8)))
x(q) = pool(pick)
pool(pick) = pool(q)
end do
end subroutine
subroutine show(label, value)
character(*), intent(in) :: label
integer(8), intent(in) :: value
print "(a, 1x, i0)", label, value
end subroutine
subroutine show_trace(trace, n)
integer, intent(in) :: n
integer(8), intent(in) :: trace(n)
integer :: q
do q = 1, n
print "(a, i0, 1x, i0)", "s", q, trace(q)
end do
end subroutine
"""

_FILL = """\
pure subroutine fill_{tag}(x, n, seed, limit, step)
integer, intent(in) :: n, seed
{type}, intent(out) :: x(n)
integer(8), intent(in) :: limit
real(8), intent(in) :: step
integer :: q
do q = 1, n
call set_{tag}(x(q), seed + 7 * q, limit, step)
end do
end subroutine
"""

_SET = """\
pure subroutine set_{tag}(x, seed, limit, step)
{type}, intent(out) :: x
integer, intent(in) :: seed
integer(8), intent(in) :: limit
real(8), intent(in) :: step
integer :: q
{set}
end subroutine
"""

_BITS = """\
pure integer(8) function bits_{tag}(x) result(b)
{type}, intent(in) :: x
integer :: q
{bits}
end function
"""

# Two elements a trip make it too large to inline, which would cost compile time at each call.
_HASH = """\
pure integer(8) function hash_{tag}(x, n) result(hash)
integer, intent(in) :: n
{type}, intent(in) :: x(n)
integer :: q
hash = n
do q = 1, n, 2
hash = mix(hash, bits_{tag}(x(q)))
if (q < n) hash = mix(hash, bits_{tag}(x(q + 1)))
end do
end function
"""

_SPOIL = """\
pure subroutine spoil_{tag}(x, n, seed, share)
integer, intent(in) :: n, seed, share
{type}, intent(inout) :: x(n)
integer :: q
do q = 1, n
x(q) = special(real(x(q), 8), draw(seed, q, 5_8) + share)
end do
end subroutine
"""

_REPEAT_SOME = """\
pure subroutine repeat_some(x, n, seed, times)
integer, intent(in) :: n, seed, times
integer, intent(inout) :: x(n)
integer :: q, from
do q = 1, times
from = 1 + int(modulo(draw(seed + 1, q, 100000_8), int(n, 8)))
x(1 + mod(from + mod(seed + q, n - 1), n)) = x(from)
end do
end subroutine
"""

_SET_CELL = """\
x%tag = draw(seed, 1, limit)
x%mass = draw(seed, 2, limit) * step
do q = 1, 3
x%w(q) = draw(seed, 2 + q, limit) * step
end do
x%alive = draw(seed, 6, limit) > 0
x%inner%x = draw(seed, 7, limit) * step
x%inner%k = draw(seed, 8, limit)
x%z = cmplx(draw(seed, 9, limit / 2) * step, draw(seed, 10, limit / 2) * step)
x%id = draw(seed, 11, limit)"""

_BITS_CELL = """\
b = mix(mix(mix(0_8, int(x%tag, 8)), bits(x%mass)), merge(1_8, 0_8, x%alive))
do q = 1, 3
b = mix(b, bits(real(x%w(q), 8)))
end do
b = mix(mix(mix(b, bits(real(x%inner%x, 8))), int(x%inner%k, 8)), x%id)
b = mix(mix(b, bits(real(x%z, 8))), bits(real(aimag(x%z), 8)))"""


def support_module(names: set[str]) -> str:
    """The module, with those procedures of each type that `names` need."""
    head = _HEAD
    if any(name.startswith("ieee_") for name in names):
        head = head.replace("implicit none", "use, intrinsic :: ieee_arithmetic\nimplicit none")
    parts = [head, _REPEAT_SOME * ("repeat_some" in names)]
    for type_ in WEIGHTS:
        wanted = {
            job for job in ("fill", "set", "hash", "bits", "spoil") if _has(names, job, type_)
        }
        templates = (
            (_FILL, {"fill"}),
            (_SET, {"fill", "set"}),
            (_HASH, {"hash"}),
            (_BITS, {"hash", "bits"}),
            (_SPOIL, {"spoil"}),
        )
        fields = {"tag": type_.tag, "type": type_, "set": _set(type_), "bits": _bits(type_)}
        parts += [template.format(**fields) for template, users in templates if users & wanted]
    return "".join(parts) + "end module fuzz_support\n"


def _has(names: set[str], job: str, type_: Type) -> bool:
    return f"{job}_{type_.tag}" in names


def _set(type_: Type) -> str:
    first, second = (f"draw(seed, {position}, limit)" for position in (1, 2))
    if type_ == CELL:
        return _SET_CELL
    if type_ == PAIR:
        return f"x%x = {first} * step\nx%k = {second}"
    if type_.base == "character":
        letter = "achar(merge(32_8, 98 + draw(seed, q, 1_8), draw(seed, q + 4, 1_8) > 0))"
        return f"do q = 1, len(x)\nx(q:q) = {letter}\nend do"
    step = f"real(step, {type_.kind_name})"
    return {
        "integer": f"x = {first}",
        "logical": f"x = {first} > 0",
        "real": f"x = {first} * {step}",
        "complex": f"x = cmplx({first} * {step}, {second} * {step}, {type_.kind_name})",
    }[type_.base]


def _bits(type_: Type) -> str:
    def of_real(value: str) -> str:
        high = f"bits(real({value}, 8))"
        if type_.kind <= 8:
            return high
        return f"mix(mix(0_8, {high}), bits(real({value} - real({value}, 8), 8)))"

    if type_ == CELL:
        return _BITS_CELL
    if type_ == PAIR:
        return "b = mix(mix(0_8, bits(real(x%x, 8))), int(x%k, 8))"
    return {
        "integer": "b = x" if type_.kind <= 8 else "b = mod(x, 9223372036854775783_16)",
        "logical": "b = merge(1, 0, x)",
        "real": f"b = {of_real('x')}",
        "complex": f"b = mix(0_8, {of_real('real(x)')})\nb = mix(b, {of_real('aimag(x)')})",
        "character": "b = 0\ndo q = 1, len(x)\nb = 256 * b + iachar(x(q:q))\nend do",
    }[type_.base]
