"""Lists the names in text that gets no tree, so that no later pass need read that text.

In `x%cells(i) .near. f(2)`, the names are `x` with the member `cells`, `i`, the operator, and `f`.
"""

from __future__ import annotations

from collections.abc import Iterator

from esharp.ir.entities import Scope
from esharp.ir.expressions import Mention
from esharp.parse.tokens import Tokens

_INTRINSIC_OPERATORS = (".not.", ".and.", ".or.", ".eqv.", ".neqv.")


def mentions_in(tokens: Tokens, scope: Scope) -> Iterator[Mention]:
    for at, token in enumerate(tokens.items):
        if token.kind == "name" and tokens.word(at - 1) != "%":
            yield _reference(tokens, at, scope)
        elif token.kind == "dotted" and token.word[0] == ".":  # `.eq.` has become `==`
            if token.word not in _INTRINSIC_OPERATORS:
                span = token.start, token.end
                yield Mention(f"operator({token.word})", scope, span, is_applied=True)


def _reference(tokens: Tokens, start: int, scope: Scope) -> Mention:
    members, is_applied, after = [], False, start + 1
    while (word := tokens.word(after)) in ("(", "[", "%"):
        if word == "%":
            members.append(tokens.word(after + 1))
        is_applied |= word == "("
        after += 2 if word == "%" else tokens.at(after).width
    span = tokens.cut(start, after).span
    return Mention(tokens.word(start), scope, span, tuple(members), is_applied, word == "=")
