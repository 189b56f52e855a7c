"""Lowered steps as text, for tests and for debugging. It reads like Fortran, and is not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from esharp.ir.entities import Attribute, Category, Symbol, Type
from esharp.ir.expressions import (
    ArrayConstructor,
    Binary,
    Call,
    Designator,
    Expr,
    ImpliedDo,
    Intrinsic,
    Literal,
    Opaque,
    ProcedureName,
    StructureConstructor,
    Triplet,
    Unary,
)
from esharp.ir.loops import (
    Accumulate,
    Declare,
    Finish,
    Invoke,
    Label,
    Leave,
    Let,
    Loop,
    MatrixProduct,
    Measure,
    MeasureHidden,
    ParallelLoop,
    Point,
    Reallocate,
    Region,
    Repeat,
    Require,
    Resume,
    RunningSum,
    Settle,
    Step,
    Store,
    When,
)
from esharp.ir.walk import bodies

_LEVELS = (".eqv. .neqv.", ".or.", ".and.", ".not.", "== /= < <= > >=", "//", "+ -", "* /", "**")
_BINDING = {operator: level for level, row in enumerate(_LEVELS) for operator in row.split()}

Item = Expr | Triplet | ImpliedDo | None


def dump(body: Iterable[Step]) -> str:
    """One line a step. Generated names start with $, and namesakes are told apart by a number."""
    return "\n".join(_Printer().lines(body))


def show(expr: Expr) -> str:
    return _Printer().text(expr)


def _type(of: Type) -> str:
    return f"{of.category.value}({of.derived.name if of.derived else of.kind})"


def _binding(expr: Expr) -> int:
    if isinstance(expr, Literal) and str(expr.value).startswith("-"):
        return _BINDING["-"]
    operator = expr.operator if isinstance(expr, Unary | Binary) else ""
    return _BINDING.get(operator, len(_LEVELS))


class _Printer:
    def __init__(self) -> None:
        self._names: dict[Symbol | Label, str] = {}
        self._uses: Counter[str] = Counter()

    def lines(self, body: Iterable[Step]) -> Iterator[str]:
        for step in body:
            yield self._head(step)
            for position, inner in enumerate(bodies(step)):
                if position and inner:
                    yield "else"
                yield from (f"  {line}" for line in self.lines(inner))

    def _head(self, step: Step) -> str:
        text, name = self.text, self._name
        match step:
            case Let():
                return f"let {name(step.symbol)} = {text(step.value)}"
            case Declare(symbol):
                bounds = self._list(Triplet(each.lower, each.upper) for each in symbol.dimensions)
                return f"{_type(symbol.type)} {name(symbol)}{bounds and f'({bounds})'}"
            case Store():
                return f"{text(step.target)} = {text(step.value)}"
            case Invoke():
                return f"call {text(step.call)}"
            case Accumulate():
                order = ", in order" if step.in_order else ""
                return f"{name(step.symbol)} {step.fold.value}= {text(step.value)}{order}"
            case When():
                return f"if {text(step.condition)}"
            case Loop():
                kind = "lanes" if step.has_lanes else "each" if step.is_independent else "do"
                limits = self._list([step.start, step.stop, step.step]).removesuffix(", 1")
                return f"{kind} {name(step.variable)} = {limits}"
            case Repeat():
                return "repeat"
            case Region():
                return f"region {name(step.label)}"
            case Leave():
                return f"leave {name(step.label)}"
            case ParallelLoop():
                axes = zip(step.indices, step.extents, strict=True)
                return "parallel " + ", ".join(f"{name(i)} = 1:{text(n)}" for i, n in axes)
            case Reallocate():
                lowers, extents = self._list(step.lowers), self._list(step.extents)
                return f"reallocate {text(step.target)} from [{lowers}] shape [{extents}]"
            case Point():
                return f"{text(step.pointer)} => {text(step.source) if step.source else 'null'}"
            case MatrixProduct():
                return f"{text(step.result)} = tiled matmul({self._list([step.left, step.right])})"
            case RunningSum():
                return f"running sum of {text(step.counts)}(1:{text(step.extent)})"
            case Measure():
                axes_text = "".join(f", to {text(last)} in {text(n)}" for last, n in step.axes)
                axes_text += f" up to {text(step.last)}" if step.last else ""
                return f"measure {name(step.symbol)} from {text(step.first)}{axes_text}"
            case MeasureHidden():
                return f"measure {name(step.symbol)} by {step.routine}"
            case Require():
                return f"require {text(step.condition)}"
            case Settle():
                return f"settle for {text(step.place)}" if step.place else "settle"
            case Resume():
                return f"resume the loop at {text(step.offset)} from its start"
            case Finish():
                statement = step.source.text
                for (start, end), value in sorted(step.replacements, key=lambda r: -r[0][0]):
                    statement = statement[:start] + text(value) + statement[end:]
                return f"finish {statement}"
        raise TypeError(f"cannot print {type(step).__name__}")

    def _name(self, named: Symbol | Label) -> str:
        if isinstance(named, Symbol) and not named.has(Attribute.GENERATED):
            return named.name
        if named not in self._names:
            self._uses[named.name] += 1
            count = self._uses[named.name]
            self._names[named] = f"${named.name}" + (f".{count}" if count > 1 else "")
        return self._names[named]

    def _list(self, items: Iterable[Item]) -> str:
        return ", ".join(map(self.text, items))

    def _arguments(self, arguments: Iterable[Expr | None]) -> str:
        """An absent one is _, or left out at the end."""
        listed = list(arguments)
        while listed and listed[-1] is None:
            listed.pop()
        return "(" + ", ".join("_" if each is None else self.text(each) for each in listed) + ")"

    def _operand(self, expr: Expr, least: int) -> str:
        return self.text(expr) if _binding(expr) >= least else f"({self.text(expr)})"

    def text(self, item: Item) -> str:
        match item:
            case None:
                return ""
            case Triplet(lower, upper, stride):
                return ":".join(map(self.text, [lower, upper, *filter(None, [stride])]))
            case ImpliedDo():
                limits = self._list(filter(None, [item.start, item.stop, item.step]))
                return f"({self._list(item.items)}, {self._name(item.variable)} = {limits})"
            case Literal(value=bool(truth)):
                return ".true." if truth else ".false."
            case Literal(value=value):
                return repr(value) if item.type.category is Category.CHARACTER else str(value)
            case Designator():
                parts = (
                    self._name(part.symbol)
                    + (f"({self._list(part.subscripts)})" if part.subscripts else "")
                    for part in item.parts
                )
                return "%".join(parts) + (
                    f"({self.text(item.substring)})" if item.substring else ""
                )
            case Unary(operator="()"):
                return f"({self.text(item.operand)})"
            case Unary():
                gap = " " if item.operator == ".not." else ""
                return item.operator + gap + self._operand(item.operand, _binding(item) + 1)
            case Binary():
                level, groups_right = _binding(item), item.operator == "**"
                left = self._operand(item.left, level + groups_right)
                right = self._operand(item.right, level + (not groups_right))
                return f"{left} {item.operator} {right}"
            case Intrinsic():
                return item.name + self._arguments(item.arguments)
            case Call():
                return item.procedure.name + self._arguments(item.arguments)
            case ProcedureName():
                return item.procedure.name
            case ArrayConstructor():
                return f"[{self._list(item.items)}]"
            case StructureConstructor():
                return _type(item.type) + self._arguments(item.values)
            case Opaque():
                return f"opaque({item.text!r})"
        raise TypeError(f"cannot print {type(item).__name__}")
