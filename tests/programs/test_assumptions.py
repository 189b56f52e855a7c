"""Programs that break the standard and work under gfortran give gfortran's answers."""

from pathlib import Path

import pytest
from support import agree, gfortran_output

PROGRAM = Path(__file__).with_name("assumptions.f90")


def marked(mark, program=PROGRAM):
    lines = program.read_text().split("\n")
    return [number for number, line in enumerate(lines, 1) if line.endswith(f"! {mark}")]


def test_gfortran_agrees_with_itself():
    assert gfortran_output(PROGRAM, ("-O0",)) == gfortran_output(PROGRAM)


@pytest.mark.parametrize("tier", ["simd", "threads"])
def test_answers_are_gfortrans_and_lawful_calls_stay_parallel(tmp_path, tier):
    run = agree(PROGRAM, tmp_path, threads=(1, 2, 5), always_parallel=True, best_tier=tier)
    lines = marked("parallel") + marked("in place")
    if tier == "threads":  # it does not look into the call, to see which pointers are stored to
        lines.remove(run.built.line("call bump(c)"))
    serial = [line for line in lines if run.tier(line) != tier or run.threads(line) < 2]
    assert not serial, [run.built.describe(run.built.site(line)) for line in serial]


@pytest.mark.parametrize("target", ["cpu", "serial"])
def test_answers_are_gfortrans_by_default(tmp_path, target):
    agree(PROGRAM, tmp_path, threads=(2,), target=target)


@pytest.mark.parametrize("name", ["overlapping_objects.f90", "held_arrays.f90"])
def test_objects_and_what_they_hold_are_tested_for_overlap(tmp_path, name):
    program = PROGRAM.with_name(name)
    run = agree(program, tmp_path, threads=(1, 2, 5), always_parallel=True)
    assert [line for line in marked("parallel", program) if run.threads(line) < 2] == []
