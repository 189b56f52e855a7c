"""Compiles Fortran 95 array code to threads and SIMD. Each command is one function here."""

from esharp.check.rules import Violation
from esharp.driver.build import cached_executable, compile_program
from esharp.driver.doctor import Finding, diagnose
from esharp.driver.project import check_program, explain_program
from esharp.driver.tune import Timing, Tuning, tune_program
from esharp.driver.tuning_plot import plot_tuning
from esharp.driver.verify import Verdict, Verification, verify_program
from esharp.errors import EsharpError, InternalError
from esharp.ir.source import SourceError
from esharp.options import Options
from esharp.page.explain import explain_as_html
from esharp.report import SiteReport
from esharp.toolchain.install import install_compiler
from esharp.ufuncs import load

__version__ = "0.1.0"

__all__ = [
    "EsharpError",
    "Finding",
    "InternalError",
    "Options",
    "SiteReport",
    "SourceError",
    "Timing",
    "Tuning",
    "Verdict",
    "Verification",
    "Violation",
    "cached_executable",
    "check_program",
    "compile_program",
    "diagnose",
    "explain_as_html",
    "explain_program",
    "install_compiler",
    "load",
    "plot_tuning",
    "tune_program",
    "verify_program",
]
