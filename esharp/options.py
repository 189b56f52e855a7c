"""What the user asks of a translation, and what the build machine offers it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from esharp.records import frozen

Target = Literal["auto", "cpu", "cuda", "opencl", "cuda,opencl", "serial"]
Device = Literal["cuda", "opencl"]
FloatingPoint = Literal["fast", "strict", "loose"]
Loops = Literal["auto", "off"]
# Where its statement starts in the text, and whether it is in the header of a construct.
SiteKey = tuple[int, bool]


class KernelFile(NamedTuple):
    """What `--kernel NAME=FILE` gives. `parse/kernel_files.py` reads it."""

    name: str
    device: Device
    path: str
    text: str


@dataclass(frozen=True)
class Options:
    target: Target = "auto"
    fp: FloatingPoint = "fast"
    always_parallel: bool = False
    defines: tuple[str, ...] = ()  # NAME or NAME=VALUE, for preprocessed files
    include_dirs: tuple[str, ...] = ()
    best_tier: Literal["simd", "threads"] = "simd"  # tests lower it, to reach the threads tier
    always_chooses: bool = False  # for tests: ESHARP_CHOICE can pick the user's code at any site
    gpu_archs: tuple[str, ...] = ()  # as "sm_90"; with none, those of this machine's GPUs
    march: str | None = None  # the CPU to build for; with none, ESHARP_MARCH or this machine's
    # Not empty if other files are compiled apart. No two objects of a program may have the same.
    unit: str = ""
    accessors: tuple[str, ...] = ()  # of its private variables, that other files of a link need
    # Not empty if other files rely on the order of its types' bindings: see binding_tables.py.
    binding_tables: str = ""
    imports_round: bool = False  # a C name of the user's, that is one of libm's: see rounding.py
    # The file of `esharp.load`'s wrappers. Its sites get small blocks, from a team that is running.
    entries: str | None = None
    loops: Loops = "auto"  # whether DO loops are sites
    kernels: tuple[KernelFile, ...] = ()  # the user's own, that stand for procedures
    distribute: bool = False  # whether sites spread over the ranks of an MPI job

    @property
    def devices(self) -> tuple[Device, ...]:
        """The kinds of device that get kernels."""
        return tuple(each for each in get_args(Device) if each in self.target.split(","))

    @property
    def has_places(self) -> bool:
        """Whether data may lie elsewhere than on the host, which must then say what it uses."""
        return self.distribute or bool(self.devices)

    @property
    def is_for_cpu_alone(self) -> bool:
        return self.target in ("auto", "cpu") and not self.distribute

    @property
    def used_kernels(self) -> list[KernelFile]:
        return [each for each in self.kernels if each.device in self.devices]


@frozen
class Meaning:
    """What gfortran's flags make the statements of a file mean.

    A file can inline the procedures of another only if the two agree in this.
    """

    real_kinds: tuple[int, int] = (4, 8)  # of default real, and of double precision
    integer_kind: int = 4  # of default integer, and of default logical
    has_escapes: bool = False  # -fbackslash
    # -fno-automatic: a local keeps its value between calls, unless its procedure is RECURSIVE.
    saves_locals: bool = False
    has_small_frames: bool = False  # -fmax-stack-var-size makes more locals static than is usual
    # What -finit-real=nan and its kin give a local as a call starts, as ("real", "nan").
    presets: tuple[tuple[str, str], ...] = ()


@frozen
class Dialect:
    """What gfortran's flags say of how a file is read, and of what it means."""

    is_fixed: bool | None = None  # None: by the file's suffix
    is_preprocessed: bool | None = None  # whether the preprocessor must run; None: by the suffix
    fixed_columns: int | None = 72  # None: no limit
    meaning: Meaning = field(default_factory=Meaning)
    openmp: Literal["", "simd", "all"] = ""  # which OpenMP directives gfortran obeys
    serial_flag: str = ""  # one whose meaning kernels would not keep
    # Whether gfortran gives plain loops vectors as wide as a kernel's. Only costs depend on it.
    vectorises: bool = field(default=True, compare=False)
    # Whether it respects NaN, signed zeros and exceptions, and divides where the text does.
    keeps_ieee: bool = field(default=True, compare=False)


STANDARD_DIALECT = Dialect()


@frozen
class Rejection:
    """The code of a site cannot be printed, or the compiler fails on it."""

    message: str  # for the user
    keeps_loops: bool = False  # they build, and gfortran may get the user's statement wrong


@frozen
class Machine:
    vector_bytes: int = 16  # 64 for AVX-512, 32 for AVX2, 16 for NEON and SSE2
    vector_math: frozenset[str] = frozenset()  # libmvec's usable symbols, as "_ZGVeN16v_expf"
    loaded_math: frozenset[str] = frozenset()  # those of them that the compiler cannot link to
    rejected_kernels: frozenset[str] = frozenset()  # of the GPU's: those that NVRTC fails on
    rejected_sites: Mapping[SiteKey, Rejection] = field(default_factory=dict, hash=False)
