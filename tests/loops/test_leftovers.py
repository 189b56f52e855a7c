"""Programs that count on what a loop, or gfortran's way of passing an argument, leaves behind."""

from pathlib import Path

from support import agree, assert_ran, gfortran_output, marked_tiers

FOLDER = Path(__file__).parent


def test_leftovers_and_copies(tmp_path):
    program = FOLDER / "leftovers.f90"
    run = agree(program, tmp_path, always_parallel=True, expected=gfortran_output(program, ["-O0"]))
    marked = marked_tiers(program)
    assert_ran(run, {line: tier for line, tier in marked.items() if tier != "serial"})
    assert all(run.built.site(x).cpu == "serial" for x in marked if marked[x] == "serial")
