"""Cuts a program into a module, a submodule, external procedures and the code that uses them.

A batch has one file of each sort, which all its programs share. Its text is those files one after
another, each under a mark, so it is also a program that can be compiled as it stands.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random

FILES = ("support", "library", "bodies", "externals", "cases")
_MARK = "! file "
_HEADER = re.compile(r".*?\b(function|subroutine) (\w+)(\(.*)")


def cut(number: int, lines: Mapping[str, list[str]], case: str) -> dict[str, str]:
    """`lines` has the declarations of the module, and the procedures for each home."""
    library, separate, external = f"library_{number}", lines["in submodule"], lines["in external"]
    interfaces = [f"module {_interface(each)}" for each in separate]
    interfaces += (_interface(each).replace("\n", "\nimport\n", 1) for each in external)
    declarations = "\n".join(lines["module"]).replace("module procedure", "procedure")
    # A variable may have the interface of a procedure, and an interface may need a type.
    early, late = [], []
    for each in declarations.split("\n"):
        (late if re.match(r"procedure\(\w+\), pointer ::", each) else early).append(each)
    module = [f"module {library}\nuse fuzz_support\nimplicit none", *early]
    module += ["interface", *interfaces, "end interface"] if interfaces else []
    module += [*late, "contains", *lines["in module"], f"end module {library}\n"]
    bodies = [f"submodule ({library}) bodies_{number}\ncontains"]
    bodies += [*map(_separate, separate), "end submodule\n"]
    pieces = {
        "library": "\n".join(module),
        "bodies": "\n".join(bodies) if separate else "",
        "externals": "".join(_external(each, number) for each in external),
        "cases": case,
    }
    # An external procedure's name is the whole batch's.
    names = "|".join(_HEADER.match(each)[2] for each in external)
    pattern = re.compile(rf"\b({names})\b" if names else "(?!)(.)")
    return {file: pattern.sub(rf"\1_of_{number}", text) for file, text in pieces.items()}


def _declarations(procedure: str) -> tuple[list[str], list[str]]:
    """The lines that declare its dummies and its result, and the rest of its body."""
    header, *body, _ = procedure.split("\n")
    names = re.findall(r"\w+", _HEADER.match(header)[3])
    own = [x for x in body if (found := re.search(r" :: (\w+)", x)) and found[1] in names]
    return own, [each for each in body if each not in own]


def _interface(procedure: str) -> str:
    header, *_, end = procedure.split("\n")
    return "\n".join([header, *_declarations(procedure)[0], end])


def _separate(procedure: str) -> str:
    """Some repeat their interface, and some leave it to the parent."""
    name = _HEADER.match(procedure)[2]
    # In the short form, gfortran loses the bounds of a polymorphic array.
    if len(procedure.split("\n")[0]) % 2 or re.search(r"class.* :: \w+\(", procedure):
        return f"module {procedure}"
    body = _declarations(procedure)[1]
    return "\n".join([f"module procedure {name} ! declared in the parent", *body, "end procedure"])


def _external(procedure: str, number: int) -> str:
    header, rest = procedure.split("\n", 1)
    use = f"use library_{number}, own_interface => {_HEADER.match(header)[2]}"
    return f"! external of case {number}\n{header}\n{use}\nimplicit none\n{rest}\n"


def marked(texts: Mapping[str, str]) -> str:
    return "".join(f"{_MARK}{name}\n{text}" for name, text in texts.items() if text)


def write_files(source: Path) -> list[Path]:
    """Cuts a batch at its marks. Each line keeps its number, so that messages fit the whole."""
    text = source.read_text()
    files, lines = [], 0
    for piece in re.split(f"(?m)^(?={_MARK})", text)[1:]:
        name = piece.removeprefix(_MARK).partition("\n")[0]
        files.append(source.with_stem(f"{source.stem}_{name}"))
        files[-1].write_text("\n" * lines + piece)
        lines += piece.count("\n")
    return files or [source]


def in_some_order(files: Sequence[Path], *, needs_modules_first: bool) -> list[Path]:
    """The same for the same text. The first two files hold the modules that the others use."""
    fixed = 2 if needs_modules_first else 0
    others = list(files[fixed:])
    Random(files[-1].read_text()).shuffle(others)
    return [*files[:fixed], *others]
