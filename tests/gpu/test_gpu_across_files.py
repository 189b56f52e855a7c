"""Residency when files are compiled apart: for the GPU, for the CPU, or by gfortran alone."""

import json
from pathlib import Path

import pytest
from dropin_support import Builder
from gpu_support import archs, gpu_environment

FOLDER = Path(__file__).with_name("apart")
FILES = ("fields", "solver", "main")
ARRAY_BYTES = 4 * 4096


def options_for(target):
    return f"--target {target}" + "".join(f" --gpu-arch {x}" for x in archs() if target == "cuda")


class Project(Builder):
    def compile(self, name, way, output=None):
        arguments = "-O2", "-fPIC", "-c", str(FOLDER / f"{name}.f90"), "-o", output or f"{name}.o"
        if way == "plain":
            self.theirs(*arguments)
        else:
            self.ours(*arguments, ESHARP_OPTIONS=options_for(way))

    def on_gpu(self, *inputs):
        """What it prints, and the profile of each file."""
        self.ours(*inputs)
        output, _ = self.run(**gpu_environment())
        assert self.report.left_to_gfortran == {}
        entries = json.loads((self.folder / "profile.json").read_text())["sites"]
        return output, {(Path(x["file"]).stem, x["line"]): x for x in entries}


def place(name, text):
    lines = (FOLDER / f"{name}.f90").read_text().split("\n")
    (line,) = (number for number, each in enumerate(lines, 1) if text in each)
    return name, line


def moved(entry):
    return (entry["bytes_to_device"] + entry["bytes_to_host"]) / ARRAY_BYTES


RELAX, GROW = place("solver", "u = u + w"), place("solver", "field = field + 1")
OWN_LOOP, IN_MAIN = place("solver", "v = v + 3"), place("main", "table = table + u")
LIBRARY = ("fields.o", "solver.o", "outsider.o")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """All but the outsider are built for the GPU."""
    project = Project(tmp_path_factory.mktemp("apart"))
    project.theirs("-O2", *(str(FOLDER / f"{name}.f90") for name in (*FILES, "outsider")))
    project.answer = project.succeed("./a.out")
    for name in FILES:
        project.compile(name, "cuda")
    project.compile("outsider", "plain")
    return project


@pytest.mark.parametrize("inputs", [LIBRARY, ["./libsolver.so"]], ids=["objects", "shared"])
def test_data_stays_between_files_that_track_it(project, inputs):
    project.ours("-shared", *LIBRARY, "-o", "libsolver.so")
    output, profile = project.on_gpu("main.o", *inputs)
    assert output == project.answer
    assert all(profile[each]["ran_on"] == "cuda" for each in (RELAX, GROW))
    if inputs == LIBRARY:  # a shared library has its own copy of the runtime
        assert profile[RELAX]["calls"] > 50 and moved(profile[RELAX]) + moved(profile[GROW]) < 20


@pytest.mark.parametrize(
    ("name", "way"), [("main", "plain"), ("solver", "plain"), ("fields", "cpu")]
)
def test_code_that_knows_nothing_of_the_device_finds_its_data(project, name, way):
    """One file is built again, and the others are only linked again."""
    project.compile(name, way, "other.o")
    objects = ("other.o" if each == f"{name}.o" else each for each in ("main.o", *LIBRARY))
    output, profile = project.on_gpu(*objects)
    assert output == project.answer
    on_gpu = [IN_MAIN] if name == "solver" else [RELAX, GROW, OWN_LOOP]
    assert {profile[each]["ran_on"] for each in on_gpu} == {"cuda"}
    if name != "solver":  # a procedure's own loop copies only at its ends
        assert profile[OWN_LOOP]["calls"] >= 40 and moved(profile[OWN_LOOP]) <= 4


FINAL = """module guards
  type :: guard
    real, pointer :: watched(:)
  contains
    final :: report
  end type
contains
  subroutine report(self)
    type(guard) :: self
    print *, self%watched(9)
  end subroutine
end module
"""
GUARDED = """use guards
real, target :: a(5000) = 1
block
  type(guard) :: g
  g%watched => a
  a = a + 1
end block
end
"""


def test_a_final_procedure_in_another_file_finds_its_data(tmp_path):
    project = Project(tmp_path)
    project.write(guards_f90=FINAL, guarded_f90=GUARDED)
    project.theirs("-c", "guards.f90")
    project.ours("-O2", "-c", "guarded.f90", ESHARP_OPTIONS=options_for("cuda"))
    output, profile = project.on_gpu("guards.o", "guarded.o")
    assert float(output) == 2 and profile["guarded", 6]["ran_on"] == "cuda"
