"""Builds a program from files that are compiled apart, each by esharp or by gfortran alone."""

from __future__ import annotations

import json
import os
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from support import SECONDS, STRICT, Explained

from esharp import Options
from esharp.parse import read_sources
from esharp.pipeline import translate
from esharp.toolchain.compiler import find_compiler
from esharp.toolchain.linking import SYSTEM_LIBRARIES, executable_arguments
from esharp.toolchain.machine import probe_machine
from esharp.toolchain.objects import compile_object


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str
    errors: str
    profile: dict[tuple[str, int], dict[str, Any]]  # by the file's name and the line


class Units:
    def __init__(self, folder: Path) -> None:
        self.folder, self.compiler = folder, find_compiler()

    def plain(self, name: str, text: str, *flags: str) -> str:
        (self.folder / name).write_text(text)
        self.compiler.run(*STRICT, "-fPIC", *flags, "-c", name, "-o", f"{name}.o", cwd=self.folder)
        return f"{name}.o"

    def esharp(self, name: str, text: str, *flags: str, **options: Any) -> str:
        """It sees no other file."""
        (self.folder / name).write_text(text)
        chosen = replace(Options("cpu", "strict", True, unit=name), **options)
        sources = read_sources([str(self.folder / name)], (), lambda _: b"")
        translation = translate(sources, chosen, probe_machine(self.compiler))
        Explained(text, translation.sites)
        output = Path(f"{name}.o")
        fortran = (*STRICT, *flags)
        compile_object(
            self.compiler, translation, chosen, fortran, output, is_pic=True, cwd=self.folder
        )
        return str(output)

    def link(self, name: str, *inputs: str) -> Path:
        is_shared = name.endswith(".so")
        paths = [str(self.folder / each) for each in inputs]
        ours = SYSTEM_LIBRARIES if is_shared else executable_arguments(self.compiler, paths)
        kind = ["-shared", "-Wl,-z,defs"] if is_shared else []
        self.compiler.run(*kind, *inputs, *ours, "-o", name, cwd=self.folder)
        return self.folder / name

    def run(self, *command: str | Path, **settings: str) -> Outcome:
        profile = self.folder / "profile.json"
        profile.unlink(missing_ok=True)
        usual = {"ESHARP_PROFILE": str(profile), "OMP_WAIT_POLICY": "passive"}
        usual["ESHARP_EXACT_THREADS"] = "1"
        done = subprocess.run(
            command,
            cwd=self.folder,
            env={**os.environ, **usual, **settings},
            capture_output=True,
            text=True,
            timeout=SECONDS / 4,
            check=False,
        )
        entries = json.loads(profile.read_text())["sites"] if profile.exists() else []
        by_place = {(Path(each["file"]).name, each["line"]): each for each in entries}
        return Outcome(done.returncode, done.stdout, done.stderr, by_place)
