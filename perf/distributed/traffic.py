"""Counts the messages of a time loop whose problem grows with the ranks, and models a large job."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.tables import Table

from distributed.jobs import HERE, Job, Jobs, RankFigures, require_same

ROWS = 512
LOOPS = {"stencil": 1, "gradients": 2}  # the reductions in a step of each
_COUNTS = {
    "messages_sent": "Sent",
    "bytes_sent": "Bytes sent",
    "messages_received": "Received",
    "bytes_received": "Bytes received",
}
# What an answer holds for each total of a subtree, and for the flags: see runtime/ranks/tree.c.
_TOTAL_BYTES, _HEADER_BYTES = 32, 16


@dataclass(frozen=True)
class TimeLoop:
    """What a step takes is the difference between runs of `steps` and of twice as many."""

    jobs: Jobs
    executable: Path
    columns: int  # for each rank
    steps: int

    def _pair(self, ranks: int) -> list[Job]:
        job = Job(self.executable, ranks)
        counts = self.steps, 2 * self.steps
        return [replace(job, arguments=(ROWS, self.columns * ranks, each)) for each in counts]

    def counts(self, ranks: int) -> list[RankFigures]:
        """For one step, on each rank."""
        first, second = self._pair(ranks)
        _, shorter = self.jobs.profiled(first)
        run, longer = self.jobs.profiled(second)
        require_same(second, run.stdout, self.jobs.run(second.alone).stdout)
        return [
            {"neighbours": b["neighbours"], **{k: (b[k] - a[k]) / self.steps for k in _COUNTS}}
            for a, b in zip(shorter, longer, strict=True)
        ]

    def own_seconds(self, ranks: int, runs: int) -> float:
        """For one step on rank 0, whose messages cost nothing: see absent_ranks.c."""
        stand_in = self.jobs.library("absent_ranks")
        settings = {"PMI_RANK": "0", "PRETENDED_RANKS": str(ranks)}
        turns = [
            [self.jobs.clocked(x.alone, stand_in, settings=settings)[1] for x in self._pair(ranks)]
            for _ in range(runs)
        ]
        shorter, longer = (min(turn[which] for turn in turns) for which in (0, 1))
        return (longer - shorter) / self.steps


@dataclass(frozen=True)
class Network:
    latency: float  # seconds
    bandwidth: float  # bytes a second

    def seconds_for(self, counts: RankFigures) -> float:
        """A rank sends and receives at once, but one message after another in each direction."""
        return max(
            counts[f"messages_{way}"] * self.latency + counts[f"bytes_{way}"] / self.bandwidth
            for way in ("sent", "received")
        )

    def seconds_in_tree(self, ranks: int) -> float:
        """An order goes down, and an answer comes up with at most two totals for each level."""
        depth = tree_depth(ranks)
        answer = _HEADER_BYTES + 2 * depth * _TOTAL_BYTES
        return depth * (2 * self.latency + answer / self.bandwidth)


def tree_depth(ranks: int) -> int:
    """Each rank heads a run of ranks, and gives half of the rest to each of two children."""
    return ranks.bit_length() - 1


def _count_rows(name: str, each_rank: Sequence[RankFigures]) -> list[list[str]]:
    most = {key: max(each[key] for each in each_rank[1:]) for key in each_rank[0]}
    return [
        [name, str(len(each_rank)), who]
        + [f"{counts[key]:,.{0 if key.startswith('bytes') else 1}f}" for key in _COUNTS]
        + [f"{counts['neighbours']:.0f}"]
        for who, counts in (("rank 0", each_rank[0]), ("any other", most))
    ]


def measure(
    jobs: Jobs,
    names: Sequence[str],
    ranks: Sequence[int],
    columns: int,
    steps: int,
    model: Sequence[int],
    latency: float,
    bandwidth: float,
    runs: int,
) -> list[Table]:
    network = Network(latency * 1e-6, bandwidth * 1e9)
    counted = [["Program", "Ranks", "Of", *_COUNTS.values(), "Neighbours"]]
    parts = "Work", "Planning", "Messages", "Tree", "Step"
    modelled = [["Program", "Ranks", *(f"{each}, µs" for each in parts), "Efficiency"]]
    modelled[0].append("Planning for a rank, µs")
    for name in names:
        loop = TimeLoop(jobs, jobs.build(HERE / f"{name}.f90"), columns, steps)
        counts = {each: loop.counts(each) for each in sorted(ranks)}
        counted += (row for each in counts.values() for row in _count_rows(name, each))
        messages = max(map(network.seconds_for, counts[max(ranks)]))
        work = loop.own_seconds(1, runs)
        for size in model:
            planning = max(0, loop.own_seconds(size, runs) - work)
            seconds = [work, planning, messages, LOOPS[name] * network.seconds_in_tree(size)]
            cells = (f"{1e6 * each:,.0f}" for each in (*seconds, sum(seconds)))
            efficiency, for_a_rank = f"{work / sum(seconds):.0%}", f"{1e6 * planning / size:.2f}"
            modelled.append([name, f"{size:,}", *cells, efficiency, for_a_rank])
    counts_caption = (
        f"Measured, with {ROWS} by {columns} elements of each array for each rank. "
        '"Any other" is the most of any rank but 0, in each column. '
        "Neighbours are the ranks that it sent arrays to, in the whole run."
    )
    model_caption = (
        f"No such job was run. The network has a latency of {latency:g} µs and {bandwidth:g} GB/s. "
        "Work is the time of one share alone, and planning is what rank 0 of this many adds to "
        "that; both are timed in one process, with a stand-in for MPI. Messages are those of the "
        f"busiest of {max(ranks)} real ranks. Each reduction goes down the tree and up again."
    )
    return [
        Table("Messages in one step", counts_caption, counted),
        Table("A MODEL of one step", model_caption, modelled),
    ]
