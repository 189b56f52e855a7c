"""Checks generated programs against gfortran. See docs/fuzzing.md."""

from __future__ import annotations

import argparse
import gc
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).absolute().parents[1]))
sys.path.extend(str(Path(__file__).absolute().parents[1] / each) for each in ("cluster", "gpu"))

from fuzz.builds import BUILDS, CHECKED, REFERENCE, Build, Outcome, reference_outcomes
from fuzz.counts import NestRun, SiteCounts
from fuzz.failures import Failure, compare
from fuzz.generator import generate
from fuzz.program import batch_source
from fuzz.shrinker import shrink
from fuzz.ways import ALONE


@dataclass
class Campaign:
    builds: Sequence[Build]
    folder: Path
    shrink_each_kind: int = 3  # how many failures of one build and kind are worth shrinking
    rotate: bool = False  # each batch goes to one build, not to all
    batches: int = 0
    checked: Counter[str] = field(default_factory=Counter)
    sites: dict[str, SiteCounts] = field(default_factory=lambda: defaultdict(SiteCounts))
    failures: list[Failure] = field(default_factory=list)
    # Programs on which gfortran fails, or disagrees with itself. They say nothing about esharp.
    set_aside: list[Failure] = field(default_factory=list)

    def check(self, seeds: Sequence[int]) -> None:
        programs = [generate(seed) for seed in seeds]
        references = []
        for program, run in zip(programs, reference_outcomes(programs), strict=True):
            if run.fault:
                self._set_aside(Failure(program, REFERENCE, ALONE, Outcome(), run))
            else:
                references.append((program, run))
        found = []
        turn = self.batches % len(self.builds)
        self.batches += 1
        for build in self.builds[turn : turn + 1] if self.rotate else self.builds:
            taken = [(program, run) for program, run in references if build.takes(program)]
            self.checked[build.name] += len(taken)
            found += compare(build, taken, self.sites[build.name])
        doubted = {each.program.seed for each in found if _may_be_gfortrans_fault(each)}
        in_doubt = [each for each in references if each[0].seed in doubted]
        doubts = compare(CHECKED, [each for each in in_doubt if each[0].is_lawful])
        doubts += compare(REFERENCE, [each for each in in_doubt if each[0].has_quick_reference])
        for doubt in {each.program.seed: each for each in doubts}.values():
            self._set_aside(doubt)
        unsound = {doubt.program.seed for doubt in doubts}
        for failure in found:
            if not (failure.program.seed in unsound and _may_be_gfortrans_fault(failure)):
                self._record(failure)

    def idle_builds(self) -> list[str]:
        """The builds that tested nothing, because no site ran on their tier."""
        return [
            build.name
            for build in self.builds
            if self.checked[build.name]
            and not all(self.sites[build.name].ran[each] for each in build.tiers)
        ]

    @property
    def has_passed(self) -> bool:
        has_strays = any(each.off_the_gpu for each in self.sites.values())
        return not (self.failures or self.idle_builds() or has_strays)

    def summary(self) -> str:
        lines = []
        for build in {each.name: each for each in self.builds}.values():
            failures = [each for each in self.failures if each.build is build]
            lines.append(f"{build.name}: {self.checked[build.name]} programs, {len(failures)} fail")
            sites = self.sites[build.name]
            tallies = {"sites": sites.planned, "ran on": sites.ran, "reasons": sites.reasons}
            lines += [f"  {title}: {_listed(tally)}" for title, tally in tallies.items() if tally]
            if build.tiers and sites.statements:
                lines.append(f"  statements that ran in parallel: {_share(sites.statements)}")
            if sites.spread:
                lines.append(f"  promised sites that spread over ranks: {_share(sites.spread)}")
            lines += _shares_of_nests(sites.nests) if build.tiers else []
            lines += [
                f"  promised to the GPU, but ran elsewhere: {each}" for each in sites.off_the_gpu
            ]
            for kind in sorted({each.kind for each in failures}):
                seeds = [each.program.seed for each in failures if each.kind == kind]
                lines.append(f"  {kind} ({len(seeds)}): {' '.join(map(str, seeds[:20]))}")
        if self.set_aside:
            seeds = " ".join(str(each.program.seed) for each in self.set_aside)
            lines.append(f"set aside, since gfortran fails or differs from itself: {seeds}")
        lines += [f"{name}: no site ran in parallel" for name in self.idle_builds()]
        return "\n".join(lines)

    def _record(self, failure: Failure) -> None:
        alike = sum((f.build, f.kind) == (failure.build, failure.kind) for f in self.failures)
        if alike < self.shrink_each_kind:
            failure = shrink(failure)
        self.failures.append(failure)
        print(failure.save(self.folder), flush=True)

    def _set_aside(self, failure: Failure) -> None:
        self.set_aside.append(failure)
        failure.save(self.folder / "gfortran")


