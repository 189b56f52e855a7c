"""Lowers calls of the user's procedures. Inside a kernel, each is inlined."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import replace

from esharp.analysis.effects import location_of, own_variables
from esharp.analysis.overlap import may_meet
from esharp.analysis.purity import is_scratch
from esharp.elemental.arrays import Array, whole_array
from esharp.elemental.builder import Binding, Builder, Unbound
from esharp.elemental.constructors import set_defaults
from esharp.elemental.dispatch import passed_procedure, resolved, with_dynamic_type
from esharp.elemental.faults import is_doubtful_element, is_read_only_in_branches
from esharp.elemental.host_values import by_gfortran, substituted
from esharp.elemental.packed_arguments import seen_as_copies
from esharp.elemental.references import element, section
from esharp.elemental.sequences import from_element, reshaped
from esharp.ir import make
from esharp.ir.entities import LOGICAL, Attribute, Category, Procedure, Scope, Shape, Symbol
from esharp.ir.existence import has_storage
from esharp.ir.expressions import Call, Designator, Expr, Intrinsic, ProcedureName
from esharp.ir.indices import at_least_zero, index, trip_count
from esharp.ir.intrinsics import Family
from esharp.ir.members import joined
from esharp.ir.queries import INDIRECT, family_of, is_constant, is_simple_type
from esharp.ir.strings import declared_length, fixed_length, is_string
from esharp.ir.walk import outputs_of, with_children
from esharp.reasons import Reason, Refusal

_SHARES_STORAGE = Attribute.ALIAS | Attribute.TARGET


def scalar_result(b: Builder, call: Call) -> Expr:
    if not b.in_kernel:
        return _with_host_arguments(b, call)
    result = inline(b, call)
    assert isinstance(result, Expr)
    return result


def array_result(b: Builder, call: Call) -> Array:
    if not b.in_kernel:
        return by_gfortran(b, call if b.in_loop else _with_host_arguments(b, call))
    result = inline(b, call)
    assert isinstance(result, Designator)
    return replace(whole_array(result), lowers=())


def _with_host_arguments(b: Builder, call: Call) -> Expr:
    def argument(actual: Expr) -> Expr:
        if not actual.rank and not isinstance(actual, Designator):
            return b.scalar(actual)
        if isinstance(actual, Call) and not actual.procedure.is_elemental:
            return _with_host_arguments(b, actual)
        return stored_value(b, actual) if is_worth_lowering(actual) else substituted(b, actual)

    return with_children(call, argument)


def is_worth_lowering(expr: Expr) -> bool:
    """Whether an array that is passed or printed has to be computed first."""
    return expr.rank > 0 and not isinstance(expr, Designator) and not is_constant(expr)


def is_piece(expr: Expr) -> bool:
    """Whether it is a reduction or an array that a site could compute ahead of its statement."""
    if isinstance(expr, Intrinsic) and family_of(expr) is Family.REDUCTION:
        return True
    if isinstance(expr, Intrinsic) and expr.name == "transfer":
        return False
    if isinstance(expr, Call) and not expr.procedure.is_elemental:
        return False
    return is_worth_lowering(expr) or (expr.rank > 0 and is_constant(expr))


def stored_value(b: Builder, expr: Expr) -> Designator:
    value = b.array(expr)
    stored = value.stored
    if isinstance(stored, Designator) and stored.root.has(Attribute.GENERATED):
        if len(stored.parts) == 1 and stored.root.shape is Shape.EXPLICIT:
            return stored
    stored = b.materialised(value).stored
    assert isinstance(stored, Designator)
    return stored


def elemental_reference(b: Builder, call: Call) -> Call:
    """The call without its absent arguments. Refuses one that must run in element order."""
    if not b.graph.may_be_in_a_loop(call.procedure):
        raise b.graph.impurity(call.procedure)
    pairs = list(zip(call.procedure.dummies, call.arguments, strict=True))
    for dummy, actual in pairs if call.rank and not b.callers else ():
        if actual and dummy.has(Attribute.OPTIONAL) and dummy.has(Attribute.VALUE):
            b.differs_from_gfortran(f"{dummy.name} is OPTIONAL and has VALUE")
    return replace(call, arguments=tuple(_if_present(b, *pair) for pair in pairs))


def _if_present(b: Builder, dummy: Symbol, actual: Expr | None) -> Expr | None:
    if not isinstance(actual, Designator) or not dummy.has(Attribute.OPTIONAL):
        return actual
    if b.names.get(actual.root, actual) is None:
        return None
    last, tests = actual.parts[-1], list[Expr]()
    if actual.root.has(Attribute.OPTIONAL) and actual.root not in b.names:
        tests.append(make.intrinsic("present", LOGICAL, make.variable(actual.root)))
    if last.symbol.has(INDIRECT) and last.subscripts is None and not dummy.has(INDIRECT):
        # Such an argument counts as absent while it has no storage.
        if b.in_loop:
            raise Refusal(Reason.POINTER, f"{last.symbol.name} may stand for an absent argument")
        tests.append(has_storage(actual))
    if not all(b.assumed.get(each, True) for each in tests):
        return None
    for each in tests:
        b.conditions[each] = b.presences[each] = None
    return actual


def inline_elemental(b: Builder, call: Call, exposed: Container[Symbol] = ()) -> Expr:
    """The arguments are lowered scalars. A subroutine gives its call back."""
    is_exposed = [each in exposed for each in call.procedure.dummies]
    call = resolved(b, call, is_lowered=True)
    _check_inlinable(b, call.procedure)
    given = zip(call.procedure.dummies, call.arguments, is_exposed, strict=True)
    actuals = [x and _scalar_binding(b, dummy, x, is_seen) for dummy, x, is_seen in given]
    return _expand(b, call.procedure, actuals) or call


def inline(b: Builder, call: Call) -> Designator | None:
    call = resolved(b, call)
    _check_inlinable(b, call.procedure)
    pairs = zip(call.procedure.dummies, call.arguments, strict=True)
    exposed = exposed_dummies(b, call)
    actuals = [
        _argument(b, dummy, _if_present(b, dummy, x), dummy in exposed) for dummy, x in pairs
    ]
    copied_back: list[tuple[Array, Array]] = []
    for dummy in list(seen_as_copies(b, call.procedure, actuals)):
        position = call.procedure.dummies.index(dummy)
        original = actuals[position]
        assert isinstance(original, Array)
        actuals[position] = copy = b.materialised(original, dummy.name)
        copied_back += [(original, copy)] if b.graph.stores_to(dummy) else []
    result = _expand(b, call.procedure, actuals)
    for original, copy in copied_back:
        b.copy(original, copy)
    return result


def exposed_dummies(b: Builder, call: Call) -> set[Symbol]:
    """Those given a variable that the call may store to, as `x` is in `call step(x, x)`."""
    is_pure = b.graph.is_pure(call.procedure)
    if call.procedure.result and is_pure:
        return set()
    if not is_pure:  # it may store to more than its arguments
        return set(call.procedure.dummies)
    outputs = [behind(b, each) for each in outputs_of(call)]
    pairs = zip(call.procedure.dummies, call.arguments, strict=True)
    places = ((dummy, behind(b, x)) for dummy, x in pairs if isinstance(x, Designator))
    return {dummy for dummy, place in places if any(may_meet(each, place) for each in outputs)}


def behind(b: Builder, variable: Designator) -> Designator:
    """What an argument of an enclosing call stands for. Its subscripts mean nothing."""
    bound = b.handles.get(variable.root) or b.names.get(variable.root)
    if isinstance(bound, Array) and bound.is_place:
        array = bound
        _, bound = b.capture(lambda: array.place([make.ONE] * array.rank))
    if not isinstance(bound, Designator):
        return variable
    return joined(bound, variable.root.type.derived, variable.parts[1:])


def _check_inlinable(b: Builder, procedure: Procedure) -> None:
    hazard = b.graph.effects(procedure).hazard
    if hazard and b.is_loop_site:
        hazard = b.graph.obstacle_to_inlining(procedure)
    if hazard:
        raise Refusal(hazard.reason, hazard.message, hazard.cause)
    if procedure in b.callers:
        raise Refusal(Reason.RECURSION, f"{procedure.name} is recursive", location_of(procedure))


def _argument(b: Builder, dummy: Symbol, actual: Expr | None, is_exposed: bool) -> Binding:
    if actual is None:
        return None
    if isinstance(actual, ProcedureName):
        return passed_procedure(b, actual)
    # Its owner's effects miss what a call through a dummy or a binding stores.
    if isinstance(actual, Designator) and actual.root.has(Attribute.SAVE):
        if b.graph.stores_to(dummy) and not _is_variable(behind(b, actual)):
            raise Refusal(Reason.IMPURE, f"the call may change {actual.root.name}, which is saved")
    if dummy.has(INDIRECT):
        # No statement that could change it is ever inlined.
        is_kept = dummy.is_intent_in or (b.is_loop_site and not dummy.is_intent_out)
        if not is_kept or not isinstance(actual, Designator) or actual.root in b.handles:
            raise Refusal(Reason.POINTER, f"the call may change what {dummy.name} refers to")
        if not actual.parts[-1].symbol.has(INDIRECT) or actual.parts[-1].subscripts:
            raise Refusal(Reason.POINTER, f"{dummy.name} is made to point at its argument")
        return element(b, actual, pinned=True)
    if dummy.rank and not actual.rank:
        return from_element(b, dummy, actual)
    if b.graph.stores_to(dummy) and b.is_counter(actual):
        raise Refusal(Reason.IMPURE, f"the call may change the counter that is its {dummy.name}")
    if not actual.rank:
        return _scalar_binding(b, dummy, b.scalar(actual), is_exposed)
    if not isinstance(actual, Designator):
        return whole_array(stored_value(b, actual))
    array = section(b, actual, pinned=True)
    return array if array.is_place else b.materialised(array)


def _pinned(b: Builder, value: Expr) -> Expr:
    if not isinstance(value, Designator):
        return value
    return with_children(value, lambda each: _pinned_subscript(b, each))


def _pinned_subscript(b: Builder, subscript: Expr) -> Expr:
    # Factor by factor, so that the subscript stays a polynomial in the loop's indices.
    def factor(each: Expr) -> Expr:
        return b.hold(each, "at", pinned=True)

    return index(subscript).with_factors(factor).expr()


def _scalar_binding(b: Builder, dummy: Symbol, actual: Expr, is_exposed: bool) -> Expr:
    value = _pinned(b, actual)
    if is_string(dummy):
        return _string_binding(b, dummy, value, is_exposed)
    if dummy.has(Attribute.VALUE):
        return b.variable(dummy.name, dummy.type, value)
    if not _is_variable(value) and b.graph.stores_to(dummy):
        return b.variable(dummy.name, dummy.type, value)
    # gfortran passes its address, and so reads it only where the procedure does.
    procedure = dummy.owner and dummy.owner.procedure
    if procedure and (procedure.result or b.is_loop_site) and is_doubtful_element(actual):
        if is_read_only_in_branches(dummy):
            return value
    is_input = dummy.is_intent_in and not is_exposed
    if is_simple_type(dummy.type) and (is_input or not isinstance(value, Designator)):
        if dummy.type.category is Category.INTEGER or dummy.type.category is Category.LOGICAL:
            return b.hold(value, dummy.name, pinned=True)
        return b.let(dummy.name, value)
    return value


def _string_binding(b: Builder, dummy: Symbol, value: Expr, is_exposed: bool) -> Expr:
    """A whole variable of the dummy's length, since the body may take substrings of it."""
    given = fixed_length(value)
    length = declared_length(dummy) if dummy.length else given
    fits = dummy.length is None or (given is not None and length == given)
    is_shared = _is_variable(value) and not dummy.has(Attribute.VALUE)
    if is_shared and fits and isinstance(value, Designator) and not value.substring:
        return value
    may_change = is_shared and (is_exposed or b.graph.stores_to(dummy))
    if may_change or given is None or length is None or given < length:
        raise Refusal(Reason.CHARACTER, f"{dummy.name} stands for a part of a string")
    return b.declare(make.generated(dummy.name, dummy.type, length=make.integer(length)), value)


