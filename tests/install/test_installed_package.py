"""esharp outside the checkout, and the checkout's own scripts. Nothing here needs a network."""

import shutil
import sys
from pathlib import Path

from cli.command_line import TOTAL, User

from esharp.toolchain.compiler import find_compiler

CHECKOUT = Path(__file__).parents[2]
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")


def package_files(root: Path) -> set[Path]:
    files = (path for path in (root / "esharp").rglob("*") if path.is_file())
    return {path.relative_to(root) for path in files if "__pycache__" not in path.parts}


def test_a_wheel_holds_every_file_and_runs_a_program_elsewhere(tmp_path):
    source, site, user = tmp_path / "source", tmp_path / "my site", User(tmp_path / "work")
    user.write("total.f95", TOTAL)
    shutil.copytree(CHECKOUT / "esharp", source / "esharp")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, source)
    offline = ("--no-index", "--no-deps", "--no-build-isolation")
    built = user.start(*PIP, "wheel", *offline, "--wheel-dir", tmp_path, source)
    assert built.returncode == 0, built.stderr
    installed = user.start(*PIP, "install", *offline, "--target", site, *tmp_path.glob("*.whl"))
    assert installed.returncode == 0, installed.stderr
    assert package_files(site) == package_files(source)

    where = "import esharp; print(esharp.__path__[0])"
    assert (
        user.start(sys.executable, "-c", where, PYTHONPATH=str(site)).stdout == f"{site}/esharp\n"
    )
    done = user.start(site / "bin/esharp", "run", "total.f95", PYTHONPATH=str(site))
    assert (done.stdout, done.stderr) == ("400000\n", "")
    probe = user.start(site / "bin/esharp-gfortran", "--version", PYTHONPATH=str(site))
    assert probe.stdout.startswith("GNU Fortran")


def test_setup_keeps_the_compiler_that_there_is(tmp_path):
    user, path = User(tmp_path), find_compiler().path
    assert user.output("setup", ESHARP_FC=path) == f"Using {path}\n"
    assert user.output("setup", "--quiet", ESHARP_FC=path) == ""


def test_the_speed_up_table_has_a_row_for_each_program_and_a_mean(tmp_path):
    user = User(tmp_path)
    user.write("total.f95", TOTAL)
    harness = (sys.executable, CHECKOUT / "perf/speedup.py", "--runs", "1")
    done = user.start(*harness, "total.f95")
    assert done.returncode == 0, done.stderr
    _, row, mean = (line.split() for line in done.stdout.splitlines())
    assert (row[0], row[-1]) == ("total", "identical")
    assert mean == ["geometric", "mean", row[3]]
    assert "gone is not a file, nor one of benchmarks" in user.start(*harness, "gone").stderr
