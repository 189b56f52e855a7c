"""`esharp verify`: its verdicts, what `--fp strict` decides, and what is left out."""

import pytest

import esharp
from esharp.cli.trials.runs import Run
from esharp.cli.verify.compare import compare_outputs
from esharp.cli.verify.noise import Noise
from esharp.cli.verify.verdicts import Verdict, compared, judge

# Added in order, each 1.0 is lost against the first element. Regrouped, most of them count.
ORDERED_SUM = """\
program ordered
  real, dimension({count}) :: a
  a = 1.0
  a(1) = 2.0**24
  print *, sum(a)
end program ordered
"""


def test_identical_with_the_same_arguments_and_input(user):
    user.write(
        "both.f95",
        "read *, n\nif (n /= 5 .or. command_argument_count() /= 2) stop 1\nprint *, n\nend\n",
    )
    verdict, speed = user.output("verify", "both.f95", "--", "a", "b", stdin="5\n").splitlines()
    assert verdict == "identical"
    assert speed.startswith("speed-up ")


def test_a_program_with_no_read_does_not_wait_for_input(user):
    source = user.write("ready.f95", "ready = 1.0\nif (ready > 0) readings = 2.0\nend\n")
    result = esharp.verify_program([source], read_input=lambda: pytest.fail("it asked for input"))
    assert result.verdict is Verdict.IDENTICAL


def test_a_regrouped_sum_is_rounding_and_under_strict_identical(user):
    user.write("ordered.f95", ORDERED_SUM.format(count=5000))
    shown = user.output("verify", "ordered.f95", "--always-parallel")
    assert shown.startswith("equal within rounding\n  largest difference: ")
    assert "Under --fp strict they are identical." in shown
    strict = user.output("verify", "ordered.f95", "--always-parallel", "--fp", "strict")
    assert strict.startswith("identical\n")


def test_a_large_difference_shows_its_line_and_what_strict_says(user):
    user.write("ordered.f95", ORDERED_SUM.format(count=1000000))
    done = user.esharp("verify", "ordered.f95")
    assert done.returncode == 1
    lines = [line.split() for line in done.stdout.splitlines()]
    assert done.stdout.startswith("different\n  line 1 of the output:\n")
    assert lines[2] == ["gfortran", "16777216.0"]
    assert "amplifying rounding" in done.stdout


def test_a_program_that_differs_from_itself_is_named_as_one(user):
    user.write("pid.f95", "print *, getpid()\nend\n")
    done = user.esharp("verify", "pid.f95", "--fp", "strict")
    assert done.returncode == 1
    assert "differs from itself" in done.stdout


def test_files_are_compared_within_rounding(user):
    opened = "open (7, file='sum.txt'); open (8, file='sum.bin', form='unformatted')"
    writes = f"{opened}; write (8) sum(a); write (7, *) sum(a)"
    source = ORDERED_SUM.replace("print *, sum(a)", writes)
    user.write("ordered.f95", source.format(count=5000))
    shown = user.output("verify", "ordered.f95", "--always-parallel")
    assert shown.startswith("equal within rounding\n  largest difference: ")
    assert "on line 1 of sum.txt" in shown
    assert "files compared: sum.bin, sum.txt" in shown
    user.write("ordered.f95", source.format(count=1000000))
    done = user.esharp("verify", "ordered.f95")
    assert done.returncode == 1
    assert done.stdout.startswith("different\n  line 1 of sum.txt:\n")


@pytest.mark.parametrize(
    ("theirs", "ours", "may_round", "verdict"),
    [
        ({"a": "1.0"}, {}, True, Verdict.DIFFERENT),
        ({}, {"a": None}, True, Verdict.DIFFERENT),
        ({"a": None}, {"a": None}, True, Verdict.IDENTICAL),
        ({"a": "1.0001"}, {"a": "1.0002"}, False, Verdict.DIFFERENT),
        ({"a": "\0x"}, {"a": "\0y"}, True, Verdict.ROUNDING),
        ({"a": "\0x"}, {"a": "\0y"}, False, Verdict.DIFFERENT),
        ({"a": "\0x"}, {"a": "\0xy"}, True, Verdict.DIFFERENT),
    ],
)
def test_the_verdict_on_files(theirs, ours, may_round, verdict):
    serial, parallel = (Run(0, b"", b"", 1.0, files) for files in (theirs, ours))
    assert compared(serial, parallel, str.encode, may_round=may_round).verdict is verdict


@pytest.mark.parametrize(
    ("source", "remark"),
    [
        ("open (10, file='result.dat'); write (10, *) getpid(); print *, 'done'", "result.dat"),
        ("open (10, file='missing.dat', status='old')", "Both runs failed"),
        ("call abort", "Both runs failed"),
    ],
)
def test_what_cannot_be_verified_is_no_success(user, source, remark):
    user.write("doubtful.f95", f"{source}\nend\n")
    done = user.esharp("verify", "doubtful.f95")
    assert (done.returncode, done.stdout.splitlines()[0]) == (1, "not verifiable")
    assert remark in done.stdout


