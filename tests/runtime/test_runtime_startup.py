"""What the runtime takes from its surroundings: settings, CPUs and stacks."""

import os
import resource
import signal
from pathlib import Path

import pytest
from runtime_programs import Builder, output, run

TEAM = ("team", 10**5, 10**9)
MEGABYTE = 1 << 20
CPUS = min(2, len(os.sched_getaffinity(0)))
OWN_CGROUPS = ('-DES_CGROUP_LIST="list"', '-DES_CGROUP_ROOT="root"')


@pytest.mark.parametrize(
    ("settings", "team"),
    [
        ({"ESHARP_NUM_THREADS": "5", "OMP_NUM_THREADS": "3"}, "5"),
        ({"ESHARP_NUM_THREADS": " 4 "}, "4"),
        ({"ESHARP_NUM_THREADS": "", "OMP_NUM_THREADS": "3"}, "3"),
        ({"OMP_NUM_THREADS": "6,2"}, "6"),
        ({}, "1"),
    ],
)
def test_thread_count(scenarios: Path, settings: dict[str, str], team: str) -> None:
    assert output(run(scenarios, *TEAM, settings=settings, cpus=1)) == team


def test_most_threads(scenarios: Path) -> None:
    assert output(run(scenarios, *TEAM, threads=1024)) == "1024"


@pytest.mark.parametrize("value", ["0", "-2", "1025", "two", "2.5", "3x", "4,2", " ", "9" * 30])
def test_bad_thread_count_stops_the_program(scenarios: Path, value: str) -> None:
    done = run(scenarios, *TEAM, threads=value)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"ESHARP_NUM_THREADS must be a whole number from 1 to 1024, not '{value}'" in done.stderr


@pytest.mark.parametrize(
    ("files", "team"),
    [
        ({}, CPUS),
        ({"list": "0::/a/b\n", "root/a/b/cpu.max": "max 100000\n"}, CPUS),
        ({"list": "0::/a/b\n", "root/a/b/cpu.max": "150000 100000\n"}, CPUS),
        ({"list": "0::/a/b\n", "root/a/cpu.max": "50000 100000\n"}, 1),
        ({"list": "nonsense\n0::/elsewhere\n", "root/cpu.max": "100000 100000\n"}, 1),
        (
            {
                "list": "5:cpuset:/\n4:cpuacct,cpu:/a\n",
                "root/cpu/a/cpu.cfs_quota_us": "100000\n",
                "root/cpu/a/cpu.cfs_period_us": "100000\n",
            },
            1,
        ),
    ],
)
def test_cgroup_quota(builder: Builder, tmp_path: Path, files: dict[str, str], team: int) -> None:
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    program = builder.program("scenarios.c", *OWN_CGROUPS, rebuilt="cpus.c")
    assert output(run(program, *TEAM, cpus=2, cwd=tmp_path)) == str(team)


def stack_limit(soft: int) -> dict[int, int]:
    if resource.getrlimit(resource.RLIMIT_STACK)[1] != resource.RLIM_INFINITY:
        pytest.skip("the stack has a hard limit")
    return {resource.RLIMIT_STACK: soft, resource.RLIMIT_CORE: 0}


@pytest.mark.parametrize("limit", [41 * MEGABYTE, resource.RLIM_INFINITY])
def test_workers_have_the_stack_of_the_main_thread(scenarios: Path, limit: int) -> None:
    assert output(run(scenarios, "stack", 40, threads=3, limits=stack_limit(limit))) == "3"


def test_many_unlimited_stacks_fit(scenarios: Path) -> None:
    limits = stack_limit(resource.RLIM_INFINITY)
    assert output(run(scenarios, *TEAM, threads=128, limits=limits)) == "128"
    limits[resource.RLIMIT_AS] = 4096 * MEGABYTE
    assert 100 < int(output(run(scenarios, *TEAM, threads=128, limits=limits))) <= 128


def test_small_openmp_stacks_are_overruled(scenarios: Path) -> None:
    limits, settings = stack_limit(8 * MEGABYTE), {"OMP_STACKSIZE": "1M"}
    assert output(run(scenarios, "stack", 7, threads=3, limits=limits, settings=settings)) == "3 1M"


def test_extra_stack_reaches_every_thread(builder: Builder, scenarios: Path) -> None:
    limits = stack_limit(8 * MEGABYTE)
    assert run(scenarios, "stack", 30, threads=3, limits=limits).returncode == -signal.SIGSEGV
    program = builder.program("scenarios.c", f"-DEXTRA_STACK={24 * MEGABYTE}")
    assert output(run(program, "stack", 30, threads=3, limits=limits)) == "3"
