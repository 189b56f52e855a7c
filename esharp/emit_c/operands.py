"""What a kernel takes from the host: values, arrays, and views of module variables."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from esharp.emit_c.layout import Structures, check_scalar, part_type
from esharp.emit_c.text import Names
from esharp.emit_c.values import Value, joined, name
from esharp.ir import make
from esharp.ir.entities import INDEX, Attribute, Category, ScopeKind, Shape, Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.interface import Argument, Passing
from esharp.ir.queries import is_object
from esharp.reasons import Reason, Refusal


@dataclass(frozen=True)
class Storage:
    pointer: str  # to its elements' type if it is contiguous, and else to char
    strides: tuple[Value, ...] = ()  # in bytes; none if it is contiguous


class Operands:
    def __init__(
        self,
        names: Names,
        structures: Structures,
        host_can_name: Callable[[Symbol], bool],
        accessor_of: Callable[[Symbol], str],
    ) -> None:
        self._names, self._structures = names, structures
        self.host_can_name, self._accessor_of = host_can_name, accessor_of
        self._arguments: dict[tuple[Expr, bool], Argument] = {}
        self._storage: dict[Expr, Storage] = {}
        self._view_fields: dict[tuple[Symbol, str], Value] = {}
        self.parameters: list[str] = []  # of the entry point, in the order of `arguments`
        self.fields: list[tuple[str, str, str]] = []  # C type, name, and value in the entry point
        self.views: dict[Symbol, tuple[str, str]] = {}  # the view's name, and its accessor's

    @property
    def arguments(self) -> tuple[Argument, ...]:
        return tuple(self._arguments.values())

    def parameter(self, wish: str, actual: Expr, passing: Passing, c_type: str) -> str:
        """For the entry point alone."""
        key = actual, passing is Passing.VALUE
        if key not in self._arguments:
            self._arguments[key] = Argument(self._names.fresh(wish), actual, passing)
            self.parameters.append(f"{c_type}{self._arguments[key].name}")
        return self._arguments[key].name

    def mark_written(self, whole: Expr) -> None:
        if (whole, False) in self._arguments:
            self._arguments[whole, False] = replace(self._arguments[whole, False], is_written=True)

    def value(self, wish: str, expr: Expr) -> Value:
        check_scalar(expr.type)
        if expr.type.category is Category.COMPLEX:
            part = part_type(expr.type)
            real, imaginary = (make.intrinsic(each, part, expr) for each in ("real", "aimag"))
            return joined([self.value(f"{wish}_re", real), self.value(f"{wish}_im", imaginary)])
        stored = self._structures.stored(expr.type)
        text = self.parameter(wish, expr, Passing.VALUE, f"{stored} ")
        field = ("bool " if expr.type.category is Category.LOGICAL else f"{stored} ", text, text)
        if field not in self.fields:
            self.fields.append(field)
        return name(expr.type, text)

    def storage(self, whole: Designator) -> Storage:
        """Of a scalar, or of a whole array."""
        if whole not in self._storage:
            self._storage[whole] = self._new_storage(whole)
        return self._storage[whole]

    def _new_storage(self, whole: Designator) -> Storage:
        symbol = whole.parts[-1].symbol
        if is_object(symbol):
            message = f"{symbol.name} has type-bound procedures, or is polymorphic"
            raise Refusal(Reason.OBJECT_ORIENTED, message)
        is_flat = symbol.shape in (Shape.EXPLICIT, Shape.ASSUMED_SIZE)
        is_flat |= symbol.has(Attribute.ALLOCATABLE)
        c_type = self._structures.stored(symbol.type)
        c_type = f"{c_type} *" if is_flat or not symbol.rank else "char *"
        axes = range(0 if is_flat else symbol.rank)
        if not self.host_can_name(whole.root):
            pointer = self._field(c_type, symbol.name, f"(void *){self._view(symbol)}.base")
            strides = (self.of_view(symbol, "stride", axis) for axis in axes)
            return Storage(pointer, tuple(strides))
        if not axes:
            pointer = self.parameter(symbol.name, whole, Passing.ADDRESS, c_type)
            self.fields.append((c_type, pointer, pointer))
            return Storage(pointer)
        pointer = self.parameter(symbol.name, whole, Passing.DESCRIPTOR, "const CFI_cdesc_t *")
        self.fields.append((c_type, pointer, f"{pointer}->base_addr"))
        spacings = (
            self._field("int64_t ", f"{pointer}_stride{axis + 1}", f"{pointer}->dim[{axis}].sm")
            for axis in axes
        )
        return Storage(pointer, tuple(name(INDEX, each) for each in spacings))

    def of_view(self, symbol: Symbol, what: str, axis: int) -> Value:
        """A module array's lower bound, extent or stride."""
        key = symbol, f"{what}[{axis}]"
        if key not in self._view_fields:
            source = f"{self._view(symbol)}.{key[1]}"
            text = self._field("int64_t ", f"{symbol.name}_{what}{axis + 1}", source)
            self._view_fields[key] = name(INDEX, text)
        return self._view_fields[key]

    def _view(self, symbol: Symbol) -> str:
        if symbol.owner is None or symbol.owner.kind is not ScopeKind.MODULE:
            message = f"a procedure that it calls reads {symbol.name}, which the site cannot name"
            raise Refusal(Reason.INACCESSIBLE, message)
        if symbol not in self.views:
            self.views[symbol] = self._names.fresh(f"{symbol.name}_view"), self._accessor_of(symbol)
        return self.views[symbol][0]

    def _field(self, c_type: str, wish: str, source: str) -> str:
        self.fields.append((c_type, self._names.fresh(wish), source))
        return self.fields[-1][1]
