"""Refuses source that nests past a limit, before gfortran spends minutes on it.

Only the full analysis knows the depths, and it is slow. So it runs here only if a quick estimate,
which is never too low, is past a limit.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from esharp.ir.source import SourceError
from esharp.parse import analyse, limits
from esharp.parse.deep_stack import with_deep_stack
from esharp.parse.sources import Sources

_PIECE = re.compile(r"""'[^']*'|"[^"]*"|([(\[,\])]|[-+*/<>=]|\.[a-z]+\.)""", re.IGNORECASE)
_CONSTRUCT = r"(?:do|if|select|block|associate|critical|where|forall)"
_OPENS = re.compile(
    r"""(?:[\w$]+\s*:\s*)?
    (?: if\s*\(.*\)\s*then$
      | (?:do|block|critical)(?![a-z_]|\s*=)
      | (?:dowhile|select|associate|where|forall).*\)$ )""",
    re.IGNORECASE | re.VERBOSE,
)
_CLOSES = re.compile(rf"end\s*{_CONSTRUCT}(?:\s+[\w$]+)?$", re.IGNORECASE)
_ENDS_A_UNIT = re.compile(r"end\s*(?:(?:subroutine|function|program)\s*[\w$]*)?$", re.IGNORECASE)


def check_depths(sources: Sources) -> None:
    texts = [each.text for each in sources.statements]
    long = (each for each in texts if len(each) > limits.EXPRESSION_DEPTH)
    is_deep = any(_expression_depth(each) >= limits.EXPRESSION_DEPTH for each in long)
    if not is_deep and _construct_depth(texts) < limits.CONSTRUCT_DEPTH - 1:
        return
    try:
        with_deep_stack(lambda: analyse(sources))
    except SourceError:
        raise
    except Exception:  # the analysis takes the program to be valid; gfortran will say what is wrong
        return


def _expression_depth(text: str) -> int:
    """As if all the operators between two commas were nested."""
    operators, inside, earlier = 0, 0, 0  # of this item; of its brackets; of the items before it
    outer = []
    for piece in filter(None, _PIECE.findall(text)):
        if piece in "([":
            outer.append((operators, inside, earlier))
            operators, inside, earlier = 0, 0, 0
        elif piece in ")]" and outer:
            depth = max(earlier, operators + inside) + 1
            operators, inside, earlier = outer.pop()
            inside = max(inside, depth)
        elif piece == ",":
            operators, inside, earlier = 0, 0, max(earlier, operators + inside)
        else:
            operators += 1
    return max(earlier, operators + inside)


def _construct_depth(texts: Iterable[str]) -> int:
    """As if a labelled DO lasted to the end of its procedure."""
    depth = deepest = 0
    for text in texts:
        if _OPENS.match(text):
            deepest = max(deepest, depth := depth + 1)
        elif _CLOSES.match(text):
            depth -= 1
        elif _ENDS_A_UNIT.match(text):
            depth = 0
    return deepest
