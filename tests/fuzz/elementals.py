"""Operators and elemental intrinsics. Each form bounds its result from its operands' bounds."""

from __future__ import annotations

import math
from dataclasses import replace

from fuzz.datatypes import (
    COMPONENT_BOUND,
    INTEGER,
    LOGICAL,
    PAIR,
    REAL,
    SHORT_STRING,
    STRING,
    Type,
)
from fuzz.scope import Form, Scope
from fuzz.tree import (
    AND,
    COMPARISON,
    CONCATENATION,
    EQUIVALENCE,
    NOT,
    OR,
    POWER,
    PRIMARY,
    PRODUCT,
    SUM,
    Node,
    Shape,
)

# A template, the largest argument that it takes, and the largest result that it gives.
_REAL_FUNCTIONS = (
    ("sqrt(abs({0}))", 1e6, 1e3),
    ("exp({0})", 8, 3000),
    ("log(abs({0}) + 0.5)", 1e9, 21),
    ("log10(abs({0}) + 1)", 1e9, 10),
    ("sin({0})", 1e6, 1),
    ("cos({0})", 1e6, 1),
    ("tan({0})", 1.5, 15),
    ("asin({0})", 0.99, 2),
    ("acos({0})", 0.99, 4),
    ("atan({0})", 1e9, 2),
    ("sinh({0})", 8, 1500),
    ("cosh({0})", 8, 1500),
    ("tanh({0})", 20, 1),
    ("erf({0})", 5, 1),
    ("erfc({0})", 5, 2),
    ("gamma(abs({0}) + 1)", 5, 121),
    ("log_gamma(abs({0}) + 1)", 100, 400),
    ("aint({0})", 1e6, 1e6),
    ("anint({0})", 1e6, 1e6 + 1),
    ("fraction({0})", 1e9, 1),
    ("spacing({0})", 1e6, 1),
    ("nearest({0:6} + 2000, -1.0)", 1e3, 3001),
    ("scale({0}, 3)", 1e3, 8e3),
)
_COMPLEX_FUNCTIONS = (("sqrt({0})", 1e4, 200), ("exp({0})", 5, 300), ("cos({0})", 5, 300))


def _either_way(scope: Scope, first: Node, second: Node) -> tuple[Node, Node]:
    return (first, second) if scope.chance(0.6) else (second, first)


def _narrower(scope: Scope, type_: Type) -> Type:
    return type_ if scope.chance(0.65) else scope.some_type(lambda other: other.widens_to(type_))


def _ordered(type_: Type) -> bool:
    return type_.base in ("integer", "real")


def positive_zero(scope: Scope, node: Node) -> Node:
    """For a result whose zero may have either sign."""
    if not node.type.floating or scope.draft.exact:
        return node
    return replace(node, template=f"{node.template} + 0", precedence=SUM)


