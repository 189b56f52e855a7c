"""Puts kernels.cl into an executable, and asks OpenCL's drivers what devices there are.

Nothing is compiled here: the driver builds the kernels when the program first needs them.
"""

from __future__ import annotations

import ctypes
import re
from functools import cache

from esharp.records import frozen
from esharp.toolchain.runtime import device_headers

PRELUDE = "esharp_kernels.clh"
_INCLUDE = re.compile(rb'^#include "(esharp_\w+\.\w+)"$', re.MULTILINE)
# From CL/cl.h.
_TYPE, _NAME, _MEMORY, _FLOATS, _DOUBLES, _SVM = 0x1000, 0x102B, 0x101F, 0x101B, 0x1032, 0x1053
_CPU, _GPU, _ACCELERATOR = 2, 4, 8
_IEEE, _DIVIDES_EXACTLY = 7, 128  # the first is subnormal numbers, infinities and usual rounding


def with_headers(text: bytes, name: str = "kernels.cl") -> bytes:
    """One text for the driver, whose messages then name the lines of each file."""
    headers = device_headers(PRELUDE)

    def included(found: re.Match[bytes]) -> bytes:
        header, next_line = found[1].decode(), text.count(b"\n", 0, found.end()) + 2
        return with_headers(headers[header], header) + f'#line {next_line} "{name}"'.encode()

    return f'#line 1 "{name}"\n'.encode() + _INCLUDE.sub(included, text)


@frozen
class OpenClDevice:
    name: str
    is_cpu: bool
    memory: int  # in bytes
    has_doubles: bool
    has_exact_floats: bool
    has_shared_memory: bool


@cache
def opencl_driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libOpenCL.so.1")
    except OSError:
        return None


@cache
def opencl_devices() -> tuple[OpenClDevice, ...]:
    """As runtime/places/opencl_driver.c numbers them."""
    library, count = opencl_driver(), ctypes.c_uint()
    platforms, ids = (ctypes.c_void_p * 32)(), (ctypes.c_void_p * 256)()
    if library is None or library.clGetPlatformIDs(len(platforms), platforms, ctypes.byref(count)):
        return ()
    found, types = [], ctypes.c_uint64(_CPU | _GPU | _ACCELERATOR)
    for platform in map(ctypes.c_void_p, platforms[: count.value]):
        if library.clGetDeviceIDs(platform, types, len(ids), ids, ctypes.byref(count)) == 0:
            found += [_described(library, ctypes.c_void_p(each)) for each in ids[: count.value]]
    return tuple(sorted(found, key=lambda each: each.is_cpu))


def _described(library: ctypes.CDLL, device: ctypes.c_void_p) -> OpenClDevice:
    def answer(question: int) -> bytes:
        room = ctypes.create_string_buffer(1024)
        library.clGetDeviceInfo(device, question, ctypes.c_size_t(len(room)), room, None)
        return room.raw

    def number(question: int) -> int:
        return int.from_bytes(answer(question)[:8], "little")

    return OpenClDevice(
        name=answer(_NAME).partition(b"\0")[0].decode("latin-1").strip(),
        is_cpu=number(_TYPE) & (_CPU | _GPU) == _CPU,
        memory=number(_MEMORY),
        has_doubles=bool(number(_DOUBLES)),
        has_exact_floats=number(_FLOATS) & _IEEE == _IEEE
        and bool(number(_FLOATS) & _DIVIDES_EXACTLY or number(_DOUBLES)),
        has_shared_memory=bool(number(_SVM) & 1),
    )
