"""What a translation gives back: the generated files, and the tier of each site."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Tier = Literal["simd", "threads", "serial"]


@dataclass(frozen=True)
class Note:
    """Why a site is on its tier, or a warning about it. `code` is stable."""

    code: str
    message: str


@dataclass(frozen=True)
class SiteReport:
    file: str
    line: int
    kind: str
    cpu: Tier
    reasons: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Translation:
    """The three files hold one character a byte: write them as Latin-1."""

    serial: str
    host: str
    kernels: str
    sites: tuple[SiteReport, ...]
    has_main: bool
    uses_openmp: bool  # host.f90 holds directives of ours, for the threads tier
    uses_lanes: bool  # kernels.c includes esharp_lanes.h
