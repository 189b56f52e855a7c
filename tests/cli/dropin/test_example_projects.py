"""examples/weather, with only the compiler switched."""

import os
import shutil
import sys

import pytest
from support import ROOT

SOURCES = ("src/constants.f90", "src/moisture.f90", "app/main.f90")
CMAKE = ("cmake", "-B", "out", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_Fortran_COMPILER={}")
BUILD = ("cmake", "--build", "out")
BUILDS = {
    "make": [("make", "-j2", "FC={}")],
    "cmake-make": [(*CMAKE, "-G", "Unix Makefiles"), BUILD],
    "cmake-ninja": [(*CMAKE, "-G", "Ninja", "-DBUILD_SHARED_LIBS=ON"), BUILD],
    "fpm": [("fpm", "install", "--profile", "release", "--compiler", "{}", "--prefix", "out")],
    "meson-ninja": [("meson", "setup", "out"), ("ninja", "-C", "out")],
}
PROGRAMS = {"make": "./weather", "fpm": "out/bin/weather"}


@pytest.mark.parametrize("system", BUILDS)
def test_example_project(builder, system, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    for tool in system.split("-"):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    shutil.copytree(ROOT / "examples" / "weather", builder.folder, dirs_exist_ok=True)
    for command in BUILDS[system]:
        builder.succeed(*(each.format(builder.driver) for each in command), FC=str(builder.driver))
    output, tiers = builder.run(PROGRAMS.get(system, "out/weather"))
    (builder.folder / "all.f90").write_text(
        "".join((builder.folder / x).read_text() for x in SOURCES)
    )
    assert output == builder.expected("all.f90")
    assert tiers["main.f90:16"] == "simd"
