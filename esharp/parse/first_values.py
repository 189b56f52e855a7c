"""Marks the locals whose values at the start of a call may matter.

The standard gives a local no value there, but gfortran's flags do: under -fno-automatic it has the
one from the last call, and under -finit-real and its kin a fixed one. Most locals are set before
they are read, and to those the flags mean nothing. The others get the attribute SAVE or PRESET.
"""

from __future__ import annotations

from dataclasses import replace

from esharp.ir import make
from esharp.ir.entities import Attribute, Category, Scope, Symbol, Type, UnknownName
from esharp.ir.expressions import Expr
from esharp.ir.queries import INDIRECT
from esharp.ir.statement_walk import (
    all_statements,
    construct_scopes,
)
from esharp.ir.statements import (
    Construct,
    Forall,
)
from esharp.ir.unset_reads import read_before_set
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
    unset = read_before_set(scope)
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
