"""Runs the statements of inlined procedures while compiling.

Scalars are worked out by steps of the host's, and arrays become formulas. Nothing of the user's is
stored until all the calls are done, so every formula reads what the site started with. A subroutine
is given the values of its arguments, and those that it changes are handed back as it returns.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from esharp.analysis.effects import location_of
from esharp.analysis.overlap import may_meet
from esharp.elemental.arrays import Array
from esharp.elemental.builder import Builder
from esharp.elemental.inlining.assumptions import assume
from esharp.elemental.inlining.declarations import Declarations
from esharp.elemental.inlining.eligibility import (
    ends_the_program,
    obstacle,
)
from esharp.elemental.inlining.lazy_arrays import patched, require_set, unset, whole_box
from esharp.elemental.inlining.variables import (
    Kept,
    Missing,
    Value,
    as_array,
    assigned,
    cannot,
    held,
    parents_between,
    type_of,
    with_component,
)
from esharp.ir import make
from esharp.ir.constants import known_truth
from esharp.ir.entities import Attribute, Procedure, Symbol
from esharp.ir.existence import has_storage
from esharp.ir.expressions import Call, Designator, Expr, Intrinsic, Triplet
from esharp.ir.indices import same, trip_count
from esharp.ir.queries import INDIRECT, is_simple_type
from esharp.ir.statements import (
    Allocate,
    Assignment,
    Branch,
    CallStatement,
    Construct,
    Deallocate,
    If,
    Inert,
    IntrinsicCall,
    PointerAssignment,
    Statement,
)
from esharp.ir.walk import with_children
from esharp.reasons import Refusal


class Interpreter(Declarations):
    def __init__(self, b: Builder, callers: tuple[Procedure, ...] = ()) -> None:
        super().__init__(b)
        self._callers = callers

    def result_of(self, call: Call) -> Value:
        result = call.procedure.result
        assert result is not None
        value = self.run_call(call.procedure, self._arguments(call))[1][result]
        if isinstance(value, Missing):
            raise cannot(f"the result of {call.procedure.name} {value.value}")
        if not result.rank:
            return value
        array = as_array(self.b, value, result.name)
        if not result.has(Attribute.ALLOCATABLE):
            require_set(self.b, array, whole_box(array), result.name)
        return replace(array, lowers=(make.ONE,) * array.rank)

    def _arguments(self, call: Call) -> list[Value]:
        return [Missing.ABSENT if each is None else self.value(each) for each in call.arguments]

    def run_call(
        self, procedure: Procedure, arguments: Sequence[Value]
    ) -> tuple[dict[Symbol, Value], dict[Symbol, Value]]:
        """The values of the procedure's variables as it is entered, and as it returns."""
        if procedure.scope is None or obstacle(procedure):
            raise cannot(f"{procedure.name} {obstacle(procedure) or 'has no known target'}")
        if procedure.result and any(x.has(Attribute.INTENT_OUT) for x in procedure.dummies):
            raise cannot(f"{procedure.name} may change an argument")
        if procedure in self._callers:
            raise cannot(f"{procedure.name} is recursive")
        self.b.inlined[procedure] = None
        callee = Interpreter(self.b, (*self._callers, procedure))
        try:
            given = dict(zip(procedure.dummies, arguments, strict=True))
            callee.declare([*given, *filter(None, [procedure.result])], procedure.scope, given)
            entered = dict(callee.values)
            callee.inputs = {x for x in given if _is_input(x, procedure)}
            for dummy in (x for x in given if x.is_intent_out):
                callee.reset(dummy)
            callee._run(procedure.scope.body)
        except Refusal as refusal:
            refusal.cause = refusal.cause or location_of(procedure)
            raise
        return entered, callee.values

    def _call(self, written: Call) -> None:
        call = self.resolved(written)
        arguments = self._arguments(call)
        entered, left = self.run_call(call.procedure, arguments)
        places = [self.unaliased(x) if isinstance(x, Designator) else None for x in call.arguments]
        for dummy, place, old in zip(call.procedure.dummies, places, arguments, strict=True):
            if left[dummy] is entered[dummy] or dummy.has(Attribute.VALUE):
                continue
            if not place or sum(bool(each and may_meet(place, each)) for each in places) > 1:
                raise cannot(f"{call.procedure.name} changes {dummy.name}, and may see that twice")
            last = place.parts[-1].symbol
            if last.has(Attribute.POINTER) or (last.has(INDIRECT) and not last.rank):
                raise cannot(f"{call.procedure.name} changes what {last.name} refers to")
            self.set(place, handed_back(self.b, dummy, old, left[dummy]))

    def _run(self, body: Sequence[Statement]) -> None:
        for statement in body:
            match statement:
                case Assignment(defined=Call() as call) | CallStatement(call=Call() as call):
                    self._call(call)
                case Assignment(target=Designator() as target):
                    self._assign(target, statement.value)
                case Allocate():
                    self._allocate(statement)
                case Deallocate():
                    for each in statement.handles:
                        self._deallocate(each, is_nullify=statement.keyword == "nullify")
                case PointerAssignment(handles=(pointer,)):
                    self.set(pointer, self.pointing_at(statement.target))
                case IntrinsicCall(name="move_alloc", handles=(source, target)):
                    self._move(source, target)
                case If():
                    self._if(statement)
                case Construct():
                    self._construct(statement)
                case _ if not isinstance(statement, Inert):
                    raise cannot("a statement of a function that it calls must run as written")

    def _assign(self, target: Designator, expr: Expr) -> None:
        b, last = self.b, target.parts[-1]
        whole = make.whole(target.parts)
        symbol, old = self.unaliased(whole).parts[-1].symbol, self.whole(whole)
        if old is None:
            raise cannot(f"a function that it calls changes {target.root.name}")
        new = self.right_side(expr)
        if last.subscripts is None:
            reallocates = last.symbol.has(Attribute.ALLOCATABLE)
            self.set(whole, assigned(b, symbol, old, new, reallocates=reallocates))
            return
        if not is_simple_type(symbol.type) or symbol.has(Attribute.POINTER):
            raise cannot(f"a function that it calls stores to a part of {symbol.name}")
        array = as_array(b, old, symbol.name)
        box = self.box(array, last.subscripts)
        axes = [axis for axis, each in enumerate(last.subscripts) if isinstance(each, Triplet)]
        if expr.rank:
            source = as_array(b, new, symbol.name)
            b.note_conforming([trip_count(*box[axis], 1) for axis in axes], source.extents)
        else:
            scalar = assigned(
                b, make.generated(symbol.name, symbol.type), old, new, reallocates=False
            )
            assert isinstance(scalar, Expr)
            source = Array(symbol.type, (), lambda _: scalar)
        self.set(whole, patched(b, array, box, axes, source))

    def _allocate(self, statement: Allocate) -> None:
        b, model = self.b, statement.values or statement.mold
        if len(statement.inputs) > (statement.values is not None):
            raise cannot("a function that it calls has an ALLOCATE of an unusual form")
        given = self.right_side(model) if model else None
        for place, bounds in zip(statement.handles, statement.bounds, strict=True):
            symbol, old = place.parts[-1].symbol, self.whole(place)
            if not (symbol.rank and is_simple_type(symbol.type)) or symbol.has(Attribute.POINTER):
                raise cannot(f"{symbol.name} is allocated, and is no allocatable array of numbers")
            if isinstance(old, Kept):
                assume(b, make.negated(has_storage(old.place)), f"{symbol.name} is allocated")
            elif old is not Missing.NO_STORAGE:
                raise cannot(f"{symbol.name} is allocated twice")
            if bounds:
                pairs = [(each[0] if each[1:] else None, each[-1]) for each in bounds]
                lowers, extents = self.bounds(pairs)
            elif isinstance(model, Designator) and _may_be_all(model):
                raise cannot(f"gfortran may give {symbol.name} the bounds of a section's array")
            else:
                like = as_array(b, given or Missing.UNSET, symbol.name)
                lowers, extents = like.lowers or (make.ONE,) * like.rank, like.extents
            value: Value = unset(b, symbol.type, lowers, extents)
            if statement.values and given is not None:
                value = assigned(b, symbol, value, given, reallocates=False)
            self.set(place, value)

    def _deallocate(self, place: Designator, *, is_nullify: bool) -> None:
        symbol, old = place.parts[-1].symbol, self.whole(place)
        if not is_nullify:
            if old is Missing.NO_STORAGE or symbol.has(Attribute.POINTER) or symbol.type.derived:
                raise cannot(f"a function that it calls deallocates {symbol.name}")
            if isinstance(old, Kept) and old.place.parts[-1].symbol.has(INDIRECT):
                assume(self.b, has_storage(old.place), f"{symbol.name} is allocated")
        self.set(place, Missing.NO_STORAGE)

    def _move(self, source: Designator, target: Designator) -> None:
        value = self.whole(source)
        if not isinstance(value, Array) or not is_simple_type(source.type):
            raise cannot("a function that it calls moves an allocation that it did not make")
        self.set(source, Missing.NO_STORAGE)
        self.set(target, value)

    def _if(self, statement: If) -> None:
        if place := _freed_if_allocated(statement):
            if not place.type.derived and not place.parts[-1].symbol.has(Attribute.POINTER):
                self.set(place, Missing.NO_STORAGE)
                return
        if self._copied_if_allocated(statement):
            return
        for branch in statement.branches:
            if self._is_taken(branch):
                if ends_the_program(branch):
                    raise cannot("a function that it calls stops the program")
                self._run(branch.body)
                return

    def _copied_if_allocated(self, statement: If) -> bool:
        """`if (allocated(a%x)) r%x = a%x` needs no assumption, since a copy may lack storage."""
        match statement.branches:
            case [
                Branch(condition=Intrinsic(name="allocated") as test, body=[Assignment() as copy])
            ]:
                target, source = copy.target, copy.value
                if not isinstance(target, Designator) or not isinstance(source, Designator):
                    return False
                value, symbol = self.whole(source), target.parts[-1].symbol
                is_like = isinstance(value, Kept) and value.place.parts[-1].symbol is symbol
                is_plain = (
                    (source,) == test.arguments and not symbol.type.derived and not copy.defined
                )
                if value and is_like and is_plain and self.whole(target) is Missing.NO_STORAGE:
                    self.set(target, value)
                    return True
        return False

    def _is_taken(self, branch: Branch) -> bool:
        """Where that is not known now, we assume what is usual."""
        if branch.condition is None:
            return True
        condition = self.condition(branch.condition)
        if (truth := known_truth(condition)) is not None:
            return truth
        truth = known_truth(_with_all_allocated(condition))
        is_rare = ends_the_program(branch) or all(
            isinstance(each, Allocate | Deallocate) for each in branch.body
        )
        what = f"the IF on line {branch.source.location.line} holds"
        if ends_the_program(branch) or (truth is None and is_rare):
            truth = False
        elif truth is None:
            raise cannot(f"it is not known when compiling whether {what}")
        assume(self.b, condition if truth else make.negated(condition), what)
        return truth

    def _construct(self, statement: Construct) -> None:
        (scope,) = statement.scopes
        if statement.keyword == "block":
            self.declare((), scope, {})
        read: dict[Symbol, Value] = {}
        for name, selector in statement.selectors:
            symbol = scope.names[name]
            assert isinstance(symbol, Symbol)
            if isinstance(selector, Designator) and self.whole(selector) is not None:
                self.aliases[symbol] = self.unaliased(selector)
                continue
            value = self.right_side(selector)
            if symbol.rank:
                array = as_array(self.b, value, name)
                value = replace(array, lowers=array.lowers or (make.ONE,) * array.rank)
            self.values[symbol] = read[symbol] = (
                held(self.b, symbol, value) if isinstance(value, Expr) else value
            )
            if isinstance(selector, Designator):
                root = self.unaliased(selector).root
                read |= {root: self.values[root]} if root in self.values else {}
        self._run(scope.body)
        if any(self.values[each] is not value for each, value in read.items()):
            raise cannot("an associate name stands for a part of a variable that changes")


