"""Residency when files are compiled apart: for the GPU, for the CPU, or by gfortran alone."""

import json
from pathlib import Path

import pytest
from dropin_support import Builder
from gpu_support import archs, gpu_environment

FOLDER = Path(__file__).with_name("apart")
FILES = ("fields", "solver", "main")
ARRAY_BYTES = 4 * 4096


class Project(Builder):
    def compile(self, name, way):
        """Module files of each way would replace one another, so callers go in order."""
        source = str(FOLDER / f"{name}.f90")
        if way == "plain":
            self.theirs("-O2", "-fPIC", "-c", source)
            return
        gpus = "".join(f" --gpu-arch {each}" for each in archs()) * (way == "cuda")
        self.ours("-O2", "-fPIC", "-c", source, ESHARP_OPTIONS=f"--target {way}{gpus}")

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


@pytest.fixture(scope="module")
def answer(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("answer"))
    project.theirs("-O2", *(str(FOLDER / f"{name}.f90") for name in (*FILES, "outsider")))
    return project.succeed("./a.out")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def built(project, *ways):
    for name, way in zip((*FILES, "outsider"), (*ways, "plain"), strict=True):
        project.compile(name, way)
    return [f"{name}.o" for name in (*FILES, "outsider")]


RELAX, GROW = place("solver", "u = u + w"), place("solver", "field = field + 1")
OWN_LOOP = place("solver", "v = v + 3")


def test_data_stays_between_files_that_track_it(project, answer):
    *library, main, outsider = built(project, "cuda", "cuda", "cuda")
    project.ours("-shared", *library, outsider, "-o", "libsolver.so")
    for inputs in ([*library, outsider], ["./libsolver.so"]):
        output, profile = project.on_gpu(main, *inputs)
        assert output == answer
        assert all(profile[each]["ran_on"] == "cuda" for each in (RELAX, GROW))
        assert profile[RELAX]["calls"] > 50 and moved(profile[RELAX]) + moved(profile[GROW]) < 20

    # The library is rebuilt without tracking, and the program is only linked again.
    project.compile("solver", "plain")
    output, profile = project.on_gpu(main, *library, outsider)
    assert output == answer and "cuda" in {each["ran_on"] for each in profile.values()}


@pytest.mark.parametrize(
    "ways", [("cuda", "cuda", "plain"), ("cuda", "cpu", "cuda"), ("plain", "cuda", "cuda")]
)
def test_code_that_knows_nothing_of_the_device_finds_its_data(project, answer, ways):
    output, profile = project.on_gpu(*built(project, *ways))
    assert output == answer and "cuda" in {each["ran_on"] for each in profile.values()}
    if ways[1] == "cuda":  # a procedure's own loop copies only at its ends
        assert profile[OWN_LOOP]["calls"] >= 40 and moved(profile[OWN_LOOP]) <= 4
