"""Generated code that does not build is our bug, and is kept for the report."""

import tempfile
from dataclasses import replace

import pytest

from esharp import InternalError, compile_program
from esharp.driver.project import Project


@pytest.mark.parametrize(("part", "name"), [("host", "host.f90"), ("kernels", "kernels.c")])
def test_the_user_is_not_blamed(tmp_path, monkeypatch, part, name):
    translate = Project.translate
    monkeypatch.setattr(Project, "translate", lambda it: replace(translate(it), **{part: "?\n"}))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    source = tmp_path / "valid.f95"
    source.write_text("end\n")
    with pytest.raises(InternalError, match=f"the generated code does not build: {name}:1"):
        compile_program([source], tmp_path / "valid")
    [kept] = tmp_path.glob("esharp-failed-*")
    assert (kept / name).read_text() == "?\n"
    assert not (tmp_path / "valid").exists()
