"""Follows a designator to its address in each lane.

It starts from the array or scalar that the host passes, and adds each subscript and component. The
result is a `Place`: for `points(i)%y` that is `points[i - 1].y` in the first lane, with the next
lane one structure further on. `memory.py` then chooses the load or store for such a spacing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce

from esharp.emit_c.addresses import Addresses
from esharp.emit_c.lane_rows import LaneRows
from esharp.emit_c.memory import Memory, Place
from esharp.emit_c.operands import Operands, Storage
from esharp.emit_c.types import Structures, part_type
from esharp.emit_c.values import Binding, Computed, Operations, Value, computed, name, number
from esharp.ir import make
from esharp.ir.entities import INDEX, INTEGER, LOGICAL, Attribute, Category, Symbol
from esharp.ir.expressions import Designator, Expr, Intrinsic, Part
from esharp.ir.indices import Index, index
from esharp.ir.layouts import (
    contiguous_strides,
    distances,
    element_count,
    elements_before,
    is_contiguous,
    subscripts_of,
)
from esharp.ir.queries import INDIRECT
from esharp.ir.walk import children, symbols_in
from esharp.partition.evaluation import Evaluation
from esharp.partition.spacing import Spacing, field_of, scalars_apart, spacing_of


class Places:
    def __init__(
        self,
        ops: Operations,
        operands: Operands,
        structures: Structures,
        evaluation: Evaluation,
        value: Callable[[Expr], Value],
    ) -> None:
        self._ops, self._operands, self._structures, self._value = ops, operands, structures, value
        self._evaluation = evaluation
        self.addresses = Addresses(ops, value)
        self.memory = Memory(ops, self.addresses, value)
        self.loaded: dict[Designator, Value] = {}  # for at least the lanes that are now live
        self._reached: dict[Designator, str] = {}  # structures, and the mask of their lanes
        self.arrays: dict[Symbol, tuple[str, bool]] = {}  # local ones, and whether they vary
        # Unless None, arrays are taken to have no gaps between lanes, and the C tests go here.
        self.adjacent: dict[str, None] | None = None
        self.row_index: Symbol | None = None  # or along this index, in a loop that has no lanes
        # Unless None, the names of the pointers that the function must define, by their values.
        self.origins: dict[str, str] | None = None
        self.is_mirrored = (
            False  # descriptors hold rank 0's addresses, and this may be another rank
        )
        self.may_spread_out = False  # whether to print a load for each lane, where a call would do
        self.inner_counters: set[Symbol] = set()  # of the loops that a vector of trips runs
        self.streamed: frozenset[Designator] = frozenset()  # targets that may bypass the cache
        # Of each element of the host's that was reached: which part is the array, and its strides.
        self.spacings: dict[Designator, tuple[int, Sequence[Index]]] = {}

    def load(self, source: Designator) -> Value:
        if source not in self.loaded:
            with self.lanes_to_read(source):
                value = self._load(source)
            if source.root in self.arrays:
                return value
            self.loaded[source] = self._ops.kept(value, source.parts[-1].symbol.name)
        return self.loaded[source]

    @contextmanager
    def lanes_to_read(self, source: Designator) -> Iterator[None]:
        """The lanes that have reached a structure may read all of it, even once they are dead.

        So a function that returns early still takes the quick loads of a full vector.
        """
        ops, live, uniformity = self._ops, self._ops.on, self.addresses.uniformity
        found = field_of(source) if uniformity.varies(source) else None
        if found and found.holder != source and source.root not in self.arrays:
            if uniformity.is_evenly_spaced(found.holder, with_guards=False):
                if found.holder not in self._reached:
                    self._reached[found.holder] = ops.constant("reached", ops.live).code
                ops.on = self._reached[found.holder]
        yield
        ops.on = live

    def forget(self, stored: Iterable[Symbol]) -> None:
        """Drops the loads that stores to these variables may outdate."""
        changed = set(stored)
        if changed - self._evaluation.own:
            self.loaded.clear()
        for source in [each for each in self.loaded if changed & symbols_in(each)]:
            del self.loaded[source]
        for holder in [each for each in self._reached if changed & symbols_in(*children(each))]:
            del self._reached[holder]

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer, reached = dict(self.loaded), dict(self._reached)
        yield
        self._reached = {x: lanes for x, lanes in self._reached.items() if reached.get(x) == lanes}
        self.loaded = {
            source: value for source, value in self.loaded.items() if outer.get(source) is value
        }

    def _load(self, source: Designator) -> Value:
        ops, memory = self._ops, self.memory
        if value := self._from_small_table(source):
            return value
        place = self._place(source, self.addresses.uniformity.is_evenly_spaced(source))
        place = self._described(place, source)
        if place.steps and not place.guards and self._crosses_columns(source):
            ops.out.line(f"es_foresee(&{place.lvalue});")
        if not place.guards:
            return memory.read(place, source.type)
        of = part_type(source.type) if source.type.category is Category.LOGICAL else source.type
        result = ops.variable(source.parts[-1].symbol.name, of, is_varying=True)
        with ops.out.together():
            with ops.out.block(f"if (ES_LIKELY({' && '.join(place.guards)}))"):
                ops.assign(result, memory.read(place, of))
            with ops.out.block(f"else {ops.each_live_lane}"):
                alone = Place(self._place(source, True, "lane").lvalue)
                ops.assign(ops.in_lane(result), memory.read(alone, of))
        return memory.as_logical(result, source.type)

    def _from_small_table(self, source: Designator) -> Value | None:
        """A constant array that fits in a vector is loaded whole, and each lane picks from it."""
        ops, table, of = self._ops, source.root, source.type
        if not table.has(Attribute.PARAMETER) or source.parts[1:] or of.kind < 4:
            return None
        if spacing_of(source, self.addresses.uniformity) is not Spacing.SCATTERED:
            return None
        count = element_count(table).constant or 0
        if not 0 < count <= ops.lanes or of.category not in (Category.REAL, Category.INTEGER):
            return None
        start = self._operands.storage(make.whole(source.parts)).pointer
        whole = ops.call("read", of, start, f"first_{ops.mask_type}({count})")
        which = self._in_32_bits(elements_before(source.parts))
        return ops.call("picked", of, whole.code, ops.spread(which).code)

    def _crosses_columns(self, source: Designator) -> bool:
        """Whether each trip of an inner loop takes a vector from another column."""
        later = symbols_in(*subscripts_of(source.parts[-1])[1:])
        if source.root in self.arrays or self.inner_counters.isdisjoint(later):
            return False
        return spacing_of(source, self.addresses.uniformity) is Spacing.ADJACENT

    def _even_or_scattered(self, source: Designator) -> Place:
        """Where no guard can be tested, as for a store."""
        uniformity = self.addresses.uniformity
        return self._place(source, uniformity.is_evenly_spaced(source, with_guards=False))

    def store(self, target: Designator, value: Value, *, is_masked: bool) -> None:
        place = replace(self._even_or_scattered(target), is_streamed=target in self.streamed)
        self.memory.write(self._described(place, target), value, is_masked=is_masked)

    def _described(self, place: Place, source: Designator) -> Place:
        uniformity = self.addresses.uniformity
        if source.root in uniformity.varying:
            return place
        if place.steps and not place.offsets:
            place = replace(place, apart=scalars_apart(source, uniformity))
        if source.type.category is Category.COMPLEX:
            return place
        if place.offsets:
            return replace(place, likely_step=uniformity.likely_step(source))
        moving = next(filter(uniformity.moves, source.parts), None)
        if not moving or not self.may_spread_out:
            return place
        return replace(place, is_far=not uniformity.varies(subscripts_of(moving)[0]))

    def rows(self, first: Designator) -> LaneRows | None:
        """The elements that follow this one in each lane, unless their distance is not at hand."""
        symbol = first.parts[-1].symbol
        if is_contiguous(symbol):
            step = f"sizeof({self._structures.stored(first.type)})"
        elif self._evaluation.host_parts(first) == len(first.parts):
            step = self._operands.storage(make.whole(first.parts)).strides[0].code
        else:
            return None
        place = self._even_or_scattered(first)
        if not place.steps and not place.offsets:
            return None
        return self.memory.rows(self._described(place, first), first.type, step)

    def address_in_lane(self, source: Designator) -> tuple[str, bool, str]:
        """As `Memory.address_in_lane` gives it."""
        return self.memory.address_in_lane(self._even_or_scattered(source))

    def is_there(self, variable: Designator) -> Value:
        """Whether a pointer is associated, or an allocatable allocated."""
        if self._evaluation.host_parts(variable) < len(variable.parts):
            address = self._descriptor_field(
                self._member(variable), variable.parts[-1].symbol, "base"
            )
            return self._ops.compare(address, "!=", number(0, INDEX))
        pointer = self._operands.storage(variable).pointer
        return Value(LOGICAL, f"{pointer} != NULL", binding=Binding.OTHER)

    def component_bound(self, array: Designator, name: str, axis: int) -> Value:
        """The lbound or size of an array component that the host cannot reach."""
        ops, member, symbol = self._ops, self._member(array), array.parts[-1].symbol
        lower = self._descriptor_field(member, symbol, f"dim[{axis}].lower")
        if name == "lbound":
            return lower
        upper = self._descriptor_field(member, symbol, f"dim[{axis}].upper")
        count = (index(computed(upper)) - computed(lower) + 1).expr()
        return ops.kept(self._value(make.intrinsic("max", INDEX, count, make.ZERO)), "size")

    def _member(self, component: Designator) -> Place:
        place = self._even_or_scattered(make.designator(component.parts[:-1]))
        return place.field(self._structures.field(component.parts[-1].symbol))

    def _descriptor_field(self, member: Place, symbol: Symbol, text: str) -> Value:
        value = self.memory.read(member.field(text) if symbol.rank else member, INDEX)
        if text == "base" and not value.is_varying:
            value = self._ops.cast(value, "int64_t")
        return self._ops.constant(f"{symbol.name}_{text.rpartition('.')[2]}", value)

    def _place(self, source: Designator, is_linear: bool, lane: str = "") -> Place:
        def moved(outer: Place, count: Index, unit: str) -> tuple[Place, str]:
            """The lanes' spread after a subscript, and how far it moves the first lane."""
            if is_linear:
                linear = self.addresses.linear(count, lane)
                steps = outer.steps + (((linear.step, unit),) if linear.step.terms else ())
                spread = replace(outer, steps=steps, guards=outer.guards + linear.guards)
                return spread, self.addresses.text(linear.first)
            moving = Index(t for t in count.terms if any(map(self.addresses.varies, t[1])))
            offsets = outer.offsets + (((moving, unit),) if moving.terms else ())
            return replace(outer, offsets=offsets), self.addresses.text(count - moving)

        def in_array(array: Place, parts: Sequence[Part], count: Index | None = None) -> Place:
            c_type = self._structures.element(parts[-1].symbol)
            spread, first = moved(array, count or elements_before(parts), f"sizeof({c_type})")
            lvalue, of = f"{array.lvalue}[{first}]", parts[-1].symbol.type
            has_fields = of.category in (Category.DERIVED, Category.COMPLEX)
            if spread.steps != array.steps:
                spread = replace(spread, structure=(lvalue, c_type) if has_fields else None)
            return replace(spread, lvalue=lvalue)

        def at_bytes(base: str, count: Index, symbol: Symbol) -> Place:
            spread, first = moved(Place(""), count, "1")
            c_type = self._structures.element(symbol)
            return replace(spread, lvalue=f"ES_AT({c_type}, {base}, {first})")

        if source.root in self.arrays:
            text, is_varying = self.arrays[source.root]
            if source.root not in self._evaluation.own:
                self.spacings[source] = 0, contiguous_strides(source.parts)
            return (
                self._own_lanes(source, text) if is_varying else in_array(Place(text), source.parts)
            )
        count = self._evaluation.host_parts(source)
        parts = source.parts[:count]
        storage = self._storage(parts)
        strides = [index(computed(each)) for each in storage.strides]
        self.spacings[source] = count - 1, strides or contiguous_strides(parts)
        if storage.strides and is_linear and self._takes_as_adjacent(parts, storage.strides[0]):
            later = _spaced(parts, storage.strides, first_axis=1)
            column = at_bytes(*self._from_origin(storage, later), parts[-1].symbol)
            column = replace(column, lvalue=f"(&{column.lvalue})")
            place = in_array(column, parts, distances(parts)[0])
        elif storage.strides:
            offset = _spaced(parts, storage.strides)
            place = at_bytes(*self._from_origin(storage, offset), parts[-1].symbol)
        elif parts[-1].symbol.rank:
            origin, offset = self._from_origin(storage, elements_before(parts))
            place = in_array(Place(origin), parts, offset)
        else:
            place = Place(f"(*{storage.pointer})")
        for end in range(count + 1, len(source.parts) + 1):
            parts, symbol = source.parts[:end], source.parts[end - 1].symbol
            if symbol.has(Attribute.VIEW):
                viewed = f"ES_AT({self._structures.element(symbol)}, &{place.lvalue}, 0)"
                place = replace(place, lvalue=viewed, structure=None)
                continue
            place = place.field(self._structures.field(symbol))
            if symbol.has(INDIRECT):
                place = at_bytes("0", self._through_descriptor(place, parts), symbol)
            elif symbol.rank:
                place = in_array(place, parts)
        return place

    def _storage(self, element: tuple[Part, ...]) -> Storage:
        return self._operands.storage(make.whole(element))

    def _from_origin(self, storage: Storage, offset: Index) -> tuple[str, Index]:
        """A pointer that has taken in the lower bounds and the like, and the rest of the offset."""

        def is_stride(factor: Expr) -> bool:
            is_size = isinstance(factor, Intrinsic) and factor.name == "size"
            return is_size or isinstance(factor, Computed)

        def is_fixed(factors: tuple[Expr, ...]) -> bool:
            given = (x for x in factors if not isinstance(x, Computed))
            return not all(map(is_stride, factors)) and all(map(evaluation.is_host_value, given))

        evaluation = self._evaluation
        fixed = Index(term for term in offset.terms if is_fixed(term[1]))
        if self.origins is None or len(fixed.terms) < 2:
            return storage.pointer, offset
        value = f"{storage.pointer} + ({self.addresses.text(fixed)})"
        if value not in self.origins:
            self.origins[value] = self._ops.names.fresh(f"{storage.pointer}_0")
        return self.origins[value], offset - fixed

    def _takes_as_adjacent(self, parts: Sequence[Part], stride: Value) -> bool:
        first = subscripts_of(parts[-1])[0]
        moves = self.addresses.varies(first) or self.row_index in symbols_in(first)
        if self.adjacent is None or not moves:
            return False
        c_type = self._structures.element(parts[-1].symbol)
        self.adjacent[f"{stride.code} == sizeof({c_type})"] = None
        return True

    def _through_descriptor(self, member: Place, parts: Sequence[Part]) -> Index:
        symbol = parts[-1].symbol
        address = self._descriptor_field(member, symbol, "base")
        if self.is_mirrored:
            shifted = self._ops.infix(address, "+", name(INDEX, "es_own_shift"))
            here = self._ops.infix(shifted, "&", name(INDEX, "es_own_mask"))
            address = self._ops.constant(f"{symbol.name}_here", here)
        base = computed(address)
        if not symbol.rank:
            return index(base)
        is_pointer = symbol.has(Attribute.POINTER)
        size = Value(INDEX, f"(int64_t)sizeof({self._structures.element(symbol)})")
        unit = self._descriptor_field(member, symbol, "span") if is_pointer else size
        strides = [
            self._descriptor_field(member, symbol, f"dim[{axis}].stride")
            if is_pointer or axis
            else number(1, INTEGER)
            for axis in range(symbol.rank)
        ]
        return _spaced(parts, strides) * computed(unit) + base

    def _own_lanes(self, source: Designator, text: str) -> Place:
        """An element of a local array that holds a vector in each of its elements."""
        ops, count = self._ops, elements_before(source.parts)
        if not any(map(self.addresses.varies, count.factors())):
            return Place(f"{text}[{self.addresses.text(count)}]", is_vector=True)
        spacing = ops.lanes * (2 if source.type.category is Category.COMPLEX else 1)
        scalars = ops.infix(ops.call("lanes", INTEGER), "+", self._in_32_bits(count * spacing))
        offsets = index(computed(ops.kept(scalars, "at"))), str(source.type.kind)
        return Place(f"{text}[0]", offsets=(offsets,), is_own=True)

    def _in_32_bits(self, count: Index) -> Value:
        ops, terms = self._ops, []
        for multiple, factors in count.terms:
            narrow = (self._value(make.intrinsic("narrow", INTEGER, each)) for each in factors)
            terms.append(
                reduce(lambda a, b: ops.infix(a, "*", b), narrow, number(multiple, INTEGER))
            )
        return reduce(lambda a, b: ops.infix(a, "+", b), terms)


def _spaced(parts: Sequence[Part], strides: Sequence[Value], first_axis: int = 0) -> Index:
    total = index(0)
    for distance, stride in zip(distances(parts)[first_axis:], strides[first_axis:], strict=True):
        total += distance * computed(stride)
    return total
