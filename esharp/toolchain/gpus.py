"""Asks NVIDIA's driver what GPUs there are, and settles which ones a build is for."""

from __future__ import annotations

import ctypes
from dataclasses import replace
from functools import cache
from typing import cast

from esharp.errors import EsharpError
from esharp.options import Options, Target
from esharp.records import frozen
from esharp.toolchain.nvrtc import library_folder, supported_archs

# With no GPU in sight: machine code for each generation from the V100 to the H100, since a driver
# that is older than NVRTC refuses PTX. That for sm_80 also runs on sm_86 and sm_89.
DEFAULT_ARCHS = ("sm_70", "sm_80", "sm_90")
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # from cuda.h


@frozen
class Gpu:
    name: str
    arch: str


def capability(arch: str) -> int:
    return int(arch.removeprefix("sm_"))


@cache
def driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


@cache
def local_gpus() -> tuple[Gpu, ...]:
    library, count = driver(), ctypes.c_int()
    if library is None or library.cuInit(0) or library.cuDeviceGetCount(ctypes.byref(count)):
        return ()
    found = []
    for ordinal in range(count.value):
        device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
        name = ctypes.create_string_buffer(200)
        library.cuDeviceGet(ctypes.byref(device), ordinal)
        library.cuDeviceGetName(name, len(name), device)
        library.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
        library.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
        found.append(Gpu(name.value.decode("latin-1"), f"sm_{major.value}{minor.value}"))
    return tuple(found)


def check_distribution(options: Options) -> None:
    if options.distribute and options.target == "serial":
        raise EsharpError(
            "--distribute cannot go with --target serial, which has nothing to spread"
        )


def with_settled_target(options: Options) -> Options:
    """With `auto` made `cuda` or `cpu`, and for `cuda` the architectures listed, oldest first."""
    target = options.target
    check_distribution(options)
    if options.gpu_archs and target != "auto" and "cuda" not in options.devices:
        raise EsharpError(f"--gpu-arch has no meaning for --target {target}")
    if target == "auto" and options.kernels:
        kinds = {each.device for each in options.kernels} | (
            {"cuda"} if options.gpu_archs else set()
        )
        target = cast("Target", ",".join(sorted(kinds)))
        options = replace(options, target=target)
    if target == "auto":
        # What a cluster's login node has says nothing of the nodes that run the program.
        has_gpu = not options.distribute and library_folder() and driver()
        target = "cuda" if options.gpu_archs or has_gpu else "cpu"
    if target != "cuda" and "cuda" not in options.devices:
        return replace(options, target=target)
    known = supported_archs()
    for each in options.gpu_archs:
        if each not in known:
            raise EsharpError(f"unknown --gpu-arch {each!r}. NVRTC knows {', '.join(known)}")
    archs = options.gpu_archs or _nearest_local_archs(known) or DEFAULT_ARCHS
    return replace(options, target=target, gpu_archs=tuple(sorted(set(archs), key=capability)))


def _nearest_local_archs(known: list[str]) -> list[str]:
    """A GPU that is newer than NVRTC can compile the PTX of an older one."""
    fitting = ([a for a in known if capability(a) <= capability(gpu.arch)] for gpu in local_gpus())
    return [max(each, key=capability) for each in fitting if each]
