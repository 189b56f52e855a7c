"""The tree of executable statements."""

from collections.abc import Sequence

import pytest
from front_end import described, last_unit, printed, subexpressions, symbol

from esharp.ir.entities import Attribute
from esharp.ir.expressions import Designator, Opaque
from esharp.ir.statements import (
    Assignment,
    Construct,
    Do,
    Forall,
    If,
    InputOutput,
    Select,
    Statement,
    Where,
)

DECLARATIONS = "real a(3), if(3), do, end; real, pointer :: p(:); logical m(3), c\ncontinue\n"


def statements_of(text: str) -> tuple[Statement, ...]:
    return last_unit(f"{DECLARATIONS}{text}\nend\n").body[1:]


def sketch(body: Sequence[Statement]) -> str:
    """As "If[Assignment|print]": classes or keywords, with each one's bodies in brackets."""
    words = []
    for each in body:
        bodies = [each.body] if isinstance(each, Do | Forall) else []
        if isinstance(each, If | Where):
            bodies = [branch.body for branch in each.branches]
        elif isinstance(each, Select):
            bodies = [case.body for case in each.cases]
        elif isinstance(each, Construct):
            bodies = [scope.body for scope in each.scopes]
        name = getattr(each, "keyword", type(each).__name__).replace("Assignment", "=") or "?"
        words.append(f"{name}[{'|'.join(map(sketch, bodies))}]" if bodies else name)
    return " ".join(words)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("if (c) a = 1; a = 2", "If[=] ="),
        ("if (c) where (m) a = 1", "If[Where[=]]"),
        ("n: if (c) then; a = 1; else if (c) then n; else n; stop; endif n", "If[=||stop]"),
        ("if (1) = 2; do = 1; end = 2; if (c) if (2) = 1", "= = = If[=]"),
        ("if (x) 1, 1, 1; 1 go to 1", "if goto"),
        (
            "where (m); where (m) a = 1; else where (m); elsewhere; a = 2; endwhere",
            "Where[Where[=]||=]",
        ),
        ("forall (i=1:3, m(i)); forall (j=1:i) a(j) = 1; end forall", "Forall[Forall[=]]"),
        ("do concurrent (i=1:3); a(i) = 1; end do", "Forall[=]"),
        (
            "n: do; do while (c); cycle n; end do; exit; enddo n; return",
            "Do[Do[cycle] exit] return",
        ),
        ("do 1 i=1,2; do 1, j=1,2; 1 a = 1; a = 2", "Do[Do[=]] ="),
        ("do 1 i=1,2; do 2 j=1,2; 2 end do; 1 continue; a = 2", "Do[Do[] continue] ="),
        ("do 1 i=1,2; 1 if (c) a = 1; a = 2", "Do[If[=]] ="),
        ("do x = 1., 2.; a = 1; end do", "do[=]"),
        ("select case (i); case (:1, 3); a = 1; case default; end select", "Select[=|]"),
        ("block; real b; b = 1; end block; a = 1", "block[=] ="),
        (
            "p => null(); allocate (p(3)); call random_number(a); call s",
            "=> allocate call CallStatement",
        ),
        ("change team (t); a = 1; end team; a = 2", "? = ? ="),
    ],
)
def test_structure(text: str, expected: str) -> None:
    assert sketch(statements_of(text)) == expected


def test_the_action_of_a_one_line_if_has_its_own_text_and_the_same_place() -> None:
    (statement,) = statements_of("10 if (c) a = a + 1")
    assert isinstance(statement, If) and statement.end is None
    (action,) = statement.branches[0].body
    assert isinstance(action, Assignment) and action.value.span == (4, 9)
    assert action.source.text == "a = a + 1"
    assert (action.source.start, action.source.label) == (statement.source.start, 10)


def test_an_index_is_apart_from_the_variable_of_its_name() -> None:
    scope = last_unit("integer(8) i\nreal a(3)\nforall (i=1:3) a(i) = sum((/(i, i=1, 2)/))\nend\n")
    (forall,) = scope.body
    assert isinstance(forall, Forall) and isinstance(forall.body[0], Assignment)
    sides = subexpressions((forall.body[0].target, forall.body[0].value))
    outer, inner = (
        each.root for each in sides if isinstance(each, Designator) and each.root.name == "i"
    )
    assert outer is forall.ranges[0].variable
    assert len({outer, inner, symbol(scope, "i")}) == 3
    assert described(outer) == described(inner) == "integer8"


def test_output_items_that_depend_on_an_implied_do_are_kept_apart() -> None:
    (statement,) = statements_of("write (*, '(9f5.1)') sum(a), (a(:i), i=1, 3), a(:i - 1), a")
    assert isinstance(statement, InputOutput)
    assert list(map(described, statement.expressions)) == ["real4", "real4/1"]
    assert len(statement.repeated) == 2


def test_an_associate_name_is_an_alias() -> None:
    (construct,) = statements_of("associate (c => a(2:) * 1d0); print *, c; end associate")
    assert isinstance(construct, Construct)
    (item,) = printed(construct.scopes[0])
    assert isinstance(item, Designator) and item.root.has(Attribute.ALIAS)
    assert described(item) == "real8/1"


def test_a_statement_function_is_not_an_assignment() -> None:
    scope = last_unit("real a(3)\nf(x) = x + 1\na(i) = f(2.)\nend\n")
    assert sketch(scope.body) == "="
    assert scope.first_executable and scope.first_executable.location.line == 3


def test_an_unread_expression_spoils_only_its_own_side() -> None:
    first, second = statements_of("a = 1 + a[2]\na = 2")
    assert isinstance(first, Assignment) and isinstance(second, Assignment)
    assert isinstance(first.target, Designator)
    assert isinstance(first.value, Opaque) and first.value.rank == 1
    assert not isinstance(second.value, Opaque)
