"""Attributes, USE statements and the headers of procedures."""

import subprocess
import sys

import pytest

from esharp.parse.grammar import Use, read_attribute, read_header, read_use
from esharp.parse.tokens import Unreadable, tokenise


@pytest.mark.parametrize(
    ("text", "expected"),
    [("INTENT(in out)", "intent(inout)"), ("asynchronous",) * 2, ("dimension(n)", "dimension")],
)
def test_an_attribute(text, expected):
    assert read_attribute(tokenise(text)) == expected


@pytest.mark.parametrize(
    ("text", "is_intrinsic", "is_only", "names"),
    [
        ("m", False, False, []),
        (":: m, only:", False, True, []),
        ("m, only: only", False, True, [("only", "only")]),
        ("m, only => b", False, False, [("only", "b")]),
        (", non_intrinsic :: m, only: a, b => c", False, True, [("a", "a"), ("b", "c")]),
        (", intrinsic :: m", True, False, []),
        ("m, operator(.a.) => operator(.b.)", False, False, [("operator(.a.)", "operator(.b.)")]),
        ("m, only: operator(.eq.)", False, True, [("operator(==)",) * 2]),
        ("m, only: write (formatted)", False, True, [("write(formatted)",) * 2]),
    ],
)
def test_a_use_statement(text, is_intrinsic, is_only, names):
    assert read_use(tokenise(text)) == Use("m", is_intrinsic, is_only, names)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("subroutine s", ([], None, False)),
        ("subroutine s(a, *)", (["a", "*"], None, False)),
        ("pure subroutine s() bind(c, name='result')", ([], None, True)),
        ("real(8) elemental function s(bind, result) result(r)", (["bind", "result"], "r", False)),
        ("function s() bind(c) result(bind)", ([], "bind", True)),
    ],
)
def test_a_header(text, expected):
    header = read_header(tokenise(text))
    assert (header.name, header.dummies, header.result, header.has_binding) == ("s", *expected)


@pytest.mark.parametrize(
    ("reader", "text"),
    [
        (read_attribute, "automatic"),
        (read_attribute, "intent(on)"),
        (read_use, "m, only: a,"),
        (read_use, "m, only: a b"),
        (read_header, "character function f*8(x)"),
        (read_header, "subroutine s(a, &)"),
    ],
)
def test_an_unknown_form_is_unreadable(reader, text):
    with pytest.raises(Unreadable):
        reader(tokenise(text))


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
