"""Questions about expressions and types that several passes ask."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from esharp.ir.entities import Attribute, Category, DerivedType, Symbol, Type
from esharp.ir.expressions import (
    ArrayConstructor,
    Binary,
    Call,
    Designator,
    Expr,
    ImpliedDo,
    Intrinsic,
    Literal,
    Opaque,
    ProcedureName,
    StructureConstructor,
    Unary,
)
from esharp.ir.intrinsics import HAS_TARGET, IEEE_FUNCTIONS, SIGNATURES, TYPE_TESTS, Family
from esharp.ir.walk import children, descendants
from esharp.records import remembered

INDIRECT = Attribute.POINTER | Attribute.ALLOCATABLE
# What may change under another name, or be absent.
_UNSTEADY = (
    INDIRECT
    | Attribute.TARGET
    | Attribute.ALIAS
    | Attribute.COMMON
    | Attribute.VOLATILE
    | Attribute.POLYMORPHIC
)
_FOLDABLE = (Literal, Designator, Unary, Binary, Intrinsic, ArrayConstructor, StructureConstructor)
MATHEMATICAL = frozenset(
    """acos asin atan atan2 cos cosh exp log log10 sin sinh tan tanh acosh asinh atanh erf erfc
    erfc_scaled gamma log_gamma hypot bessel_j0 bessel_j1 bessel_y0 bessel_y1 bessel_jn bessel_yn
    acosd asind atand atan2d cosd sind tand cotan cotand acospi asinpi atanpi atan2pi cospi sinpi
    tanpi ieee_rem""".split()  # noqa: SIM905
)
# Other intrinsics that have no vector code.
LANE_BY_LANE = ("exponent", "fraction", "nearest", "rrspacing", "scale", "set_exponent", "spacing")


def family_of(call: Intrinsic) -> Family:
    signature = SIGNATURES.get(call.name)
    return signature.family if signature else Family.ELEMENTAL


def is_inquiry(expr: Expr) -> bool:
    return isinstance(expr, Intrinsic) and family_of(expr) is Family.INQUIRY


def asks_identity(expr: Expr) -> bool:
    """Whether it asks for an object's dynamic type, or whether a name stands for a procedure."""
    if not isinstance(expr, Intrinsic):
        return False
    is_of_procedure = expr.name == "present" and isinstance(expr.arguments[0], ProcedureName)
    return is_of_procedure or expr.name in (*TYPE_TESTS, HAS_TARGET)


def subject_of(expr: Expr) -> Designator | None:
    """The variable that an inquiry asks about, and does not read: `a` in `size(a)`."""
    subject = children(expr)[0] if is_inquiry(expr) else None
    return subject if isinstance(subject, Designator) else None


def evaluated_operands(expr: Expr) -> list[Expr]:
    """Its children, but with only the subscripts of a variable that it asks about."""
    subject = subject_of(expr)
    return children(subject) + children(expr)[1:] if subject else children(expr)


def is_elementwise(expr: Expr) -> bool:
    """An operator or an elemental function."""
    if isinstance(expr, Intrinsic):
        return family_of(expr) is Family.ELEMENTAL
    if isinstance(expr, Call):
        return expr.procedure.is_elemental
    return isinstance(expr, Unary | Binary)


def is_floating(of: Type) -> bool:
    return of.category in (Category.REAL, Category.COMPLEX)


def is_simple_type(of: Type) -> bool:
    """Numeric or logical."""
    return is_floating(of) or of.category in (Category.INTEGER, Category.LOGICAL)


def scalar_symbol(expr: Expr) -> Symbol | None:
    """The variable, if the expression is a scalar variable's bare name."""
    if not isinstance(expr, Designator) or len(expr.parts) > 1 or expr.substring:
        return None
    return None if expr.root.rank else expr.root


def complex_holder(place: Designator) -> Designator | None:
    """`z(i)` for `z(i)%re` and `z(i)%im`, whose last parts stand as components do."""
    if len(place.parts) < 2 or (of := place.parts[-2].symbol.type).category is not Category.COMPLEX:
        return None
    return Designator(of, place.rank, place.parts[:-1])


def is_plain_scalar(expr: Expr) -> bool:
    """A scalar variable that no store to an array can change."""
    symbol = scalar_symbol(expr)
    return symbol is not None and not symbol.has(_UNSTEADY)


def named_parts(place: Designator, can_name: Callable[[Symbol], bool]) -> int:
    """How many leading parts a site may write. An inlined call may reach private components."""
    for count, part in enumerate(place.parts):
        if (count == 0 or part.symbol.private_to) and not can_name(part.symbol):
            return count
        if part.symbol.has(Attribute.PROCEDURE):  # it is an integer only to a kernel
            return count
    return len(place.parts)


def is_named(place: Designator, can_name: Callable[[Symbol], bool]) -> bool:
    return named_parts(place, can_name) == len(place.parts)


def is_built_in_place(variable: Symbol) -> bool:
    """gfortran lets a function build its array result in the caller's variable, gaps and all."""
    procedure = variable.owner.procedure if variable.owner else None
    is_result = procedure is not None and procedure.result is variable
    return is_result and variable.rank > 0 and not variable.has(INDIRECT)


def is_whole_array(expr: Expr) -> bool:
    if not isinstance(expr, Designator) or expr.substring:
        return False
    return expr.parts[-1].subscripts is None and expr.parts[-1].symbol.rank > 0


def variable_in(matrix: Expr) -> Expr:
    """What a matrix is the transpose of, if it is one."""
    is_transpose = isinstance(matrix, Intrinsic) and matrix.name == "transpose"
    return variable_in(children(matrix)[0]) if is_transpose else matrix


