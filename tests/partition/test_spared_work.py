"""Work that a site spares itself: the rest of a search, a side of MERGE, and lanes for bytes."""

from pathlib import Path

import pytest
from support import agree, codes, explain, passes_of

from esharp.ir.expressions import Intrinsic
from esharp.ir.loops import Store, When
from esharp.ir.walk import all_expressions, all_steps
from esharp.partition.plain import with_whole_copies

PROCEDURE = """
subroutine work(x, y, k, bytes, names, a, b, z)
  type item
    sequence
    real :: weights(2)
    integer(2) :: tag
  end type
  real(8) :: x(:), y(:)
  complex :: z(:)
  integer :: k(:)
  integer(1) :: bytes(:)
  character(8) :: names(:)
  type(item) :: a(:), b(:)
  {}
end subroutine
"""


def schedule_of(statement):
    (plan,) = passes_of(PROCEDURE.format(statement))["plans"]
    return plan.kernels[0].schedule


def test_a_search_finds_its_match_in_any_stage(tmp_path):
    run = agree(Path(__file__).with_name("searches.f90"), tmp_path, fp="fast")
    lines = "any(v == 7)", "findloc(names", "any(is_seven(v))", "any(wide > 1)"
    assert list(map(run.tier, lines)) == ["simd", "simd", "simd", "threads"]


def test_a_search_that_takes_its_last_axis_first_finds_the_first_match(tmp_path):
    """The function is too long for the loop over the short first axis to be unrolled."""
    terms = " + &\n".join(f"ieor(k, {n}) * iand(k, {n + 1})" for n in range(32))
    source = f"""
    program p
      integer :: x(4, 5, 200), y(4, 200) = 0
      do n = 20, 190, 3
        x = 0
        x(1, 1, n + 1:) = 1
        x(3, 2, n) = 1
        print *, findloc(hit(x + spread(y, 2, 5)), .true.)
      end do
    contains
      elemental logical function hit(k)
        integer, intent(in) :: k
        hit = {terms} > 0
      end function
    end
    """
    assert agree(source, tmp_path).tier("findloc") == "simd"


@pytest.mark.parametrize(("side", "is_skipped"), [("gamma(x)", True), ("x + 1", False)])
def test_merge_branches_around_a_costly_side(side, is_skipped):
    steps = all_steps(schedule_of(f"y = merge({side}, x, x < 2)").loop.body)
    arms = all_expressions(x for each in steps if isinstance(each, When) for x in each.then)
    assert any(isinstance(x, Intrinsic) and x.name == "gamma" for x in arms) == is_skipped


@pytest.mark.parametrize(
    ("statement", "is_plain"),
    [
        ("bytes = bytes / 7_1", True),
        ("names = 'none'", True),
        ("a = b", True),
        ("z = z * conjg(z)", True),
        ("x = x * y + bytes", False),  # gcc's last few elements might round otherwise
        ("k = k + 1", False),
    ],
)
def test_gcc_gets_the_loops_over_bytes(statement, is_plain):
    assert schedule_of(statement).is_plain == is_plain


def test_complex_pairs_round_alike_on_any_team(tmp_path):
    source = """
    complex :: z(203, 5), w(203, 5)
    z = reshape([(cmplx(1. / i, sqrt(i + 0.5)), i = 1, size(z))], shape(z))
    w(2:, :) = z(2:, :) * z(:202, :) + (0.3, 0.7)
    print *, w(2:, :)
    end
    """
    run = agree(source, tmp_path, fp="fast", threads=(1, 2, 7), always_parallel=True)
    assert run.tier("w(2:, :) =") == "simd"


def test_a_structure_is_copied_in_one_piece():
    (step,) = with_whole_copies(schedule_of("a = b").loop.body)
    assert isinstance(step, Store) and step.target.type.derived


@pytest.mark.parametrize(("value", "reasons"), [("y", ["small"]), ("exp(y)", [])])
def test_a_scatter_must_repay_its_test(value, reasons):
    assert codes(explain(PROCEDURE.format(f"x(k) = {value}")).site("x(k) =")) == reasons
