"""The parts of the ranks' runtime that a job reaches only by chance."""

import subprocess
from pathlib import Path

from support import execute

from esharp.toolchain.compiler import find_compiler
from esharp.toolchain.runtime import HEADERS, RUNTIME_SOURCES


def test_sets_of_bytes_and_a_mirror_that_must_move(tmp_path):
    parts = (RUNTIME_SOURCES / x for x in ("places/ranges.c", "ranks/sets.c", "ranks/mirror.c"))
    words = (
        f"-I{RUNTIME_SOURCES}",
        f"-I{HEADERS}",
        Path(__file__).with_name("bookkeeping.c"),
        *parts,
    )
    subprocess.run([find_compiler().path, "-O1", *words, "-o", tmp_path / "program"], check=True)
    assert execute(tmp_path / "program") == "ok\n"