@remembered
def is_constant(expr: Expr) -> bool:
    """Whether gfortran folds it while compiling."""
    pending, counters = [expr], set()
    while pending:
        each = pending.pop()
        if not isinstance(each, _FOLDABLE):
            return False
        if isinstance(each, ArrayConstructor):
            counters |= {loop.variable for loop in implied_dos(each.items)}
        elif isinstance(each, Designator):
            if not each.root.has(Attribute.PARAMETER) and each.root not in counters:
                return False
        elif isinstance(each, Intrinsic):
            if each.name not in SIGNATURES or each.name in IEEE_FUNCTIONS:
                return False
        pending += children(each)
    return True


def is_polymorphic(expr: Expr) -> bool:
    """Whether its type at run time may be an extension, which a copy of ours would lose."""
    if isinstance(expr, Designator):
        return expr.parts[-1].symbol.has(Attribute.POLYMORPHIC)
    if isinstance(expr, Call):
        return bool(expr.procedure.result and expr.procedure.result.has(Attribute.POLYMORPHIC))
    passes_type_on = bool(expr.type.derived) and isinstance(expr, Unary | Intrinsic)
    return passes_type_on and any(map(is_polymorphic, children(expr)))


def implied_dos(items: tuple[Expr | ImpliedDo, ...]) -> Iterator[ImpliedDo]:
    for item in items:
        if isinstance(item, ImpliedDo):
            yield item
            yield from implied_dos(item.items)


def stored_components(derived: DerivedType | None) -> Iterator[Symbol]:
    """The components of a type, and those of the structures that lie within its own storage."""
    for component in derived.components if derived else ():
        yield component
        if not component.has(INDIRECT):
            yield from stored_components(component.type.derived)


def is_in_array(expr: Expr) -> bool:
    return isinstance(expr, Designator) and any(part.symbol.rank for part in expr.parts)


def is_object(symbol: Symbol) -> bool:
    """Whether gfortran refuses to describe it to C."""
    held = (each.type.derived for each in (symbol, *stored_components(symbol.type.derived)))
    return symbol.has(Attribute.POLYMORPHIC) or any(each and each.has_bindings for each in held)


def owned_components(derived: DerivedType | None) -> list[Symbol]:
    """All that an assignment copies: the stored components, and those of allocatable ones."""
    types = [derived] if derived else []
    for each in types:  # grows as we go
        inner = (x.type.derived for x in each.components if not x.has(Attribute.POINTER))
        types += (x for x in inner if x and x not in types)
    return [component for each in types for component in each.components]


def reached_components(derived: DerivedType | None) -> list[Symbol]:
    """The stored components, and those of all that they lead to."""
    types = [derived] if derived else []
    for each in types:  # grows as we go
        types += (x for x in (one.type.derived for one in each.components) if x and x not in types)
    return [component for each in types for component in each.components]


def has_finalizer(symbol: Symbol) -> bool:
    """Whether to finalize it may call a procedure, whichever types in view its parts have."""
    held = [symbol]
    for each in held:  # grows as we go
        derived = each.type.derived
        types = [derived] if derived else []
        types += derived.dynamic_types() if derived and each.has(Attribute.POLYMORPHIC) else []
        if any(one.has_finalizer for one in types):
            return True
        parts = (part for one in types for part in one.components if part.type.derived)
        held += (x for x in parts if not x.has(Attribute.POINTER) and x not in held)
    return False


def makes_finalizable(expr: Expr) -> bool:
    """Whether it gives a new object, which gfortran may finalize after the statement."""
    if expr.type.derived is None or isinstance(expr, Designator):
        return False
    result = expr.procedure.result if isinstance(expr, Call) else Symbol("", expr.type)
    return result is not None and not result.has(Attribute.POINTER) and has_finalizer(result)


def is_open_ended(symbol: Symbol) -> bool:
    """Whether it, or a part that it owns, may have a type from another file, with a finalizer."""
    owned = (x for x in owned_components(symbol.type.derived) if not x.has(Attribute.POINTER))
    return any(each.has(Attribute.POLYMORPHIC) for each in (symbol, *owned))


def has_component(of: Type, any_of: Attribute) -> bool:
    return any(component.has(any_of) for component in stored_components(of.derived))


def may_fault(expr: Expr) -> bool:
    """Whether evaluating it where its value is not wanted could stop the program, or never end."""
    for each in descendants(expr):
        if isinstance(each, Call):
            return True
        if isinstance(each, Designator) and _may_be_out_of_reach(each):
            return True
        if divisor_of(each):
            return True
    return False


def _may_be_out_of_reach(place: Designator) -> bool:
    if any(part.symbol.has(INDIRECT | Attribute.OPTIONAL) for part in place.parts):
        if not place.rank or place.root.has(Attribute.OPTIONAL):
            return True
    subscripts = (each for part in place.parts for each in part.subscripts or ())
    scalars = (each for each in subscripts if isinstance(each, Expr))
    return any(each.rank or not (place.rank or is_constant(each)) for each in scalars)


def divisor_of(expr: Expr) -> Expr | None:
    """Of an integer division or remainder, if it may be zero."""
    is_quotient = isinstance(expr, Binary) and expr.operator == "/"
    is_remainder = isinstance(expr, Intrinsic) and expr.name in ("mod", "modulo")
    if expr.type.category is not Category.INTEGER or not (is_quotient or is_remainder):
        return None
    divisor = children(expr)[1]
    return None if is_constant(divisor) else divisor


def first_opaque(expressions: Iterable[Expr]) -> Opaque | None:
    for each in expressions:
        if isinstance(each, Opaque):
            return each
    return None
