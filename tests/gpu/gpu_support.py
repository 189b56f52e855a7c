"""Builds for --target cuda, and runs on this machine's GPU or else on the stand-in.

    run = agree_on_gpu(SOURCE, tmp_path)
    assert run.tier("a = b + c") == "cuda" and run.to_host == 0

Settings such as `memory` are the stand-in's own, so a run that has any always uses it.
"""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import stand_in_driver
from support import (
    SECONDS,
    Built,
    Place,
    Run,
    Source,
    assert_close,
    assert_same,
    build,
    gfortran_output,
)

from esharp.toolchain.gpus import local_gpus


def archs() -> tuple[str, ...]:
    return () if local_gpus() else ("sm_90",)


def gpu_environment(device: str = "cuda", **settings: Any) -> dict[str, str]:
    stand_in = stand_in_driver.environment(**settings) if settings or not local_gpus() else {}
    return {"ESHARP_POISON": "1", **stand_in, "ESHARP_DEVICE": device}


def no_gpu_environment() -> dict[str, str]:
    """No driver, or on a machine that has one, no device."""
    return {"CUDA_VISIBLE_DEVICES": ""}


@dataclass(frozen=True)
class GpuRun(Run):
    status: int
    errors: str

    @property
    def to_device(self) -> int:
        return sum(entry["bytes_to_device"] for entry in self.profile.values())

    @property
    def to_host(self) -> int:
        return sum(entry["bytes_to_host"] for entry in self.profile.values())

    @property
    def between_places(self) -> int:
        return sum(entry["bytes_between_places"] for entry in self.profile.values())

    def entry(self, place: Place) -> dict[str, Any]:
        return self.profile[self.built.line(place)]


def build_for_gpu(source: Source, folder: Path, **options: Any) -> Built:
    return build(source, folder, **{"target": "cuda", "gpu_archs": archs(), **options})


def run_with(
    built: Built, variables: dict[str, str], *, profiles: bool = True, prefix: Sequence[str] = ()
) -> GpuRun:
    profile = built.executable.with_name("profile.json")
    profile.unlink(missing_ok=True)
    done = subprocess.run(
        [*prefix, built.executable],
        cwd=profile.parent,
        env={**os.environ, **variables, "ESHARP_PROFILE": str(profile) if profiles else ""},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="latin-1",
        timeout=SECONDS * (10 if prefix else 1),  # a simulator is slow
        check=False,
    )
    entries = json.loads(profile.read_text())["sites"] if profile.exists() else []
    by_line = {entry["line"]: entry for entry in reversed(entries)}
    return GpuRun(built, done.stdout, by_line, done.returncode, done.stderr)


def on_gpu(built: Built, device: str = "cuda", **settings: Any) -> GpuRun:
    run = run_with(built, gpu_environment(device, **settings))
    assert run.status == 0, run.errors
    return run


def on_places(built: Built, places: int = 1, limit: int | str = "", **settings: Any) -> GpuRun:
    """With `limit` bytes on each. A machine that has too few GPUs uses some of them twice."""
    gpus = 0 if settings else len(local_gpus())
    variables = gpu_environment(**({} if gpus else {"devices": places, **settings}))
    numbers = ",".join(str(each % (gpus or places)) for each in range(places))
    run = run_with(
        built, variables | {"ESHARP_DEVICES": numbers, "ESHARP_DEVICE_MEMORY": str(limit)}
    )
    assert run.status == 0, run.errors
    return run


def assert_same_on_two_places(run: GpuRun) -> GpuRun:
    """Gives the run on two, in which each site must run where it did on one."""
    shared = on_places(run.built, 2)
    assert_same(shared.output, run.output, "the run on two devices")
    assert all(shared.tier(line) == run.tier(line) for line in run.profile)
    return shared


def assert_promises_kept(run: GpuRun, device: str = "cuda") -> None:
    """Each site that ran, and that `explain` gives to the GPU, ran there."""
    sites = {site.line: site for site in reversed(run.built.sites)}
    promised = {
        line: entry["ran_on"] for line, entry in run.profile.items() if getattr(sites[line], device)
    }
    # A DO loop runs as written if a test before it fails.
    promised = {x: on for x, on in promised.items() if (sites[x].kind, on) != ("do", "serial")}
    assert promised and set(promised.values()) == {device}, promised


def agree_on_gpu(
    source: Source, folder: Path, *, fp: str = "strict", expected: str | None = None, **options: Any
) -> GpuRun:
    """Asserts gfortran's output on one GPU and on two, with stale copies poisoned, and on none."""
    built = build_for_gpu(source, folder, fp=fp, **options)
    run, without = on_gpu(built), run_with(built, no_gpu_environment())
    assert run.output and without.status == 0 and "cuda" not in without.tiers, without.errors
    for each in (run, without):
        compare = assert_same if fp == "strict" or expected else assert_close
        compare(each.output, expected or gfortran_output(source))
    assert_same_on_two_places(run)
    return run
