"""Lowers array assignment: the right side is evaluated in full before the left is stored."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from esharp.analysis.dependence import Dependence, DependenceTest
from esharp.analysis.overlap import (
    accesses,
    may_alias,
    may_meet,
    may_touch,
    meets_by_association,
    through_pointer,
)
from esharp.elemental import calls, faults
from esharp.elemental.arrays import (
    Array,
    Positions,
    broadcast,
    common_extents,
    length_of,
    whole_array,
)
from esharp.elemental.builder import Builder
from esharp.elemental.nests import NO_FORALL, Nest
from esharp.elemental.references import element, may_be_misplaced, section
from esharp.ir import make
from esharp.ir.entities import INDEX, LOGICAL, Attribute, Symbol
from esharp.ir.expressions import Call, Designator, Expr
from esharp.ir.loops import Body, Invoke, MatrixProduct, ParallelLoop, Reallocate, When
from esharp.ir.queries import is_elementwise, is_object, is_polymorphic, is_whole_array
from esharp.ir.statement_walk import expressions_in
from esharp.ir.statements import Assignment
from esharp.ir.walk import children, defined_in, descendants, symbols_in, with_children
from esharp.reasons import Reason, Refusal
from esharp.records import frozen

# Whether an element is assigned, given the trip of the FORALLs and its own positions.
Control = Callable[[Positions, Positions], Expr]


def everywhere(_trip: Positions, _at: Positions) -> Expr:
    return make.TRUE


@frozen
class Sides:
    target: Array
    source: Array
    defined: Call | None = None

    @property
    def extents(self) -> tuple[Expr, ...]:
        return common_extents([self.target, self.source])

    def assign(self, b: Builder, at: Positions) -> None:
        value, place = self.source.at(at), self.target.place(at)
        if self.defined is None:
            b.store(place, value, is_users=True)
        elif b.in_kernel:
            if value.type.derived and may_touch(place, [value], b.graph):
                value = b.variable("copy", value.type, value)
            calls.inline_elemental(b, replace(self.defined, arguments=(place, value)))
        else:
            b.emit(Invoke(replace(self.defined, rank=0, arguments=(place, value))))


def target_of(b: Builder, statement: Assignment) -> Designator:
    target = statement.target
    if not isinstance(target, Designator):
        b.scalar(target)  # refuses, with the cause
    assert isinstance(target, Designator)
    last = target.parts[-1].symbol
    if last.has(Attribute.POLYMORPHIC) and not statement.defined:
        raise Refusal(Reason.OBJECT_ORIENTED, f"it may change the dynamic type of {last.name}")
    if last.has(Attribute.DEFERRED_LENGTH) and last.has(Attribute.ALLOCATABLE):
        if target.parts[-1].subscripts is None and target.substring is None:
            raise Refusal(Reason.CHARACTER, f"the assignment may change the length of {last.name}")
    if statement.defined:
        calls.elemental_reference(b, statement.defined)
        if not statement.defined.procedure.is_elemental and (target.rank or statement.value.rank):
            raise Refusal(Reason.UNSUPPORTED, "its defined assignment is not elemental")
    if _is_read_through_its_holder(b, target, statement.value):
        b.differs_from_gfortran(f"a function reads {last.name} in the object that it is given")
    return target


def _is_read_through_its_holder(b: Builder, target: Designator, value: Expr) -> bool:
    """As in `s%u = f(s, x)`, where gfortran may let the elemental `f` see its own results."""
    component = target.parts[-1].symbol
    for call in descendants(value) if len(target.parts) > 1 and target.rank else ():
        if not (isinstance(call, Call) and call.rank and call.procedure.is_elemental):
            continue
        objects = (x for x in children(call) if isinstance(x, Designator) and x.type.derived)
        if any(not each.rank and may_meet(target, each) for each in objects):
            reached = {call.procedure, *b.graph.effects(call.procedure).procedures}
            bodies = (each.scope.body for each in reached if each.scope)
            nodes = (x for body in bodies for x in descendants(*expressions_in(body)))
            parts = (part for each in nodes if isinstance(each, Designator) for part in each.parts)
            if any(part.symbol is component for part in parts):
                return True
    return False


def sides_of(b: Builder, statement: Assignment) -> Sides:
    target = target_of(b, statement)
    value = statement.value
    source = faults.unless_empty(b, value, target) if target.rank else broadcast(b.scalar(value))
    return Sides(_places(b, target), source, statement.defined)


def _places(b: Builder, target: Designator) -> Array:
    if target.rank:
        places = section(b, target, is_target=True)
        b.note_shape(target, places)
        return places
    place = element(b, target)
    assert isinstance(place, Designator)
    return replace(broadcast(place), length=length_of(place))


def assign(b: Builder, statement: Assignment, *, reallocates: bool = True) -> None:
    target = target_of(b, statement)
    if reallocates and may_reallocate(statement, target):
        if b.in_loop:
            raise Refusal(Reason.ALLOCATABLE, f"it may allocate {target.parts[-1].symbol.name}")
        _assign_allocatable(b, statement, target)
    elif target.rank:
        sides = sides_of(b, statement)
        if not _multiply_into(b, sides, ()):
            _sweep(b, NO_FORALL, statement, lambda: sides, everywhere)
    else:
        sides_of(b, statement).assign(b, ())


def store_array(b: Builder, target: Designator, source: Array) -> None:
    """What gfortran would compute in a function's result, and then copy to the target."""
    sides = Sides(whole_array(target), source)
    direct, dependences, _ = _directly(b, NO_FORALL, lambda _: sides, everywhere)
    if not dependences:
        b.emit(*direct)
        return
    staged = b.collect(lambda: b.copy(sides.target, b.materialised(source)))
    _choose_staging(b, dependences, staged, direct, may_test=True)


