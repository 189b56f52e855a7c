"""A slice of the campaign that docs/fuzzing.md describes."""

import subprocess
from pathlib import Path

import pytest
from fuzz.builds import BUILDS
from fuzz.campaign import Campaign
from fuzz.generator import FIRST_FUSION_SEED

from esharp.toolchain.compiler import find_compiler


def assert_agrees(name: str, seeds: range, folder: Path) -> None:
    campaign = Campaign([BUILDS[name]], folder, shrink_each_kind=0)
    campaign.check(seeds)
    assert campaign.has_passed, campaign.summary()
    assert len(campaign.set_aside) <= len(seeds) // 10, campaign.summary()


@pytest.mark.parametrize(
    ("name", "seeds"),
    [
        ("simd", range(20)),
        ("threads", range(40, 52)),
        ("serial", range(60, 72)),
        ("fast", range(81, 105, 3)),
        ("repeatable", range(127, 145, 3)),
        ("cuda", range(200, 208)),
    ],
)
def test_agrees_with_gfortran(name: str, seeds: range, tmp_path: Path) -> None:
    assert_agrees(name, seeds, tmp_path)


def test_runs_that_fuse_agree_with_gfortran(tmp_path: Path) -> None:
    assert_agrees("simd", range(FIRST_FUSION_SEED, FIRST_FUSION_SEED + 10), tmp_path)


def test_strict_kernels_fuse_no_complex_product(tmp_path: Path) -> None:
    assert_agrees("simd", range(1415, 1416), tmp_path)


def test_a_kernel_that_crashes_nvrtc(tmp_path: Path) -> None:
    assert_agrees("cuda", range(1297, 1298), tmp_path)


def test_address_sanitizer_finds_nothing(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "empty.f90").write_text("end\n")
    command = [find_compiler().path, "-fsanitize=address", "empty.f90", "-o", "empty"]
    for step in (command, [tmp_path / "empty"]):
        if subprocess.run(step, cwd=tmp_path, capture_output=True, check=False).returncode:
            pytest.skip("AddressSanitizer does not work with this compiler on this machine")
    monkeypatch.setenv("ESHARP_EXTRA_FLAGS", "-fsanitize=address")
    assert_agrees("simd", range(160, 167), tmp_path)
