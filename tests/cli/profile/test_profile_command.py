"""`esharp profile`, the profile of a project, and the commands that rank by one."""

import json
import re
from pathlib import Path

import pytest
from cli.command_line import TOTAL, User
from dropin_support import Builder

MIXED = Path(__file__).with_name("mixed.f90").read_text()
LINES = MIXED.split("\n")


def line_of(text):
    (number,) = (n for n, each in enumerate(LINES, 1) if text in each)
    return number


def rows_of(file):
    profile = json.loads(file.read_text())
    seconds = [each["seconds"] for each in profile["lines"]]
    assert seconds == sorted(seconds, reverse=True)
    assert sum(seconds) == pytest.approx(profile["seconds"], rel=0.01)
    rows = {(x["kind"], x.get("line")): x for x in reversed(profile["lines"])}
    return rows, {each["line"]: each for each in profile["sites"]}


@pytest.fixture(scope="module")
def profiled(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("profiled"))
    user.write("mixed.f90", MIXED)
    settings = {"ESHARP_NUM_THREADS": "3", "ESHARP_EXACT_THREADS": "1"}
    return user, user.esharp("profile", "mixed.f90", "-o", "times.json", **settings)


def test_the_program_keeps_its_output_and_status_and_the_table_has_its_source(profiled):
    _, done = profiled
    assert (done.returncode, done.stdout) == (3, "T\n")
    loop = r"x  mixed.f90:16-18  serial loop in smooth\n +do i = 2.*\n +dependence: .*\n +to change"
    assert re.search(loop, done.stderr)


def test_each_kind_of_time_is_charged_to_its_line(profiled):
    rows, sites = rows_of(profiled[0].folder / "times.json")
    assert rows["loop", line_of("do i = 2")]["gain"] > 1
    call = rows["call", line_of("random_number")]
    assert call["reason"]["code"] == "impure"
    assert rows["io", line_of("write (text")]["last_line"] == line_of("c(:2000)")
    (wander,) = (x for x in rows.values() if x.get("procedure") == "wander")
    assert (wander["kind"], wander["reason"]["line"]) == ("lines", line_of("call wander") - 1)
    small = line_of("v = sqrt")
    assert rows["inline", small]["seconds"] <= sites[small]["seconds"] > 0
    assert sites[small]["calls"] == sites[small]["inline_calls"] > 0


def test_fused_lines_have_one_row_and_one_time(profiled):
    rows, sites = rows_of(profiled[0].folder / "times.json")
    first, second = line_of("b = exp"), line_of("a = sqrt")
    row = rows["site", first]
    assert row["last_line"] == second and ("site", second) not in rows
    assert sites[first]["seconds"] >= row["seconds"] > row["seconds_alone"]
    assert (sites[second]["part_of"], sites[second]["threads"]) == (first, 3)
    assert sites[second]["seconds"] == 0 < sites[second]["calls"] == sites[first]["calls"]


def test_explain_ranks_sites_and_counts_an_inline_one_apart(profiled):
    user, _ = profiled
    shown = json.loads(user.output("explain", "mixed.f90", "--profile", "times.json", "--json"))
    seconds = [each["seconds"] for each in shown["sites"]]
    assert seconds == sorted(seconds, reverse=True) and seconds[0] > 0
    outcomes = {each["line"]: each["outcome"] for each in shown["sites"]}
    assert (outcomes[line_of("v = sqrt")], outcomes[line_of("b = exp")]) == (
        "always inline",
        "simd",
    )


def test_a_profile_of_version_1_still_ranks(user):
    user.write("total.f95", TOTAL)
    figures = {"calls": 1, "threads": 1, "bytes_to_device": 0, "bytes_to_host": 0}
    sites = [
        {"file": "total.f95", "line": line, "ran_on": tier, "seconds": line, **figures}
        for line, tier in ((3, "serial"), (4, "simd"))
    ]
    user.write("old.json", json.dumps({"sites": sites}))
    shown = user.output("explain", "total.f95", "--profile", "old.json")
    assert re.findall(r"([\d.]+)% +total.f95:(\d)", shown) == [("57.1", "4"), ("42.9", "3")]
    assert "2 array statements (1 simd, 1 always inline)" in shown


RECURRENCE = """\
subroutine wear(x)
  real(8) :: x
  do while (now_is() < 0.1)
    x = sqrt(x + 2); x = sqrt(x + 2); x = sqrt(x + 2)
  end do
contains
  real function now_is()
    call cpu_time(now_is)
  end function
end subroutine
"""
MAIN = "real(8) :: x = 1\ncall wear(x)\nprint *, x > 0\nend\n"


def test_a_project_with_no_kernel_no_g_and_a_shared_library(user):
    user.write("lib/wear.f90", RECURRENCE)
    user.write("main.f90", MAIN)
    builder = Builder(user.folder)
    for words in (
        ("-O2", "-fPIC", "-shared", "lib/wear.f90", "-o", "libwear.so"),
        ("-O2", "main.f90", "./libwear.so", "-o", "main"),
    ):
        assert user.start(builder.driver, *words).returncode == 0
    assert user.start("./main", ESHARP_PROFILE="times.json").stdout.split() == ["T"]
    rows, _ = rows_of(user.folder / "times.json")
    clock = rows["call", 8]
    assert (clock["file"], clock["reason"]["code"], clock["reason"]["line"]) == (
        "lib/wear.f90",
        "uncounted",
        3,
    )
    record = {"folder": ".", "source": "wear.f90", "left_to_gfortran": None}
    site = {"file": "wear.f90", "line": 3, "kind": "do", "cpu": "serial"}
    user.write("built", json.dumps(record | {"sites": [site | {"reasons": [], "kernels": []}]}))
    shown = user.output("report", "built", "--profile", "times.json")
    assert "wear.f90:8  call of" in shown and re.search(r"\d%  uncounted\n", shown)


def test_a_run_that_writes_no_profile_is_reported(user):
    user.write("dies.f90", "call kill(getpid(), 9)\nend\n")
    assert "ended without writing a profile (Killed)" in user.refusal("profile", "dies.f90")
