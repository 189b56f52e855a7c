"""Finds MPI: its C header, its C library and its launcher.

A wrapper such as mpicc is only asked for its flags. The compiler that it names may be missing, and
most of its flags are of no use to us, or would make the link take another libgfortran.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from esharp.errors import EsharpError
from esharp.records import frozen
from esharp.toolchain.cache import digest
from esharp.toolchain.compiler import (
    CommandFailed,
    Compiler,
    NoCompiler,
    managed_prefix,
    run_command,
)

_WRAPPERS = ("mpicc", "mpifort", "mpif90")
# What makes a wrapper print its flags: MPICH's and its kin's, Open MPI's, and Cray's.
_QUESTIONS = ("-show", "--showme", "--cray-print-opts=all")
_FORTRAN_BINDING = re.compile(r"mpi_(?:usempi|mpifh).*|fmpich.*|mpi(?:ch)?(?:fort|f90).*")
_RPATH = re.compile(r"-Wl,--?rpath[,=]([^,]+)")
_TRIAL = "#include <mpi.h>\nint main(void) { return MPI_Init(0, 0); }\n"


class NoMpi(EsharpError):
    """There is no MPI, and `esharp setup --mpi` would mend that."""


@frozen
class Mpi:
    """With only a wrapper, that is the compiler itself, which adds MPI to every command."""

    wrapper: str
    include_folders: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()  # paths, and the flags for what a static one needs
    run_folders: tuple[str, ...] = ()

    @property
    def identity(self) -> str:
        """Changes with the MPI, even if another takes its place in the same folder."""
        headers = (os.path.join(each, "mpi.h") for each in self.include_folders)
        files = map(os.stat, filter(os.path.isfile, (*headers, *self.libraries)))
        stamps = [(each.st_size, each.st_mtime_ns) for each in files]
        # Cray's modules choose what its wrappers add.
        return digest(self, stamps, os.environ.get("CRAY_MPICH_DIR"))

    @property
    def compile_flags(self) -> list[str]:
        """The C library's headers must stay the compiler's own, though /usr/include has mpi.h."""
        return [
            f"-idirafter{each}" if os.path.exists(f"{each}/stdio.h") else f"-I{each}"
            for each in self.include_folders
        ]

    def link_flags(self, compiler: Compiler) -> list[str]:
        folders = dict.fromkeys([*self._ahead_of_ours(compiler), *self.run_folders])
        rpaths = [word for x in folders for word in ("-Xlinker", "-rpath", "-Xlinker", x)]
        # The library may need a newer glibc than the one that conda's gfortran links against.
        return [*self.libraries, *rpaths, "-Wl,--allow-shlib-undefined"]

    def _ahead_of_ours(self, compiler: Compiler) -> list[str]:
        """The folder of the compiler's libgfortran, if MPI's holds one that may be older."""
        if not any(os.path.exists(f"{each}/libgfortran.so.5") for each in self.run_folders):
            return []
        found = run_command([compiler.path, "-print-file-name=libgfortran.so"], None)
        own = Path(os.fsdecode(found).strip()).resolve()
        return [str(own.parent)] if own.exists() and not any(own.parent.glob("libmpi*")) else []

    @property
    def launcher(self) -> str | None:
        """Only the one beside the wrapper is sure to be of the same MPI."""
        folder, name = os.path.split(self.wrapper)
        suffix = "".join(name.partition(".")[1:])  # as in Debian's mpicc.mpich
        found = (shutil.which(each + suffix, path=folder) for each in ("mpirun", "mpiexec"))
        return next(filter(None, found), None)


def managed_wrapper() -> Path:
    """A link that `esharp setup --mpi` makes last, so half an installation is never found."""
    return managed_prefix().with_name("mpi") / "bin" / "esharp-mpicc"


def find_mpi(compiler: Compiler) -> Mpi:
    """ESHARP_MPICC's if that is set; else the first on PATH, or that of `esharp setup --mpi`."""
    if named := os.environ.get("ESHARP_MPICC"):
        if not (path := shutil.which(named)):
            raise EsharpError(f"MPI not found: ESHARP_MPICC names {named!r}")
        if mpi := ask_wrapper(os.path.abspath(path)):
            return mpi
        raise EsharpError(
            f"{path} does not say where mpi.h and MPI's library are. "
            "ESHARP_MPICC must name a wrapper such as mpicc"
        )
    wrappers = list(_wrappers())
    if mpi := next(filter(None, map(ask_wrapper, wrappers)), None):
        return mpi
    if _adds_mpi(compiler):
        return Mpi(compiler.path)
    cause = "there is no mpicc or mpifort on PATH"
    if wrappers:
        cause = f"{wrappers[0]} does not lead to mpi.h and a library"
    raise NoMpi(
        f"--distribute needs MPI, and {cause}. "
        "Run `esharp setup --mpi` to install one (no root needed), or set ESHARP_MPICC"
    )


