"""Finds the real gfortran, and never this driver under another name."""

from __future__ import annotations

import os

from esharp.errors import EsharpError
from esharp.toolchain.locations import CALLERS, candidate_compilers, named_compiler


def real_compiler() -> str:
    callers = list(filter(None, os.environ.get(CALLERS, "").split("\n")))
    paths = (each for each in candidate_compilers() if each not in callers)
    named = named_compiler()
    path = named if named and named not in callers else next(paths, None)
    if path is None:
        raise EsharpError(
            "gfortran not found. Run `esharp setup` to install it without root, or set ESHARP_FC"
        )
    os.environ[CALLERS] = "\n".join([*callers, path])
    return path
