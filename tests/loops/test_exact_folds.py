"""Folds that DO loops may regroup: of integers and logicals, and extremes with their locations."""

from pathlib import Path

from tests.support import agree, assert_ran, marked_tiers

PROGRAM = Path(__file__).with_name("exact_folds.f90")


def test_folds_give_the_loops_answers(tmp_path):
    run = agree(PROGRAM, tmp_path, always_parallel=True)
    marked = marked_tiers(PROGRAM)
    assert_ran(run, {line: tier for line, tier in marked.items() if tier == "simd"})
    assert [run.built.site(x).cpu for x in marked if marked[x] == "serial"] == ["serial"]


def test_zeros_and_subnormal_totals_under_other_modes(tmp_path):
    program = Path(__file__).with_name("unusual_modes.f90")
    assert_ran(agree(program, tmp_path, always_parallel=True), marked_tiers(program))
