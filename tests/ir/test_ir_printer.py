"""The dump of lowered steps."""

import pytest
from elemental.snippets import sites, steps

from esharp.ir import make
from esharp.ir.entities import INDEX
from esharp.ir.loops import Label, Leave, Let, Loop, Region, Repeat
from esharp.ir.printer import dump, show


@pytest.mark.parametrize(
    "text",
    [
        "-a + b * (c - 1.5) ** 2 ** n",
        "merge(a, b, .not. m .and. a >= b .eqv. .true.)",
        "points(100:1:-1)%x + tiles(:)%cells(n)",
        "[(i, 2 * i, i = 1, 99, 2)]",
        "sum(g, _, g > 0) + index('abc', 'b')",
    ],
)
def test_an_expression_prints_as_it_was_written(text):
    (site,) = sites("a = " + text.replace("_, ", "mask="))
    assert show(site.statement.value) == text


def test_grouping_that_the_tree_implies_is_shown():
    difference = make.binary("-", make.ONE, make.integer(2))
    assert show(make.binary("-", difference, difference)) == "1 - 2 - (1 - 2)"
    assert show(make.binary("*", difference, make.integer(-3))) == "(1 - 2) * (-3)"


def test_namesakes_are_told_apart():
    first, second = make.generated("n", INDEX), make.generated("n", INDEX)
    body = [Let(first, make.ONE), Let(second, make.variable(first))]
    assert dump(body) == "let $n = 1\nlet $n.2 = $n"


def test_bodies_are_indented():
    done, counter = Label("done"), make.generated("i", INDEX)
    loop = Loop(counter, make.ZERO, make.ONE, make.integer(2), (Leave(done),), has_lanes=True)
    assert dump([Region(done, (Repeat((loop,)),))]).splitlines() == [
        "region $done",
        "  repeat",
        "    lanes $i = 0, 1, 2",
        "      leave $done",
    ]


def test_steps_of_the_host():
    assert "reallocate grown from [1] shape [100]" in steps("grown = a")
    assert "running sum of $counts(" in steps("grown = pack(a, m)")
    clear = "elemental subroutine clear(x); real, intent(out) :: x; x = 0; end"
    assert "call clear(a($i))" in steps("call clear(a)", clear, inlines=False)