def _is_input(dummy: Symbol, procedure: Procedure) -> bool:
    """A function that changes an argument has an effect, and cannot be inlined."""
    is_input = procedure.result is not None or dummy.is_intent_in
    return is_input and not dummy.has(Attribute.VALUE)


def handed_back(b: Builder, dummy: Symbol, old: Value, new: Value) -> Value:
    """What an argument that was `old` holds, once a subroutine has left its dummy `new`."""
    if dummy.type.derived and not dummy.rank:
        return with_component(old, parents_between(type_of(old), type_of(new)), new)
    if not dummy.rank or dummy.has(Attribute.ALLOCATABLE):
        return new
    before, after = as_array(b, old, dummy.name), as_array(b, new, dummy.name)
    if not all(map(same, before.extents, after.extents)):
        raise cannot(f"{dummy.name} may be a part of its argument")
    return replace(after, lowers=before.lowers)


def _may_be_all(section: Designator) -> bool:
    """As `a(:)` is."""
    subscripts = section.parts[-1].subscripts or ()
    return bool(subscripts) and all(isinstance(each, Triplet) for each in subscripts)


def _freed_if_allocated(statement: If) -> Designator | None:
    """The `a` of `if (allocated(a)) deallocate (a)`."""
    match statement.branches:
        case [Branch(condition=Intrinsic(name="allocated") as test, body=[Deallocate() as action])]:
            return action.handles[0] if action.handles == test.arguments else None
    return None


def _with_all_allocated(condition: Expr) -> Expr:
    if isinstance(condition, Intrinsic) and condition.name in ("allocated", "associated"):
        return make.TRUE
    return with_children(condition, _with_all_allocated)
