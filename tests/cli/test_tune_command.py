"""`esharp tune`: what each run is given, which count it names, and its refusals."""

import json

import pytest

import esharp
from esharp import Timing, Tuning
from esharp.cli.trials.runs import PrivateRuns, Run
from esharp.cli.tune.timing import thread_counts_up_to

CHECKS_ITS_RUNS = """\
character(len=20) :: threads, argument
read *, n
call get_environment_variable("ESHARP_NUM_THREADS", threads)
call get_command_argument(1, argument)
if (argument /= "--plot" .or. n /= 7) stop 1
print *, threads
end
"""


def test_each_count_runs_with_the_same_arguments_and_input(user):
    user.write("a$b^$.f95", CHECKS_ITS_RUNS)
    command = ("tune", "a$b^$.f95", "--threads", "3,1", "--runs", "2", "--", "--plot")
    lines = user.output(*command, stdin="7\n").splitlines()
    assert [line.split()[0] for line in lines[:3]] == ["threads", "1", "3"]
    assert lines[3].startswith("The runs differ in their output")
    assert lines[4] in ("Use ESHARP_NUM_THREADS=1", "Use ESHARP_NUM_THREADS=3")
    assert lines[5] == "The plot is in a$b^$.tune.png"
    assert (user.folder / "a$b^$.tune.png").read_bytes().startswith(b"\x89PNG")


def test_the_counts_take_turns(user, monkeypatch):
    counts = []

    def run(_, __, settings):
        counts.append(settings["ESHARP_NUM_THREADS"])
        return Run(0, b"", b"", 1.0)

    monkeypatch.setattr(PrivateRuns, "run", run)
    esharp.tune_program([user.folder / "total.f95"], thread_counts=[3, 1], runs=2)
    assert counts == ["1", "3", "1", "3"]


def test_json_holds_every_run_and_the_plot_names_the_same_count(user):
    shown = json.loads(user.output("tune", "total.f95", "--json", "--plot", "p.svg"))
    assert shown["timings"][0]["threads"] == 1
    assert {len(timing["runs"]) for timing in shown["timings"]} == {3}
    assert shown["output_is_steady"]
    assert f"ESHARP_NUM_THREADS={shown['best_threads']}" in (user.folder / "p.svg").read_text()


def test_a_failing_program_is_an_error_with_its_own_message(user):
    user.write("fails.f95", "read *, n\nend\n")
    done = user.esharp("tune", "fails.f95")
    assert (done.returncode, done.stdout) == (1, "")
    assert "cannot time fails: with ESHARP_NUM_THREADS=1 it ends with exit status 2" in done.stderr
    assert "End of file" in done.stderr
    assert user.files() == ["fails.f95", "total.f95"]


def test_a_plot_never_replaces_a_source_file(user):
    assert "must end in one of .png" in user.refusal("tune", "total.f95", "--plot", "total.f95")
    assert user.esharp("tune", "total.f95", "--threads", "1,two").returncode == 2


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"thread_counts": [0, 1]}, "from 1 to 1024"),
        ({"thread_counts": [1025]}, "from 1 to 1024"),
        ({"runs": 0}, "at least 1 run"),
        ({"options": esharp.Options(target="serial")}, "nothing to tune"),
    ],
)
def test_a_request_that_cannot_be_timed(user, request_, cause):
    with pytest.raises(esharp.EsharpError, match=cause):
        esharp.tune_program([user.folder / "total.f95"], **request_)


def test_more_threads_must_earn_their_cores():
    timings = Timing(1, (4.0,)), Timing(2, (9.0, 2.02)), Timing(4, (2.0,)), Timing(8, (2.5,))
    assert Tuning("p", timings, True).best.threads == 2


def test_the_default_counts_reach_half_the_cpus_and_all_of_them():
    assert thread_counts_up_to(1) == [1]
    assert thread_counts_up_to(20) == [1, 2, 3, 4, 6, 8, 10, 12, 16, 20]
