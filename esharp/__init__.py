"""Compiles Fortran 95 array code to threads and SIMD. Each command is one function here."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from esharp.check.rules import Violation
    from esharp.driver.build import cached_executable, compile_program
    from esharp.driver.build_report import BuildReport, read_build_report
    from esharp.driver.doctor import Finding, diagnose
    from esharp.driver.objects import CompiledObject, compile_objects, link_flags
    from esharp.driver.project import check_program, explain_program
    from esharp.driver.tune import Timing, Tuning, tune_program
    from esharp.driver.tuning_plot import plot_tuning
    from esharp.driver.verdicts import Verdict, Verification
    from esharp.driver.verify import verify_program
    from esharp.errors import EsharpError, InternalError
    from esharp.ir.source import SourceError
    from esharp.options import Options
    from esharp.page.explain import explain_as_html
    from esharp.report import SiteReport
    from esharp.toolchain.install import install_compiler
    from esharp.ufuncs import load

__version__ = "0.1.0"

__all__ = [
    "BuildReport",
    "CompiledObject",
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
    "compile_objects",
    "compile_program",
    "diagnose",
    "explain_as_html",
    "explain_program",
    "install_compiler",
    "link_flags",
    "load",
    "plot_tuning",
    "read_build_report",
    "tune_program",
    "verify_program",
]

# Each is imported when it is first used: a build starts `esharp-gfortran` for every file.
_HOMES = {
    "check.rules": "Violation",
    "driver.build": "cached_executable compile_program",
    "driver.build_report": "BuildReport read_build_report",
    "driver.objects": "CompiledObject compile_objects link_flags",
    "driver.doctor": "Finding diagnose",
    "driver.project": "check_program explain_program",
    "driver.tune": "Timing Tuning tune_program",
    "driver.tuning_plot": "plot_tuning",
    "driver.verdicts": "Verdict Verification",
    "driver.verify": "verify_program",
    "errors": "EsharpError InternalError",
    "ir.source": "SourceError",
    "options": "Options",
    "page.explain": "explain_as_html",
    "report": "SiteReport",
    "toolchain.install": "install_compiler",
    "ufuncs": "load",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"esharp.{home}"), name)
        raise AttributeError(f"module 'esharp' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
