"""Packs esharp's GPU programs, hand-written CUDA for the same work, and gfortran's output.

The pack is for a GPU machine with no compiler: there, run `python3 run.py` in it.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import shutil
import sys
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from esharp import EsharpError, Options, SourceError, compile_program
from esharp.build.project import open_project
from esharp.cli.trials.runs import timed_run
from esharp.cli.verify import compare
from esharp.toolchain.cache import cached_folder, digest
from esharp.toolchain.compiler import CommandFailed, find_compiler
from esharp.toolchain.nvrtc import compile_cuda

HERE = Path(__file__).absolute().parent
_ANY_CPU = "x86-64" if platform.machine() == "x86_64" else "armv8-a"
_STATIC_FLAGS = (
    "-static-libgfortran -static-libgcc -s -Wl,--as-needed -l:libgfortran.a -l:libgomp.a"
)
_COMPILER_LIBRARIES = (b"libgfortran.so", b"libquadmath.so", b"libgomp.so")
_TARBALL = ".tar.gz"


@dataclass(frozen=True)
class Case:
    name: str
    size: int  # past any GPU's cache, where memory sets the speed
    rounds: int
    small_size: int  # no multiple of a vector or a block, so that the tails run
    only_last_round_shows: bool = True  # then gfortran need not run the others


CASES = (
    Case("triad", 2**26, 200, 1001),
    Case("blackscholes", 2**24, 500, 1003),
    Case("mandelbrot", 4096, 200, 301),
    Case("stencil", 4096, 100, 37, only_last_round_shows=False),
)


def expected_output(source: Path, arguments: Sequence[str]) -> bytes:
    """gfortran's, cached: at full size it takes many seconds."""
    project = open_project([source], Options(fp="strict"))

    def fill(folder: Path) -> None:
        project.build_reference(folder / "serial")
        run = timed_run(folder / "serial", arguments)
        if run.status:
            raise EsharpError(f"gfortran's {source.name} fails: {os.fsdecode(run.stderr).strip()}")
        (folder / "output").write_bytes(run.stdout)

    key = digest(project.compiler.identity, project.sources.source, arguments)
    return (cached_folder("gpu-expected", key, fill, keep=32) / "output").read_bytes()


def build_hand_written(name: str, folder: Path, arch: str) -> None:
    image = compile_cuda((HERE / f"{name}.cu").read_text(), arch)
    (folder / "kernel.cubin").write_bytes(image.cubin)
    (folder / "kernel.ptx").write_bytes(image.ptx)
    compiler = find_compiler(_ANY_CPU)
    compiler.run(
        "-O2", compiler.cpu_flag, HERE / f"{name}.c", "-ldl", "-o", folder / "hand-written"
    )


def link_statically() -> None:
    """Makes later builds take the compiler's own libraries in. The C library stays shared."""
    has_quadmath = os.path.isabs(find_compiler().run("-print-file-name=libquadmath.a"))
    flags = f"{_STATIC_FLAGS} -l:libquadmath.a" if has_quadmath else _STATIC_FLAGS
    os.environ["ESHARP_EXTRA_FLAGS"] = f"{os.environ.get('ESHARP_EXTRA_FLAGS', '')} {flags}"


def fill_pack(pack: Path, cases: Sequence[Case], arch: str, is_small: bool) -> None:
    arguments = {}
    for case in cases:
        size, rounds = (case.small_size, 2) if is_small else (case.size, case.rounds)
        arguments[case.name] = [str(size), str(rounds)]
        print(f"{case.name}: running gfortran's build", file=sys.stderr)
        enough = [str(size), "1"] if case.only_last_round_shows else arguments[case.name]
        (pack / case.name).mkdir(parents=True)
        (pack / case.name / "expected").write_bytes(
            expected_output(HERE / f"{case.name}.f95", enough)
        )
    link_statically()
    for case in cases:
        print(f"{case.name}: building both sides", file=sys.stderr)
        folder, options = pack / case.name, Options("cuda", gpu_archs=(arch,), march=_ANY_CPU)
        build_hand_written(case.name, folder, arch)
        compile_program([HERE / f"{case.name}.f95"], folder / "esharp", options)
        for executable in (folder / "esharp", folder / "hand-written"):
            if any(library in executable.read_bytes() for library in _COMPILER_LIBRARIES):
                raise EsharpError("this gfortran cannot link libgfortran and libgomp statically")
    (pack / "arguments.json").write_text(json.dumps(arguments) + "\n")
    shutil.copy(HERE / "run.py", pack)
    (pack / "esharp/cli/verify").mkdir(parents=True)
    shutil.copy(compare.__file__, pack / "esharp/cli/verify")  # all of esharp that run.py needs


def write_pack(out: Path, cases: Sequence[Case], arch: str, is_small: bool) -> None:
    """It appears whole or not at all."""
    if os.path.lexists(out):
        raise EsharpError(f"{out} exists. Remove it, or choose another name")
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".esharp-", dir=out.parent) as temporary:
        made = Path(temporary, "pack").absolute()
        fill_pack(made, cases, arch, is_small)
        if out.name.endswith(_TARBALL):
            with tarfile.open(made.with_name("tarball"), "w:gz") as tarball:
                tarball.add(made, out.name.removesuffix(_TARBALL))
            made = made.with_name("tarball")
        made.rename(out)


def main() -> None:
    names = [case.name for case in CASES]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("out", type=Path, metavar="OUT", help=f"a new folder, or a name that ends in {_TARBALL}")
    add("--gpu-arch", default="sm_90", metavar="sm_NN", help="default: sm_90")
    add("--only", action="append", choices=names, help="a program to pack; default: all")
    add("--small", action="store_true", help="tiny sizes: they check answers, and not speed")
    arguments = parser.parse_args()
    cases = [case for case in CASES if case.name in (arguments.only or names)]
    try:
        write_pack(arguments.out, cases, arguments.gpu_arch, arguments.small)
    except (EsharpError, SourceError, CommandFailed, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    print(f"Wrote {arguments.out}. On the GPU machine, run `python3 run.py` in it.")


if __name__ == "__main__":
    main()
