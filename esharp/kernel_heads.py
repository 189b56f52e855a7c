"""What is known of a kernel that the user gives with `--kernel`: its parameters and threads."""

from __future__ import annotations

import ast

from esharp.ir.source import Location
from esharp.options import KernelFile
from esharp.records import frozen


@frozen
class Parameter:
    spelling: str
    declaration: str  # of a variable that is like it
    types: frozenset[str]  # what its type may stand for, through any typedefs
    is_pointer: bool
    is_constant: bool  # of what it points at


@frozen
class KernelHead:
    file: KernelFile
    symbol: str
    location: Location
    parameters: tuple[Parameter, ...]
    body: tuple[int, int]  # in the file's text, from just after its `{` to just after its `}`
    pragma: Location | None = None
    threads: tuple[ast.expr, ...] = ()
    block: tuple[ast.expr, ...] = ()
