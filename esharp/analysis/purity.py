"""Tells what in a procedure's own text would keep it from being pure, whatever it is declared.

`effects.py` adds up the answers over all that a call reaches. A local that keeps its value between
calls does no harm in two cases, and old programs have many of both:

    data half /0.5/     ! a constant, since nothing stores to it
    save t              ! scratch, since each call sets it before reading it
    t = half * x
"""

from __future__ import annotations

import math
from functools import lru_cache

from esharp.analysis.visibility import procedure_scope
from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import Attribute, Category, Symbol
from esharp.ir.queries import INDIRECT, is_constant
from esharp.ir.statement_walk import expressions_of
from esharp.ir.statements import (
    Action,
    Construct,
    Directive,
    Entry,
    Inert,
    InputOutput,
    IntrinsicCall,
    Statement,
    Stop,
)
from esharp.ir.unset_reads import read_before_set
from esharp.ir.walk import declared_sizes, symbols_in

SURELY_ON_THE_STACK = 16384  # bytes; well under the size at which gfortran makes a local static
_STATIC_BEYOND = 65536  # its -fmax-stack-var-size
_ELEMENT_BYTES = {10: 16}  # by kind, where the two differ
_PURE_SUBROUTINES = ("mvbits", "move_alloc")
_NOT_ITS_OWN = Attribute.DUMMY | Attribute.COMMON | Attribute.ALIAS | Attribute.TARGET


def effect_of(statement: Statement) -> str:
    """What it does that no pure procedure may, apart from its stores and calls. Empty if none."""
    match statement:
        case InputOutput() if not _is_internal(statement):
            return f"has a {statement.keyword.upper()} statement"
        case InputOutput() if _transfers_an_object(statement):
            return f"has a {statement.keyword.upper()} of an object, which may call a procedure"
        case Stop(keyword="stop"):
            return "has a STOP statement"
        case IntrinsicCall() if statement.name not in _PURE_SUBROUTINES:
            return f"calls {statement.name}"
        case Directive() if not statement.is_hint:
            return "has an OpenMP directive"
        case Entry():
            return "has an ENTRY statement"
        case Inert(keyword="assign") | Construct(keyword="critical"):
            return f"has the statement {statement.keyword.upper()}"
        case Action() if type(statement) is Action:
            return f"has the statement {statement.keyword.upper()}"
    return ""


def _is_internal(statement: InputOutput) -> bool:
    unit = statement.unit
    is_string = unit is not None and unit.type.category is Category.CHARACTER
    return is_string and statement.keyword in ("read", "write")


def _transfers_an_object(statement: InputOutput) -> bool:
    return any(each.type.derived for each in (*expressions_of(statement), *statement.outputs))


def is_static_for_its_size(symbol: Symbol) -> bool:
    """Whether gfortran may keep it from call to call, though it is not saved."""
    procedure = symbol.owner and procedure_scope(symbol.owner).procedure
    if not procedure or procedure.is_recursive or symbol is procedure.result:
        return False
    is_local = not symbol.has(Attribute.DUMMY | Attribute.COMMON | Attribute.SAVE)
    sizes = declared_sizes(symbol)
    is_unmeasured = all(map(is_constant, sizes)) and None in map(integer_value, sizes)
    return is_local and (is_unmeasured or most_bytes(symbol) > _STATIC_BEYOND)


def most_bytes(symbol: Symbol) -> int:
    """At least as many as it takes, if it could be static."""
    if symbol.has(INDIRECT):
        return 512
    derived = symbol.type.derived
    unit = _ELEMENT_BYTES.get(symbol.type.kind, symbol.type.kind)
    unit *= 2 if symbol.type.category in (Category.COMPLEX, Category.UNKNOWN) else 1
    unit = sum(most_bytes(x) + 16 for x in derived.components) if derived else unit
    shape = constant_shape(make.variable(symbol))
    if shape is None or (symbol.length and integer_value(symbol.length) is None):
        read = symbols_in(*declared_sizes(symbol))
        is_automatic = any(each.has(Attribute.DUMMY) for each in read)
        return 0 if is_automatic else 2 * SURELY_ON_THE_STACK
    return unit * math.prod(shape) * (integer_value(symbol.length) or 1)


def is_scratch(symbol: Symbol) -> bool:
    """Whether each call sets all of a local before it reads any, so that no call tells another."""
    if symbol.owner is None or symbol.has(_NOT_ITS_OWN | INDIRECT) or symbol.type.derived:
        return False
    scope = procedure_scope(symbol.owner)
    if scope.procedure is None or scope.procedure.is_recursive:
        return False
    return symbol not in _read_before_set(scope)


_read_before_set = lru_cache(maxsize=16)(read_before_set)
