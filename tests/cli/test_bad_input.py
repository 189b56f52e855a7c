"""Each mistake gives a short message that names its cause, and harms nothing."""

import sys

import pytest
from command_line import TOTAL

import esharp
from esharp.cli.main import main
from esharp.toolchain.compiler import Compiler

BAD_SOURCES = {
    "syntax.f95": (
        "program p\n  x = 1 +\nend\n",
        "syntax.f95:2: Syntax error in expression\n    x = 1 +\n",
    ),
    "empty.f95": ("", "empty.f95: the file is empty"),
    "shape.f95": ("real :: a(3), b(4)\nb = 1\na = b\nend\n", "shape.f95:3: Different shape"),
    "unended.F90": ("program p\n  x = 1\n", "unended.F90: unexpected end of file"),
    "header.F90": ('#include "gone.h"\nend\n', "header.F90:1: gone.h: No such file"),
    "include.f95": ('include "gone.inc"\nend\n', "include.f95:1: cannot find the included file"),
    "use.f95": ("use gone\nend\n", "use.f95:1: Cannot open module file 'gone.mod'"),
    "call.f95": ("call gone()\nend\n", "undefined reference to 'gone'"),
    "module.f95": ("module m\nend module m\n", "there is no main program in module.f95"),
}


@pytest.mark.parametrize("name", BAD_SOURCES)
def test_bad_source(user, name):
    text, message = BAD_SOURCES[name]
    user.write(name, text)
    assert user.refusal("compile", name).startswith(f"esharp: error: {message}")
    assert user.files() == sorted([name, "total.f95"])


@pytest.mark.parametrize("command", ["compile", "run", "explain", "verify", "check"])
def test_every_command_reports_a_missing_file_and_an_error_in_an_included_one(user, command):
    assert user.refusal(command, "gone.f95") == "esharp: error: gone.f95: no such file\n"
    user.write("src/main.f95", 'include "bad.inc"\nend\n')
    user.write("src/bad.inc", "\nx = 1 +\n")
    assert "bad.inc:2: Syntax error" in user.refusal(command, "src/main.f95")


def test_two_main_programs(user):
    user.write("other.f95", "program other\nend program other\n")
    assert "more than one main program" in user.refusal("run", "total.f95", "other.f95")


def test_a_missing_compiler(user):
    hidden = {"PATH": "", "ESHARP_FC": "", "ESHARP_DATA_DIR": "nothing"}
    assert "gfortran not found. Run `esharp setup`" in user.refusal("run", "total.f95", **hidden)
    doctor = user.esharp("doctor", **hidden)
    assert doctor.returncode == 1
    assert "gfortran not found" in doctor.stdout


def test_a_gpu_that_does_not_exist(user):
    refusal = user.refusal("run", "total.f95", "--gpu-arch", "sm_90,hopper")
    assert "unknown --gpu-arch 'hopper'" in refusal and "sm_80" in refusal


def test_a_gpu_for_a_target_that_has_none(user):
    refusal = user.refusal("run", "total.f95", "--target", "cpu", "--gpu-arch", "sm_90")
    assert "no meaning for --target cpu" in refusal


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("total.f95", "it is a source file of this program"),
        ("link", "it is a source file of this program"),
        ("other.F90", "it has the name of a source file"),
        ("new.f95", "it has the name of a source file"),
        ("mine", "mine.esharp exists and esharp did not make it"),
        ("mine.esharp", "it is a directory"),
        ("gone/total", "there is no directory gone"),
    ],
)
def test_an_output_that_would_do_harm(user, output, cause):
    kept = {"total.f95": TOTAL, "other.F90": "end\n", "mine.esharp/host.f90": "mine"}
    for name, text in kept.items():
        user.write(name, text)
    (user.folder / "link").symlink_to("total.f95")
    before = user.files()
    assert f"cannot write {output}: {cause}" in user.refusal("compile", "total.f95", "-o", output)
    assert user.files() == before
    assert {name: (user.folder / name).read_text() for name in kept} == kept


@pytest.mark.parametrize("arguments", [(), ("run",), ("run", "total.f95", "--fp", "sloppy")])
def test_a_bad_command_line(user, arguments):
    done = user.esharp(*arguments)
    assert done.returncode == 2
    assert "Usage: esharp" in done.stdout + done.stderr


def test_a_bug_is_called_one_and_shows_its_traceback_on_request(monkeypatch, capsys):
    def fail(*_):
        raise KeyError("lost")

    monkeypatch.setattr(esharp, "explain_program", fail)
    monkeypatch.setattr(sys, "argv", ["esharp", "explain", "any.f95"])
    monkeypatch.setenv("ESHARP_DEBUG", "0")
    with pytest.raises(SystemExit, match="70"):
        main()
    assert capsys.readouterr().err.startswith("esharp: internal error: KeyError: 'lost'\n")
    monkeypatch.setenv("ESHARP_DEBUG", "1")
    with pytest.raises(KeyError):
        main()


@pytest.mark.parametrize(
    "command",
    [
        esharp.compile_program,
        esharp.compile_objects,
        esharp.cached_executable,
        esharp.explain_program,
        esharp.check_program,
        esharp.verify_program,
        esharp.tune_program,
    ],
)
@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("a = " + " + ".join(["a"] * 5100), "the expression is deeper"),
        ("print *, 1, f(2, " + " .or. ".join(["l"] * 5100) + ")", "the expression is deeper"),
        ("if (l) then; do; " * 251 + "end do; end if; " * 251, "constructs nest past"),
    ],
    ids=["sum", "argument", "constructs"],
)
def test_source_past_a_limit_never_reaches_gfortran(user, monkeypatch, command, statement, cause):
    source = user.write("deep.f90", f"real a(9); logical l\n{statement}\nend\n")
    monkeypatch.chdir(user.folder)
    monkeypatch.setattr(Compiler, "run", lambda *_, **__: pytest.fail("gfortran was run"))
    with pytest.raises(esharp.SourceError, match=f"deep.f90:2: {cause}"):
        command([source])