def _is_variable(value: Expr) -> bool:
    return isinstance(value, Designator) and not value.root.has(Attribute.PARAMETER)


def _expand(b: Builder, procedure: Procedure, actuals: Sequence[Binding]) -> Designator | None:
    scope = procedure.scope
    assert scope is not None
    given = dict(zip(procedure.dummies, actuals, strict=True))
    evaluated, b.evaluated = b.evaluated, {}
    b.callers.append(procedure)
    try:
        with b.binding(given):
            # Bounds may refer to other arguments, which the source declares earlier.
            for dummy in sorted(procedure.dummies, key=_has_variable_bounds):
                _receive(b, dummy)
            symbol = procedure.result
            if (
                symbol
                and b.is_loop_site
                and symbol.has(Attribute.ALLOCATABLE)
                and is_handle(symbol)
            ):
                declare_locals(b, scope)
                b.run(scope)
                return _allocated_result(b, symbol)
            result = local(b, symbol, procedure.name) if symbol else None
            declare_locals(b, scope, symbol)
            b.run(scope)
            return result
    except Refusal as refusal:
        refusal.cause = refusal.cause or location_of(procedure)
        raise
    finally:
        b.callers.pop()
        b.evaluated = evaluated


def _allocated_result(b: Builder, result: Symbol) -> Designator:
    storage = b.handles.get(result)
    whole = storage.stored if isinstance(storage, Array) else storage
    if not isinstance(whole, Designator):
        raise Refusal(Reason.ALLOCATABLE, f"the size of {result.name} depends on a branch")
    return whole


