"""Which gfortran is taken, and when `setup` installs one. Nothing here downloads."""

from pathlib import Path

import pytest

from esharp import EsharpError, install_compiler
from esharp.toolchain import install
from esharp.toolchain.compiler import find_compiler, managed_compiler
from esharp.toolchain.machine import probe_machine

STAND_IN = """\
#!/bin/sh
case "$*" in
  --version) echo "{name}" ;;
  *=nonsense*) echo "bad value 'nonsense'" >&2; exit 1 ;;
  -dM*) echo "{macros}" ;;
esac
"""


def stand_in(path: Path, major: int = 12, name: str = "GNU Fortran", features=()) -> str:
    macros = [f"__GNUC__ {major}", "__GNUC_MINOR__ 1", "__GNUC_PATCHLEVEL__ 0"]
    macros += (f"__{feature}__ 1" for feature in features)
    path.parent.mkdir(parents=True, exist_ok=True)
    listing = "\n".join(f"#define {macro}" for macro in macros)
    path.write_text(STAND_IN.format(name=name, macros=listing))
    path.chmod(0o755)
    return str(path)


@pytest.fixture(autouse=True)
def fetched(tmp_path, monkeypatch):
    """A machine with no compiler. Gives the prefixes that `setup` has fetched into."""
    for name in ("ESHARP_FC", "ESHARP_MARCH", "ESHARP_EXTRA_FLAGS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("ESHARP_DATA_DIR", str(tmp_path / "data"))
    prefixes = []

    def fetch(prefix, _downloads, _program):
        prefixes.append(prefix)
        stand_in(prefix / "bin" / "gfortran")

    monkeypatch.setattr(install, "_fetch", fetch)
    return prefixes


def test_the_order_of_preference(tmp_path, monkeypatch):
    stand_in(tmp_path / "bin/gfortran", major=11)
    newer = stand_in(tmp_path / "bin/gfortran-13", major=13)
    assert find_compiler().path == newer
    assert install_compiler(force=True) == (str(managed_compiler()), True)
    assert find_compiler().path == str(managed_compiler())
    monkeypatch.setenv("ESHARP_FC", "gfortran-13")
    assert find_compiler().path == newer


def test_an_old_compiler_is_named_and_setup_installs_once(tmp_path, fetched):
    stand_in(tmp_path / "bin/gfortran", major=11)
    with pytest.raises(EsharpError, match=r"is version 11\.1\.0.*esharp setup"):
        find_compiler()
    assert install_compiler() == (str(managed_compiler()), True)
    assert install_compiler() == (str(managed_compiler()), False)
    assert fetched == [tmp_path / "data/toolchain"]


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("ESHARP_FC", "gone", "ESHARP_FC names 'gone'"),
        ("ESHARP_FC", "gcc", "gcc is not gfortran. ESHARP_FC must name gfortran 12"),
        ("ESHARP_MARCH", "nonsense", "bad ESHARP_MARCH or ESHARP_EXTRA_FLAGS: bad value"),
        ("ESHARP_EXTRA_FLAGS", "'open", "cannot read ESHARP_EXTRA_FLAGS"),
    ],
)
def test_setup_reports_a_bad_setting_and_fetches_nothing(
    tmp_path, monkeypatch, fetched, variable, value, message
):
    stand_in(tmp_path / "bin/gfortran")
    stand_in(tmp_path / "bin/gcc", name="gcc")
    monkeypatch.setenv(variable, value)
    with pytest.raises(EsharpError, match=message):
        install_compiler()
    assert fetched == []


def test_setup_refuses_a_folder_that_gcc_cannot_work_from(tmp_path, monkeypatch, fetched):
    monkeypatch.setenv("ESHARP_DATA_DIR", str(tmp_path / "my data"))
    with pytest.raises(EsharpError, match="Set ESHARP_DATA_DIR"):
        install_compiler()
    assert fetched == []


def test_half_an_installation_is_not_found(monkeypatch):
    def fail(prefix, _downloads, _program):
        stand_in(prefix / "bin" / "gfortran")
        raise EsharpError("the line dropped")

    monkeypatch.setattr(install, "_fetch", fail)
    with pytest.raises(EsharpError, match="the line dropped"):
        install_compiler()
    with pytest.raises(EsharpError, match="gfortran not found"):
        find_compiler()


@pytest.mark.parametrize(
    ("features", "vector_bytes"),
    [
        ((), 16),
        (("AVX2",), 32),
        (("AVX2", "AVX512F"), 32),
        (("AVX2", "AVX512F", "AVX512VL", "AVX512DQ", "AVX512BW"), 64),
    ],
)
def test_the_vector_width_follows_the_compilers_macros(tmp_path, features, vector_bytes):
    stand_in(tmp_path / "bin/gfortran", features=("x86_64", *features))
    machine = probe_machine(find_compiler())
    assert (machine.vector_bytes, machine.vector_math) == (vector_bytes, machine.loaded_math)
