"""Runs NVRTC once, as a script. It can crash on valid code, and esharp must outlive that.

Standard input is a JSON object with `folder`, `source`, `headers` and `flags`. This writes `cubin`
and `ptx` in the working directory, and the log on standard output.
"""

from __future__ import annotations

import ctypes
import json
import sys
from collections.abc import Iterable
from pathlib import Path


def open_nvrtc(folder: Path) -> ctypes.CDLL:
    # NVRTC opens this by name, and the wheel's folder is on no search path.
    for builtins in folder.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(folder / "libnvrtc.so.12"))


def _strings(items: Iterable[str]) -> ctypes.Array[ctypes.c_char_p]:
    encoded = [each.encode("latin-1") for each in items]
    return (ctypes.c_char_p * len(encoded))(*encoded)


def main() -> int:
    job = json.load(sys.stdin)
    library, program = open_nvrtc(Path(job["folder"])), ctypes.c_void_p()

    def result(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(library, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(library, f"nvrtcGet{what}")(program, buffer)
        return buffer.raw

    source, headers, flags = job["source"].encode("latin-1"), job["headers"], job["flags"]
    texts, names = _strings(headers.values()), _strings(headers)
    library.nvrtcCreateProgram(
        ctypes.byref(program), source, b"kernels.cu", len(headers), texts, names
    )
    status = library.nvrtcCompileProgram(program, len(flags), _strings(flags))
    sys.stdout.buffer.write(result("ProgramLog").rstrip(b"\0"))
    if status == 0:
        Path("cubin").write_bytes(result("CUBIN"))
        Path("ptx").write_bytes(result("PTX").rstrip(b"\0"))
    return int(status)


if __name__ == "__main__":
    sys.exit(main())
