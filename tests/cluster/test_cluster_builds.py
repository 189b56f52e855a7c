"""Building with --distribute: the commands, the link, finding MPI, and what is refused."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from cluster_support import MPICH, OPEN_MPI, build, esharp, on_each_mpi, run
from dropin_support import Builder
from support import ROOT

from esharp import EsharpError, Options, compile_objects, compile_program, explain_program, load
from esharp.build.executables import fingerprint
from esharp.build.project import open_project
from esharp.cli.commands import setup
from esharp.cli.doctor import diagnose
from esharp.toolchain import gpus, install
from esharp.toolchain.compiler import CommandFailed, find_compiler
from esharp.toolchain.mpi import NoMpi, find_mpi, managed_wrapper

SUM = """program total
  real :: a(9000)
  character(9) :: word
  call get_command_argument(1, word)
  read *, x
  a = x
  print "(i0, 1x, a)", nint(sum(a)), trim(word)
end
"""
HELLO = 'print "(a)", "once"\nend\n'
DISTRIBUTE = Options(distribute=True)
IN_PROJECTS = {"ESHARP_OPTIONS": "--distribute"}


def use(monkeypatch, mpi):
    for name, value in mpi.settings.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def no_mpi(tmp_path, monkeypatch):
    """PATH is one folder, which has only the assembler and the linker."""
    monkeypatch.setenv("ESHARP_FC", find_compiler().path)
    (folder := tmp_path / "path").mkdir()
    for tool in filter(None, map(shutil.which, ("as", "ld"))):
        (folder / Path(tool).name).symlink_to(tool)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("ESHARP_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.delenv("ESHARP_MPICC", raising=False)
    monkeypatch.chdir(tmp_path)
    return folder


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def wrapper(path, question="-show"):
    """It answers one question, with the flags of an MPI that lies beside it."""
    home = path.parent / "its own"
    home.mkdir(parents=True, exist_ok=True)
    for name in ("mpi.h", "libmpi.so", "libmpifort.so"):
        (home / name).touch()
    flags = f'missing-cc -flto -I"{home}" -L "{home}" -Wl,-z,relro -lmpifort -lmpi -lm'
    script(path, f"""[ "$1" = {question} ] && echo '{flags}'""")
    return home


def libraries(executable):
    return {name for name in (b"libmpi.so.40", b"libmpi.so.12") if name in executable.read_bytes()}


@on_each_mpi
def test_one_rank_runs_the_program(tmp_path, mpi):
    executable = build(SUM, mpi, "--always-parallel", folder=tmp_path)
    for ranks in (0, 2):
        assert run(executable, mpi, ranks, stdin="2\n", args=["hi"]).stdout == "18000 hi\n"


def test_open_mpis_ranks_share_no_memory(tmp_path):
    source = """character(999) :: line
open (9, file="/proc/self/maps", action="read")
do
  read (9, "(a)", end=1) line
  if (index(line, "vader_segment") + index(line, "mca_btl_tcp") > 0) print "(a)", trim(line)
