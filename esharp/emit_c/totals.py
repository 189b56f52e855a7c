"""The totals of a kernel that reduces: their structure, and the function that combines two."""

from __future__ import annotations

from collections.abc import Iterable

from esharp.emit_c.control import Control
from esharp.emit_c.expressions import Expressions
from esharp.emit_c.memory import Place
from esharp.emit_c.text import Names, Writer
from esharp.emit_c.types import Structures
from esharp.emit_c.values import Value
from esharp.ir import make
from esharp.ir.loops import Body
from esharp.ir.walk import accumulated_outside


def structure(tag: str, members: Iterable[str]) -> list[str]:
    return [f"struct {tag} {{", *(f"  {member};" for member in members), "};", ""]


class Totals:
    """`prefix` is that of the kernel's own names."""

    def __init__(self, prefix: str, body: Body) -> None:
        self.folds, names = accumulated_outside(body), Names()
        self.members = [names.fresh(each.symbol.name) for each in self.folds]
        self.tag, self.combine = f"{prefix}_totals", f"{prefix}_combine"

    def definition(self, structures: Structures) -> list[str]:
        pairs = zip(self.folds, self.members, strict=True)
        members = [f"{structures.stored(fold.symbol.type)} {text}" for fold, text in pairs]
        return structure(self.tag, members) if members else []

    def declare(self, control: Control) -> list[Value]:
        """The variables that a body folds into."""
        return [
            control.declare(each.symbol, make.fold_identity(each.fold, each.symbol.type))
            for each in self.folds
        ]

    def combining_function(self, expressions: Expressions, attribute: str = "") -> list[str]:
        if not self.folds:
            return []
        expressions.ops.out = out = Writer()
        control, memory = Control(expressions), expressions.places.memory
        head = f"static void {self.combine}(void *es_result, const void *es_block)"
        with out.block(attribute + head):
            out.line(f"struct {self.tag} *es_total = es_result;")
            out.line(f"const struct {self.tag} *es_partial = es_block;")
            for each, member in zip(self.folds, self.members, strict=True):
                places = [Place(f"{holder}->{member}") for holder in ("es_total", "es_partial")]
                total, partial = (memory.read(place, each.symbol.type) for place in places)
                memory.write(places[0], control.folded(each.fold, total, partial))
        return [*out.lines, ""]

    def around(self, run: str, expressions: Expressions) -> list[str]:
        """An entry point's statement, with `es_total` taken from the host's variables and back."""
        results = [expressions.operands.result(make.variable(each.symbol)) for each in self.folds]
        starts = ", ".join(f"*{each}" for each in results)
        ends = (f"*{a} = es_total.{b};" for a, b in zip(results, self.members, strict=True))
        return [f"struct {self.tag} es_total = {{{starts}}};", run, *ends] if results else [run]
