"""Memory, failure and array descriptors."""

from pathlib import Path

import pytest
from runtime_programs import output, run


@pytest.mark.parametrize("size", [-8, 0, 1, 1000, 5_000_000])
def test_memory_is_aligned_for_any_vector(scenarios: Path, size: int) -> None:
    assert output(run(scenarios, "allocate", size)) == "0"


def test_lack_of_memory_names_the_site(scenarios: Path) -> None:
    done = run(scenarios, "allocate", 2**62)
    assert done.returncode == 2
    assert done.stderr == f"second.f90:20: error: cannot allocate {2**62} bytes\n"


@pytest.mark.parametrize("threads", [1, 7])
def test_failure_is_reported_once_and_keeps_earlier_output(scenarios: Path, threads: int) -> None:
    done = run(scenarios, "fail_everywhere", threads=threads)
    assert (done.returncode, done.stdout) == (2, "before\n")
    assert done.stderr == "third.f90:30: error: no good\n"


def test_overlap(host: Path) -> None:
    assert output(run(host, "overlap")).split() == ["T" * 8, "F" * 8]


def test_describe(host: Path) -> None:
    assert output(run(host, "describe")).splitlines() == ["40 7 3 4 -8 24", "4 4 8", "0"]


def test_running_sum(host: Path) -> None:
    assert output(run(host, "running_sum")) == f"3 3 {2**40 + 3} {2**40 + 4} 9"
