"""The threads tier runs on our team, also in a file that has OpenMP of its own."""

import platform
from pathlib import Path

import pytest
from dropin_support import Builder
from support import agree

LABELS = """\
module labels
contains
  elemental real(10) function third(text, x)
    character(*), intent(in) :: text
    real(10), intent(in) :: x
    third = len_trim(text) / x
  end function
end module
"""
WIDE = f"""\
{LABELS}
program wide
  use labels
  use ieee_arithmetic
  real(10) :: x(3000), y(3000)
  character(4) :: texts(3000) = "a"
  logical :: raised
  x = 3 + command_argument_count()
  x(3000) = 0
  call ieee_set_rounding_mode(ieee_down)
  call divide(y, texts, x)
  call ieee_get_flag(ieee_divide_by_zero, raised)
  call ieee_set_rounding_mode(ieee_nearest)
  print *, raised, y(1), y(2999)
end program
subroutine divide(y, texts, x)
  use labels
  real(10) :: x(3000), y(3000)
  character(4) :: texts(3000)
  y = third(texts, x)
end subroutine
"""
MIXED = """\
module work
contains
  subroutine tag(words)
    character(*) :: words(:)
    words = adjustr(words)
  end subroutine
  subroutine theirs(words)
    use omp_lib
    character(*) :: words(:, :)
    integer :: seen(0:2), k
    !$omp teams num_teams(3)
    seen(omp_get_team_num()) = omp_get_num_teams()
    !$omp end teams
    !$omp parallel do num_threads(2)
    do k = 1, 2
      call tag(words(:, k))
    end do
    print *, seen
  end subroutine
end module
program mixed
  use work
  character(6) :: words(200000, 3) = "ab"
  save
  call tag(words(:, 3))
  call theirs(words(:, :2))
  print *, words(1, :), words(200000, :)
end program
"""
OWN_VALUE = """\
module own
  real :: factor = 1
  !$omp threadprivate(factor)
contains
  elemental real function scaled(x)
    real, intent(in) :: x
    scaled = factor * x
  end function
end module
"""
USES_OWN_VALUE = """\
program user
  use own
  real, save :: a(300000)
  real(16), save :: b(300000)
  factor = 2
  a = 1
  b = 1
  a = scaled(a)
  b = b * factor + scaled(a)
  b = b * factor
  print *, a(1), a(300000), b(1), b(300000)
end program
"""


def test_wide_reals_have_the_callers_mode_and_raise_its_flags(tmp_path: Path) -> None:
    if platform.machine() != "x86_64":
        pytest.skip("real(10) is x86's")
    run = agree(WIDE, tmp_path, always_parallel=True)
    assert (run.tier("y = third"), run.threads("y = third")) == ("threads", 3)


def test_the_users_own_constructs_still_reach_openmp(tmp_path: Path) -> None:
    builder = Builder(tmp_path)
    builder.write(mixed_f90=MIXED)
    builder.ours("-O2", "-fopenmp", "mixed.f90")
    output, tiers = builder.run(ESHARP_NUM_THREADS="3")
    assert output == builder.expected("-O2", "-fopenmp", "mixed.f90")
    assert tiers["mixed.f90:5"] == "threads"


def test_a_site_reads_the_callers_threadprivate_value(tmp_path: Path) -> None:
    builder = Builder(tmp_path)
    builder.write(own_f90=OWN_VALUE, user_f90=USES_OWN_VALUE)
    flags = ("-O2", "-fopenmp", "own.f90", "user.f90")
    builder.ours(*flags, ESHARP_OPTIONS="--target cpu --always-parallel")
    output, tiers = builder.run(ESHARP_NUM_THREADS="3")
    assert output == builder.expected(*flags)
    assert tiers["user.f90:6"] == "simd"
