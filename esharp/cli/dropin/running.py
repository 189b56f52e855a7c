"""Runs the real gfortran, on a command line of any length."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from tempfile import NamedTemporaryFile

from esharp.cli.dropin.arguments import response_file

_LONGEST_COMMAND = 100_000  # bytes; well under what any Linux takes


def run(compiler: str, words: Sequence[str], errors: int | None = None) -> int:
    """Descriptors stay open, for the job server of Make."""
    if sum(map(len, words)) < _LONGEST_COMMAND:
        return subprocess.call([compiler, *words], stderr=errors, close_fds=False)
    with NamedTemporaryFile(prefix="esharp-") as file:
        file.write(response_file(words))
        file.flush()
        return run(compiler, [f"@{file.name}"], errors)
