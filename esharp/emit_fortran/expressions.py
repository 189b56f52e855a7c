"""Prints expressions as Fortran that means the same in the scope of a site."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from esharp.emit_fortran.lines import Line, indented
from esharp.emit_fortran.names import Names
from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import (
    INDEX,
    INTEGER,
    Attribute,
    Category,
    Shape,
    Symbol,
    Type,
)
from esharp.ir.expressions import (
    ArrayConstructor,
    Binary,
    Call,
    Designator,
    Expr,
    ImpliedDo,
    Intrinsic,
    Literal,
    Part,
    ProcedureName,
    StructureConstructor,
    Triplet,
    Unary,
)
from esharp.ir.indices import lower_bound
from esharp.ir.intrinsics import HAS_TARGET, IEEE_CLASSES, IEEE_FUNCTIONS, SIGNATURES
from esharp.ir.queries import is_object, is_simple_type
from esharp.ir.walk import children, descendants
from esharp.options import Meaning
from esharp.partition.fortran_limits import given_components, written_components

_PRIMARY, _POWER, _SUM, _RELATION, _NOT = 10, 9, 7, 5, 4
_PRECEDENCE = {"**": _POWER, "*": 8, "/": 8, "+": _SUM, "-": _SUM, "//": 6}
_PRECEDENCE |= dict.fromkeys(("==", "/=", "<", "<=", ">", ">="), _RELATION)
_PRECEDENCE |= {".and.": 3, ".or.": 2, ".eqv.": 1, ".neqv.": 1}
_OUR_INTRINSICS = {"narrow": "int", "wrap": "mod", "remainder": "mod", HAS_TARGET: "associated"}

_ASKED_OF_SPANS = ("apart", "all_apart", "apart_or_in_step", "one_to_one")
_ASKED_OF_RUNTIME = (*_ASKED_OF_SPANS, "distinct", "disjoint", "address", "mapped", "idle_zero")


class Printer:
    def __init__(self, names: Names) -> None:
        self.names = names
        self._associations: dict[str, str] | None = None  # the name for each selector
        self.borrowed: set[Symbol] = set()  # our associate names for functions' results

    def text(self, expr: Expr, at_least: int = 0) -> str:
        text, precedence = self._printed(expr)
        return text if precedence >= at_least else f"({text})"

    def index(self, expr: Expr, at_least: int = 0) -> str:
        """An integer whose kind does not matter."""
        if isinstance(expr, Literal) and abs(int(expr.value)) < 2**31:
            default = Type(Category.INTEGER, self.names.meaning.integer_kind)
            return self.text(make.integer(int(expr.value), default), at_least)
        return self.text(expr, at_least)

    @contextmanager
    def describing(self, lines: list[Line]) -> Iterator[None]:
        """Puts the lines that are added meanwhile in the ASSOCIATE that `described` relies on."""
        outer, self._associations, first = self._associations, {}, len(lines)
        yield
        if self._associations:
            listed = ", ".join(f"{name} => {whole}" for whole, name in self._associations.items())
            inside = indented(lines[first:])
            lines[first:] = [Line(f"associate ({listed})"), *inside, Line("end associate")]
        self._associations = outer

    def described(self, array: Expr) -> str:
        """An array for C to take by descriptor.

        gfortran scales the strides by a field that is unset in an allocatable that its own library
        has allocated. Version 12 works it out anew for a section with explicit bounds, and version
        16 for an associate name, so this is both.
        """
        if isinstance(array, Intrinsic) and array.name == "transpose":
            (matrix,) = children(array)
            return f"{self.names.of_intrinsic('transpose')}({self.described(matrix)})"
        position = _doubtful_part(array)
        if position is None:
            return self.text(array)
        assert isinstance(array, Designator) and self._associations is not None
        part = array.parts[position]
        whole = make.whole(array.parts[: position + 1])
        first, *others = part.subscripts or [Triplet()] * part.symbol.rank
        if isinstance(first, Triplet):
            lower, upper = (
                make.intrinsic(name, INDEX, whole, make.integer(1, INTEGER))
                for name in ("lbound", "ubound")
            )
            first = Triplet(first.lower or lower, first.upper or upper, first.stride)
        # A result's strides are right, and version 16 cannot name it again before the function's
        # source. An associate name would not help strings.
        is_result = part.symbol in self.borrowed or _names_a_result(part.symbol)
        if is_result or whole.type.category is Category.CHARACTER:
            section = list(array.parts)
            section[position] = replace(part, subscripts=(first, *others))
            return self.text(replace(array, parts=tuple(section)))
        selector = self.text(whole)
        alias = self.names.alias(selector, part.symbol)
        self._associations[selector] = self._root(alias)
        parts = (Part(alias, (first, *others)), *array.parts[position + 1 :])
        return self.text(replace(array, parts=parts))

    def type_spec(self, of: Type, length: str = "*") -> str:
        if of.derived:
            return f"type({self.names.of_type(of.derived)})"
        if of.category is Category.CHARACTER:
            return f"character(len={length}{f', kind={of.kind}' if of.kind > 1 else ''})"
        return f"{of.category.value}({of.kind})"

    def _printed(self, expr: Expr) -> tuple[str, int]:
        match expr:
            case Literal():
                text = _literal(expr, self.names.meaning)
                return text, _SUM if text.startswith("-") else _PRIMARY
            case Designator():
                return self._designator(expr), _PRIMARY
            case Unary(operator="()"):
                return f"({self.text(expr.operand)})", _PRIMARY
            case Unary(operator=".not."):
                return f".not. {self.text(expr.operand, _NOT + 1)}", _NOT
            case Unary():
                return expr.operator + self.text(expr.operand, _SUM + 1), _SUM
            case Binary():
                return self._binary(expr), _PRECEDENCE[expr.operator]
            case Intrinsic(name="wrap" | "quotient" | "remainder", arguments=(_, make.ZERO)):
                return "0_8", _PRIMARY  # of an empty array, so never evaluated
            case Intrinsic(name="quotient"):
                return self._printed(make.binary("/", *children(expr)))
            case Intrinsic(name="type_table" | "target", arguments=(Expr() as subject,)):
                return self._address(subject), _PRIMARY
            case Intrinsic():
                return self._intrinsic(expr), _PRIMARY
            case ProcedureName():
                return self.names.of_procedure(expr.procedure) or expr.procedure.name, _PRIMARY
            case Call():
                return self._function(expr), _PRIMARY
            case ArrayConstructor():
                spec = self.type_spec(expr.type) if is_simple_type(expr.type) else expr.type_spec
                return (
                    f"[{f'{spec} :: ' if expr.type_spec else ''}{self._items(expr.items)}]",
                    _PRIMARY,
                )
            case StructureConstructor():
                assert expr.type.derived is not None
                name = self.names.of_type(expr.type.derived)
                values = (f"{part.name}={self.text(x)}" for part, x in given_components(expr))
                return f"{name}({', '.join(values)})", _PRIMARY
        raise TypeError(f"cannot print {type(expr).__name__}")

    def _binary(self, expr: Binary) -> str:
        left, right, level = expr.left, expr.right, _PRECEDENCE[expr.operator]
        if expr.type == INDEX and INDEX not in (left.type, right.type):
            left = make.convert(left, INDEX)
        wide = [each.type == INDEX and not isinstance(each, Literal) for each in (left, right)]
        first = (self.index if wide[1] and left.type == INDEX else self.text)(
            left, level + (level in (_POWER, _RELATION))
        )
        is_widened = wide[0] and right.type == INDEX
        second = (self.index if is_widened else self.text)(right, level + (level != _POWER))
        return f"{first}**{second}" if level == _POWER else f"{first} {expr.operator} {second}"

    def _designator(self, expr: Designator) -> str:
        texts = []
        for position in written_components(expr):
            part = expr.parts[position]
            name = part.symbol.name if position else self._root(part.symbol)
            texts.append(name + (self._subscripts(part.subscripts) if part.subscripts else ""))
        return "%".join(texts) + (self._subscripts([expr.substring]) if expr.substring else "")

    def _subscripts(self, subscripts: Iterable[Expr | Triplet]) -> str:
        def one(subscript: Expr | Triplet) -> str:
            if isinstance(subscript, Expr):
                return self.index(subscript)
            bounds = [subscript.lower, subscript.upper, *filter(None, [subscript.stride])]
            return ":".join(self.index(each) if each else "" for each in bounds)

        return f"({', '.join(map(one, subscripts))})"

    def _root(self, symbol: Symbol) -> str:
        return self.names.of_variable(symbol) or self._redeclared(symbol)

    def _redeclared(self, constant: Symbol) -> str:
        """A named constant that is out of reach is declared anew at the site."""
        whole, initial = make.variable(constant), constant.initial
        shape = constant_shape(whole)
        assert constant.has(Attribute.PARAMETER), f"the site cannot name {constant.name}"
        assert initial and shape is not None
        lowers = [integer_value(lower_bound(whole, axis)) for axis in range(constant.rank)]
        bounds = ", ".join(
            f"{low}:{(low or 0) + n - 1}" for low, n in zip(lowers, shape, strict=True)
        )
        spec = self.type_spec(
            constant.type, self.index(constant.length) if constant.length else "*"
        )
        value, name = self.text(initial), self.names.define(constant)
        self.names.constants.append(
            f"{spec}, parameter :: {name}{bounds and f'({bounds})'} = {value}"
        )
        return name

    def _items(self, items: Sequence[Expr | ImpliedDo]) -> str:
        def one(item: Expr | ImpliedDo) -> str:
            if isinstance(item, Expr):
                return self.text(item)
            counter = self.names.of_variable(item.variable)
            if counter is None:
                counter = self.names.define(item.variable)
                self.names.constants.append(f"{self.type_spec(item.variable.type)} :: {counter}")
            bounds = (self.text(each) for each in (item.start, item.stop, item.step) if each)
            return f"({self._items(item.items)}, {counter} = {', '.join(bounds)})"

        return ", ".join(map(one, items))

    def _address(self, subject: Expr) -> str:
        """Of the table of an object's type, or of a procedure."""
        if isinstance(subject, ProcedureName):
            return self.names.address_of(subject.procedure)
        if subject.type.derived is None:
            return self.names.target_of(self.text(subject))
        if isinstance(subject, StructureConstructor):
            return self.names.address_of(subject.type.derived)
        return f"{self.names.of_runtime('esharp_type_table')}({self.text(subject)})"

    def _intrinsic(self, call: Intrinsic) -> str:
        if call.name == "overlap":
            if any(map(_has_doubtful_strings, children(call))):
                return ".true."
            arrays = ", ".join(map(self.described, children(call)))
            return f"{self.names.of_runtime('esharp_overlap')}({arrays})"
        if call.name == "address" and isinstance(place := call.arguments[0], Designator):
            if is_object(place.parts[-1].symbol):
                return f"{self.names.of_runtime('esharp_object_address')}({self.text(place)})"
        if call.name in _ASKED_OF_RUNTIME:
            asked = list(map(self.described, children(call)))
            if call.name == "all_apart":
                spans = list(map(self.text, children(children(call)[0])))
                array = spans[0].removesuffix("(1)")
                if spans == [f"{array}({number + 1})" for number in range(len(spans))]:
                    asked[0] = array
            return f"{self.names.of_runtime(f'esharp_{call.name}')}({', '.join(asked)})"
        if call.name in IEEE_FUNCTIONS:
            return self._ieee_function(call)
        name = _OUR_INTRINSICS.get(call.name, call.name)
        signature = SIGNATURES[name]
        arguments = self._listed(signature.keywords, call.arguments)
        default_kinds = {Category.INTEGER: self.names.meaning.integer_kind, Category.CHARACTER: 1}
        if signature.takes_kind and call.type.kind != default_kinds.get(call.type.category):
            arguments += f", kind={call.type.kind}"
        return f"{self.names.of_intrinsic(name)}({arguments})"

    def _ieee_function(self, call: Intrinsic) -> str:
        function, arguments = self.names.of_ieee(call.name), list(map(self.text, children(call)))
        if call.name in ("ieee_value", "ieee_class"):
            arguments[1] = self.names.of_ieee(IEEE_CLASSES[integer_value(call.arguments[1]) or 0])
        if call.name == "ieee_class":
            self.names.of_ieee("operator(==)")
            return f"({function}({arguments[0]}) == {arguments[1]})"
        return f"{function}({', '.join(arguments)})"

    def _listed(self, keywords: Sequence[str], arguments: Sequence[Expr | None]) -> str:
        texts, has_gap = [], False
        for position, argument in enumerate(arguments):
            # In an intrinsic's own list, KIND comes before BACK.
            has_gap |= argument is None or "back" in keywords[position : position + 1]
            if argument is not None:
                texts.append((f"{keywords[position]}=" if has_gap else "") + self.text(argument))
        return ", ".join(texts)

    def _arguments(self, call: Call) -> str:
        keywords, arguments = [each.name for each in call.procedure.dummies], list(call.arguments)
        if call.passed is not None:
            del keywords[call.passed], arguments[call.passed]
        return self._listed(keywords, arguments)

    def _function(self, call: Call) -> str:
        name = self._callee(call)
        if name[:1].isalpha():
            return f"{name}({self._arguments(call)})"
        *left, right = (self.text(each, _PRIMARY) for each in children(call))
        return f"({' '.join([*left, name, right])})"

    def call_statement(self, call: Call) -> str:
        if call.spelling == "=":
            return " = ".join(map(self.text, children(call)))
        return f"call {self._callee(call)}({self._arguments(call)})"

    def _callee(self, call: Call) -> str:
        if holder := call.object:
            is_operator = not call.spelling[0].isalpha()
            return call.spelling if is_operator else f"{self.text(holder)}%{call.spelling}"
        return self.names.of_procedure(call.procedure) or call.spelling


