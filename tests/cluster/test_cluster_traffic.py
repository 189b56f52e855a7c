"""What a time loop sends in each step, and what each rank holds."""

import filecmp
import json

import pytest
from cluster_support import MPICH, OPEN_MPI, build, run
from support import ROOT

PLATE = ROOT / "tests" / "cluster" / "plate.f90"
ROWS, COLUMN_BYTES = 1000, 8 * 1002


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    return build(PLATE, MPICH, "--fp", "fast", folder=tmp_path_factory.mktemp("plate"))


def profile_of(executable, ranks, *args):
    path = executable.parent / "profile.json"
    run(executable, MPICH, ranks, env={"ESHARP_PROFILE": str(path)}, args=list(map(str, args)))
    return json.loads(path.read_text())


def in_a_step(executable, ranks, columns):
    """For each rank, its counts in one step."""
    few, many = (profile_of(executable, ranks, ROWS, columns, steps)["ranks"] for steps in (2, 6))
    return [{key: (b[key] - a[key]) / 4 for key in a} for a, b in zip(few, many, strict=True)]


def test_a_time_loop_moves_only_halos_between_neighbours(plate):
    steps = 10
    profile = profile_of(plate, 4, ROWS, 1200, steps)
    assert [each["neighbours"] for each in profile["ranks"][1:]] == [2, 2, 1]
    sites = profile["sites"]
    assert sum(each["bytes_to_host"] for each in sites) == 0
    # A few pages of each array, which the C library has touched, go out once.
    assert sum(each["bytes_to_device"] for each in sites) < 8 * COLUMN_BYTES
    halos = 2 * 3 * COLUMN_BYTES * steps
    assert halos * 0.99 < sum(each["bytes_between_places"] for each in sites) < 1.2 * halos


def test_a_step_costs_each_rank_the_same_as_the_problem_grows(plate):
    few, many = (in_a_step(plate, ranks, 200 * ranks) for ranks in (4, 8))
    for count in ("messages_sent", "messages_received", "bytes_sent", "bytes_received"):
        assert 0 < many[0][count] <= 1.05 * few[0][count]
        assert max(each[count] for each in many) <= 1.6 * max(each[count] for each in few)
    assert many[0]["messages_sent"] == few[0]["messages_sent"]


@pytest.mark.parametrize("form", ["whole", "columns"])
def test_arrays_of_three_times_a_ranks_memory_are_written_out(plate, form):
    columns, alone, spread = 20_000, plate.parent / "alone", plate.parent / "spread"
    run(plate, MPICH, 0, args=[str(ROWS), str(columns), "2", form, str(alone)])
    ranks = profile_of(plate, 4, ROWS, columns, 2, form, spread)["ranks"]
    assert alone.stat().st_size > COLUMN_BYTES * columns and filecmp.cmp(
        alone, spread, shallow=False
    )
    alone.unlink(), spread.unlink()
    assert 3 * max(each["peak_bytes"] for each in ranks) < 3 * COLUMN_BYTES * columns


def test_a_small_program_sends_nothing_but_its_end(tmp_path):
    executable = build(PLATE, OPEN_MPI, "--fp", "fast", folder=tmp_path)
    path = tmp_path / "profile.json"
    run(executable, OPEN_MPI, 2, env={"ESHARP_PROFILE": str(path)}, args=["30", "30", "500"])
    assert [each["messages_sent"] for each in json.loads(path.read_text())["ranks"]] == [1, 1]
