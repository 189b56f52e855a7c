"""Gives a BOZ constant its type, which comes from the intrinsic that it is an argument of.

In `iand(h, z'ff')` it is an integer of the kind of `h`. In `real(z'3f800000')` it is the real that
has those bits. Bits that do not fit are dropped from the left.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from esharp.ir import make
from esharp.ir.entities import INTEGER, Category, Type
from esharp.ir.expressions import Expr, Intrinsic, Literal, Opaque
from esharp.parse import syntax
from esharp.parse.outline import words
from esharp.parse.overloads import Actual
from esharp.parse.tokens import Token, Unreadable

_CONVERSIONS = words("int real dble cmplx dcmplx")
_OF_BITS = words("iand ior ieor and or xor bge bgt ble blt dshiftl dshiftr merge_bits")


def with_boz_typed(
    name: str,
    arguments: Sequence[syntax.Argument],
    actuals: list[Actual],
    call: Callable[[list[Actual]], Expr],
) -> list[Actual]:
    """`actuals` are the typed `arguments`. `call` types the intrinsic with any that it is given."""
    nodes = dict(enumerate(each.value for each in arguments))
    tokens = {n: x.token for n, x in nodes.items() if isinstance(x, syntax.Constant)}
    tokens = {n: token for n, token in tokens.items() if token.kind == "boz"}
    others = [(n, *each) for n, each in enumerate(actuals) if n not in tokens]
    if not tokens or any(isinstance(value, Opaque) for _, _, value in others):
        return actuals

    def replaced(value: Callable[[Token], Expr]) -> list[Actual]:
        return [(key, value(tokens[n]) if n in tokens else x) for n, (key, x) in enumerate(actuals)]

    partners = [x for n, key, x in others if key in ("i", "j") or (key is None and n < 2)]
    if name in _CONVERSIONS:
        of = call(replaced(lambda _: make.integer(0, INTEGER))).type
    elif name in _OF_BITS and partners:
        of = partners[0].type
    else:
        return actuals
    return replaced(lambda token: _constant(token, of))


def _constant(token: Token, of: Type) -> Expr:
    try:
        value = int(token.word[2:-1], {"b": 2, "o": 8}.get(token.word[0], 16))
    except ValueError:
        raise Unreadable("a BOZ constant is not understood") from None
    sign, span = 1 << 8 * of.kind - 1, (token.start, token.end)
    bits = Literal(
        Type(Category.INTEGER, of.kind), 0, (value + sign) % (2 * sign) - sign, span=span
    )
    if of.category is Category.INTEGER:
        return bits
    if of.kind > 8:
        raise Unreadable(f"esharp does not model a BOZ constant for a real({of.kind})")
    real = Type(Category.REAL, of.kind)
    return Intrinsic(real, 0, "transfer", (bits, make.number(0, real), None), span=span)