def _has_variable_bounds(dummy: Symbol) -> bool:
    bounds = (each for d in dummy.dimensions for each in (d.lower, d.upper) if each)
    return not all(map(is_constant, bounds))


def _receive(b: Builder, dummy: Symbol) -> None:
    actual = b.names[dummy]
    if actual is None or dummy.has(INDIRECT) or isinstance(actual, ProcedureName):
        return
    _check_variable(dummy)
    if isinstance(actual, Array):
        actual = _as_declared(b, dummy, actual)
        b.names = {**b.names, dummy: actual}
    if dummy.is_intent_out:
        assert isinstance(actual, Designator | Array)
        if dummy.has(Attribute.POLYMORPHIC):
            actual = with_dynamic_type(b, actual)
        set_defaults(b, actual)


def _as_declared(b: Builder, dummy: Symbol, actual: Array) -> Array:
    lowers = tuple(_bound(b, each.lower) for each in dummy.dimensions)
    if dummy.shape is Shape.ASSUMED_SHAPE:
        return replace(actual, lowers=lowers, stored=None)
    extents = [
        trip_count(lower, _bound(b, each.upper), 1) if each.upper else actual.extents[-1]
        for lower, each in zip(lowers, dummy.dimensions, strict=True)
    ]
    return replace(reshaped(b, actual, extents), lowers=lowers)


