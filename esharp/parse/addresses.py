"""Whether a file may turn a variable into an address, or an address into a variable."""

from __future__ import annotations

import re
from collections.abc import Sequence

from esharp.ir.entities import Scope, Symbol
from esharp.ir.source import SourceStatement

# TRANSFER can turn a structure that holds a pointer into a number, and back.
_TRADES = re.compile(r"c_(?:fun)?loc|c_f_(?:proc)?pointer|^pointer\(|transfer\(")
_LOC = re.compile(r"(?<!\w)(?<![\w)]%)loc\(")


def trades_in_addresses(statements: Sequence[SourceStatement], units: Sequence[Scope]) -> bool:
    for statement in statements:
        text = "".join(statement.text.lower().split())
        if _TRADES.search(text) or (_LOC.search(text) and not _is_array("loc", statement, units)):
            return True
    return False


def _is_array(name: str, statement: SourceStatement, scopes: Sequence[Scope]) -> bool:
    entity = None
    while around := [each for each in scopes if _holds(each, statement)]:
        entity, scopes = around[0].lookup(name), around[0].contained
    return isinstance(entity, Symbol) and entity.rank > 0


def _holds(scope: Scope, statement: SourceStatement) -> bool:
    return bool(
        scope.header and scope.end and scope.header.start <= statement.start <= scope.end.start
    )
