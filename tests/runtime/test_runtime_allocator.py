"""The malloc and calloc that the runtime gives to ALLOCATE and to gfortran's temporaries."""

import platform
from pathlib import Path

import pytest
from runtime_programs import Builder, output, run

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")

LARGE = 256 << 10


@pytest.fixture
def allocator(builder: Builder) -> Path:
    return builder.program("allocator.c")


@pytest.mark.parametrize("size", [1, 1000, LARGE - 1, LARGE, LARGE + 1, 3_000_001, 40_000_003])
def test_calloc_zeroes_reused_memory_and_no_more(allocator: Path, size: int) -> None:
    # glibc then fills each block that it hands out, so even a fresh mapping is dirty.
    for settings in ({}, {"MALLOC_PERTURB_": "90"}):
        assert output(run(allocator, "zeroes", size, settings=settings)) == ""


def test_huge_requests_fail_and_later_ones_succeed(allocator: Path) -> None:
    assert output(run(allocator, "refuses", 3_000_001)) == ""


@pytest.mark.parametrize("size", [LARGE, 3_000_001])
def test_first_large_arrays_start_on_cache_lines(allocator: Path, size: int) -> None:
    assert output(run(allocator, "aligns", size)) == ""