def _wrappers() -> Iterator[str]:
    on_path = (os.path.join(folder, name) for folder in os.get_exec_path() for name in _WRAPPERS)
    for path in (*on_path, str(managed_wrapper())):
        if os.path.isfile(path) and os.access(path, os.X_OK):
            yield os.path.abspath(path)


def ask_wrapper(wrapper: str) -> Mpi | None:
    for question in _QUESTIONS:
        with suppress(CommandFailed, NoCompiler, ValueError):
            words = shlex.split(os.fsdecode(run_command([wrapper, question], None)))
            if mpi := mpi_named_by(words, wrapper):
                return mpi
    return None


def mpi_named_by(words: Sequence[str], wrapper: str = "") -> Mpi | None:
    """The MPI that a compiler's arguments lead to, if they lead to its header and its library."""

    def values(flag: str) -> list[str]:
        pairs = pairwise([*words, ""])
        return list(dict.fromkeys(x[len(flag) :] or y for x, y in pairs if x.startswith(flag)))

    # A wrapper leaves out the folders that its own compiler searches anyway.
    prefix = Path(wrapper).resolve().parent.parent
    usual = ("lib", "lib64", f"lib/{os.uname().machine}-linux-gnu") if wrapper else ()
    folders = [*values("-L"), *(str(prefix / each) for each in usual)]
    names = [each for each in values("-l") if not _FORTRAN_BINDING.fullmatch(each)]
    own = [path for x in names if x.startswith("mpi") and (path := _library(x, folders))]
    includes = [*values("-I"), *values("-isystem")]
    if wrapper and not _has_header(includes):
        includes.append(str(prefix / "include"))
    if not own or not _has_header(includes):
        return None
    rpaths = (found[1] for each in words if (found := _RPATH.match(each)))
    run_folders = tuple(dict.fromkeys([*map(os.path.dirname, own), *rpaths]))
    if any(each.endswith(".a") for each in own):
        own += (_library(x, values("-L")) or f"-l{x}" for x in names if not x.startswith("mpi"))
    return Mpi(wrapper, tuple(map(os.path.abspath, includes)), tuple(own), run_folders)


def _has_header(folders: Sequence[str]) -> bool:
    return any(os.path.isfile(f"{each}/mpi.h") for each in folders)


def _library(name: str, folders: Sequence[str]) -> str | None:
    paths = (f"{folder}/lib{name}{kind}" for folder in folders for kind in (".so", ".a"))
    return next(map(os.path.abspath, filter(os.path.isfile, paths)), None)


def _adds_mpi(compiler: Compiler) -> bool:
    """As Cray's ftn does."""
    with TemporaryDirectory(prefix="esharp-") as scratch, suppress(CommandFailed):
        Path(scratch, "trial.c").write_text(_TRIAL)
        compiler.run("trial.c", cwd=Path(scratch))
        return True
    return False
