"""Kernels give gfortran's bits where the standard does not, and in every rounding mode."""

from pathlib import Path

import pytest
from runtime.runtime_programs import skip_unless_cpu_runs
from support import agree, gfortran_output

EDGES = Path(__file__).with_name("number_edges.f90")


@pytest.mark.parametrize("march", ["native", "x86-64-v3", "x86-64"])
def test_conversions_counters_and_rounding_modes(march, tmp_path, monkeypatch):
    skip_unless_cpu_runs(f"-march={march}")
    monkeypatch.setenv("ESHARP_MARCH", march)
    run = agree(EDGES, tmp_path, fp="fast", always_parallel=True, expected=gfortran_output(EDGES))
    assert run.tiers == {"simd"}


def test_doubles_at_any_word(tmp_path):
    source = EDGES.with_name("misaligned.f90")
    run = agree(source, tmp_path, fp="fast", expected=gfortran_output(source))
    assert run.tiers == {"simd"}
