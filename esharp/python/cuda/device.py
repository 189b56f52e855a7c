"""A program's kernels in a CUDA context, and the small values that they read from its memory."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import Any

import pycuda.driver as cuda

from esharp.errors import EsharpError

# These, and the context that `launch` packs, follow runtime/places/esharp_context.h and shape.c.
_BLOCK, _WARP, _SCRATCH_BYTES = 256, 32, 256 << 20
_MOST_BLOCKS = 2**31 - 1
_MOST_KEPT, _MOST_KEPT_BYTES = 1024, 64 << 20
_NON_BLOCKING = 1  # CU_STREAM_NON_BLOCKING


class Images:
    """All is read at once, so that a later compile cannot mix two programs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files = {each.name: each.read_bytes() for each in folder.glob("kernels.sm_*")}
        self._loaded: dict[int, Loaded] = {}

    def in_current_context(self) -> Loaded:
        context = cuda.Context.get_current()
        if context is None:
            raise EsharpError(
                "there is no CUDA context. Make one, as `import pycuda.autoinit` does"
            )
        if context.handle not in self._loaded:
            self._loaded[context.handle] = Loaded(context, self._module(context.get_device()))
        return self._loaded[context.handle]

    def _module(self, device: Any) -> Any:
        major, minor = device.compute_capability()
        # Machine code runs on later GPUs of its own generation only.
        cubins = [f"kernels.sm_{major}{each}.cubin" for each in range(minor, -1, -1)]
        names = [*cubins, *(name for name in self._files if name.endswith(".ptx"))]
        cause = "it has none"
        for name in filter(self._files.__contains__, names):
            try:
                return cuda.module_from_buffer(self._files[name] + b"\0")
            except cuda.Error as error:
                cause = str(error)
        raise EsharpError(
            f"cannot load the kernels of {self.folder} ({cause}). "
            f"Compile the program with --gpu-arch sm_{major}{minor}"
        )


class Loaded:
    def __init__(self, context: Any, module: Any) -> None:
        self._context, self._module = context, module
        self._functions: dict[str, Any] = {}
        self._kept: dict[bytes, Any] = {}
        self._kept_bytes = 0
        self._uploads = cuda.Stream(_NON_BLOCKING)

    def address_of(self, value: bytes) -> int:
        """A value stays on the device, since kernels on any stream may still be reading it."""
        if value not in self._kept:
            memory = cuda.mem_alloc(max(len(value), 1))
            if value:
                cuda.memcpy_htod_async(memory, value, self._uploads)
                self._uploads.synchronize()
            self._kept[value] = memory
            self._kept_bytes += len(value)
        return int(self._kept[value])

    def trim(self) -> None:
        """Call it when no launch is being prepared."""
        if len(self._kept) > _MOST_KEPT or self._kept_bytes > _MOST_KEPT_BYTES:
            cuda.Context.synchronize()
            self._kept, self._kept_bytes = {}, 0

    def launch(
        self, symbol: str, parameters: bytes, count: int, scratch_bytes: int, stream: Any
    ) -> None:
        threads = _WARP if scratch_bytes else _BLOCK
        blocks, scratch = min(-(-count // threads), _MOST_BLOCKS), None
        if scratch_bytes:
            blocks = min(blocks, max(_SCRATCH_BYTES // scratch_bytes // threads, 1))
            scratch = cuda.mem_alloc(blocks * threads * scratch_bytes)
        context = struct.pack(
            "12Q", 0, count, 0, 0, 1, 0, 0, int(scratch or 0), scratch_bytes, 0, 0, 0
        )
        packed = context + parameters
        function = self._function(symbol, len(packed))
        function.prepared_async_call((blocks, 1), (threads, 1, 1), stream, packed)
        if scratch:
            (stream or cuda.Context).synchronize()
            scratch.free()

    def _function(self, symbol: str, size: int) -> Any:
        if symbol not in self._functions:
            try:
                self._functions[symbol] = self._module.get_function(symbol).prepare([f"{size}s"])
            except cuda.LogicError as error:
                message = f"the kernel {symbol} did not compile, or cannot be loaded ({error})"
                raise EsharpError(f"{message}; please report this") from None
        return self._functions[symbol]
