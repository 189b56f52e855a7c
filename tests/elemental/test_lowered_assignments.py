"""The loops that an assignment lowers to, and when it takes a temporary."""

import pytest
from elemental.snippets import assert_lowers, lowered, steps

from esharp.ir.loops import Declare, ParallelLoop, Reallocate, When
from esharp.ir.printer import show

PEEK = "pure real function peek(i); integer, intent(in) :: i; peek = table(i); end"
RECTIFY = """
    elemental real function f(x)
      real, intent(in) :: x
      f = x
      if (x < 0) return
      f = 2 * x
    end function f
"""


def outline(body) -> list[type]:
    """The loops, temporaries and choices at the top of a body."""
    kept = (Declare, ParallelLoop, Reallocate, When)
    return [type(step) for step in body if isinstance(step, kept)]


@pytest.mark.parametrize(
    ("statement", "space", "element"),
    [
        ("a = b * c + 3", "$i = 1:100", "a($i) = b($i) * c($i) + 3"),
        ("a(1:99:2) = b(51:)", "$i = 1:50", "a(2 * $i - 1) = b($i + 50)"),
        ("a(k) = b", "$i = 1:100", "a(int(k($i))) = b($i)"),
        ("points%x = a", "$i = 1:100", "points($i)%x = a($i)"),
        ("a = cshift(b, 3)", "$i = 1:100", "a($i) = b(wrap($i + 2, 100) + 1)"),
        ("a = [(2 * i, i = 1, 100)]", "$i = 1:100", "a($i) = real(2 * narrow($i))"),
        ("g = transpose(h)", "$i = 1:10, $j = 1:20", "g($i, $j) = h($j, $i)"),
        ("g = spread(a(:10), 2, 20)", "$i = 1:10, $j = 1:20", "g($i, $j) = a($i)"),
    ],
)
def test_a_rearrangement_is_index_arithmetic(statement, space, element):
    assert steps(statement) == f"parallel {space}\n  {element}"


@pytest.mark.parametrize(
    "statement",
    [
        "a = a * a",
        "a(:50) = a(51:)",
        "a(1:99:2) = a(2:100:2)",
        "g(:, 1) = g(:, 2)",
        "points%x = points(100:1:-1)%y",
        "u = v(size(v):1:-1)",
        "p = a",
        "p = 2 * p",
        "a = eoshift(b, 1)",
        "g = reshape(h, [10, 20])",
        "grown = grown + 1",
    ],
)
def test_sides_that_cannot_cross_need_no_temporary(statement):
    result = lowered(statement)
    assert outline(result.body) == [ParallelLoop]
    assert result.notes == ()


@pytest.mark.parametrize(
    "statement",
    ["a = a(100:1:-1)", "a = cshift(a, 1)", "a = a(k)", "square = transpose(square)", "k(k) = 1"],
)
def test_sides_that_cross_take_a_temporary(statement):
    assert outline(lowered(statement).body) == [Declare, ParallelLoop, ParallelLoop]


def test_the_right_side_is_whole_before_the_first_store():
    assert_lowers(
        "a(2:) = a(:99)",
        """
        real(4) $values(1:99)
        parallel $i = 1:99
          $values($i) = a($i)
        parallel $i.2 = 1:99
          a($i.2 + 1) = $values($i.2)
        """,
    )


def test_pointers_are_compared_at_run_time():
    (choice,) = lowered("p = q").body
    assert show(choice.condition) == "overlap(p, q)"
    assert outline(choice.then) == [Declare, ParallelLoop, ParallelLoop]
    assert outline(choice.otherwise) == [ParallelLoop]


def test_a_function_that_reads_the_target_forces_a_temporary_and_a_warning():
    result = lowered("forall (i = 1:100) table(i) = peek(101 - i)", PEEK, inlines=False)
    assert outline(result.body) == [Declare, ParallelLoop, ParallelLoop]
    assert result.gfortran_may_err
    assert {note.code for note in result.notes} == {"temporary", "gfortran-differs"}


def test_an_element_of_the_target_is_read_before_the_loop():
    assert_lowers(
        "a = a / a(1)",
        """
        let $value = a(1)
        parallel $i = 1:100
          a($i) = a($i) / $value
        """,
    )


def test_a_scalar_call_is_made_once():
    assert steps("a = f(s) * b", RECTIFY).startswith("let $value = f(s)\nparallel")


def test_reallocation_waits_for_a_right_side_that_reads_the_target():
    assert outline(lowered("grown = a").body) == [Reallocate, ParallelLoop]
    assert outline(lowered("grown = grown(2:)").body) == [
        Declare,
        ParallelLoop,
        Reallocate,
        ParallelLoop,
    ]


def test_a_kernel_inlines_calls():
    assert_lowers(
        "a = f(b)",
        """
        parallel $i = 1:100
          let $x = b($i)
          real(4) $f
          region $return
            $f = $x
            if $x < 0
              leave $return
            $f = 2 * $x
          a($i) = $f
        """,
        RECTIFY,
    )


def test_the_other_tiers_keep_calls():
    assert steps("a = f(b)", RECTIFY, inlines=False) == "parallel $i = 1:100\n  a($i) = f(b($i))"


def test_a_matrix_product_goes_straight_to_a_target_that_it_does_not_read():
    assert steps("square = matmul(g, h)") == "square = tiled matmul(g, h)"
    assert "$product = tiled matmul(square, square)" in steps("square = matmul(square, square)")
