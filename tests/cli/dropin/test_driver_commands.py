"""esharp-gfortran takes what gfortran takes, and says what gfortran says."""

import os
import re

import pytest
from support import codes

from esharp.cli.dropin.arguments import Command, response_file
from esharp.parse.summaries.module_files import read_module_file
from esharp.toolchain.compiler import find_compiler
from esharp.toolchain.flags import OPENMP_HOST

FILL = """\
program fill
  real :: a(100000), unused
  a = 1.1
  a = a * 0.1 + float(3)
  print *, a(7)
end program
"""


@pytest.mark.parametrize(
    "arguments",
    [
        ["--version"],
        ["-dumpversion"],
        [],
        ["-cpp", "-E", "fill.f90"],
        ["-cpp", "-MM", "fill.f90"],
        ["-c", "missing.f90"],
        ["-c", "bad.f90", "empty.f90"],
        ["-c", "fill.f90", "-o"],
        ["-c", "fill.f90", "--no-such-option"],
        ["-c", "fill.f90", "-o", "/dev/null"],
        ["fill.f90", "-o", "fill.f90"],
        ["-c", "fill.f90", "-Wall", "-Werror"],
        ["bad.f90"],
        ["-O2", "-c", "bad.f90"],
    ],
    ids=" ".join,
)
def test_probes_and_failures_are_gfortrans_own(builder, arguments):
    builder.write(fill_f90=FILL, bad_f90="x = (\nend\n", empty_f90="")
    ours, theirs = (builder.start(each, *arguments) for each in (builder.driver, builder.real))
    assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout)
    assert ours.stderr == theirs.stderr
    assert (builder.folder / "fill.f90").read_text() == FILL


def test_warnings_come_once_and_default_real_8_holds_in_kernels(builder):
    builder.write(fill_txt=FILL, flags_rsp="-Wall '-fdefault-real-8' -ffree-form -x f95 fill.txt")
    warnings = builder.start(builder.real, "@flags.rsp").stderr
    expected = builder.run()[0]
    assert "unused" in warnings
    assert builder.start(builder.driver, "@flags.rsp", "-ffp-contract=off").stderr == warnings
    output, tiers = builder.run()
    assert (output, tiers["fill.txt:4"]) == (expected, "simd")


@pytest.mark.parametrize("flag", ["-fcheck=bounds", "-ffpe-trap=invalid", "-ftrapv"])
def test_a_flag_that_kernels_lack_keeps_sites_serial(builder, flag):
    builder.write(fill_f90=FILL)
    builder.theirs("-c", flag, "fill.f90", "-o", "theirs.o")
    builder.ours("-c", flag, "fill.f90")
    assert (builder.folder / "fill.o").read_bytes() == (builder.folder / "theirs.o").read_bytes()
    (reason,) = builder.site("fill.f90:4").reasons
    assert (reason.code, flag in reason.message) == ("flag", True)


def test_a_static_pie_starts(builder):
    builder.write(fill_f90=FILL, empty_f90="end")
    if builder.start(builder.real, "-static-pie", "empty.f90").returncode:
        pytest.skip("this gfortran cannot link one")
    if builder.start("./a.out").returncode:  # conda-forge's adds a run path, which glibc refuses
        pytest.skip("this gfortran's own does not start")
    builder.succeed(builder.driver, "-static-pie", "-fPIE", "fill.f90")
    assert builder.run()[1]["fill.f90:4"] == "simd"


def test_no_range_check_matters_only_where_a_constant_overflows(builder):
    builder.write(
        wraps_f90="integer :: a(9)\na = 4294967295\nend\n", fits_f90="integer :: a(9)\na = 5\nend\n"
    )
    builder.ours("-c", "-fno-range-check", "wraps.f90", "fits.f90")
    assert [codes(builder.site(f"{x}.f90:2")) for x in ("wraps", "fits")] == [["flag"], ["small"]]


HYBRID = """\
program hybrid
  integer :: a(100000), step
  step = 1
  !$ step = 2
  a = step * SIZE_OF_STEP
  !$ a(3) = 0
  a = a + 1
  call own_loop()
  print *, a(2:3)
contains
  subroutine own_loop()
    !$omp parallel workshare
    a = a * 2
    !$omp end parallel workshare
  end subroutine
end program
"""


