"""ESHARP_PROFILE."""

import json
import os
import re
from pathlib import Path

import pytest
from runtime_programs import Builder, output, run

TO_FILE = {"ESHARP_PROFILE": "profile.json"}
# File, line, tier, calls and threads. The site that never runs is left out.
RUNS = [
    ("first.f90", 10, "serial", 1, 1),
    ("second.f90", 20, "simd", 2, 1),
    ("third.f90", 30, "simd", 3, 1),
    ("fourth.f90", 40, "threads", 4, 3),
    ("fifth.f90", 50, "threads", 5, 3),
]


def sites_in(folder: Path) -> list[dict[str, object]]:
    return list(json.loads((folder / "profile.json").read_text(encoding="utf-8"))["sites"])


@pytest.mark.parametrize("settings", [{}, {"ESHARP_PROFILE": ""}, {"ESHARP_PROFILE": "0"}])
def test_off(host: Path, tmp_path: Path, settings: dict[str, str]) -> None:
    assert output(run(host, "profile", settings=settings, cwd=tmp_path)) == "F"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("part", "status"), [("profile", 0), ("stop", 3)])
def test_json(host: Path, tmp_path: Path, part: str, status: int) -> None:
    done = run(host, part, threads=3, settings=TO_FILE, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (status, "T\n")
    sites = sites_in(tmp_path)
    assert all(isinstance(site["seconds"], float) for site in sites)
    keys = ("file", "line", "ran_on", "calls", "threads", "bytes_to_device", "bytes_to_host")
    assert [tuple(site[key] for key in keys) for site in sites] == [(*x, 0, 0) for x in RUNS]


def test_table(host: Path) -> None:
    lines = run(host, "profile", threads=3, settings={"ESHARP_PROFILE": "1"}).stderr.splitlines()
    assert lines[1].split() == ["seconds", "share", "gain", "where"]
    assert sorted(re.sub(r" but alone for \d+%", "", x[26:]) for x in lines if ".f90:" in x) == [
        "fifth.f90:50  threads, 3 threads, 5 calls",
        "first.f90:10  serial, 1 call",
        "fourth.f90:40  threads, 3 threads, 4 calls",
        "second.f90:20  simd, 1 thread, 2 calls",
        "third.f90:30  simd, 1 thread, 3 calls",
    ]


def test_each_rank_can_have_a_file_of_its_own(host: Path, tmp_path: Path) -> None:
    settings = {"ESHARP_PROFILE": "100%-%r.json", "PMI_RANK": "12"}
    output(run(host, "profile", settings=settings, cwd=tmp_path))
    assert json.loads((tmp_path / "100%-12.json").read_text())["rank"] == 12


@pytest.fixture(scope="module")
def sampled(builder: Builder) -> Path:
    return builder.program("sampled.c")


@pytest.mark.parametrize(
    "scenario", ["sleeps", "own_signals", "wrong_frame", "locks_loader", "forks"]
)
def test_sampling_disturbs_nothing(sampled: Path, tmp_path: Path, scenario: str) -> None:
    assert output(run(sampled, scenario, settings=TO_FILE, cwd=tmp_path)) == "ok"
    profile = json.loads((tmp_path / "profile.json").read_text())
    seconds = {each["kind"]: each["seconds"] for each in profile["lines"]}
    assert profile["samples"] > 0 and ("waiting" in seconds or scenario != "sleeps")
    assert sum(x["seconds"] for x in profile["lines"]) == pytest.approx(profile["seconds"], 0.01)


def test_arrays_lie_where_they_would_without_it(sampled: Path, tmp_path: Path) -> None:
    """Their alignment may decide the speed of a loop."""
    profiled = output(run(sampled, "heap", settings=TO_FILE, cwd=tmp_path))
    assert profiled == output(run(sampled, "heap"))


def test_file_names_are_escaped(scenarios: Path, tmp_path: Path) -> None:
    output(run(scenarios, "odd_file_name", threads=2, settings=TO_FILE, cwd=tmp_path))
    [site] = sites_in(tmp_path)
    assert site["file"] == os.fsdecode(b'a "quote", a \\, a \t, \xc3\xa9 and \xe9.f90')
    assert (site["ran_on"], site["threads"]) == ("simd", 2)


def test_file_lands_where_the_program_started(scenarios: Path, tmp_path: Path) -> None:
    output(run(scenarios, "change_folder", settings=TO_FILE, cwd=tmp_path))
    assert [site["line"] for site in sites_in(tmp_path)] == [10]


def test_unwritable_file_is_reported(host: Path, tmp_path: Path) -> None:
    done = run(host, "profile", settings={"ESHARP_PROFILE": "missing/p.json"}, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "T\n")
    assert "ESHARP_PROFILE: cannot write" in done.stderr
    assert "missing/p.json" in done.stderr
