"""Lists the names in text that gets no tree, so that no later pass need read that text.

In `x%cells(i) .near. f(2)`, the names are `x` with the member `cells`, `i`, the operator, and `f`.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from esharp.ir.entities import Scope
from esharp.ir.expressions import Mention
from esharp.parse.tokens import Tokens, tokenise
from esharp.records import mutable

_INTRINSIC_OPERATORS = (".not.", ".and.", ".or.", ".eqv.", ".neqv.")


@mutable
class MentionsWithin:
    """Those in a span of a statement. Few are ever asked for, so they are listed only then."""

    statement_text: str
    span: tuple[int, int]
    scope: Scope

    @cached_property
    def _listed(self) -> list[Mention]:
        (start, end), tokens = self.span, tokenise(self.statement_text)
        inside = [each for each in tokens.items if start <= each.start < end]
        return list(mentions_in(Tokens(inside, self.statement_text), self.scope))

    def __iter__(self) -> Iterator[Mention]:
        return iter(self._listed)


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
    span = tokens.at(start).start, tokens.at(min(after, len(tokens)) - 1).end
    return Mention(tokens.word(start), scope, span, tuple(members), is_applied, word == "=")
