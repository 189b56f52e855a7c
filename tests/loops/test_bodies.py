"""What the body of a DO loop, and the procedures that it calls, may hold."""

from pathlib import Path
from random import Random

import pytest
from support import agree, codes, explain, marked_tiers

HERE = Path(__file__).parent


def assert_tiers(run, source, parallel="simd"):
    marks = marked_tiers(source)
    ran = {line: run.tier(line) or "serial" for line in marks}
    assert ran == {line: parallel if tier == "simd" else tier for line, tier in marks.items()}


@pytest.mark.parametrize("tier", ["simd", "threads"])
def test_go_to(tmp_path, tier):
    source = HERE / "jumps.f"
    run = agree(source, tmp_path, always_parallel=True, best_tier=tier)
    assert_tiers(run, source, tier)
    assert "two statements" in run.built.site("DO 70 I").reasons[0].message


def test_callees(tmp_path):
    source = HERE / "callees.f90"
    assert_tiers(agree(source, tmp_path, always_parallel=True), source)


KEPT = """
module columns
  integer :: level
contains
  recursive integer function depth(x) result(y)
    integer, intent(in) :: x
    y = 0
    if (x > 1) y = 1 + depth(x / 2)
  end function
  subroutine fill(x, y)
    integer :: x(4), y(4), k
    y(1) = depth(x(1))
    do k = 2, 4
      y(k) = x(k - 1)
    end do
  end subroutine
  subroutine fill_most(x, y)
    integer :: x(4), y(4)
    y(2:) = depth(x(1))
    if (x(1) > 9) y(1) = x(1)
  end subroutine
  subroutine overrun(x)
    integer :: x(4), k
    do k = 1, 5
      x(k) = x(k) + depth(k)
    end do
  end subroutine
  integer function of_level(x)
    integer :: x
    of_level = depth(x) + level
  end function
  subroutine set_level(x)
    integer :: x
    level = depth(x)
  end subroutine
end module
use columns
integer :: a(4, 99), work(4), i
a = reshape([(mod(i * 7, 23), i = 1, size(a))], shape(a))
do i = 1, 99  ! threads
  call fill(a(:, i), work)
  a(:, i) = a(:, i) + work
end do
do i = 1, 99  ! serial
  call fill_most(a(:, i), work)
  a(:, i) = a(:, i) + work
end do
do i = 1, 98  ! serial
  call overrun(a(:, i))
end do
do level = 1, 99  ! serial
  a(1, level) = of_level(a(2, level))
end do
do i = 1, 99  ! serial
  call set_level(a(3, i))
  a(4, i) = level
end do
print '(12i6)', a, work, level
end
"""


def test_threads_keep_a_call_only_if_it_hides_nothing(tmp_path):
    assert_tiers(agree(KEPT, tmp_path, always_parallel=True), KEPT)


def test_a_time_loop_is_refused_with_nothing_inlined(monkeypatch):
    sweeps = "\n".join(f"u(i) = u(i) * v(i) + {n}" for n in range(40))
    source = f"""
        module fields
          real :: u(999), v(999), history(99)
        contains
          subroutine advance(step)
            integer :: step
            do i = 1, 999
              {sweeps}
            end do
            history(step) = u(1)
          end subroutine
        end module
        use fields
        do n = 1, 99
          call advance(n)
        end do
        end
    """
    monkeypatch.delattr("esharp.elemental.calls.inline")
    site = explain(source).site("do n = 1, 99")
    assert codes(site) == ["dependence"]
    assert "one trip stores to u at" in site.reasons[0].message


def random_jumps(random, first, count):
    """Labelled statements that jump among themselves. Each backward jump uses up some fuel."""
    labels, lines = range(first, first + count + 1), []
    for n, label in enumerate(labels[:-1]):
        on = [random.choice(labels[n + 1 :]) for _ in range(3)]
        back = random.choice(labels[max(n - 3, 0) : n + 1])
        lines.append(f"{label} m = mod(m * 7 + {label}, 1013)")
        lines.append(
            random.choice(
                [
                    f"if (mod(m, 3) == 0) go to {on[0]}",
                    f"if (mod(m, 3) - 1) {on[0]}, {on[1]}, {on[2]}",
                    f"go to ({on[0]}, {on[1]}), mod(m, 4)",
                    f"do k = 1, 3\nm = m + k\nif (mod(m, 7) == 0) go to {on[0]}\nend do",
                    *[f"fuel = fuel - 1\nif (fuel > 0 .and. mod(m, 2) == 0) go to {back}"] * 2,
                ]
            )
        )
    return "\n".join([*lines, f"{labels[-1]} continue"])


def test_random_jumps(tmp_path):
    random = Random(5)
    loops = (
        f"do i = 1, 67\nm = i\nfuel = 9\n{random_jumps(random, 10 * n, 6)}\na(i, {n}) = m\nend do"
        for n in range(1, 9)
    )
    source = "integer :: a(67, 8), fuel\n" + "\n".join(loops) + "\nprint '(12i6)', a\nend\n"
    run = agree(source, tmp_path, always_parallel=True)
    sites = [each for each in run.built.sites if "do i" in source.split("\n")[each.line - 1]]
    serial = [each for each in sites if run.tier(each.line) != "simd"]
    assert all("two statements" in each.reasons[0].message for each in serial)
    assert len(serial) < len(sites) - 2
