"""Checks ESHARP_PROFILE on a program that is already built: against perf, and for what it costs.

python perf/profile_check.py perf ./prog ARGS     the hottest entries of both, from one run
python perf/profile_check.py cost ./prog ARGS     the time with the profile, over that without
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from esharp import read_profile
from esharp.cli.profile.reading import Row

_HERTZ, _HOTTEST, _PAIRS = 997, 5, 5
_SAMPLE = re.compile(r"(\d+)/(\d+) +\w+ (.*)\n(?:  (\S+):(\d+).*\n)?")
_KERNEL = re.compile(r"esharp_\w+\.(.*):([\d+]+)")


def _run(command: Sequence[str], profile: str) -> float:
    started = time.perf_counter()
    settings = os.environ | {"ESHARP_PROFILE": profile}
    subprocess.run(command, env=settings, capture_output=True, check=True)
    return time.perf_counter() - started


def _function(symbol: str) -> str:
    """glibc has a version of these for each CPU."""
    return re.sub(r"^_*mem(?:cpy|move).*", "memcpy", re.sub(r"^_*memset.*", "memset", symbol))


def _name(row: Row) -> str:
    """perf knows a library's time by function, and not by caller."""
    if row.kind == "call":
        return _function(row.what.split()[-1])
    return f"{Path(row.file).name}:{row.line}" + ("" if row.kind == "site" else f" ({row.kind})")


def _holder(rows: Sequence[Row], file: str, line: int) -> str:
    own = (x for x in rows if x.kind not in ("site", "call", "io") and Path(x.file).name == file)
    around = (x for x in own if x.line <= line <= x.last_line)
    row = min(around, key=lambda x: (x.kind == "lines", x.last_line - x.line), default=None)
    return _name(row) if row else f"{file}:{line}"


def against_perf(command: Sequence[str], scratch: Path) -> None:
    data, written = str(scratch / "perf.data"), str(scratch / "profile.json")
    _run(["perf", "record", "-e", "cpu-clock", "-F", str(_HERTZ), "-o", data, *command], written)
    profile = read_profile(written)
    script = ["perf", "script", "-i", data, "-F", "pid,tid,ip,sym,srcline"]
    ours, theirs = defaultdict[str, float](float), defaultdict[str, float](float)
    twins: dict[str, str] = {}
    for process, thread, symbol, file, line in _SAMPLE.findall(
        subprocess.check_output(script, text=True)
    ):
        if kernel := _KERNEL.match(symbol):  # statements that share one are counted together
            name = kernel[1] + ":" + kernel[2].rstrip("+")
            twins |= {f"{kernel[1]}:{each}": name for each in kernel[2].split("+")}
        elif re.search(r"(?i)\.f\d*$", file):
            name = _holder(profile.rows, Path(file).name, int(line))
        else:
            name = _function(symbol)
        theirs[name] += (process == thread) / _HERTZ
    for row in (each for each in profile.rows if each.line):
        ours[twins.get(_name(row), _name(row))] += row.seconds
    total = sum(each.seconds for each in profile.rows)
    print(f"{profile.seconds:.3f} s in all, and the lines add up to {total:.3f} s")
    for title, ranked in (("profile", ours), ("perf", theirs)):
        print(f"the hottest by {title}:   profile    perf")
        for name in sorted(ranked, key=ranked.__getitem__, reverse=True)[:_HOTTEST]:
            print(f"{ours.get(name, 0):33.3f} {theirs.get(name, 0):7.3f}  {name}")


def cost(command: Sequence[str], scratch: Path) -> None:
    pairs = [(_run(command, "0"), _run(command, str(scratch / "p.json"))) for _ in range(_PAIRS)]
    plain, profiled = map(min, zip(*pairs, strict=True))
    print(f"{plain:.3f} s without, {profiled:.3f} s with: {profiled / plain:.3f} times as long")


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in ("perf", "cost"):
        sys.exit(__doc__)
    with TemporaryDirectory() as folder:
        (against_perf if sys.argv[1] == "perf" else cost)(sys.argv[2:], Path(folder))
