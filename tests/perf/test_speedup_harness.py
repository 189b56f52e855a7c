"""scripts/speedup: its checks of each run, its verdicts, and its saved results."""

import json
import sys
from dataclasses import replace

import pytest
from cli.command_line import TOTAL, User
from harness import builds, machine, tables
from harness.commits import build_at, package_of
from harness.measure import Request, launch, measure
from harness.plot import draw
from harness.programs import COMPUTE_BOUND, GROUPS, PERF, TRAFFIC, Program, choose, known_programs
from harness.results import Bandwidth, Measurement, Results, Row, load
from harness.sections import SECTIONS, Contender, contenders, covers
from harness.targets import verdicts

from esharp import EsharpError, Options
from esharp.build.project import open_project

HARNESS = (sys.executable, PERF / "speedup.py")
MACHINE = {"cpu": "Example", "cpus": "2", "gfortran": "12"}
SECONDS = {
    **{"gfortran": 1.0, "-Ofast": 0.9, "autopar": 0.5, "flang": 2.0, "hand-tuned": 0.2},
    **{"OpenMP": 0.5, "esharp": 0.2, "esharp, 1": 0.4, "esharp, AVX2": 0.25},
    **{"esharp, 2 on two cores": 0.2, "esharp, 8 on two cores": 0.25},
}


def results_that_meet_every_target():
    results = Results(MACHINE)
    for program in known_programs().values():
        for section in (name for name in SECTIONS if covers(name, program)):
            found = {
                name: Measurement(runs=[9.0, s], peak_bytes=10**8) for name, s in SECONDS.items()
            }
            size, bandwidth = 64 if section == "sizes" else None, Bandwidth(1, 4e9, "", 40e9)
            results.add(Row(section, program.name, program.group, "a", found, 1.0, size, bandwidth))
    return results


def missed(results):
    return [each.target for each in verdicts(results) if each.status == "MISSED"]


def test_a_run_is_merged_saved_and_drawn_again(tmp_path):
    user = User(tmp_path)
    user.write("total.f95", TOTAL)
    options = ("--runs", "1", "--out", "out")
    first = user.start(*HARNESS, "total.f95", *options, "--sections", "peers,threads")
    assert first.returncode == 0, first.stderr
    second = user.start(*HARNESS, "axpy", *options, "--sizes", "4096")
    assert second.returncode == 0, second.stderr
    rows = {row.section: row for row in load(tmp_path / "out/speedup.json").rows}
    assert rows.keys() == {"peers", "threads", "sizes"}
    assert rows["peers"].speed_up("autopar")
    assert rows["threads"].measurements["esharp, 1"].outcome == "identical"
    assert rows["sizes"].label == "axpy of 4,096"

    again = user.start(*HARNESS, "--from", "out/speedup.json", "--out", "again")
    assert again.stdout.replace("again", "out") == second.stdout
    assert "By array size" in (tmp_path / "again/speedup.svg").read_text()


@pytest.mark.skipif(not (PERF.parent / ".git").exists(), reason="it needs the history")
def test_a_commit_is_a_peer():
    build = build_at("HEAD")
    assert (package_of(build) / "esharp/pipeline.py").is_file()
    times = {"gfortran": 1.0, "esharp": 0.2, build: 0.3}
    found = {name: Measurement(runs=[seconds]) for name, seconds in times.items()}
    headings, cells, _ = tables.speed([Row("speed", "life", "apps", "a", found)]).cells
    assert cells[headings.index(f"over {build}")] == "1.50"
    with pytest.raises(EsharpError, match="--all is not a commit"):
        build_at("--all")


@pytest.mark.parametrize(
    ("text", "faulty", "cause"),
    [
        ("print *, getpid()\nend\n", "esharp", "DIFFERENT: line 1 is"),
        ("stop 3\nend\n", "gfortran", "fails: exit status 3: STOP 3"),
        ("x = \nend\n", "esharp", "no build"),
    ],
)
def test_a_wrong_program_gets_a_cause_and_no_speed_up(tmp_path, text, faulty, cause):
    program = Program(User(tmp_path).write("bad.f95", text), "")
    (row,) = measure(program, Request(["speed"], 1, (), False), lambda step: None)
    assert not row.is_right
    assert row.speed_up() is None
    assert any(n.startswith(f"{faulty}: {cause}") for n in tables.notes(Results(MACHINE, [row])))
    assert "mean" not in tables.speed([row]).as_text()


