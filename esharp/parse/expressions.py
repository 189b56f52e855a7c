"""Gives each name in an expression its meaning, and each node its type and rank."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from esharp.ir.entities import (
    LOGICAL,
    UNKNOWN,
    Attribute,
    Category,
    DerivedType,
    Entity,
    Generic,
    Procedure,
    Scope,
    Symbol,
    Type,
    UnknownName,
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
    Opaque,
    Part,
    ProcedureName,
    StructureConstructor,
    Triplet,
    Unary,
)
from esharp.ir.intrinsics import HAS_TARGET
from esharp.ir.source import Location, SourceStatement
from esharp.parse import intrinsic_names, syntax
from esharp.parse.bindings import Member, choose_member, choose_operator, has_member
from esharp.parse.environment import Environment
from esharp.parse.intrinsic_boz import with_boz_typed
from esharp.parse.intrinsic_calls import intrinsic_call
from esharp.parse.intrinsic_ieee import class_test, ieee_function, with_class_typed
from esharp.parse.intrinsic_parts import PART_FUNCTIONS, complex_part
from esharp.parse.literals import read_literal
from esharp.parse.mentions import MentionsWithin
from esharp.parse.operators import binary_type, unary_type
from esharp.parse.overloads import Actual, Fit, arrange, choose_specific
from esharp.parse.tokens import Tokens, Unreadable
from esharp.parse.type_specs import read_bare_type

Span = tuple[int, int]

_CHARACTER_KINDS = {"ascii": 1, "default": 1, "iso_10646": 4}


class Typer:
    """Types the expressions of one statement."""

    def __init__(self, env: Environment, source: SourceStatement) -> None:
        self.env = env
        self._source = source
        self._depth = 0

    def mentions(self, span: Span) -> MentionsWithin:
        return MentionsWithin(self._source.text, span, self.env.scope)

    def unread(self, tokens: Tokens, why: str) -> Opaque:
        """Text that we do not parse."""
        return replace(self.opaque(tokens.span, why), rank=self.env.note_variables(tokens))

    def read(self, tokens: Tokens) -> Expr:
        try:
            node = syntax.parse_expression(tokens, self._source.location)
        except Unreadable as error:
            return self.unread(tokens, str(error))
        return self.typed(node)

    def typed(self, node: syntax.Node) -> Expr:
        self._depth += 1
        syntax.check_depth(self._depth, self._source.location)
        if isinstance(node, syntax.Reference):
            expr = self._reference(node)
        elif isinstance(node, syntax.Infix):
            expr = self._operation(node.operator, [node.left, node.right], node.span)
        elif isinstance(node, syntax.Prefix):
            expr = self._operation(node.operator, [node.operand], node.span)
        elif isinstance(node, syntax.ComplexPair):
            expr = self._complex(node)
        elif isinstance(node, syntax.Constructor):
            expr = self._constructor(node)
        else:
            assert isinstance(node, syntax.Constant)
            try:
                expr = read_literal(
                    node.token, self._source.text, self.env.scope, self.env.world.meaning
                )
            except Unreadable as error:
                expr = self.opaque(node.span, str(error))
        self._depth -= 1
        return expr

    def opaque(
        self, span: Span, why: str, inside: Sequence[Expr] = (), cause: Location | None = None
    ) -> Opaque:
        """An opaque expression. If one of those `inside` it is opaque, that one is to blame."""
        if inner := _first_opaque(inside):
            why, cause = inner.why, inner.cause
        rank = max((each.rank for each in inside), default=0)
        text = self._source.text[span[0] : span[1]]
        return Opaque(
            UNKNOWN, rank, text, why, cause, self.mentions(span), tuple(inside), span=span
        )

    def _applied(self, function: str, span: Span, why: str, operands: Sequence[Expr]) -> Opaque:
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
        if _first_opaque(operands):
            return self._applied(operator, span, "", operands)
        rank = max(operand.rank for operand in operands)
        if len(operands) == 1 and (result := unary_type(operator, operands[0])):
            return Unary(result, rank, operator, operands[0], span=span)
        kind = self.env.world.integer.kind
        if len(operands) == 2 and (result := binary_type(operator, operands[0], operands[1], kind)):
            return Binary(result, rank, operator, operands[0], operands[1], span=span)
        call = self.defined(f"operator({operator})", operands, operator, span)
        if isinstance(call, Fit):
            return self.opaque(span, f"the operator {operator} could not be resolved", operands)
        return call

    def defined(self, generic: str, operands: list[Expr], spelling: str, span: Span) -> Expr | Fit:
        """The call that a defined operator or assignment makes. Fit.NO if surely none fits."""
        actuals = [(None, operand) for operand in operands]
        bound = choose_operator(self.env, generic, operands)
        free = choose_specific(self.env, generic, actuals)
        if bound is Fit.NO:
            return free if isinstance(free, Fit) else self.call(free, actuals, spelling, span)
        # An interface can compete with a binding only if one of the two is elemental.
        if isinstance(bound, Fit) or isinstance(free, Procedure):
            return Fit.UNSURE
        if free is Fit.UNSURE and bound.procedure.is_elemental:
            return Fit.UNSURE
        return self._member_call(bound, None, spelling, span)

    def bound_call(self, node: syntax.Reference) -> Expr:
        """`x%f(y)`, or in a CALL statement `x%f` too."""
        *path, last = node.steps
        holder = self._reference(syntax.Reference(node.span, path))
        return self._call_of(replace(holder, span=None), last, node.span)

    def _call_of(self, holder: Expr, step: syntax.Step, span: Span) -> Expr:
        actuals = self.actuals(step.lists[0] if step.lists else [], span)
        inside = [holder, *(value for _, value in actuals)]
        if isinstance(holder, Designator) and has_member(holder.type.derived, step.name):
            if member := choose_member(self.env, holder, step.name, actuals):
                return self._member_call(member, holder, step.name, span)
        return self.opaque(span, f"the type-bound {step.name} could not be resolved", inside)

    def _member_call(self, member: Member, holder: Expr | None, spelling: str, span: Span) -> Expr:
        call = self.call(member.procedure, member.actuals, spelling, span)
        if not isinstance(call, Call):
            return call
        return replace(call, passed=member.passed, holder=holder if member.passed is None else None)

    def _class_test(self, operator: str, value: Expr, ieee_class: Expr, span: Span) -> Expr:
        if isinstance(value, Opaque):
            return self._applied(operator, span, "", [value])
        test = Intrinsic(LOGICAL, value.rank, "ieee_class", (value, ieee_class), span=span)
        return test if operator == "==" else Unary(LOGICAL, test.rank, ".not.", test, span=span)

    def _complex(self, node: syntax.ComplexPair) -> Expr:
        parts = (self.typed(node.real), self.typed(node.imaginary))
        if _first_opaque(parts):
            return self.opaque(node.span, "", parts)
        kinds = [part.type.kind for part in parts if part.type.category is Category.REAL]
        result = Type(Category.COMPLEX, max(kinds, default=self.env.world.meaning.real_kinds[0]))
        return Intrinsic(result, 0, "cmplx", parts, span=node.span)

    def _constructor(self, node: syntax.Constructor) -> Expr:
        inside: list[Expr] = []
        values: list[Expr] = []
        items = self._items(node.items, values, inside)
        try:
            if node.type_spec:
                element = read_bare_type(node.type_spec, self.env, self.read)
            else:
                element = values[0].type if values else UNKNOWN
        except Unreadable:
            element = UNKNOWN
        if element == UNKNOWN or _first_opaque(values + inside):
            why = "the type of an array constructor is not known"
            return replace(self.opaque(node.span, why, values + inside), rank=1)
        if not node.type_spec:
            return ArrayConstructor(element, 1, items, span=node.span)
        _, *named = self.mentions(node.type_spec.span)
        mentions = tuple(each for each in named if not each.is_assigned)
        return ArrayConstructor(element, 1, items, node.type_spec.text, mentions, span=node.span)

    def _items(
        self, nodes: list[syntax.Node | syntax.Loop], values: list[Expr], controls: list[Expr]
    ) -> tuple[Expr | ImpliedDo, ...]:
        """Type a constructor's items, and gather its `values` and the `controls` of its loops."""
        items: list[Expr | ImpliedDo] = []
        for node in nodes:
            if isinstance(node, syntax.Node):
                values.append(self.typed(node))
                items.append(values[-1])
                continue
            start, stop, *step = (self.typed(bound) for bound in node.bounds)
            controls += [start, stop, *step]
            index = Symbol(node.variable, self.env.index_type(node.variable))
            if index.type.category is not Category.INTEGER:
                why = f"the index {index.name} is not known to be an integer"
                controls.append(self.opaque(node.bounds[0].span, why))
            outer, self.env = self.env, self.env.with_indices([index])
            inner = self._items(node.items, values, controls)
            self.env = outer
            items.append(ImpliedDo(index, start, stop, step[0] if step else None, inner))
        return tuple(items)

    def _reference(self, node: syntax.Reference) -> Expr:
        if part := self._intrinsic_part(node):
            return part
        first = node.steps[0]
        is_applied = bool(first.lists) and not _is_substring(first.lists[0])
        entity = self.env.scope.lookup(first.name) if is_applied else self.env.variable(first.name)
        if isinstance(entity, Symbol) and (entity.rank or not is_applied):
            return self._designator(entity, node)
        if is_applied and len(node.steps) == 1 and len(first.lists) == 1:
            return self._function(first, node.span)
        inside = [each for step in node.steps for each in self._listed(step)]
        unknown = self._unusable(entity, first.name, node.span, inside)
        return replace(unknown, is_array=self._shows_an_array(entity, node.steps))

    def _intrinsic_part(self, node: syntax.Reference) -> Expr | None:
        *before, last = node.steps
        if not before or last.lists or last.name not in PART_FUNCTIONS:
            return None
        holder = self._reference(syntax.Reference(node.span, before))
        if not isinstance(holder, Designator) or holder.type.derived:
            return None
        function = syntax.Step(PART_FUNCTIONS[last.name], [[]])
        variable = complex_part(holder, last.name)
        return variable or self._intrinsic(function, [(None, holder)], node.span)

    def _unusable(self, entity: Entity | None, name: str, span: Span, inside: list[Expr]) -> Opaque:
        self.env.note_pointed_at(name)
        if isinstance(entity, UnknownName):
            unknown = self.opaque(span, "", inside)
            return replace(unknown, why=f"{name}: {entity.why}", cause=entity.location)
        return self.opaque(span, f"{name} is not a variable whose type is known", inside)

    def _listed(self, step: syntax.Step) -> list[Expr]:
        """All the expressions in a step's parentheses."""
        return _expressions_in(
            self._subscript(argument) for arguments in step.lists for argument in arguments
        )

    def _subscript(self, argument: syntax.Argument) -> Expr | Triplet:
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
                    return self._call_of(owner, step, node.span)
            if why or not path:
                why = why or f"{step.name} is not a data component that esharp knows"
                inside += self._listed(step)
                continue
            symbol = path[-1]
            lists = [tuple(map(self._subscript, arguments)) for arguments in step.lists]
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

    def actuals(self, arguments: list[syntax.Argument], span: Span) -> list[Actual]:
        actuals: list[Actual] = []
        for argument in arguments:
            value = self._subscript(argument)
            if isinstance(value, Triplet):
                value = replace(self.opaque(span, "this is not known to be an array"), rank=1)
            actuals.append((argument.keyword, value))
        return actuals

    def _function(self, step: syntax.Step, span: Span) -> Expr:
        name = step.name
        actuals = self.actuals(step.lists[0], span)
        values = [value for _, value in actuals]
        entity = self.env.scope.lookup(name)  # only now: in f(f(x)), the inner call settles it
        if isinstance(entity, Generic):
            given = [(keyword, self._passed(value) or value) for keyword, value in actuals]
            specific = choose_specific(self.env, name, given)
            if specific is Fit.NO and (entity.structure or name in intrinsic_names.FUNCTIONS):
                entity = entity.structure
            elif isinstance(specific, Fit):
                return self.opaque(span, f"the generic {name} could not be resolved", values)
            else:
                entity = specific
        if isinstance(entity, DerivedType):
            return self._structure(entity, actuals, name, span)
        if isinstance(entity, UnknownName):
            if function := ieee_function(self.env.scope, name):
                return self._intrinsic(replace(step, name=function), actuals, span)
            return self._unusable(entity, name, span, values)
        if not isinstance(entity, Procedure):
            # A type declaration alone does not hide an intrinsic.
            is_dummy = entity is not None and entity.has(Attribute.DUMMY)
            if name in intrinsic_names.RECENT and name not in self.env.world.declared_intrinsic:
                if entity or self.env.implicit_type(name).type != UNKNOWN:
                    why = f"{name} may be an external function; declare it INTRINSIC if it is not"
                    return self.opaque(span, why, values)
            if name in intrinsic_names.FUNCTIONS and not is_dummy:
                if entity is not None:
                    self.env.unit.scope.typed_intrinsic_calls.add(self._source.start)
                return self._intrinsic(step, actuals, span)
            spec = self.env.implicit_type(name)
            result = replace(entity) if entity else Symbol(name, spec.type, length=spec.length)
            entity = external_procedure(name, result, entity)
        if entity.result is None or entity.result.type == UNKNOWN:
            return self.opaque(span, f"the result of {name} is not known", values)
        if hidden := _hidden_from(entity, self.env.scope):
            why = f"the statement function {name} reads {hidden}, which means another thing here"
            return self.opaque(span, why, values)
        pairs = zip(entity.dummies, values, strict=False) if entity.definition is not None else ()
        if any((dummy.type, 0) != (value.type, value.rank) for dummy, value in pairs):
            return self.opaque(span, f"an argument of {name} is not of its dummy's type", values)
        return self.call(entity, actuals, name, span)

    def _intrinsic(self, step: syntax.Step, actuals: list[Actual], span: Span) -> Expr:
        def call(given: list[Actual]) -> Expr:
            return intrinsic_call(step.name, given, span, self.env.world.meaning)

        with suppress(Unreadable):
            actuals = with_boz_typed(step.name, step.lists[0], actuals, call)
        if step.name == "ieee_value":
            actuals = with_class_typed(self.env.scope, step.lists[0], actuals)
        values = [value for _, value in actuals]
        if step.name in ("associated", "present") and len(values) == 1:
            if subject := self._procedure_named(step.lists[0][0].value, values[0]):
                result = Type(Category.LOGICAL, self.env.world.integer.kind)
                name = HAS_TARGET if step.name == "associated" else step.name
                return Intrinsic(result, 0, name, (subject,), span=span)
        if step.name == "selected_char_kind" and values and isinstance(values[0], Literal):
            kind = _CHARACTER_KINDS.get(str(values[0].value).rstrip().lower(), -1)
            return Literal(self.env.world.integer, 0, kind, span=span)
        generic = intrinsic_names.generic_name(step.name)
        if _first_opaque(values):
            return self._applied(generic, span, "", values)
        try:
            return call(actuals)
        except Unreadable as error:
            return self._applied(generic, span, str(error), values)

    def _procedure_named(self, node: object, typed: Expr) -> Expr | None:
        """A dummy procedure or a procedure pointer, which may be a component."""
        if not isinstance(typed, Opaque) or not isinstance(node, syntax.Reference):
            return None
        *path, last = node.steps
        if not path:
            name = self._passed(typed)
            return name if isinstance(name, ProcedureName) and name.procedure.indirection else None
        holder = self._reference(syntax.Reference(node.span, path))
        derived = holder.type.derived
        if not isinstance(holder, Designator) or not derived or last.lists:
            return None
        parts = (*holder.parts, *map(Part, derived.path_to(last.name)))
        is_pointer = last.name in derived.pointers
        return Designator(parts[-1].symbol.type, 0, parts, span=node.span) if is_pointer else None

    def _structure(
        self, derived: DerivedType, actuals: list[Actual], name: str, span: Span
    ) -> Expr:
        inside = [value for _, value in actuals]
        structure = _constructed(derived, actuals) if derived.is_complete else None
        if structure is None:
            return self.opaque(span, f"esharp does not model the constructor of {name}", inside)
        if _first_opaque(inside):
            return self.opaque(span, "", inside)
        return replace(structure, spelling=name, span=span)

    def _passed(self, actual: Expr | None) -> Expr | None:
        """The bare name of a procedure is opaque anywhere but among arguments."""
        entity = self.env.scope.lookup(actual.text.lower()) if isinstance(actual, Opaque) else None
        if actual is None or not isinstance(entity, Procedure):
            return actual
        return ProcedureName(UNKNOWN, 0, entity, span=actual.span)

    def call(
        self, procedure: Procedure, actuals: Sequence[Actual], spelling: str, span: Span
    ) -> Expr:
        values = [value for _, value in actuals]
        arguments: Sequence[Expr | None] | None = values
        if procedure.has_interface:
            arguments = arrange([dummy.name for dummy in procedure.dummies], actuals)
        if arguments is not None and procedure.has_interface:
            pairs = zip(procedure.dummies, arguments, strict=True)
            arguments = [
                x if dummy.has(Attribute.POINTER) else self._passed(x) for dummy, x in pairs
            ]
        result = procedure.result
        is_unknown = procedure in self.env.world.unready or (result and result.type == UNKNOWN)
        # An opaque argument leaves the rank of an elemental call in doubt.
        if arguments is None or is_unknown or (procedure.is_elemental and _first_opaque(values)):
            why = f"the interface of {spelling} is not understood"
            return self._applied("elemental" if procedure.is_elemental else "", span, why, values)
        rank = result.rank if result else 0
        if procedure.is_elemental:
            rank = max((value.rank for value in values), default=0)
        type_ = result.type if result else UNKNOWN
        call = Call(type_, rank, procedure, tuple(arguments), spelling, span=span)
        if not procedure.has_interface:
            self.env.world.implicit_calls.setdefault(procedure, []).append(call)
        return call


