"""The ways to run what a build has made: on threads, on devices, and on ranks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from cluster_support import Mpi
from gpu_support import gpu_environment
from opencl_support import opencl_environment, quick_to_build


@dataclass(frozen=True)
class Way:
    name: str
    tier: str | None = None  # that some site must have run on
    environment: Callable[[], Mapping[str, str]] = dict
    seconds_to_build: int = 0  # that a driver may take over each program's kernels
    launcher: tuple[str, ...] = ()  # the words before the executable


def on_team(tier: str, threads: int, choice: str = "") -> Way:
    variables = {"ESHARP_NUM_THREADS": str(threads), "ESHARP_CHOICE": choice}
    return Way(f"{threads} thread(s) {choice}".strip(), tier, lambda: variables)


def on_teams(tier: str, *counts: int) -> tuple[Way, ...]:
    return tuple(on_team(tier, each) for each in counts)


def on_ranks(mpi: Mpi) -> tuple[Way, ...]:
    """The first has no launcher. The last is the one whose sites are counted."""

    def way(ranks: int, threads: int) -> Way:
        variables = {"ESHARP_NUM_THREADS": str(threads), "ESHARP_POISON": "1"}
        return Way(
            f"{ranks} rank(s) of {threads} thread(s)",
            "ranks",
            lambda: mpi.settings | variables,
            launcher=tuple(mpi.command("", ranks)[:-1]),
        )

    return Way("no launcher", "ranks"), way(1, 1), way(2, 2), way(3, 1), way(4, 1)


ALONE = Way("1 thread")
ON_CUDA = Way("1 GPU", "cuda", gpu_environment)
ON_TWO_STAND_INS = Way(
    "2 stand-in GPUs", "cuda", lambda: gpu_environment(devices=2) | {"ESHARP_DEVICES": "all"}
)
ON_OPENCL = (
    Way("1 OpenCL device", "opencl", lambda: opencl_environment(1) | quick_to_build(), 5),
    Way("2 OpenCL devices", "opencl", lambda: opencl_environment(2) | quick_to_build(), 5),
)
