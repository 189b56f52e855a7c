"""Runs gfortran on the user's own text, and runs its optimiser only if that is needed.

A file with kernels gets its object from host.f90, so optimising the user's text as well would be
wasted work. gfortran then only checks that text, which writes the module files and finds the
errors. The full compilation is put off. It is made after all if no object with kernels comes, or
if the optimiser may have a warning to give.
"""

from __future__ import annotations

from abc import ABC, abstractmethod


class Rejected(Exception):
    """gfortran has failed, and has said why."""


class Gfortran(ABC):
    status: int | None = None  # of the full compilation, once that has run
    is_replaced = False  # our object is in place, so gfortran's must not overwrite it
    host_warnings: tuple[str, ...] = ()  # flags that make the host warn where the user's text would

    def compile(self) -> None:
        """Makes gfortran's own object. Only the first call runs it."""
        if self.status is None and not self.is_replaced:
            self.status = self._run_in_full()
        if self.status:
            raise Rejected

    def serial_flag(self) -> str:
        """A flag that this file really needs, and that kernels cannot follow."""
        return ""

    @abstractmethod
    def _run_in_full(self) -> int: ...

    @abstractmethod
    def check(self) -> bool:
        """Writes only the module files, in silence. False if the full compilation cannot wait."""

    @abstractmethod
    def give_warnings(self) -> None:
        """Follows `check`, once our object is built. It may call `compile`."""
