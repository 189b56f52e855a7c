"""DO loops with a counter that says where to store."""

from pathlib import Path

from tests.support import agree, marked_tiers

PROGRAM = Path(__file__).with_name("packing_counters.f90")


def test_values_keep_their_order(tmp_path):
    run = agree(PROGRAM, tmp_path, always_parallel=True)
    assert "no room" in run.output
    marked = marked_tiers(PROGRAM)
    assert {line: run.built.site(line).cpu for line in marked} == marked
    assert {run.tier(line) for line in marked if marked[line] == "simd"} == {"simd"}
