"""perf/from_python.py: its contenders agree, and it says so if they do not."""

import sys

import from_python
import pytest


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["from_python.py", "1000", "--turns", "1"])
    monkeypatch.setattr(from_python, "numba_pricer", lambda: None)


def test_esharp_and_numpy_give_the_same_prices(capsys):
    assert from_python.main() == 0
    assert "| 1,000 |" in capsys.readouterr().out


def test_other_prices_fail_it(monkeypatch, capsys):
    monkeypatch.setattr(from_python, "numpy_cdf", abs)
    assert from_python.main() == 1
    assert "the prices differ from NumPy's" in capsys.readouterr().err
