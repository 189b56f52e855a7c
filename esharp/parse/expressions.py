"""Gives each name in an expression its meaning, and each node its type and rank.

Operators and designators are typed here, calls in `calls.py` and constructors in `constructors.py`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from esharp.ir.entities import LOGICAL, UNKNOWN, Category, Entity, Symbol, UnknownName
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Opaque, Part, Triplet, Unary
from esharp.ir.queries import first_opaque
from esharp.ir.source import Location, SourceStatement
from esharp.parse import syntax
from esharp.parse.bindings import has_member
from esharp.parse.calls import call_through, defined_call, function_reference, intrinsic_reference
from esharp.parse.constructors import array_constructor, complex_constructor
from esharp.parse.environment import Environment
from esharp.parse.intrinsic_ieee import class_test
from esharp.parse.intrinsic_parts import PART_FUNCTIONS, complex_part
from esharp.parse.literals import read_literal
from esharp.parse.mentions import MentionsWithin
from esharp.parse.operators import binary_type, unary_type
from esharp.parse.overloads import Fit
from esharp.parse.tokens import Tokens, Unreadable

Span = tuple[int, int]


class Typer:
    """Types the expressions of one statement."""

    def __init__(self, env: Environment, source: SourceStatement) -> None:
        self.env = env
        self.source = source
        self._depth = 0

    def mentions(self, span: Span) -> MentionsWithin:
        return MentionsWithin(self.source.text, span, self.env.scope)

    def unread(self, tokens: Tokens, why: str) -> Opaque:
        """Text that we do not parse."""
        return replace(self.opaque(tokens.span, why), rank=self.env.note_variables(tokens))

    def read(self, tokens: Tokens) -> Expr:
        try:
            node = syntax.parse_expression(tokens, self.source.location)
        except Unreadable as error:
            return self.unread(tokens, str(error))
        return self.typed(node)

    def typed(self, node: syntax.Node) -> Expr:
        self._depth += 1
        syntax.check_depth(self._depth, self.source.location)
        if isinstance(node, syntax.Reference):
            expr = self.reference(node)
        elif isinstance(node, syntax.Infix):
            expr = self._operation(node.operator, [node.left, node.right], node.span)
        elif isinstance(node, syntax.Prefix):
            expr = self._operation(node.operator, [node.operand], node.span)
        elif isinstance(node, syntax.ComplexPair):
            expr = complex_constructor(self, node)
        elif isinstance(node, syntax.Constructor):
            expr = array_constructor(self, node)
        else:
            assert isinstance(node, syntax.Constant)
            try:
                expr = read_literal(
                    node.token, self.source.text, self.env.scope, self.env.world.meaning
                )
            except Unreadable as error:
                expr = self.opaque(node.span, str(error))
        self._depth -= 1
        return expr

    def opaque(
        self, span: Span, why: str, inside: Sequence[Expr] = (), cause: Location | None = None
    ) -> Opaque:
        """An opaque expression. If one of those `inside` it is opaque, that one is to blame."""
        if inner := first_opaque(inside):
            why, cause = inner.why, inner.cause
        rank = max((each.rank for each in inside), default=0)
        text = self.source.text[span[0] : span[1]]
        return Opaque(
            UNKNOWN, rank, text, why, cause, self.mentions(span), tuple(inside), span=span
        )

    def applied(self, function: str, span: Span, why: str, operands: Sequence[Expr]) -> Opaque:
        """An operator, an intrinsic or an elemental function whose result is not known."""
        return replace(self.opaque(span, why, operands), applies=function)

    def _shows_an_array(self, entity: Entity | None, steps: Sequence[syntax.Step]) -> bool:
        """Whether a reference that is not understood has a section, or names a whole array."""
        variable = entity.variable if isinstance(entity, UnknownName) else entity
        for step in steps:
            if step is not steps[0]:
                is_array = step.name in self.env.world.array_components
                may_be_array = True
            else:
                is_array = isinstance(variable, Symbol) and variable.rank > 0
                may_be_array = is_array or not isinstance(variable, Symbol)
            subscripts = step.lists[0] if step.lists else []
            is_section = any(isinstance(each.value, syntax.Colons) for each in subscripts)
            if (is_section and may_be_array) or (is_array and not subscripts):
                return True
        return False

    def _operation(self, operator: str, nodes: list[syntax.Node], span: Span) -> Expr:
        if operator in ("==", "/=") and (test := class_test(self.env.scope, nodes)):
            return self._class_test(operator, self.typed(test[0]), test[1], span)
        operands = [self.typed(node) for node in nodes]
        if first_opaque(operands):
            return self.applied(operator, span, "", operands)
        rank = max(operand.rank for operand in operands)
        if len(operands) == 1 and (result := unary_type(operator, operands[0])):
            return Unary(result, rank, operator, operands[0], span=span)
        kind = self.env.world.integer.kind
        if len(operands) == 2 and (result := binary_type(operator, operands[0], operands[1], kind)):
            return Binary(result, rank, operator, operands[0], operands[1], span=span)
        call = defined_call(self, f"operator({operator})", operands, operator, span)
        if isinstance(call, Fit):
            return self.opaque(span, f"the operator {operator} could not be resolved", operands)
        return call

    def _class_test(self, operator: str, value: Expr, ieee_class: Expr, span: Span) -> Expr:
        if isinstance(value, Opaque):
            return self.applied(operator, span, "", [value])
        test = Intrinsic(LOGICAL, value.rank, "ieee_class", (value, ieee_class), span=span)
        return test if operator == "==" else Unary(LOGICAL, test.rank, ".not.", test, span=span)

    def reference(self, node: syntax.Reference) -> Expr:
        if part := self._intrinsic_part(node):
            return part
        first = node.steps[0]
        is_applied = bool(first.lists) and not _is_substring(first.lists[0])
        entity = self.env.scope.lookup(first.name) if is_applied else self.env.variable(first.name)
        if isinstance(entity, Symbol) and (entity.rank or not is_applied):
            return self._designator(entity, node)
        if is_applied and len(node.steps) == 1 and len(first.lists) == 1:
            return function_reference(self, first, node.span)
        inside = [each for step in node.steps for each in self._listed(step)]
        unknown = self._unusable(entity, first.name, node.span, inside)
        return replace(unknown, is_array=self._shows_an_array(entity, node.steps))

    def _intrinsic_part(self, node: syntax.Reference) -> Expr | None:
        *before, last = node.steps
        if not before or last.lists or last.name not in PART_FUNCTIONS:
            return None
        holder = self.reference(syntax.Reference(node.span, before))
        if not isinstance(holder, Designator) or holder.type.derived:
            return None
        function = syntax.Step(PART_FUNCTIONS[last.name], [[]])
        variable = complex_part(holder, last.name)
        return variable or intrinsic_reference(self, function, [(None, holder)], node.span)

    def _unusable(self, entity: Entity | None, name: str, span: Span, inside: list[Expr]) -> Opaque:
        self.env.note_pointed_at(name)
        if isinstance(entity, UnknownName):
            unknown = self.opaque(span, "", inside)
            return replace(unknown, why=f"{name}: {entity.why}", cause=entity.location)
        return self.opaque(span, f"{name} is not a variable whose type is known", inside)

    def _listed(self, step: syntax.Step) -> list[Expr]:
        """All the expressions in a step's parentheses."""
        return _expressions_in(
            self.subscript(argument) for arguments in step.lists for argument in arguments
        )

    def subscript(self, argument: syntax.Argument) -> Expr | Triplet:
        value = argument.value
        if isinstance(value, syntax.Node):
            return self.typed(value)
        bounds = (value.lower, value.upper, value.stride)
        return Triplet(*(self.typed(bound) if bound else None for bound in bounds))

    def _designator(self, root: Symbol, node: syntax.Reference) -> Expr:
        parts: list[Part] = []
        inside: list[Expr] = []
        substring = None
        rank, why = 0, ""
        for step in node.steps:
            holder = parts[-1].symbol.type.derived if parts else None
            path = holder.path_to(step.name) if holder else [] if parts else [root]
            if not why and has_member(holder, step.name):
                why = f"{step.name} is a procedure"
                is_call = step is node.steps[-1] and len(step.lists) == 1
                if is_call and all(each.type.category is Category.INTEGER for each in inside):
                    owner = Designator(parts[-1].symbol.type, rank, tuple(parts))
                    return call_through(self, owner, step, node.span)
            if why or not path:
                why = why or f"{step.name} is not a data component that esharp knows"
                inside += self._listed(step)
                continue
            symbol = path[-1]
            lists = [tuple(map(self.subscript, arguments)) for arguments in step.lists]
            inside += _expressions_in(each for listed in lists for each in listed)
            subscripts = lists.pop(0) if lists and symbol.rank else None
            if len(lists) == 1 and len(lists[0]) == 1 and isinstance(lists[0][0], Triplet):
                substring = lists[0][0]
            elif lists or (subscripts is not None and len(subscripts) != symbol.rank):
                why = f"the subscripts of {step.name} are not understood"
            if subscripts is None:
                rank += symbol.rank
            for each in subscripts or ():
                rank += 1 if isinstance(each, Triplet) else min(each.rank, 1)
            if symbol.type == UNKNOWN:
                why = f"the type of {step.name} is not known"
            parts += map(Part, path[:-1])
            is_plain = step.name == symbol.name and not (holder and holder.is_parent(symbol))
            parts.append(Part(symbol, subscripts, "" if is_plain else step.name))
        if not why and any(each.type.category is not Category.INTEGER for each in inside):
            why = "a subscript is not an integer"
        if why:
            opaque = self.opaque(node.span, why, inside)
            is_array = self._shows_an_array(root, node.steps)
            return replace(opaque, rank=max(rank, opaque.rank), is_array=is_array)
        return Designator(parts[-1].symbol.type, rank, tuple(parts), substring, span=node.span)


def _expressions_in(subscripts: Iterable[Expr | Triplet]) -> list[Expr]:
    found: list[Expr] = []
    for each in subscripts:
        found += [each] if isinstance(each, Expr) else filter(None, vars(each).values())
    return found


def _is_substring(arguments: list[syntax.Argument]) -> bool:
    return len(arguments) == 1 and isinstance(arguments[0].value, syntax.Colons)
