"""Programs that a wrong proof fails are right, and their hot loops run in parallel."""

import pytest

from tests.support import ROOT, agree

TRAPS = sorted((ROOT / "tests/programs/loop_traps").glob("*.f90"))


@pytest.mark.parametrize("always_parallel", [False, True])
@pytest.mark.parametrize("source", TRAPS, ids=lambda each: each.stem)
def test_it_is_right_on_any_team_and_its_hot_loops_run_in_parallel(
    source, always_parallel, tmp_path
):
    run = agree(source, tmp_path, threads=(1, 2, 5), always_parallel=always_parallel)
    lines = enumerate(run.built.text.split("\n"), 1)
    hot = [number for number, line in lines if line.endswith("! hot")]
    assert hot and [each for each in hot if run.tier(each) not in ("simd", "threads")] == []
