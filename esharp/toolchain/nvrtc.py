"""Compiles CUDA C++ with NVRTC, which needs no toolkit and no GPU."""

from __future__ import annotations

import ctypes
import importlib.util
import json
import re
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from esharp.errors import EsharpError
from esharp.records import frozen
from esharp.report import KernelUsage
from esharp.toolchain import nvrtc_child
from esharp.toolchain.cache import cached_folder, digest
from esharp.toolchain.compiler import CommandFailed
from esharp.toolchain.runtime import device_headers

PRELUDE = "esharp_kernels.cuh"
_USAGE = re.compile(
    r"Function properties for (\w+)\s.*?(\d+) bytes stack frame, (\d+) bytes spill stores"
    r"[^\n]*\n[^\n]*Used (\d+) registers"
)


@frozen
class Image:
    arch: str
    cubin: bytes
    ptx: bytes
    usage: tuple[KernelUsage, ...]


def library_folder() -> Path | None:
    try:
        found = importlib.util.find_spec("nvidia.cuda_nvrtc")
    except ModuleNotFoundError:
        return None
    folders = (Path(each, "lib") for each in (found and found.submodule_search_locations) or ())
    return next((each for each in folders if (each / "libnvrtc.so.12").exists()), None)


@cache
def _library() -> ctypes.CDLL:
    folder = library_folder()
    if folder is None:
        raise EsharpError(
            "--target cuda needs NVIDIA's NVRTC compiler. Install esharp's cuda extra, with "
            "`pip install '.[cuda]'` in its checkout, or `pip install nvidia-cuda-nvrtc-cu12`"
        )
    try:
        return nvrtc_child.open_nvrtc(folder)
    except OSError as error:
        raise EsharpError(f"cannot load NVRTC: {error}") from None


def nvrtc_version() -> tuple[int, int]:
    major, minor = ctypes.c_int(), ctypes.c_int()
    _library().nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    return major.value, minor.value


def supported_archs() -> list[str]:
    count = ctypes.c_int()
    _library().nvrtcGetNumSupportedArchs(ctypes.byref(count))
    numbers = (ctypes.c_int * count.value)()
    _library().nvrtcGetSupportedArchs(numbers)
    return [f"sm_{each}" for each in numbers]


def compile_cuda(source: str, arch: str, options: Sequence[str] = ()) -> Image:
    """Raises CommandFailed if NVRTC rejects the source."""
    headers = {name: text.decode("latin-1") for name, text in device_headers(PRELUDE).items()}
    flags = [f"--gpu-architecture={arch}", "--ptxas-options=-v", "--device-int128", "-w", *options]
    if nvrtc_version() >= (12, 9):
        flags.append("--no-cache")  # or it would open the GPU, to reach the driver's cache

    def fill(folder: Path) -> None:
        job = {
            "folder": str(library_folder()),
            "source": source,
            "headers": headers,
            "flags": flags,
        }
        done = subprocess.run(
            [sys.executable, "-I", nvrtc_child.__file__],
            input=json.dumps(job).encode(),
            cwd=folder,
            capture_output=True,
            check=False,
        )
        if done.returncode != 0:
            log = (done.stdout + done.stderr).decode("latin-1")
            raise CommandFailed(log or f"error: NVRTC ended with status {done.returncode}")
        (folder / "log").write_bytes(done.stdout)

    entry = cached_folder(
        "kernels", digest(nvrtc_version(), source, headers, flags), fill, keep=500
    )
    usage = tuple(
        KernelUsage(name, arch, int(registers), int(spilled), int(stack))
        for name, stack, spilled, registers in _USAGE.findall((entry / "log").read_text("latin-1"))
    )
    return Image(arch, (entry / "cubin").read_bytes(), (entry / "ptx").read_bytes(), usage)
