"""Runs esharp as a user does: in a process of its own, in a folder of the test's."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ESHARP = (sys.executable, "-m", "esharp")
_SETTINGS = ("ESHARP_NUM_THREADS", "ESHARP_PROFILE", "NO_COLOR", "FORCE_COLOR")

TOTAL = """\
program total
  integer, dimension(200000) :: a
  a = 2
  print "(i0)", sum(a)
end program total
"""

Result = subprocess.CompletedProcess[str]


def environment(**settings: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _SETTINGS} | settings


@dataclass(frozen=True)
class User:
    folder: Path

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def files(self) -> list[str]:
        return sorted(path.name for path in self.folder.iterdir())

    def start(self, *command: str | Path, stdin: str = "", **settings: str) -> Result:
        return subprocess.run(
            command,
            cwd=self.folder,
            env=environment(**settings),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
            check=False,
        )

    def esharp(self, *arguments: str, stdin: str = "", **settings: str) -> Result:
        return self.start(*ESHARP, *arguments, stdin=stdin, **settings)

    def output(self, *arguments: str, stdin: str = "", **settings: str) -> str:
        """What a command prints, when it must succeed and not complain."""
        done = self.esharp(*arguments, stdin=stdin, **settings)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def refusal(self, *arguments: str, **settings: str) -> str:
        """The message of a command that must fail, and briefly."""
        done = self.esharp(*arguments, **settings)
        assert (done.returncode, done.stdout) == (1, ""), done.stderr
        assert done.stderr.startswith("esharp: ")
        assert len(done.stderr.splitlines()) <= 2
        return done.stderr
