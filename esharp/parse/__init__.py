"""Fortran text to a typed program: `read_sources` cuts statements, `analyse` gives them meaning."""

from esharp.ir.entities import Program
from esharp.parse.sources import Sources, read_sources

__all__ = ["Sources", "analyse", "read_sources"]


def analyse(sources: Sources) -> Program:
    """Type a program that gfortran accepts. What we cannot read is Opaque, Unread or unknown."""
    # Imported here because the front end is slow to load, and a cached build does not need it.
    from esharp.parse.program import build_program

    return build_program(sources)
