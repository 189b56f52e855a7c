from pathlib import Path

import pytest

import esharp


@pytest.fixture(scope="session")
def shapes():
    """Strict, so that NumPy and gfortran give the same bits. Tests leave its variables alone."""
    return esharp.load(Path(__file__).with_name("library.f90"), esharp.Options(fp="strict"))
