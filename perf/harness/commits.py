"""esharp as it was at another commit, which is a peer like any other compiler."""

from __future__ import annotations

import io
import subprocess
import tarfile
from pathlib import Path

from esharp import EsharpError
from esharp.toolchain.cache import cached_folder
from harness.programs import PERF

AT_COMMIT = "commit "  # and a hash: the name of such a build


def build_at(revision: str) -> str:
    """The name of the build, for anything that git takes as a commit."""
    try:
        found = _git(
            "rev-parse", "--verify", "--short", "--end-of-options", f"{revision}^{{commit}}"
        )
    except subprocess.CalledProcessError:
        raise EsharpError(f"{revision} is not a commit of this repository") from None
    return AT_COMMIT + found.decode().strip()


def package_of(build: str) -> Path:
    """The folder in which `python -m esharp` runs that commit's compiler."""
    commit = _git("rev-parse", build.removeprefix(AT_COMMIT)).decode().strip()

    def unpack(folder: Path) -> None:
        with tarfile.open(fileobj=io.BytesIO(_git("archive", commit, "esharp"))) as archive:
            archive.extractall(folder, filter="data")

    return cached_folder("commits", commit, unpack, keep=8)


def _git(*arguments: str) -> bytes:
    command = ["git", "-C", str(PERF.parent), *arguments]
    return subprocess.run(command, capture_output=True, check=True).stdout
