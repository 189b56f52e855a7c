"""Builds a program with esharp and with each peer. The peers' executables are cached."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from esharp import EsharpError, SourceError
from esharp.build.project import Project
from esharp.toolchain.cache import cached_folder, digest, digest_files
from esharp.toolchain.compiler import CommandFailed, Compiler, find_compiler
from esharp.toolchain.flags import FORTRAN_DIALECT
from harness import machine
from harness.commits import AT_COMMIT, package_of
from harness.programs import LOOPS, PERF, Program

GFORTRAN, OFAST, AUTOPAR, FLANG = "gfortran", "-Ofast", "autopar", "flang"
HAND_TUNED, OPENMP, ESHARP, AVX2 = "hand-tuned", "OpenMP", "esharp", "esharp, AVX2"
OTHER_COMPILERS = (OFAST, AUTOPAR, FLANG)
BUILD_ERRORS = (CommandFailed, EsharpError, SourceError)

_HAND_TUNED = PERF / "handtuned"
_AVX2_CPU = "x86-64-v3"


class Unavailable(Exception):
    """This machine cannot make or run a build. The message says what it lacks."""


def applies(build: str, program: Program) -> bool:
    if build == OPENMP:
        return program.group == LOOPS
    if build != HAND_TUNED:
        return True
    return program.group == "benchmarks" and (_HAND_TUNED / f"{program.name}.c").exists()


def timed_compile(
    source: Path,
    executable: Path,
    *options: str,
    cwd: Path | None = None,
    settings: Mapping[str, str] | None = None,
) -> float:
    """As the user would: in a process of its own, with Python's start-up."""
    started = time.perf_counter()
    arguments = ["compile", str(source), "-o", str(executable), "--target", "cpu", *options]
    run_tool([sys.executable, "-m", "esharp", *arguments], cwd, settings)
    return time.perf_counter() - started


def make(build: str, program: Program, project: Project, scratch: Path) -> Path:
    """The executable of any build but ESHARP, whose compile is timed."""
    compiler = project.compiler
    if build == AVX2:
        if not machine.cpu_has("__AVX2__"):
            raise Unavailable("this CPU lacks AVX2")
        timed_compile(program.source, scratch / "avx2", "--march", _AVX2_CPU)
        return scratch / "avx2"
    if build.startswith(AT_COMMIT):
        package = package_of(build)
        return _cached(
            (package.name, compiler.identity, project.sources.source),
            lambda out: timed_compile(program.source, out, cwd=package),
        )
    if build == HAND_TUNED:
        return _hand_tuned(program, compiler)
    if build == OPENMP:
        return _with_openmp(program, compiler)
    if build == GFORTRAN:
        return _cached((compiler.identity, project.sources.source), project.build_reference)
    if build == FLANG:
        if not (flang := machine.flang()):
            raise Unavailable("it is not installed")
        path, identity = flang[0], digest(flang, compiler.identity)
        flags = ["-O3", "-ffast-math", compiler.cpu_flag]
    else:
        path, identity = compiler.path, compiler.identity
        flags = [*FORTRAN_DIALECT, "-Ofast", compiler.cpu_flag, *compiler.extra_flags]
        if build == AUTOPAR:
            flags.append(f"-ftree-parallelize-loops={len(machine.cpus())}")
    return _cached(
        (identity, flags, project.sources.source),
        lambda out: run_tool([path, *flags, str(program.source), "-o", str(out)], out.parent),
    )


def tool(name: str, *flags: str) -> Path:
    """One of the C programs in this folder."""
    compiler, source = find_compiler("native"), Path(__file__).absolute().with_name(f"{name}.c")
    # The driver would add libgfortran, and our launcher must stay smaller than any program.
    command = [compiler.path, "-O2", compiler.cpu_flag, "-Wl,--as-needed", *flags, str(source)]
    return _cached(
        (compiler.identity, flags, digest_files([source])),
        lambda out: run_tool([*command, "-o", str(out)]),
    )


def _with_openmp(program: Program, compiler: Compiler) -> Path:
    text = program.source.read_text().replace("!expert ", "!$omp ")
    flags = (*FORTRAN_DIALECT, "-O3", compiler.cpu_flag, "-fopenmp")

    def build(out: Path) -> None:
        (out.parent / program.source.name).write_text(text)
        compiler.run(*flags, program.source.name, "-o", out, cwd=out.parent)

    return _cached((compiler.identity, flags, text), build)


def _hand_tuned(program: Program, compiler: Compiler) -> Path:
    kernel = _HAND_TUNED / f"{program.name}.c"
    kernel_text = kernel.read_text()
    libraries = _header(kernel_text, "links")
    if not machine.cpu_has("__AVX512F__") or "__AVX512F__" not in compiler.macros:
        raise Unavailable("it needs AVX-512")
    if "-lopenblas" in libraries and not _has_openblas(compiler):
        raise Unavailable("it needs OpenBLAS and its cblas.h (libopenblas-dev on Debian)")
    host = with_hand_tuned_call(program.source.read_text(), kernel_text)

    def build(out: Path) -> None:
        (out.parent / "host.f90").write_text(host)
        flags = ("-O3", compiler.cpu_flag, "-fopenmp")
        compiler.run(*flags, "host.f90", kernel, *libraries, "-o", out, cwd=out.parent)

    return _cached((compiler.identity, host, digest_files(_HAND_TUNED.glob("*.[ch]"))), build)


def with_hand_tuned_call(source: str, kernel: str) -> str:
    """Puts the kernel's `// with:` line in place of its `// replaces:` lines."""
    replaced, (call,) = _header(kernel, "replaces"), _header(kernel, "with")
    lines = source.splitlines()
    if missing := set(replaced) - {line.strip() for line in lines}:
        raise EsharpError(f"the program has no line `{min(missing)}` to replace")
    kept = (line for line in lines if line.strip() not in replaced[:-1])
    return "".join(f"{call if line.strip() == replaced[-1] else line}\n" for line in kept)


def _header(kernel: str, key: str) -> list[str]:
    return re.findall(rf"^// {key}: (.*)$", kernel, re.MULTILINE)


def _has_openblas(compiler: Compiler) -> bool:
    try:
        compiler.run("-E", "-x", "c", "-include", "cblas.h", os.devnull)
    except CommandFailed:
        return False
    return os.path.isabs(compiler.run("-print-file-name=libopenblas.so"))


def _cached(key: tuple[object, ...], build: Callable[[Path], object]) -> Path:
    entry = cached_folder("peers", digest(*key), lambda folder: build(folder / "peer"), keep=400)
    return entry / "peer"


def run_tool(
    command: Sequence[str], cwd: Path | None = None, settings: Mapping[str, str] | None = None
) -> None:
    environment = {**os.environ, **(settings or {})}
    done = subprocess.run(
        command,
        cwd=cwd,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if done.returncode != 0:
        raise EsharpError(os.fsdecode(done.stderr).strip() or f"exit status {done.returncode}")
