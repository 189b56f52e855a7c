"""Runs esharp-gfortran as a build system does."""

import json
import os
import re
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from support import ROOT, SECONDS

from esharp import read_build_report
from esharp.toolchain.compiler import find_compiler

ALWAYS = {"ESHARP_OPTIONS": "--target cpu --always-parallel"}
_COMMANDS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
_SCRIPT = f"""\
#!{sys.executable}
import sys
sys.path.insert(0, {str(ROOT)!r})
from {{0}} import {{1}}
{{1}}()
"""


@dataclass
class Builder:
    folder: Path

    def __post_init__(self):
        self.driver = self.folder / "bin" / "esharp-gfortran"
        self.driver.parent.mkdir()
        for name, entry in _COMMANDS.items():
            self.driver.with_name(name).write_text(_SCRIPT.format(*entry.split(":")))
            self.driver.with_name(name).chmod(0o755)
        self.real = find_compiler().path
        self.records = self.folder / "records.jsonl"

    def write(self, **files):
        """`main_f90` is main.f90."""
        for name, text in files.items():
            (self.folder / ".".join(name.rsplit("_", 1))).write_text(text)

    @cached_property
    def spy(self):
        """The settings for a gfortran that notes what it is given, for `seen`."""
        (notes := self.folder / "spy").mkdir()
        script = Path(__file__).with_name("spying-gfortran")
        return {"ESHARP_FC": str(script), "REAL_FC": self.real, "SPY": str(notes)}

    def seen(self, what):
        """The lines of its "commands" or "kernels", since the last time that this was asked."""
        notes = Path(self.spy["SPY"], what)
        lines = notes.read_text().splitlines() if notes.exists() else []
        notes.unlink(missing_ok=True)
        return lines

    def start(self, *command, **settings):
        usual = {
            "ESHARP_REPORT": str(self.records),
            "ESHARP_OPTIONS": "--target cpu",
            "OMP_WAIT_POLICY": "passive",
        }
        return subprocess.run(
            command,
            cwd=self.folder,
            env={**os.environ, **usual, **settings},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=SECONDS,
            check=False,
        )

    def succeed(self, *command, **settings):
        done = self.start(*command, **settings)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def ours(self, *arguments, **settings):
        done = self.start(self.driver, *arguments, **settings)
        assert (done.returncode, done.stderr) == (0, "")

    def theirs(self, *arguments):
        self.succeed(self.real, *arguments)

    def run(self, program="./a.out", **settings):
        """What it prints, and the tier that each place ran on."""
        profile = self.folder / "profile.json"
        profile.unlink(missing_ok=True)
        output = self.succeed(program, ESHARP_PROFILE=str(profile), **settings)
        entries = json.loads(profile.read_text())["sites"] if profile.exists() else []
        return output, {f"{Path(x['file']).name}:{x['line']}": x["ran_on"] for x in entries}

    def threads(self, *command, **settings):
        """What it prints when it may take three threads, and how many each place took."""
        profile = self.folder / "profile.json"
        profile.unlink(missing_ok=True)
        settings = {"ESHARP_PROFILE": str(profile), "ESHARP_NUM_THREADS": "3", **settings}
        settings["ESHARP_EXACT_THREADS"] = "1"
        output = self.succeed(*command, **settings)
        entries = json.loads(profile.read_text())["sites"]
        return output, {f"{Path(x['file']).name}:{x['line']}": x["threads"] for x in entries}

    def expected(self, *arguments):
        """What gfortran's build prints. Its module files stay apart from ours."""
        apart = self.folder / "apart"
        apart.mkdir(exist_ok=True)
        for source in (each for each in arguments if not each.startswith("-")):
            (apart / source).write_bytes((self.folder / source).read_bytes())
        subprocess.run([self.real, "-w", *arguments], cwd=apart, check=True, timeout=SECONDS)
        return self.succeed(apart / "a.out")

    def agree(self, *arguments, only_ours=0):
        """Builds both ways and compares. gfortran does not get the last `only_ours` arguments.

        A line that ends in `! simd` must run on that tier, and one in `! parallel` on either. Any
        other word there is the reason why the line is serial.
        """
        self.succeed(self.driver, *arguments, **ALWAYS)
        output, tiers = self.run(ESHARP_NUM_THREADS="3")
        assert output == self.expected(*arguments[: len(arguments) - only_ours])
        for name in (each for each in arguments if not each.startswith("-")):
            for number, line in enumerate((self.folder / name).read_text().splitlines(), 1):
                if mark := re.search(r" ! ([\w-]+)$", line):
                    site = self.site(place := f"{name}:{number}")
                    met = {tiers.get(place), *(each.code for each in site.reasons)}
                    met |= {"parallel"} if met & {"simd", "threads"} else set()
                    assert mark[1] in met, (line, site)

    @property
    def report(self):
        return read_build_report(self.records)

    def site(self, place):
        """The first on a line, as the last compilation of its file recorded it."""
        assert self.report.left_to_gfortran == {}
        return next(x for x in self.report.sites if f"{Path(x.file).name}:{x.line}" == place)
