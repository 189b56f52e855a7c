"""Keeps a site from evaluating what may fault, where gfortran would not evaluate it.

Scalars are evaluated before the loop. One that no element may need is evaluated only if some
element does. An array on a side of MERGE is read only where it is chosen, or else it must have
storage for the site to run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from esharp.elemental.arrays import Array, length_of
from esharp.elemental.builder import Builder
from esharp.ir import make
from esharp.ir.entities import LOGICAL, Attribute, Category, Procedure, Shape, Symbol
from esharp.ir.existence import existence_tests, has_storage
from esharp.ir.expressions import Binary, Call, Designator, Expr, Intrinsic, Literal
from esharp.ir.indices import extent, index, lower_bound, product
from esharp.ir.intrinsics import SIGNATURES, Family
from esharp.ir.queries import (
    INDIRECT,
    divisor_of,
    family_of,
    is_constant,
    is_elementwise,
    is_inquiry,
    is_simple_type,
    may_fault,
    scalar_symbol,
)
from esharp.ir.statement_walk import all_statements, expressions_in, expressions_of, may_jump
from esharp.ir.statements import Do, Forall, Jump, Stop
from esharp.ir.walk import children, defined_in, descendants, symbols_in


def is_worth_guarding(scalar: Expr) -> bool:
    """Whether it may fault, and a variable can be declared for it without evaluating it."""
    if scalar.type.category is Category.CHARACTER and _length_ahead(scalar) is None:
        return False
    return may_fault(scalar)


def only_if(b: Builder, scalar: Expr, is_wanted: Expr) -> Designator:
    """A variable that has the scalar's value if `is_wanted` holds."""
    symbol = make.generated("value", scalar.type, length=_length_ahead(scalar))
    value = b.declare(symbol, make.number(0, scalar.type) if is_simple_type(scalar.type) else None)
    b.when(is_wanted, lambda: b.store(value, b.scalar(scalar)))
    return value


def safe_or_wanted(b: Builder, scalar: Expr, is_wanted: Callable[[], Expr]) -> Expr:
    """Whether to evaluate a scalar. `is_wanted` is costly, so it is asked only if in doubt."""
    tests = tests_of(scalar)
    if tests is None:
        return is_wanted()
    if not tests:
        return make.TRUE
    goes = b.variable("goes", LOGICAL, b.scalar(tests[0]))
    for test in tests[1:]:
        b.when(goes, lambda: b.store(goes, b.scalar(test)))  # noqa: B023
    b.when(make.negated(goes), lambda: b.store(goes, is_wanted()))
    return goes


def unless_empty(b: Builder, expr: Expr, shape: Expr) -> Array:
    """An array that divides no scalar by zero if `shape`, which conforms, has no elements."""
    if not _divides_scalars(expr):
        return b.array(expr)
    steps, extents = b.capture(lambda: b.array(shape).extents)
    size = product(extents)
    if size.constant or defined_in(steps) & symbols_in(*extents):
        return b.array(expr)
    with b.wanting(make.compare(size.expr(), ">", make.ZERO)):
        return b.array(expr)


def array_divisors(expr: Expr) -> list[Expr]:
    """The plain arrays that each element of an expression is surely divided by, as integers."""
    found, pending = [], [expr]
    while pending:
        each = pending.pop()
        if each.rank and is_elementwise(each):
            divisor = divisor_of(each)
            found += [divisor] if divisor and divisor.rank and not may_fault(divisor) else []
            is_lazy = isinstance(each, Binary) and each.operator in (".and.", ".or.")
            skipped = children(each)[1:] if is_lazy else _skippable(each)
            pending += (x for x in children(each) if id(x) not in map(id, skipped))
    return found


def procedure_that_stops(b: Builder, expr: Expr) -> Procedure | None:
    """One that is called for each element, and has a STOP."""
    calls = (each for each in descendants(expr) if isinstance(each, Call) and each.rank)
    for call in (each for each in calls if each.procedure.is_elemental):
        for each in b.graph.effects(call.procedure).procedures:
            inside = all_statements(each.scope.body if each.scope else ())
            if any(isinstance(x, Stop) for x in inside):
                return each
    return None


def is_read_only_in_branches(dummy: Symbol) -> bool:
    """Whether its procedure may well not read it. One that a loop reads does not count."""
    is_certain = True
    for statement in dummy.owner.body if dummy.owner else ():
        inside = list(all_statements([statement]))
        loops = [each for each in inside if isinstance(each, Do | Forall)]
        if dummy in symbols_in(*expressions_in(loops)):
            return False
        pending = expressions_of(statement) if is_certain else []
        while pending:
            if scalar_symbol(expr := pending.pop()) is dummy:
                return False
            pending += (x for x in children(expr) if id(x) not in map(id, _skippable(expr)))
        is_certain &= not any(isinstance(x, Jump) and x.keyword == "return" for x in inside)
        is_certain &= not any(map(may_jump, inside))
    return True


def is_doubtful_element(place: Expr) -> bool:
    """Of an array that may have no storage, or by a subscript that another array holds."""
    if not isinstance(place, Designator) or place.root.has(Attribute.GENERATED):
        return False
    subscripts = (each for each in descendants(*children(place)) if isinstance(each, Designator))
    is_gathered = any(part.subscripts for each in subscripts for part in each.parts)
    return is_gathered or any(part.symbol.has(INDIRECT) for part in place.parts)


