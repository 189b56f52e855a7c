"""USE association, and the intrinsic modules."""

from __future__ import annotations

import re
from collections.abc import Sequence

from esharp.ir.constants import REAL_KINDS, integer_value
from esharp.ir.entities import (
    UNKNOWN,
    Attribute,
    Category,
    DerivedType,
    Dimension,
    Entity,
    Generic,
    Scope,
    ScopeKind,
    Symbol,
    Type,
    UnknownName,
)
from esharp.ir.expressions import Literal
from esharp.ir.source import Location
from esharp.parse.environment import Environment, World
from esharp.parse.grammar import Use, read_use
from esharp.parse.intrinsic_ieee import IeeeName, is_only_in_arithmetic
from esharp.parse.outline import Phrase
from esharp.parse.summaries.imports import Opened
from esharp.parse.tokens import Unreadable

_CONSTANTS: dict[str, dict[int, str]] = {
    "iso_fortran_env": {
        0: "error_unit",
        1: "int8",
        2: "int16",
        4: "int32 real32",
        5: "input_unit",
        6: "output_unit",
        8: "int64 real64 character_storage_size file_storage_size",
        16: "real128",
        32: "numeric_storage_size",
        -1: "iostat_end",
        -2: "iostat_eor",
    },
    "iso_c_binding": {
        1: "c_signed_char c_int8_t c_int_least8_t c_bool c_char",
        2: "c_short c_int16_t c_int_least16_t",
        4: "c_int c_int32_t c_int_least32_t c_float c_float_complex",
        8: """c_long c_long_long c_size_t c_int64_t c_int_least64_t c_intmax_t c_intptr_t
            c_ptrdiff_t c_double c_double_complex""",
        16: "c_int128_t c_int_least128_t c_float128 c_float128_complex",
        **({10: "c_long_double c_long_double_complex"} if 10 in REAL_KINDS else {}),
    },
}
# A pattern for the other names of each module.
_OTHER_NAMES = {
    "iso_fortran_env": r"""atomic_(?:int|logical)_kind|(?:character|integer|logical|real)_kinds
        |compiler_(?:options|version)|(?:event|lock|team)_type|iostat_inquire_internal_unit
        |stat_(?:(?:un)?locked\w*|(?:failed|stopped)_image)|(?:initial|current|parent)_team
        |logical(?:8|16|32|64)|real16|uint(?:8|16|32|64)""",
    "iso_c_binding": r"""c_(?:u?int_fast\d+_t|long_double\w*|null_\w+|alert|backspace|form_feed
        |new_line|carriage_return|(?:horizontal|vertical)_tab|(?:fun)?ptr|(?:fun)?loc|associated
        |f_(?:proc)?pointer|sizeof)""",
    "ieee_arithmetic": r"ieee_\w+",
    "ieee_exceptions": r"ieee_\w+",
    "ieee_features": r"ieee_\w+",
    "omp_lib": r"omp_\w+|openmp_version",
    "omp_lib_kinds": r"omp_\w+",
    "openacc": r"acc_\w+|openacc_version",
}


def apply_uses(env: Environment, phrases: Sequence[Phrase]) -> None:
    """Take a scope's USE statements together: a rename in one hides the old name from all."""
    uses: list[tuple[Use, Location]] = []
    for phrase in phrases:
        try:
            uses.append((read_use(phrase.rest), phrase.source.location))
        except Unreadable:
            why = "a USE statement is not understood"
            env.scope.hidden_names = UnknownName("", phrase.source.location, why)
    renamed = {(use.module, old) for use, _ in uses for new, old in use.names if new != old}
    for use, location in uses:
        module = _find_module(env.world, use, location)
        why = f"the source of module {use.module} was not given"
        if module is not None:
            why = f"its declaration in module {use.module} is not understood"
        why = env.world.missing.get(use.module, why)
        for new, old in use.names:
            entity = module.scope.names.get(old) if module else None
            _make_visible(env, new, entity or UnknownName(new, location, why), location)
        if use.is_only:
            continue
        if module is None:
            env.scope.hidden_names = UnknownName(use.module, location, why)
            continue
        if module.scope.hidden_names and module.is_public_by_default:
            env.scope.hidden_names = module.scope.hidden_names
        _use_all(env, module, {old for owner, old in renamed if owner == use.module}, location)


