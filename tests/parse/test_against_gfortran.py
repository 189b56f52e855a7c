"""Whole programs: all is understood, spans are right, and gfortran agrees on each type and rank."""

import subprocess
from pathlib import Path

import pytest
from front_end import ROOT, all_scopes, all_statements, own_expressions, subexpressions

from esharp.ir.constants import constant_shape
from esharp.ir.entities import Category, Procedure, Program, Shape, UnknownName
from esharp.ir.expressions import ArrayConstructor, Designator, Expr, Opaque
from esharp.ir.statements import Action, Assignment, Forall, Unread, Where
from esharp.parse import analyse, read_sources
from esharp.parse.syntax import parse_expression
from esharp.parse.tokens import tokenise
from esharp.toolchain.compiler import find_compiler

PATHS = [Path(__file__).with_name("expressions.f90"), *sorted(ROOT.glob("programs/**/*.f95"))]


@pytest.fixture(scope="module", params=PATHS, ids=lambda path: path.stem)
def program(request: pytest.FixtureRequest) -> Program:
    return analyse(read_sources([str(request.param)]))


def test_all_is_understood(program: Program) -> None:
    for scope in all_scopes(program.units):
        assert not [each for each in scope.names.values() if isinstance(each, UnknownName)]
        for statement in all_statements(scope.body):
            assert not isinstance(statement, Unread), statement
            for _, expr in own_expressions(statement):
                if isinstance(expr, Opaque):  # the IR has no node for a procedure as an argument
                    assert isinstance(scope.lookup(expr.text), Procedure), expr


def test_each_span_holds_one_whole_expression(program: Program) -> None:
    for scope in all_scopes(program.units):
        for statement in all_statements(scope.body):
            for source, expr in own_expressions(statement):
                if expr.span:
                    text = source.text[expr.span[0] : expr.span[1]]
                    assert parse_expression(tokenise(text), source.location).span == (0, len(text))


def test_gfortran_agrees_on_types_and_ranks(program: Program, tmp_path: Path) -> None:
    """Each expression is passed to a procedure that takes only the type and rank that we gave."""
    takers: dict[str, str] = {}
    checks: dict[int, list[str]] = {}
    for scope in all_scopes(program.units):
        statements = list(all_statements(scope.body))
        masked = all_statements([each for each in statements if isinstance(each, Where | Forall)])
        closed = {each.source.start for each in masked}
        for statement in statements:
            source = statement.source
            if source.start in closed or not isinstance(statement, Assignment | Action):
                continue
            tops = (statement.expressions if isinstance(statement, Action) else statement.value,)
            for expr in filter(can_be_passed, subexpressions(tops, enter_loops=False)):
                assert expr.span
                name, taker = taker_of(expr)
                takers[name] = taker
                call = f"call {name}({source.text[expr.span[0] : expr.span[1]]})\n"
                checks.setdefault(source.start, []).append(call)
    assert checks
    text = program.source.text
    for start in sorted(checks, reverse=True):
        text = f"{text[:start]}block\nuse takers\n{''.join(checks[start])}end block\n{text[start:]}"
    module = f"module takers\ncontains\n{''.join(takers.values())}end module\n"
    (tmp_path / "checked.f90").write_text(module + text, encoding="latin-1")
    command = [
        find_compiler().path,
        "-fsyntax-only",
        "-w",
        "-ffree-line-length-none",
        "checked.f90",
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=30)
    assert result.returncode == 0, result.stderr


def can_be_passed(expr: Expr) -> bool:
    if isinstance(expr, Designator) and expr.root.shape is Shape.ASSUMED_SIZE:
        return False
    constructors = (each for each in subexpressions(expr) if isinstance(each, ArrayConstructor))
    if any((constant_shape(each) or (0,))[0] > 1000 for each in constructors):
        return False  # gfortran would spend minutes on listing the elements
    return expr.span is not None and expr.type.category not in (Category.DERIVED, Category.UNKNOWN)


def taker_of(expr: Expr) -> tuple[str, str]:
    category, kind = expr.type.category.value, expr.type.kind
    name = f"takes_{category}{kind}_rank{expr.rank}"
    length = "len=*, " if expr.type.category is Category.CHARACTER else ""
    shape = f"({','.join(':' * expr.rank)})" if expr.rank else ""
    declaration = f"{category}({length}kind={kind}), intent(in) :: x{shape}"
    return name, f"pure subroutine {name}(x)\n{declaration}\nend subroutine\n"
