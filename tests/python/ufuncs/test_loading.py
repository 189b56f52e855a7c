"""`esharp.load` in a process of its own: the cache, threads, forks and faults."""

import json
import platform
import sys
from pathlib import Path
from textwrap import dedent

import pytest
from cli.command_line import User

import esharp
from esharp.toolchain.compiler import find_compiler

HERE = Path(__file__).parent
PRELUDE = f"""
import os, threading, numpy as np, esharp
def library(): return esharp.load({str(HERE / "library.f90")!r}, esharp.Options(fp="strict"))
def faults(): return esharp.load({str(HERE / "faults.f90")!r})
"""


def python(folder, script, **settings):
    """An alarm ends a process that hangs."""
    whole = f"import signal; signal.alarm(200)\n{PRELUDE}{dedent(script)}"
    settings = {"ESHARP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"} | settings
    settings["ESHARP_EXACT_THREADS"] = "1"
    done = User(folder).start(sys.executable, "-c", whole, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_all_threads_work_in_the_parent_and_after_a_fork(tmp_path):
    script = """
        import sys
        m, x = library(), np.linspace(0, 9, 300001)
        first = m.length(x)
        if os.fork() == 0:
            signal.alarm(60)
            assert m.width(np.array([b"ab"] * 9999)).sum() == 19998
            sys.exit(int((library().length(x) != first).any()))
        assert os.wait()[1] == 0
        os.rename("profile.json", "child.json")
        assert (m.length(x) == first).all()
    """
    python(tmp_path, script, ESHARP_PROFILE="profile.json")
    lines = (HERE / "library.f90").read_text().split("\n")

    def ran(file):
        sites = json.loads((tmp_path / file).read_text())["sites"]
        ours = (each for each in sites if each["file"].endswith("library.f90"))
        return {(lines[x["line"] - 1].split()[-1], x["ran_on"], x["threads"]) for x in ours}

    assert ran("profile.json") == {("length(x)", "simd", 3)}
    assert ran("child.json") == {("length(x)", "simd", 3), ("width(text)", "threads", 3)}


def test_python_threads_share_a_module_and_the_gil_is_free(tmp_path):
    script = """
        import sys
        from concurrent.futures import ThreadPoolExecutor
        m, ones = library(), np.ones(20000, np.int32)
        m.table = [1.0]
        threading.stack_size(1 << 18)
        def work(n):
            m.table = np.ones(1 + 9999 * n)
            assert (m.looked_up(ones) == 1).all()
            assert (np.diff(m.ticket(ones)) == 1).all()
            assert n % 10 or m.big_frame(1) == 9
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(40)))
        assert m.tickets == 40 * 20000

        sys.setswitchinterval(1000)  # so the other thread runs only if a call lets it
        asked, seen = threading.Event(), []
        threading.Thread(target=lambda: (asked.wait(), seen.append(1)), daemon=True).start()
        x = np.ones(100000)
        asked.set()
        assert any(m.length(x, out=x) is x and seen for _ in range(500))
    """
    python(tmp_path, script)


def test_faults_are_exceptions_and_modules_do_not_collide(tmp_path):
    script = """
        m, other = faults(), library()
        assert (m.scaled(2), other.scaled(2)) == (-2, 6)
        last = np.arange(5000, -1, -1, dtype=np.int32)
        for call in (
            lambda: m.each("abc", last),
            lambda: m.checked(last - 1),
            lambda: m.looked_up(last),
            lambda: m.parsed(["12", "x"]),
            lambda: m.parsed(""),
            lambda: m.parsed_or_zero("x"),
            lambda: m.opened([os.devnull, "missing"]),
            lambda: m.roomy(2**55),
            lambda: m.deep([-1, -1, -1]),
        ):
            for _ in range(2):
                message = "none"
                try:
                    call()
                except esharp.EsharpError as error:
                    message = error.args[0]
            print(message)
        assert m.parsed_or_zero(["7", " "]).tolist() == [7, 0]
        assert (m.checked(last) == last).all()
        if os.fork() == 0:  # a fault that is not in a call still ends the process
            import ctypes, resource
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            ctypes.string_at(8)
        assert os.WTERMSIG(os.wait()[1]) == signal.SIGSEGV
    """
    causes = [
        "each failed: an integer division by zero",
        "checked failed: ERROR STOP n is negative",
        "looked_up failed: an invalid memory access",
        "parsed failed: Bad integer for item 1 in list input",
        "parsed failed: End of file",
        "parsed_or_zero failed: Bad integer",
        "opened failed: Cannot open file 'missing'",
        "roomy failed: Error allocating",
        "deep failed: an invalid memory access",
    ]
    printed = python(tmp_path, script).splitlines()
    if platform.machine() != "x86_64":  # elsewhere a division does not trap
        printed[0] = causes[0]
    assert [line[: len(cause)] for line, cause in zip(printed, causes, strict=True)] == causes


def test_the_cache_follows_the_source(tmp_path):
    text = "module m\ninteger, parameter :: n = &\n#include 'n.inc'\nend module\n"
    (tmp_path / "m.F90").write_text(text.replace("'", '"'))
    script = """
        import sys
        print(esharp.load("m.F90").n, "esharp.pipeline" in sys.modules)
    """
    for value, expected in ((1, "1 True"), (1, "1 False"), (2, "2 True")):
        (tmp_path / "n.inc").write_text(f"{value}\n")
        assert python(tmp_path, script, ESHARP_NUM_THREADS="many").strip() == expected
    assert User(tmp_path).files() == ["m.F90", "n.inc"]


def test_a_module_may_use_a_library_of_gfortrans(tmp_path):
    function = "elemental integer function {}(n)\nintent(in) n\n{}\nend function\nend module\n"
    (tmp_path / "base.f90").write_text(
        "module base\ncontains\n" + function.format("f", "f = n + 1")
    )
    top = "module top\nuse base\ncontains\n" + function.format("g", "g = 2 * f(n)")
    (tmp_path / "top.f90").write_text(top)
    find_compiler().run("-shared", "-fPIC", "base.f90", "-o", "libbase.so", cwd=tmp_path)
    m = esharp.load([tmp_path / "top.f90", tmp_path / "libbase.so"])
    assert (m.g([1, 2]).tolist(), m.g.tier) == ([4, 6], "serial")


def test_importing_esharp_is_light(tmp_path):
    script = "import sys, esharp; print({'numpy', 'fparser'} & set(sys.modules))"
    assert User(tmp_path).start(sys.executable, "-c", script).stdout.strip() == "set()"


def test_bad_requests_raise(tmp_path):
    source = tmp_path / "m.f90"
    with pytest.raises(esharp.SourceError, match="no such file"):
        esharp.load(source)
    source.write_text("module m\nreal :: x = \nend module\n")
    with pytest.raises(esharp.SourceError, match=r"m\.f90:2"):
        esharp.load(source)
    source.write_text("subroutine s\ncall missing\nend\n")
    with pytest.raises(esharp.SourceError, match="undefined reference to 'missing'"):
        esharp.load(source)
    with pytest.raises(esharp.EsharpError, match="builds for the CPU"):
        esharp.load(source, esharp.Options(target="cuda"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names an x86 CPU")
def test_a_library_for_another_cpu_is_refused():
    with pytest.raises(esharp.EsharpError, match=r"this CPU lacks: .*XOP"):
        esharp.load(HERE / "faults.f90", esharp.Options(march="bdver2"))
