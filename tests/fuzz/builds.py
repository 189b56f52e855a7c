"""The ways to build a batch of programs, and what each program then prints."""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from cluster_support import MPICH, OPEN_MPI, Mpi
from fuzz.counts import SiteCounts, count_sites, take_profiles
from fuzz.files import in_some_order, write_files
from fuzz.program import Program, batch_source
from fuzz.ways import ALONE, ON_CUDA, ON_OPENCL, ON_TWO_STAND_INS, Way, on_ranks, on_team, on_teams
from gpu_support import archs

from esharp import compile_objects, compile_program
from esharp.build.project import open_project
from esharp.options import FloatingPoint, Options
from esharp.report import SiteReport
from esharp.toolchain import device, flags
from esharp.toolchain.cache import cached_folder, digest
from esharp.toolchain.compiler import CommandFailed, Compiler, find_compiler
from esharp.toolchain.diagnostics import first_error
from esharp.toolchain.flags import PLAIN_MESSAGES, fortran_optimisation
from esharp.toolchain.generated import compile_translation, link_program
from esharp.toolchain.nvrtc import Image, compile_cuda
from esharp.toolchain.originals import scratch_folder

# Takes the source and the executable's path.
Builder = Callable[[Path, Path], Sequence[SiteReport]]

_SECONDS_TO_RUN = 30
_STRICT = ("-O2", "-ffp-contract=off", "-fno-tree-vectorize")
# At -O3, copies of the code that fills and hashes arrays would take most of a build's time.
_FEW_COPIES = ("--param=max-inline-insns-auto=4", "-fno-ipa-cp-clone")
_CHECKS = (
    "-O0",
    "-fcheck=all,no-array-temps",
    "-fsanitize=undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
    "-finit-real=snan",
    "-finit-integer=-99",
)


@dataclass(frozen=True)
class Build:
    name: str
    builder: Builder
    ways: tuple[Way, ...] = (ALONE,)
    takes: Callable[[Program], bool] = lambda _: True
    matches_reference: bool = True  # if not, it need only match itself

    @property
    def tiers(self) -> set[str]:
        return {each.tier for each in self.ways if each.tier}


@dataclass(frozen=True)
class Outcome:
    """What a program printed, or why it printed no more."""

    output: str = ""
    fault: str | None = None  # "crash", "timeout", "build", "traceback" or "differs"
    cause: str = ""  # one line
    details: str = ""


def _gfortran(options: Sequence[str]) -> Builder:
    def build(source: Path, executable: Path) -> Sequence[SiteReport]:
        # Not Compiler.run: ESHARP_EXTRA_FLAGS is for the build under test alone.
        command = [find_compiler().path, "-w", *PLAIN_MESSAGES, *options, source, "-o", executable]
        done = subprocess.run(command, cwd=source.parent, capture_output=True, check=False)
        if done.returncode != 0:
            raise CommandFailed(os.fsdecode(done.stderr))
        return ()

    return build


def _with_few_copies(compiler: Compiler, fp: FloatingPoint) -> tuple[str, ...]:
    return (*fortran_optimisation(compiler, fp), *(() if fp == "strict" else _FEW_COPIES))


def _esharp(*, always_parallel: bool = True, **options: object) -> Builder:
    def build(source: Path, executable: Path) -> Sequence[SiteReport]:
        # Project.build would check the syntax again, and keep the files of each failure.
        files = in_some_order(write_files(source), needs_modules_first=False)
        project = open_project(files, Options(always_parallel=always_parallel, **options))
        with patch.dict(os.environ, ESHARP_DEBUG="1"):  # a crash must not pass for a fallback
            translation = project.translate()
        with (
            patch.object(flags, "fortran_optimisation", _with_few_copies),
            scratch_folder() as scratch,
        ):
            own = scratch / "program.o"
            compile_translation(project.compiler, translation, project.options, [], own)
            link_program(project.compiler, [str(own)], executable, distribute=project.distributes)
        return translation.sites

    return build


def _for_stand_ins(builder: Builder) -> Builder:
    """They read only PTX, and only the program's own kernels run. That halves NVRTC's work."""

    def only_ptx(source: str, arch: str, options: Sequence[str]) -> Image:
        virtual = arch.replace("sm_", "compute_")
        return replace(compile_cuda(source, virtual, [*options, "-DES_NO_PROCEDURES"]), arch=arch)

    def build(source: Path, executable: Path) -> Sequence[SiteReport]:
        with patch.object(device, "compile_cuda", only_ptx):
            return builder(source, executable)

    return build


def _file_by_file(**given: object) -> Builder:
    def build(source: Path, executable: Path) -> Sequence[SiteReport]:
        options = Options(always_parallel=True, **given)
        files = in_some_order(write_files(source), needs_modules_first=True)
        with chdir(source.parent), patch.dict(os.environ, ESHARP_DEBUG="1"):
            objects = [each for file in files for each in compile_objects([file], None, options)]
            compile_program([each.path for each in objects], executable, options)
        return [site for each in objects for site in each.sites]

    return build