def _may_be_gfortrans_fault(failure: Failure) -> bool:
    program = failure.program
    can_be_checked = (
        program.is_lawful or program.has_quick_reference
    ) and failure.build is not CHECKED
    return can_be_checked and failure.actual.fault in (None, "crash")


def _share(tally: Counter[bool]) -> str:
    return f"{tally[True]} of {tally.total()} ({tally[True] / tally.total():.0%})"


def _shares_of_nests(nests: Sequence[NestRun]) -> list[str]:
    if not nests:
        return []
    share = _share(Counter(each.is_parallel for each in nests))
    alone: dict[str, list[bool]] = defaultdict(list)
    for each in (x for x in nests if len(x.kinds) == 1):
        alone[each.kinds[0]].append(each.is_parallel)
    by_kind = ", ".join(f"{kind} {sum(ran)}/{len(ran)}" for kind, ran in sorted(alone.items()))
    serial = " ".join(str(each.seed) for each in nests if not each.is_parallel)
    return [
        f"  independent nests that ran in parallel: {share}",
        f"    of those with one kind of statement: {by_kind}",
        *([f"    some that did not: {serial[:159]}"] if serial else []),
    ]


def _listed(tally: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in tally.most_common())


def _seeds(text: str) -> list[int]:
    seeds: list[int] = []
    for part in text.split(","):
        first, _, end = part.partition(":")
        seeds += range(int(first), int(end or int(first) + 1))
    return seeds


def _builds(text: str) -> list[Build]:
    if unknown := set(text.split(",")) - BUILDS.keys():
        raise argparse.ArgumentTypeError(f"{min(unknown)} is not one of {', '.join(BUILDS)}")
    return [BUILDS[name] for name in text.split(",")]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seeds", type=_seeds, required=True, help="A:B (without B), or a list such as 3,7,10:20")
    add("--tiers", type=_builds, default="simd,threads,serial,fast", help=", ".join(BUILDS))
    add("--failures", type=Path, default=Path("fuzz-failures"), help="where to save them")
    add("--batch", type=int, default=50, help="programs that are built together")
    add("--rotate", action="store_true", help="give each batch to one of the tiers, in turn")
    add("--no-shrink", action="store_true")
    add("--print", action="store_true", help="print the programs, and check nothing")
    options = parser.parse_args(arguments)
    if options.print:
        print(batch_source([generate(seed) for seed in options.seeds]), end="")
        return 0
    campaign = Campaign(options.tiers, options.failures, rotate=options.rotate)
    if options.no_shrink:
        campaign.shrink_each_kind = 0
    try:
        for start in range(0, len(options.seeds), options.batch):
            seeds = options.seeds[start : start + options.batch]
            campaign.check(seeds)
            progress = f"to seed {seeds[-1]}: {len(campaign.failures)} failures"
            print(f"{progress}, {sum(os.times()[:4]):.0f} s of CPU", file=sys.stderr, flush=True)
    finally:
        print(campaign.summary())
    return 0 if campaign.has_passed else 1


if __name__ == "__main__":
    gc.set_threshold(100_000)
    sys.exit(main())
