"""Each trap is a small program that a wrong parallelisation fails. Its output is exact.

Under --always-parallel, a line that ends in `! simd`, `! threads` or `! serial` must run on that
tier. An inlined statement, or one inside a construct, has no line of its own in the profile.
"""

import platform
from pathlib import Path

import pytest
from support import (
    STRICT,
    agree,
    assert_ran,
    assert_same,
    gfortran_output,
    marked_tiers,
    text_of,
    translated,
)

FOLDER = Path(__file__).parent / "traps"
THREADS = (1, 3, 8)
# The flags in /proc/cpuinfo that code for each CPU needs.
OTHER_CPUS = {"haswell": {"avx2", "fma", "bmi2", "movbe"}, "x86-64": {"sse2"}}
# Every other site is on the simd tier.
SLOWER_LINES = {
    "characters": dict.fromkeys((23, 32, 35, 38), "threads"),
    "derived_types": dict.fromkeys((61, 63), "threads"),
    "fusion": dict.fromkeys((117, 121), "serial"),
    "side_effects": {63: "serial"},
}
# Marked lines that the threads tier cannot run.
NOT_ON_THREADS = {"inlined_functions": {52, 80}, "side_effects": {63}}

each_trap = pytest.mark.parametrize("trap", sorted(FOLDER.glob("*.f95")), ids=lambda p: p.stem)


def expected(trap: Path) -> str:
    """gfortran's output, or the standard's where gfortran is wrong."""
    stated = trap.with_suffix(".expected")
    return text_of(stated) if stated.exists() else gfortran_output(trap)


@each_trap
def test_with_the_cost_model(trap, tmp_path):
    run = agree(trap, tmp_path, fp="fast", threads=THREADS, expected=expected(trap))
    assert run.built.sites


@each_trap
def test_always_parallel(trap, tmp_path):
    run = agree(
        trap, tmp_path, fp="fast", threads=THREADS, expected=expected(trap), always_parallel=True
    )
    sites = run.built.statements
    slower = {site.line: site.cpu for site in sites if site.cpu != "simd"}
    assert slower == SLOWER_LINES.get(trap.stem, {})
    assert_ran(run, marked_tiers(trap))


@each_trap
def test_on_the_threads_tier(trap, tmp_path):
    options = {"always_parallel": True, "best_tier": "threads", "loops": "off"}
    run = agree(trap, tmp_path, threads=THREADS, expected=expected(trap), **options)
    lines = marked_tiers(trap).keys() - NOT_ON_THREADS.get(trap.stem, set())
    assert_ran(run, dict.fromkeys(lines, "threads"))


@each_trap
def test_serial_text_is_standard_and_needs_no_runtime(trap):
    serial = translated(trap, target="serial").serial
    assert_same(gfortran_output(serial, (*STRICT, "-std=f2008")), expected(trap), "serial.f90")


@pytest.mark.parametrize("cpu", OTHER_CPUS)
@pytest.mark.parametrize("name", ["divergence", "integer_semantics", "mixed_kinds", "reductions"])
def test_narrower_vectors(name, cpu, tmp_path, monkeypatch):
    needs = OTHER_CPUS[cpu]
    if platform.machine() != "x86_64" or needs - set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip(f"this CPU cannot run code for {cpu}")
    trap = FOLDER / f"{name}.f95"
    monkeypatch.setenv("ESHARP_MARCH", cpu)
    options = {"fp": "fast", "always_parallel": True, "loops": "off"}
    run = agree(trap, tmp_path, threads=THREADS, expected=expected(trap), **options)
    assert_ran(run, marked_tiers(trap))
