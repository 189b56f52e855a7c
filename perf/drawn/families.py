"""The families of statements. Each function draws one statement, and gives its text.

In a pattern, X is a new array, S a new scalar and K the kind. Values stay bounded however often a
statement runs: integers start between 1 and 100, and reals between 0.5 and 1.5.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from drawn.operands import (
    ANY_TYPE,
    INTEGERS,
    LOGICALS,
    NUMBERS,
    ORDERED,
    REALS,
    STRINGS,
    STRUCTURES,
    Operands,
    Shape,
    kind_of,
)

_PLAIN = ("X", "S", "X + X", "X * S", "X - S * X", "-X")
_CHEAP = {
    "integer": (
        *(*_PLAIN, "max(X, X)", "abs(X - X)", "iand(X, X)", "ieor(X, ishft(X, -2))"),
        *("X / 2_K + X / 2_K", "X / 7_K", "mod(X, 10_K)", "modulo(X - S, 3_K)", "sign(X, X - S)"),
    ),
    "real": (
        *(*_PLAIN, "X * X + X", "min(X, S)", "abs(X - X)", "X**2", "X / X", "X / 3", "sqrt(X)"),
        *("sign(X, X - S)", "dim(X, X)", "aint(X * 8)", "(X + X) * (X + S)"),
    ),
    "complex": (*_PLAIN, "X * X", "conjg(X) * S"),
    "logical": ("X", "S", "X .and. X", ".not. X", "X .neqv. X", "X .or. .not. X"),
}
_COSTLY = {
    "integer": (
        *("X / X", "X / S", "mod(X, X)", "modulo(X, S)", "int(popcnt(X), K)", "int(leadz(X), K)"),
        *("ishftc(X, 3)", "ibits(X, 1, 3)", "2_K**mod(X, 6_K)", "int(trailz(X), K)"),
    ),
    "real": (
        *("exp(X)", "log(X + 1)", "sin(X) * X", "tanh(X)", "X**X", "X**5", "atan2(X, X)", "erf(X)"),
        *(
            "gamma(X)",
            "mod(X, S)",
            "modulo(X, 0.25_K)",
            "anint(X * 8)",
            "hypot(X, X)",
            "1 / X**1.5",
        ),
        *("fraction(X)", "bessel_j0(X)"),
    ),
    "complex": ("X / X", "exp(X)", "sqrt(X)", "X**2", "X / abs(X)"),
}


def _filled(o: Operands, pattern: str, of: str, shape: Shape) -> str:
    def operand(found: re.Match[str]) -> str:
        if found[0] == "K":
            return str(kind_of(of))
        return o.array(of, shape if found[0] == "X" else ())

    return re.sub("[XSK]", operand, pattern)


def _value(o: Operands, of: str, shape: Shape, costly: float = 0.3) -> str:
    category = of.partition("(")[0]
    table = _COSTLY if category in _COSTLY and o.chance.random() < costly else _CHEAP
    return _filled(o, o.pick(*table.get(category, ("X", "X", "S"))), of, shape)


def elementwise(o: Operands) -> str:
    of, shape = o.pick(*NUMBERS, *LOGICALS[:2]), o.shape()
    return f"{o.result(of, shape)} = {_value(o, of, shape)}"


def conversion(o: Operands) -> str:
    of, shape = o.pick(*ORDERED), o.shape()
    to, patterns = o.pick(*NUMBERS), ["X"]
    if o.chance.random() < 0.3:
        to, patterns = o.pick(*LOGICALS), ["X < X", "X == S", "X > S .and. X < S"]
    elif of in REALS and to in INTEGERS:
        patterns += ["nint(X * 8)", "floor(X * 8)", "ceiling(X * 8)"]
    return f"{o.result(to, shape)} = {_filled(o, o.pick(*patterns), of, shape)}"


def in_place(o: Operands) -> str:
    of, shape = o.pick(*ORDERED), o.shape()
    own, rest = o.whole(of, shape, is_result=True), ", :" * (len(shape) - 1)
    if o.chance.random() < 0.3:
        return f"{own} = ({own} + {o.array(of, shape)}) / 2_{kind_of(of)}"
    return o.pick(
        f"{own}(2:{rest}) = {own}(:n1 - 1{rest})",
        f"{own}(:n1 - 1{rest}) = {own}(2:{rest})",
        f"{own} = {own}(n1:1:-1{rest})",
        f"{own} = cshift({own}, 1, {len(shape)})",
        f"{own}(2:n1 - 1{rest}) = max({own}(3:{rest}), {own}(:n1 - 2{rest}))",
    )


def merge(o: Operands) -> str:
    of, shape = o.pick(*NUMBERS), o.shape()
    sides = _value(o, of, shape, 0.6), _value(o, of, shape, 0.1)
    return f"{o.result(of, shape)} = merge({', '.join(sides)}, {o.mask(shape)})"


def where(o: Operands) -> str:
    of, shape = o.pick(*NUMBERS), o.shape()
    target = o.result(of, shape)
    text = f"where ({o.mask(shape)})\n{target} = {_value(o, of, shape, 0.5)}\n"
    if o.chance.random() < 0.4:
        text += f"elsewhere\n{target} = {_value(o, of, shape, 0.1)}\n"
    return text + "end where"


def elemental(o: Operands) -> str:
    name = o.pick("refined", "settled", "clipped")
    of, shape = "integer(4)" if name == "refined" else "real(8)", o.shape()
    return f"{o.result(of, shape)} = {name}({o.array(of, shape)}, {o.whole(of, contents='cut')})"


def _dim(o: Operands, shape: Shape) -> tuple[str, list[str]]:
    """The argument, if any, and the shape that is left."""
    if len(shape) == 1 or o.chance.random() < 0.35:
        return "", []
    axis = o.chance.randrange(len(shape))
    return f", dim={axis + 1}", [*shape[:axis], *shape[axis + 1 :]]


def _mask(o: Operands, shape: Shape) -> str:
    return f", mask={o.mask(shape)}" if o.chance.random() < 0.4 else ""


def reduction(o: Operands) -> str:
    name = o.pick("sum", "sum", "sum", "maxval", "minval", "product", "norm2", "iany", "iparity")
    types = {"sum": NUMBERS, "maxval": ORDERED, "minval": ORDERED, "product": REALS, "norm2": REALS}
    of, shape = o.pick(*types.get(name, INTEGERS)), o.shape()
    pattern = "1 + (X - 1) / 4096" if name == "product" else o.pick("X", "X", "X * X", "X + S")
    dim, left = _dim(o, shape)
    arguments = _filled(o, pattern, of, shape) + dim + ("" if name == "norm2" else _mask(o, shape))
    return f"{o.result(of, left)} = {name}({arguments})"


def test(o: Operands) -> str:
    name, shape = o.pick("any", "any", "all", "all", "count", "count", "parity"), o.shape()
    dim, left = _dim(o, shape)
    of = "integer(4)" if name == "count" else "logical(4)"
    return f"{o.result(of, left)} = {name}({o.mask(shape)}{dim})"


def location(o: Operands) -> str:
    name, of, shape = o.pick("maxloc", "minloc", "findloc"), o.pick(*ORDERED), o.shape(1, 1, 2)
    dim, left = _dim(o, shape)
    arguments = _filled(o, "X, S" if name == "findloc" else o.pick("X", "abs(X)"), of, shape)
    arguments += dim + _mask(o, shape)
    return (
        f"{o.whole('integer(4)', left or [str(len(shape))], is_result=True)} = {name}({arguments})"
    )


def product(o: Operands) -> str:
    of, shape = o.pick(*NUMBERS), o.shape(1, 2)
    if len(shape) == 1:
        return f"{o.result(of)} = {_filled(o, 'dot_product(X, X)', of, shape)}"
    axis = o.chance.randrange(2)
    factors = [o.array(of, shape), o.array(of, [shape[1 - axis]])][:: 1 - 2 * axis]
    return f"{o.result(of, [shape[axis]])} = matmul({', '.join(factors)})"


def transformation(o: Operands) -> str:
    name = o.pick("cshift", "eoshift", "transpose", "spread", "reshape")
    of = o.pick(*(NUMBERS if name == "eoshift" else ANY_TYPE))
    shape = o.shape(*{"transpose": [2], "spread": [2, 3], "reshape": [2, 3]}.get(name, []))
    axis = o.chance.randrange(len(shape))
    if name == "transpose":
        arguments = o.array(of, shape[::-1])
    elif name == "spread":
        arguments = f"{o.array(of, shape[:axis] + shape[axis + 1 :])}, {axis + 1}, {shape[axis]}"
    elif name == "reshape":
        source = o.chance.choice([shape[::-1], [f"({' * '.join(shape)})"]])
        arguments = f"{o.array(of, source)}, [{', '.join(shape)}]"
    else:
        arguments = f"{o.array(of, shape)}, {o.pick('1', '-1', '3', 'n1 / 2')}, dim={axis + 1}"
    term = f" + {o.array(of, shape)}" if of in NUMBERS and o.chance.random() < 0.4 else ""
    return f"{o.result(of, shape)} = {name}({arguments}){term}"


def packing(o: Operands) -> str:
    way, of = o.pick("new", "new", "in place", "unpack"), o.pick(*ANY_TYPE)
    shape = o.shape(1) if way == "in place" else o.shape(1, 1, 2)
    mask = o.mask(shape)
    if way == "new":
        target = o.whole(of, ["0"], is_result=True, may_grow=True)
        return f"{target} = pack({o.array(of, shape)}, {mask})"
    if way == "in place":
        own = o.whole(of, shape, is_result=True)
        return f"kept = count({mask})\n{own}(:kept) = pack({own}, {mask})"
    vector, field = o.whole(of, [" * ".join(shape)]), _filled(o, o.pick("X", "S"), of, shape)
    return f"{o.result(of, shape)} = unpack({vector}, {mask}, {field})"


def strings(o: Operands) -> str:
    of, shape = o.pick(*STRINGS), o.shape(1, 1, 2)
    to, pattern = o.chance.choice(
        [
            *((of, each) for each in ("X", "S", "adjustl(X)")),
            *((o.pick(*STRINGS), each) for each in ("X", "X // X")),
            *(("logical(4)", each) for each in ("X == S", "X < X")),
            *(("integer(4)", each) for each in ("len_trim(X)", "index(X, 'b')")),
            *(("", each) for each in ("count(X == S)", "merge(1, 0, any(X == S))")),
            ("", "findloc(X, S, 1)" if len(shape) == 1 else "count(X >= X)"),
        ]
    )
    target = o.result(to, shape) if to else o.result("integer(4)")
    guard = f"where ({o.mask(shape)}) " if to and o.chance.random() < 0.25 else ""
    return f"{guard}{target} = {_filled(o, pattern, of, shape)}"


def structures(o: Operands) -> str:
    of, shape = o.pick(*STRUCTURES), o.shape(1, 1, 2)
    way = o.pick("copy", "copy", "where", "merge", "component")
    if way == "component":
        own = o.whole(of, shape, is_result=True)
        return f"{own}%y = {o.whole(of, shape)}%y + {o.array(STRUCTURES[of][1], shape)}"
    value = _value(o, of, shape)
    if way == "merge":
        value = f"merge({value}, {o.array(of, shape)}, {o.mask(shape)})"
    return f"{f'where ({o.mask(shape)}) ' * (way == 'where')}{o.result(of, shape)} = {value}"


# Each with its share of the statements.
FAMILIES: dict[Callable[[Operands], str], int] = {
    elementwise: 18,
    conversion: 5,
    in_place: 5,
    merge: 6,
    where: 8,
    elemental: 2,
    reduction: 13,
    test: 7,
    location: 6,
    product: 3,
    transformation: 10,
    packing: 6,
    strings: 7,
    structures: 4,
}
