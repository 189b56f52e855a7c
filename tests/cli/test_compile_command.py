"""`esharp compile`, and the settings that its executable reads."""

import json

import pytest
from command_line import TOTAL, User

from esharp.toolchain.compiler import find_compiler


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("compiled"))
    user.write("total.f95", TOTAL)
    shown = user.output("compile", "total.f95", "--always-parallel")
    assert shown == "total: 2 array statements (2 simd)\n"
    return user


def test_it_writes_the_executable_and_the_generated_code_only(compiled):
    assert compiled.files() == ["total", "total.esharp", "total.f95"]
    generated = User(compiled.folder / "total.esharp").files()
    hidden = [".last-build.json", ".made-by-esharp"]
    assert generated == [*hidden, "host.f90", "kernels.c", "serial.f90"]
    assert compiled.start("./total", PATH="").stdout == "400000\n"


def test_the_serial_listing_builds_on_its_own(compiled, user):
    listing = compiled.folder / "total.esharp" / "serial.f90"
    find_compiler().run("-std=f2008", listing, "-o", "alone", cwd=user.folder)
    assert user.start("./alone").stdout == "400000\n"


@pytest.mark.parametrize("threads", [1, 3])
def test_the_profile_shows_the_threads_that_were_asked_for(compiled, user, threads):
    settings = {"ESHARP_NUM_THREADS": str(threads), "ESHARP_PROFILE": "my profile.json"}
    done = user.start(compiled.folder / "total", **settings)
    assert (done.stdout, done.stderr) == ("400000\n", "")
    sites = json.loads((user.folder / "my profile.json").read_text())["sites"]
    assert [(site["file"], site["line"], site["ran_on"], site["calls"]) for site in sites] == [
        ("total.f95", 3, "simd", 1),
        ("total.f95", 4, "simd", 1),
    ]
    assert max(site["threads"] for site in sites) == threads


def test_the_profile_table_goes_to_standard_error(compiled):
    done = compiled.start("./total", ESHARP_PROFILE="1")
    assert done.stdout == "400000\n"
    places = sorted(row.split()[2] for row in done.stderr.splitlines() if "simd" in row)
    assert places == ["total.f95:3", "total.f95:4"]


@pytest.mark.parametrize("value", ["0", "-1", "1025", "two", "2.5"])
def test_a_bad_thread_count_stops_the_program(compiled, value):
    done = compiled.start("./total", ESHARP_NUM_THREADS=value)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"ESHARP_NUM_THREADS must be a whole number from 1 to 1024, not '{value}'" in done.stderr


def test_the_serial_target_has_no_runtime(user):
    user.output("compile", "total.f95", "--target", "serial", "-o", "plain")
    done = user.start("./plain", ESHARP_NUM_THREADS="bad", ESHARP_PROFILE="1")
    assert (done.stdout, done.stderr) == ("400000\n", "")


def test_a_failed_compile_leaves_the_last_good_one_and_the_next_replaces_it(user):
    user.output("compile", "total.f95")
    notes = user.write("total.esharp/notes.txt", "mine")
    host = (user.folder / "total.esharp/host.f90").read_bytes()
    for fault in ("a = 2 +", "call nowhere()"):  # the second passes the syntax check
        user.write("total.f95", TOTAL.replace("a = 2", fault))
        user.refusal("compile", "total.f95")
        assert user.start("./total").stdout == "400000\n"
        assert (user.folder / "total.esharp/host.f90").read_bytes() == host
    user.write("total.f95", TOTAL.replace("a = 2", "a = 3"))
    user.output("compile", "total.f95")
    assert user.start("./total").stdout == "600000\n"
    assert notes.read_text() == "mine"
    assert user.files() == ["total", "total.esharp", "total.f95"]
