"""Notes each load and store of a GPU kernel as it is printed, for the launch to describe."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from esharp.emit_c.memory import Place
from esharp.emit_c.places import Places
from esharp.emit_c.values import Value
from esharp.ir import make
from esharp.ir.entities import CHARACTER, INDEX, Symbol
from esharp.ir.expressions import Designator, Expr, Literal, Part, Triplet
from esharp.ir.indices import Index, extent, index, lower_bound
from esharp.ir.loops import Loop, Step
from esharp.ir.queries import INDIRECT

STRAYED = "es_strayed"  # the parameter through which a kernel says that a check failed


@dataclass(frozen=True)
class Access:
    place: Designator
    host_parts: int  # the host passes the array or scalar that this many of its parts name
    is_store: bool
    within: tuple[Step, ...]  # the constructs around it, outermost first

    @property
    def operand(self) -> Designator:
        return make.whole(self.place.parts[: self.host_parts])

    @property
    def subscripts(self) -> list[Expr]:
        return subscripts_of(self.place.parts[self.host_parts - 1])

    @property
    def components(self) -> tuple[Part, ...]:
        return self.place.parts[self.host_parts :]

    @property
    def is_indirect(self) -> bool:
        return any(part.symbol.has(INDIRECT) for part in self.components)

    @property
    def loops(self) -> list[Loop]:
        return [each for each in self.within if isinstance(each, Loop)]


@dataclass
class Log:
    accesses: list[Access] = field(default_factory=list)
    checked: dict[Access, list[int]] = field(default_factory=dict)  # the axes of each
    within: list[Step] = field(default_factory=list)
    values: dict[Symbol, Expr] = field(default_factory=dict)  # of the variables that never change


def subscripts_of(part: Part) -> list[Expr]:
    return [each for each in part.subscripts or () if isinstance(each, Expr)]


class DevicePlaces(Places):
    log: Log
    axes_to_check: Callable[[Access], list[int]]
    _followed: Designator | None = None  # the component whose descriptor is being read
    _stored: Designator | None = None

    def store(self, target: Designator, value: Value, *, is_masked: bool) -> None:
        self._stored = target
        super().store(target, value, is_masked=is_masked)

    def _place(self, source: Designator, is_linear: bool, lane: str = "") -> Place:
        is_store, self._stored = source is self._stored, None
        if source.root in self.arrays:
            return super()._place(source, is_linear, lane)
        access = Access(source, self.host_parts(source), is_store, tuple(self.log.within))
        self.log.accesses.append(access)
        place = super()._place(source, is_linear, lane)
        self.log.checked[access] = self.axes_to_check(access)
        checks = [self._check(access, axis) for axis in self.log.checked[access]]
        if not checks:
            return place
        return replace(place, lvalue=f"(*({', '.join(checks)}, &{place.lvalue}))")

    def _check(self, access: Access, axis: int) -> str:
        whole, text = access.operand, self.addresses.text
        position = index(access.subscripts[axis]) - lower_bound(whole, axis)
        return f"es_check({STRAYED}, {text(position)}, {text(index(extent(whole, axis)))})"

    def _through_descriptor(self, member: Place, parts: Sequence[Part]) -> Index:
        self._followed = make.whole(parts)
        address = super()._through_descriptor(member, parts)
        self._followed = None
        return address

    def component_bound(self, array: Designator, name: str, axis: int) -> Value:
        bound = super().component_bound
        return self._once(array, f"{name}{axis}", lambda: bound(array, name, axis))

    def _descriptor_field(self, member: Place, symbol: Symbol, text: str) -> Value:
        read = partial(super()._descriptor_field, member, symbol, text)

        def on_device() -> Value:
            address = Value(INDEX, f"es_device_address(es, {read().code})")
            return self._ops.constant(symbol.name, address)

        if self._followed is None:
            return read()
        return self._once(self._followed, text, on_device if text == "base" else read)

    def _once(self, component: Designator, what: str, read: Callable[[], Value]) -> Value:
        """Keeps a field of a descriptor among the loads, as if it were a substring."""
        key = replace(component, substring=Triplet(Literal(CHARACTER, 0, what)))
        if key not in self.loaded:
            self.loaded[key] = read()
        return self.loaded[key]
