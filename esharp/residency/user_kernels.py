"""Matches each kernel that the user gives with `--kernel` to the procedure that it stands for.

For `subroutine smooth(n, u, v)`, with `n` and `u(:)` INTENT(IN) and `v(n)` INTENT(OUT), the kernel
must take `(int n, const double *u, int64_t u_1, double *v)`. Any other is an error.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from esharp.analysis.facts import Facts
from esharp.errors import KernelError
from esharp.ir.entities import Attribute, Category, Procedure, Scope, Shape, Symbol
from esharp.ir.queries import INDIRECT, has_component
from esharp.ir.source import Location, SourceStatement
from esharp.ir.statement_walk import has_entry, procedure_scopes
from esharp.ir.symbols import tagged
from esharp.kernel_heads import KernelHead, Parameter
from esharp.options import Device
from esharp.records import frozen
from esharp.residency.bounds import hides_its_size

_INTEGERS: dict[int, tuple[str, ...]] = {
    1: ("int8_t", "char", "signed char"),
    2: ("int16_t", "short", "short int"),
    4: ("int", "int32_t"),
    8: ("int64_t", "long", "long int", "long long", "long long int"),
}
_SPELLINGS: dict[Category, dict[int, tuple[str, ...]]] = {
    Category.INTEGER: _INTEGERS,
    Category.LOGICAL: _INTEGERS,
    Category.REAL: {4: ("float",), 8: ("double",)},
    Category.COMPLEX: {4: ("float2",), 8: ("double2",)},
}
_NO_PLAIN_DATA = INDIRECT | Attribute.OPTIONAL | Attribute.POLYMORPHIC | Attribute.VOLATILE
_OPERATORS: dict[type[ast.operator], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
}
_MOST_IN_A_BLOCK = 1024


@frozen
class Slot:
    """What one parameter of the kernel gets: an argument, or with an axis, one of its extents."""

    argument: Symbol
    axis: int | None = None

    @property
    def name(self) -> str:
        return self.argument.name + ("" if self.axis is None else f"_{self.axis + 1}")

    @property
    def is_pointer(self) -> bool:
        argument = self.argument
        is_a_number = not (argument.rank or argument.type.derived)
        return self.axis is None and not (is_a_number and not is_stored(argument))

    @property
    def spellings(self) -> tuple[str, ...]:
        """Of its C type. A structure may have any name."""
        of = self.argument.type
        if self.axis is not None:
            return _INTEGERS[8]
        return () if of.derived else _SPELLINGS[of.category][of.kind]

    def declaration(self, device: Device) -> str:
        of = self.argument.type.derived.name if self.argument.type.derived else ""
        of = self.spellings[0] if self.spellings else f"struct {of}"
        if not self.is_pointer:
            return f"{of} {self.name}"
        space = "__global " * (device == "opencl")
        return f"{space}{'const ' * (not is_stored(self.argument))}{of} *{self.name}"

    def suits(self, parameter: Parameter) -> bool:
        if parameter.is_pointer != self.is_pointer or not parameter.types:
            return False
        if self.is_pointer and not is_stored(self.argument) and not parameter.is_constant:
            return False
        return not self.spellings or not parameter.types.isdisjoint(self.spellings)


@frozen
class Size:
    """An extent of an argument, or with no axis all its elements, or the value of a scalar."""

    argument: Symbol
    axis: int | None = None


Count = tuple[Size | str, ...]  # an integer expression, in which strings are C


@frozen
class UserKernel:
    scope: Scope
    source: SourceStatement  # the procedure's first statement
    arguments: tuple[Symbol, ...]  # with a function's result last
    slots: tuple[Slot, ...]
    heads: dict[Device, KernelHead]
    # The threads along x and y, and those of a block, on each kind of device.
    shapes: dict[Device, tuple[tuple[Count, Count], tuple[int, int]]]
    symbol: str  # of the kernel that we put around the user's
    launch: str  # the C function that the host calls


def is_stored(argument: Symbol) -> bool:
    return not (argument.is_intent_in or argument.has(Attribute.VALUE))


def user_kernels(facts: Facts, given: Sequence[KernelHead]) -> list[UserKernel]:
    found: list[UserKernel] = []
    for name in dict.fromkeys(each.file.name for each in given):
        scopes = [x for x in procedure_scopes(facts.program) if x.procedure and x.name == name]
        if not scopes and not facts.options.unit:
            raise KernelError(f"--kernel {name}: the program has no procedure of that name")
        if len(scopes) > 1:
            places = " and ".join(str(each.header.location) for each in scopes if each.header)
            raise KernelError(f"--kernel {name}: there is more than one such procedure: {places}")
        heads = {each.file.device: each for each in given if each.file.name == name}
        found += (_matched(facts, each, heads, len(found) + 1) for each in scopes)
    return found


def _matched(
    facts: Facts, scope: Scope, heads: dict[Device, KernelHead], number: int
) -> UserKernel:
    procedure, source = scope.procedure, scope.header
    assert procedure and source
    arguments = (*procedure.dummies, *filter(None, [procedure.result]))
    if why := next(_obstacles(facts, procedure, scope, arguments), None):
        raise KernelError(f"no kernel can stand for {scope.name}: {why}", source.location)
    slots = tuple(
        Slot(each, axis)
        for each in arguments
        for axis in (None, *range(each.rank if each.shape is Shape.ASSUMED_SHAPE else 0))
    )
    for head in heads.values():
        _check_parameters(head, slots, source.location)
    shapes = {device: _shape(head, arguments) for device, head in heads.items()}
    symbol, launch = f"esharp_user_{number}", tagged(f"esharp_offer_{number}", facts.options.unit)
    return UserKernel(scope, source, arguments, slots, heads, shapes, symbol, launch)


def _obstacles(
    facts: Facts, procedure: Procedure, scope: Scope, arguments: tuple[Symbol, ...]
) -> Iterator[str]:
    if procedure.is_elemental:
        yield "it is elemental, and a kernel takes whole arrays"
    if not facts.graph.is_pure(procedure):
        yield facts.graph.impurity(procedure).message
    if not scope.body or has_entry(scope):
        yield "it has no statement for the CPU to run, or it has an ENTRY"
    if not any(map(is_stored, arguments)):
        yield "it stores to no argument"
    for each in arguments:
        derived = each.type.derived
        if each.has(_NO_PLAIN_DATA):
            yield f"{each.name} is allocatable, a pointer, optional, polymorphic or volatile"
        is_array = each.rank and each.has(Attribute.DUMMY)
        if each.shape is Shape.ASSUMED_SIZE or (is_array and hides_its_size(each)):
            yield f"the size of {each.name} is not known; give it a last bound other than * or 1"
        if derived and (derived.has_bindings or has_component(each.type, INDIRECT)):
            yield f"the type of {each.name} has bindings, or pointer or allocatable components"
        if not derived and each.type.kind not in _SPELLINGS.get(each.type.category, {}):
            yield f"a device has no type for {each.name}"


def _check_parameters(head: KernelHead, slots: tuple[Slot, ...], origin: Location) -> None:
    pairs = zip(slots, head.parameters, strict=False)
    odd = next(((slot, given) for slot, given in pairs if not slot.suits(given)), None)
    if len(slots) != len(head.parameters):
        fault = f"has {len(head.parameters)} parameters, and needs {len(slots)}"
    elif odd:
        fault = f"has `{odd[1].spelling}` in place of `{odd[0].declaration(head.file.device)}`"
    else:
        return
    wanted = ", ".join(each.declaration(head.file.device) for each in slots)
    advice = f"For the procedure at {origin}, it must take ({wanted})"
    raise KernelError(f"the kernel {head.symbol} {fault}. {advice}", head.location)


def _shape(
    head: KernelHead, arguments: tuple[Symbol, ...]
) -> tuple[tuple[Count, Count], tuple[int, int]]:
    """By default, each element of the first array that it stores, or else reads, gets a thread."""
    where, named = head.pragma or head.location, {x.name.upper(): x for x in arguments}
    arrays = sorted((each for each in arguments if each.rank), key=lambda x: not is_stored(x))
    threads = [_count(each, named, where) for each in head.threads]
    x, y, *_ = *(threads or [(Size(each),) for each in arrays[:1]]), ("1",), ("1",)
    given = [each.value if isinstance(each, ast.Constant) else None for each in head.block]
    sides = [each for each in given if isinstance(each, int) and each > 0]
    width, height, *_ = *(sides or ([32, 8] if len(threads) == 2 else [256])), 1, 1
    if len(sides) < len(given) or width * height > _MOST_IN_A_BLOCK:
        raise KernelError(
            f"a block takes whole numbers, for 1 to {_MOST_IN_A_BLOCK} threads", where
        )
    return (x, y), (width, height)


def _count(tree: ast.expr, named: dict[str, Symbol], where: Location) -> Count:
    match tree:
        case ast.Constant(value=int(value)) if value < 2**31:
            return (str(int(value)),)
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            divisor = right.value if isinstance(right, ast.Constant) else 0
            if divisor or not isinstance(operator, ast.Div):
                sides = (_count(each, named, where) for each in (left, right))
                return ("(", *next(sides), f" {_OPERATORS[type(operator)]} ", *next(sides), ")")
        case ast.Name(name) if (scalar := named.get(name)) and not Slot(scalar).is_pointer:
            if scalar.type.category is Category.INTEGER:
                return (Size(scalar),)
        case ast.Call(ast.Name("SIZE"), [ast.Name(name), *axes], []) if name in named:
            array = named[name]
            match axes:
                case [] if array.rank:
                    return (Size(array),)
                case [ast.Constant(value=int(axis))] if 1 <= axis <= array.rank:
                    return (Size(array, axis - 1),)
    allowed = (
        "integer INTENT(IN) arguments, size(a), size(a, DIM), +, -, * and division by a number"
    )
    raise KernelError(f"`{ast.unparse(tree).lower()}` cannot count threads. Use {allowed}", where)
