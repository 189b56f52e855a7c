"""The loops that WHERE, FORALL, DO CONCURRENT and reductions lower to."""

import pytest
from elemental.snippets import assert_lowers, lowered, sites, steps

from esharp.reasons import Reason, Refusal


def test_where_is_one_loop_if_each_element_keeps_to_itself():
    assert_lowers(
        "where (a > 0); b = a; c = b; elsewhere; a = s; end where",
        """
        parallel $i = 1:100
          if a($i) > 0
            b($i) = a($i)
            c($i) = b($i)
          else
            a($i) = s
        """,
    )


def test_where_saves_its_mask_if_a_statement_reads_other_elements():
    assert_lowers(
        "where (a > 0); b = a; c = b(k); end where",
        """
        logical(1) $mask(1:100)
        parallel $i = 1:100
          $mask($i) = logical(a($i) > 0)
        parallel $i.2 = 1:100
          if $mask($i.2)
            b($i.2) = a($i.2)
        parallel $i.3 = 1:100
          if $mask($i.3)
            c($i.3) = b(int(k($i.3)))
        """,
    )


def test_a_reduction_in_where_sees_the_stores_before_it():
    text = steps("where (m); b = a; c = sum(b); end where")
    assert text.index("= a(") < text.index("sum= b(")


def test_forall_runs_in_storage_order():
    text = steps("forall (j = 1:20, i = 1:10) g(i, j) = h(j, i)")
    assert text.splitlines()[0] == "parallel $i = 1:10, $j = 1:20"


@pytest.mark.parametrize(("subscript", "loops"), [("i", 1), ("101 - i", 2)])
def test_forall_is_one_loop_only_if_its_trips_are_independent(subscript, loops):
    text = steps(f"forall (i = 1:100); b(i) = a(i); c(i) = b({subscript}); end forall")
    assert text.count("parallel") == loops


def test_a_scalar_of_do_concurrent_is_private_to_each_trip():
    assert_lowers(
        "do concurrent (i = 1:100); s = a(i); b(i) = s * s; end do",
        """
        parallel $i = 1:100
          let $s = a(narrow($i))
          b(narrow($i)) = $s * $s
        """,
    )


@pytest.mark.parametrize("body", ["a(i) = a(i - 1)", "s = s * s + a(i)", "a(1) = a(i)"])
def test_do_concurrent_that_breaks_its_promise_is_refused(body):
    with pytest.raises(Refusal) as refusal:
        lowered(f"do concurrent (i = 2:100); {body}; end do")
    assert refusal.value.reason is Reason.DEPENDENCE


def test_a_reduction_stores_no_terms():
    assert_lowers(
        "print *, sum(a * b)",
        """
        real(4) $sum
        $sum = 0.0
        parallel $i = 1:100
          $sum sum= a($i) * b($i)
        let $result = $sum
        finish print *, $result
        """,
    )


def test_a_reduction_along_a_dimension_is_a_loop_in_each_element():
    assert_lowers(
        "a(:10) = sum(g, dim=2)",
        """
        parallel $i = 1:10
          real(4) $sum
          $sum = 0.0
          each $i.2 = 1, 20
            $sum sum= g($i, $i.2)
          a($i) = $sum
        """,
    )


@pytest.mark.parametrize(
    ("statement", "loops"),
    [
        ("s = sum(a)", ["do"]),
        ("s = sum(exp(a))", ["parallel", "do"]),
        ("s = maxval(a)", ["parallel", "parallel"]),  # the second finds the sign of a zero
        ("n = sum(k)", ["parallel"]),
        ("a(:10) = sum(g, dim=2)", ["parallel", "do"]),
    ],
)
def test_strict_keeps_only_real_sums_in_order(statement, loops):
    heads = [line.split()[0] for line in steps(statement, is_strict=True).splitlines()]
    assert [head for head in heads if head in ("parallel", "each", "do")] == loops


@pytest.mark.parametrize(
    ("statement", "kinds"),
    [
        ("a = 0", ["assignment"]),
        ("where (m) a = 0", ["where"]),
        ("if (any(m)) a = 0", ["reduction", "assignment"]),
        ("print *, a + b", ["expression"]),
        ("print *, a, size(a)", []),
        ("print *, size(a + b)", ["expression"]),
        ("do i = 1, 100; a(i) = 0; end do", []),
    ],
)
def test_what_is_a_site(statement, kinds):
    assert [site.kind for site in sites(statement)] == kinds