def with_shape_in_doubt(side: Array) -> Array:
    """A side of MERGE, whose extents mean nothing while it has no storage."""
    wholes = (each for each in descendants(*side.extents) if isinstance(each, Designator))
    tests = (test for each in wholes if each.rank for test in _storage_tests(each) or ())
    return replace(side, has_shape=make.all_of(dict.fromkeys(tests)))


def require_storage(b: Builder, roots: Sequence[Expr], target: Expr | None = None) -> None:
    """Leaves the statement to gfortran while an array that it may not read has no storage."""
    arrays = [each for root in roots for each in _arrays_in(root)]
    operands = (each for root in roots for each in _operands(root))
    if isinstance(target, Designator) and target.rank and target in operands:
        arrays.append((target, False))  # as an operand, it is taken to need no allocation
    known = {t for each, is_certain in arrays if is_certain for t in _storage_tests(each) or ()}
    for each, _ in arrays:
        b.conditions |= {test: None for test in _storage_tests(each) or () if test not in known}


def _arrays_in(root: Expr) -> Iterator[tuple[Designator, bool]]:
    """Each array that a site must read whole, and whether gfortran surely does so too."""
    pending = [(root, True)]
    while pending:
        expr, is_certain = pending.pop()
        if isinstance(expr, Designator) and expr.rank:
            yield expr, is_certain
        skippable = set(map(id, _skippable(expr)))
        for child in children(expr)[is_inquiry(expr) :]:
            if id(child) in skippable and has_scalar_mask(expr):
                pending += ((x, False) for x in _operands(child) if not _is_read_only_if_chosen(x))
            else:
                pending.append((child, is_certain and id(child) not in skippable))


def has_scalar_mask(expr: Expr) -> bool:
    return isinstance(expr, Intrinsic) and expr.name == "merge" and not children(expr)[2].rank


def _is_read_only_if_chosen(operand: Expr) -> bool:
    """To ask the shape of a component, the host would have to follow what holds it."""
    return isinstance(operand, Designator) and not any(
        part.symbol.has(INDIRECT) for part in operand.parts[:-1]
    )


def _skippable(expr: Expr) -> list[Expr]:
    """The operands that gfortran may leave unevaluated."""
    if isinstance(expr, Binary) and expr.operator in (".and.", ".or.") and not expr.left.rank:
        return [expr.right]
    if isinstance(expr, Intrinsic) and expr.name == "merge":
        return children(expr)[:2]
    if isinstance(expr, Intrinsic) and family_of(expr) is Family.REDUCTION:
        mask = dict(zip(SIGNATURES[expr.name].keywords, expr.arguments, strict=True)).get("mask")
        return children(expr)[:1] if mask and not mask.rank else []
    return []


def _operands(expr: Expr) -> Iterator[Expr]:
    """The scalars, variables and transformations that an array expression is made of."""
    pending = [expr]
    while pending:
        if (each := pending.pop()).rank and is_elementwise(each):
            pending += children(each)
        else:
            yield each


def _divides_scalars(expr: Expr) -> bool:
    scalars = (each for each in _operands(expr) if not each.rank)
    return any(map(divisor_of, descendants(*scalars)))


def _length_ahead(scalar: Expr) -> Expr | None:
    if not isinstance(scalar, Designator) or scalar.substring:
        return None
    length = length_of(scalar)
    is_declared = len(scalar.parts) == 1 and not scalar.root.has(Attribute.DEFERRED_LENGTH)
    return length if isinstance(length, Literal) or is_declared else None


def _storage_tests(place: Designator) -> list[Expr] | None:
    """In order, whether each pointer or allocatable has storage. None if that takes a subscript."""
    indirect = [n for n, part in enumerate(place.parts) if part.symbol.has(INDIRECT)]
    if not indirect:
        return []
    is_plain = not any(part.subscripts for part in place.parts[: indirect[-1]])
    return list(existence_tests(place)) if is_plain else None


def tests_of(scalar: Expr) -> list[Expr] | None:
    """If these hold, one after another, the scalar cannot fault. None if no tests can tell."""
    if not may_fault(scalar):
        return []
    if isinstance(scalar, Call) or any(each.rank for each in (scalar, *children(scalar))):
        return None
    tests: list[Expr] = []
    for child in children(scalar):
        if (inner := tests_of(child)) is None:
            return None
        tests += inner
    if divisor := divisor_of(scalar):
        tests.append(make.compare(divisor, "/=", make.number(0, divisor.type)))
    for count, part in enumerate(scalar.parts if isinstance(scalar, Designator) else ()):
        assert isinstance(scalar, Designator)
        whole = make.whole(scalar.parts[: count + 1])
        if part.symbol.shape is Shape.ASSUMED_SIZE:
            return None
        if part.symbol.has(INDIRECT):
            tests.append(has_storage(whole))
        for axis, subscript in enumerate(part.subscripts or ()):
            assert isinstance(subscript, Expr)
            if part.symbol.has(INDIRECT) or not is_constant(subscript):
                tests.append(_is_within(subscript, whole, axis))
    return list(dict.fromkeys(tests))


def _is_within(subscript: Expr, whole: Designator, axis: int) -> Expr:
    lower = lower_bound(whole, axis)
    end = (index(lower) + extent(whole, axis)).expr()
    return make.all_of([make.compare(subscript, ">=", lower), make.compare(subscript, "<", end)])
