"""docs/architecture.md has a section for each pass, and quotes what that pass really gives."""

import re
from pathlib import Path

import pytest
from support import ROOT, translated

from esharp.pipeline import PASSES

PAGE = (ROOT / "docs" / "architecture.md").read_text()
SECTIONS = dict(re.findall(r"^### ([a-z]+)\n(.*?)(?=^##)", PAGE, re.S | re.M))


def words(text):
    return " ".join(text.split())


def test_each_pass_has_its_section():
    assert list(SECTIONS) == [each.name for each in PASSES]


def test_the_listings_are_in_the_dumps(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ESHARP_DUMP", "all")
    source = Path("step.f90")
    source.write_text(re.search(r"```fortran\n(.*?)```", PAGE, re.S)[1])
    translated(source, target="cuda", gpu_archs=("sm_90",))
    dumps = dict(re.findall(r"^== (\w+)(.*?)(?=^== |\Z)", capsys.readouterr().err, re.S | re.M))
    quoted = [
        (name, words(piece))
        for name, section in SECTIONS.items()
        for listing in re.findall(r"```text\n(.*?)```", section, re.S)
        for piece in listing.split("...")
    ]
    assert (
        quoted and [(name, text) for name, text in quoted if text not in words(dumps[name])] == []
    )


@pytest.mark.parametrize("page", ["architecture.md", "runtime.md"])
def test_the_files_that_it_names_exist(page):
    text = (ROOT / "docs" / page).read_text()
    names = set(re.findall(r"`(\w[\w/]*(?:/|\.py|\.c))`", text)) - {"kernels.c", "launches.c"}
    folders = ROOT, ROOT / "esharp", ROOT / "esharp" / "runtime"
    assert names and {x for x in names if not any((each / x).exists() for each in folders)} == set()