def test_openmp_and_the_preprocessor(builder):
    builder.write(hybrid_f90=HYBRID)
    flags = ("-fopenmp", "-cpp", "-DSIZE_OF_STEP=5", "hybrid.f90")
    builder.ours("-c", "-MD", *flags)
    builder.ours("-fopenmp", "hybrid.o")
    output, tiers = builder.run()
    assert (output, tiers["hybrid.f90:7"]) == (builder.expected(*flags), "simd")
    assert codes(builder.site("hybrid.f90:13")) == ["flag"]
    assert re.match(r"hybrid\.o.*: hybrid\.f90", (builder.folder / "hybrid.d").read_text())


def test_long_fixed_form_lines_and_run_time_errors(builder):
    lines = [
        "integer a(100000)",
        "a = 1".ljust(70) + "+ 2",
        "print *, a(5)",
        "read (*, *) a",
        "end",
    ]
    builder.write(old_f="".join(f"      {each}\n" for each in lines))
    builder.ours("-ffixed-line-length-132", "old.f")
    done = builder.start("./a.out")
    assert (done.stdout.split(), builder.site("old.f:2").cpu) == (["3"], "simd")
    assert "At line 4 of file old.f" in done.stderr


@pytest.mark.parametrize("flags", [[], ["-O2"], ["-O2", "-w"], ["-O2", "-Wall"]], ids=" ".join)
def test_a_name_that_std_takes_from_gnu_stays_the_users(builder, flags):
    builder.write(
        main_f90="real :: a(100000)\na = 2\ncall second(a(1))\nprint *, a(:2)\nend\n",
        second_f90="subroutine second(x)\nx = 42\nend\n",
    )
    builder.succeed(builder.driver, "-std=f2008", *flags, "main.f90", "second.f90")
    assert builder.run()[0].split() == ["42.0000000", "2.00000000"]
    assert "takes second for an intrinsic" in builder.report.left_to_gfortran["main.f90"]


def test_a_failure_of_ours_leaves_gfortrans_object(builder):
    builder.write(fill_f90=FILL)
    done = builder.start(builder.driver, "fill.f90", ESHARP_MARCH="no-such", ESHARP_VERBOSE="1")
    assert (done.returncode, "fill.f90: left to gfortran" in done.stderr) == (0, True)
    assert builder.run() == (builder.expected("fill.f90"), {})


def test_our_own_code_draws_no_warning_that_would_cost_a_second_compilation(builder):
    builder.write(
        forms_f90="""subroutine forms(a, b, c, n, total)
        real :: a(90000), b(90000), c(n), total
        a = exp(b)
        print *, n
        where (c > 0) c = sqrt(c)
        total = sum(c)
        do i = 1, n
          c(i) = exp(a(i))
        end do
        end
        """
    )
    builder.ours("-O2", "-Wall", "-c", "forms.f90", **builder.spy)
    commands = builder.seen("commands")
    assert sum("host.f90" in each for each in commands) == 1
    assert not any(each.endswith("-c forms.f90") for each in commands)


@pytest.mark.parametrize("flags", [[], ["-Wall", "-Wextra", "-std=f2018"]], ids=" ".join)
def test_an_optimised_file_with_kernels_is_optimised_once(builder, flags):
    builder.write(fill_f90=FILL)
    words = ["-O2", "-cpp", "-MD", "-c", "fill.f90", "-o", "out.o", *flags]
    warnings = builder.start(builder.real, *words).stderr
    assert ("unused" in warnings) == bool(flags)
    made = builder.folder / "out.d"
    dependencies = made.read_text()
    made.unlink()
    assert builder.start(builder.driver, *words, **builder.spy).stderr == warnings
    assert {x.split()[-1] for x in builder.seen("commands") if "-o out.o" in x} == {"-fsyntax-only"}
    assert made.read_text() == dependencies
    builder.ours("out.o")
    assert builder.run()[1]


