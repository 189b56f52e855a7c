"""The rule that a function changes no argument and no module variable."""

from __future__ import annotations

from collections.abc import Iterator

from esharp.check.rules import Breach, Rule
from esharp.check.statements import specifiers
from esharp.check.units import CheckedUnit, nodes
from esharp.ir.entities import Attribute, Category, Scope, ScopeKind, Symbol
from esharp.ir.expressions import Call, Designator
from esharp.ir.source import SourceStatement
from esharp.ir.statements import Action, Assignment, CallStatement, Do, Statement
from esharp.parse.outline import Phrase, classify
from esharp.parse.tokens import Tokens

# For each intrinsic subroutine, the positions of the arguments that it sets.
_OUTPUTS = {
    "random_number": (0,),
    "cpu_time": (0,),
    "system_clock": (0, 1, 2),
    "date_and_time": (0, 1, 2, 3),
    "mvbits": (3,),
}


class Effects:
    """What each procedure changes outside itself, through the subroutines that it calls too."""

    def __init__(self) -> None:
        self._outside: dict[Scope, list[Symbol]] = {}

    def breaches(self, unit: CheckedUnit) -> Iterator[Breach]:
        scope = unit.scope
        if unit.keyword != "function" or scope is None or scope.procedure is None:
            return
        changed = set()
        for source, symbol in self._changes(scope):
            if symbol.has(Attribute.DUMMY) or _is_module_variable(symbol):
                changed.add(symbol)
                what = "module variable" if _is_module_variable(symbol) else "argument"
                message = f"the function changes the {what} `{symbol.name}`"
                yield Breach(source.location, Rule.FUNCTION_SIDE_EFFECT, message)
        for dummy in scope.procedure.dummies:
            if dummy.has(Attribute.INTENT_OUT) and dummy not in changed:
                message = f"the function's argument `{dummy.name}` is not `intent(in)`"
                yield Breach(unit.place, Rule.FUNCTION_SIDE_EFFECT, message)

    def _changes(self, scope: Scope) -> Iterator[tuple[SourceStatement, Symbol]]:
        for node in nodes(scope):
            if isinstance(node, Statement):
                yield from ((node.source, symbol) for symbol in self._changed_by(node, scope))

    def _changed_by(self, statement: Statement, scope: Scope) -> Iterator[Symbol]:
        if isinstance(statement, Assignment) and isinstance(statement.target, Designator):
            yield statement.target.root
        elif isinstance(statement, Do) and statement.range:
            yield statement.range.variable
        elif isinstance(statement, CallStatement) and isinstance(statement.call, Call):
            yield from self._changed_by_call(statement.call)
        elif isinstance(statement, Action):
            phrase = classify(statement.source)
            for variable in _set_by(phrase):
                symbol = scope.lookup(variable.word())
                if isinstance(symbol, Symbol):
                    yield symbol
            if phrase.keyword == "write":
                unit = specifiers(phrase.rest).get("unit", phrase.rest.cut(1))
                symbol = scope.lookup(unit.word())
                if isinstance(symbol, Symbol) and symbol.type.category is Category.CHARACTER:
                    yield symbol

    def _changed_by_call(self, call: Call) -> Iterator[Symbol]:
        callee = call.procedure.scope
        if callee is not None and callee not in self._outside:
            self._outside[callee] = []  # ends a recursion
            self._outside[callee] = list(
                dict.fromkeys(
                    symbol
                    for _, symbol in self._changes(callee)
                    if symbol.owner is not callee or symbol.has(Attribute.DUMMY)
                )
            )
        outside = self._outside[callee] if callee else []
        yield from (symbol for symbol in outside if symbol.owner is not callee)
        for dummy, argument in zip(call.procedure.dummies, call.arguments, strict=False):
            is_set = dummy.has(Attribute.INTENT_OUT) or dummy in outside
            if is_set and isinstance(argument, Designator):
                yield argument.root


def _is_module_variable(symbol: Symbol) -> bool:
    return symbol.owner is not None and symbol.owner.kind is ScopeKind.MODULE


def _set_by(phrase: Phrase) -> list[Tokens]:
    """The variables that a statement with no node of its own sets."""
    keyword, rest = phrase.keyword, phrase.rest
    bracketed = rest.at(0).width if rest.word() == "(" else 0
    given = specifiers(rest)
    statuses = [given[name] for name in ("stat", "iostat") if name in given]
    if keyword == "=>":
        return [rest]
    if keyword in ("allocate", "deallocate", "nullify"):
        listed = rest.cut(1, bracketed - 1).split()
        return [each for each in listed if each.word(1) != "="] + statuses
    if keyword == "read":
        items = rest.cut(bracketed).split() if bracketed else rest.split()[1:]
        return [_first_variable(item) for item in items] + statuses
    if keyword == "call":
        arguments = rest.cut(2, len(rest) - 1).split()
        outputs = (arguments[at] for at in _OUTPUTS.get(rest.word(), ()) if at < len(arguments))
        return [each.cut(2) if each.word(1) == "=" else each for each in outputs]
    return statuses


def _first_variable(item: Tokens) -> Tokens:
    while item.word() == "(":  # an implied DO
        item = item.cut(1)
    return item
