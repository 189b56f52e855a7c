"""The public names of loaded Fortran."""

from __future__ import annotations

from dataclasses import dataclass
from types import ModuleType
from typing import Any

from esharp.ir.dtypes import dtype_of
from esharp.python.arguments import Generic
from esharp.python.ufuncs.native import Library
from esharp.python.ufuncs.procedure import Procedure
from esharp.python.ufuncs.variables import Variable


@dataclass(frozen=True)
class _Refused:
    reason: str


class Module(ModuleType):
    """`m.name`, `m["name"]` and `m["module.name"]` give a procedure, a dtype or a variable's value.

    Assigning to any of those sets a variable.
    """

    _named: dict[str, Any]

    def __init__(self, name: str, described: dict[str, Any], library: Library) -> None:
        super().__init__(name)
        things: list[Any] = []
        for each in described["entities"]:
            things.append(_thing(each, things, library))
        meanings: dict[str, dict[str, Any]] = {}
        for module, names in described["modules"].items():
            for local, number in names.items():
                meanings.setdefault(local, {})[f"{module}.{local}"] = things[number]
        self._named = {local: _sole_meaning(local, its) for local, its in meanings.items()}
        self._named |= {full: x for its in meanings.values() for full, x in its.items()}

    def _find(self, name: str, error: type[Exception]) -> Any:
        found = self._named.get(str(name).lower().replace(" ", ""))
        if found is None:
            known = ", ".join(dir(self)) or "none"
            raise error(f"{self.__name__} has no public name {name}. It has {known}")
        if isinstance(found, _Refused):
            raise error(f"Python cannot use {name}: {found.reason}")
        return found

    def _set(self, name: str, value: Any, error: type[Exception]) -> None:
        if not isinstance(found := self._find(name, error), Variable):
            raise error(f"{name} is not a variable")
        found.set(value)

    def __getitem__(self, name: str) -> Any:
        return _value(self._find(name, KeyError))

    def __setitem__(self, name: str, value: Any) -> None:
        self._set(name, value, KeyError)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _value(self._find(name, AttributeError))

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        else:
            self._set(name, value, AttributeError)

    def __contains__(self, name: str) -> bool:
        found = self._named.get(str(name).lower().replace(" ", ""))
        return not isinstance(found, _Refused | None)

    def __dir__(self) -> list[str]:
        return sorted(name for name in self._named if name.isidentifier() and name in self)

    def __repr__(self) -> str:
        return f"<esharp module {self.__name__}: {', '.join(dir(self))}>"


def _value(thing: Any) -> Any:
    return thing.get() if isinstance(thing, Variable) else thing


def _thing(described: dict[str, Any], earlier: list[Any], library: Library) -> Any:
    match described:
        case (
            {"reason": reason} | {"get": {"reason": reason}} | {"entries": [{"reason": reason}, *_]}
        ):
            return _Refused(reason)
        case {"kind": "procedure"}:
            return Procedure(described, library)
        case {"kind": "variable"}:
            return Variable(described, library)
        case {"kind": "type"}:
            return dtype_of(described["dtype"])
    specifics = [earlier[number] for number in described["specifics"]]
    usable = [each for each in specifics if isinstance(each, Procedure)]
    return Generic(described["name"], usable) if usable else specifics[0]


def _sole_meaning(name: str, meanings: dict[str, Any]) -> Any:
    """As after USE of all the modules: generic names merge, and others must agree."""
    things = list(meanings.values())
    if all(each is things[0] for each in things):
        return things[0]
    if all(isinstance(each, Generic) for each in things):
        return Generic(name, list(dict.fromkeys(x for each in things for x in each.specifics)))
    choices = " or ".join(f"[{full!r}]" for full in meanings)
    return _Refused(f"it has several meanings. Ask for {choices}")
