"""The data of planning: the candidates for a site, and the plan that is chosen among them.

Neither holds generated text. A plan says which steps stand for the site and how their loops run,
and the emitters print it once.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from enum import Enum

from esharp.elemental.copies import Copy
from esharp.elemental.lowering import Lowered
from esharp.ir.entities import Procedure
from esharp.ir.expressions import Expr
from esharp.ir.interface import KernelCall
from esharp.ir.loops import Body, ParallelLoop
from esharp.ir.sites import Site
from esharp.partition.kernels import Kernel
from esharp.partition.measuring import Contest
from esharp.reasons import Reason, Refusal
from esharp.records import frozen, frozen_unique
from esharp.report import Note, Tier

SMALL = Reason.SMALL.note("it is so small that it runs inline")


class Strategy(Enum):
    FUSED = "kernels that it shares with the sites after it"
    INLINED = "kernels that also do the work of its array-valued functions"
    KERNELS = "kernels"
    THREADS = "Fortran loops on threads"
    TESTED_LOOPS = "plain Fortran loops, with the tests of overlap that the runtime makes"
    LOOPS = "plain Fortran loops"

    @property
    def tier(self) -> Tier:
        if self in (Strategy.TESTED_LOOPS, Strategy.LOOPS):
            return "serial"
        return "threads" if self is Strategy.THREADS else "simd"


@frozen_unique
class Candidate:
    """One way to run a site. Each pass gives a copy with more of the fields filled in."""

    strategy: Strategy
    site: Site
    number: int  # in the profile
    lowered: Lowered  # its steps, without their run-time tests
    followers: tuple[Site, ...] = ()  # the sites that may fuse with it
    parts: tuple[Lowered, ...] = ()  # the steps of each statement, before any loops were joined
    body: Body = ()  # the steps as they now stand
    notes: tuple[Note, ...] = ()
    notes_of_parts: Mapping[Site, tuple[Note, ...]] = field(default_factory=dict)
    guard: Expr | None = None  # unless it holds, the user's statement runs
    contest: Contest | None = None  # if the clock may pick the user's statement too
    keeps_statement: bool = False  # the user's statement always runs, since nothing would be faster
    may_yield: bool = False  # the guard may fail because the sites in its body would be faster
    calls: Mapping[ParallelLoop, KernelCall] = field(default_factory=dict)
    kernels: tuple[Kernel, ...] = ()
    frames: Mapping[Procedure, int] = field(default_factory=dict)


class TooManyFused(Refusal):
    """Sites cannot all fuse, but the first may with these followers."""

    def __init__(self, message: str, followers: tuple[Site, ...]) -> None:
        super().__init__(Reason.DEPENDENCE, message)
        self.followers = followers


@frozen
class Form:
    """The Fortran that stands for a site. With no steps it is the user's statement, counted."""

    title: str
    lowered: Lowered | None
    number: int | None = None  # in the profile; None if it must need no runtime
    guard: Expr | None = None  # unless it holds, the user's statement runs
    # Its parallel loops call these kernels, or else run on threads with these cycles an element.
    # With neither, they are plain loops.
    kernels: Mapping[ParallelLoop, KernelCall] | None = None
    cycles: Mapping[ParallelLoop, Expr] | None = None
    contest: Contest | None = None
    is_chained: bool = False  # loops may be waiting when it starts, and when it ends
    follows_queue: bool = False  # while some are, it takes its kernels however small it is


@frozen_unique
class Plan:
    site: Site
    tier: Tier
    notes: tuple[Note, ...] = ()
    host: Form | None = None  # None leaves the user's statement as it is
    serial: Form | None = None  # as plain loops; worked out only where those may be used
    kernels: tuple[Kernel, ...] = ()
    # The procedures whose large locals must move to the stack, with the bytes that those take.
    frames: Mapping[Procedure, int] = field(default_factory=dict)
    notes_of_parts: Mapping[Site, tuple[Note, ...]] = field(default_factory=dict)  # if it is fused
    copies: tuple[Copy, ...] = ()  # what gets parentheses, in text that is left to gfortran
    fallback: tuple[Site, ...] = ()  # the sites in a DO loop that keep plans: see fallbacks.py
    covers_inner_sites: bool = False  # they stay as written with it, and have no plans

    @property
    def uses_openmp(self) -> bool:
        return self.tier == "threads" and self.host is not None

    @property
    def leaves_inner_sites(self) -> bool:
        """Whether the user's loop stays, so that the sites in it have plans of their own."""
        is_as_written = self.tier == "serial" and self.host is None and self.serial is None
        return is_as_written and not self.covers_inner_sites

    @property
    def inner_sites(self) -> tuple[Site, ...]:
        """Those that have plans of their own, which come next."""
        return self.site.inner if self.leaves_inner_sites else self.fallback


Plans = tuple[Plan, ...]  # in the order of their numbers in the profile
