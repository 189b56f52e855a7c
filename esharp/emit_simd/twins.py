"""Tells kernels that differ only in their names, so that gcc compiles one of them."""

from __future__ import annotations

import re
from collections.abc import Container

# A member of anything but the operands, a tag, and a function keep their names.
_TOKEN = re.compile(r'"[^"]*"|es_given->|(?:->|\.|struct\s+|offsetof\([^,]*,\s*)\w+|\w+\(?|\S')


def without_names(code: str, prefix: str, variables: Container[str]) -> str:
    """The same text for two pieces of C only if they do the same."""
    numbers: dict[str, str] = {}
    tokens = _TOKEN.findall(code.replace(f"{prefix}_", "es_kernel_"))
    return " ".join(
        numbers.setdefault(each, f"@{len(numbers)}") if each in variables else each
        for each in tokens
    )
