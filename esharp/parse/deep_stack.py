"""Room for passes that recurse as deep as the user's expressions nest."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

_FRAMES, _STACK_BYTES = 200_000, 1 << 30


def with_deep_stack(action: Callable[[], Result]) -> Result:
    results: list[Result] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(action())
        except BaseException as error:
            errors.append(error)

    frames, was_collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(frames, _FRAMES))
    gc.disable()  # its passes over a large program would make the time quadratic
    try:
        usual = threading.stack_size(_STACK_BYTES)
        try:
            # A daemon, so that Ctrl-C need not wait for it.
            (thread := threading.Thread(target=run, daemon=True)).start()
        finally:
            threading.stack_size(usual)
        thread.join()
        if errors:
            raise errors[0]
        return results[0]
    finally:
        if results or errors:
            sys.setrecursionlimit(frames)
        if was_collecting:
            gc.enable()
