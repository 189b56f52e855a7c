"""`esharp run`: its cache, its arguments, and the files and paths that users give it."""

import json
import signal

import pytest
from command_line import TOTAL

import esharp

ECHO = """\
program echo
  character(len=20) :: word
  integer :: i, status
  do i = 1, command_argument_count()
    call get_command_argument(i, word)
    print "(3a)", "[", trim(word), "]"
  end do
  read *, status
  flush(6)
  if (status < 0) call kill(getpid(), -status)
  call exit(status)
end program echo
"""

CONFIGURED = """\
#include "sizes.h"
program configured
  integer, dimension(N) :: a
  include "fill.inc"
#ifdef LOUD
  print "(i0)", sum(a) * SCALE
#endif
end program configured
"""

CHAIN = {
    "main.f95": 'program main\n  use upper\n  print "(i0)", total()\nend program main\n',
    "lib/upper.f95": """\
module upper
  use lower
contains
  integer function total()
    integer, dimension(50000) :: a
    a = 1
    total = sum(twice(a))
  end function total
end module upper
""",
    "lower.f": """\
C     FIXED FORM, WITH A SEQUENCE NUMBER AND A CONTINUATION
      MODULE LOWER
      CONTAINS
      ELEMENTAL INTEGER FUNCTION TWICE(I)
      INTEGER, INTENT(IN) :: I
      TWICE = 2 *                                                       00000010
     &        I
      END FUNCTION
      END MODULE
""",
}

FAILS_ON_LINE_6 = """\
  integer, dimension(50000) :: a
  character(len=3) :: text = "abc"
  a = 1
  a = a + sum(a)
  read(text, *) a(1)
"""


def test_arguments_input_status_and_signals_are_the_programs(user):
    user.write("echo.f95", ECHO)
    done = user.esharp("run", "echo.f95", "--", "two words", "--help", "", "--", stdin="7\n")
    assert (done.returncode, done.stdout) == (7, "[two words]\n[--help]\n[]\n[--]\n")
    killed = user.esharp("run", "echo.f95", stdin=f"-{signal.SIGPIPE.value}\n")
    assert killed.returncode == -signal.SIGPIPE
    assert user.files() == ["echo.f95", "total.f95"]


def test_the_cache_is_used_until_the_source_or_an_option_changes(user):
    source = [user.folder / "total.f95"]
    first = esharp.cached_executable(source)
    made = first.stat().st_mtime_ns
    source[0].touch()
    assert esharp.cached_executable(source) == first
    assert first.stat().st_mtime_ns == made
    assert esharp.cached_executable(source, esharp.Options(target="serial")) != first
    user.write("total.f95", TOTAL.replace("a = 2", "a = 3"))
    assert user.start(esharp.cached_executable(source)).stdout == "600000\n"


def test_macros_headers_and_included_files_reach_the_build_and_its_cache(user):
    user.write("src/configured.F90", CONFIGURED)
    user.write("my headers/sizes.h", "#define N 50000\n")
    user.write("my headers/fill.inc", "a = 1\n")
    command = ("run", "src/configured.F90", "-I", "my headers", "-DLOUD", "-D")
    assert user.output(*command, "SCALE=2") == "100000\n"
    assert user.output(*command, "SCALE=3") == "150000\n"
    user.write("my headers/sizes.h", "#define N 60000\n")
    assert user.output(*command, "SCALE=3") == "180000\n"
    user.write("my headers/fill.inc", "a = 2\n")
    assert user.output(*command, "SCALE=3") == "360000\n"


@pytest.mark.parametrize(
    "order",
    [
        ("main.f95", "lib/upper.f95", "lower.f"),
        ("lib/upper.f95", "main.f95", "lower.f", "./main.f95"),
    ],
)
def test_files_come_in_any_order_and_form(user, order):
    for name, text in CHAIN.items():
        user.write(name, text)
    user.write("lower.mod", "left by another compiler")
    assert user.output("compile", *order) == "main: 2 array statements (2 simd)\n"
    assert user.start("./main").stdout == "100000\n"


@pytest.mark.parametrize("name", ['it\'s "a" $dir/é \\ ??) *.f95', "./-dash.F90", "@at.f95"])
def test_odd_paths_survive_to_run_time_errors_and_the_profile(user, name):
    user.write(name, f"program failing\n{FAILS_ON_LINE_6}end program failing\n")
    done = user.esharp("run", name, ESHARP_PROFILE="profile.json")
    assert done.returncode == 2
    assert done.stderr.startswith(f"At line 6 of file {name}\n")
    sites = json.loads((user.folder / "profile.json").read_text())["sites"]
    assert {site["file"] for site in sites} == {name}


def test_a_run_time_error_names_the_right_one_of_several_files(user):
    user.write("part.f95", f"subroutine part()\n{FAILS_ON_LINE_6}end subroutine part\n")
    user.write("main.f95", "program main\n  call part()\nend program main\n")
    done = user.esharp("run", "part.f95", "main.f95")
    assert done.stderr.startswith("At line 6 of file part.f95\n")


def test_a_cache_that_cannot_be_made_is_no_obstacle(user):
    settings = {"ESHARP_CACHE_DIR": "total.f95/cache", "TMPDIR": str(user.folder)}
    assert user.output("run", "total.f95", "--target", "serial", **settings) == "400000\n"
