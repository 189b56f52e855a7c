"""Lets a site get the address of a type's table or of a procedure, though it cannot name them.

The site calls a BIND(C) function that returns the address. What has a symbol for the linker gets
that function in C. A procedure of one of the file's own modules may be private, so its function
goes in that module. The main program hands C the addresses of its own procedures as it starts.
"""

from __future__ import annotations

from collections.abc import Iterable

from esharp.emit_fortran.edits import Edits
from esharp.emit_fortran.lines import Line, indented
from esharp.emit_fortran.names import FileNames, Names
from esharp.ir.entities import DerivedType, Procedure, Scope, ScopeKind
from esharp.ir.symbols import address_function, home_of, link_name


def add_address_functions(file: FileNames, edits: Edits) -> None:
    """Those that are written in Fortran."""
    for entity in file.addressed:
        home, function = _home(entity), address_function(entity, file.unit)
        if not isinstance(entity, Procedure) or home.marker or home is entity.scope:
            continue
        names = Names(file, home)
        address, uses = names.target_of(entity.name), names.use_statements()
        if home.kind is ScopeKind.PROGRAM:
            head = f"subroutine {function}_is(address) bind(c)"
            setter = [head, "  integer(8), value :: address", "end subroutine"]
            body: list[Line | str] = ["interface", *indented(setter), "end interface"]
            inside = indented([*uses, *body, f"call {function}_is({address})"])
            edits.begin_with(home, [Line("block"), *inside, Line("end block")])
        else:
            head = f"integer(8) function {function}() bind(c)"
            inside = indented([*uses, f"{function} = {address}"])
            edits.add_procedure(home, [Line(head), *inside, Line("end function")])


def address_functions_in_c(entities: Iterable[DerivedType | Procedure], unit: str) -> str:
    """Each gives -1 for what the program lacks, since a null pointer must match nothing."""
    lines = []
    for entity in entities:
        home, function = _home(entity), address_function(entity, unit)
        if home.kind is ScopeKind.PROGRAM:
            lines += [
                f"static int64_t {function}_known = -1;",
                f"void {function}_is(int64_t address) {{ {function}_known = address; }}",
                f"int64_t {function}(void) {{ return {function}_known; }}",
            ]
        elif isinstance(entity, DerivedType) or home.marker or home is entity.scope:
            symbol = link_name(entity)
            lines += [
                f"extern char {symbol}[] __attribute__((weak));",
                f"int64_t {function}(void) {{ return {symbol} ? (int64_t){symbol} : -1; }}",
            ]
    return "".join(f"{each}\n" for each in lines)


def _home(entity: DerivedType | Procedure) -> Scope:
    home = home_of(entity)
    assert home is not None, f"the site cannot find {entity.name}"
    return home
