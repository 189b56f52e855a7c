"""Legalises a loop: decides from its steps whether it can be a kernel.

Each function here returns if the loop passes, and otherwise raises a `Refusal` with the reason that
`esharp explain` shows. For `names(i) = trim(names(i))`, that is `character`, "trim works on
strings". What passes can be printed: no emitter refuses.
"""

from __future__ import annotations

from collections.abc import Iterable

from esharp.analysis.uniformity import Uniformity
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Category, Type
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Literal, Unary
from esharp.ir.intrinsics import IN_DEGREES, LIBM, SIGNATURES, Family
from esharp.ir.layouts import element_count, layout_of, why_no_layout
from esharp.ir.loops import (
    Accumulate,
    Body,
    Declare,
    Leave,
    Let,
    Loop,
    Region,
    Repeat,
    Store,
    When,
)
from esharp.ir.queries import INDIRECT, is_floating, is_inquiry, is_object, reached_components
from esharp.ir.strings import is_string
from esharp.ir.walk import all_steps, children, defined_by
from esharp.partition.evaluation import LIMITS, Evaluation, asks_existence, inquired, is_known
from esharp.partition.string_limits import check_own_string, check_strings
from esharp.reasons import Reason, Refusal

_KERNEL_STEPS = (Let, Declare, Store, Accumulate, Leave, When, Loop, Repeat, Region)
_KERNEL_INTRINSICS = {"narrow", "wrap", "quotient", "remainder", "nan", "transfer"}
_KERNEL_INTRINSICS |= {name for name, each in SIGNATURES.items() if each.family is Family.ELEMENTAL}
# What gfortran gives for these depends on its version or on the C library's, so it computes them.
_KERNEL_INTRINSICS -= {"acospi", "asinpi", "atanpi", "atan2pi", "cospi", "sinpi", "tanpi"}
_KERNEL_INTRINSICS -= {"out_of_range", "ieee_max_num_mag", "ieee_min_num_mag"}
_ONLY_ON_THE_CPU = ("sind", "cosd", "tand", "cotand", "bessel_jn", "bessel_yn")
_MOST_LOCAL_BYTES = 64 << 20
MOST_EXACT_POWER = 4  # beyond this, gcc groups the products of a power in a way of its own


def check_kernel(evaluation: Evaluation) -> None:
    """What both the SIMD tier and the GPU ask of a loop."""
    for step in evaluation.steps:
        if not isinstance(step, _KERNEL_STEPS):
            raise Refusal(Reason.UNSUPPORTED, "it has a statement with no vector code")
        if isinstance(step, Accumulate):
            _check_value_type(step.symbol.type)
        for expr in evaluation.of_step(step):
            _check_value_type(expr.type)
            if not is_known(expr) and not evaluation.is_host_value(expr):
                check_strings(expr, evaluation)
                _check_operation(expr)
                _check_memory(expr, evaluation)
        for variable in defined_by(step):
            _check_value_type(variable.type)
            if is_string(variable):
                check_own_string(variable, is_declared=isinstance(step, Declare))


def _check_value_type(of: Type) -> None:
    if of.category in (Category.DERIVED, Category.UNKNOWN):
        raise Refusal(Reason.UNSUPPORTED, "it takes a whole structure as one value")
    if of.kind > 8:
        message = f"the hardware has no vectors of {of.category.value}({of.kind})"
        raise Refusal(Reason.WIDE_KIND, message)


def _check_operation(expr: Expr) -> None:
    if isinstance(expr, Designator | Unary | Binary):
        return
    if not isinstance(expr, Intrinsic):
        raise Refusal(Reason.UNSUPPORTED, "it has an expression with no vector code")
    if expr.name in LIMITS or inquired(expr):
        return
    types = [] if is_inquiry(expr) else [each.type for each in children(expr)]
    if expr.name == "transfer" or expr.name not in _KERNEL_INTRINSICS:
        for each in types:  # a structure is the better reason
            _check_value_type(each)
    if expr.name not in _KERNEL_INTRINSICS:
        raise Refusal(Reason.UNSUPPORTED, f"{expr.name} has no vector code")
    if expr.name == "transfer":
        are_numbers = {types[0].category, expr.type.category} <= {Category.INTEGER, Category.REAL}
        if not are_numbers or types[0].kind != expr.type.kind:
            raise Refusal(Reason.UNSUPPORTED, "its transfer is not between numbers of one size")
    if expr.name in ("bge", "bgt", "ble", "blt") and types[0] != types[1]:
        raise Refusal(Reason.UNSUPPORTED, "it compares the bits of integers of two kinds")


