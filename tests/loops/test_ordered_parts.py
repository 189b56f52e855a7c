"""Loops that keep a part in order: real sums, scatters and recurrences."""

from pathlib import Path

import pytest

from esharp.toolchain.meaning import floating_point_of
from tests.support import agree, assert_ran, explain, marked_tiers, translated

PARTS, LONG_SUMS, LOOSE = (
    Path(__file__).with_name(f"{each}.f90") for each in ("ordered_parts", "long_sums", "loose_sums")
)


def subroutine(*lines: str) -> str:
    head = "subroutine f(n, s, x, y, at)", "integer :: n, at(n)", "real(8) :: s, x(n), y(n)"
    return "\n".join([*head, "do i = 2, n", *lines, "end do", "end"])


def test_split_loops_give_gfortrans_bits(tmp_path):
    run = agree(PARTS, tmp_path, always_parallel=True, threads=(1, 2, 5))
    assert_ran(run, marked_tiers(PARTS))


def test_threads_tier_runs_the_batches_from_the_host(tmp_path):
    run = agree(PARTS, tmp_path, always_parallel=True, best_tier="threads")
    assert_ran(run, dict.fromkeys(marked_tiers(PARTS), "threads"))


def test_long_sums_round_as_the_plain_loop_does(tmp_path):
    assert_ran(agree(LONG_SUMS, tmp_path), marked_tiers(LONG_SUMS))


def test_loose_sums_are_close_and_the_same_on_any_team(tmp_path):
    run = agree(LOOSE, tmp_path, fp="loose", always_parallel=True, threads=(1, 2, 5))
    assert_ran(run, marked_tiers(LOOSE))


@pytest.mark.parametrize(("fp", "routine"), [("fast", "es_relay("), ("loose", "es_reduce(")])
def test_only_loose_regroups_a_sum(fp, routine):
    translation = translated(subroutine("s = s + x(i) * y(i)"), fp=fp)
    assert routine in "".join(each.code for each in translation.pieces)


@pytest.mark.parametrize(
    "statement", ["x(i) = x(i - 1) + y(i)", "s = s * x(i) + y(i)", "x(at(i)) = x(at(i)) + y(i)"]
)
def test_a_loop_that_is_mostly_its_ordered_part_stays_as_written(statement):
    assert explain(subroutine(statement)).site("do i").cpu == "serial"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-O3", "fast"),
        ("-Ofast", "loose"),
        ("-Ofast -O2", "fast"),
        ("-ffast-math -O2", "loose"),
        ("-fassociative-math", "loose"),
        ("-fno-associative-math -Ofast", "fast"),
        ("-Ofast -ffp-contract=off", "strict"),
    ],
)
def test_gfortrans_flags_choose_the_mode(flags, expected):
    assert floating_point_of(flags.split()) == expected


def test_a_sum_that_is_skipped_keeps_the_sign_of_its_zero(tmp_path):
    source = """
        use ieee_arithmetic
        real(8) :: x(5000), s(4)
        x = 1
        s = [0d0, -0d0, 0d0, -0d0]
        call add(s(1), s(2))
        call ieee_set_rounding_mode(ieee_down)
        call add(s(3), s(4))
        print "(4f5.1)", s
        contains
          subroutine add(plus, minus)
            real(8) :: plus, minus
            do i = 1, size(x)
              if (x(i) > 2) plus = plus + sqrt(x(i))
              if (x(i) > 3) minus = minus + sqrt(x(i))
            end do
          end subroutine
        end
    """
    run = agree(source, tmp_path, always_parallel=True, expected="  0.0 -0.0  0.0 -0.0\n")
    assert run.tier("do i") == "simd"


def test_a_sum_that_no_trip_adds_to_is_left_to_other_threads():
    host = translated(subroutine("if (y(i) > 0) s = s + exp(x(i))")).host
    (test,) = (line for line in host.split("\n") if "transfer(" in line)
    assert "first_s" in test and "transfer(s," not in test


@pytest.mark.parametrize(("fp", "tier"), [("strict", "simd"), ("fast", "serial")])
def test_the_room_for_records_depends_on_no_rounding_that_may_differ(fp, tier):
    inner = "do k = 1, int(x(i) * y(i) + 1)", "s = s + exp(x(i) * k)", "end do"
    assert explain(subroutine(*inner), fp=fp).site("do i").cpu == tier