@pytest.mark.parametrize(
    ("statement", "flags", "is_news"),
    [
        ("if (a(1)) 1, 1, 1", (), False),
        ("a(1) = 0", OPENMP_HOST, False),
        ("a(1) = x\nif (a(1)) 1, 1, 1", ("-Wuninitialized",), True),
    ],
)
def test_only_the_optimisers_warnings_need_a_full_compilation(tmp_path, statement, flags, is_news):
    (tmp_path / "s.f90").write_text(f"subroutine s(a)\nreal a(9)\n{statement}\n1 return\nend\n")
    assert find_compiler().warns("-O2", *flags, "-c", "s.f90", cwd=tmp_path) == is_news


@pytest.mark.parametrize(
    ("statements", "settings"),
    [
        ("do i = 1, 9; b(i) = a(i) * i; end do; a = b(1)", {}),  # the optimiser warns
        ("b = 1", {}),  # too small for a kernel
        ("a = 1", {"ESHARP_MARCH": "no-such"}),
    ],
)
def test_a_compilation_that_was_put_off_is_made_up_for(builder, statements, settings):
    declarations = "real :: b(4)\ncontains\nsubroutine s(a)\nreal :: a(:)"
    builder.write(m_f90=f"module m\n{declarations}\n{statements}\nend\nend\n")
    ours = builder.start(builder.driver, "-O2", "-c", "m.f90", **settings)
    assert b"__m_MOD_s" in (builder.folder / "m.o").read_bytes()
    assert read_module_file(str(builder.folder / "m.mod")).stamp
    theirs = builder.start(builder.real, "-O2", "-c", "m.f90")
    assert (ours.returncode, ours.stderr) == (0, theirs.stderr)
    assert ("Warning" in ours.stderr) == statements.startswith("do")


@pytest.mark.parametrize(
    ("statements", "warning"),
    [
        ("real :: x\na = x", "-Wuninitialized"),
        ("real :: x\nif (a(1) > 0) x = a(2)\na = a + 1\ncall t(x + 1)", "-Wmaybe-uninitialized"),
        ("real :: c(8000)\nc = a(:8000) + c(7)\nprint *, c", "-Wuninitialized"),
        ("real, allocatable :: c(:)\nallocate(c(9000))\nc = a + c(7)\nprint *, c", "uninitialized"),
        ("a = 1\ncontains\nsubroutine never\nprint *, 1\nend", "-Wunused-function"),
        ("real, save :: c\na = 1", "-Wunused-variable"),
        ("integer :: i(size(a))\ni = a\na = i(size(a):1:-1)", "-Wconversion"),
    ],
)
def test_each_stage_of_gfortran_gives_its_warnings(builder, statements, warning):
    start = "module m\nprivate\npublic s\ncontains\nsubroutine s(a)\nreal :: a(:)"
    builder.write(m_f90=f"{start}\n{statements}\nend\nend\n")
    words = ["-O3", "-Wall", "-c", "m.f90"]
    theirs, ours = (builder.start(each, *words) for each in (builder.real, builder.driver))
    assert warning in theirs.stderr
    assert (ours.returncode, ours.stderr) == (0, theirs.stderr)
    assert b"esharp_kernel" in (builder.folder / "m.o").read_bytes()
    assert read_module_file(str(builder.folder / "m.mod")).stamp


def test_kernels_that_differ_only_in_names_are_compiled_once(builder):
    builder.write(
        twins_f90="""\
        type pair; integer :: a, b; end type
        type(pair) :: p(99)
        integer :: a(99), b(99), c(99), d(99), i
        p = pair(1, 2)
        do i = 1, 99; a(i) = i; b(i) = i * i; end do
        c = a - b; print *, sum(c)
        d = b - a; print *, sum(d)
        a = p%a; print *, sum(a)
        b = p%b; print *, sum(b)
        c = c - d; print *, sum(c)
        d = c - d; print *, sum(d)
        end
        """
    )
    builder.ours(
        "-c", "twins.f90", ESHARP_OPTIONS="--target cpu --always-parallel --keep --loops off"
    )
    builder.ours("twins.o")
    assert builder.run()[0] == builder.expected("twins.f90")
    kernels = (builder.folder / "twins.o.esharp" / "kernels.c").read_text()
    host = (builder.folder / "twins.o.esharp" / "host.f90").read_text()
    twins = host.count("call esharp_kernel_") - kernels.count("void esharp_kernel_")
    assert twins == 6  # five sums, and d = b - a


