"""Compiles CUDA C++ with NVRTC, which needs no toolkit and no GPU."""

from __future__ import annotations

import ctypes
import importlib.util
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from esharp.errors import EsharpError
from esharp.report import KernelUsage
from esharp.toolchain.cache import cached_folder, digest
from esharp.toolchain.compiler import CommandFailed
from esharp.toolchain.runtime import RUNTIME_SOURCES

_HEADERS = (
    "device/esharp_kernels.cuh",
    "device/esharp_complex.cuh",
    "device/esharp_context.h",
    "esharp_numbers.h",
)
_USAGE = re.compile(
    r"Function properties for (\w+)\s.*?(\d+) bytes stack frame, (\d+) bytes spill stores"
    r"[^\n]*\n[^\n]*Used (\d+) registers"
)


@dataclass(frozen=True)
class Image:
    arch: str
    cubin: bytes
    ptx: bytes
    usage: tuple[KernelUsage, ...]


def kernel_headers() -> dict[str, bytes]:
    """What kernels.cu includes."""
    return {Path(each).name: (RUNTIME_SOURCES / each).read_bytes() for each in _HEADERS}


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
        # NVRTC opens this by name, and the wheel's folder is on no search path.
        for builtins in folder.glob("libnvrtc-builtins.so.*"):
            ctypes.CDLL(str(builtins))
        return ctypes.CDLL(str(folder / "libnvrtc.so.12"))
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
    headers = kernel_headers()
    flags = [f"--gpu-architecture={arch}", "--ptxas-options=-v", "--device-int128", "-w", *options]
    if nvrtc_version() >= (12, 9):
        flags.append("--no-cache")  # or it would open the GPU, to reach the driver's cache

    def fill(folder: Path) -> None:
        image = _compile(source.encode("latin-1"), headers, arch, flags)
        (folder / "cubin").write_bytes(image.cubin)
        (folder / "ptx").write_bytes(image.ptx)
        (folder / "usage").write_text(json.dumps([asdict(each) for each in image.usage]))

    entry = cached_folder(
        "kernels", digest(nvrtc_version(), source, headers, flags), fill, keep=500
    )
    usage = tuple(KernelUsage(**each) for each in json.loads((entry / "usage").read_text()))
    return Image(arch, (entry / "cubin").read_bytes(), (entry / "ptx").read_bytes(), usage)


def _compile(source: bytes, headers: dict[str, bytes], arch: str, flags: Sequence[str]) -> Image:
    library, program = _library(), ctypes.c_void_p()

    def strings(items: Sequence[bytes]) -> ctypes.Array[ctypes.c_char_p]:
        return (ctypes.c_char_p * len(items))(*items)

    def result(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(library, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(library, f"nvrtcGet{what}")(program, buffer)
        return buffer.raw

    names, texts = strings([each.encode() for each in headers]), strings(list(headers.values()))
    library.nvrtcCreateProgram(
        ctypes.byref(program), source, b"kernels.cu", len(headers), texts, names
    )
    try:
        status = library.nvrtcCompileProgram(
            program, len(flags), strings([f.encode() for f in flags])
        )
        log = result("ProgramLog").rstrip(b"\0").decode("latin-1")
        if status != 0:
            raise CommandFailed(log or f"NVRTC error {status}")
        usage = tuple(
            KernelUsage(name, arch, int(registers), int(spilled), int(stack))
            for name, stack, spilled, registers in _USAGE.findall(log)
        )
        return Image(arch, result("CUBIN"), result("PTX").rstrip(b"\0"), usage)
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(program))
