"""How work is cut up, and how many threads take it."""

import os
import resource
from pathlib import Path

import pytest
from runtime_programs import THREAD_COUNTS, Builder, output, run

ALWAYS_PARALLEL = "-DALWAYS_PARALLEL=true"
MIDDLING = (1000, 1000)  # elements, and the cycles that each takes
LONG = (1000, 10**7)


@pytest.mark.parametrize("flags", [(), (ALWAYS_PARALLEL,)])
def test_chunks_cover_the_space_and_blocks_ignore_the_thread_count(
    builder: Builder, flags: tuple[str, ...]
) -> None:
    program = builder.program("chunking.c", *flags)
    digests = {output(run(program, threads=threads)) for threads in THREAD_COUNTS}
    digests.add(output(run(program, threads=7, settings={"OMP_THREAD_LIMIT": "3"})))
    room_for_two = {resource.RLIMIT_STACK: 256 << 20, resource.RLIMIT_AS: 2200 << 20}
    digests.add(output(run(program, threads=7, limits=room_for_two)))
    assert len(digests) == 1


def test_chunks_are_contiguous(scenarios: Path) -> None:
    assert output(run(scenarios, "owners", 0, threads=3)) == "000011112222"


def test_threads_take_uneven_work_from_one_that_is_held_up(scenarios: Path) -> None:
    owners = output(run(scenarios, "owners", 1, threads=3))
    assert owners.count("0") == 2 and owners[4] != owners[8]


@pytest.mark.parametrize(
    ("elements", "cost", "team"),
    [(3, 1, "1"), (1000, 2, "1"), (64, 10**5, "3"), (10**6, 1, "3"), (8, 10**9, "1")],
)
def test_only_enough_work_takes_the_team(
    scenarios: Path, elements: int, cost: int, team: str
) -> None:
    assert output(run(scenarios, "team", elements, cost, threads=3)) == team


@pytest.mark.parametrize(
    ("blocks", "cycles", "team"), [(0, 0, "1"), (1, 10**9, "1"), (64, 100, "1"), (64, 10**7, "3")]
)
def test_threads_tier_follows_the_same_rule(
    scenarios: Path, blocks: int, cycles: int, team: str
) -> None:
    assert output(run(scenarios, "threads_tier", blocks, cycles, threads=3)) == team


def test_always_parallel_turns_the_cost_model_off(builder: Builder) -> None:
    program = builder.program("scenarios.c", ALWAYS_PARALLEL)
    assert output(run(program, "team", 3, 1, threads=7)) == "7"
    assert output(run(program, "threads_tier", 2, 1, threads=7)) == "7"
    assert output(run(program, "team_after_loss", 3, 1, threads=7)) == "7 7 0"
    assert output(run(program, "nested", threads=7)) == "7"


def test_nested_sites_stay_on_the_calling_thread(scenarios: Path) -> None:
    settings = {"OMP_MAX_ACTIVE_LEVELS": "4"}
    assert output(run(scenarios, "nested", threads=4, settings=settings)) == "4"


def test_threads_that_have_no_cpu_are_left_out(scenarios: Path) -> None:
    cpus = output(run(scenarios, "team", *LONG, cpus=2))
    for work in (MIDDLING, LONG):
        assert output(run(scenarios, "team", *work, threads=8, cpus=2, adapts=True)) == cpus
    assert output(run(scenarios, "team", *MIDDLING, threads=8, cpus=2)) == "8"


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_a_team_that_loses_time_rests_until_there_is_room(builder: Builder, tmp_path: Path) -> None:
    load = tmp_path / "loadavg"
    program = builder.program("scenarios.c", f'-DES_LOAD_FILE="{load}"', rebuilt="placement.c")

    def teams(*words: str | int, **settings: str) -> str:
        return output(run(program, *words, threads=2, settings=settings, adapts=True))

    for running, team in ((1, "2"), (9999, "1")):
        load.write_text(f"0.10 0.20 0.30 {running}/12345 678\n")
        assert teams("team", *MIDDLING) == team
        assert teams("team_after_loss", *MIDDLING, 1) == f"1 1 {team}"
    assert teams("team_after_loss", *LONG) == "2 2 0"
    assert teams("team_after_loss", *MIDDLING, ESHARP_PROFILE=str(tmp_path / "p.json")) == "1 1 0"


@pytest.mark.parametrize("threads", [1, 3])
def test_workers_share_the_rounding_mode_and_exception_flags(scenarios: Path, threads: int) -> None:
    assert output(run(scenarios, "float_state", threads=threads)) == "1 0 1023"
