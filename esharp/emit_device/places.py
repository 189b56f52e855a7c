"""Addresses in a GPU kernel, which checks doubtful subscripts and maps the host's pointers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from esharp.emit_c.memory import Place
from esharp.emit_c.operands import Storage
from esharp.emit_c.places import Places
from esharp.emit_c.values import Value
from esharp.ir import make
from esharp.ir.entities import CHARACTER, INDEX, Symbol
from esharp.ir.expressions import Designator, Literal, Part, Triplet
from esharp.ir.indices import Index
from esharp.ir.loops import Step

STRAYED = "es_strayed"  # the parameter through which a kernel says that a check failed


class DevicePlaces(Places):
    checks: Mapping[tuple[Step | None, Designator], Mapping[int, tuple[Index, Index]]]
    pointer_to: Callable[[tuple[Part, ...]], str]  # the one through which an element is reached
    step: Step | None = None  # the one that is being printed
    _followed: Designator | None = None  # the component whose descriptor is being read
    # Where a thread cannot just end, the label after each open `giving_up`, once it has one.
    exits: list[str] | None = None

    @contextmanager
    def giving_up(self) -> Iterator[None]:
        """A thread whose check fails in here skips to the end, where the others wait for it."""
        if self.exits is None:
            yield
            return
        self.exits.append("")
        yield
        if label := self.exits.pop():
            self._ops.out.line(f"{label}:;")

    def _exit(self) -> str:
        assert self.exits
        self.exits[-1] = self.exits[-1] or self._ops.names.fresh("given_up")
        return self.exits[-1]

    def _place(self, source: Designator, is_linear: bool, lane: str = "") -> Place:
        place, text = super()._place(source, is_linear, lane), self.addresses.text
        limits = self.checks.get((self.step, source), {}).values()
        if self.exits is not None:
            for at, size in limits:
                with self._ops.out.block(f"if (!es_is_within({text(at)}, {text(size)}))"):
                    self._ops.out.each([f"*{STRAYED} = 1;", f"goto {self._exit()};"])
            return place
        checks = ", ".join(f"es_check({STRAYED}, {text(at)}, {text(size)})" for at, size in limits)
        return replace(place, lvalue=f"(*({checks}, &{place.lvalue}))") if checks else place

    def _storage(self, element: tuple[Part, ...]) -> Storage:
        return replace(super()._storage(element), pointer=self.pointer_to(element))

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