def add_compiled_module(world: World, name: str, module: Opened) -> None:
    """One that has no summary. It hides only the names that its module file lists."""
    world.missing[name] = module.why
    if module.names is None:
        return
    scope = Scope(ScopeKind.MODULE, name)
    world.modules[name] = Environment(world, scope, None, {})
    for each in module.names.names:
        scope.names[each] = unknown = UnknownName(each, Location(module.path, 1), module.why)
        if each in module.names.arrays:
            unknown.variable = Symbol(each, UNKNOWN, (Dimension(None, None),))
    world.array_components |= module.names.array_components
    for each, (kind, value) in module.names.integers.items():
        scope.names[each] = _constant(each, Literal(Type(Category.INTEGER, kind), 0, value), scope)


def _constant(name: str, value: Literal, owner: Scope) -> Symbol:
    return Symbol(name, value.type, attributes=Attribute.PARAMETER, initial=value, owner=owner)


def _use_all(env: Environment, module: Environment, renamed: set[str], location: Location) -> None:
    """A module may have thousands of names and users, so most names are copied in bulk."""
    names, given = env.scope.names, module.exported.copy()
    for name in renamed:
        given.pop(name, None)
    for name in sorted(given.keys() & names.keys() | given.keys() & module.generic_names):
        _make_visible(env, name, given.pop(name), location)
    names.update(given)


def _find_module(world: World, use: Use, location: Location) -> Environment | None:
    if use.module in world.modules and not use.is_intrinsic:
        return world.modules[use.module]
    if use.module not in _OTHER_NAMES:
        return None
    key = f"intrinsic {use.module}"
    if key not in world.modules:
        scope = Scope(ScopeKind.MODULE, use.module)
        world.modules[key] = Environment(world, scope, None, {})
        why = f"esharp does not model this part of {use.module}"
        for name in re.findall(rf"\b(?:{_OTHER_NAMES[use.module]})\b", world.text, re.X):
            if use.module == "ieee_arithmetic":
                scope.names[name] = IeeeName(name, location, why)
            elif not is_only_in_arithmetic(name):
                scope.names[name] = UnknownName(name, location, why)
        for value, names in _CONSTANTS.get(use.module, {}).items():
            for name in names.split():
                scope.names[name] = _constant(name, Literal(world.integer, 0, value), scope)
    return world.modules[key]


def _make_visible(env: Environment, name: str, entity: Entity, location: Location) -> None:
    scope = env.scope
    present = scope.names.get(name)
    if present is entity:
        return
    if isinstance(entity, Generic) or isinstance(present, Generic):
        # Each scope has its own Generic, since it may add to it.
        merged = Generic(name)
        for each in (present, entity):
            extend_generic(merged, each)
        scope.names[name] = merged
        env.generic_names.add(name)
    elif present is None:
        scope.names[name] = entity
    elif not _is_same_constant(present, entity):
        scope.names[name] = UnknownName(name, location, "two modules give this name")


def _is_same_constant(one: Entity, other: Entity) -> bool:
    """As when two compiled modules each pass on a kind from a third."""
    if not isinstance(one, Symbol) or not isinstance(other, Symbol) or one.type != other.type:
        return False
    if one.rank or other.rank or not one.attributes & other.attributes & Attribute.PARAMETER:
        return False
    value = integer_value(one.initial) if one.type.category is Category.INTEGER else None
    return value is not None and value == integer_value(other.initial)


def extend_generic(generic: Generic, other: Entity | None) -> None:
    """Add to `generic` what another entity of its name offers."""
    if isinstance(other, Generic):
        generic.specifics = list(dict.fromkeys(generic.specifics + other.specifics))
        generic.structure = generic.structure or other.structure
        generic.is_complete &= other.is_complete
    elif isinstance(other, DerivedType):
        generic.structure = generic.structure or other
    elif isinstance(other, UnknownName):
        generic.is_complete = False
