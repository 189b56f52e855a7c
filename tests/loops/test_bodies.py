"""What the body of a DO loop, and the procedures that it calls, may hold."""

from pathlib import Path

import pytest
from support import agree, marked_tiers

HERE = Path(__file__).parent


def assert_tiers(run, source, parallel="simd"):
    marks = marked_tiers(source)
    ran = {line: run.tier(line) or "serial" for line in marks}
    assert ran == {line: parallel if tier == "simd" else tier for line, tier in marks.items()}


@pytest.mark.parametrize("tier", ["simd", "threads"])
def test_go_to(tmp_path, tier):
    source = HERE / "jumps.f"
    run = agree(source, tmp_path, always_parallel=True, best_tier=tier)
    assert_tiers(run, source, tier)
    assert "two statements" in run.built.site("DO 70 I").reasons[0].message


def test_callees(tmp_path):
    source = HERE / "callees.f90"
    assert_tiers(agree(source, tmp_path, always_parallel=True), source)
