"""The NumPy type of a format. Apart from numpy_formats.py, since NumPy is slow to import."""

from __future__ import annotations

from typing import Any

import numpy as np


def dtype_of(form: Any) -> np.dtype[Any]:
    if isinstance(form, dict):
        form = {**form, "formats": list(map(dtype_of, form["formats"])), "aligned": True}
    elif isinstance(form, list):
        form = dtype_of(form[0]), tuple(form[1])
    dtype: np.dtype[Any] = np.dtype(form)
    return dtype