def _literal(literal: Literal, meaning: Meaning) -> str:
    of, value = literal.type, literal.value
    suffix = "" if of.kind == meaning.integer_kind == 4 else f"_{of.kind}"
    if of.category is Category.LOGICAL:
        return (".true." if value else ".false.") + suffix
    if of.category is Category.CHARACTER:
        text = str(value).replace('"', '""')
        if meaning.has_escapes:
            text = re.sub(r"[\0-\x1f\\]", lambda found: f"\\x{ord(found[0]):02x}", text)
        return f'{of.kind}_"{text}"' if of.kind > 1 else f'"{text}"'
    if of.category is Category.REAL:
        suffix = "" if of.kind == meaning.real_kinds[0] == 4 else f"_{of.kind}"
        return f"{value}{'' if re.search('[.eE]', str(value)) else '.0'}{suffix}"
    if value == -(1 << 8 * of.kind - 1):
        return f"{int(value) + 1}{suffix} - 1{suffix}"
    return f"{value}{suffix}"


def _doubtful_part(array: Expr) -> int | None:
    """The position of the part that gives the array its rank, if its strides may be unset."""
    if not isinstance(array, Designator) or not array.rank:
        return None
    for position, part in enumerate(array.parts):
        symbol, subscripts = part.symbol, part.subscripts or [Triplet()]
        if not symbol.rank or not any(isinstance(each, Triplet) for each in subscripts):
            continue
        is_alias = symbol.has(Attribute.ALIAS) and symbol.shape is not Shape.ASSUMED_SIZE
        is_set = symbol.has(Attribute.POINTER | Attribute.POLYMORPHIC)
        return position if (symbol.shape is Shape.DEFERRED or is_alias) and not is_set else None
    return None


def _names_a_result(symbol: Symbol) -> bool:
    """Whether it is an associate name for a value made from a function's array result."""
    if symbol.selector is None or isinstance(symbol.selector, Designator):
        return False
    return any(isinstance(each, Call) and each.rank for each in descendants(symbol.selector))


def _has_doubtful_strings(array: Expr) -> bool:
    """Whether `described` cannot vouch for its strides."""
    position = _doubtful_part(array)
    if position is None or not isinstance(array, Designator):
        return False
    return array.parts[position].symbol.type.category is Category.CHARACTER
