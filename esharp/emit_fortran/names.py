"""The names that generated code uses. None of them hides or captures one of the user's."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from dataclasses import field

from esharp.analysis.visibility import Name, Visibility
from esharp.elemental.sites import reached_by_elementals, result_targets
from esharp.ir.entities import DerivedType, Procedure, Program, Scope, Symbol
from esharp.ir.sites import Site
from esharp.ir.symbols import address_function, tagged
from esharp.options import Meaning
from esharp.records import mutable

INTRINSICS_MODULE = "esharp_intrinsics"
_IEEE = ", intrinsic :: ieee_arithmetic"  # as it follows USE


@mutable
class FileNames:
    visibility: Visibility
    prefix: str
    global_names: frozenset[str]
    result_targets: frozenset[Symbol]  # each `a` of an `a = f(x)`
    reached_by_elementals: frozenset[Procedure]
    unit: str
    meaning: Meaning
    # The C function that must say yes before a site relies on other files' summaries.
    marker_test: Callable[[Site], str | None] = lambda _: None
    hidden_intrinsics: set[str] = field(default_factory=set)
    addressed: dict[DerivedType | Procedure, None] = field(default_factory=dict)  # see addresses.py

    def intrinsics_module(self) -> list[str]:
        """Lets a site reach an intrinsic whose name the user has taken."""
        if not self.hidden_intrinsics:
            return []
        listed = (f"  intrinsic :: {name}" for name in sorted(self.hidden_intrinsics))
        module = tagged(INTRINSICS_MODULE, self.unit)
        return [f"module {module}", *listed, f"end module {module}"]


def file_names(program: Program, visibility: Visibility, unit: str = "") -> FileNames:
    imported = " ".join(name for module in program.imported for name in module.names)
    taken = set(re.findall(r"\b(es\d*_)", f"{program.source.text.lower()} {imported}"))
    prefix = next(each for n in itertools.count() if (each := f"es{n or ''}_") not in taken)
    # No scope lists the names of units and constructs, yet they hide intrinsics too.
    names = {each.name for each in (*program.units, *program.imported)}
    for statement in program.statements:
        if found := re.match(r"(\w+)\s*:(?!:)|(?:use|entry)[\s:]+(\w+)", statement.text.lower()):
            names.add(found[1] or found[2])
    return FileNames(
        visibility,
        prefix,
        frozenset(names),
        result_targets(program),
        reached_by_elementals(program),
        unit,
        program.meaning,
    )


class Names:
    """For one BLOCK or procedure of ours."""

    def __init__(self, file: FileNames, scope: Scope) -> None:
        self._file, self.scope = file, scope
        self.meaning = file.meaning
        self._counts: dict[str, int] = {}
        self._taken: set[str] = set()
        self._variables: dict[Symbol, str] = {}
        self._aliases: dict[str, Symbol] = {}
        self._uses: dict[str, dict[str, str]] = {}  # by module, the local name for each of its own
        self.constants: list[str] = []  # declarations that printing turned out to need

    def fresh(self, wish: str) -> str:
        name = stem = self._file.prefix + wish[:45]
        while name in self._taken:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}{self._counts[stem]}"
        self._taken.add(name)
        return name

    def define(self, symbol: Symbol, name: str = "") -> str:
        self._variables[symbol] = name or self.fresh(symbol.name)
        return self._variables[symbol]

    def alias(self, selector: str, array: Symbol) -> Symbol:
        """The associate name for the array that this text designates."""
        if selector not in self._aliases:
            self._aliases[selector] = Symbol(array.name, array.type, array.dimensions)
            self.define(self._aliases[selector])
        return self._aliases[selector]

    def of_variable(self, symbol: Symbol) -> str | None:
        if symbol not in self._variables and symbol.owner:
            if found := self._file.visibility.name(symbol, self.scope):
                self._variables[symbol] = self._reach(found)
        return self._variables.get(symbol)

    def use(self, variable: Symbol) -> None:
        """Reaches a public variable through its own module."""
        assert variable.owner is not None
        self.define(variable, self._reach(Name(variable.name, variable.owner.name)))

    def of_type(self, derived: DerivedType) -> str:
        found = self._file.visibility.name(derived, self.scope)
        assert found is not None, f"the site cannot name {derived.name}"
        return self._reach(found)

    def of_procedure(self, procedure: Procedure) -> str | None:
        found = self._file.visibility.name(procedure, self.scope)
        return found.text if found and not found.module else None

    def of_intrinsic(self, name: str) -> str:
        if self.scope.lookup(name) is None and name not in self._file.global_names:
            return name
        self._file.hidden_intrinsics.add(name)
        return self._reach(Name(name, tagged(INTRINSICS_MODULE, self._file.unit)))

    def of_ieee(self, name: str) -> str:
        """A name or an operator of the module ieee_arithmetic."""
        if name.startswith("operator("):
            return self._uses.setdefault(_IEEE, {}).setdefault(name, name)
        return self._reach(Name(name, _IEEE))

    def of_openmp(self, name: str) -> str:
        return self._reach(Name(name, "omp_lib"))

    def target_of(self, procedure: str) -> str:
        """The address that this procedure, pointer or dummy has, as an integer."""
        c_funloc = self._reach(Name("c_funloc", "iso_c_binding"))
        return f"{self.of_intrinsic('transfer')}({c_funloc}({procedure}), 0_8)"

    def address_of(self, entity: DerivedType | Procedure) -> str:
        """Of a procedure, or of a type's table."""
        if isinstance(entity, Procedure) and (name := self.of_procedure(entity)):
            return self.target_of(name)
        self._file.addressed[entity] = None
        function = address_function(entity, self._file.unit)
        head = f"  pure integer(8) function {function}() bind(c)"
        if head not in self.constants:
            self.constants += ["interface", head, "  end function", "end interface"]
        return f"{function}()"

    def of_runtime(self, name: str) -> str:
        return self._uses.setdefault("esharp_runtime", {}).setdefault(name, name)

    def of_site(self, number: int) -> str:
        """The runtime's number for it. Only a whole program knows that its own come first."""
        if not self._file.unit:
            return f"{number}_4" if self.meaning.integer_kind != 4 else str(number)
        function = tagged("esharp_site", self._file.unit)
        head = f"  pure integer(4) function {function}(number) bind(c)"
        if head not in self.constants:
            body = ["    integer(4), value :: number", "  end function"]
            self.constants += ["interface", head, *body, "end interface"]
        return f"{function}({number}_4)"

    def _reach(self, name: Name) -> str:
        if name.module is None:
            return name.text
        names = self._uses.setdefault(name.module, {})
        if name.text not in names:
            names[name.text] = self.fresh(name.text)
        return names[name.text]

    def use_statements(self) -> list[str]:
        return [
            f"use{'' if module == _IEEE else ' '}{module}, only: "
            + ", ".join(
                own if own == local else f"{local} => {own}" for own, local in names.items()
            )
            for module, names in self._uses.items()
        ]
