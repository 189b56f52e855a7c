"""Lanes go across the elements of a site, or along a loop inside each element."""

import pytest
from elemental.snippets import lowered

from esharp.analysis.effects import CallGraph
from esharp.analysis.uniformity import Uniformity
from esharp.ir.loops import ParallelLoop
from esharp.ir.printer import dump
from esharp.partition.cost import is_uneven
from esharp.partition.lanes import Schedule, schedules


def loop_of(statement: str, procedures: str = "") -> ParallelLoop:
    (loop,) = (s for s in lowered(statement, procedures).body if isinstance(s, ParallelLoop))
    return loop


def best(statement: str, procedures: str = "") -> Schedule:
    return schedules(loop_of(statement, procedures), CallGraph(), 8, must_vectorise=False)[0]


def lane_loops(schedule: Schedule) -> int:
    return dump(schedule.loop.body).count("lanes ")


def on_tiles(element: str) -> str:
    return f"""
        elemental subroutine work(t)
          type(tile), intent(inout) :: t
          integer :: i
          do i = 2, 64
            t%cells(i) = {element}
          end do
        end subroutine work
    """


def function(body: str) -> str:
    return f"""
        elemental real function f(x, n)
          real, intent(in) :: x
          integer, intent(in) :: n
          real :: shared
          integer :: i
          f = x
          {body}
        end function f
    """


@pytest.mark.parametrize("statement", ["a = b * c", "a(:10) = sum(g, dim=2)"])
def test_lanes_go_across_contiguous_elements(statement):
    schedule = best(statement)
    assert schedule.has_outer_lanes and lane_loops(schedule) == 0


def test_lanes_go_along_a_sum_of_columns():
    schedule = best("a(:10) = sum(tall, dim=1)")
    assert not schedule.has_outer_lanes and lane_loops(schedule) == 1


def test_lanes_go_along_the_loop_of_a_tile():
    schedule = best("call work(tiles)", on_tiles("sqrt(t%cells(i))"))
    assert not schedule.has_outer_lanes and lane_loops(schedule) == 1


def test_a_recurrence_never_gets_lanes():
    loop = loop_of("call work(tiles)", on_tiles("sqrt(t%cells(i - 1))"))
    choices = schedules(loop, CallGraph(), 8, must_vectorise=False)
    assert {lane_loops(each) for each in choices} == {0}


@pytest.mark.parametrize(
    ("statement", "body", "expected"),
    [
        ("a = f(b, n)", "do i = 1, 9; f = f * x; end do", False),
        ("a = f(b, k)", "do i = 1, n; f = f * x; end do", True),
        ("a = f(b, n)", "do while (f > 1); f = f / 2; end do", True),
    ],
)
def test_work_is_uneven_where_trips_depend_on_the_element(statement, body, expected):
    assert is_uneven(loop_of(statement, function(body))) is expected


@pytest.mark.parametrize(("condition", "varies"), [("n > 0", False), ("x > 0", True)])
def test_a_store_under_a_varying_condition_varies(condition, varies):
    body = f"shared = 1; if ({condition}) shared = 2; f = x * shared"
    loop = loop_of("a = f(b, n)", function(body))
    varying = {symbol.name for symbol in Uniformity(loop.body, loop.indices[0]).varying}
    assert "f" in varying
    assert ("shared" in varying) is varies
