"""The names in text that has no tree, and the components that follow them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from esharp.ir import make
from esharp.ir.entities import DerivedType, Symbol
from esharp.ir.expressions import Designator

_STRING = re.compile(r"'[^']*'|\"[^\"]*\"")
_WORD = re.compile(r"(%\s*)?(?<![\w$])([a-z][\w$]*)((?:\s*%\s*[a-z][\w$]*)*)\s*(\(|=(?!=))?")
_DEFINED_OPERATOR = re.compile(r"\.(?!(and|or|not|n?eqv?|ne|[lg][te]|true|false)\.)[a-z]+\.")


@dataclass(frozen=True)
class Word:
    name: str
    members: list[str]  # u and v in `name%u%v(3)%w`
    follower: str  # "(", "=" or ""


def read_words(text: str) -> Iterator[Word]:
    for is_component, name, members, follower in _WORD.findall(_STRING.sub(" ", text.lower())):
        if not is_component:
            yield Word(name, re.findall(r"[\w$]+", members), follower)


def has_defined_operator(text: str) -> bool:
    return _DEFINED_OPERATOR.search(_STRING.sub(" ", text.lower())) is not None


def named_part(root: Symbol, members: list[str]) -> tuple[Designator, bool]:
    """As far as the members lead through scalars, and whether a bound procedure comes next."""
    place = make.variable(root)
    for name in members:
        derived = place.type.derived
        if place.rank or derived is None:
            break
        path = _path_to(derived, name)
        if not path:
            return place, derived.has_bindings and derived.is_complete
        for component in path:
            place = make.component(place, component)
    return place, False


def _path_to(derived: DerivedType, name: str) -> list[Symbol]:
    """An inherited component comes after one for each parent."""
    if own := [each for each in derived.components if each.name == name]:
        return own
    parent = derived.components[0].type.derived if derived.is_extension else None
    inherited = _path_to(parent, name) if parent else []
    return [derived.components[0], *inherited] if inherited else []
