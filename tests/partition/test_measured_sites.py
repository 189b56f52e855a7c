"""Which sites let the clock choose the user's own code, and that no choice changes the output."""

import json
import subprocess
from pathlib import Path

from support import assert_same, build, execute, gfortran_output, passes_of

PROGRAM = """\
program choices
  use, intrinsic :: ieee_arithmetic
  implicit none
  integer, parameter :: n = 30000
  integer :: k(n), j(n), i, round, total
  real :: x(n), y(n), z(n), most
  logical :: keep(n), raised
  integer, allocatable :: kept(:)
  k = [(mod(i, 1013) - 500, i = 1, n)]
  x = k / 7.0
  x(n - 5) = ieee_value(0.0, ieee_quiet_nan)
  z = 1
  keep = k > 490
  do round = 1, 3
    kept = pack(k, k > 480 + round)  ! chooses
    call show(kept)
    j = refine(k + round)  ! chooses
    call show(j)
    call ieee_set_flag(ieee_invalid, .false.)
    total = count(x > round)  ! chooses
    call ieee_get_flag(ieee_invalid, raised)
    print *, total, raised
    if (count(k == 100 * round) > 0) print *, round  ! chooses
    y = 50 * x  ! chooses
    call show(transfer(y, j))
    where (keep) y = -z  ! chooses
    call show(transfer(y, j))
    do i = 1, n  ! chooses
      if (k(i) > 0) j(i) = k(i) / round
    end do
    call show(j)
    do i = 1, n  ! chooses
      if (k(i) + i > n) exit
    end do
    print *, i
  end do
  ! the rest
contains
  elemental integer function refine(m)
    integer, intent(in) :: m
    integer :: step
    refine = m / 16
    if (mod(m, 64) /= 0) return
    do step = 1, 10
      refine = mod(refine * 31 + step, 10007)
    end do
  end function
  subroutine show(a)
    integer, intent(in) :: a(:)
    print *, size(a), iparity(a(::2)), a(size(a))
  end subroutine
end
"""
NEVER = (
    "y = x * z + 1",
    "y = x + z",
    "y = -1 * x",
    "y = max(x, z)",
    "y = exp(x)",
    "where (keep) y = 50 * x",
    "most = sum(x)",
    "most = maxval(x)",
    "total = count(x * z > 1)",
    "j = x",
    "j = ishft(k, j)",
    "j = merge(k / j, k, keep)",
    "j = mod(abs(k) * 1103515245, 1000)",
    "j = [(mod(i * 7919, 1000), i = 1, n)]",
    "print *, count(keep)",
    "do i = 1, n; if (x(i) > most) most = x(i); end do",
    "do i = 1, n; y(i) = 3 * x(i); z(i) = y(i) + 2; end do",
    "do i = 1, n; if (k(i) + i > n) goto 9; end do; 9 continue",
)


def _choosing(source: str, **options: object) -> set[int]:
    plans = passes_of(source, **options)["plans"]
    return {x.site.source.location.line for x in plans if x.host and x.host.contest}


def _marked(source: str) -> set[int]:
    return {n for n, line in enumerate(source.split("\n"), 1) if line.endswith("! chooses")}


def test_only_sites_with_the_same_bits_choose() -> None:
    others = "\n".join(f"{each}\ncall show(j)" for each in NEVER)
    source = PROGRAM.replace("  ! the rest", f"do round = 1, 3\n{others}\nend do")
    last = source.split("\n").index("contains")
    assert {line for line in _choosing(source) if line < last} == _marked(source)


def test_always_parallel_does_not_choose() -> None:
    assert not _choosing(PROGRAM, always_parallel=True)


def test_no_choice_changes_the_output(tmp_path: Path) -> None:
    program, profile = build(PROGRAM, tmp_path).executable, tmp_path / "profile.json"
    # gfortran's comparison with a NaN raises a flag, and a kernel's does not.
    expected = gfortran_output(PROGRAM).replace(" T\n", " F\n")
    for choice in ("auto", "team", "alone", "written", "flip"):
        settings = {"ESHARP_CHOICE": choice, "ESHARP_NUM_THREADS": "4", "ESHARP_EXACT_THREADS": "1"}
        assert_same(
            execute(program, {**settings, "ESHARP_PROFILE": str(profile)}), expected, choice
        )
        ran = [x for x in json.loads(profile.read_text())["sites"] if x["line"] in _marked(PROGRAM)]
        by_chance = {"serial"} if choice == "flip" else set()  # a site runs only three times
        tiers = {x["ran_on"] for x in ran} - by_chance
        assert tiers == {"serial" if choice == "written" else "simd"}, choice
        assert (max(x["threads"] for x in ran) == 1) == (choice in ("alone", "written"))
    refused = subprocess.run(
        [program], env={"ESHARP_CHOICE": "best"}, capture_output=True, text=True, check=False
    )
    assert refused.returncode == 1 and "ESHARP_CHOICE must be" in refused.stderr
