"""The usual statements are read without fparser, and as it reads them."""

import re
import subprocess
import sys

import pytest

from esharp.parse import grammar
from esharp.parse.tokens import Unreadable, tokenise

ATTRIBUTES = ["intent(in out)", "INTENT(IN)", "optional", "target", "asynchronous", "intent(on)"]
USES = [
    "m",
    ":: m",
    "m, only:",
    "m, only: only",
    "m, a => b",
    "m, only: a, b => c, d",
    "m, only: operator(+), a",
    ", intrinsic :: iso_c_binding, only: c_int",
    ", non_intrinsic :: m",
    "m, only: a,",
]
HEADERS = [
    "subroutine s",
    "subroutine s()",
    "subroutine s(a, *)",
    "pure subroutine s(a, b) bind(c)",
    "subroutine s(a) result(b)",
    "function f",
    "function f() result(r)",
    "real(8) elemental function f(a, result) result(r)",
]


def read(reader, text):
    try:
        return repr(reader(tokenise(text)))
    except Unreadable:
        return None


@pytest.mark.parametrize(
    ("reader", "texts"),
    [
        (grammar.read_attribute, ATTRIBUTES),
        (grammar.read_use, USES),
        (grammar.read_header, HEADERS),
    ],
)
def test_fparser_agrees(reader, texts, monkeypatch):
    ours = [read(reader, each) for each in texts]
    for name in ("_USUAL_ATTRIBUTE", "_USUAL_USE", "_USUAL_HEADER"):
        monkeypatch.setattr(grammar, name, re.compile("(?!)"))
    assert ours == [read(reader, each) for each in texts]


def test_a_usual_file_loads_neither_fparser_nor_the_gpu_passes(tmp_path):
    (tmp_path / "s.f90").write_text(
        "subroutine s(a)\nuse iso_c_binding, only: c_int\nreal, intent(out) :: a(:)\na = 1\nend\n"
    )
    script = f"""
import sys, esharp
esharp.explain_program([{str(tmp_path / "s.f90")!r}], esharp.Options(target="cpu"))
assert not {{"fparser", "esharp.residency.tracking"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
