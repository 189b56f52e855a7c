"""Nests are reordered, tiled and grouped, and each element keeps the order of its terms."""

from itertools import permutations
from pathlib import Path

import pytest
from support import agree, passes_of

from esharp.ir.loops import Loop, ParallelLoop, Store
from esharp.ir.walk import all_steps, symbols_in
from esharp.partition.walks import ScheduledLoop

NESTS = Path(__file__).with_name("nests.f90")


def parallel_loops(source):
    """Those of each site's kernels, by its line."""
    return {
        plan.site.source.location.line: [
            each for each in all_steps(plan.host.lowered.body) if isinstance(each, ParallelLoop)
        ]
        for plan in passes_of(source)["plans"]
        if plan.host and plan.host.lowered
    }


def marked(word):
    lines = enumerate(NESTS.read_text().split("\n"), 1)
    return [number for number, line in lines if line.endswith(f"! {word}")]


def test_rewritten_nests_give_gfortrans_bits(tmp_path):
    run = agree(NESTS, tmp_path)
    assert {
        run.tier(line) for line in [*marked("tiled"), *marked("grouped"), *marked("distributed")]
    } == {"simd"}
    assert [run.tier(line) for line in marked("in order")] == [None]


def test_the_marked_nests_are_rewritten():
    loops = parallel_loops(NESTS)
    tiled = [line for line in loops if any(isinstance(x, ScheduledLoop) for x in loops[line])]
    assert set(tiled) >= set(marked("tiled"))
    assert [len(loops[line]) > 1 for line in marked("distributed")] == [True]
    assert [loops[line][0].indices[0].name for line in marked("grouped")] == ["group"]


@pytest.mark.parametrize("order", ["".join(each) for each in permutations("ijk")])
def test_a_product_in_any_order_has_its_terms_innermost(order):
    heads = "\n".join(f"do {each} = 1, n" for each in order)
    (loops,) = parallel_loops(f"""subroutine s(a, b, c, n)
        real a(n, n), b(n, n), c(n, n)
        {heads}
        c(i, j) = c(i, j) + a(i, k) * b(k, j)
        end do; end do; end do
        end""").values()
    tiles, plain = loops
    assert isinstance(tiles, ScheduledLoop)
    *_, terms = (each for each in all_steps(plain.body) if isinstance(each, Loop))
    (store,) = (each for each in terms.body if isinstance(each, Store))
    assert terms.variable not in symbols_in(store.target)


def test_an_operand_that_is_the_result_runs_as_written(tmp_path):
    source = """subroutine update(a, b, c, n)
        real(8) a(n, n), b(n, n), c(n, n)
        do k = 1, n
          do j = 1, n
            do i = 1, n
              c(i, j) = c(i, j) + a(i, k) * b(k, j)
            end do
          end do
        end do
        end
        real(8) x(40, 40), y(40, 40), z(40, 40)
        x = 0.01d0; y = 0.02d0; z = 0
        call update(x, y, z, 40)
        call update(z, y, z, 40)
        print *, z(1, 1), z(40, 1), z(7, 40)
        end"""
    run = agree(source, tmp_path)
    assert run.built.site("do k").cpu == "simd"


def test_a_block_reads_its_corner_before_it_changes_it(tmp_path):
    source = """
        real :: a(100, 70)
        a = reshape([(i, i = 1, size(a))], shape(a))
        do jb = 1, 70, 16
          do ib = 1, 100, 16
            corner = a(ib, jb)
            do j = jb, min(jb + 15, 70)
              do i = ib, min(ib + 15, 100)
                a(i, j) = a(i, j) - corner
              end do
            end do
          end do
        end do
        print *, sum(int(a))
        end
    """
    assert agree(source, tmp_path, always_parallel=True).tier("do jb") == "simd"
