"""DO loops that may EXIT, RETURN, GO TO out or stop."""

from pathlib import Path

from tests.support import agree, assert_ran, codes, marked_tiers

PROGRAM = Path(__file__).with_name("early_exits.f90")


def test_the_first_trip_that_leaves_wins(tmp_path):
    run = agree(PROGRAM, tmp_path, always_parallel=True)
    assert run.output.split()[-4:-1] == ["bad", "value", "500"]
    marked = marked_tiers(PROGRAM)
    assert_ran(run, {line: tier for line, tier in marked.items() if tier == "simd"})
    assert [codes(run.built.site(x)) for x in marked if marked[x] == "serial"] == [["exit"]]
