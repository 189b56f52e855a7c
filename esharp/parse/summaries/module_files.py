"""gfortran's .mod and .smod files: the names that one gives, and the stamp that we put in it.

gfortran leaves a module file untouched when only a procedure's body changes, and a build system
then skips the module's users. They may have inlined that body, so the file's first line, which
gfortran skips, gets the digest of the summary. gfortran alone writes the file with no stamp.
"""

from __future__ import annotations

import hashlib
import re
import zlib

from esharp.records import frozen

_GZIP = 16 + zlib.MAX_WBITS
_HEADING = re.compile(r"(GFORTRAN module version '(\d+)' created from .*?)(?: esharp:(\w{32}))?")
_KNOWN_VERSIONS = ("15", "16")  # gfortran 8 to 14, and 15 on
_TOKEN = re.compile(r"'(?:[^']|'')*'|[()]|[^\s()']+")
_INTEGER_CONSTANT = re.compile(
    r"(\d+) '\w+' '\w+' '' \d+ \( \( PARAMETER [^()]*\) \( \) \( INTEGER (\d+) [^()]*\( \) \) "
    r"\d+ \d+ \( \) \( CONSTANT \( INTEGER [^()]*\( \) \) 0 '(-?\d+)'"
)
_ARRAY = re.compile(r"(\d+) '\w+' '\w*' '\w*' \d+ \( \( (?:VARIABLE|PARAMETER) [^()]*\bDIMENSION\b")
_ARRAY_COMPONENT = re.compile(r"\( \d+ '(\w+)' \( [A-Z]+ [^()]*\( \) \) \( [1-9]")
_OPERATORS = "+ - * / ** // == /= < <= > >= .and. .or. .not. .eqv. .neqv."
_SECTIONS = 8  # operators, defined operators, generics, three that we skip, symbols, and names


@frozen
class ModuleNames:
    names: frozenset[str]  # generics and operators too
    integers: dict[str, tuple[int, int]]  # the kind and value of each scalar constant
    arrays: frozenset[str]
    array_components: frozenset[str]  # of any of its types


@frozen
class ModuleFile:
    heading: str
    version: str
    stamp: str | None
    body: str

    @property
    def identity(self) -> str:
        """Changes with anything that a user of the module may have relied on."""
        return self.stamp or self.interface_digest

    @property
    def interface_digest(self) -> str:
        return hashlib.sha256(self.body.encode("latin-1")).hexdigest()[:32]

    def stamped(self, stamp: str) -> bytes:
        packer = zlib.compressobj(wbits=_GZIP)
        text = f"{self.heading} esharp:{stamp}\n{self.body}"
        return packer.compress(text.encode("latin-1")) + packer.flush()

    def names(self) -> ModuleNames | None:
        """None if its layout is not one that we know."""
        sections = _sections(self.body) if self.version in _KNOWN_VERSIONS else []
        if len(sections) < _SECTIONS:
            return None
        operators, defined, generics, *_, symbols, listed = sections
        numbers = dict(zip((each[1:-1].lower() for each in listed[::3]), listed[2::3], strict=True))
        names = {*numbers, *_first_names(generics)}
        names.update(f"operator(.{each}.)" for each in _first_names(defined))
        if any(each.isdigit() for each in operators):
            names.update(f"operator({each})" for each in _OPERATORS.split())
            names.add("assignment(=)")
        table = " ".join(symbols)
        found, ranked = _INTEGER_CONSTANT.findall(table), set(_ARRAY.findall(table))
        constants = {
            number: (int(kind), int(value))
            for number, kind, value in found
            if abs(int(value)) < 1 << 8 * int(kind) - 1  # under -fno-range-check it may not fit
        }
        integers = {name: constants[at] for name, at in numbers.items() if at in constants}
        arrays = frozenset(name for name, at in numbers.items() if at in ranked)
        components = frozenset(_ARRAY_COMPONENT.findall(table))
        return ModuleNames(frozenset(names), integers, arrays, components)


def read_module_file(path: str) -> ModuleFile | None:
    try:
        with open(path, "rb") as file:
            text = zlib.decompress(file.read(), _GZIP).decode("latin-1")
    except (OSError, zlib.error):
        return None
    first_line, _, body = text.partition("\n")
    heading = _HEADING.fullmatch(first_line)
    return heading and ModuleFile(heading[1], heading[2], heading[3], body)


def module_file_name(module: str, *, for_submodules: bool = False) -> str:
    """A submodule is "module:name"."""
    return module.replace(":", "@") + (".smod" if for_submodules or ":" in module else ".mod")


def _sections(body: str) -> list[list[str]]:
    """The tokens inside each outermost pair of parentheses."""
    sections: list[list[str]] = []
    tokens, depth, start = _TOKEN.findall(body), 0, 0
    for position, token in enumerate(tokens):
        if token == "(":
            depth += 1
        elif token == ")" and not (depth := depth - 1):
            sections.append(tokens[start + 1 : position])
            start = position + 1
    return sections


def _first_names(tokens: list[str]) -> list[str]:
    return [tokens[at + 1][1:-1].lower() for at, token in enumerate(tokens) if token == "("]