end do
1 end
"""
    executable = build(source, OPEN_MPI, folder=tmp_path)
    mapped = run(executable, OPEN_MPI, 2).stdout
    assert "mca_btl_tcp" in mapped and "vader_segment" not in mapped
    shared = run(executable, OPEN_MPI, 2, env={"OMPI_MCA_btl": "self,vader"}).stdout
    assert "vader_segment" in shared


@on_each_mpi
def test_run_and_verify_start_ranks(tmp_path, mpi):
    (tmp_path / "total.f90").write_text(SUM.replace("print", "write (7, *) x\nprint"))
    words = "--distribute", "total.f90", "--ranks", "2", "--", "hi"
    done = esharp("verify", *words, cwd=tmp_path, env=mpi.settings, stdin="2\n")
    assert done.returncode == 0, done.stdout + done.stderr
    assert not (tmp_path / "fort.7").exists()
    done = esharp("run", *words, cwd=tmp_path, env=mpi.settings, stdin="2\n")
    assert (done.returncode, done.stdout) == (0, "18000 hi\n")


def test_objects_need_no_mpi_and_their_link_needs_no_option(no_mpi, monkeypatch):
    Path("hello.f90").write_text(HELLO)
    compile_objects(["hello.f90"])
    assert not compile_objects(["hello.f90"], options=DISTRIBUTE)[0].was_unchanged
    assert compile_objects(["hello.f90"], options=DISTRIBUTE)[0].was_unchanged
    with pytest.raises(EsharpError, match="Run `esharp setup --mpi`"):
        compile_program(["hello.o"])
    use(monkeypatch, OPEN_MPI)
    executable, _ = compile_program(["hello.o"])
    assert run(executable, OPEN_MPI, 2).stdout == "once\n"


def test_another_mpi_is_another_build(tmp_path, monkeypatch):
    (source := tmp_path / "hello.f90").write_text(HELLO)
    prints = {fingerprint(open_project([source], Options()))}
    for mpi in (OPEN_MPI, MPICH):
        use(monkeypatch, mpi)
        prints.add(fingerprint(open_project([source], DISTRIBUTE)))
    assert len(prints) == 3


def test_a_project_links_again_for_a_body_and_stays_distributed(tmp_path):
    job = Builder(tmp_path)
    main = "real :: a(9000)\ndo i = 1, 9000\na(i) = f(i)\nend do\nprint '(i0)', nint(a(9))\nend\n"
    job.write(main_f90=main, f_f90="function f(i)\nf = 2 * i\nend\n")
    job.ours("-O2", "-c", "main.f90", "f.f90", ESHARP_OPTIONS="--distribute --always-parallel")
    job.ours("main.o", "f.o", **OPEN_MPI.settings)
    assert job.site("main.f90:2").cpu != "serial"
    assert run(tmp_path / "a.out", OPEN_MPI, 2).stdout == "18\n"


@pytest.mark.parametrize("flag", ["-flto", "-fcheck=all"])
def test_gfortrans_own_object_is_run_by_one_rank_too(tmp_path, flag):
    job = Builder(tmp_path)
    job.write(hello_f90=HELLO)
    job.ours("-O2", flag, "-c", "hello.f90", **IN_PROJECTS)
    job.ours(flag, "hello.o", **MPICH.settings)
    assert run(tmp_path / "a.out", MPICH, 2).stdout == "once\n"


def test_behind_mpif90_its_own_mpi_is_taken(tmp_path):
    job = Builder(tmp_path)
    job.write(hello_f90=HELLO)
    settings = {**MPICH.settings, **IN_PROJECTS, "OMPI_FC": str(job.driver)}
    job.succeed(
        Path(OPEN_MPI.settings["ESHARP_MPICC"]).with_name("mpif90"), "hello.f90", **settings
    )
    assert libraries(tmp_path / "a.out") == {b"libmpi.so.40"}
    assert run(tmp_path / "a.out", OPEN_MPI, 2).stdout == "once\n"


def test_cmake_learns_nothing_of_mpi_from_its_probes(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    job = Builder(tmp_path)
    shutil.copytree(ROOT / "examples" / "weather", tmp_path, dirs_exist_ok=True)
    settings = {**MPICH.settings, **IN_PROJECTS, "FC": str(job.driver)}
    job.succeed("cmake", "-B", "out", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", **settings)
    (learnt,) = tmp_path.glob("out/CMakeFiles/*/CMakeFortranCompiler.cmake")
    assert "ranks.o" not in learnt.read_text() and "libmpi" not in learnt.read_text()
    job.succeed("cmake", "--build", "out", **settings)
    alone, together = (run(tmp_path / "out/weather", MPICH, n).stdout for n in (0, 2))
    assert alone and together == alone


def test_the_last_resort_is_run_by_one_rank_too(tmp_path, monkeypatch):
    def fail(*_):
        raise CommandFailed("Error: nothing builds")

    use(monkeypatch, MPICH)
    monkeypatch.setenv("ESHARP_DEBUG", "0")
    monkeypatch.setattr("esharp.build.project.compile_translation", fail)
    (source := tmp_path / "hello.f90").write_text(HELLO)
    executable, _ = compile_program([source], tmp_path / "hello", DISTRIBUTE)
    assert run(executable, MPICH, 2).stdout == "once\n"


def test_only_a_fortran_program_gets_mpi(tmp_path):
    job = Builder(tmp_path)
    job.write(
        fill_f90="subroutine fill(a, n)\nreal a(n)\na = exp(a)\nend\n", main_c="int main() {}\n"
    )
    settings = {**MPICH.settings, "ESHARP_OPTIONS": "--distribute --always-parallel"}
    job.ours("-O2", "-fPIC", "-c", "fill.f90", **settings)
    job.ours("-shared", "fill.o", "-o", "libfill.so", **settings)
    done = job.start(job.driver, "main.c", "fill.o", **settings)
    assert done.returncode == 0 and "needs a main program in Fortran" in done.stderr
    assert not libraries(tmp_path / "libfill.so") | libraries(tmp_path / "a.out")


def test_targets(tmp_path, monkeypatch):
    monkeypatch.setattr(gpus, "driver", lambda: True)
    monkeypatch.setattr(gpus, "library_folder", lambda: True)
    assert gpus.with_settled_target(DISTRIBUTE).target == "cpu"
    assert gpus.with_settled_target(Options(distribute=True, target="opencl")).target == "opencl"
    with pytest.raises(EsharpError, match="cannot go with --target serial"):
        gpus.with_settled_target(Options(distribute=True, target="serial"))
    job = Builder(tmp_path)
    job.write(hello_f90=HELLO)
    done = job.start(job.driver, "hello.f90", ESHARP_OPTIONS="--target serial --distribute")
    assert done.returncode == 1 and "cannot go with --target serial" in done.stderr


def test_load_never_distributes(no_mpi):
    text = "module m\ncontains\nelemental real function f(x)\nintent(in) x\nf = 2 * x\nend\nend\n"
    Path("m.f90").write_text(text)
    assert load("m.f90", DISTRIBUTE).f(2.0) == 4.0


@pytest.mark.parametrize("question", ["-show", "--showme", "--cray-print-opts=all"])
def test_only_the_header_and_the_c_library_are_kept(no_mpi, question):
    home = wrapper(no_mpi / "mpifort", question)
    mpi = find_mpi(find_compiler())
    assert mpi.compile_flags == [f"-I{home}"]
    assert (mpi.libraries, mpi.run_folders) == ((str(home / "libmpi.so"),), (str(home),))
    before = mpi.identity
    (home / "libmpi.so").write_text("an upgrade")
    assert mpi.identity != before


def test_the_order_of_preference(no_mpi, tmp_path, monkeypatch):
    compiler = find_compiler()
    script(no_mpi / "mpicc", "echo cc -lmpi")
    with pytest.raises(NoMpi, match=r"mpicc does not lead to mpi\.h"):
        find_mpi(compiler)
    for path in (managed_wrapper(), no_mpi / "mpifort", no_mpi / "mpicc"):
        wrapper(path)
        assert find_mpi(compiler).wrapper == str(path)
    wrapper(named := tmp_path / "cc")
    monkeypatch.setenv("ESHARP_MPICC", str(named))
    assert find_mpi(compiler).wrapper == str(named)
    for name, message in [("absent", "ESHARP_MPICC names 'absent'"), ("/bin/true", "does not say")]:
        monkeypatch.setenv("ESHARP_MPICC", name)
        with pytest.raises(EsharpError, match=message):
            find_mpi(compiler)


def test_a_compiler_that_adds_mpi_by_itself(no_mpi, monkeypatch):
    home = Path(MPICH.settings["ESHARP_MPICC"]).parent.parent
    flags = f"-I{home}/include -L{home}/lib -Wl,-rpath,{home}/lib -lmpi"
    ftn = script(no_mpi / "ftn", f'exec {find_compiler().path} "$@" {flags}')
    monkeypatch.setenv("ESHARP_FC", str(ftn))
    mpi = find_mpi(find_compiler())
    assert (mpi.wrapper, mpi.compile_flags, mpi.libraries) == (str(ftn), [], ())


def test_setup_installs_mpi_only_where_there_is_none(no_mpi, monkeypatch, capsys):
    def fetch(prefix, _downloads, program):
        wrapper(prefix / "bin" / program)
        script(prefix / "bin" / "mpirun", "")

    monkeypatch.setattr(install, "_fetch", fetch)
    for force, verb in [(False, "Installed"), (False, "Using"), (True, "Installed")]:
        setup(force=force, with_mpi=True)
        shown = capsys.readouterr().out
        assert shown.startswith(f"Using {os.environ['ESHARP_FC']}\n{verb} the MPI of ")
        assert f"{managed_wrapper().with_name('mpirun')} -np N" in shown


def test_doctor_tries_mpi_and_does_without(no_mpi, monkeypatch):
    def found():
        return {x.subject: (x.text, x.is_problem) for x in diagnose() if "mpi" in x.subject}

    ((text, is_problem),) = found().values()
    assert "esharp setup --mpi" in text and not is_problem
    monkeypatch.setenv("PATH", os.defpath)
    monkeypatch.setenv("ESHARP_MPICC", OPEN_MPI.settings["ESHARP_MPICC"])
    assert found()["mpi program"] == ("builds and runs on 2 ranks", False)


OWN_MPI = {
    "use mpi": "it uses the module mpi",
    "USE, NON_INTRINSIC :: MPI_F08, only: mpi_init": "it uses the module mpi_f08",
    "include 'mpif.h'": "it includes mpif.h",
    '#include "mpif.h"': "it includes mpif.h",
    "if (.true.) call MPI_Init(i)": "it calls mpi_init",
    "call mpi_allreduce(a, b, 1, 2, 3, 4, i)": "it calls mpi_allreduce",
}


@pytest.mark.parametrize(("statement", "message"), OWN_MPI.items())
def test_a_program_that_calls_mpi_is_refused(no_mpi, statement, message):
    Path("own.F90").write_text(f"program own\n{statement}\nend\n")
    with pytest.raises(EsharpError, match=f"^own.F90:2: {message}, .*docs/mpi.md"):
        explain_program(["own.F90"], DISTRIBUTE)


@pytest.mark.parametrize(
    ("statement", "flag", "message"),
    [
        ("use mpi", f"-I{OPEN_MPI.folder.parent}/lib", "it uses the module mpi"),
        ('#include "mpif.h"', "-O2", "it includes mpif.h"),
        ("include 'mpif.h'", f"-I{OPEN_MPI.folder.parent}/include", "it includes mpif.h"),
        ("real, save :: a[*]", "-fcoarray=lib", "it is compiled with -fcoarray=lib"),
    ],
)
def test_a_project_that_calls_mpi_is_refused(tmp_path, statement, flag, message):
    job = Builder(tmp_path)
    job.write(own_F90=f"program own\n{statement}\nend\n", own_o="stale")
    done = job.start(job.driver, flag, "-c", "own.F90", **IN_PROJECTS)
    assert done.returncode == 1
    assert done.stderr.startswith(f"esharp-gfortran: error: own.F90:2: {message}, ")
    assert not (tmp_path / "own.o").exists()


def test_objects_and_libraries_that_start_mpi_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = Builder(tmp_path)
    job.write(
        hello_f90=HELLO,
        c_c="int MPI_Init(); void start(void) { MPI_Init(); }\n",
        f_f90="subroutine start\ncall mpi_init(i)\nend\n",
        stub_f90="subroutine mpi_init(i)\ni = 0\nend\n",
    )
    job.theirs("-c", "c.c", "f.f90", "stub.f90")
    job.theirs("-c", "-fcoarray=lib", "hello.f90", "-o", "images.o")
    job.succeed(job.driver.with_name("esharp-gcc-ar"), "rc", "libc_own.a", "c.o")
    done = job.start(job.driver, "hello.f90", "-L.", "-lc_own", **IN_PROJECTS)
    assert done.returncode == 1 and "libc_own.a: it calls MPI_Init, " in done.stderr
    with pytest.raises(EsharpError, match=r"^f\.o: it calls mpi_init, "):
        open_project(["hello.f90", "f.o"], DISTRIBUTE)
    with pytest.raises(EsharpError, match=r"^images\.o: it was compiled with -fcoarray=lib"):
        open_project(["images.o"], DISTRIBUTE)
    for stand_in in ("stub.o", "stub.f90"):
        assert open_project(["hello.f90", "f.o", stand_in], DISTRIBUTE).distributes


def test_serial_stand_ins_for_mpi_are_welcome(tmp_path):
    job = Builder(tmp_path)
    job.write(
        mpi_f90="module mpi\ncontains\nsubroutine mpi_init(i)\ni = 7\nend\nend\n",
        main_f90="use mpi\ncall mpi_init(i)\nprint '(a, i0)', 'call mpi_send(', i\nend\n",
    )
    job.ours("mpi.f90", "main.f90", **IN_PROJECTS, **MPICH.settings)
    assert run(tmp_path / "a.out", MPICH, 2).stdout == "call mpi_send(7\n"
