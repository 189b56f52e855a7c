"""DO loops that may EXIT, RETURN, GO TO out or stop."""

from pathlib import Path

from tests.support import agree, assert_ran, codes, marked_tiers, translated

PROGRAM = Path(__file__).with_name("early_exits.f90")


def test_the_first_trip_that_leaves_wins(tmp_path):
    run = agree(PROGRAM, tmp_path, always_parallel=True)
    assert run.output.split()[-4:-1] == ["bad", "value", "500"]
    marked = marked_tiers(PROGRAM)
    assert_ran(run, {line: tier for line, tier in marked.items() if tier == "simd"})
    assert [codes(run.built.site(x)) for x in marked if marked[x] == "serial"] == [["exit"]]


def test_a_stop_that_is_not_reached_leaves_the_gpu_open():
    source = """
        subroutine roots(x, n)
          real :: x(n)
          do i = 1, n
            if (x(i) < 0) stop
            x(i) = sqrt(x(i))
          end do
        end subroutine
    """
    translation = translated(source, target="cuda")
    assert translation.sites[0].cuda
    assert "esharp_end_program" not in translation.host


def test_a_scalar_dummy_that_it_stores_is_tested_against_the_arrays():
    source = """
        subroutine add_up(a, n, total)
          integer :: a(n), total
          do i = 1, n
            total = total + a(i)
            if (a(i) < 0) exit
          end do
        end subroutine
    """
    translation = translated(source)
    assert translation.sites[0].cpu == "simd"
    assert "apart(" in translation.host
