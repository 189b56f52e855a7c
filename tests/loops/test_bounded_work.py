"""The compiler's work on a loop grows in step with the loop, and stops at a limit."""

import itertools
import runpy
import threading
from pathlib import Path

import pytest
from support import codes, explain

SHAPES = runpy.run_path(str(Path(__file__).parents[2] / "perf" / "loop_shapes.py"))["SHAPES"]


def events_in_explaining(source):
    """The calls and returns of Python, which need no clock. The passes have their own thread."""
    events = itertools.count()
    threading.setprofile(lambda *_: next(events))
    try:
        explained = explain(source)
    finally:
        threading.setprofile(None)
    return next(events), explained


@pytest.mark.parametrize(
    "shape", ["independent", "dependent_at_last", "scalars", "arrays", "branches", "call_chain"]
)
def test_four_times_the_statements_take_about_four_times_the_work(shape):
    explain(SHAPES[shape](20))  # so that no import is counted
    small, large = (events_in_explaining(SHAPES[shape](size))[0] for size in (20, 80))
    assert 2 * small < large < 5 * small


def test_a_nest_of_depth_10_with_no_independent_level_costs_little():
    events, explained = events_in_explaining(SHAPES["serial_deep_nest"](1))
    assert [each.cpu for each in explained.sites] == ["serial"] * 10
    assert events < 6_000_000


def test_calls_that_would_inline_to_billions_of_statements_are_only_counted():
    events, explained = events_in_explaining(SHAPES["call_tree"](1500))
    assert [(x.cpu, codes(x)) for x in explained.sites] == [("threads", ["too-large"])]
    assert events < 1_000_000


@pytest.mark.parametrize(("size", "tier"), [(810, "threads"), (1510, "serial")])
def test_a_vast_body_gets_no_kernel(size, tier):
    (site,) = explain(SHAPES["scalars"](size)).sites
    assert (site.cpu, codes(site)) == (tier, ["too-large"])


@pytest.mark.parametrize(
    ("limit", "tier"),
    [
        ("partition.tiers.MOST_KERNEL_OPERATIONS", "threads"),
        ("elemental.versions.MOST_KERNEL_OPERATIONS", "threads"),
        ("elemental.versions._MOST_OPERATIONS", "serial"),
    ],
)
def test_a_few_vast_statements_get_no_kernel(limit, tier, monkeypatch):
    monkeypatch.setattr(f"esharp.{limit}", 300)
    (site,) = explain(SHAPES["long_statements"](50)).sites
    assert (site.cpu, codes(site)) == (tier, ["too-large"])
