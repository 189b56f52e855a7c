"""`esharp.load`: elemental procedures that take NumPy arrays, as ufuncs do."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from esharp.build.project import DEFAULT_OPTIONS, Paths
from esharp.options import Options

if TYPE_CHECKING:
    from esharp.python.ufuncs.module import Module


def load(paths: str | os.PathLike[str] | Paths, options: Options = DEFAULT_OPTIONS) -> Module:
    """The public elemental procedures, types and variables of one Fortran file, or of several.

    They are compiled unless the cache has them. Each load has module variables of its own.
    """
    from esharp.python.ufuncs.build import cached_library  # `import esharp` does without NumPy
    from esharp.python.ufuncs.module import Module
    from esharp.python.ufuncs.native import Library, loading

    with loading():
        built = cached_library([paths] if isinstance(paths, str | os.PathLike) else paths, options)
        return Module(built.name, built.described, Library(built.runtime, built.library))
