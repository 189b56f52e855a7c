"""What gfortran does not evaluate cannot stop a site."""

from pathlib import Path

import pytest
from support import agree, assert_same, gfortran_output, text_of, translated

PROGRAM = Path(__file__).with_name("unevaluated.f90")
# No one gfortran skips all of these operands: version 16 evaluates both sides of MERGE.
EXPECTED = text_of(PROGRAM.with_suffix(".expected"))
PARALLEL = [
    "where (b > 9) a = n / zero",
    "where (b >= 0)",
    "r = merge(none, some",
    "a = merge(some, unset",
    "a = b + merge(checked",
]

WITHOUT_STORAGE = """
integer :: a(9001), b(9001)
integer, allocatable, save :: none(:), some(:)
b = 1
some = b + 1
allocate (none(9001))
do i = 1, 2
  a = merge(none, some, b > 9)
  print *, sum(a)
  if (i == 1) deallocate (none)
end do
none = merge(none, b, allocated(none))
print *, sum(none)
end
"""


def test_operands_that_are_not_needed(tmp_path):
    run = agree(PROGRAM, tmp_path, fp="fast", always_parallel=True, expected=EXPECTED)
    assert {run.tier(each) for each in PARALLEL} == {"simd"}


def test_on_the_threads_tier(tmp_path):
    run = agree(PROGRAM, tmp_path, always_parallel=True, best_tier="threads", expected=EXPECTED)
    assert {run.tier(each) for each in PARALLEL} == {"threads"}


def test_in_the_serial_text():
    serial = translated(PROGRAM, target="serial").serial
    assert_same(gfortran_output(serial, ["-O0"]), EXPECTED, "serial.f90")


def test_a_side_of_merge_with_no_storage_is_left_to_gfortran(tmp_path):
    try:
        expected = gfortran_output(WITHOUT_STORAGE, ["-O0"])
    except AssertionError:
        pytest.skip("this gfortran evaluates both sides of MERGE")
    assert agree(WITHOUT_STORAGE, tmp_path, expected=expected).tier("a = merge") == "simd"


IN_AN_EMPTY_ARRAY = """
integer, save :: picks(7) = 1, none = 0, two = 2
real(8), save :: a(0, 2)
logical(2), save :: wanted(0, 4)
print *, maxloc(a, mask=logical(wanted(1:none, modulo(picks(:two), 4) + 1), 4))
end
"""


def test_a_subscript_may_drop_out_of_the_address_in_an_empty_array(tmp_path):
    run = agree(IN_AN_EMPTY_ARRAY, tmp_path, always_parallel=True)
    assert run.tier("maxloc") == "simd"