def _bound(b: Builder, expr: Expr | None) -> Expr:
    return index(b.hold(b.scalar(expr), "bound", pinned=True)).expr() if expr else make.ONE


def declare_locals(b: Builder, scope: Scope, result: Symbol | None = None) -> None:
    for symbol in own_variables(scope):
        if symbol.has(Attribute.COMMON):
            if ours := b.outlook.counterpart(symbol):
                b.names = {**b.names, symbol: b.names.get(ours, make.variable(ours))}
        elif b.is_loop_site and b.in_kernel and is_handle(symbol) and symbol is not result:
            is_pointer = symbol.has(Attribute.POINTER)
            b.handles[symbol] = Unbound.UNKNOWN if is_pointer else Unbound.NO_STORAGE
        elif not symbol.has(Attribute.DUMMY) and symbol is not result:
            local(b, symbol, symbol.name)


def is_handle(symbol: Symbol) -> bool:
    """Whether `handles.py` can follow it."""
    is_plain = not symbol.has(Attribute.DUMMY | Attribute.SAVE | Attribute.POLYMORPHIC)
    is_typed = is_simple_type(symbol.type) or symbol.type.derived is not None
    return symbol.has(INDIRECT) and is_plain and is_typed


def local(b: Builder, symbol: Symbol, name: str) -> Designator:
    """Gives a variable of the user's new storage, for the rest of the present binding."""
    _check_variable(symbol)
    if symbol.has(INDIRECT):
        reason = Reason.POINTER if symbol.has(Attribute.POINTER) else Reason.ALLOCATABLE
        raise Refusal(reason, f"it has the local {reason.value} {symbol.name}")
    # Of what a pure procedure saves, each variable is either scratch or never stored to.
    is_saved = symbol.has(Attribute.SAVE) and not (b.callers and is_scratch(symbol))
    if is_saved and b.callers and symbol.initial and not symbol.has(_SHARES_STORAGE):
        constant = make.variable(replace(symbol, attributes=Attribute.PARAMETER, owner=None))
        b.names = {**b.names, symbol: constant}
        return constant
    if is_saved or symbol.has(Attribute.ALIAS):
        raise Refusal(Reason.UNSUPPORTED, f"{symbol.name} is saved, or shares its storage")
    bounds = [(_bound(b, each.lower), _bound(b, each.upper)) for each in symbol.dimensions]
    # The upper bound of a generated array that counts from 1 is taken for its extent.
    bounds = [(low, at_least_zero(high) if low == make.ONE else high) for low, high in bounds]
    known = declared_length(symbol) if is_string(symbol) else None
    length = None if known is None else make.integer(known)
    place = b.declare(make.generated(name, symbol.type, bounds, length))
    b.names = {**b.names, symbol: place}
    if symbol.has(Attribute.PRESET) and symbol.initial:
        _fill(b, place, b.scalar(symbol.initial))
    set_defaults(b, whole_array(place) if place.rank else place)
    return place


def _fill(b: Builder, place: Designator, value: Expr) -> None:
    if place.rank:
        array = whole_array(place)
        b.emit_space(b.space(array.extents, lambda at: b.store(array.place(at), value)))
    else:
        b.store(place, value)


def _check_variable(symbol: Symbol) -> None:
    if symbol.has(Attribute.PRESET) and symbol.initial is None:
        raise Refusal(Reason.FLAG, f"{symbol.name} may be read while it has its value from -finit")
    if is_string(symbol) and (symbol.rank or symbol.has(Attribute.PRESET)):
        raise Refusal(
            Reason.CHARACTER, f"{symbol.name} is an array of strings, or is set by -finit"
        )
    if symbol.type.category is Category.UNKNOWN:
        raise Refusal(Reason.UNSUPPORTED, f"{symbol.name} is a procedure that it cannot name")
