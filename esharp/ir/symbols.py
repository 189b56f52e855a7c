"""The names by which the linker knows what esharp generates."""

from __future__ import annotations

import hashlib
from functools import reduce

from esharp.ir.entities import Attribute, DerivedType, Procedure, Scope, ScopeKind, Symbol

_LONGEST_TYPE_NAME = 48  # with its module's. gfortran uses a hash in place of a longer one


def tagged(name: str, unit: str) -> str:
    """A global name of one translation. `unit` is that of the options."""
    return f"{name}_{_short_digest(unit)}" if unit else name


def accessor_name(variable: Symbol, unit: str) -> str:
    """Of the procedure through which kernels find a module variable."""
    assert variable.owner is not None
    path = f"{module_key(variable.owner)} {variable.name}"
    if has_own_accessor(variable):
        path += f" for {unit}"
    return f"esharp_view_{variable.name[:32].replace('$', '_')}_{_short_digest(path)}"


def has_own_accessor(variable: Symbol) -> bool:
    """Whether we define it for another file's variable. That file exports only private ones."""
    is_public = bool(variable.owner and variable.owner.marker) and not is_hidden(variable)
    return is_public or is_bare_block(variable.owner)


def is_bare_block(module: Scope | None) -> bool:
    """Whether it is a COMMON block that is taken for a module: see analysis/common_blocks.py."""
    return module is not None and module.name.startswith("/")


def is_hidden(variable: Symbol) -> bool:
    """Whether no USE statement can reach this variable of a module or a submodule."""
    owner = variable.owner
    return variable.has(Attribute.PRIVATE) or bool(owner and owner.kind is ScopeKind.SUBMODULE)


def module_key(module: Scope) -> str:
    """Its name, or for a submodule "module:name"."""
    ancestor = module
    while ancestor.kind is ScopeKind.SUBMODULE and ancestor.parent:
        ancestor = ancestor.parent
    return module.name if ancestor is module else f"{ancestor.name}:{module.name}"


def accessor_declaration(variable: Symbol, accessor: str) -> str:
    """In C. A library that gfortran alone has rebuilt has no accessors, and must still link."""
    is_imported = variable.owner and variable.owner.marker and not has_own_accessor(variable)
    return f"{'__attribute__((weak)) ' if is_imported else ''}void {accessor}(es_view *);"


def home_of(entity: DerivedType | Procedure) -> Scope | None:
    """Its module, its main program or an external's own scope, if that gives out its address."""
    if isinstance(entity, DerivedType):
        return entity.owner if entity.owner and entity.owner.kind is ScopeKind.MODULE else None
    if entity.scope and not entity.scope.parent and entity.link_name == entity.name:
        return None if entity.is_bound_to_c else entity.scope
    home = entity.scope and entity.scope.parent
    if home is None or home.names.get(entity.name) is not entity:  # a generic hides it
        return None
    return home if home.kind in (ScopeKind.MODULE, ScopeKind.PROGRAM) else None


def address_function(entity: DerivedType | Procedure, unit: str) -> str:
    digest = _short_digest(f"{link_name(entity)} {unit}")
    return f"esharp_address_{entity.name[:32].replace('$', '_')}_{digest}"


def link_name(entity: DerivedType | Procedure) -> str:
    """The symbol that gfortran gives a procedure, or the table of a module's type."""
    home = home_of(entity)
    assert home is not None
    if isinstance(entity, Procedure):
        return f"{entity.name}_" if home is entity.scope else f"__{home.name}_MOD_{entity.name}"
    name = f"{home.name}_{entity.name.capitalize()}"
    if len(name) > _LONGEST_TYPE_NAME:
        hashed = reduce(lambda total, code: (total * 65599 + code) % 2**32, name.encode(), 0)
        name = f"{hashed % 10**8:X}"
    return f"__{home.name}_MOD___vtab_{name}"


def unit_declaration(unit: str) -> list[str]:
    """The lines of C that ES_SITE needs."""
    return [f"#define ES_UNIT {tagged('esharp_unit', unit)}", "extern ES_HIDDEN es_unit ES_UNIT;"]


def _short_digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:12]