def may_reallocate(statement: Assignment, target: Designator) -> bool:
    last = target.parts[-1]
    if statement.defined or not last.symbol.has(Attribute.ALLOCATABLE) or last.subscripts:
        return False
    if not target.rank:
        return True
    return statement.value.rank > 0 and not _has_operand(statement.value, target)


def _has_operand(expr: Expr, wanted: Designator) -> bool:
    """Whether an array is an elemental operand, and so has the shape of the whole expression."""
    pending = [expr]
    while pending:
        each = pending.pop()
        if isinstance(each, Designator):
            if each == wanted:
                return True
        elif is_elementwise(each):
            pending += children(each)
    return False


def _assign_allocatable(b: Builder, statement: Assignment, target: Designator) -> None:
    source = faults.unless_empty(b, statement.value, statement.value)
    whole = element(b, target, pinned=True)
    assert isinstance(whole, Designator)
    lowers = source.lowers if is_whole_array(statement.value) else ()
    lowers = tuple(b.let("lower", each) if each != make.ONE else each for each in lowers)
    lowers = lowers or (make.ONE,) * target.rank
    places = replace(whole_array(whole), extents=source.extents)
    if _multiply_into(b, Sides(places, source), lowers):
        return
    trial = b.space(source.extents, lambda at: b.emit(When(source.at(at), ())))
    reads = [each for each in accesses([trial], b.graph) if may_meet(whole, each.place)]
    if reads:
        _warn(b, [Dependence(whole, each) for each in reads])
        name = whole.parts[-1].symbol.name
        b.note_temporary(f"it may read {name}, which it may also reallocate")
        source = b.materialised(source)
        places = replace(places, extents=source.extents)
    b.emit(Reallocate(whole, lowers, source.extents))
    b.copy(places, source)


def _multiply_into(b: Builder, sides: Sides, lowers: tuple[Expr, ...]) -> bool:
    """Has a matrix product written straight to the target. With `lowers`, reallocates it first."""
    stored, last = sides.target.stored, b.steps[-1] if b.steps else None
    if not isinstance(last, MatrixProduct) or not isinstance(stored, Designator) or sides.defined:
        return False
    if sides.source.stored != last.result or stored.type != last.result.type:
        return False
    if may_be_misplaced(stored):
        return False
    if may_touch(stored, [last.left, last.right, *last.extents], b.graph):
        return False
    del b.steps[-2:]  # and the temporary's declaration
    if lowers:
        b.emit(Reallocate(stored, lowers, sides.source.extents))
    b.emit(replace(last, result=stored))
    return True


def sweep(b: Builder, nest: Nest, statement: Assignment, control: Control = everywhere) -> None:
    """One assignment of a WHERE or FORALL, for all trips and elements."""
    _sweep(b, nest, statement, nest.prepared(lambda: sides_of(b, statement)), control)


def _sweep(
    b: Builder, nest: Nest, statement: Assignment, prepare: Callable[[], Sides], control: Control
) -> None:
    direct, dependences, sample = _directly(b, nest, lambda _: prepare(), control)
    if not dependences:
        b.emit(*direct)
        return
    _warn(b, dependences)
    like = sample.source if statement.defined else sample.target
    if like.length and not defined_in(direct).isdisjoint(symbols_in(like.length)):
        raise Refusal(Reason.CHARACTER, "the length of a string differs from trip to trip")
    staged = b.collect(lambda: _through_temporary(b, nest, statement, prepare, control, like))
    _choose_staging(b, dependences, staged, direct, may_test=not (nest.box or b.in_loop))


def _choose_staging(
    b: Builder, dependences: Sequence[Dependence], staged: Body, direct: Body, *, may_test: bool
) -> None:
    """`staged` goes through a temporary, and `direct` does not."""
    if may_test and (tests := address_tests(dependences)):
        b.note_temporary("it takes a temporary if its arrays overlap at run time")
        b.emit(When(make.any_of(tests), staged, direct, is_rare=True))
    else:
        name = dependences[0].write.root.name
        b.note_temporary(f"it may read elements of {name} that it also stores")
        b.emit(*staged)


