"""The ways in which a kernel goes through its index space: joined rows, cuts, tiles, windows."""

import pytest
from runtime.runtime_programs import skip_unless_cpu_runs
from support import agree, build, passes_of, repeatable, translated

from esharp.ir.loops import Loop
from esharp.ir.printer import dump, show
from esharp.ir.walk import all_steps

FRAME = """
module walks
contains
  subroutine show(a)
    integer :: a(*), i
    integer(8) :: hash
    hash = 0
    do i = 2, a(1)
      hash = mod(hash * 31 + a(i), 1000000007_8)
    end do
    print *, hash
  end subroutine
  subroutine work(a, b, v, w, g, z, n, m, k)
    real :: a(:, :), b(:, :), v(:), w(:)
    real(8) :: g(n, 5, m / 5)
    complex :: z(:, :)
{statements}
  end subroutine
end module
use walks
real, allocatable :: a(:, :), b(:, :), v(:), w(:)
real(8), allocatable :: g(:, :, :)
complex, allocatable :: z(:, :)
integer, parameter :: shapes(2, 7) = reshape([{shapes}], [2, 7])
do l = 1, 7
  n = shapes(1, l)
  m = shapes(2, l)
  allocate(a(2 * n, m), b(n, m), v(n * m), w(m), g(n, 5, m / 5), z(n, m))
  do j = 1, m
    w(j) = mod(j, 7)
    do i = 1, n
      a(i, j) = mod(i * 37 + j * 11, 101) / 8.0
      a(n + i, j) = mod(i + j, 5)
      b(i, j) = mod(i * 13 + j * j, 89) / 4.0
      v(i + (j - 1) * n) = mod(i * i + 3 * j, 97)
      if (j <= m / 5 * 5) g(i, mod(j, 5) + 1, (j + 4) / 5) = mod(i + 7 * j, 23)
      z(i, j) = cmplx(mod(i, 9), mod(j, 11))
    end do
  end do
  call work(a(:n, :), b, v, w, g, z, n, m, 2)
  call work(b, a(::2, :), v(size(v):1:-1), w, g, z, n, m, -1)
  call show([1 + size(a) + size(b), transfer(a, [0]), transfer(b, [0])])
  call show([1 + size(v) + m, transfer(v, [0]), transfer(w, [0])])
  call show([1 + 2 * size(g) + 2 * size(z), transfer(g, [0]), transfer(z, [0])])
  deallocate(a, b, v, w, g, z)
end do
end
"""
SHAPES = "1, 4000, 3, 9001, 9, 2500, 64, 400, 301, 155, 9000, 10, 40, 131"

# Solving this test for `i` would overflow, so the row must not be cut there.
UNCUT = "forall (i = 1:n, j = 1:m, i <= huge(1_8) - 2 + k) a(i, j) = a(i, j) + j"