def external_procedure(name: str, result: Symbol | None, declared: Symbol | None) -> Procedure:
    """A procedure with no interface. It takes the place of what was `declared` like a variable."""
    procedure = Procedure(name, result=result, has_interface=False)
    if declared is None or not declared.has(Attribute.DUMMY | Attribute.POINTER):
        procedure.link_name = name
    if result is not None:
        result.attributes &= ~(Attribute.DUMMY | Attribute.OPTIONAL | Attribute.SAVE)
    if declared is not None and declared.owner is not None:
        declared.owner.names[declared.name] = procedure
        declared.type = UNKNOWN
    return procedure


def _constructed(derived: DerivedType, actuals: list[Actual]) -> StructureConstructor | None:
    """The values of inherited components go into a constructor of the parent."""
    own = [
        [each.name for each in level.components[level.is_extension :]]
        for level in reversed(derived.ancestry())
    ]
    names = [name for level in own for name in level]
    parents = [each.components[0].name for each in derived.ancestry() if each.is_extension]
    values = arrange(names + parents, actuals)
    # gfortran also takes a value of the parent's type in the place of its first component.
    first = actuals[0][1].type.derived if actuals and actuals[0][0] is None else None
    if values is None or first in derived.ancestry()[1:]:
        return None
    given = dict(zip(names + parents, values, strict=True))
    if any(given[name] for name in derived.pointers):
        return None

    def of_level(level: DerivedType) -> StructureConstructor:
        listed = [given[each.name] for each in level.components]
        if level.parent and listed[0] is None:
            listed[0] = of_level(level.parent)
        return StructureConstructor(Type(Category.DERIVED, 0, level), 0, tuple(listed), level.name)

    return of_level(derived)


def _hidden_from(function: Procedure, caller: Scope) -> str:
    """gfortran lets a statement function see its caller's index or dummy of the same name."""
    mentions = list(function.definition or ())
    for each in mentions:  # grows as we go
        if caller.lookup(each.name) is not (entity := each.entity):
            return each.name
        if isinstance(entity, Procedure) and entity is not function:
            mentions += (x for x in entity.definition or () if x not in mentions)
    return ""


def _first_opaque(expressions: Iterable[Expr]) -> Opaque | None:
    for each in expressions:
        if isinstance(each, Opaque):
            return each
    return None


def _expressions_in(subscripts: Iterable[Expr | Triplet]) -> list[Expr]:
    found: list[Expr] = []
    for each in subscripts:
        found += [each] if isinstance(each, Expr) else filter(None, vars(each).values())
    return found


def _is_substring(arguments: list[syntax.Argument]) -> bool:
    return len(arguments) == 1 and isinstance(arguments[0].value, syntax.Colons)