def _directly(
    b: Builder, nest: Nest, prepare: Callable[[Positions], Sides], control: Control
) -> tuple[Body, Sequence[Dependence], Sides]:
    indices: set[Symbol] = set()
    samples = []

    def one(trip: Positions, sides: Sides, at: Positions) -> None:
        indices.update(symbols_in(*trip, *at))
        b.when(control(trip, at), lambda: sides.assign(b, at))

    def all_of_a_trip(trip: Positions) -> None:
        samples.append(sides := prepare(trip))
        b.loop(sides.extents, lambda at: one(trip, sides, at))

    steps = b.collect(lambda: nest.run(all_of_a_trip))
    # The loops are among the steps, and we test all their indices at once.
    test = DependenceTest(ParallelLoop(tuple(indices), (), steps), b.graph)
    return steps, test.of_loop(is_one_assignment=True).dependences, samples[0]


def _through_temporary(
    b: Builder,
    nest: Nest,
    statement: Assignment,
    prepare: Callable[[], Sides],
    control: Control,
    like: Array,
) -> None:
    if statement.defined and is_polymorphic(statement.value):
        raise Refusal(Reason.OBJECT_ORIENTED, "it needs a copy of a polymorphic value")
    inner = nest.largest(b, lambda _: prepare().extents)
    table = b.temporary("values", like.type, [*nest.box, *inner], like.length)

    def row(trip: Positions, extents: Sequence[Expr]) -> Array:
        return table.mapped(extents, lambda at: (*trip, *at))

    def save(trip: Positions) -> None:
        sides = prepare()
        staging = Sides(row(trip, sides.extents), sides.source)
        b.loop(sides.extents, lambda at: b.when(control(trip, at), lambda: staging.assign(b, at)))

    nest.run(save)
    if not nest.box:
        whole = prepare()
        last = Sides(whole.target, row((), whole.extents), statement.defined)
        steps, dependences, _ = _directly(b, nest, lambda _: last, control)
    else:
        steps, dependences = _store_saved(b, nest, statement, row, control)
    if dependences:
        name = dependences[0].write.root.name
        raise Refusal(Reason.DEPENDENCE, f"storing one element of {name} may read another")
    b.emit(*steps)


def _store_saved(
    b: Builder,
    nest: Nest,
    statement: Assignment,
    row: Callable[[Positions, Sequence[Expr]], Array],
    control: Control,
) -> tuple[Body, Sequence[Dependence]]:
    """The stores of a FORALL, to the places that its subscripts named before the first of them."""
    target = target_of(b, statement)
    saved: dict[Symbol, Array] = {}

    def steady(subscript: Expr) -> Expr:
        if subscript.rank or not may_touch(target, [subscript], b.graph):
            return subscript
        stand_in = make.generated("subscript", INDEX)
        saved[stand_in] = nest.saved(b, "subscripts", INDEX, lambda: b.scalar(subscript))
        return make.variable(stand_in)

    steadied = with_children(target, steady)
    assert isinstance(steadied, Designator)

    def prepare(trip: Positions) -> Sides:
        with b.binding({name: table.at(trip) for name, table in saved.items()}):
            places = _places(b, steadied)
        return Sides(places, row(trip, places.extents), statement.defined)

    return _directly(b, nest, prepare, control)[:2]


def _warn(b: Builder, dependences: Iterable[Dependence]) -> None:
    for dependence in dependences:
        write, other = dependence.write, dependence.other.place
        if dependence.other.is_hidden and (other is None or other.root is write.root):
            b.differs_from_gfortran(f"a function that it calls may read {write.root.name}")
        elif other and may_alias(write, other) and max(len(write.parts), len(other.parts)) > 1:
            b.differs_from_gfortran("its two sides may overlap through a pointer and a component")
        elif other and (through_pointer(write, 1) or through_pointer(other, 1)):
            b.differs_from_gfortran("its two sides may overlap through a pointer component")
        elif meets_by_association(write, other):
            b.differs_from_gfortran("its two sides may overlap through an associate name")


def address_tests(dependences: Iterable[Dependence]) -> list[Expr] | None:
    """Tests that are all false if no dependence is real; None if addresses cannot tell."""
    tests: dict[Expr, None] = {}
    for dependence in dependences:
        other = dependence.other.place
        if other is None or dependence.other.is_hidden or not may_alias(dependence.write, other):
            return None
        arrays = _array_of(dependence.write), _array_of(other)
        if None in arrays:
            return None
        tests[make.intrinsic("overlap", LOGICAL, *arrays)] = None
    return list(tests)


def _array_of(place: Designator) -> Designator | None:
    """The whole array that holds an element, if the host can pass it to the runtime."""
    for count, part in enumerate(place.parts):
        if part.symbol.has(Attribute.VIEW):
            return None
        if part.symbol.rank:
            if through_pointer(place, count + 1) or is_object(part.symbol):
                return None
            if any(each.symbol.has(Attribute.ALLOCATABLE) for each in place.parts[count + 1 :]):
                return None
            return make.whole(place.parts[: count + 1])
    return None