JOINED = [
    "a = a + 2 * b",
    "g(:, :, 2:) = 1 - g(:, :, 2:)",
    "g(:, 2:4, :) = g(:, 2:4, :) * 2",
    "z = z * (0.0, 1.0) + a",
    "v(1) = count(a > b) + maxval(a - b)",
]
ALONG_COLUMNS = "w = maxval(a, dim=1) + count(b > 3, dim=1)"
# Each statement, and a word of `walks` that its schedule must have.
WALKS = {
    "joined": {
        **dict.fromkeys(JOINED, "across"),
        "b = a - spread(w, 1, n)": "across",
        ALONG_COLUMNS: "along",
        "b = a * 3": "streamed",
    },
    "cut": {
        "b = cshift(a, 1) - cshift(a, -k) + cshift(cshift(a, k), 5)": "cut",
        "a = eoshift(b, k) + eoshift(b, -20, 3.0) + eoshift(b, 1, dim=2)": "cut",
        "forall (i = 1:n, j = 1:m, j > i .or. 40 - i >= k) b(i, j) = -a(i, j)": "cut",
        UNCUT: "across",
        "w(1) = count(cshift(v, k) > v) + merge(1, 0, any(eoshift(v, 9) > 95))": "cut",
        "b = reshape(transpose(a) + 1, [n, m]) + transpose(transpose(a) * 2)": "tiled",
        "forall (j = 1:min(n, m), i = 1:min(n, m)) a(i, j) = b(j, i)": "tiled",
    },
    "rolled": dict.fromkeys(
        [
            "v(2:n * m - 1) = v(:n * m - 2) - v(3:)",
            "v(50 + k:) = v(:n * m - 49 - k) + 1",
            "v(:n * m / 2) = v(n * m / 3 + 1:n * m / 3 + n * m / 2)",
            "v = cshift(v, k) - cshift(v, -4100)",
            "a(2:n - 1, 2:m - 1) = a(:n - 2, 3:) - a(3:, :m - 2) + b(2:n - 1, 3:)",
            "b = cshift(b, k, 1) + cshift(b, -k, 2) - eoshift(b, 2, dim=2)",
            "a = a(n:1:-1, :) + cshift(a, 1, 2)",
            "g(:, :, 2:) = g(:, 5:1:-1, 2:) - g(:, :, :m / 5 - 1)",
            "where (b(:, 2:) > 3) z(:, 2:) = z(:, :m - 1)",
            "forall (i = 2:n, j = 1:m - 1, w(j) > 2) b(i, j) = b(i - 1, j + 1)",
        ],
        "rolled",
    ),
}


def program(statements):
    lines = "\n".join(f"    {each}; continue" for each in statements)  # so that none fuse
    return FRAME.format(statements=lines, shapes=SHAPES)


def schedules(source, statement, **options):
    plans = passes_of(source, target="cpu", **options)["plans"]
    (plan,) = (each for each in plans if statement in (x.text for x in each.site.sources))
    return [each.schedule for each in plan.kernels]


def walks(statement, **options):
    """Words for what the schedules of a statement do."""
    found = set()
    for each in schedules(program([statement]), statement, **options):
        has = {
            "across": each.has_outer_lanes,
            "along": not each.has_outer_lanes and "lanes" in dump(each.loop.body),
            "cut": each.has_outer_lanes and each.cut_rows(8, 32)[1],
            "tiled": each.is_tiled,
            "rolled": each.rolling,
            "streamed": each.streamed,
        }
        found |= {word for word, holds in has.items() if holds}
    return found


@pytest.mark.parametrize(
    ("statement", "word"), [x for each in WALKS.values() for x in each.items()]
)
def test_each_statement_has_its_schedule(statement, word):
    assert word in walks(statement, always_parallel=True)


@pytest.mark.parametrize("always_parallel", [False, True])
@pytest.mark.parametrize("group", WALKS)
def test_each_walk_gives_gfortrans_bits(group, always_parallel, tmp_path):
    source = program(WALKS[group])
    run = agree(source, tmp_path, threads=(1, 2, 7), always_parallel=always_parallel)
    assert {each: run.tier(each) for each in WALKS[group]} == dict.fromkeys(WALKS[group], "simd")


@pytest.mark.parametrize("statement", JOINED)
def test_rows_are_joined_if_the_strides_allow(statement):
    """Strides are known only when the kernel is called, so its entry point decides this."""
    assert "es_join_rows" in translated(program([statement])).kernels


@pytest.mark.parametrize("march", ["x86-64-v3", "x86-64"])
def test_streams_pairs_and_folds_with_narrower_vectors(march, tmp_path, monkeypatch):
    skip_unless_cpu_runs(f"-march={march}")
    monkeypatch.setenv("ESHARP_MARCH", march)
    run = agree(program(WALKS["joined"]), tmp_path, always_parallel=True)
    assert "x16" not in run.built.generated("kernels.c").read_text()
    assert run.tier("b = a * 3") == "simd"


@pytest.mark.parametrize(
    "statement", ["v = v(n * m:1:-1)", "a = a(:, m:1:-1)", "v(:m) = v(int(w) + 1)"]
)
def test_far_reads_keep_a_whole_temporary(statement):
    found = walks(statement)
    assert found and "rolled" not in found


