"""Sites in the places where a BLOCK cannot simply stand for the statement."""

import pytest
from support import agree, codes, explain

CONTROL = """
program control
  parameter (n = 1000)
  dimension a(n), ia(n)
  do 10 i = 1, n
    a(i) = i; ia(i) = mod(i * 7, 13)
10 continue
  do 20 k = 1, 2
  do 20 j = 1, 3
    if (j == 2) goto 20
    first_seen_here = maxval(a)
20 a = a + j
  print *, first_seen_here, a(1)
  k = 0
  shrink: do while (any(a > 0) .and. k < 5)
    a = a - 300; k = k + 1; &
    & ia = ia + 1
    if (count(a > 0) > 500) cycle shrink
    print *, k
  end do shrink
  chain: if (all(a > 0)) then
    print *, 'all'
  else if (sum(ia) < 0) then chain
    print *, 'negative'
  else if (maxval(ia) > 12) then chain
    print *, 'large', k
  else chain
    print *, 'none'
  end if chain
  if (any(ia == 7)) where (ia > 7) a = 0
  select case (count(ia == 5))
  case (:10); print *, 'few'
  case default; print *, 'many'
  end select
  do k = minval(ia), maxval(ia), 6; print *, k, a(k); end do
end
"""


@pytest.mark.parametrize(
    "options",
    [{}, {"best_tier": "threads"}, {"target": "serial"}],
    ids=["simd", "threads", "serial"],
)
def test_labels_headers_and_semicolons(options, tmp_path):
    run = agree(CONTROL, tmp_path, always_parallel=True, **options)
    if "target" not in options:
        places = ("20 a =", "do while", "(sum(ia)", "select case", "do k = minval", "& ia =")
        assert {run.tier(place) for place in places} == {options.get("best_tier", "simd")}


OUTPUT = """
program output
  integer :: a(300, 9), i, j
  forall (i = 1:300, j = 1:9) a(i, j) = mod(i * j, 17)
  print *, (j, sum(a(:, j)), j = 9, 1, -2)
  print *, ((maxval(a(:i, j)), i = 1, 3), count(a(:, j) == 0), j = 2, 3), minval(a)
  print *, (sum(a(:, j)), j = 20, 1)
  print *, ((sum(a(:i, j)), i = 1, j), j = 1, 3)
  print *, (a(1, j), j = 1, 3), sum(a(:, j)) + 0
end
"""


def test_reductions_under_an_output_implied_do(tmp_path):
    run = agree(OUTPUT, tmp_path, always_parallel=True)
    assert run.tier("9, 1, -2") == run.tier("minval(a)") == "simd"
    for place in ("i = 1, j)", "+ 0"):
        assert codes(run.built.site(place)) == ["io-implied-do"]


STRINGS = """
program strings
  type box
    character(:), allocatable :: text
  end type
  type(box), allocatable :: boxes(:)
  character(:), allocatable :: lead
  character(len=9) :: words(50), pair(2)
  integer :: i
  lead = 'ab'
  words = 'cd'
  words = lead // trim(words(3)) // words
  forall (i = 1:50) words(i)(8:) = lead
  pair = [words(2), words(4)]
  boxes = [box('one'), box('three')]
  print *, words(50), pair, boxes(2)%text
end
"""


def test_strings_keep_their_length_on_a_team(tmp_path):
    run = agree(STRINGS, tmp_path, always_parallel=True)
    assert run.tier("words = lead") == "threads"
    assert "not-thread-safe" in codes(run.built.site("forall"))


def test_a_sum_of_a_thousand_terms(tmp_path):
    terms = " + &\n".join(f"b * {n}" for n in range(1000))
    source = f"integer :: a(99), b(99)\nb = 1\na = {terms}\nprint *, a(99)\nend\n"
    assert agree(source, tmp_path).tier(3) == "simd"


def _chain(depth, body):
    functions = "".join(
        f"elemental integer function f{n}(x)\ninteger, intent(in) :: x\n"
        f"f{n} = {body.format(next=f'f{n + 1}') if n < depth else 'x'}\nend function\n"
        for n in range(depth + 1)
    )
    return f"module chain\ncontains\n{functions}end module\nuse chain\ninteger :: a(999)\n"


def test_calls_nested_forty_deep(tmp_path):
    nested = "f39(&\n" * 40 + "a" + ")" * 40
    source = _chain(40, "{next}(x + 1) - 2") + f"a = 1\na = f0(a) + {nested}\nprint *, a(9)\nend\n"
    assert agree(source, tmp_path).tier("a = f0") == "simd"


def test_inlining_that_doubles_at_each_call_stops():
    source = _chain(40, "{next}(x + x) + {next}(x)") + "a = f0(a)\nend\n"
    site = explain(source).site("a = f0")
    assert (site.cpu, codes(site)) == ("threads", ["too-large"])


def test_an_empty_array_divides_by_no_constant_zero(tmp_path):
    source = "integer :: a(0, 3), b(0), c(2)\nb = reshape(cshift(a, 1), [0])\n"
    source += "c = reshape(a, [2], pad=[7])\nprint *, c\nend\n"
    assert agree(source, tmp_path, always_parallel=True, best_tier="threads").tier(3) == "threads"
