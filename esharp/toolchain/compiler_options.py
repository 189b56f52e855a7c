"""Makes `compiler_options()` tell of the user's command, and not of the one that builds the host.

gfortran folds the call into a constant, so the host gets that constant in the call's place.
gfortran itself says whether a name means that function, and what it gives under the user's command.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from esharp.toolchain.compiler import Compiler, run_command
from esharp.toolchain.originals import scratch_folder

_DUMP = ("-fsyntax-only", "-fdump-fortran-original")
_GAP = r"(?:[ \t]|&[ \t]*(?:!.*)?\n(?:[ \t]*(?:[!#].*)?\n)*(?:[ \t]*&)?)*"
_RENAME = re.compile(rf"([\w$]+){_GAP}=>{_GAP}compiler_options\b", re.I)
_STRING_OR_COMMENT = r"""'[^']*'|"[^"]*"|!.*"""
# It is right in both source forms, and draws no warning.
_PROBE = """\
      use, intrinsic :: iso_fortran_env, only: compiler_options
      print *, transfer(compiler_options(), (/ 0_1 /))
      end
"""


def spell_out_options(
    compiler: Compiler,
    host: Path,
    host_flags: Sequence[str],
    user_command: Sequence[str],
    cwd: Path | None,
) -> None:
    """`user_command` has gfortran's options, and then the name of the user's file."""
    text = host.read_bytes().decode("latin-1")
    if "compiler_options" not in text.lower():
        return
    dump = compiler.run(*host_flags, *_DUMP, host, cwd=cwd).decode("latin-1")
    names = {"compiler_options", *map(str.lower, _RENAME.findall(text))}
    if not (names := {each for each in names if _is_always_intrinsic(each, dump)}):
        return
    value = _literal(_options_under(compiler, user_command))
    call = rf"(?<![\w$%])(?:{'|'.join(map(re.escape, names))})({_GAP})\(({_GAP})\)"

    def spelled(found: re.Match[str]) -> str:
        return found[0] if found[1] is None else value + found[1] + found[2]

    text = re.sub(f"{_STRING_OR_COMMENT}|{call}", spelled, text, flags=re.I)
    host.write_bytes(text.encode("latin-1"))


def _is_always_intrinsic(name: str, dump: str) -> bool:
    pattern = rf"symtree: '{re.escape(name)}' *\|\| symbol: .*\n.*\n *attributes: (.*)"
    found = re.findall(pattern, dump)
    return bool(found) and all("USE-ASSOC(iso_fortran_env)" in each for each in found)


def _options_under(compiler: Compiler, command: Sequence[str]) -> str:
    *options, name = command
    with scratch_folder() as scratch:
        probe = scratch / os.path.basename(name)  # the name has a say in the options
        probe.write_text(_PROBE)
        # The user's own file of dependencies must stay as it is.
        elsewhere = ["-MF", str(scratch / "probe.deps")] if {"-MD", "-MMD"} & {*options} else []
        words = [compiler.path, *options, *elsewhere, *_DUMP, str(probe)]
        dump = run_command(words, None).decode("latin-1")
        ours = [
            os.fsencode(" ".join(each)).decode("latin-1") for each in (elsewhere, _DUMP) if each
        ]
    codes = re.findall(r"(-?\d+)_1\b", dump.rpartition("TRANSFER")[2])
    value = "".join(chr(int(each) % 256) for each in codes)
    for each in ours:
        value = value.replace(f" {each}", "")
    return value


def _literal(value: str) -> str:
    quoted = "'" + value.replace("'", "''") + "'"
    return re.sub(r"[\0-\x1f\\]", lambda found: f"' // achar({ord(found[0])}) // '", quoted)