def test_peak_memory_is_the_programs_own_and_not_pythons(tmp_path):
    def peak(*command):
        return launch(command[0], command[1:], Contender("gfortran"), tmp_path).peak_bytes

    assert peak("/bin/true") < 10e6
    assert 80e6 < peak(sys.executable, "-c", "b'x' * 80_000_000") < 120e6


def test_results_within_every_limit_meet_every_target(tmp_path):
    results = results_that_meet_every_target()
    assert {each.status for each in verdicts(results)} == {"met"}
    assert tables.bandwidth(results.section("bandwidth")).cells[1][3:6] == ["40", "20", "50%"]
    draw(results, tmp_path / "plot.svg")
    assert "Memory-bound programs" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize(
    ("section", "programs", "contender", "change", "target"),
    [
        ("peers", "benchmarks", "hand-tuned", {"runs": [0.17]}, "Benchmarks: a mean of 90%"),
        ("peers", "power", "hand-tuned", {"runs": [0.13]}, "Benchmarks: each at 70%"),
        ("speed", "apps", "esharp", {"runs": [0.34]}, "Apps: a mean of 3"),
        ("peers", "fft", "flang", {"runs": [0.19]}, "Apps: each at 1"),
        ("speed", "loops", "OpenMP", {"runs": [0.35]}, "Loops: a mean of 1.8"),
        ("speed", "csr", "OpenMP", {"runs": [0.18]}, "Loops: each at 0.95"),
        ("speed", "vectors3", "esharp", {"runs": [1.06]}, "Default threads"),
        ("speed", "vectors3", "esharp", {"peak_bytes": 131e6}, "Peak memory"),
        ("threads", "life", "esharp, 1", {"runs": [1.06]}, "One thread"),
        ("threads", "life", "esharp, 8 on two cores", {"runs": [0.31]}, "8 threads"),
        ("threads", "nbody", "esharp, 1", {"runs": [0.36]}, "Compute-bound"),
        ("sizes", "dot", "esharp", {"runs": [1.06]}, "Every array size"),
        ("avx2", "benchmarks", "esharp, AVX2", {"runs": [0.29]}, "AVX2 only"),
        ("avx2", "fft", "esharp, AVX2", {"outcome": "DIFFERENT"}, "AVX2 only"),
    ],
)
def test_a_figure_just_past_a_limit_misses_that_target(
    section, programs, contender, change, target
):
    results = results_that_meet_every_target()
    for row in results.section(section):
        if programs in (row.program, row.group):
            row.measurements[contender] = replace(row.measurements[contender], **change)
    (only,) = missed(results)
    assert only.startswith(target)


def test_no_target_is_met_on_some_of_its_programs():
    rows = [row for row in results_that_meet_every_target().rows if row.program == "power"]
    assert {each.status for each in verdicts(Results(MACHINE, rows))} == {"partial", "not measured"}


def test_a_merge_replaces_whole_rows_and_refuses_another_machine(tmp_path):
    results, path = results_that_meet_every_target(), tmp_path / "new.json"
    count = len(results.rows)
    Results(MACHINE, [replace(results.section("speed")[0], compile_seconds=5.1)]).save(path)
    results.merge(path)
    assert len(results.rows) == count
    assert missed(results) == ["Benchmarks: each compiles within 5.0 s"]
    with pytest.raises(EsharpError, match="another machine"):
        Results({**MACHINE, "cpus": "4"}).merge(path)
    path.write_text(json.dumps({"rows": []}))
    with pytest.raises(EsharpError, match="does not hold results"):
        load(path)


def test_what_is_said_of_each_program_fits_its_source():
    known = {program.name: program for program in choose(GROUPS)}
    assert known.keys() >= set(COMPUTE_BOUND)
    traffic = {name: each.measure(known[name].source) for name, each in TRAFFIC.items()}
    assert traffic["stream"] == (3 * 2**27, 20 * 4 * 2**27)
    for kernel in (PERF / "handtuned").glob("*.c"):
        program = known[kernel.stem]
        assert Contender("hand-tuned") in contenders("peers", program)
        host = builds.with_hand_tuned_call(program.source.read_text(), kernel.read_text())
        assert host.count("call hand(") == 1


def test_hand_tuned_code_is_skipped_with_its_cause(monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "cpu_has", lambda *macros: False)
    (program,) = choose(["matmul"])
    with pytest.raises(builds.Unavailable, match="AVX-512"):
        builds.make("hand-tuned", program, open_project([program.source], Options()), tmp_path)
