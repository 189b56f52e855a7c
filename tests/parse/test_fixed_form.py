"""Fixed form, and the free form that it is converted to."""

import subprocess
from pathlib import Path

import pytest
from front_end import program_of, sources_of, texts_of

from esharp.ir.statements import Assignment, Do
from esharp.toolchain.compiler import find_compiler

OLD_PROGRAM = "\n".join(
    [
        "C     A comment, with 'one quote",
        "      PRO GRAM OLD".ljust(72) + "SEQ00010",
        "      IMPLICIT REAL*8 (A-H,O-Z)",
        "      DIMENSION A(1 0)",
        "      CHARACTER*80 LINE",
        "*     Another",
        "      DATA N/4HAB D/",
        "      DO 10 I = 1, 1 0",
        "   10 A(I) = TWICE(DBLE(I)) ! in line",
        "      DO 20 I = 1.5",
        "      LINE = 'ONE",
        "c     between",
        "     &TWO'",
        "\tB = A(1) +",
        "\t1 A(2)",
        "     0IF (B .GT. 1) GO TO 30",
        "      B = 0; B = -1",
        "   30 WRITE (*, 40) B, DO20I,",
        "     !  LINE, N",
        "   40 FORMAT (6HIT'S !, 2F6.1, A, A4)",
        "      END",
        "      DOUBLE PRECISION FUNCTION TWICE(X)",
        "      REAL*8 X",
        "      TWICE = 2 * X",
        "      END",
        "",
    ]
)


def output_of(path: Path) -> bytes:
    executable = path.with_suffix(".exe")
    subprocess.run(
        [find_compiler().path, "-w", path, "-o", executable], check=True, cwd=path.parent
    )
    return subprocess.run([executable], check=True, capture_output=True).stdout


def test_the_converted_program_prints_what_the_original_does(tmp_path: Path) -> None:
    (tmp_path / "old.f").write_text(OLD_PROGRAM)
    (tmp_path / "new.f90").write_text(sources_of(OLD_PROGRAM, "old.f").source.text)
    expected = output_of(tmp_path / "old.f")
    assert b"IT'S !   6.0   1.5ONE" in expected
    assert output_of(tmp_path / "new.f90") == expected


def test_lines_keep_their_numbers() -> None:
    main, function = program_of(OLD_PROGRAM, "old.f").units
    loop, not_a_loop = main.body[:2]
    assert isinstance(loop, Do) and loop.source.location.line == 8
    assert isinstance(not_a_loop, Assignment) and not_a_loop.source.location.line == 10
    assert function.name == "twice"


@pytest.mark.parametrize(
    ("written", "converted"),
    [
        ("DO10E1=1,2", "DO 10 E1=1,2"),
        ("DOX=F(1,2)", "DOX=F(1,2)"),
        ("REAL*8D1", "REAL*8 D1"),
        ("REALFUNCTIONF(N)", "REAL FUNCTIONF(N)"),
        ("CALL S", "CALL S"),
        ("CALL S = 1", "CALLS=1"),
        ("IF (X) CALL S(2HA )", "IF(X) CALL S(2HA )"),
        ("ELSE IF (X) THEN NAME", "ELSE IF(X) THEN NAME"),
        ("OUTER: DO WHILE (X)", "OUTER:DO WHILE(X)"),
        ("ASSIGN 10 TO K", "ASSIGN 10 TO K"),
        ("USE M, ONLY: A => B", "USE M,ONLY:A=>B"),
    ],
)
def test_blanks_go_where_free_form_needs_them(written: str, converted: str) -> None:
    assert texts_of(f"      PROGRAM P\n      {written}\n      END\n", "test.f")[1] == converted


@pytest.mark.parametrize("name", ["test.f", "test.for", "test.F", "test.ftn"])
def test_the_suffix_tells_the_form(name: str) -> None:
    assert texts_of("call s\n      END\n", name) == ["END"]
