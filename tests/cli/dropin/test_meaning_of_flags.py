"""Flags that tune the code leave sites parallel, and kernels follow those that change meaning."""

import pytest
from dropin_support import ALWAYS
from support import agree, gfortran_output

from esharp.toolchain.compiler import find_compiler
from esharp.toolchain.meaning import dialect_of

USUAL = """-O3 -g -fPIC -march=native -funroll-loops -Wall -std=f2018 -fimplicit-none -pthread
    -fcoarray=single -ffree-line-length-none -fdiagnostics-color=always -fno-backtrace
    -fprofile-use -fprofile-use=data -funswitch-loops -fopenmp-simd -fno-underscoring -fno-gcse
    -ffast-math -fno-signed-zeros -fira-region=all -fno-trapv -fcx-limited-range -fwrapv
    -ffp-contract=off -fno-rounding-math -fconvert=big-endian -finit-real=snan"""
IN_THE_WAY = """-freal-4-real-8 -fsanitize=address -fnew-in-gcc-99 -m32 -fpack-struct=2 -ftrapv
    -fshort-enums -frounding-math -fsignaling-nans -fno-cx-fortran-rules -fprofile-generate
    -ftrivial-auto-var-init=zero -fpack-derived"""


def test_gfortran_says_which_flags_only_tune():
    compiler = find_compiler().path
    assert dialect_of(USUAL.split(), "none", compiler).serial_flag == ""
    for flag in IN_THE_WAY.split():
        assert dialect_of([*USUAL.split(), flag], "none", compiler).serial_flag == flag


TUNED = """\
subroutine qsort(n)
  print *, "the user's own"
end
program tuned
  integer :: a(3000), at(3000), i
  real :: x(3000)
  at = [(i * 500000, i = 3000, 1, -1)] / 500000
  a(at) = at * 2 ! simd
  !$ a(1) = 7
  !$omp simd
  do i = 1, count(a > 0) ! flag
    x(i) = a(i)
  end do
  !$omp parallel
  x = x + 0.5 ! simd
  !$omp end parallel
  open (10, file="x.bin", access="stream", form="unformatted")
  write (10) a(1) + a(2)
  close (10)
  open (10, file="x.bin", access="stream", form="unformatted", convert="little_endian")
  read (10) i
  call qsort(i)
  print *, x(1:2), i
end
"""


def test_tuning_flags_and_a_profile(builder):
    builder.write(tuned_f90=TUNED)
    flags = [
        "-O2",
        "-funswitch-loops",
        "-fopenmp-simd",
        "-fno-underscoring",
        "-fconvert=big-endian",
    ]
    builder.theirs(*flags, "-fprofile-generate", "tuned.f90")
    builder.succeed("./a.out")
    builder.agree("tuned.f90", *flags, "-fprofile-use", "-Werror=missing-profile", only_ours=2)


WIDE = """\
module wide
  use iso_fortran_env
  interface bits
    module procedure bits_4, bits_8, truth_4, truth_8
  end interface
  type pair
    logical :: is_set
    integer :: count
  end type
contains
  elemental integer function bits_4(i)
    integer(4), intent(in) :: i
    bits_4 = 32
  end function
  elemental integer function bits_8(i)
    integer(8), intent(in) :: i
    bits_8 = 64
  end function
  elemental integer function truth_4(l)
    logical(4), intent(in) :: l
    truth_4 = 4
  end function
  elemental integer function truth_8(l)
    logical(8), intent(in) :: l
    truth_8 = 8
  end function
end module
program wide_defaults
  use wide
  dimension k(500), x(500)
  integer(4) :: small(500)
  logical :: m(500)
  type(pair) :: pairs(500)
  character(3) :: words(500)
  small = [(int(i, 4), i = 1, 500)] ! simd
  x = small * 1e9 ! simd
  k = small * 2000000000 + nint(x) + iabs(-int(x)) ! simd
  m = k > 2**40 .and. .true. ! simd
  print *, k(500), count(m), maxloc(k), sum(ishft(1, small / 10)) ! simd
  pairs%count = bits(small) + bits(small + 1) + bits(int32) + bits(small > 3) + leadz(k) ! simd
  pairs%is_set = btest(k, 40) .neqv. n_is_odd() ! simd
  where (m) small = merge(small, 7_4, pairs%is_set) + maskr(3, 4) ! simd
  k = cshift(k, 1_4) + huge(1) / 2 + size(pack(k, m)) ! simd
  words = "a"
  words = achar(mod(small, 26_4) + 65) // words ! parallel
  print *, k(1), pairs(499:), sum(small), words(500)
contains
  pure logical function n_is_odd()
    n_is_odd = mod(small(3), 2_4) == 1
  end function
end
"""


def test_default_integers_of_eight_bytes(builder):
    builder.write(wide_f90=WIDE)
    builder.agree("wide.f90", "-O1", "-fdefault-integer-8")


