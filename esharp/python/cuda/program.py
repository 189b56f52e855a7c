"""A compiled program's elemental procedures, by name."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from esharp.errors import EsharpError
from esharp.python.arguments import Generic
from esharp.python.cuda.device import Images
from esharp.python.cuda.procedure import Procedure

_FORMAT = 1


def load(path: str | os.PathLike[str]) -> Program:
    """Reads what `esharp compile --target cuda` wrote: name the executable, or its folder."""
    given = Path(path)
    folder = given if given.is_dir() else Path(f"{given}.esharp")
    file = folder / "procedures.json"
    if not file.is_file():
        raise EsharpError(f"there is no {file}. Make it with `esharp compile --target cuda`")
    try:
        described = json.loads(file.read_bytes())
        version = described.get("format") if isinstance(described, dict) else None
        if version != _FORMAT:
            raise EsharpError(
                f"{file} has format {version}, and this esharp reads format {_FORMAT}. "
                "Compile the program again"
            )
        return Program(described, Images(folder))
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise EsharpError(f"cannot read {file}: {error}. Compile the program again") from None


class Program:
    """`program.name`, `program["name"]` and `program["module.name"]` give a procedure."""

    def __init__(self, described: dict[str, Any], images: Images) -> None:
        self._folder = images.folder
        self._named: dict[str, list[Procedure | Generic]] = {}
        self._qualified: dict[str, Procedure] = {}
        procedures = [Procedure(each, images) for each in described["procedures"]]
        for each in procedures:
            self._named.setdefault(each.name, []).append(each)
            self._qualified[f"{each.module or ''}.{each.name}"] = each
        for name, numbers in described["generics"].items():
            generic = Generic(name, [procedures[number] for number in numbers])
            others = [each for each in self._named.get(name, ()) if each not in generic.specifics]
            self._named[name] = [generic, *others]

    def __getitem__(self, name: str) -> Procedure | Generic:
        key = str(name).lower().replace(" ", "")
        if key in self._qualified:
            return self._qualified[key]
        if key not in self._named:
            known = ", ".join(self) or "none"
            raise KeyError(f"{self._folder} has no elemental procedure {name}. It has {known}")
        if len(self._named[key]) > 1:
            choices = (f"[{full!r}]" for full, each in self._qualified.items() if each.name == key)
            raise KeyError(f"{name} has several meanings. Ask for {' or '.join(choices)}")
        return self._named[key][0]

    def __getattr__(self, name: str) -> Procedure | Generic:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(error.args[0]) from None

    def __contains__(self, name: str) -> bool:
        key = str(name).lower().replace(" ", "")
        return key in self._named or key in self._qualified

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._named))

    def __dir__(self) -> list[str]:
        return [name for name in self if name.isidentifier()]

    def __repr__(self) -> str:
        return f"<esharp program {self._folder}: {', '.join(self)}>"
