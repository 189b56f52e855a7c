"""A procedure counts as pure if its body is, whatever it is declared."""

import re
from pathlib import Path

import pytest
from support import agree, codes, explain, text_of

PROGRAM = Path(__file__).with_name("inferred_purity.f90")
MARKED = {
    number: found[1]
    for number, line in enumerate(text_of(PROGRAM).split("\n"), 1)
    if (found := re.search(r"! (simd|threads|serial)$", line))
}


def test_each_line_is_right_on_its_tier(tmp_path):
    run = agree(PROGRAM, tmp_path, always_parallel=True, target="cpu")
    assert {line: run.built.site(line).cpu for line in MARKED} == MARKED
    parallel = {line: tier for line, tier in MARKED.items() if tier != "serial"}
    assert {line: run.tier(line) for line in parallel} == parallel


def test_threads_share_no_saved_variable(tmp_path):
    run = agree(PROGRAM, tmp_path, always_parallel=True, target="cpu", best_tier="threads")
    assert "not-thread-safe" in codes(run.built.site("(saving("))
    assert run.tier("(poly(") == run.tier("both(a(i), i)") == run.tier("= cubed(") == "threads"


CALLER = """\
module m
  real :: g, a(1000), b(1000)
  real, pointer :: p
  type pair
    real :: u, v
  end type
contains
  function f(x)
    {}
    f = x
  end function
  subroutine sets(y)
    y = 1 ! in sets
  end subroutine
  function pointed()
    real, pointer :: pointed
    pointed => p
  end function
  function tallied(z)
    g = g + z
    tallied = g
  end function
  function applied(h, z)
    procedure(tallied) :: h
    applied = h(z)
  end function
  subroutine site
    a = [(f(b(i)), i = 1, 1000)]
  end subroutine
end module
"""


@pytest.mark.parametrize(
    ("body", "effect", "culprit"),
    [
        ("print *, x", "it has a PRINT statement", "print"),
        ("write (6, *) x", "it has a WRITE statement", "write"),
        ("read '(f4.1)', y", "it has a READ statement", "read"),
        ("if (x < 0) stop", "it has a STOP statement", "stop"),
        ("if (x < 0) error stop 1\nif (x > 9) error stop 2", "it has an ERROR STOP", "stop 1"),
        ("call random_number(y)", "it calls random_number", "random"),
        ("g = x", "it changes g", "g = x"),
        ("x = 0", "it changes x", "x = 0"),
        ("call sets(g)", "it changes g", "in sets"),
        ("call sets(x)", "it changes x", "in sets"),
        ("call sets(pointed())", "it may store through a pointer", "in sets"),
        ("integer :: n = 0\nn = n + 1", "it changes n", "n + 1"),
        ("save\nif (x > 0) y = x\nz = y", "it changes y", "y = x"),
        ("y = applied(tallied, x)", "it changes g", "g + z"),
        ("save\nreal t(2)\nwhere (b(:2) > 0)\nt = x\nt = t(1)\nend where", "it changes t", "t = x"),
        ("character(99) s\nwrite (s, *) pair(x, x)", "it has a WRITE of an object", "write"),
        ("common /c/ y\ny = x", "it changes y", "y = x"),
        ("p = x", "it changes p", "p = x"),
        ("real, volatile :: v\ny = v", "it uses the volatile", "y = v"),
        ("entry e(x)", "it has an ENTRY", "entry"),
    ],
)
def test_the_reason_names_the_statement_that_has_the_effect(body, effect, culprit):
    explained = explain(CALLER.format(body))
    (note,) = explained.site("a = [").reasons
    assert note.code == "impure" and f"f is not pure: {effect}" in note.message
    assert note.message.endswith(f":{explained.line(culprit)})")


@pytest.mark.parametrize(
    ("actual", "body", "is_joined"),
    [
        ("b(i)", "function f(x)", True),
        ("b(i)", "function f(k)", False),
        ("b(i), 1", "function f(x)", False),
        ("b(i)", "real(8) function f(x)", False),
        ("b(i)", "function f(x)\nvalue x", False),
        ("b(i)", "function f(x) bind(c)", False),
    ],
)
def test_an_external_is_used_only_if_it_takes_what_is_passed(actual, body, is_joined):
    source = f"real a(999), b(999)\na = [(f({actual}), i = 1, 999)]\nend\n{body}\nf = 1\nend\n"
    site = explain(source, always_parallel=True).site(2)
    assert (site.cpu, codes(site)) == (("simd", []) if is_joined else ("serial", ["no-source"]))


def test_a_dummy_procedure_is_not_the_external_of_its_name():
    source = "subroutine s(f, a)\nreal a(999)\na = [(f(i), i = 1, 999)]\nend\n"
    assert explain(source + "function f(i)\nf = i\nend\n").site(3).cpu == "serial"


def test_a_statement_function_in_a_site_inside_do_concurrent(tmp_path):
    text = """
        real :: a(9000, 3), b(4), pick, u
        pick(u) = merge(u, 0.1, u > 1) * 2
        b = 1
        do concurrent (i = 1:3)
          a(:, i) = pick(real(i) * b(1))
          b(i + 1) = i
          b(1) = a(1, i)
        end do
        print *, a(9000, :), b
        end
    """
    built = agree(text, tmp_path).built
    assert "statement function" in built.describe(built.site("a(:, i) ="))
    independent = agree(text.replace("b(1) = a(1, i)", ""), tmp_path)
    assert independent.tier("do concurrent") == "simd"