def test_esharp_compile_follows_its_extra_flags(tmp_path, monkeypatch):
    source = "integer :: k(9)\nk = 2000000000\nk = k * 3\nprint *, k(9)\nend\n"
    expected = gfortran_output(source, ["-fdefault-integer-8"])
    monkeypatch.setenv("ESHARP_EXTRA_FLAGS", "-O0 -fdefault-integer-8")
    assert agree(source, tmp_path, expected=expected, always_parallel=True).tier(3) == "simd"


PRESET = r"""
module preset
  type cell
    real :: x
  end type
contains
  elemental real function partly(x) result(r)
    real, intent(in) :: x
    real :: t, row(3)
    integer :: n
    logical :: l
    row(1) = x
    if (x > 50) t = 1
    if (x > 9) r = n + merge(1, 2, l) + merge(4, 8, t > 1e30) + merge(16, 32, row(2) > 0)
  end function
  elemental real function whole(x)
    real, intent(in) :: x
    real :: t
    t = 2 * x
    whole = t
  end function
  elemental real function of_cell(x)
    real, intent(in) :: x
    type(cell) :: c
    of_cell = min(x, c%x)
  end function
  pure function ramp(x) result(y)
    real, intent(in) :: x(:)
    real :: y(size(x))
    integer :: n
    y = x + n
  end function
end module
program presets
  use preset
  real :: x(100), y(100)
  character(4) :: words(100)
  x = [(i, i = 1, 100)]
  y = partly(x) ! simd
  print *, y(1), y(10)
  y = whole(x) + ramp(x) ! simd
  print *, y(3)
  y = of_cell(x) ! parallel
  words = "a\tb"
  words = merge("\\\n", "\x41\t", x > 50) // words ! parallel
  print *, y(3), words(50:51), sum(iachar("\n") + int(x))
end
"""


@pytest.mark.parametrize(
    "flags",
    [
        "-finit-real=inf -finit-integer=-7 -finit-logical=true",
        "-finit-real=nan -finit-local-zero",
    ],
)
def test_first_values_and_escapes(builder, flags):
    builder.write(preset_f90=PRESET)
    builder.agree("preset.f90", "-O1", "-fbackslash", "-finit-derived", *flags.split())


SAVED = """\
subroutine counts(a, is_first)
  logical :: is_first
  real :: a(3000), last(3000), t(3000)
  if (is_first) then
    calls = 0
    last = 0
  end if
  calls = calls + 1
  t = a * calls + last ! simd
  last = t
  a = t(3000:1:-1) + a(3000:1:-1) ! simd
  block
    real, allocatable :: kept(:)
    print *, allocated(kept)
    kept = a
  end block
end
program saved
  real :: a(3000)
  character(2) :: words(3000)
  a = [(i, i = 1, 3000)]
  call counts(a, .true.)
  call counts(a, .false.)
  a = running(a) ! impure
  words = achar(65 + mod(int(a), 26)) // "b" ! parallel
  print *, a(1), a(3000), words(7)
contains
  impure elemental real function running(x)
    real, intent(in) :: x
    real :: total
    total = total + 1
    running = x + total
  end function
end
"""
REPEATS_ITS_RESULT = """\
function latest(x) result(r)
  integer :: r
  real :: a(9)
  a = x
  if (a(1) > 0) r = x
end
print *, latest(3.0)
print *, latest(-1.0)
end
"""


def test_locals_that_keep_their_values(builder):
    builder.write(saved_f90=SAVED, latest_f90=REPEATS_ITS_RESULT)
    builder.agree("saved.f90", "-O1", "-fno-automatic")
    builder.ours("-fno-automatic", "latest.f90", **ALWAYS)
    assert builder.run()[0].split() == ["3", "3"]


LEGACY = """\
      function plain(x)
      real t(3000)
      k = k + 1
      t = x + k
      plain = sum(t)
      end
      function renamed(x) result(r)
      real t(3000)
      k = k + 1
      t = x + k
      r = sum(t) ! simd
      end
      function half(x)
      y = x / 2
      if (x .gt. 3) goto 10
      y = y + 1
   10 half = y
      end
      function runs(x)
      s = s + x
      runs = s
      end
      subroutine auto(n)
      real w(n), e(4), f(4)
      equivalence (e, f)
      common /c/ z
      w = w + 1 ! simd
      e(1) = f(1) + w(1)
      print *, e(1)
      end
      program p
      real a(3000), b(3000)
      f2(u) = u * 2
      print *, plain(1.0)
      print *, plain(1.0)
      print *, renamed(1.0)
      print *, renamed(1.0)
      a = [(half(real(i)), i = 1, 3000)] ! parallel
      b = [(runs(real(i)), i = 1, 3000)] ! impure
      b = b + [(f2(a(i)), i = 1, 3000)]
      call auto(3000)
      call auto(3000)
      print *, a(1), a(9), b(3000)
      end
"""


def test_old_code_that_counts_on_saved_and_zeroed_locals(builder):
    builder.write(legacy_f=LEGACY)
    builder.agree("legacy.f", "-O1", "-fno-automatic", "-finit-local-zero")
