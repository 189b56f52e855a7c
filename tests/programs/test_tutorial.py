"""The tutorial shows the example's own code, and what `explain` really prints."""

import re
import subprocess
import sys

import pytest
from support import ROOT, agree, gfortran_output, text_of

PAGE = (ROOT / "docs" / "tutorial.md").read_text()
LOOP, SITE = (ROOT / "examples" / "kepler" / name for name in ("loop.f95", "site.f95"))


def words(text):
    return " ".join(text.split())


def test_its_fortran_is_in_the_example():
    blocks = re.findall(r"```fortran\n(.*?)```", PAGE, re.S)
    sources = words(text_of(LOOP) + text_of(SITE))
    assert blocks and all(words(block) in sources for block in blocks)


@pytest.mark.parametrize("path", [LOOP, SITE], ids=lambda path: path.stem)
def test_explain_prints_its_lines(path):
    name = str(path.relative_to(ROOT))
    (quoted,) = re.findall(rf"\$ esharp explain {name}\n(.*?)```", PAGE, re.S)
    command = [sys.executable, "-m", "esharp", "explain", "--target", "cpu", name]
    shown = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert set(quoted.splitlines()) <= set(shown.splitlines())


def test_the_site_gives_the_loops_answer(tmp_path):
    loop, site = (text_of(path).replace("4000000", "40000") for path in (LOOP, SITE))
    run = agree(site, tmp_path, fp="fast", expected=gfortran_output(loop))
    assert run.tier("r = distance(") == "simd" and run.threads("r = distance(") > 1
