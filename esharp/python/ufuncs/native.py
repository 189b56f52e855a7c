"""Opens a built library, and calls runtime/python/calls.c. ctypes lets go of the GIL meanwhile."""

from __future__ import annotations

import ctypes
import os
import shutil
import threading
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from tempfile import TemporaryDirectory

from esharp.errors import EsharpError
from esharp.toolchain.cache import cache_root

# As in runtime/python/python.h and runtime/runtime.h.
IS_READ, IS_WRITTEN, IS_LOGICAL, IS_TEXT = 1, 2, 4, 8
_TIERS = {"serial": 0, "simd": 1, "threads": 2}
_Message = ctypes.c_char * 400

_lock = threading.RLock()
_runtime: _Runtime | None = None


def loading() -> threading.RLock:
    """One load at a time: a translation changes settings of the whole interpreter."""
    return _lock


# A fork waits for a load, since the child would keep its locks on the cache for ever.
os.register_at_fork(
    before=_lock.acquire,
    after_in_parent=_lock.release,
    after_in_child=_lock.release,
)


class _Runtime:
    def __init__(self, path: Path) -> None:
        holding, releasing = ctypes.PyDLL(str(path)), ctypes.CDLL(str(path))
        self.abandon = ctypes.cast(holding.esharp_abandon, c_void_p).value
        self.new_library, self.new_entry = holding.esharp_new_library, holding.esharp_new_entry
        self.new_entry.argtypes = c_void_p, c_void_p, c_int, c_char_p, c_int
        self.new_library.restype = self.new_entry.restype = c_void_p
        self.call, self.access = releasing.esharp_call, releasing.esharp_access
        self.call.argtypes = c_void_p, c_void_p, c_void_p
        self.access.argtypes = c_void_p, c_void_p, c_bool, *[c_void_p] * 3, c_size_t, c_void_p
        self.call.restype = self.access.restype = c_bool


class Library:
    """Make it, and its entries, while `loading`."""

    def __init__(self, runtime: Path, library: Path) -> None:
        global _runtime
        try:
            self._runtime = _runtime = _runtime or _Runtime(runtime)
            # The loader opens a file only once, so a copy has variables of its own.
            with TemporaryDirectory(prefix="loading.", dir=cache_root()) as folder:
                self._opened = ctypes.CDLL(shutil.copy(library, folder))
        except OSError as error:
            raise EsharpError(f"cannot load {library}: {error}") from None
        c_void_p.in_dll(self._opened, "esharp_on_stop").value = self._runtime.abandon
        self._handle = _allocated(self._runtime.new_library())

    def entry(self, symbol: str, tier: str, file: str, line: int) -> int:
        new, wrapper = self._runtime.new_entry, self._opened[symbol]
        return _allocated(new(self._handle, wrapper, _TIERS[tier], os.fsencode(file), line))

    def call(self, name: str, entry: int, packed: bytes) -> None:
        if not self._runtime.call(entry, packed, message := _Message()):
            raise _failure(name, message.value)

    def access(
        self, name: str, symbol: str, changes: bool, addresses: list[int], length: int
    ) -> None:
        accessor, message = self._opened[symbol], _Message()
        if not self._runtime.access(self._handle, accessor, changes, *addresses, length, message):
            raise _failure(name, message.value)


def _allocated(address: int | None) -> int:
    if address is None:
        raise MemoryError
    return address


def _failure(name: str, message: bytes) -> EsharpError:
    return EsharpError(f"{name} failed: {message.decode(errors='replace').strip()}")
