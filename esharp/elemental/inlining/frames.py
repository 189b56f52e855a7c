"""The variables of one inlined call, and the expressions that read them.

The rest of lowering knows nothing of objects that do not exist. So before it sees an expression,
each variable or component of the call is replaced by a *stand-in*: a new name, which the builder
binds to the value that it has at this statement.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from esharp.elemental.arrays import Array
from esharp.elemental.builder import Builder
from esharp.elemental.calls import stored_value
from esharp.elemental.dispatch import by_dynamic_type
from esharp.elemental.host_values import substituted
from esharp.elemental.inlining.eligibility import (
    holds_arrays,
    is_dense,
    is_inlinable,
    is_object_operation,
    why_type_stays,
)
from esharp.elemental.inlining.lazy_arrays import (
    Box,
    as_operand,
    elements_of,
    require_set,
    whole_box,
)
from esharp.elemental.inlining.results import stored_object
from esharp.elemental.inlining.variables import (
    Kept,
    Missing,
    Structure,
    Value,
    cannot,
    opened,
    parents_between,
    type_of,
    with_component,
)
from esharp.elemental.references import element
from esharp.ir import make
from esharp.ir.constants import constant_shape
from esharp.ir.entities import Attribute, Category, DerivedType, Dimension, Procedure, Shape, Symbol
from esharp.ir.expressions import (
    ArrayConstructor,
    Binary,
    Call,
    Designator,
    Expr,
    Intrinsic,
    Part,
    StructureConstructor,
    Triplet,
    Unary,
)
from esharp.ir.indices import index
from esharp.ir.intrinsics import Family
from esharp.ir.queries import (
    INDIRECT,
    family_of,
    implied_dos,
    is_inquiry,
    is_polymorphic,
    is_whole_array,
    subject_of,
)
from esharp.ir.walk import children, symbols_in, with_children
from esharp.reasons import Reason, Refusal

_EDGE = 1 / 64  # about the share of an array that one row is
_EXISTENCE = ("present", "allocated", "associated")
_NOT_PLAIN = Attribute.WHOLE_ONLY | Attribute.POLYMORPHIC


class Frame(ABC):
    """That of the site itself has no variables, so each name there is a real variable."""

    def __init__(self, b: Builder) -> None:
        self.b = b
        self.values: dict[Symbol, Value] = {}
        self.inputs: set[Symbol] = set()  # the dummies that may not change
        self.aliases: dict[Symbol, Designator] = {}  # associate names for whole variables

    @abstractmethod
    def result_of(self, call: Call) -> Value:
        """Inlines a function."""

    @abstractmethod
    def constructed(self, expr: StructureConstructor) -> Value: ...

    def scalar(self, expr: Expr) -> Expr:
        return self.b.scalar(self._rewritten(expr))

    def integer(self, expr: Expr) -> Expr:
        return index(self.b.hold(self.scalar(expr), "bound")).expr()

    def condition(self, expr: Expr) -> Expr:
        """As one expression, which the host can evaluate ahead of the site's steps."""
        b = self.b

        def written(each: Expr) -> Expr:
            subject = subject_of(each)
            if subject and not self._is_real(subject):
                if not each.rank:
                    return b.scalar(each)
                bounds = b.array(each)
                items = (bounds.at([make.integer(n + 1)]) for n in range(subject.rank))
                return ArrayConstructor(each.type, 1, tuple(items))
            if each.rank and constant_shape(each) is None:
                raise cannot("a function that it calls has an IF that tests a whole array")
            if subject or isinstance(each, Designator):
                return substituted(b, each)
            return with_children(each, written)

        return written(self._rewritten(expr))

    def value(self, expr: Expr) -> Value:
        """Of an argument or of a right side. An array has lower bounds if it is a whole one."""
        b = self.b
        if isinstance(expr, Unary) and expr.type.derived and not expr.rank:
            return self.value(expr.operand)
        if isinstance(expr, Call) and _is_inlined(call := self.resolved(expr)):
            return self.result_of(call)
        if isinstance(expr, StructureConstructor):
            return self.constructed(expr)
        if isinstance(expr, Designator) and (whole := self.whole(expr)) is not None:
            return whole
        expr = self._rewritten(expr)
        is_text = expr.type.category is Category.CHARACTER
        if isinstance(expr, Designator) and self._may_be_kept(expr):
            place = element(b, expr, pinned=True)
            assert isinstance(place, Designator)
            return Kept(replace(place, span=None))
        if expr.rank:
            return b.array(expr)
        if is_polymorphic(expr):
            raise Refusal(Reason.OBJECT_ORIENTED, "it computes a polymorphic value")
        if is_object_operation(expr):
            raise Refusal(Reason.OBJECT_ORIENTED, "it cannot tell which operator it calls")
        if why := why_type_stays(expr.type):
            raise Refusal(Reason.OBJECT_ORIENTED, why)
        scalar = b.scalar(expr)
        return Kept(b.let("result", scalar)) if is_text or expr.type.derived else scalar

    def resolved(self, call: Call) -> Call:
        """With the procedure that a binding leads to. The host may have to test for that."""
        way, holder = call.procedure.indirection, call.object
        if way is None or way.variable or not isinstance(holder, Designator) or holder.rank:
            return call

        def target(derived: DerivedType) -> Procedure:
            return derived.bindings[way.binding].procedure or call.procedure

        value = self.value(holder)
        if isinstance(value, Kept) and is_polymorphic(value.place):
            if not is_inlinable(call.procedure):
                return call
            return replace(call, procedure=by_dynamic_type(self.b, value.place, target))
        derived = None if isinstance(value, Missing) else type_of(value).derived
        return replace(call, procedure=target(derived)) if derived else call

    def _may_be_kept(self, place: Designator) -> bool:
        last = place.parts[-1].symbol
        if place.rank:
            is_plain = not last.has(_NOT_PLAIN) and last.shape is not Shape.ASSUMED_SIZE
            is_real = len(place.parts) > 1 or self._is_real(place)
            return is_whole_array(place) and is_plain and is_real
        is_text = place.type.category is Category.CHARACTER
        return place.type.derived is not None or (is_text and not place.substring)

    def _is_real(self, place: Designator) -> bool:
        return place.root not in self.b.names

    def unaliased(self, place: Designator) -> Designator:
        if (selector := self.aliases.get(place.root)) is None:
            return place
        *outer, last = selector.parts
        last = replace(last, subscripts=place.parts[0].subscripts)
        return replace(place, parts=(*outer, last, *place.parts[1:]))

    def path_of(self, place: Designator) -> list[Symbol]:
        """The components after its root. That may hold an extension of its declared type."""
        value, inner = self.values[place.root], [each.symbol for each in place.parts[1:]]
        if not inner or isinstance(value, Missing):
            return inner
        return [*parents_between(type_of(value), place.root.type), *inner]

    def whole(self, place: Designator) -> Value | None:
        """The value of a variable or component of ours that is named with no subscripts."""
        place = self.unaliased(place)
        if place.root not in self.values or children(place) or place.substring:
            return None
        if any(x.subscripts for x in place.parts) or any(x.symbol.rank for x in place.parts[:-1]):
            return None
        value = self.values[place.root]
        for each in self.path_of(place):
            value = opened(value).components[each]
        return value

    def set(self, place: Designator, value: Value) -> None:
        """`place` is a whole variable or component."""
        place = self.unaliased(place)
        root = place.root
        if root in self.inputs or self.whole(place) is None:
            raise cannot(f"a function that it calls changes {root.name}")
        self.values[root] = with_component(self.values[root], self.path_of(place), value)

    def _rewritten(self, expr: Expr, reads: int = 1, *, is_certain: bool = True) -> Expr:
        """With stand-ins. Each array is read `reads` times, and `is_certain`ly evaluated."""
        if is_certain and isinstance(expr, Call) and _is_inlined(call := self.resolved(expr)):
            unknown = (Dimension(None, None),) * expr.rank
            result = Symbol(call.procedure.name, expr.type, unknown, Shape.DEFERRED)
            return self._standing_for(self.result_of(call), expr, [Part(result)], reads)
        if answer := self._existence(expr):
            return answer
        is_certain &= not _may_skip_operands(expr)
        if isinstance(expr, Intrinsic) and family_of(expr) is Family.REDUCTION:
            reads *= 2  # its loop runs now, and cannot share a temporary that comes later
        subject = children(expr)[0] if is_inquiry(expr) else None

        def operand(each: Expr) -> Expr:
            times = 0 if each is subject else reads or isinstance(expr, Designator)
            new = self._rewritten(each, int(times), is_certain=is_certain)
            return self._passed(expr, each, new) if isinstance(expr, Call) else new

        if isinstance(expr, Call) and not self.b.graph.is_pure(expr.procedure):
            raise self.b.graph.impurity(expr.procedure)
        new = with_children(expr, operand)
        if not isinstance(new, Designator):
            return new
        new = self.unaliased(new)
        return self._reference(new, reads) if new.root in self.values else new

    def _passed(self, call: Call, written: Expr, actual: Expr) -> Expr:
        """An argument of a procedure that is really called."""
        name = call.procedure.name
        if actual.type != written.type:
            raise cannot(f"{name} is given an extension of the type that it is written for")
        if call.procedure.is_elemental or not isinstance(actual, Designator) or not actual.rank:
            return actual
        if self._is_real(actual):
            return actual
        if any(each.has(INDIRECT) for each in call.procedure.dummies):
            raise cannot(f"{name} may ask for the bounds of its argument")
        array = self.b.names[actual.root]
        assert isinstance(array, Array)
        if is_whole_array(actual) and len(actual.parts) == 1:
            origin = elements_of(array).array
            if isinstance(origin.stored, Designator) and origin.extents == array.extents:
                return origin.stored
        if array.is_place:
            raise cannot(f"a section would have to be copied for {name}")
        return stored_value(self.b, actual)

    def _existence(self, expr: Expr) -> Expr | None:
        """The answer to PRESENT or ALLOCATED, if it is known now."""
        if not isinstance(expr, Intrinsic) or expr.name not in _EXISTENCE:
            return None
        subject, *others = children(expr)
        value = self.whole(subject) if isinstance(subject, Designator) else None
        if value is None or others or value is Missing.UNSET:
            return None
        if expr.name == "present":
            return make.number(value is not Missing.ABSENT, expr.type)
        if isinstance(value, Kept) and value.place.parts[-1].symbol.has(INDIRECT):
            return None
        return make.number(not isinstance(value, Missing), expr.type)

    def _reference(self, place: Designator, reads: int) -> Expr:
        value = self.values[place.root]
        parts = list(place.parts)
        if len(parts) > 1 and not place.root.rank and not isinstance(value, Missing):
            parts[1:1] = map(Part, parents_between(type_of(value), place.root.type))
        while isinstance(value, Structure) and len(parts) > 1:
            del parts[0]
            value = value.components[parts[0].symbol]
        return self._standing_for(value, place, parts, reads)

    def _standing_for(self, value: Value, expr: Expr, parts: Sequence[Part], reads: int) -> Expr:
        """`expr` names `parts`, the first of which has this value."""
        b, (first, *rest) = self.b, parts
        substring = expr.substring if isinstance(expr, Designator) else None
        if isinstance(value, Missing):
            raise cannot(f"{first.symbol.name} {value.value} where it is used")
        if isinstance(value, Structure):
            value = Kept(stored_object(b, value))
        if isinstance(value, Kept):
            *outer, last = value.place.parts
            last = replace(last, subscripts=first.subscripts or last.subscripts)
            of = expr.type if rest else value.place.type
            return Designator(of, expr.rank, (*outer, last, *rest), substring)
        stand_in = replace(first.symbol, attributes=Attribute.NONE, selector=None)
        is_edge = any(isinstance(each, Expr) and not each.rank for each in first.subscripts or ())
        if isinstance(value, Array):
            if reads and elements_of(value).filled is not None:
                require_set(b, value, self._box_read(value, first.subscripts), first.symbol.name)
            value = as_operand(b, value, reads * _EDGE if is_edge else reads)
        b.names = {**b.names, stand_in: value}
        named = (Part(stand_in, first.subscripts), *rest)
        return Designator(expr.type, expr.rank, named, substring)

    def _box_read(self, array: Array, subscripts: Sequence[Expr | Triplet] | None) -> Box:
        """The subscripts have their stand-ins already."""
        if not subscripts or not all(map(is_dense, subscripts)):
            return whole_box(array)
        ends = [x for each in subscripts for x in _ends(each) if x]
        counters = (x for x in symbols_in(*ends) if x.owner is None and x not in self.b.names)
        return whole_box(array) if any(counters) else self.box(array, subscripts)

    def box(self, array: Array, subscripts: Sequence[Expr | Triplet]) -> Box:
        """The positions that subscripts with a stride of 1 choose."""
        box = []
        for each, lower, count in zip(subscripts, array.lowers, array.extents, strict=True):
            first, last = (x and (index(self.integer(x)) - lower + 1).expr() for x in _ends(each))
            box.append((first or make.ONE, last or count))
        return tuple(box)


def _ends(subscript: Expr | Triplet) -> tuple[Expr | None, Expr | None]:
    if isinstance(subscript, Triplet):
        return subscript.lower, subscript.upper
    return subscript, subscript


def _is_inlined(expr: Call) -> bool:
    """Other calls cost less than their inlining would, or are inlined in the loop."""
    if expr.procedure.indirection or (expr.rank and expr.procedure.is_elemental):
        return False
    has_arrays = expr.rank or any(holds_arrays(each.type) for each in (expr, *children(expr)))
    return bool(has_arrays) and is_inlinable(expr.procedure)


def _may_skip_operands(expr: Expr) -> bool:
    if isinstance(expr, ArrayConstructor):
        return any(implied_dos(expr.items))
    if isinstance(expr, Binary):
        return not expr.rank and expr.operator in (".and.", ".or.")
    return isinstance(expr, Intrinsic) and expr.name == "merge" and not expr.rank
