"""Checks both sides of each comparison in this pack, and times them on each kind of device.

Each side times its own rounds, after an untimed pass, so the driver's start-up is not in the ratio.
The exit status is 1 if a side fails, prints a wrong answer, or does not run on the device, or if
there is no device at all.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from esharp.cli.verify.compare import compare_outputs

PACK = Path(__file__).absolute().parent
SECTIONS = {  # and the peer in each
    "kernels": "hand-written",
    "devices": "one device",
    "streaming": "the CPU",
    "library": "own kernel",
}
TARGET = 0.95  # of the hand-written kernels' speed
_NO_DEVICE = 3  # the exit status, in host.h
_ROW = "{:<14}{:<8}{:<11}{:<14}{:>10}{:>12}{:>9}  {}"


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Program:
    name: str
    size: int
    rounds: int
    data_bytes: int
    sections: list[str]


@dataclass(frozen=True)
class Side:
    executable: str = "esharp"
    variables: Mapping[str, str] = field(default_factory=dict)

    def given(self, **variables: str) -> Side:
        return replace(self, variables={**self.variables, **variables})

    def run(self, folder: Path, size: int, rounds: int) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            [folder / self.executable, str(size), str(rounds)],
            cwd=folder,
            env={**os.environ, "ESHARP_PROFILE": "0", **self.variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )


def sides(section: str, program: Program, kind: str, devices: str) -> tuple[Side, Side]:
    """The peer, and esharp."""
    ours = Side().given(ESHARP_DEVICE=kind)
    if section == "kernels":
        return Side(f"hand-written-{kind}"), ours
    if section == "devices":
        return ours, ours.given(ESHARP_DEVICES=devices)
    if section == "streaming":
        a_tenth = str(program.data_bytes // 10)
        return ours.given(ESHARP_DEVICE="cpu"), ours.given(ESHARP_DEVICE_MEMORY=a_tenth)
    return ours.given(ESHARP_DEVICE_BLAS="off"), ours


def timed(program: Program, side: Side) -> float:
    """The seconds that one side reports, once its output is checked."""
    folder, who = PACK / program.name, side.executable
    done = side.run(folder, program.size, program.rounds)
    messages = done.stderr.decode(errors="replace").strip()
    seconds = re.search(r"^seconds (\d*\.\d+)$", messages, re.MULTILINE)
    if done.returncode or not seconds:
        raise Failure(f"{who} ends with status {done.returncode}: {messages}")
    if line := compare_outputs((folder / "expected").read_bytes(), done.stdout).first_serious:
        raise Failure(f"{who} prints {line.parallel!r}, and gfortran {line.serial!r}")
    return float(seconds[1])


def timed_sites(program: Program, side: Side, kind: str) -> list[dict[str, int]]:
    """What the profile says of the statements in the rounds, which must run on the device."""
    with TemporaryDirectory() as scratch:
        profile = Path(scratch, "profile.json")
        timed(program, side.given(ESHARP_PROFILE=str(profile)))
        sites = json.loads(profile.read_text())["sites"]
    in_the_rounds = [site for site in sites if site["calls"] >= 2 * program.rounds]
    if not in_the_rounds or any(site["ran_on"] != kind for site in in_the_rounds):
        raise Failure("esharp does not run every timed statement on the device")
    return in_the_rounds


def measure(section: str, program: Program, kind: str, options: argparse.Namespace) -> list[str]:
    """The last columns of its row."""
    both = sides(section, program, kind, options.devices)
    sites = timed_sites(program, both[1], kind)
    places = max(site["places"] for site in sites)
    if section == "devices" and places == 1:
        return ["", "", "", "not measured: it ran on one device"]
    turns = [[timed(program, side) for side in both] for _ in range(options.runs)]
    peer, ours = map(min, zip(*turns, strict=True))
    moved = sum(site["bytes_to_device"] + site["bytes_to_host"] for site in sites) / 2  # passes
    remarks = {
        "kernels": f"{TARGET:.0%} {'met' if peer / ours >= TARGET else 'MISSED'}",
        "devices": f"{places} places",
        "streaming": f"copies {moved / ours / 1e9:.1f} GB/s",
    }
    times = (f"{1e3 * each:.3f}" for each in (peer, ours))
    return [*times, f"{peer / ours:.1%}", remarks.get(section, "")]


def kinds_present(kinds: list[str], programs: list[Program]) -> Iterator[str]:
    folder = next((PACK / each.name for each in programs if "kernels" in each.sections), None)
    for kind in kinds:
        done = Side(f"hand-written-{kind}").run(folder, 1, 1) if folder else None
        if done and done.returncode == _NO_DEVICE:
            print(f"{kind} is not measured: {done.stderr.decode(errors='replace').strip()}")
        else:
            yield kind


def main() -> None:
    contents = json.loads((PACK / "contents.json").read_text())
    programs = [Program(**each) for each in contents["programs"]]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--runs", type=int, default=5, help="of each side; default: 5")
    add("--only", action="append", choices=[each.name for each in programs], help="default: all")
    add("--section", action="append", choices=SECTIONS, help="default: all")
    add("--kind", action="append", choices=contents["kinds"], help="default: all that are here")
    add("--devices", default="all", help="ESHARP_DEVICES for the section `devices`; default: all")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    kinds = options.kind or list(kinds_present(contents["kinds"], programs))
    print(_ROW.format("program", "kind", "section", "peer", "peer, ms", "esharp, ms", "speed", ""))
    has_failed = not kinds
    for kind in kinds:
        for section in options.section or SECTIONS:
            for each in programs:
                if section not in each.sections or each.name not in (options.only or [each.name]):
                    continue
                try:
                    figures = measure(section, each, kind, options)
                except (Failure, OSError) as failure:
                    figures, has_failed = ["", "", "", str(failure)], True
                print(
                    _ROW.format(each.name, kind, section, SECTIONS[section], *figures), flush=True
                )
    sys.exit(int(has_failed))


if __name__ == "__main__":
    main()
