"""Each line of a program in cases/ lists, after `! expect:`, the rules that it breaks."""

import re
from pathlib import Path

import pytest

from esharp import SourceError, check_program
from esharp.check.rules import Rule

ROOT = Path(__file__).parents[2]
CASES = sorted(Path(__file__).parent.glob("cases/*.f95"))
F_PROGRAMS = [ROOT / "programs/first.f95", *sorted(ROOT.glob("programs/benchmarks/*.f95"))]


def expected(case: Path) -> list[tuple[int, str]]:
    return sorted(
        (number, code)
        for number, line in enumerate(case.read_text().splitlines(), start=1)
        for code in line.partition("! expect:")[2].split()
    )


def found(*paths: Path) -> list[tuple[int, str]]:
    return sorted((each.line, each.code) for each in check_program(paths))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_finds_just_what_the_case_expects(case):
    assert found(case) == expected(case)


@pytest.mark.parametrize("program", F_PROGRAMS, ids=lambda program: program.stem)
def test_the_first_example_and_the_benchmarks_are_f(program):
    assert check_program([program]) == ()


def test_fixed_form(tmp_path):
    source = tmp_path / "old.f"
    source.write_text("      program old\n      print *,\n     &  1\n      end program old\n")
    assert found(source) == [(1, "fixed-form")]


def test_an_included_file_is_reported_and_checked(tmp_path):
    source, included = tmp_path / "main.f95", tmp_path / "sizes.inc"
    source.write_text('program main\n  include "sizes.inc"\nend program main\n')
    included.write_text("! sizes\ninteger n\n")
    assert [(each.file, each.line, each.code) for each in check_program([source])] == [
        (str(source), 2, "include"),
        (str(included), 2, "double-colon"),
    ]


def test_a_later_standard_is_found_in_a_module_and_in_the_file_that_uses_it(tmp_path):
    module, main = tmp_path / "table.f95", tmp_path / "main.f95"
    module.write_text(
        "module table\n  integer, dimension(1), public :: t = [1]\nend module table\n"
    )
    main.write_text("program main\n  use table\n  t = [2]\nend program main\n")
    assert found(main, module) == [(2, "not-fortran-95"), (3, "not-fortran-95")]


def test_a_main_program_needs_its_program_statement(tmp_path):
    source = tmp_path / "bare.f95"
    source.write_text("end\n")
    (violation,) = check_program([source])
    assert violation.code == "unnamed-end"
    assert "`program name`" in violation.advice


def test_advice_is_written_for_the_place(tmp_path):
    source = tmp_path / "advice.f95"
    source.write_text("program advice\n  print *, dble(1) .ge. 1.5d-3\nend\n")
    assert [each.advice for each in check_program([source])] == [
        "write `real(..., kind=dp)`",
        "write `>=`",
        "write `1.5e-3_dp`",
        "write `end program advice`",
    ]


def test_a_syntax_error_is_an_error_and_not_a_finding(tmp_path):
    source = tmp_path / "bad.f95"
    source.write_text("program bad\n  x = = 1\nend program bad\n")
    with pytest.raises(SourceError, match=r"bad\.f95:2: "):
        check_program([source])


def test_every_rule_has_a_case():
    in_cases = {code for case in CASES for _, code in expected(case)}
    assert in_cases | {"fixed-form", "include"} == {rule.code for rule in Rule}


def test_the_manual_lists_every_rule():
    manual = (ROOT / "docs/f-subset.md").read_text()
    assert re.findall(r"^\| `([a-z\d-]+)` \|", manual, re.MULTILINE) == [rule.code for rule in Rule]
