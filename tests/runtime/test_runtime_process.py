"""The team leaves the process around it as it was: forks, signals, exits, and the user's OpenMP."""

import os
from pathlib import Path

import pytest
from runtime_programs import PROGRAMS, Builder, gfortran, output, run

COUNTED_THREADS = "-Wl,--wrap=pthread_create"
CPUS = min(2, len(os.sched_getaffinity(0)))
SPINNING = {"OMP_WAIT_POLICY": ""}


@pytest.fixture
def process(builder: Builder) -> Path:
    return builder.program("process.c", COUNTED_THREADS, "-fno-openmp", "-pthread", "-ldl")


@pytest.mark.parametrize(
    "scenario",
    ["refused", "signals", "faults", "caller_exits", "exit_beside_site", "last_thread_ends"],
)
def test_scenario(process: Path, scenario: str) -> None:
    assert output(run(process, scenario, threads=5)) == "ok"


@pytest.mark.skipif(CPUS < 2, reason="needs two CPUs")
@pytest.mark.parametrize("settings", [{}, SPINNING])
@pytest.mark.parametrize("scenario", ["forks", "callers"])
def test_races(process: Path, scenario: str, settings: dict[str, str]) -> None:
    assert output(run(process, scenario, threads=2, settings=settings)) == "ok"


def test_idle_workers_end_and_start_again(process: Path) -> None:
    assert output(run(process, "idle", threads=40)) == "ok"


def test_openmp_that_is_opened_later_is_seen(process: Path, tmp_path: Path) -> None:
    gfortran(tmp_path, "-fopenmp", "-fPIC", "-shared", PROGRAMS / "in_region.c", "-o", "user.so")
    assert output(run(process, "opened_openmp", tmp_path / "user.so", threads=3)) == "ok"


@pytest.mark.parametrize("flags", [(), ("-static",)])
@pytest.mark.parametrize("settings", [{}, {"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "threads"}])
def test_openmp_threads_keep_their_values_and_cpus(
    builder: Builder, flags: tuple[str, ...], settings: dict[str, str]
) -> None:
    program = builder.program("process.c", COUNTED_THREADS, *flags)
    assert output(run(program, "linked_openmp", CPUS, settings=settings, cpus=CPUS)) == "ok"
