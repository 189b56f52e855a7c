"""The malloc that the runtime gives to ALLOCATE and to gfortran's temporaries."""

import platform
import resource
from pathlib import Path

import pytest
from runtime_programs import Builder, output, run

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")

LARGE = 256 << 10


@pytest.fixture
def allocator(builder: Builder) -> Path:
    return builder.program("allocator.c")


def test_huge_requests_fail_and_later_ones_succeed(allocator: Path) -> None:
    assert output(run(allocator, "refuses", 3_000_001)) == ""


@pytest.mark.parametrize("size", [LARGE, 3_000_001])
def test_first_large_arrays_start_on_cache_lines(allocator: Path, size: int) -> None:
    assert output(run(allocator, "aligns", size)) == ""


@pytest.mark.parametrize("size", [20_000, 165_000, LARGE, (1 << 20) - 100, 3_000_001])
def test_arrays_that_a_loop_frees_together_keep_their_pages(allocator: Path, size: int) -> None:
    assert output(run(allocator, "reuses", size)) == ""


def test_the_users_limit_on_free_pages_holds(allocator: Path) -> None:
    settings = {"MALLOC_TRIM_THRESHOLD_": "100000"}
    assert output(run(allocator, "gives_back", 60_000, settings=settings)) == ""


def test_workers_give_way_to_an_array(allocator: Path) -> None:
    limits = {resource.RLIMIT_STACK: 64 << 20, resource.RLIMIT_AS: 1024 << 20}
    assert output(run(allocator, "makes_room", 950 << 20, threads=4, limits=limits)) == ""
