"""A small array-valued function does its work in its caller's loop."""

import pytest
from elemental.snippets import source
from support import codes, explain, translated


def function(body: str, prefix: str = "pure") -> str:
    return f"""
        {prefix} function f(x, shift) result(y)
          real, intent(in) :: x(:)
          integer, intent(in) :: shift
          real :: y(size(x))
          {body}
        end function f
    """


MEAN = function("y = (x + cshift(x, shift)) / 2")


def loops(statement: str, procedures: str) -> int:
    """How many kernels the statement calls, if it calls no function itself."""
    text = source(statement, procedures)
    assert "inlined" in codes(explain(text).site(statement))
    host = translated(text).host.partition("end subroutine host")[0]
    return host.count("call esharp_kernel_")


@pytest.mark.parametrize(
    "statement",
    ["u = f(v, 1)", "u = v * f(v, -1)", "u = f(f(v, 1), n)", "u = f(v * v, 1)", "s = sum(f(v, 1))"],
)
def test_the_result_is_never_stored(statement):
    assert loops(statement, MEAN) == 1


def test_a_costly_argument_is_computed_once():
    assert loops("u = f(exp(v), 1)", MEAN) == 2
    assert loops("u = f(exp(v), 1)", function("y = 2 * x")) == 1


def test_deep_nesting_does_not_multiply_the_work():
    assert loops("u = f(f(f(f(f(f(v, 1), 1), 1), 1), 1), 1)", MEAN) == 3


def test_an_argument_that_is_the_target_takes_a_temporary():
    assert "temporary" in codes(explain(source("u = f(u, 1)", MEAN)).site("u = f("))


def test_it_need_not_be_declared_pure():
    assert loops("u = f(v, 1)", function("y = x * table(1)", "")) == 1


@pytest.mark.parametrize(
    ("body", "prefix"),
    [
        ("y = x; y(::2) = 0", "pure"),
        ("y = x; if (x(1) > 0) y = 0", "pure"),
        ("y = x; table = 0", ""),
        ("real, save :: total; total = total + 1; y = x * total", ""),
    ],
)
def test_other_functions_are_called(body, prefix):
    site = explain(source("u = f(v, 1)", function(body, prefix))).site("u = f(")
    assert "inlined" not in codes(site)
