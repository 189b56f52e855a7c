"""Marks the locals whose values at the start of a call may matter.

The standard gives a local no value there, but gfortran's flags do: under -fno-automatic it has the
one from the last call, and under -finit-real and its kin a fixed one. Most locals are set before
they are read, and to those the flags mean nothing. The others get the attribute SAVE or PRESET.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from esharp.ir import make
from esharp.ir.entities import Attribute, Category, Scope, Symbol, Type, UnknownName
from esharp.ir.expressions import Designator, Expr, Triplet
from esharp.ir.queries import INDIRECT, is_inquiry
from esharp.ir.statement_walk import (
    all_statements,
    construct_scopes,
    expressions_of,
    has_entry,
    inner_bodies,
    mentions_of,
    other_operands,
)
from esharp.ir.statements import (
    Action,
    Assignment,
    CallStatement,
    Construct,
    Do,
    Entry,
    Forall,
    If,
    Jump,
    Select,
    Statement,
)
from esharp.ir.walk import children
from esharp.options import Meaning

_HAS_ITS_VALUE = Attribute.DUMMY | Attribute.PARAMETER | Attribute.COMMON | Attribute.SAVE
_REAL_BITS = {
    4: {"inf": 0x7F80_0000, "-inf": -0x80_0000, "nan": 0x7FC0_0000},
    8: {"inf": 0x7FF0 << 48, "-inf": -0x10 << 48, "nan": 0x7FF8 << 48},
}


def mark_first_values(scope: Scope, meaning: Meaning) -> None:
    """`scope` is a program unit or a procedure. Its constructs are marked with it."""
    if not (meaning.saves_locals or meaning.presets) or not scope.body:
        return
    procedure, presets = scope.procedure, dict(meaning.presets)
    result = procedure.result if procedure else None
    saves = meaning.saves_locals and not (procedure and procedure.is_recursive)
    unset = _Reads(scope).before_set
    concurrent = construct_scopes(x for x in all_statements(scope.body) if isinstance(x, Forall))
    constructs = (each for each in all_statements(scope.body) if isinstance(each, Construct))
    for inner in (scope, *(each.scopes[0] for each in constructs if each.keyword == "block")):
        own = [x for x in inner.names.values() if isinstance(x, Symbol) and x.owner is inner]
        variables = [x for x in own if not x.has(_HAS_ITS_VALUE)]
        saved = [x for x in variables if x is not result or _is_static_result(x, scope)]
        if saves and inner.body:
            has_unknown = any(isinstance(each, UnknownName) for each in inner.names.values())
            is_pure = procedure is not None and procedure.is_pure  # then gfortran allows none
            inner.saves_locals = not is_pure and (bool(saved) or has_unknown)
        for symbol in variables:
            if inner.saves_locals and symbol in saved:
                if symbol in unset or symbol.has(INDIRECT | Attribute.TARGET) or _is_kept(symbol):
                    symbol.attributes |= Attribute.SAVE
            elif symbol in unset and not symbol.has(INDIRECT):
                _preset(symbol, presets)
        if inner in concurrent:  # a site may take its place, so it gets no SAVE that it can spare
            inner.saves_locals &= any(each.has(Attribute.SAVE) for each in saved)
        for symbol in own:
            if symbol.type.derived and symbol.is_intent_out:
                _preset(symbol, presets)


def _is_static_result(result: Symbol, scope: Scope) -> bool:
    """gfortran keeps one that has a name of its own, unless the caller gives it its place."""
    is_callers = result.rank > 0 or result.type.category is Category.CHARACTER
    return result.name != scope.name and not is_callers and not result.has(INDIRECT)


def _is_kept(symbol: Symbol) -> bool:
    """Whether to be saved changes it anyway: it is finalized, or reached by another name."""
    derived = symbol.type.derived
    return symbol.has(Attribute.ALIAS) or (derived is not None and derived.has_finalizer)


def _preset(symbol: Symbol, presets: dict[str, str]) -> None:
    category = symbol.type.category
    name = "real" if category is Category.COMPLEX else category.value
    if name in presets:
        symbol.attributes |= Attribute.PRESET
        symbol.initial = _value(symbol.type, presets[name])


def _value(of: Type, written: str) -> Expr | None:
    """None if kernels cannot make it."""
    if of.category is Category.COMPLEX:
        part = _value(Type(Category.REAL, of.kind), written)
        return part and make.intrinsic("cmplx", of, part, part)
    if of.category is Category.INTEGER:
        fits = written.lstrip("+-").isdigit() and abs(int(written)) < 1 << 8 * min(of.kind, 4) - 1
        return make.integer(int(written), of) if fits else None
    if of.category is Category.LOGICAL:
        return make.number(written == "true", of)
    if of.category is not Category.REAL:
        return None
    if written == "zero":
        return make.number(0, of)
    bits = _REAL_BITS.get(of.kind, {}).get(written)
    integer = replace(of, category=Category.INTEGER)
    if bits is None:
        return None
    return make.intrinsic("transfer", of, make.integer(bits, integer), make.number(1, of), None)


class _Reads:
    """Follows the statements in order, and keeps the set of variables that are surely set."""

    def __init__(self, scope: Scope) -> None:
        self.before_set: set[Symbol] = set()
        self._result = scope.procedure.result if scope.procedure else None
        # What is surely set wherever a jump lands. None until we meet the first jump.
        self._at_labels: frozenset[Symbol] | None = frozenset() if has_entry(scope) else None
        known: frozenset[Symbol] = frozenset()
        has_jump = any(map(_jumps, all_statements(scope.body)))
        for statement in scope.body:
            if self._at_labels is None and has_jump and _has_jump_or_label(statement):
                self._at_labels = known
            known = self._after(statement, known)
        self._returns(self._landing(known) if scope.end and scope.end.label else known)
        for inner in scope.contained:  # it may be called at any time
            for statement in all_statements(inner.body):
                self._read([*expressions_of(statement), *other_operands(statement)], frozenset())
        for each in (scope, *scope.contained):
            named = map(scope.names.get, each.unmodelled_reads)
            self.before_set.update(x for x in named if isinstance(x, Symbol))

    def _body(self, body: Sequence[Statement], known: frozenset[Symbol]) -> frozenset[Symbol]:
        for statement in body:
            known = self._after(statement, known)
        return known

    def _after(self, statement: Statement, known: frozenset[Symbol]) -> frozenset[Symbol]:
        if statement.source.label or isinstance(statement, Entry):
            known = self._landing(known)
        if isinstance(statement, Assignment) and not statement.defined:
            target = statement.target
            if isinstance(target, Designator):
                self._read([*children(target), statement.value], known)
                return known | {target.root} if _is_whole(target) else known
        self._read([*expressions_of(statement), *other_operands(statement)], known)
        if isinstance(statement, Do) and statement.range:
            known |= {statement.range.variable}
        if isinstance(statement, Jump) and statement.keyword == "return":
            self._returns(known)
        ends = [self._body(each, known) for each in inner_bodies(statement)]
        if ends and self._at_labels is not None:
            return self._landing(known)  # a jump may land on its END
        return frozenset.intersection(*ends) if _runs_one_body(statement) else known

    def _landing(self, known: frozenset[Symbol]) -> frozenset[Symbol]:
        return known if self._at_labels is None else known & self._at_labels

    def _returns(self, known: frozenset[Symbol]) -> None:
        if self._result and self._result not in known:
            self.before_set.add(self._result)

    def _read(self, roots: Iterable[Expr], known: frozenset[Symbol]) -> None:
        pending = list(roots)
        while pending:
            expr = pending.pop()
            named = [each.entity for each in mentions_of(expr)]
            named += [expr.root] if isinstance(expr, Designator) else []
            self.before_set.update(x for x in named if isinstance(x, Symbol) and x not in known)
            inner = children(expr)
            asks_of_whole = is_inquiry(expr) and inner and not children(inner[0])
            pending += inner[1:] if asks_of_whole else inner


def _is_whole(target: Designator) -> bool:
    is_variable = len(target.parts) == 1 and not target.substring
    return is_variable and all(each == Triplet() for each in target.parts[0].subscripts or ())


def _runs_one_body(statement: Statement) -> bool:
    """Whether it surely runs one of its bodies to the end. EXIT can leave one with a name."""
    if isinstance(statement, If):
        return not statement.name and statement.branches[-1].condition is None
    if isinstance(statement, Select):
        return not statement.name and not all(each.choices for each in statement.cases)
    return False


def _jumps(statement: Statement) -> bool:
    return isinstance(statement, Action | CallStatement) and statement.labels != ()


def _has_jump_or_label(statement: Statement) -> bool:
    return any(_jumps(each) or each.source.label for each in all_statements([statement]))
