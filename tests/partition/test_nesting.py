"""A DO CONCURRENT runs in parallel, or the sites inside it do: whichever takes less time."""

import pytest
from support import agree, codes, explain

PROGRAM = """
program nests
  real, allocatable :: u(:, :, :), f(:, :, :)
  n = 300 + command_argument_count()
  allocate(u(n, n, 40), f(n, n, 40))
  f = 2
  u = 1
  do concurrent (k = 1:{trips})
    {body}
  end do
  print *, u(1, 1, :), u(n, n, :), u(9, 2, :)
end program
"""
UPDATE = "u(:, :, k) = u(:, :, k) + k * f(:, :, k)"
RECURRENCE = "do j = 2, n; do i = 2, n; f(i,j,k) = f(i - 1,j,k) - f(i,j - 1,k); end do; end do"


def test_a_loop_of_few_trips_leaves_the_threads_to_its_body(tmp_path):
    body = f"{UPDATE}\nf(:, :, k) = u(n:1:-1, :, k)"
    run = agree(PROGRAM.format(trips=3, body=body), tmp_path, threads=(1, 5))
    assert codes(run.built.site("do concurrent")) == ["few-trips"]
    assert run.tier(UPDATE) == "simd" and run.threads(UPDATE) > 1


@pytest.mark.parametrize(
    ("trips", "body"),
    [
        (3, UPDATE),
        (40, UPDATE),
        ("n / 10", UPDATE),
        (3, "u(1:9, 1:9, k) = f(1:9, 1:9, k)"),
        (3, f"{UPDATE}\n{RECURRENCE}"),
    ],
    ids=["a box", "many trips", "unknown trips", "a small statement", "much serial work"],
)
def test_otherwise_the_loop_is_one_kernel(trips, body):
    assert explain(PROGRAM.format(trips=trips, body=body)).site("do concurrent").cpu == "simd"


def test_the_body_of_a_loop_that_no_tier_can_run_is_planned():
    source = """
    pure subroutine label(u, names)
      real, intent(inout) :: u(:, :)
      character(4), intent(inout) :: names(:)
      do concurrent (k = 1:size(names))
        u(:, k) = 2 * u(:, k)
        names(k) = adjustl(names(k))
      end do
    end subroutine
    """
    explained = explain(source)
    assert "pure-host" in codes(explained.site("do concurrent"))
    assert explained.site("u(:, k) =").cpu == "simd"


def test_a_short_loop_over_large_planes_is_left_to_its_statements():
    text = """subroutine stream(f, g, turns)
      real :: f(SIDE, SIDE, 0:8), g(SIDE, SIDE, 0:8)
      integer :: turns(0:8), q
      do q = 0, 8
        f(:, :, q) = cshift(g(:, :, q), turns(q))
      end do
    end subroutine"""
    large, small = (explain(text.replace("SIDE", side)) for side in ("300", "60"))
    assert "few-trips" in codes(large.site("do q"))
    assert large.site("= cshift").cpu == small.site("do q").cpu == "simd"
