"""Compiles Fortran 95 array code to threads and SIMD. Each command is one function here."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from esharp.build.executables import cached_executable, compile_program
    from esharp.build.objects import CompiledObject, compile_objects, link_flags
    from esharp.build.project import check_program, explain_program
    from esharp.check.rules import Violation
    from esharp.cli.doctor import Finding, diagnose
    from esharp.cli.dropin.build_report import BuildReport, read_build_report
    from esharp.cli.page.explain import explain_as_html
    from esharp.cli.profile.matching import Ranking
    from esharp.cli.profile.reading import Profile, read_profile
    from esharp.cli.profile.running import explain_with_profile, profile_program
    from esharp.cli.tune.plot import plot_tuning
    from esharp.cli.tune.timing import Timing, Tuning, tune_program
    from esharp.cli.verify.comparing import verify_program
    from esharp.cli.verify.verdicts import Verdict, Verification
    from esharp.errors import EsharpError, InternalError
    from esharp.ir.source import SourceError
    from esharp.options import Options
    from esharp.python.ufuncs import load
    from esharp.report import SiteReport
    from esharp.toolchain.install import install_compiler, install_mpi

__version__ = "0.1.0"

__all__ = [
    "BuildReport",
    "CompiledObject",
    "EsharpError",
    "Finding",
    "InternalError",
    "Options",
    "Profile",
    "Ranking",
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
    "explain_with_profile",
    "install_compiler",
    "install_mpi",
    "link_flags",
    "load",
    "plot_tuning",
    "profile_program",
    "read_build_report",
    "read_profile",
    "tune_program",
    "verify_program",
]

# Each is imported when it is first used: a build starts `esharp-gfortran` for every file.
_HOMES = {
    "check.rules": "Violation",
    "build.executables": "cached_executable compile_program",
    "cli.dropin.build_report": "BuildReport read_build_report",
    "build.objects": "CompiledObject compile_objects link_flags",
    "cli.doctor": "Finding diagnose",
    "build.project": "check_program explain_program",
    "cli.tune.timing": "Timing Tuning tune_program",
    "cli.tune.plot": "plot_tuning",
    "cli.verify.verdicts": "Verdict Verification",
    "cli.verify.comparing": "verify_program",
    "errors": "EsharpError InternalError",
    "ir.source": "SourceError",
    "options": "Options",
    "cli.page.explain": "explain_as_html",
    "cli.profile.matching": "Ranking",
    "cli.profile.reading": "Profile read_profile",
    "cli.profile.running": "explain_with_profile profile_program",
    "report": "SiteReport",
    "toolchain.install": "install_compiler install_mpi",
    "python.ufuncs": "load",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"esharp.{home}"), name)
        raise AttributeError(f"module 'esharp' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
