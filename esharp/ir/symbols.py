"""The names by which the linker knows what esharp generates."""

from __future__ import annotations

import hashlib

from esharp.ir.entities import Attribute, Symbol


def tagged(name: str, unit: str) -> str:
    """A global name of one translation. `unit` is that of the options."""
    return f"{name}_{_short_digest(unit)}" if unit else name


def accessor_name(variable: Symbol, unit: str) -> str:
    """Of the procedure through which kernels find a module variable."""
    assert variable.owner is not None
    path = f"{variable.owner.name} {variable.name}"
    if has_own_accessor(variable):
        path += f" for {unit}"
    return f"esharp_view_{variable.name[:32].replace('$', '_')}_{_short_digest(path)}"


def has_own_accessor(variable: Symbol) -> bool:
    """Whether we define it for another file's variable. That file exports only private ones."""
    return bool(variable.owner and variable.owner.marker) and not variable.has(Attribute.PRIVATE)


def accessor_declaration(variable: Symbol, accessor: str) -> str:
    """In C. A library that gfortran alone has rebuilt has no accessors, and must still link."""
    is_imported = variable.owner and variable.owner.marker and not has_own_accessor(variable)
    return f"{'__attribute__((weak)) ' if is_imported else ''}void {accessor}(es_view *);"


def unit_declaration(unit: str) -> list[str]:
    """The lines of C that ES_SITE needs."""
    return [f"#define ES_UNIT {tagged('esharp_unit', unit)}", "extern ES_HIDDEN es_unit ES_UNIT;"]


def _short_digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:12]
