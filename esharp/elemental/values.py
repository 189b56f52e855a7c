"""Lowers the user's expressions, by handing each kind to the module that knows it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from esharp.elemental import calls, constructors, faults, inquiries, reductions, transformations
from esharp.elemental.arrays import (
    Array,
    Positions,
    any_has_shape,
    broadcast,
    common_extents,
    length_of,
)
from esharp.elemental.builder import Builder, is_kept_in_place
from esharp.elemental.dispatch import identity_test
from esharp.elemental.host_values import by_gfortran, named_constant, substituted
from esharp.elemental.inlining.eligibility import is_inlined, is_object_operation
from esharp.elemental.inlining.sites import inlined_array, inlined_scalar
from esharp.elemental.references import element, section
from esharp.ir import make
from esharp.ir.constants import integer_value, is_costly_power
from esharp.ir.entities import INDEX, Attribute, Category
from esharp.ir.expressions import (
    ArrayConstructor,
    Binary,
    Call,
    Designator,
    Expr,
    Intrinsic,
    Literal,
    Opaque,
    ProcedureName,
    StructureConstructor,
    Unary,
)
from esharp.ir.indices import index
from esharp.ir.intrinsics import Family
from esharp.ir.queries import (
    LANE_BY_LANE,
    MATHEMATICAL,
    asks_identity,
    family_of,
    is_constant,
    is_floating,
    is_polymorphic,
    is_simple_type,
    may_fault,
)
from esharp.ir.strings import untrimmed
from esharp.ir.walk import children, descendants, symbols_in, with_children
from esharp.reasons import Reason, Refusal

Operand = Callable[[Expr], Expr]  # evaluates one child of an expression


def scalar(b: Builder, expr: Expr) -> Expr:
    if isinstance(expr, Opaque):
        raise Refusal(Reason.NOT_UNDERSTOOD, expr.why, expr.cause)
    if isinstance(expr, Literal | ProcedureName) or (is_constant(expr) and not expr.type.derived):
        return expr
    if b.in_loop and not b.inlines:
        return substituted(b, expr)
    if isinstance(expr, Designator):
        return element(b, expr)
    if b.inlines_array_functions and not b.in_loop and is_object_operation(expr):
        return inlined_scalar(b, expr)
    if isinstance(expr, Call):
        return b.evaluated.get(expr) or calls.scalar_result(b, expr)
    if isinstance(expr, Intrinsic) and family_of(expr) is Family.REDUCTION:
        return reductions.reduction(b, expr).at(())
    if isinstance(expr, Intrinsic) and asks_identity(expr):
        return identity_test(b, expr) if b.in_kernel else substituted(b, expr)
    if isinstance(expr, Intrinsic) and family_of(expr) is Family.INQUIRY:
        return inquiries.scalar_inquiry(b, expr) if _is_ours(b, expr) else substituted(b, expr)
    if isinstance(expr, StructureConstructor) and b.in_kernel:
        return constructors.structure(b, expr)
    if b.is_loop_site and isinstance(expr, Binary) and expr.type.category is Category.LOGICAL:
        expr = replace(expr, left=untrimmed(expr.left), right=untrimmed(expr.right))
    if any(child.rank for child in children(expr)):
        if b.in_kernel:
            raise Refusal(Reason.UNSUPPORTED, "it has a transfer of an array")
        return substituted(b, expr)
    return _operation(b, expr, b.scalar, broadcast(expr))


def array(b: Builder, expr: Expr) -> Array:
    if is_polymorphic(expr) and not isinstance(expr, Designator):
        raise Refusal(Reason.OBJECT_ORIENTED, "it computes a polymorphic value")
    if expr.rank == 0:
        is_object = isinstance(expr, Designator) and is_kept_in_place(expr)
        may_skip = (
            b.is_wanted != make.TRUE
            and not is_object
            and not (b.graph.impure_calls(expr) or is_polymorphic(expr))
        )
        if may_skip and faults.is_worth_guarding(expr):
            value: Expr = faults.only_if(b, expr, b.is_wanted)
        else:
            has_dummy = any(each.has(Attribute.DUMMY) for each in symbols_in(expr))
            is_pinned = b.reads_dummies_once and has_dummy and is_simple_type(expr.type)
            value = b.hold(b.scalar(expr), pinned=is_pinned and not b.in_loop)
        return replace(broadcast(value), length=_length(value, []))
    if isinstance(expr, Opaque):
        raise Refusal(Reason.NOT_UNDERSTOOD, expr.why, expr.cause)
    if isinstance(expr, Designator):
        if expr.root.has(Attribute.WHOLE_ONLY) and not expr.parts[0].subscripts:
            b.note(Reason.PARTLY_SERIAL, f"gfortran copies {expr.root.name} first")
            return by_gfortran(b, expr)
        return section(b, expr)
    if b.is_strict and (folded := _folded_by_gfortran(b, expr)):
        return folded
    if isinstance(expr, ArrayConstructor):
        return constructors.array(b, expr)
    if isinstance(expr, Call) and not expr.procedure.is_elemental:
        if b.inlines_array_functions and not b.in_loop and is_inlined(expr):
            return inlined_array(b, expr)
        return calls.array_result(b, expr)
    if isinstance(expr, Intrinsic):
        match family_of(expr):
            case Family.REDUCTION:
                return reductions.reduction(b, expr)
            case Family.TRANSFORMATION:
                return transformations.transformation(b, expr)
            case Family.INQUIRY:
                return (inquiries.array_inquiry if _is_ours(b, expr) else by_gfortran)(b, expr)
    return _elementwise(b, expr)


def _is_ours(b: Builder, inquiry: Intrinsic) -> bool:
    """Whether there is no descriptor for gfortran to ask."""
    bound = (b.names.get(each) for each in symbols_in(*children(inquiry)[:1]))
    return b.in_kernel or any(isinstance(each, Array) for each in bound)


def _folded_by_gfortran(b: Builder, expr: Expr) -> Array | None:
    """gfortran folds constants in exact arithmetic, which libm does not match in the last bit."""
    if is_constant(expr) and any(is_floating(each.type) for each in descendants(expr)):
        return named_constant(b, expr)
    return None


def _elementwise(b: Builder, expr: Expr) -> Array:
    if isinstance(expr, Call):
        expr = calls.elemental_reference(b, expr)
    listed = _sides_and_mask(b, expr) if faults.has_scalar_mask(expr) else None
    listed = listed or [b.array(child) for child in children(expr)]
    operands = dict(zip(map(id, children(expr)), listed, strict=True))
    is_costly = isinstance(expr, Call) or _is_slow(expr) or any(o.is_costly for o in listed)

    def at(positions: Positions) -> Expr:
        return _operation(b, expr, lambda child: operands[id(child)].at(positions), result)

    length = _length(expr, listed)
    result = Array(expr.type, common_extents(listed), at, length, is_costly=is_costly)
    return replace(result, has_shape=any_has_shape(listed))


def _sides_and_mask(b: Builder, merge: Expr) -> list[Array]:
    *sides, condition = children(merge)
    mask, arrays = b.array(condition), []
    for side, is_chosen in zip(sides, (mask.at(()), make.negated(mask.at(()))), strict=True):
        with b.wanting(is_chosen):
            arrays.append(b.array(side))
    return [*(arrays if b.in_loop else map(faults.with_shape_in_doubt, arrays)), mask]


def _operation(b: Builder, expr: Expr, operand: Operand, like: Array) -> Expr:
    """One application of an operator or an elemental function."""
    # gfortran's merge of structures frees their allocatable components too soon.
    is_structure = b.in_loop and expr.type.derived is not None
    may_skip = b.in_kernel or is_structure or is_simple_type(expr.type)
    if may_skip and (lazy := _lazily(b, expr, operand, like)):
        return lazy
    applied = replace(with_children(expr, operand), rank=0, span=None)
    if not b.in_kernel:
        return applied
    if isinstance(applied, Call):
        return calls.inline_elemental(b, applied)
    if isinstance(applied, Unary) and applied.type.derived:
        return b.variable("copy", applied.operand.type, applied.operand)
    if isinstance(applied, Unary) and isinstance(applied.operand, Literal):
        if applied.operator == ".not.":
            return replace(applied.operand, value=not applied.operand.value)
    return applied


def _lazily(b: Builder, expr: Expr, operand: Operand, like: Array) -> Expr | None:
    """gfortran skips an operand that does not matter, and programs count on that."""
    is_logic = isinstance(expr, Binary) and expr.operator in (".and.", ".or.")
    if not (is_logic or (isinstance(expr, Intrinsic) and expr.name == "merge")):
        return None
    if not b.in_loop and b.graph.impure_calls(expr):
        return None
    if isinstance(expr, Intrinsic):
        chosen, other, mask = children(expr)
        is_by_whole_arrays = expr.rank and not mask.rank
        is_costly = b.in_kernel and any(map(_is_worth_skipping, descendants(chosen, other)))
        may_fault = _may_fault(b, chosen) or _may_fault(b, other)
        if expr.type.derived or is_by_whole_arrays or is_costly or may_fault:
            return b.choose(like, operand(mask), lambda: operand(chosen), lambda: operand(other))
    if isinstance(expr, Binary) and (_may_fault(b, expr.right) or expr.left.rank < expr.rank):
        left, right, decided = operand(expr.left), expr.right, expr.operator == ".or."
        if isinstance(left, Literal):
            return make.convert(left if left.value == decided else operand(right), expr.type)
        goes_on = make.negated(left) if decided else left
        return b.choose(
            like, goes_on, lambda: operand(right), lambda: make.number(decided, like.type)
        )
    return None


def _may_fault(b: Builder, expr: Expr) -> bool:
    """A dummy may stand for an element that has not been read."""
    names = (each for each in symbols_in(expr) if each.has(Attribute.DUMMY))
    actuals = (b.names.get(each) for each in names if not each.rank and is_simple_type(each.type))
    return may_fault(expr) or any(isinstance(x, Designator) and may_fault(x) for x in actuals)


def _is_slow(expr: Expr) -> bool:
    if isinstance(expr, Binary):
        return is_costly_power(expr)
    return isinstance(expr, Intrinsic) and expr.name in MATHEMATICAL


def _is_worth_skipping(expr: Expr) -> bool:
    """Whether it costs more than a test that some lane needs it."""
    if is_constant(expr):
        return False
    if isinstance(expr, Binary) and expr.operator == "/":
        return expr.type.category is Category.COMPLEX
    if isinstance(expr, Intrinsic) and expr.name in ("abs", "sqrt"):
        return children(expr)[0].type.category is Category.COMPLEX
    if isinstance(expr, Intrinsic) and expr.name in ("mod", "modulo"):
        return is_floating(expr.type)
    return _is_slow(expr) or (isinstance(expr, Intrinsic) and expr.name in LANE_BY_LANE)


def _length(expr: Expr, operands: Sequence[Array]) -> Expr | None:
    if expr.type.category is not Category.CHARACTER:
        return None
    if isinstance(expr, Designator):
        return length_of(expr)
    if not operands:
        return make.intrinsic("len", INDEX, expr)  # a constant
    if isinstance(expr, Call):
        known = integer_value(expr.procedure.result.length) if expr.procedure.result else None
        return None if known is None else make.integer(known)
    if isinstance(expr, Intrinsic) and expr.name in ("char", "achar"):
        return make.ONE
    if isinstance(expr, Binary):
        left, right = operands[0].length, operands[-1].length
        return left and right and (index(left) + right).expr()
    return operands[0].length
