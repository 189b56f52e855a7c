"""ESHARP_PROFILE."""

import json
import os
from pathlib import Path

import pytest
from runtime_programs import output, run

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
    assert all(isinstance(site.pop("seconds"), float) for site in sites)
    keys = ("file", "line", "ran_on", "calls", "threads", "bytes_to_device", "bytes_to_host")
    assert sites == [dict(zip(keys, (*values, 0, 0), strict=True)) for values in RUNS]


def test_table(host: Path) -> None:
    lines = run(host, "profile", threads=3, settings={"ESHARP_PROFILE": "1"}).stderr.splitlines()
    assert lines[1].split() == ["seconds", "calls", "ran", "on", "threads", "site"]
    assert [line.split()[1:] for line in lines[2:]] == [
        [str(calls), tier, str(threads), f"{file}:{line}"]
        for file, line, tier, calls, threads in RUNS
    ]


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
