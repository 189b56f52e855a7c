"""The tutorial shows the example's own code, and what `explain` really prints."""

import re
import subprocess
import sys

import pytest
from support import ROOT, agree, gfortran_output, text_of

PAGE = (ROOT / "docs" / "tutorial.md").read_text()
LOOP, CARRIED, SITE = EXAMPLES = [
    ROOT / "examples" / "kepler" / f"{name}.f95" for name in ("loop", "carried", "site")
]


def words(text):
    return " ".join(text.split())


def test_its_fortran_is_in_the_example():
    blocks = re.findall(r"```fortran\n(.*?)```", PAGE, re.S)
    sources = words("".join(map(text_of, EXAMPLES)))
    assert blocks and all(words(block) in sources for block in blocks)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_explain_prints_its_lines(path):
    name = str(path.relative_to(ROOT))
    (quoted,) = re.findall(rf"\$ esharp explain {name}\n(.*?)```", PAGE, re.S)
    command = [sys.executable, "-m", "esharp", "explain", "--target", "cpu", name]
    shown = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert set(quoted.splitlines()) <= set(shown.splitlines())


@pytest.mark.parametrize(("path", "place"), [(LOOP, "do i = 1, n"), (SITE, "r = distance(")])
def test_the_site_gives_gfortrans_answer_for_the_loop(path, place, tmp_path):
    loop, ours = (text_of(each).replace("4000000", "40000") for each in (LOOP, path))
    run = agree(ours, tmp_path, fp="fast", expected=gfortran_output(loop))
    assert run.tier(place) == "simd" and run.threads(place) > 1
