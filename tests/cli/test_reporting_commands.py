"""`explain`, `check`, `doctor` and `--version`."""

import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest
from command_line import ESHARP, environment

import esharp
from esharp.toolchain.compiler import find_compiler

EACH_TIER = """\
program tiers
  real, dimension(50000) :: a
  character(len=6), dimension(50000) :: words
  a = 1.0
  words = "[bold]" // words
  a = noisy(a)
contains
  impure elemental real function noisy(x)
    real, intent(in) :: x
    print *, x
    noisy = x
  end function noisy
end program tiers
"""


def on_a_terminal(user, *arguments, **settings):
    screen, terminal = pty.openpty()
    env = environment(TERM="xterm", **settings)
    shown = b""
    with subprocess.Popen([*ESHARP, *arguments], cwd=user.folder, env=env, stdout=terminal):
        os.close(terminal)
        with suppress(OSError):  # Linux ends a terminal's output with EIO
            while text := os.read(screen, 4096):
                shown += text
    os.close(screen)
    return shown.decode()


def test_explain_shows_each_line_with_its_tier_and_reason(user):
    user.write("tiers.f95", EACH_TIER)
    lines = [" ".join(line.split()) for line in user.output("explain", "tiers.f95").splitlines()]
    assert [line.partition(": ")[0] for line in lines] == [
        "tiers.f95",
        "4 simd a = 1.0",
        '5 threads words = "[bold]" // words',
        "character",
        "6 serial a = noisy(a)",
        "impure",
        "3 array statements (1 simd, 1 threads, 1 serial)",
    ]


@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_explain_is_in_colour_on_a_terminal(user, no_color, is_coloured):
    shown = on_a_terminal(user, "explain", "total.f95", NO_COLOR=no_color)
    assert "a = 2" in shown
    assert ("32msimd" in shown) == is_coloured


def test_explain_as_json(user):
    user.write("tiers.f95", EACH_TIER)
    sites = json.loads(user.output("explain", "--json", "tiers.f95"))["sites"]
    assert [(site["file"], site["line"], site["cpu"], site["cuda"]) for site in sites] == [
        ("tiers.f95", 4, "simd", False),
        ("tiers.f95", 5, "threads", False),
        ("tiers.f95", 6, "serial", False),
    ]
    keys = {"file", "line", "kind", "cpu", "cuda", "opencl", "reasons", "kernels"}
    assert sites[2].keys() == keys
    [reason] = sites[2]["reasons"]
    assert reason["code"] == "impure"
    assert "noisy" in reason["message"]


def test_check_passes_f(user):
    assert user.output("check", "total.f95") == "all of it is F\n"


def test_check_gives_the_place_the_code_and_the_f_way(user):
    user.write("old.f95", "program old\n  print *, 1 .eq. 2\nend program old\n")
    plain = user.esharp("check", "old.f95")
    as_json = user.esharp("check", "old.f95", "--json")
    assert (plain.returncode, as_json.returncode) == (1, 1)
    [found] = json.loads(as_json.stdout)["violations"]
    assert (found["file"], found["line"], found["code"]) == ("old.f95", 2, "old-operator")
    assert plain.stdout.splitlines() == [
        f"old.f95:2: old-operator: {found['message']}",
        "    in F: write `==`",
        "1 place outside F",
    ]


def test_doctor_names_the_compiler_and_tries_it(user):
    shown = user.output("doctor")
    assert f"at {find_compiler().path}\n" in shown
    assert shown.endswith("builds and runs\n")


def test_version(user):
    assert user.output("--version") == f"esharp {esharp.__version__}\n"