def test_a_build_that_is_killed_leaves_nothing_wrong(builder):
    killer = builder.folder / "killer"
    script = f'case "$*" in *host.f90*) kill -9 $PPID; exit 1;; esac; exec "{builder.real}" "$@"'
    killer.write_text(f"#!/bin/sh\n{script}\n")
    killer.chmod(0o755)
    builder.write(
        lib_f90="module lib\ncontains\npure subroutine f(a)\n"
        "real, intent(out) :: a(:)\na = 2\nend\nend\n",
        main_f90="use lib\nreal :: a(3)\ncall f(a)\nprint *, a\nend\n",
    )
    killed = builder.start(
        builder.driver, "-c", "lib.f90", ESHARP_FC=str(killer), TMPDIR=str(builder.folder)
    )
    assert killed.returncode == -9
    assert not (builder.folder / "lib.esharp.json").exists()
    builder.theirs("main.f90", "lib.o")
    assert builder.run()[0].split() == ["2.00000000"] * 3


def test_the_driver_never_takes_itself_for_gfortran(builder):
    version = builder.succeed(builder.real, "--version")
    folder = builder.driver.parent
    (folder / "gfortran").symlink_to(builder.driver)
    (folder / "mpif90").write_text('#!/bin/sh\nexec esharp-gfortran "$@"\n')
    (folder / "mpif90").chmod(0o755)
    path = os.pathsep.join([str(folder), os.path.dirname(builder.real), os.environ["PATH"]])
    # With no data folder, a gfortran that `setup` installed does not come first.
    settings = {"PATH": path, "XDG_DATA_HOME": str(folder / "empty")}
    for named in ("", "esharp-gfortran", "mpif90"):
        assert builder.succeed("gfortran", "--version", ESHARP_FC=named, **settings) == version


def test_loops_can_be_turned_off(builder):
    builder.write(
        loop_f90="real :: a(90000)\ndo i = 1, 90000\na(i) = i\nend do\nprint *, a(7)\nend\n"
    )
    for loops, tiers in (("auto", {"loop.f90:2": "simd"}), ("off", {})):
        builder.ours("loop.f90", ESHARP_OPTIONS=f"--target cpu --loops={loops}")
        assert builder.run() == (builder.expected("loop.f90"), tiers)


def test_a_bad_setting_is_an_error(builder):
    builder.write(fill_f90=FILL)
    done = builder.start(builder.driver, "-c", "fill.f90", ESHARP_OPTIONS="--fp sloppy")
    assert done.returncode == 1
    assert (
        done.stderr == "esharp-gfortran: error: in ESHARP_OPTIONS, --fp takes fast, strict, loose\n"
    )


def test_response_files_keep_odd_names(builder):
    names = ["a b.c", "it's.c", 'back\\slash".c']
    for name in names:
        (builder.folder / name).write_text("")
    file = builder.folder / "names.rsp"
    file.write_bytes(response_file(names))
    builder.theirs("-E", "@names.rsp")
    assert [each.value for each in Command([f"@{file}"]).inputs] == names


def test_cmake_hears_of_no_c_library_that_only_gfortran_can_link(builder):
    folder = builder.start(builder.driver, "-print-sysroot").stdout.strip()
    assert folder in ("", "/")


@pytest.mark.parametrize("name", ["big.f", "big.F90"])
def test_a_failed_allocation_names_the_users_file_and_a_build_repeats(builder, name):
    statements = ["real, allocatable :: a(:), b(:)", "allocate (a(9000))", "a = 1"]
    statements += ["print *, a(5)", "allocate (b(2_8**58))", "b(1) = 1", "print *, b(1)", "end"]
    (builder.folder / "my code").mkdir()
    (builder.folder / "my code" / name).write_text("".join(f"      {x}\n" for x in statements))
    messages, built = [], []
    for compiler in (builder.real, builder.driver, builder.driver):
        assert builder.start(compiler, "-O2", f"my code/{name}", "-o", "big").returncode == 0
        built.append((builder.folder / "big").read_bytes())
        messages.append(builder.start(str(builder.folder / "big")).stderr.splitlines()[0])
    assert f"In file 'my code/{name}'" in messages[0]
    assert messages[1] == messages[0]
    assert b"esharp_kernel" in built[1]
    assert built[1] == built[2]
