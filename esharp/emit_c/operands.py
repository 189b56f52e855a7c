"""Gives C names to the operands that outlining found for a kernel.

The entry point takes them as parameters. The body reads *fields*: the values, and the addresses and
strides that the entry point takes out of descriptors and views.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from esharp.emit_c.text import Names
from esharp.emit_c.types import Structures
from esharp.emit_c.values import Value, joined, name
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX, Category, Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.interface import Argument, KernelCall, Passing
from esharp.ir.layouts import is_contiguous
from esharp.ir.queries import is_object
from esharp.ir.symbols import accessor_declaration
from esharp.partition.outline import real_parts
from esharp.records import frozen


class Field(NamedTuple):
    c_type: str  # as it stands before a name
    name: str
    source: str  # its value in the entry point


@frozen
class Storage:
    pointer: str  # to its elements' type if it is contiguous, and else to char
    strides: tuple[Value, ...] = ()  # in bytes; none if it is contiguous


class Operands:
    def __init__(self, call: KernelCall, names: Names, structures: Structures) -> None:
        self._call, self._names, self._structures = call, names, structures
        self._parameters = {
            (each.actual, each.passing is Passing.VALUE): names.fresh(each.name)
            for each in call.arguments
        }
        self._views = {each: names.fresh(f"{each.name}_view") for each, _ in call.views}
        self._storage: dict[Expr, Storage] = {}
        self._view_fields: dict[tuple[Symbol, str], Value] = {}
        self.fields: list[Field] = []

    def parameters(self) -> Iterator[str]:
        """Of the entry point, as it declares them."""
        for argument, text in zip(self._call.arguments, self._parameters.values(), strict=True):
            yield self._parameter_type(argument) + text

    def is_parameter(self, text: str) -> bool:
        return text in self._parameters.values()

    def _parameter_type(self, argument: Argument) -> str:
        if argument.passing is Passing.DESCRIPTOR:
            return "const CFI_cdesc_t *"
        if argument.passing is Passing.CORNERS:
            return "char *const *"
        actual = argument.actual
        if isinstance(actual, Designator):
            stored = self._structures.element(actual.parts[-1].symbol)
        else:
            stored = self._structures.stored(actual.type)
        return f"{stored} *" if argument.passing is Passing.ADDRESS else f"{stored} "

    def accessors(self) -> list[str]:
        return [accessor_declaration(*each) for each in self._call.views]

    def take_views(self) -> Iterator[str]:
        """The entry point's first statements."""
        for variable, accessor in self._call.views:
            yield f"es_view {self._views[variable]} = {{0}};"
            yield f"{accessor}(&{self._views[variable]});"

    def count(self, expr: Expr) -> str:
        """An integer for the entry point alone."""
        known = integer_value(expr)
        return self._parameters[expr, True] if known is None else str(known)

    def result(self, variable: Designator) -> str:
        return self._parameters[variable, False]

    def value(self, expr: Expr) -> Value:
        if expr.type.category is Category.COMPLEX:
            return joined(list(map(self.value, real_parts(expr))))
        text, is_logical = self._parameters[expr, True], expr.type.category is Category.LOGICAL
        c_type = "bool " if is_logical else f"{self._structures.stored(expr.type)} "
        if (field := Field(c_type, text, text)) not in self.fields:
            self.fields.append(field)
        return name(expr.type, text)

    def storage(self, whole: Designator) -> Storage:
        """Of a scalar, or of a whole array."""
        if whole not in self._storage:
            self._storage[whole] = self._new_storage(whole)
        return self._storage[whole]

    def addresses(self) -> Iterator[str]:
        """Where the storage of each of the entry point's arguments starts, if it has any."""
        sources = {each.name: each.source for each in self.fields}
        for each in self._call.arguments:
            storage = each.passing is not Passing.VALUE and self._storage.get(each.actual)
            yield sources[storage.pointer] if storage else "NULL"

    def second_pointer(self, whole: Designator) -> str:
        first = next(each for each in self.fields if each.name == self.storage(whole).pointer)
        return self._field(first.c_type, first.name, first.source)

    def pass_strides(self, whole: Designator) -> None:
        """Of a contiguous array, but for the first. The launch gives them their values."""
        storage, size = self.storage(whole), self._structures.stored(whole.type)
        if not storage.strides:
            wishes = (f"{storage.pointer}_stride{n}" for n in range(2, whole.rank + 1))
            texts = [f"(int64_t)sizeof({size})", *(self._field("int64_t ", x, "") for x in wishes)]
            self._storage[whole] = Storage(storage.pointer, tuple(name(INDEX, x) for x in texts))

    def _new_storage(self, whole: Designator) -> Storage:
        symbol = whole.parts[-1].symbol
        axes = range(0 if is_contiguous(symbol) else symbol.rank)
        c_type = "char *" if axes else f"{self._structures.element(symbol)} *"
        if symbol in self._views:
            pointer = self._field(c_type, symbol.name, f"(void *){self._views[symbol]}.base")
            return Storage(pointer, tuple(self.of_view(symbol, "stride", axis) for axis in axes))
        pointer = self._parameters[whole, False]
        base = f"{pointer}->base_addr" if axes else pointer
        gaps = [f"{pointer}->dim[{axis}].sm" for axis in axes]
        if is_object(symbol):
            base = f"(void *){pointer}[0]"
            gaps = [f"{pointer}[{axis + 1}] - {pointer}[0]" for axis in axes]
        self.fields.append(Field(c_type, pointer, base))
        strides = (
            self._field("int64_t ", f"{pointer}_stride{n}", x) for n, x in enumerate(gaps, 1)
        )
        return Storage(pointer, tuple(name(INDEX, each) for each in strides))

    def of_view(self, symbol: Symbol, what: str, axis: int) -> Value:
        """A module array's lower bound, extent or stride."""
        key = symbol, f"{what}[{axis}]"
        if key not in self._view_fields:
            source = f"{self._views[symbol]}.{key[1]}"
            text = self._field("int64_t ", f"{symbol.name}_{what}{axis + 1}", source)
            self._view_fields[key] = name(INDEX, text)
        return self._view_fields[key]

    def _field(self, c_type: str, wish: str, source: str) -> str:
        self.fields.append(Field(c_type, self._names.fresh(wish), source))
        return self.fields[-1].name