def _can_be_built_apart(program: Program) -> bool:
    """The types of any other would hold back the sites above them in their file."""
    return program.is_cut or not program.is_modern


def _for_ranks(mpi: Mpi) -> Iterator[Build]:
    def build(suffix: str, builder: Builder, **others: Any) -> Build:
        def with_mpi(source: Path, executable: Path) -> Sequence[SiteReport]:
            with patch.dict(os.environ, mpi.settings):
                return builder(source, executable)

        return Build(mpi.name + suffix, with_mpi, on_ranks(mpi), **others)

    usual = {"target": "cpu", "distribute": True}
    yield build("", _esharp(fp="strict", **usual))
    yield build("-fast", _esharp(fp="fast", **usual), matches_reference=False)
    yield build("-loose", _esharp(fp="loose", **usual), matches_reference=False)
    yield build("-apart", _file_by_file(fp="strict", **usual), takes=_can_be_built_apart)
    yield build("-weighed", _esharp(fp="strict", always_parallel=False, **usual))


REFERENCE = Build("reference", _gfortran(_STRICT))
UNOPTIMISED = Build("unoptimised", _gfortran(["-O0", "-ffp-contract=off"]))
CHECKED = Build("checked", _gfortran(_CHECKS), takes=lambda program: program.is_lawful)
BUILDS = {
    build.name: build
    for build in (
        Build("simd", _esharp(target="cpu", fp="strict"), on_teams("simd", 1, 3)),
        Build(
            "threads",
            _esharp(target="cpu", fp="strict", best_tier="threads"),
            on_teams("threads", 1, 3),
        ),
        Build("serial", _esharp(target="serial", fp="strict")),
        Build(
            "fast",
            _esharp(target="cpu", fp="fast"),
            on_teams("simd", 1, 3),
            takes=lambda program: program.exact,
        ),
        Build(
            "repeatable",
            _esharp(target="cpu", fp="fast"),
            on_teams("simd", 1, 2, 3),
            takes=lambda program: not program.exact,
            matches_reference=False,
        ),
        Build(
            "choices",
            _esharp(target="cpu", fp="fast", always_chooses=True),
            (on_team("simd", 1, "team"), on_team("simd", 2, "written"), on_team("simd", 4, "flip")),
            matches_reference=False,
        ),
        Build(
            "apart",
            _file_by_file(target="cpu", fp="strict"),
            on_teams("simd", 1, 3),
            takes=_can_be_built_apart,
        ),
        Build("cuda", _esharp(target="cuda", gpu_archs=archs(), fp="strict"), (ON_CUDA,)),
        Build(
            "cuda-fast",
            _esharp(target="cuda", gpu_archs=archs(), fp="fast"),
            (ON_CUDA,),
            takes=lambda program: program.exact,
        ),
        Build("opencl", _esharp(target="opencl", fp="strict"), ON_OPENCL),
        Build(
            "opencl-repeatable",
            _esharp(target="opencl", fp="fast"),
            ON_OPENCL,
            matches_reference=False,
        ),
        Build(
            "places",
            _for_stand_ins(_esharp(target="cuda,opencl", gpu_archs=("sm_90",), fp="strict")),
            (*ON_OPENCL, ON_TWO_STAND_INS),
        ),
        *_for_ranks(OPEN_MPI),
        *_for_ranks(MPICH),
        CHECKED,
    )
}