def add(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if not type_.numeric:
        return None
    limit = scope.capacity(type_) // 2
    first = scope.expression(type_, shape, depth, limit)
    second = scope.operand(_narrower(scope, type_), shape, depth, limit)
    template = f"{{0:6}} {scope.pick('+', '-')} {{1:7}}"
    bound = first.bound + second.bound
    return Node(template, _either_way(scope, first, second), type_, shape, bound, SUM)


def multiply(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if not type_.numeric:
        return None
    capacity = int(scope.capacity(type_))
    first = scope.expression(type_, shape, depth, math.isqrt(capacity))
    limit = capacity // max(math.ceil(first.bound), 1)
    second = scope.operand(_narrower(scope, type_), shape, depth, limit)
    operands = _either_way(scope, first, second)
    return Node("{0:7} * {1:8}", operands, type_, shape, first.bound * second.bound, PRODUCT)


def divide(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if not type_.numeric or (type_.floating and scope.draft.exact):
        return None
    dividend = scope.expression(type_, shape, depth, scope.capacity(type_))
    operands, one = (dividend,), type_.literal(1)
    if scope.chance(0.35):
        divisor_bound = scope.pick(2, 3, 4, 7, 8, 10, 100)
        divisor = scope.pick("{}", "{}", "(-{})").format(type_.literal(divisor_bound))
    else:
        second = scope.operand(type_, shape, depth, scope.capacity(type_) // 2)
        operands, divisor_bound = (dividend, second), second.bound + 1
        divisor = {
            "integer": scope.pick(f"ior({{1}}, {one})", f"(abs({{1}}) + {one})"),
            "real": scope.pick("(abs({1}) + 1)", "(-1 - abs({1}))"),
            "complex": f"cmplx(abs(real({{1}})) + 2, aimag({{1}}), {type_.kind_name})",
        }[type_.base]
    if type_.base == "complex" or scope.chance(0.55):
        return Node(f"{{0:7}} / {divisor}", operands, type_, shape, dividend.bound, PRODUCT)
    name = scope.pick("mod", "modulo")
    return Node(f"{name}({{0}}, {divisor})", operands, type_, shape, divisor_bound)


def power(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if not type_.numeric:
        return None
    exponent = scope.pick(2, 2, 3, 4)
    limit = max(int(scope.capacity(type_) ** (1 / exponent)) - 1, 2)
    base = scope.unfoldable(type_, shape, depth, limit)
    bound = (base.bound + 1) ** exponent
    inexact = type_.base == "real" and not scope.draft.exact
    if inexact and scope.chance(0.3):
        operands = (base, scope.operand(type_, shape, depth, 2))
        return Node("(abs({0}) + 1)**{1:9}", operands, type_, shape, bound, POWER)
    whole = type_ if type_.base == "integer" else INTEGER
    if type_.base == "complex" or (type_.floating and not inexact) or scope.chance(0.6):
        return Node(f"{{0:9}}**{whole.literal(exponent)}", (base,), type_, shape, bound, POWER)
    nonzero = "(abs({0}) + 1)" if inexact else f"ior({{0}}, {type_.literal(1)})"
    template = f"{nonzero}**mod({{1}}, {whole.literal(exponent + 1)})"
    operands = (base, scope.expression(whole, scope.pick(shape, ()), 0))
    return Node(template, operands, type_, shape, bound, POWER)


def unary(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    choices = [("({0})", PRIMARY)]
    if type_.numeric:
        choices += [("-{0:7}", SUM), ("abs({0})" if _ordered(type_) else "conjg({0})", PRIMARY)] * 2
    if _ordered(type_) and type_.kind in (4, 8):
        choices += [("twist({0})", PRIMARY)]
    if type_.base == "logical":
        choices += [(".not. {0:4}", NOT)] * 4
    if type_.base == "character":
        choices += [("adjustl({0})", PRIMARY), ("adjustr({0})", PRIMARY)]
    template, precedence = scope.pick(*choices)
    operand = scope.expression(type_, shape, depth)
    return Node(template, (operand,), type_, shape, operand.bound, precedence)


def choose(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if not _ordered(type_):
        return None
    name = scope.pick("min", "max", "dim", "sign")
    if name == "sign" and type_.floating and scope.draft.exact:
        return None
    limit = scope.capacity(type_) // 2
    first = scope.expression(type_, shape, depth, limit)
    operands = (first, scope.operand(type_, shape, depth, limit))
    bounds = [operand.bound for operand in operands]
    bound = sum(bounds) if name == "dim" else max(bounds)
    node = Node(f"{name}({{0}}, {{1}})", operands, type_, shape, bound)
    return node if name == "sign" else positive_zero(scope, node)


def merge(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    mask = scope.expression(scope.type_of("logical"), shape, max(depth, scope.pick(0, 1)))
    sources = (scope.operand(type_, shape, depth), scope.operand(type_, shape, 0))
    bound = max(source.bound for source in sources)
    return Node("merge({0}, {1}, {2})", (*sources, mask), type_, shape, bound)


def bits(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if type_.base != "integer":
        return None
    first = scope.expression(type_, shape, depth)
    width, anything = 8 * type_.kind, type_.huge + 1
    if scope.chance(0.4):
        second = scope.operand(type_, shape, depth)
        template = f"{scope.pick('iand', 'ior', 'ieor')}({{0}}, {{1}})"
        bound = 2 ** int(max(first.bound, second.bound)).bit_length()
        return Node(template, (first, second), type_, shape, bound)
    counter = scope.pick("popcnt", "leadz", "trailz", "poppar")
    template, bound = scope.pick(
        (f"ishft({{0}}, mod({{1}}, {width + 1}))", anything),
        (f"ishftc({{0}}, mod({{1}}, {width + 1}))", anything),
        ("ishftc({0}, mod({1}, 6), 5)", anything),
        (f"shifta({{0}}, modulo({{1}}, {width}))", first.bound),
        (f"shiftl({{0}}, modulo({{1}}, {width + 1}))", anything),
        (f"shiftr({{0}}, modulo({{1}}, {width + 1}))", anything),
        (f"ibset({{0}}, modulo({{1}}, {width}))", anything),
        (f"ibclr({{0}}, modulo({{1}}, {width}))", anything),
        ("ibits({0}, modulo({1}, 4), 4)", 15),
        ("not({0})", first.bound + 1),
        (f"int({counter}({{0}}), {type_.kind})", width),
    )
    second = (scope.operand(INTEGER, shape, 0),) if "{1}" in template else ()
    return Node(template, (first, *second), type_, shape, bound)


def mathematics(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if not type_.floating or scope.draft.exact:
        return None
    if type_.base == "real" and scope.chance(0.12):
        operands = (scope.unfoldable(type_, shape, depth, 1e4), scope.operand(type_, shape, 0, 1e4))
        template = scope.pick("hypot({0}, {1})", "atan2({0}, abs({1}) + 1)")
        return Node(template, operands, type_, shape, 2e4)
    functions = _REAL_FUNCTIONS if type_.base == "real" else _COMPLEX_FUNCTIONS
    template, limit, bound = scope.pick(*functions)
    return Node(template, (scope.unfoldable(type_, shape, depth, limit),), type_, shape, bound)


def convert(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if type_.base == "logical":
        source = scope.expression(scope.type_of("logical"), shape, depth)
        return Node(f"logical({{0}}, {type_.kind})", (source,), type_, shape)
    if not type_.numeric:
        return None
    source = scope.some_type(lambda other: other.numeric and other != type_)
    operand = scope.expression(source, shape, depth, scope.capacity(type_) // 2)
    return converted(scope, operand, type_)


def converted(scope: Scope, operand: Node, type_: Type) -> Node:
    """`operand` must be within half of what `type_` holds."""
    source, kind = operand.type, type_.kind_name
    if type_.base == "integer":
        names = ("int", "nint", "floor", "ceiling") if source.base == "real" else ("int",)
        template = f"{scope.pick(*names)}({{0}}, {kind})"
    elif type_.base == "complex":
        template = f"cmplx({{0}}, kind={kind})"
    elif source.base == "complex":
        inner = scope.pick("{0}", "aimag({0})", "{0}" if scope.draft.exact else "abs({0})")
        template = f"real({inner}, {kind})"
    else:
        template = f"real({{0}}, {kind})"
    bound = int(operand.bound * 1.001) + 1 if source.floating else operand.bound
    return Node(template, (operand,), type_, operand.shape, bound)


def construct(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    """A complex number, a structure or a string, from its parts."""
    if type_.base == "complex":
        limit = scope.capacity(type_) // 2
        first = scope.expression(type_.part, shape, depth, limit)
        parts = (first, scope.operand(type_.part, shape, depth, limit))
        bound = sum(part.bound for part in parts)
        return Node(f"cmplx({{0}}, {{1}}, {type_.kind_name})", parts, type_, shape, bound)
    if type_ == PAIR and not shape:
        parts = tuple(scope.expression(t, (), depth, COMPONENT_BOUND) for t in (REAL, INTEGER))
        return Node("pair({0}, {1})", parts, type_)
    if type_ == PAIR:
        operands = (scope.expression(PAIR, shape, depth), scope.operand(PAIR, shape, depth))
        return Node("{0:6} + {1:7}", _either_way(scope, *operands), type_, shape, 0, SUM)
    if type_ == STRING:
        first = scope.expression(SHORT_STRING, shape, depth)
        halves = (first, scope.operand(SHORT_STRING, shape, 0))
        return Node("{0:5} // {1:6}", halves, type_, shape, 0, CONCATENATION)
    if type_ == SHORT_STRING:
        code = scope.expression(INTEGER, shape, depth)
        return Node('achar(97 + modulo({0}, 3)) // "b"', (code,), type_, shape, 0, CONCATENATION)
    return None


def measure_string(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if type_ != INTEGER or STRING not in scope.draft.palette:
        return None
    template = scope.pick(
        "len_trim({0})", 'index({0}, "b")', 'scan({0}, "ac", .true.)', 'verify({0}, "a ")'
    )
    return Node(template, (scope.expression(STRING, shape, depth),), type_, shape, 4)


def compare(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if type_.base != "logical":
        return None
    compared = scope.some_type(lambda other: other.numeric or other.base == "character")
    first = scope.expression(compared, shape, depth)
    if compared.base == "integer" and scope.chance(0.1):
        node = Node(f"btest({{0}}, {scope.number(scope.pick(0, 1, 3))})", (first,), LOGICAL, shape)
    else:
        limit = scope.capacity(compared) if compared.numeric else math.inf
        second = scope.operand(_narrower(scope, compared), shape, depth, limit)
        orders = () if compared.base == "complex" else ("<", "<=", ">", ">=") * 2
        template = f"{{0:5}} {scope.pick('==', '/=', *orders)} {{1:5}}"
        node = Node(template, _either_way(scope, first, second), LOGICAL, shape, 0, COMPARISON)
    if type_ == LOGICAL:
        return node
    return Node(f"logical({{0}}, {type_.kind})", (node,), type_, shape)


def connect(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if type_.base != "logical":
        return None
    name, precedence = scope.pick(
        ("and", AND), ("or", OR), ("eqv", EQUIVALENCE), ("neqv", EQUIVALENCE)
    )
    first = scope.expression(type_, shape, depth)
    operands = _either_way(scope, first, scope.operand(_narrower(scope, type_), shape, depth))
    template = f"{{0:{precedence}}} .{name}. {{1:{precedence + 1}}}"
    return Node(template, operands, type_, shape, 0, precedence)


ELEMENTAL_FORMS: dict[Form, float] = {
    add: 16,
    multiply: 9,
    divide: 7,
    power: 3,
    unary: 4,
    choose: 4,
    merge: 3,
    bits: 5,
    mathematics: 9,
    convert: 6,
    construct: 7,
    measure_string: 6,
    compare: 40,
    connect: 8,
}