def _check_memory(expr: Expr, evaluation: Evaluation) -> None:
    """Whether a kernel can find what an expression reads, and knows how that is laid out."""
    place = evaluation.place_read(expr) or inquired(expr)
    if place is None or evaluation.is_local(place.root):
        return
    # The bounds of a module array come from its view, so its type does not matter to them.
    if evaluation.place_read(expr) or asks_existence(expr):
        passed, *components = (x.symbol for x in place.parts[evaluation.host_parts(place) - 1 :])
        if is_object(passed) and not evaluation.host_can_name(place.root):
            message = f"a procedure that it calls reads the object {passed.name}, which is hidden"
            raise Refusal(Reason.INACCESSIBLE, message)
        if is_object(passed) and place.root.has(Attribute.PARAMETER):
            message = f"the constant object {place.root.name} has no address to give a kernel"
            raise Refusal(Reason.OBJECT_ORIENTED, message)
        for each in (passed, *(x for x in components if x.has(INDIRECT | Attribute.VIEW))):
            _check_stored_type(each.type)
        for each in components:
            if each.rank and each.has(Attribute.POLYMORPHIC):
                message = f"the size of an element of {each.name} may differ between elements"
                raise Refusal(Reason.OBJECT_ORIENTED, message)
            if each.has(Attribute.DEFERRED_LENGTH):
                raise Refusal(Reason.CHARACTER, f"the component {each.name} has no fixed length")
    root = place.root
    is_in_module = root.owner is not None and root.owner.is_module
    if not is_in_module and not evaluation.host_can_name(root):
        message = f"a procedure that it calls reads {root.name}, which the site cannot name"
        raise Refusal(Reason.INACCESSIBLE, message)


def _check_stored_type(of: Type) -> None:
    if of.derived is None:
        _check_value_type(of)
    if why := why_no_layout(of.derived):
        raise Refusal(Reason.UNSUPPORTED, why)


def check_copyable(storage: Iterable[Designator], reason: Reason, whither: str) -> None:
    """The runtime copies only structures whose declarations tell all of their bytes."""
    for passed in (each.parts[-1].symbol for each in storage):
        held = reached_components(passed.type.derived)
        types = [x.type.derived for x in (passed, *held) if x.type.derived]
        is_open = any(each.has(Attribute.POLYMORPHIC | Attribute.DEFERRED_LENGTH) for each in held)
        is_open |= passed.has(Attribute.POLYMORPHIC)
        if is_open or not all(each.components for each in types):
            raise Refusal(reason, f"esharp copies no object like {passed.name} to {whither}")


def check_local_arrays(body: Body, uniformity: Uniformity, lanes: int) -> None:
    """On the SIMD tier, all lanes share one array, which holds vectors if their values differ."""
    for array in (s.symbol for s in all_steps(body) if isinstance(s, Declare) and s.symbol.rank):
        count = element_count(array)
        if uniformity.varies(*count.factors()):
            raise Refusal(Reason.UNSUPPORTED, f"the size of {array.name} differs between elements")
        size = layout_of(array.type).size * (lanes if array in uniformity.varying else 1)
        if size * (count.constant or 0) > _MOST_LOCAL_BYTES:
            raise Refusal(Reason.TOO_LARGE, f"{array.name} is too large to copy for each lane")


def check_gpu_operations(evaluation: Evaluation) -> None:
    """What a GPU's kernel asks of a loop, beyond `check_kernel`."""
    for expr in (each for step in evaluation.steps for each in evaluation.of_step(step)):
        if is_string(expr):
            raise Refusal(Reason.CHARACTER, "a GPU's kernels do not work on strings")
        if isinstance(expr, Intrinsic) and expr.name in _ONLY_ON_THE_CPU:
            if evaluation.operands(expr):
                raise Refusal(Reason.UNSUPPORTED, f"{expr.name} has no code for a GPU")


def check_gpu_rounding(evaluation: Evaluation) -> None:
    """Under --fp strict, a GPU may compute only what has the same bits everywhere."""
    for step in evaluation.steps:
        for expr in reversed(list(evaluation.of_step(step))):  # the innermost call is named
            if evaluation.operands(expr) and (what := _inexact_function(expr)):
                message = f"a GPU's {what} does not give the bits that --fp strict asks for"
                raise Refusal(Reason.GPU_ROUNDING, message)


def _inexact_function(expr: Expr) -> str | None:
    if isinstance(expr, Intrinsic):
        if expr.name in (*IN_DEGREES, "cotan"):
            return expr.name
        if any(each.type.category is Category.COMPLEX for each in children(expr)):
            return {"abs": "hypot", "sqrt": "sqrt"}.get(expr.name) or LIBM.get(expr.name)
        return expr.name if expr.name == "erfc_scaled" else LIBM.get(expr.name)
    if not isinstance(expr, Binary) or expr.operator != "**":
        return None
    if is_floating(expr.right.type):
        return None if is_real_square(expr) else "pow"
    known = integer_value(expr.right) or 0
    is_short = expr.type.category is Category.REAL and expr.right.type.kind <= 4
    return f"power to {known}" if is_short and abs(known) > MOST_EXACT_POWER else None


def is_real_square(power: Binary) -> bool:
    """`x ** 2.0`, which gfortran computes as `x * x`."""
    is_two = isinstance(power.right, Literal) and float(power.right.value) == 2
    return is_two and power.type.category is Category.REAL
