"""Runs the user's program again and again on the same input, and never on the user's own files."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from esharp.build.project import Project
from esharp.cli.trials.landlock import forbid_writes_outside
from esharp.cli.trials.mirror import Mirror
from esharp.cli.trials.ranks import Launch
from esharp.toolchain.cache import cached_folder, digest, digest_files
from esharp.toolchain.compiler import run_command
from esharp.toolchain.runtime import RUNTIME_SOURCES

_READS_INPUT = re.compile(r"(?:^|\)\s*)read(?![a-z_])|\bfgetc?\b", re.IGNORECASE)
_PRELOADED = RUNTIME_SOURCES / "preloaded"
_MIRROR, _CLOCKS = "libesharp_mirror.so", "libesharp_clocks.so"
_SOURCES = {_MIRROR: ("mirror.c", "file_calls.c"), _CLOCKS: ("clocks.c",)}


@dataclass(frozen=True)
class Run:
    status: int  # minus the signal's number, if one ended it
    stdout: bytes
    stderr: bytes
    seconds: float
    # The SHA-256 of each file that it wrote, by name; None for one that it deleted.
    files: Mapping[str, str | None] = field(default_factory=dict, hash=False)

    def agrees_with(self, other: Run) -> bool:
        return (self.status, self.stdout, self.files) == (other.status, other.stdout, other.files)


def timed_run(
    executable: Path,
    arguments: Sequence[str] = (),
    stdin: bytes = b"",
    settings: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    launch: Launch | None = None,
) -> Run:
    environment = {**os.environ, **(settings or {})}
    words = [executable.name, *arguments]  # both builds see the same name for themselves
    if launch:
        words = [str(launch.launcher), *launch.arguments(executable, arguments)]
        executable, environment = launch.launcher, environment | launch.settings
    started = time.perf_counter()
    done = subprocess.run(
        words,
        executable=executable,
        cwd=cwd,
        env=environment,
        input=stdin,
        capture_output=True,
        check=False,
    )
    return Run(done.returncode, done.stdout, done.stderr, time.perf_counter() - started)


class PrivateRuns:
    """Each run has a fresh mirror, at the same path, so that a program may print its folder."""

    def __init__(
        self,
        project: Project,
        scratch: Path,
        arguments: Sequence[str],
        read_input: Callable[[], bytes],
    ) -> None:
        reads = any(_READS_INPUT.search(each.text) for each in project.sources.statements)
        self._arguments, self._stdin = arguments, read_input() if reads else b""
        self._libraries = _preloaded(project.compiler.path)
        self._home, self._written = scratch.resolve() / "run", scratch / "written"
        self._written.mkdir()
        # `auto` would pass over a missing device, and so over the kernel that is to be tried.
        kinds = [each.device for each in project.options.used_kernels]
        is_open = kinds and not os.environ.get("ESHARP_DEVICE")
        self._device = {"ESHARP_DEVICE": kinds[0]} if is_open else {}

    def run(
        self,
        executable: Path,
        settings: Mapping[str, str] | None = None,
        *,
        clock_pace: int = 1,
        keeps_files: bool = False,
        launch: Launch | None = None,
    ) -> Run:
        """With `keeps_files`, `content` can give what it wrote."""
        # Removing it is left to this, which copes with folders that the program made read-only.
        with TemporaryDirectory(dir=self._home.parent) as bin_folder:
            self._home.mkdir()
            try:
                mirror = Mirror(self._home)
                run = self._confined(executable, mirror, clock_pace, settings or {}, launch)
                files = {
                    name: self._digest(own, keeps_files) if own else None
                    for name, own in mirror.changes()
                }
            finally:
                self._home.rename(Path(bin_folder, "run"))
        return replace(run, files=files)

    def content(self, file_digest: str) -> bytes:
        return (self._written / file_digest).read_bytes()

    def _digest(self, file: Path, keeps: bool) -> str:
        file.parent.chmod(0o700)  # the program may have locked them
        file.chmod(0o600)
        with file.open("rb") as opened:
            name = hashlib.file_digest(opened, "sha256").hexdigest()
        if keeps:
            file.replace(self._written / name)
        return name

    def _confined(
        self,
        executable: Path,
        mirror: Mirror,
        clock_pace: int,
        given: Mapping[str, str],
        launch: Launch | None,
    ) -> Run:
        spare = self._home / "tmp"  # for what is not the program's result
        spare.mkdir()
        settings = {
            "ESHARP_MIRROR": str(self._home),
            "PWD": str(mirror.folder),
            **dict.fromkeys(("TMPDIR", "GFORTRAN_TMPDIR"), str(spare)),
            **dict.fromkeys(("CUDA_CACHE_PATH", "POCL_CACHE_DIR", "ESHARP_CACHE_DIR"), str(spare)),
            # By name alone, since LD_PRELOAD takes a blank for the end of a path.
            **_before("LD_PRELOAD", f"{_MIRROR}:{_CLOCKS}" if clock_pace > 1 else _MIRROR),
            **_before("LD_LIBRARY_PATH", str(self._libraries)),
            **_before("ASAN_OPTIONS", "verify_asan_link_order=0"),
            "ESHARP_CLOCK_PACE": str(clock_pace),
            # MPICH's ranks would each get a private copy of the file in /dev/shm that joins them.
            **({"MPIR_CVAR_NOLOCAL": "1"} if launch else {}),
            **self._device,
            **given,
        }
        profile, own_profile = os.environ.get("ESHARP_PROFILE", ""), spare / "esharp-profile"
        if profile not in ("", "0", "1"):
            settings["ESHARP_PROFILE"] = str(own_profile)

        def start() -> Run:
            # For what gets past the preloaded library, as a static program does.
            forbid_writes_outside([self._home, "/dev", "/proc"])
            return timed_run(
                executable, self._arguments, self._stdin, settings, mirror.folder, launch
            )

        with ThreadPoolExecutor(1) as own_thread:
            run = own_thread.submit(start).result()
        if own_profile.exists():
            shutil.copyfile(own_profile, profile)
        return run


def _before(variable: str, value: str) -> dict[str, str]:
    return {variable: ":".join(filter(None, [value, os.environ.get(variable)]))}


def _preloaded(compiler: str) -> Path:
    """Built for any CPU and without the user's extra flags, since a shell may load them too."""

    def fill(folder: Path) -> None:
        for library, names in _SOURCES.items():
            sources = [str(_PRELOADED / each) for each in names]
            flags = ["-O1", "-shared", "-fPIC", "-Wl,-Bsymbolic,--as-needed"]
            run_command([compiler, *flags, *sources, "-ldl", "-o", library], folder)

    key = digest(compiler, digest_files(_PRELOADED.glob("*.[ch]")))
    return cached_folder("preloaded", key, fill, keep=16)
