"""Builds for --target opencl, and runs on this machine's first OpenCL device, which may be PoCL.

    run = agree_on_opencl(SOURCE, tmp_path)
    assert run.tier("a = b + c") == "opencl"

`pretending` puts opencl_shim.c between a program and the driver, for devices that we do not have.
"""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest
from gpu_support import GpuRun, run_with
from support import Built, Source, assert_close, assert_same, build, gfortran_output

from esharp.toolchain.cache import cache_root, cached_folder, digest_files
from esharp.toolchain.compiler import find_compiler
from esharp.toolchain.opencl import opencl_devices, opencl_driver
from esharp.toolchain.runtime import DEVICE_SOURCES, HEADERS, RUNTIME_SOURCES

INCLUDES = [f"-I{each}" for each in (DEVICE_SOURCES, HEADERS, RUNTIME_SOURCES)]


def need_a_device() -> None:
    if not opencl_devices():
        pytest.skip("there is no OpenCL device; install PoCL")


def is_pocl() -> bool:
    return opencl_devices()[0].name.startswith(("pthread", "cpu"))


def opencl_environment(devices: int = 1) -> dict[str, str]:
    """PoCL can make two devices. A machine with one GPU has it opened twice."""
    need_a_device()
    numbers = range(devices) if is_pocl() else [0] * devices
    return {
        "ESHARP_DEVICE": "opencl",
        "ESHARP_DEVICES": ",".join(map(str, numbers)),
        "ESHARP_DEVICE_BLAS": "off",  # CLBlast takes seconds to build its kernels
        "ESHARP_POISON": "1",
        "POCL_DEVICES": " ".join(["pthread"] * devices),
        "POCL_CACHE_DIR": str(cache_root() / "pocl"),
    }


def quick_to_build() -> dict[str, str]:
    """PoCL then compiles only the kernels that run, each once, and links them with a faster ld."""

    def fill(folder: Path) -> None:
        if gold := shutil.which("ld.gold"):
            (folder / "ld").symlink_to(gold)

    return {
        "ESHARP_CACHE_DIR": os.devnull,
        "POCL_WORK_GROUP_SPECIALIZATION": "0",
        "POCL_WORK_GROUP_METHOD": "loops",
        "POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable",
        "COMPILER_PATH": str(cached_folder("shim", "linker", fill, keep=4)),
    }


def build_for_opencl(source: Source, folder: Path, **options: Any) -> Built:
    return build(source, folder, **{"target": "opencl", **options})


def on_opencl(built: Built, devices: int = 1, **variables: str) -> GpuRun:
    run = run_with(built, opencl_environment(devices) | variables)
    assert run.status == 0, run.errors
    return run


def agree_on_opencl(
    source: Source, folder: Path, *, fp: str = "strict", expected: str | None = None, **options: Any
) -> GpuRun:
    """Asserts gfortran's output on one device, and the same bytes on two. Gives the second run."""
    built = build_for_opencl(source, folder, fp=fp, **options)
    one, two = (on_opencl(built, devices, **quick_to_build()) for devices in (1, 2))
    compare = assert_same if fp == "strict" or expected else assert_close
    compare(one.output, expected or gfortran_output(source))
    assert_same(two.output, one.output, "two devices")
    assert one.output and not one.errors + two.errors, one.errors + two.errors
    return two


def under_oclgrind(built: Built) -> GpuRun:
    """It checks each access, each barrier and each call, and must have nothing to say."""
    if not shutil.which("oclgrind"):
        pytest.skip("Oclgrind is not installed")
    variables = {"ESHARP_DEVICE": "opencl", "ESHARP_POISON": "1"}
    run = run_with(built, variables, prefix=["oclgrind", "--data-races", "--check-api"])
    said = [x for x in run.errors.splitlines() if not x.endswith("it has no shared virtual memory")]
    assert run.status == 0 and not said and "opencl" in run.tiers, run.errors
    return run


@functools.cache
def _shim_folder() -> Path:
    source = Path(__file__).with_name("opencl_shim.c")

    def fill(folder: Path) -> None:
        flags = ["-shared", "-fPIC", *INCLUDES, source, "-ldl"]
        subprocess.run([find_compiler().path, *flags, "-o", folder / "libOpenCL.so.1"], check=True)

    return cached_folder("shim", digest_files([source, DEVICE_SOURCES / "opencl.h"]), fill, keep=4)


def pretending(**settings: object) -> dict[str, str]:
    """The variables for `answers`, `fail` and `log`, which opencl_shim.c describes."""
    need_a_device()
    assert opencl_driver()
    real = re.search(r"/\S*/libOpenCL\.so\S*", Path("/proc/self/maps").read_text())
    assert real
    folders = [str(_shim_folder()), os.environ.get("LD_LIBRARY_PATH")]
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders)),
        "SHIM_DRIVER": real[0],
        **{f"SHIM_{name.upper()}": str(value) for name, value in settings.items()},
    }