def outcomes(
    build: Build, programs: Sequence[Program], counts: SiteCounts | None = None
) -> list[tuple[Outcome, ...]]:
    """For each program, its outcome in each of the build's ways.

    A batch that does not build is split until the programs at fault are alone.
    """
    if not programs:
        return []
    with TemporaryDirectory(prefix="esharp-fuzz-") as name:
        source, executable = Path(name) / "batch.f90", Path(name) / "batch"
        source.write_text(batch_source(programs))
        try:
            sites = build.builder(source, executable)
        except CommandFailed as failure:
            refusal = Outcome("", "build", first_error(failure.messages), failure.messages)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__} in {Path(place.filename).stem}.{place.name}"
            refusal = Outcome("", "traceback", cause, traceback.format_exc())
        else:
            runs = []
            for number, way in enumerate(build.ways, 1):
                runs.append(_run(executable, len(programs), way))
                entries = take_profiles(executable)
                is_last_of_tier = all(each.tier != way.tier for each in build.ways[number:])
                if counts is not None and is_last_of_tier:
                    # A crash loses the profile of the cases up to it.
                    first = max((n + 1 for n, x in enumerate(runs[-1]) if x.fault), default=0)
                    lines = source.read_text().split("\n")
                    count_sites(counts, sites, entries, lines, first, way.tier)
            return list(zip(*runs, strict=True))
        suspect = _case_named(refusal.details, source.read_text())
    if len(programs) == 1:
        return [(refusal,) * len(build.ways)]
    if suspect is not None:
        alone = outcomes(build, programs[suspect : suspect + 1], counts)
        others = outcomes(build, [*programs[:suspect], *programs[suspect + 1 :]], counts)
        return [*others[:suspect], *alone, *others[suspect:]]
    size = -(-len(programs) // 4)
    parts = (programs[start : start + size] for start in range(0, len(programs), size))
    return [outcome for part in parts for outcome in outcomes(build, part, counts)]


def gfortran_outcomes(programs: Sequence[Program]) -> list[Outcome]:
    """A program that breaks the standard has an answer only if -O0 gives it too."""
    found = [run for (run,) in outcomes(REFERENCE, programs)]
    lawless = [n for n, each in enumerate(programs) if not each.is_lawful and not found[n].fault]
    runs = outcomes(UNOPTIMISED, [programs[n] for n in lawless])
    for n, (run,) in zip(lawless, runs, strict=True):
        if run != found[n]:
            found[n] = Outcome(found[n].output, "differs", "at O0", run.output + run.details)
    return found


def reference_outcomes(programs: Sequence[Program]) -> list[Outcome]:
    """Cached, since a campaign is run again after each fix.

    Those of modern programs and nests come from -O0. A campaign asks -O2 of those that then fail.
    """

    def fill(folder: Path) -> None:
        if all(each.has_quick_reference for each in programs):
            runs = [astuple(run) for (run,) in outcomes(UNOPTIMISED, programs)]
        else:
            runs = list(map(astuple, gfortran_outcomes(programs)))
        (folder / "outcomes.json").write_text(json.dumps(runs))

    compiler = find_compiler()
    key = digest(compiler.path, compiler.version, _STRICT, batch_source(programs))
    entry = cached_folder("fuzz", key, fill, keep=1000)
    return [Outcome(*run) for run in json.loads((entry / "outcomes.json").read_text())]


def _case_named(messages: str, source: str) -> int | None:
    """The case that holds the first line of the source that the messages mention."""
    if place := re.search(r"batch\w*\.f90:(\d+)", messages):
        above = "\n".join(source.split("\n")[: int(place[1])])
        if cases := re.findall(
            r"^(?:(?:sub)?module .*_|! external of case )(\d+)", above, re.MULTILINE
        ):
            return int(cases[-1])
    return None


def _run(executable: Path, cases: int, way: Way) -> list[Outcome]:
    """Starts again after each case that crashes, or that says that it stops."""
    environment = {
        "ASAN_OPTIONS": "detect_leaks=0",  # gfortran's own temporaries leak
        **os.environ,
        "ESHARP_NUM_THREADS": "1",
        **way.environment(),
        "OMP_WAIT_POLICY": "passive",  # there may be more threads than cores
        "GFORTRAN_UNBUFFERED_PRECONNECTED": "y",
        "GFORTRAN_ERROR_BACKTRACE": "n",
    }
    seconds = _SECONDS_TO_RUN + cases * way.seconds_to_build
    found: list[Outcome] = []
    while len(found) < cases:
        environment["ESHARP_PROFILE"] = f"{executable.parent}/profile-{len(found)}.json"
        command = [*way.launcher, str(executable), str(len(found))]
        output, fault, cause, errors = _execute(command, environment, seconds)
        printed = re.split(r"^case \d+\n", output, flags=re.MULTILINE)[1:] or [""]
        found += map(Outcome, printed[:-1])
        if fault is None and len(found) + 1 < cases and not output.endswith("stops\n"):
            fault, cause = "crash", "stopped early"
        found.append(Outcome(printed[-1], fault, cause, errors))
    return found


def _execute(
    command: Sequence[str | Path], environment: Mapping[str, str], seconds: int
) -> tuple[str, str | None, str, str]:
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, **pipes) as done:
        try:
            output, errors = (each.decode("latin-1") for each in done.communicate(timeout=seconds))
        except subprocess.TimeoutExpired as expired:
            return (expired.stdout or b"").decode("latin-1"), "timeout", "", ""
        finally:
            done.terminate()  # a launcher that is killed outright leaves its ranks running
    if done.returncode == 0:
        return output, None, "", ""
    if said := re.search(r"(?:runtime error|AddressSanitizer): (?:[a-z-]+(?= on)|.*)", errors):
        cause = said[0]
    elif done.returncode < 0:
        cause = signal.Signals(-done.returncode).name
    else:
        cause = errors.strip().partition("\n")[0] or f"exit status {done.returncode}"
    return output, "crash", cause, errors
