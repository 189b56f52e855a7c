"""Runs a program with the profile on, and explains a program beside a profile."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from esharp.build.executables import cached_executable
from esharp.build.outputs import check_output
from esharp.build.project import DEFAULT_OPTIONS, Paths, open_project
from esharp.cli.profile.matching import Ranking, ranked_strictly
from esharp.cli.profile.reading import Profile, read_profile
from esharp.cli.trials.ranks import local_launch
from esharp.errors import EsharpError
from esharp.options import Options


def profile_program(
    paths: Paths,
    options: Options = DEFAULT_OPTIONS,
    arguments: Sequence[str] = (),
    output: str | os.PathLike[str] | None = None,
    ranks: int | None = None,
) -> tuple[Profile, int]:
    """Runs the program on our own input and output. Gives its profile and its exit status.

    The JSON is also written to `output`. With `ranks`, the launcher of MPI starts that many.
    """
    if options.target == "serial":
        raise EsharpError("a build for --target serial has no profile")
    if output is not None:
        check_output(os.fspath(output), open_project(paths, options).inputs)
    launch = None if ranks is None else local_launch(options, ranks)
    executable = cached_executable(paths, options)
    with TemporaryDirectory(prefix="esharp-") as scratch:
        # The processes that it starts write files of their own.
        settings = os.environ | {"ESHARP_PROFILE": os.path.join(scratch, "%p.json")}
        started, words = executable, [executable.name, *arguments]
        if launch:
            started, settings = launch.launcher, settings | launch.settings
            words = [str(started), *launch.arguments(executable, arguments)]
        with subprocess.Popen(words, executable=started, env=settings, close_fds=False) as program:
            status = program.wait()
        written = Path(scratch, f"{program.pid}.json")
        if launch:
            written = max(Path(scratch).iterdir(), key=_likeness_to_rank_0, default=written)
        if not written.exists():
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise EsharpError(f"{executable.name} ended without writing a profile ({cause})")
        if output is not None:
            shutil.copyfile(written, output)
        return replace(read_profile(str(written)), path=os.fspath(output or "")), status


def _likeness_to_rank_0(path: Path) -> tuple[bool, float]:
    """The other ranks write no profile, but what rank 0 starts may."""
    profile = read_profile(str(path))
    return bool(profile.ranks), profile.seconds


def explain_with_profile(
    paths: Paths, profile: str | os.PathLike[str], options: Options = DEFAULT_OPTIONS
) -> Ranking:
    """The program's sites, hottest first. `profile` names a file that ESHARP_PROFILE wrote."""
    project, times = open_project(paths, options), read_profile(os.fspath(profile))
    project.check_syntax()
    translation = project.with_usage(project.translate())
    return ranked_strictly(times, translation, [*project.sources.paths, *project.sources.included])
