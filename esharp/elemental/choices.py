"""The run-time questions that decide what a call reaches, and the answers that a lowering assumes.

A question asks for an object's dynamic type, or for the target of a procedure pointer or a dummy
procedure. Its answer is an address, which the host compares with that of each *choice* in view:

    type_table(law) == type_table(spring())      target(f) == target(square)
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field

from esharp.ir import make
from esharp.ir.entities import INDEX, UNKNOWN, Category, DerivedType, Procedure, Symbol, Type
from esharp.ir.expressions import Expr, Intrinsic, ProcedureName, StructureConstructor
from esharp.ir.walk import descendants
from esharp.records import frozen

Choice = DerivedType | Procedure
Choices = tuple[Choice, ...]


@frozen
class Question:
    subject: Expr  # an object or a pointer component, or else a ProcedureName
    asks_type: bool
    guards: tuple[Expr, ...] = ()  # unless these hold, one after another, the subject may not exist

    def test(self, choices: Sequence[Choice]) -> Expr:
        """Whether the answer is one of these."""
        name = "type_table" if self.asks_type else "target"
        ours, *theirs = (
            make.intrinsic(name, INDEX, each) for each in (self.subject, *map(_example, choices))
        )
        return make.any_of(make.compare(ours, "==", each) for each in theirs)


def asks_runtime(condition: Expr) -> bool:
    """Whether it is made of the tests of questions. Those take calls, and guard no other test."""
    names = (each.name for each in descendants(condition) if isinstance(each, Intrinsic))
    return not {"type_table", "target"}.isdisjoint(names)


def _example(choice: Choice) -> Expr:
    if isinstance(choice, Procedure):
        return ProcedureName(UNKNOWN, 0, choice)
    omitted = (None,) * len(choice.components)
    return StructureConstructor(Type(Category.DERIVED, 0, choice), 0, omitted, choice.name)


class Undecided(Exception):
    """The steps depend on the answer. Within each group of choices they are the same so far."""

    def __init__(self, question: Question, groups: Sequence[Choices]) -> None:
        super().__init__()
        self.question, self.groups = question, groups


@frozen
class Outlook:
    """What one lowering of a site can find out about its calls. By default, nothing."""

    can_test: bool = False  # the host can ask the runtime, and fall back on the statement
    can_name: Callable[[Symbol], bool] = lambda _: False
    can_ask: Callable[[Procedure], bool] = lambda _: False  # for a pointer's or a dummy's target
    can_recognise: Callable[[Choice], bool] = lambda _: False  # the host can get its address
    sees_all_types: Callable[[], bool] = lambda: False
    # The site's own name for a variable that a procedure has in COMMON.
    counterpart: Callable[[Symbol], Symbol | None] = lambda _: None
    assumed: Mapping[Question, Choices] = field(default_factory=dict)