def test_timings_are_left_out_even_if_they_are_coarse(user):
    # Only esharp's build waits, so gfortran's prints 0.1 each time.
    source = """\
interface
  subroutine usleep(microseconds) bind(c)
    integer, value :: microseconds
  end subroutine
end interface
integer(8) :: before, after, rate
character(200) :: link
call system_clock(before, rate)
call usleep(100000)
write (link, '(a, i0, a)') 'readlink /proc/', getpid(), '/exe | grep -q /parallel/ && sleep 0.2'
call system(link)
call system_clock(after)
print *, 'total', 5, 'process', getpid()
print '(a, f5.1)', 'seconds', real(after - before) / rate
end
"""
    user.write("timed.f95", source)
    shown = user.output("verify", "timed.f95")
    assert shown.startswith("identical\n  left out what differs between gfortran's own runs, on 2")


@pytest.mark.parametrize(
    ("repeat", "hurried", "ours", "agrees"),
    [
        (b"sum 5.0 in 0.25 s\n", None, b"sum 5.0 in   12.5 s\n", True),
        (b"sum 5.0 in 0.25 s\n", None, b"sum 6.0 in 0.12 s\n", False),
        (b"sum 5.0 in 0.25 s\n", None, b"sum 5.0 in NaN s\n", False),
        (b"sum 5.0 in 0.25 s\n", None, b"sum 5.0 in 0.1 s\nmore\n", False),
        (b"sum 5.0 in 0.25 s\n", None, b"", False),
        (b"sum 5.0 in 1 m 2 s\n", None, b"sum 5.0 in 3 m 4 s\n", True),
        (b"sum 5.0 in 1 m 2 s\n", None, b"sum 6.0 in 3 m 4 s\n", False),
        (b"wait 1\nsum 5.0 in 0.2 s\n", None, b"wait 1\nwait 2\nsum 5.0 in 0.2 s\n", True),
        (b"wait 1\nsum 5.0 in 0.2 s\n", None, b"wait 1\nsum 6.0 in 0.2 s\n", False),
        (b"7\nsum 5.0 in 0.2 s\n", None, b"8\nsum 5.0 in 0.2 s\n", False),
        (b"sum 5.0 in 0.2 s\n", b"sum 4.0 in 2.1 s\n", b"sum 5.0 in 0.1 s\n", True),
        (b"sum 5.0 in 0.2 s\n", b"sum 4.0 in 2.1 s\n", b"sum 4.5 in 0.2 s\n", False),
    ],
)
def test_noise_hides_no_result(repeat, hurried, ours, agrees):
    first = b"sum 5.0 in 0.2 s\n"
    assert (Noise(first, [repeat], hurried).removed_from(ours) == first) == agrees


@pytest.mark.parametrize(
    ("status", "strict_builds_agree", "verdict"),
    [(0, True, Verdict.ROUNDING), (0, False, Verdict.DIFFERENT), (1, True, Verdict.DIFFERENT)],
)
def test_a_small_difference_needs_strict_and_the_status_to_agree(
    status, strict_builds_agree, verdict
):
    serial, parallel = Run(0, b"1.0000001\n", b"", 1.0), Run(status, b"1.0000002\n", b"", 1.0)
    assert judge(serial, parallel, strict_builds_agree, str.encode).verdict is verdict


@pytest.mark.parametrize(
    ("serial", "parallel", "serious_line"),
    [
        (b"x 1.00000\n", b"x 1.00090\n", None),
        (b"x 1.00000\n", b"x 1.00200\n", 1),
        (b"0.12\n", b"0.13\n", None),
        (b"0.12\n", b"0.14\n", 1),
        (b" 9.99999 m\n", b"10.00000 m\n", None),
        (b"5.0 1.0E-09\n", b"5.0 -3.0E-09\n", None),
        (b"1.0E-09\n", b"3.0E-09\n", 1),
        (b"1.00001-100\n", b"1.00002-100\n", None),
        (b"1.00001-100\n", b"1.00001-101\n", 1),
        (b"ok\n100000\n", b"ok\n100001\n", 2),
        (b"1.0\n", b"NaN\n", 1),
        (b"a b\n", b"a  b\n", 1),
        (b"a\n", b"a\nb\n", 2),
        (b"a\n", b"a", 1),
    ],
)
def test_what_rounding_can_explain(serial, parallel, serious_line):
    serious = compare_outputs(serial, parallel).first_serious
    assert (serious and serious.line) == serious_line