def test_a_row_is_not_cut_at_a_position_that_could_overflow():
    assert "cut" not in walks(UNCUT)
    assert "cut" in walks(UNCUT.replace("huge(1_8)", "40_8"))


def test_only_a_transposed_read_is_tiled():
    assert "tiled" not in walks("b = transpose(transpose(a) * 2)")
    (tiled,) = schedules(program(["b = transpose(a)"]), "b = transpose(a)")
    assert [each.variable.name for each in tiled.nest] == ["j_block", "i_block", "j", "i"]
    assert [each.has_lanes for each in tiled.nest] == [False, False, False, True]


def test_an_array_that_is_also_read_is_not_streamed():
    assert "streamed" in walks("b = a + 1")
    assert "streamed" not in walks("b = b + 1")


def test_lanes_follow_memory_whatever_the_order_of_the_indices():
    statement = "forall (j = 1:m, i = 1:n) a(i, j) = b(i, j)"
    (schedule,) = schedules(program([statement]), statement)
    assert schedule.has_outer_lanes and "(n" in show(schedule.loop.extents[0])


def test_rounding_does_not_depend_on_where_a_chunk_ends(tmp_path):
    statements = [
        "b = cshift(a, k) * 0.3 + eoshift(a, -3) * 0.7 + a * b",
        "a(2:, 2:) = a(:n - 1, 2:) * 0.1 + a(2:, :m - 1) * 0.9",
        "w(1) = sum(cshift(a, 1) * b)",
    ]
    built = build(program(statements), tmp_path, always_parallel=True)
    assert repeatable(built, (1, 2, 3, 7)).tier("b = cshift") == "simd"


TRIANGLES = """
module triangles
contains
  elemental real function area(k)
    integer, intent(in) :: k
    real :: table(16), row(16)
    integer :: i, m, turn
    area = 0
    do i = 1, 16
      table(i) = mod(i * k, 17)
    end do
    do turn = 1, 5000
      do m = 1, 16
        row(m) = sum(table(1:m))
        if (m > 9) cycle
        row(m) = row(m) + 1
      end do
      do i = 1, 16
        table(i) = aint(sqrt(row(i) + table(i)))
      end do
      area = area + sum(table)
    end do
  end function
end module
use triangles
real, allocatable :: a(:)
integer, allocatable :: k(:)
do n = 5, 105, 100
  k = [(3 * i, i = 1, n)]
  a = area(k)
  print *, a
end do
end
"""


def test_the_forms_for_few_elements_and_for_many_share_no_names(tmp_path):
    run = agree(TRIANGLES, tmp_path, fp="fast")
    assert run.tier("a = area(") == "simd"
    (schedule,) = schedules(TRIANGLES, "a = area(k)", vector_bytes=64, fp="fast", loops="off")
    assert schedule.if_few


SHORT_LOOPS = """
module short_loops
contains
  elemental real function gap(x, k)
    real, intent(in) :: x
    integer, intent(in) :: k
    real :: d(3), e(0:6)
    integer :: i
    d = [x, x * x, real(k)]
    do i = 3, 1, -1
      d(i) = d(i) * i - d(1)
    end do
    e = 1
    if (k > 2) e(0:6:3) = d
    gap = sum(d**2) + maxval(d) + e(mod(k, 7))
  end function
end module
use short_loops
real :: a(1001)
a = [(mod(i, 13) / 8.0, i = 1, 1001)]
a = gap(a, [(i, i = 1, 1001)])
print *, a
end
"""


def test_short_loops_over_local_arrays_are_unrolled(tmp_path):
    statement = "a = gap(a, [(i, i = 1, 1001)])"
    assert agree(SHORT_LOOPS, tmp_path).tier(statement) == "simd"
    steps = all_steps(schedules(SHORT_LOOPS, statement)[-1].loop.body)
    assert [show(each.stop) for each in steps if isinstance(each, Loop)] == ["7"]
