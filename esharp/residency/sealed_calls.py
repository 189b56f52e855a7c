"""Under --distribute, finds the calls of unseen code that need none of the data on the ranks.

Such code, as a timer in C, reaches an array only by its name or by its address. The link shows
that it has no name for one, and then defines a *seal*: see toolchain/seals.py. It has no address
if this call passes only scalars of their own, and if no address has left the program before.
"""

from __future__ import annotations

import hashlib

from esharp.ir.entities import Attribute, Procedure, Program
from esharp.ir.expressions import Call, Designator, Expr, Opaque, ProcedureName
from esharp.ir.walk import descendants

# A scalar with one of these may be a part of something larger.
_BORROWED = Attribute.DUMMY | Attribute.COMMON | Attribute.ALIAS | Attribute.POINTER


class SealedCalls:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._keys: dict[str, int] = {}

    def note_call(self, call: Call) -> int | None:
        """Gives the key of the callee's seal, unless no seal would make this call harmless."""
        symbol, result = _symbol_of(call.procedure), call.procedure.result
        if result and (result.rank or result.type.derived or result.has(Attribute.POINTER)):
            return None
        if not symbol or not all(map(_is_lone_scalar, filter(None, call.arguments))):
            return None
        return self._keys.setdefault(symbol, _key_of(symbol))

    def c_text(self) -> str:
        lines = [f"ES_CALLS_IF_SEALED({symbol}, {key})" for symbol, key in self._keys.items()]
        if self._program.trades_in_addresses:
            lines.append("ES_TRADES_IN_ADDRESSES")
        return "".join(f"{each}\n" for each in lines)


def _key_of(text: str) -> int:
    return int(hashlib.sha256(text.encode()).hexdigest()[:15], 16)


def _symbol_of(procedure: Procedure) -> str:
    """Under -fno-underscoring the object has no such symbol, and so gets no seal."""
    is_external = procedure.is_bound_to_c or procedure.link_name == procedure.name
    if procedure.indirection or not is_external:
        return ""
    symbol = procedure.c_label if procedure.is_bound_to_c else f"{procedure.name}_"
    return symbol if symbol.isascii() and symbol.isidentifier() else ""


def _is_lone_scalar(actual: Expr) -> bool:
    if actual.rank or actual.type.derived:
        return False
    if isinstance(actual, Designator):
        root = actual.root
        return len(actual.parts) == 1 and not root.rank and not root.has(_BORROWED)
    return not any(isinstance(x, Call | Opaque | ProcedureName) for x in descendants(actual))
