"""Below the limits nothing overflows; past them the refusal names the file and line."""

import gc
import sys
from pathlib import Path

import pytest
from front_end import ROOT, described, expression, last_unit, program_of, sources_of

from esharp.ir.expressions import Binary, Intrinsic
from esharp.ir.source import SourceError
from esharp.parse import limits, read_sources


def nested(opener: str, inside: str, closer: str, depth: int) -> str:
    return opener * depth + inside + closer * depth


@pytest.mark.parametrize("terms", [1000, limits.EXPRESSION_DEPTH])
def test_a_long_sum(terms: int) -> None:
    node = expression(" + ".join(["a"] * terms), "real a(3)")
    assert described(node) == "real4/1"
    count = 1
    while isinstance(node, Binary):
        node, count = node.left, count + 1
    assert count == terms


@pytest.mark.parametrize("depth", [40, limits.PARENTHESIS_DEPTH])
def test_deeply_nested_calls(depth: int) -> None:
    node = expression(nested("sin(", "a", ")", depth), "real a(3)")
    count = 0
    while isinstance(node, Intrinsic) and node.arguments[0]:
        node, count = node.arguments[0], count + 1
    assert count == depth


def test_all_the_depths_at_once() -> None:
    power = "**".join(["x"] * (limits.EXPRESSION_DEPTH - limits.PARENTHESIS_DEPTH))
    statement = f"y = {nested('f(', power, ')', limits.PARENTHESIS_DEPTH)}\n"
    body = nested("if (x > 0) then\n", statement, "end if\n", limits.CONSTRUCT_DEPTH - 1)
    assert len(last_unit(body + "end\n").body) == 1


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("x = " + "+".join(["x"] * (limits.EXPRESSION_DEPTH + 1)), "the expression is deeper"),
        ("x = " + "**".join(["x"] * 40_000), "the expression is deeper"),
        ("print *, " + "- " * 40_000 + "x", "the expression is deeper"),
        ("x = " + nested("(", "x", ")", limits.PARENTHESIS_DEPTH + 1), "parentheses nest past"),
        ("x = '" + "y" * limits.STATEMENT_LENGTH + "'", "the statement is longer"),
        (nested("do; ", "exit", "; end do", limits.CONSTRUCT_DEPTH + 1), "constructs nest past"),
    ],
    ids=["sum", "power", "signs", "parentheses", "length", "constructs"],
)
def test_a_statement_past_a_limit_is_refused(statement: str, message: str) -> None:
    with pytest.raises(SourceError, match=f"test.f90:2: {message}"):
        program_of(f"program p\n{statement}\nend\n")


def test_a_file_past_the_limit_is_refused() -> None:
    with pytest.raises(SourceError, match=r"test\.f90: the file is larger than the limit"):
        sources_of(b"\n" * (limits.SOURCE_BYTES + 1))


def test_includes_nest_up_to_the_limit(tmp_path: Path) -> None:
    last = limits.INCLUDE_DEPTH + 1
    for level in range(last):
        (tmp_path / f"{level}.f90").write_text(f"include '{level + 1}.f90'\n")
    (tmp_path / f"{last}.f90").write_text("end\n")
    assert len(read_sources([str(tmp_path / "1.f90")]).included) == limits.INCLUDE_DEPTH
    with pytest.raises(SourceError, match=rf"{last - 1}\.f90:1: INCLUDE nests past"):
        read_sources([str(tmp_path / "0.f90")])


def test_includes_that_multiply_are_refused(tmp_path: Path) -> None:
    for level in range(30):
        (tmp_path / f"{level}.f90").write_text(f"include '{level + 1}.f90'\n" * 2)
    (tmp_path / "30.f90").write_text("x = 1\n")
    with pytest.raises(SourceError, match=r"\.f90:\d: past the limit of \d+ INCLUDE lines"):
        read_sources([str(tmp_path / "0.f90")])


def test_the_interpreter_is_left_as_it_was() -> None:
    before = sys.getrecursionlimit(), gc.isenabled()
    with pytest.raises(SourceError):
        expression("+".join(["x"] * (limits.EXPRESSION_DEPTH + 1)))
    assert (sys.getrecursionlimit(), gc.isenabled()) == before


def test_the_manual_states_each_limit() -> None:
    manual = (ROOT / "docs" / "source.md").read_text()
    counts = [
        limits.INCLUDE_DEPTH,
        limits.INCLUDE_COUNT,
        limits.STATEMENT_LENGTH,
        limits.PARENTHESIS_DEPTH,
        limits.EXPRESSION_DEPTH,
        limits.CONSTRUCT_DEPTH,
    ]
    for figure in [f"{limits.SOURCE_BYTES >> 20} MiB", *(f"{count:,}" for count in counts)]:
        assert f"| {figure} |" in manual
