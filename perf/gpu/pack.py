"""Packs esharp's GPU programs, hand-written CUDA and OpenCL peers, and gfortran's output.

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
from esharp.options import Device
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
_SCALES = {
    "small": "tiny sizes: they check answers, and not speed",
    "medium": "sizes for an OpenCL device that is a CPU",
}


@dataclass(frozen=True)
class Case:
    name: str
    source: str
    sections: tuple[str, ...]  # of run.py
    # Each is a size and a number of rounds.
    large: tuple[int, int]  # past any GPU's cache, where memory sets the speed
    medium: tuple[int, int]
    small: tuple[int, int]  # no multiple of a vector or a block, so that the tails run
    rank: int
    bytes_a_point: int

    @property
    def shows_only_last_round(self) -> bool:
        """Then gfortran need not run the others."""
        return self.source != "stencil"


_BOTH = ("kernels", "devices")
CASES = (
    Case("triad", "triad", _BOTH, (2**26, 200), (2**23, 20), (1001, 2), 1, 24),
    Case("blackscholes", "blackscholes", _BOTH, (2**24, 500), (2**20, 10), (1003, 2), 1, 20),
    Case("mandelbrot", "mandelbrot", _BOTH, (4096, 200), (512, 8), (301, 2), 2, 4),
    Case("stencil", "stencil", _BOTH, (4096, 100), (2048, 20), (37, 2), 2, 16),
    Case("vast_stencil", "stencil", ("streaming",), (8192, 2), (2048, 2), (301, 1), 2, 16),
    Case("product", "product", ("devices", "library"), (4096, 10), (512, 2), (70, 1), 2, 24),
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


def build_hand_written(name: str, kind: Device, folder: Path, options: Options) -> None:
    if kind == "cuda":
        image = compile_cuda((HERE / f"{name}.cu").read_text(), options.gpu_archs[0])
        (folder / "kernel.cubin").write_bytes(image.cubin)
        (folder / "kernel.ptx").write_bytes(image.ptx)
    else:
        shutil.copy(HERE / f"{name}.cl", folder / "kernel.cl")
    compiler, out = find_compiler(_ANY_CPU), folder / f"hand-written-{kind}"
    flags = ("-O2", compiler.cpu_flag, f"-D{kind.upper()}")
    compiler.run(*flags, HERE / f"{name}.c", "-ldl", "-o", out)


def link_statically() -> None:
    """Makes later builds take the compiler's own libraries in. The C library stays shared."""
    has_quadmath = os.path.isabs(find_compiler().run("-print-file-name=libquadmath.a"))
    flags = f"{_STATIC_FLAGS} -l:libquadmath.a" if has_quadmath else _STATIC_FLAGS
    os.environ["ESHARP_EXTRA_FLAGS"] = f"{os.environ.get('ESHARP_EXTRA_FLAGS', '')} {flags}"


def fill_pack(pack: Path, cases: Sequence[Case], options: Options, scale: str) -> None:
    programs = []
    for case in cases:
        size, rounds = getattr(case, scale)
        data_bytes = case.bytes_a_point * size**case.rank
        described = {"name": case.name, "sections": case.sections, "data_bytes": data_bytes}
        programs.append(described | {"size": size, "rounds": rounds})
        print(f"{case.name}: running gfortran's build", file=sys.stderr)
        enough = [str(size), str(1 if case.shows_only_last_round else rounds)]
        (pack / case.name).mkdir(parents=True)
        (pack / case.name / "expected").write_bytes(
            expected_output(HERE / f"{case.source}.f95", enough)
        )
    link_statically()
    for case in cases:
        print(f"{case.name}: building both sides", file=sys.stderr)
        folder = pack / case.name
        for kind in options.devices if "kernels" in case.sections else ():
            build_hand_written(case.source, kind, folder, options)
        compile_program([HERE / f"{case.source}.f95"], folder / "esharp", options)
        for executable in (folder / "esharp", *folder.glob("hand-written-*")):
            if any(library in executable.read_bytes() for library in _COMPILER_LIBRARIES):
                raise EsharpError("this gfortran cannot link libgfortran and libgomp statically")
    contents = {"kinds": options.devices, "programs": programs}
    (pack / "contents.json").write_text(json.dumps(contents) + "\n")
    shutil.copy(HERE / "run.py", pack)
    (pack / "esharp/cli/verify").mkdir(parents=True)
    shutil.copy(compare.__file__, pack / "esharp/cli/verify")  # all of esharp that run.py needs


def write_pack(out: Path, cases: Sequence[Case], options: Options, scale: str) -> None:
    """It appears whole or not at all."""
    if os.path.lexists(out):
        raise EsharpError(f"{out} exists. Remove it, or choose another name")
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".esharp-", dir=out.parent) as temporary:
        made = Path(temporary, "pack").absolute()
        fill_pack(made, cases, options, scale)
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
    add("--target", choices=("cuda", "opencl", "cuda,opencl"), default="cuda,opencl")
    for scale, words in _SCALES.items():
        add(f"--{scale}", dest="scale", action="store_const", const=scale, help=words)
    arguments = parser.parse_args()
    cases = [case for case in CASES if case.name in (arguments.only or names)]
    archs = (arguments.gpu_arch,) if "cuda" in arguments.target else ()
    options = Options(arguments.target, gpu_archs=archs, march=_ANY_CPU)
    try:
        write_pack(arguments.out, cases, options, arguments.scale or "large")
    except (EsharpError, SourceError, CommandFailed, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    print(f"Wrote {arguments.out}. On the GPU machine, run `python3 run.py` in it.")


if __name__ == "__main__":
    main()
