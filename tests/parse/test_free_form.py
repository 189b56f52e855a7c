"""Free-form files as people save them."""

import pytest
from front_end import described, printed, program_of, sources_of, texts_of

from esharp.ir.entities import ScopeKind
from esharp.ir.expressions import Literal

PLAIN = b"program p\nreal :: a(3)\na = 1\nend\n"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + PLAIN,
        PLAIN.rstrip(),
        PLAIN.replace(b"\n", b"\t\n\t"),
        PLAIN.replace(b"\n", b"\n\f\n"),
        PLAIN.replace(b"\n", b" ! caf\xe9 \x85 it's\n"),
        PLAIN.replace(b"\n", " ! \u03c0 \u2028 &\n".encode()),
        PLAIN.replace(b"\n", b" ;; "),
        PLAIN.replace(b"\n", b"\n" + b" " * 200),
    ],
    ids=[
        "crlf",
        "bom",
        "no-newline",
        "tabs",
        "form-feed",
        "latin-1",
        "utf-8",
        "semicolons",
        "deep-indent",
    ],
)
def test_each_way_of_saving_gives_the_same_statements(content: bytes) -> None:
    sources = sources_of(content)
    expected = ["program p", "real :: a(3)", "a = 1", "end"]
    assert [each.text for each in sources.statements] == expected
    assert [sources.source.text[each.start : each.end] for each in sources.statements] == expected
    assert sources.source.text.count("\n") == len(sources.source.origins)


def test_the_text_is_kept_byte_for_byte() -> None:
    content = b"  PRINT *, 'caf\xe9 \xcf\x80'  ! \xff\n\n\tEnd\n"
    program = program_of(content)
    assert program.source.text.encode("latin-1") == content
    (item,) = printed(program.units[0])
    assert isinstance(item, Literal) and item.value == "caf\xe9 \xcf\x80"


def test_letter_case_matters_only_in_strings() -> None:
    program = program_of("REAL(KIND=8)\t:: Speed(2)\nPrint *, SQRT(sPEED) .GT. 1D0, 'Ab'\nEND\n")
    comparison, string = printed(program.units[0])
    assert described(comparison) == "logical4/1"
    assert isinstance(string, Literal) and string.value == "Ab"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("a = b + &\n    c", "a = b + c"),
        ("a = b + & ! why\n! it's a comment\n\n  & c ! more", "a = b +  c"),
        ("a = lo&\n  &ng", "a = long"),
        ("call&\nsub", "call sub"),
        ("s = 'ab &\n  ! between\n   & cd'", "s = 'ab  cd'"),
        ("s = 'ab&\n    cd'", "s = 'abcd'"),
        ("s = 'it'&\n&'s'", "s = 'it''s'"),
        ("s = 'a ! b; c & d' ! e", "s = 'a ! b; c & d'"),
        ("s = \"it's\" // '\\' ! \"", "s = \"it's\" // '\\'"),
        ("10 format(4h'!;&, i5)", "format(4h'!;&, i5)"),
    ],
)
def test_continuation_comments_and_strings(content: str, text: str) -> None:
    assert texts_of(content + "\nend\n") == [text, "end"]


def test_a_span_runs_from_the_label_to_the_last_character() -> None:
    sources = sources_of("x = 1;  010 a = b + & ! one\n   c ; y = 2 ! two\nend\n")
    _, site, after, _ = sources.statements
    assert sources.source.text[site.start : site.end] == "010 a = b + & ! one\n   c"
    assert (site.label, site.text, site.location.line) == (10, "a = b + c", 1)
    assert (after.label, after.location.line) == (None, 2)


def test_a_long_line_is_not_cut() -> None:
    line = "a = " + " + ".join(["b"] * 2000)
    assert texts_of(line + "\nend\n")[0] == line


def test_a_main_program_needs_no_program_statement() -> None:
    units = program_of("module m\nend\nuse m\ncall s\nend\nsubroutine s\nend\n").units
    kinds = [ScopeKind.MODULE, ScopeKind.PROGRAM, ScopeKind.PROCEDURE]
    assert [unit.kind for unit in units] == kinds
    assert units[1].header is None
    assert units[1].first_executable and units[1].first_executable.text == "call s"
