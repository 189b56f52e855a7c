"""Checks both sides of each program in this pack, and times them in turns on the GPU.

Each side times its own rounds, after an untimed pass, so CUDA's start-up is not in the ratio. The
exit status is 1 if a side fails, prints a wrong answer, or does not run on the GPU.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from esharp.cli.verify.compare import compare_outputs

PACK = Path(__file__).absolute().parent
SIDES = ("hand-written", "esharp")
TARGET = 0.95
_ROW = "{:<14}{:>18}{:>12}{:>8}  {}"


class Failure(Exception):
    pass


def timed(name: str, side: str, arguments: list[str], profile: str = "0") -> float:
    """The seconds that one side reports, once its output is checked."""
    folder = PACK / name
    done = subprocess.run(
        [folder / side, *arguments],
        cwd=folder,
        env={**os.environ, "ESHARP_DEVICE": "cuda", "ESHARP_PROFILE": profile},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    messages = done.stderr.decode(errors="replace").strip()
    seconds = re.search(r"^seconds (\d*\.\d+)$", messages, re.MULTILINE)
    if done.returncode or not seconds:
        raise Failure(f"{side} ends with status {done.returncode}: {messages}")
    if line := compare_outputs((folder / "expected").read_bytes(), done.stdout).first_serious:
        raise Failure(f"{side} prints {line.parallel!r}, and gfortran {line.serial!r}")
    return float(seconds[1])


def check_it_uses_the_gpu(name: str, arguments: list[str]) -> None:
    """In a run of its own, since the profile costs time."""
    with TemporaryDirectory() as scratch:
        profile = Path(scratch, "profile.json")
        timed(name, "esharp", arguments, str(profile))
        sites = json.loads(profile.read_text())["sites"]
    in_the_rounds = [site for site in sites if site["calls"] >= 2 * int(arguments[1])]
    if not in_the_rounds or any(site["ran_on"] != "cuda" for site in in_the_rounds):
        raise Failure("esharp does not run every timed statement on the GPU")


def measure(name: str, arguments: list[str], runs: int) -> dict[str, float]:
    check_it_uses_the_gpu(name, arguments)
    turns = [{side: timed(name, side, arguments) for side in SIDES} for _ in range(runs)]
    return {side: min(turn[side] for turn in turns) for side in SIDES}


def main() -> None:
    cases = json.loads((PACK / "arguments.json").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each side; default: 5")
    parser.add_argument("--only", action="append", choices=cases, help="default: all")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    print(_ROW.format("program", "hand-written, ms", "esharp, ms", "ratio", f"target {TARGET:.0%}"))
    has_failed = False
    for name in options.only or cases:
        try:
            seconds = measure(name, cases[name], options.runs)
        except (Failure, OSError) as failure:
            print(f"{name:<14}{failure}", flush=True)
            has_failed = True
            continue
        ratio = seconds["hand-written"] / seconds["esharp"]
        times = (f"{1e3 * seconds[side]:.3f}" for side in SIDES)
        verdict = "met" if ratio >= TARGET else "MISSED"
        print(_ROW.format(name, *times, f"{ratio:.1%}", verdict), flush=True)
    sys.exit(int(has_failed))


if __name__ == "__main__":
    main()
