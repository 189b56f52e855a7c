"""What a translation gives back: the generated files, and the tier of each site."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Literal

from esharp.ir.source import Location
from esharp.options import SiteKey

Tier = Literal["simd", "threads", "serial"]


@dataclass(frozen=True)
class Note:
    """Why a site is on its tier, or a warning about it. `code` is stable."""

    code: str
    message: str


@dataclass(frozen=True)
class KernelUsage:
    """What a GPU kernel takes for each thread, as ptxas reports it."""

    name: str
    arch: str
    registers: int
    spill_bytes: int
    stack_bytes: int


@dataclass(frozen=True)
class SiteReport:
    file: str
    line: int
    kind: str
    cpu: Tier
    reasons: tuple[Note, ...] = ()
    cuda: bool = False
    kernels: tuple[KernelUsage, ...] = ()  # of the GPU, for each architecture


@dataclass(frozen=True)
class Listing:
    """A site's part of each generated file. Fused statements and those of a WHERE share one."""

    origin: Location  # of the first of them
    host: str
    simd: str
    cuda: str


@dataclass(frozen=True)
class Suspect:
    """A site that has generated code, and so may be at fault if that does not build."""

    key: SiteKey
    gfortran_may_err: bool  # on the user's own statement, which is then no fallback
    lines: range = range(0)  # of the Fortran file that is compiled
    kernels: tuple[str, ...] = ()  # its pieces of kernels.c


def site_from_json(fields: Mapping[str, Any]) -> SiteReport:
    reasons = tuple(Note(**each) for each in fields["reasons"])
    kernels = tuple(KernelUsage(**each) for each in fields["kernels"])
    return replace(SiteReport(**fields), reasons=reasons, kernels=kernels)


@dataclass(frozen=True)
class DeviceCode:
    kernels: str
    launches: str
    procedures: str  # JSON: the kernels of elemental procedures, for `esharp.cuda`
    symbols: tuple[tuple[str, ...], ...]  # the names of the kernels of each of the sites


class Overlap(Enum):
    """Whether the program's calls may give a procedure two names for one array."""

    NONE = auto()
    POSSIBLE = auto()
    IN_CONCURRENT_LOOPS = auto()  # and some procedure has a DO CONCURRENT


@dataclass(frozen=True)
class Translation:
    """The files hold one character a byte: write them as Latin-1."""

    host: str
    kernels: str
    sites: tuple[SiteReport, ...]
    has_main: bool
    uses_openmp: bool  # host.f90 holds directives of ours, for the threads tier
    uses_lanes: bool  # kernels.c includes esharp_lanes.h
    print_serial: Callable[[], str]  # most builds need neither of these
    print_listings: Callable[[], tuple[Listing, ...]]
    device: DeviceCode | None = None
    changes_code: bool = True  # False if gfortran's own object would do as well
    suspects: tuple[Suspect, ...] = ()
    overlap: Overlap = Overlap.NONE

    @property
    def serial(self) -> str:
        return self.print_serial()

    @property
    def listings(self) -> tuple[Listing, ...]:
        """One for each of the sites."""
        return self.print_listings()
