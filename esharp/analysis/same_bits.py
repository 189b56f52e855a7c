"""Tells whether the user's own code for a site must give the very bits that its kernels give.

Only then may the clock choose between the two. Integers, logicals, strings and copies qualify. Most
arithmetic on reals does not, even under `--fp strict`. gfortran fuses products and sums in its own
way, calls other maths routines, and orders the operands of each instruction as it likes, which
decides the sign of a NaN and the zero that MAX gives. So of these, only the first three qualify:

    k = count(x > 0.5)
    a = pack(b, keep)
    a = 50 * b
    a = b + c
    where (keep) a = 50 * b         ! which elements raise exceptions is the compiler's choice
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import permutations

from esharp.analysis.facts import Facts
from esharp.ir.constants import integer_value
from esharp.ir.entities import Category, Symbol
from esharp.ir.expressions import (
    Binary,
    Call,
    Designator,
    Expr,
    Intrinsic,
    Literal,
    Opaque,
    StructureConstructor,
    Unary,
)
from esharp.ir.intrinsics import SIGNATURES
from esharp.ir.queries import (
    divisor_of,
    is_constant,
    is_floating,
    is_in_array,
    is_inquiry,
    scalar_symbol,
)
from esharp.ir.sites import Site
from esharp.ir.statement_walk import all_statements, operands_in
from esharp.ir.statements import (
    Action,
    Assignment,
    CallStatement,
    Construct,
    Do,
    Forall,
    Inert,
    Jump,
    Statement,
    Stop,
)
from esharp.ir.walk import children, descendants
from esharp.records import frozen


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SMALL_FACTOR = 128
_ORDERS = _names("< <= > >=")
_COMPARISONS = _ORDERS | _names("== /= findloc")
_STOPS_EARLY = _names("any all findloc")
_COPIES = _names("() merge pack unpack cshift eoshift spread transpose reshape aimag")
_SHIFTS = _names("btest ibclr ibset ibits ishft ishftc shifta shiftl shiftr")
# From these the optimiser may learn an integer's sign.
_TELLS_SIGN = _ORDERS | _SHIFTS | _names("abs max min dim sign modulo iand iachar ichar")
# These give the same low bits whether or not an operand has wrapped round.
_IGNORES_OVERFLOW = _COPIES | _names("+ - * ** sum product dot_product matmul ior ieor not")
_OF_OTHER_TYPES = _names("""/ // .and. .or. .not. .eqv. .neqv. mod int logical count parity iall
    iany iparity maxval minval maxloc minloc popcnt poppar leadz trailz merge_bits bge bgt ble blt
    achar char adjustl adjustr len_trim index scan verify lge lgt lle llt trim repeat""")
_WITHOUT_REALS = _COMPARISONS | _STOPS_EARLY | _TELLS_SIGN | _IGNORES_OVERFLOW | _OF_OTHER_TYPES


@frozen
class Sameness:
    """What the runtime must know of a site that qualifies."""

    hides_flags: bool  # it rounds nothing, but its versions may raise different exception flags
    rounds: bool  # they raise the same flags, but only the user's code would trap
    may_stop_early: bool


def sameness_of(facts: Facts, site: Site) -> Sameness | None:
    """None unless it qualifies."""
    own = [] if site.is_header else list(all_statements(site.statements))
    if site.pieces and isinstance(site.statement, CallStatement | Action):
        return None  # the time of the call or the output would count too
    called = dict.fromkeys(
        x for each in site.called() for x in facts.graph.effects(each).procedures
    )
    if _may_leave(site, own) or any(each.scope is None or each.indirection for each in called):
        return None
    bodies = [statement for each in called if each.scope for statement in each.scope.body]
    roots = site.expressions if site.is_header else operands_in(site.statements)
    statements, nodes = [*own, *all_statements(bodies)], list(_values(*roots, *operands_in(bodies)))
    if not _is_defined_alike(statements, nodes) or _may_exploit_overflow(statements, nodes):
        return None

    names, on_reals = set(map(_name, nodes)), list(filter(_computes_with_reals, nodes))
    compares = any(_name(each) in _COMPARISONS for each in on_reals)
    converts = [each for each in statements if isinstance(each, Assignment) and _converts(each)]
    if (on_reals or converts) and (facts.options.fp == "loose" or not facts.dialect.keeps_ieee):
        return None
    if compares and any(isinstance(each, Stop) for each in statements):
        return None  # it would print the flags before they could be hidden
    rounded = [x for x in on_reals if _name(x) not in _COMPARISONS and not _sets_sign(x)]
    if rounded or converts:
        # Only one, since by way of memory its result may be another's operand.
        is_alike = len(on_reals) + len(converts) == 1 and all(map(_rounds_alike, rounded))
        is_alike &= all(x.target.type.category is Category.REAL for x in converts)
        is_straight = all(map(_runs_all_trips, statements)) and not any(map(_may_skip, nodes))
        return Sameness(False, True, False) if is_alike and is_straight else None
    return Sameness(
        # Vector code divides integers as reals.
        hides_flags=compares or any(map(divisor_of, nodes)),
        rounds=False,
        may_stop_early=bool(names & _STOPS_EARLY) or any(isinstance(x, Jump) for x in own),
    )


def _name(expr: Expr) -> str:
    if isinstance(expr, Unary | Binary):
        return expr.operator
    return expr.name if isinstance(expr, Intrinsic) else ""


def _values(*roots: Expr) -> Iterator[Expr]:
    """The nodes that are evaluated."""
    return (each for each in descendants(*roots) if not is_inquiry(each))


def _may_leave(site: Site, inside: Sequence[Statement]) -> bool:
    """Whether a jump may skip what follows the site."""
    names = {getattr(each, "name", None) for each in inside if not isinstance(each, Jump)}
    labels = {each.label for each in site.sources[1:]}
    return any(
        (isinstance(x, Jump) and (x.keyword == "return" or x.name not in (None, *names)))
        or (isinstance(x, Action | CallStatement) and not labels.issuperset(_targets(x)))
        for x in inside
    )


def _targets(statement: Action | CallStatement) -> Sequence[int]:
    return [-1] if statement.labels is None else statement.labels


# ---- Code that gfortran treats in its own way ----


def _is_defined_alike(statements: Sequence[Statement], nodes: Sequence[Expr]) -> bool:
    if any(map(divisor_of, nodes)) and any(_name(each) == "merge" for each in nodes):
        return False  # gfortran may evaluate the side that is not chosen
    foralls = (x for x in statements if isinstance(x, Forall) and not x.is_concurrent)
    if any(not isinstance(inner, Assignment) for each in foralls for inner in each.body):
        return False
    return all(map(_has_one_meaning, nodes))


def _has_one_meaning(expr: Expr) -> bool:
    """See "Where gfortran breaks the standard" in the manual for the first two cases."""
    name = _name(expr)
    if isinstance(expr, StructureConstructor):
        pairs = zip(
            expr.type.derived.components if expr.type.derived else (), expr.values, strict=False
        )
        return all(x is None or (not x.rank and x.type == part.type) for part, x in pairs)
    if isinstance(expr, Intrinsic) and name in ("sum", "product", "maxloc", "minloc", "findloc"):
        given = zip(SIGNATURES[name].keywords, expr.arguments, strict=False)
        refused = ("mask", "dim") if name in ("sum", "product") else ("mask",)
        return not any(keyword in refused and each for keyword, each in given)
    if name in _SHIFTS:  # scalar and vector instructions differ on a count that is out of range
        return all(integer_value(each) is not None for each in children(expr)[1:])
    if isinstance(expr, Opaque):
        return False
    return (
        not name
        or name in _WITHOUT_REALS
        or any(is_floating(x.type) for x in (expr, *children(expr)))
    )


def _may_exploit_overflow(statements: Sequence[Statement], nodes: Sequence[Expr]) -> bool:
    """Hashes and random numbers let products wrap round, as they do in a kernel. The optimiser
    assumes that they do not, and gains by that if it knows their sign, as in `mod(i * 7919, n)`."""
    subscripts = {
        id(inner)
        for place in nodes
        if isinstance(place, Designator)
        for inner in descendants(*children(place))
    }
    values = [x for x in nodes if id(x) not in subscripts and _name(x) and not is_constant(x)]
    values = [x for x in values if children(x)[0].type.category is Category.INTEGER]
    products = [x for x in values if _name(x) in ("*", "**") and not is_floating(x.type)]
    sources = _sources(statements, nodes)
    products = [x for x in products if not _is_small_multiple(x, {each for each, _ in sources})]
    names = set(map(_name, values))
    if not products or names <= _IGNORES_OVERFLOW:
        return False
    has_square = any(_name(x) == "**" or len(set(children(x))) == 1 for x in products)
    if has_square or names & _TELLS_SIGN:
        return True
    data: set[Symbol] = set()  # the scalars that may hold any value, for all the optimiser knows
    while more := {x for x, y in sources if x not in data and _is_from_data(y, data)}:
        data |= more
    return not all(_is_from_data(each, data) for each in products)


def _sources(statements: Sequence[Statement], nodes: Sequence[Expr]) -> list[tuple[Symbol, Expr]]:
    """Each scalar that an assignment or a call sets, with its value."""
    pairs: list[tuple[Symbol | None, Expr | None]] = [
        (scalar_symbol(x.target), x.value) for x in statements if isinstance(x, Assignment)
    ]
    for call in (each for each in nodes if isinstance(each, Call)):
        pairs += zip(call.procedure.dummies, call.arguments, strict=False)
    return [(symbol, value) for symbol, value in pairs if symbol and value]


def _is_small_multiple(product: Expr, computed: set[Symbol]) -> bool:
    """As `2 * i`, of a counter or a size."""
    return _name(product) == "*" and any(
        0 < (integer_value(factor) or 0) <= _SMALL_FACTOR
        and scalar_symbol(other) not in (None, *computed)
        for factor, other in permutations(children(product))
    )


def _is_from_data(value: Expr, data: set[Symbol]) -> bool:
    places = (x for x in descendants(value) if isinstance(x, Designator) and not is_constant(x))
    return any(each.root in data or is_in_array(each) for each in places)


# ---- Reals ----


def _computes_with_reals(expr: Expr) -> bool:
    name, operands = _name(expr), children(expr)
    if not name or name in _COPIES or not any(is_floating(x.type) for x in (expr, *operands)):
        return False
    is_spelt_out = name in ("+", "-", "real") and len(operands) == 1 and is_constant(expr)
    return not is_spelt_out and not (name == "cmplx" and is_constant(expr))


def _converts(statement: Assignment) -> bool:
    target, value = statement.target.type, statement.value.type
    if statement.defined or is_constant(statement.value):
        return False
    return target != value and (is_floating(target) or is_floating(value))


def _sets_sign(expr: Expr) -> bool:
    is_negation = isinstance(expr, Unary) and expr.operator == "-"
    return is_negation or (_name(expr) == "abs" and children(expr)[0].type == expr.type)


def _rounds_alike(expr: Expr) -> bool:
    """A conversion, or one operation on an element and a number that the optimiser cannot drop."""
    operands = children(expr)
    if any(each.type.category is Category.COMPLEX for each in (expr, *operands)):
        return False
    if _name(expr) == "real":
        return True
    if not isinstance(expr, Binary) or expr.operator not in ("+", "-", "*", "/"):
        return False
    numbers = [float(each.value) for each in operands if isinstance(each, Literal)]
    elements = [x for x in operands if is_in_array(x) and x.type == expr.type]
    return len(elements) == len(numbers) == 1 and numbers[0] > 0 and numbers[0] != 1


def _runs_all_trips(statement: Statement) -> bool:
    if isinstance(statement, Do):
        return statement.range is not None
    if isinstance(statement, Forall):
        return statement.mask is None
    return isinstance(statement, Assignment | CallStatement | Construct | Inert)


def _may_skip(expr: Expr) -> bool:
    """Whether one version may leave some elements of its operands unevaluated."""
    return _name(expr) in ("merge", "pack", "unpack", "eoshift", "reshape") or isinstance(
        expr, Call
    )
