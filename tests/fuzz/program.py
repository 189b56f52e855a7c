"""A generated program, and the source file that holds a batch of them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from fuzz.shared_module import support_module
from fuzz.tree import Node

# What kind of procedure holds the statements.
Placement = Literal["plain", "internal", "pure", "recursive"]

MOST_STATEMENTS = 4
LAWLESS_CALLS = (1, 2)  # call 0 keeps the standard
_WIDTH = 100
_NAME = re.compile(r"[a-z]\w*")
_OPENS = re.compile(
    r"(\w+: )?(do\b|if .* then$|select case)|(module (?!procedure)|program |interface|type \w)"
    r"|(?!end ).*\b(function|subroutine) "
)
_DIVIDES = re.compile(r"else|case |contains")


@dataclass(frozen=True)
class Definition:
    """What a name needs, by section of the module. It is written only if the name is used.

    For call 2 of `work`, "before 2" follows "before", and "actual 2" takes the place of "actual".
    """

    name: str
    sections: Mapping[str, str]
    procedure: Node | None = None
    internal: bool = False

    @property
    def text(self) -> str:
        return "\n".join([*self.sections.values(), self.procedure.text if self.procedure else ""])


@dataclass(frozen=True)
class Program:
    seed: int
    exact: bool  # all its reals are small whole numbers, so no order of operations rounds
    placement: Placement
    definitions: tuple[Definition, ...]
    statements: Node
    calls: tuple[int, ...] = (0,)  # of `work`, each on fresh data

    @property
    def is_lawful(self) -> bool:
        return not any(self.calls)

    @cached_property
    def used(self) -> tuple[Definition, ...]:
        unused = {definition.name: definition for definition in self.definitions}
        texts = [self.statements.text]
        while texts:
            names = _NAME.findall(texts.pop())
            texts += [unused.pop(name).text for name in names if name in unused]
        return tuple(d for d in self.definitions if d.name not in unused)

    @property
    def size(self) -> int:
        texts = (each.text for each in (self.statements, *self.used))
        return sum(map(len, texts)) + len(self.calls)

    def module(self, number: int) -> str:
        """`run_<number>` owns the storage of the dummy arguments, and `work` has the sites."""
        lines: dict[str, list[str]] = defaultdict(list)
        for definition in self.used:
            for section, text in definition.sections.items():
                lines[section].append(text)
            if definition.procedure:
                section = "internal" if definition.internal else "procedures"
                lines[section].append(definition.procedure.text)
        statements = self.statements.text
        if self.placement == "internal":
            lines["internal"].append(f"subroutine inner()\n{statements}\nend subroutine inner")
            statements = "call inner()"
        prefix = f"{self.placement} " if self.placement in ("pure", "recursive") else ""
        parts = [
            f"module case_{number} ! seed {self.seed}",
            f"use fuzz_support\nimplicit none\nprivate\npublic :: run_{number}",
            *lines["module"],
            "contains",
            *lines["procedures"],
            f"subroutine run_{number}()",
            *lines["owner"],
            *["integer :: turn"] * (len(self.calls) > 1),
            f"zeros_have_signs = {'.false.' if self.exact else '.true.'}",
            *self._calls(lines),
            f"end subroutine run_{number}",
            f"{prefix}subroutine work({', '.join(lines['dummy'])})",
            *lines["local"],
            *lines["setup"],
            statements,
            *(["contains", *lines["internal"]] if lines["internal"] else []),
            "end subroutine work",
            f"end module case_{number}\n",
        ]
        return "\n".join(parts)

    def _calls(self, lines: Mapping[str, list[str]]) -> list[str]:
        def in_call(call: int) -> list[str]:
            sections = [each.sections for each in self.used]
            actuals = (x.get(f"actual {call}", x["actual"]) for x in sections if "actual" in x)
            return [*lines[f"before {call}"], f"call work({', '.join(actuals)})"]

        if len(self.calls) == 1:
            return [*lines["before"], *in_call(self.calls[0]), *lines["after"]]
        return [
            f"do turn = {self.calls[0]}, {self.calls[-1]}",
            *lines["before"],
            "select case (turn)",
            *(line for call in self.calls for line in (f"case ({call})", *in_call(call))),
            "end select",
            *lines["after"],
            "end do",
        ]


def batch_source(programs: Sequence[Program]) -> str:
    """One file. Its executable takes the number of the first case to run, to pass a crash."""
    numbers = range(len(programs))
    modules = "".join(program.module(number) for number, program in enumerate(programs))
    main = [
        "program fuzz",
        *(f"use case_{number}" for number in numbers),
        "implicit none\ninteger :: first, number\ncharacter(8) :: argument",
        "first = 0\ncall get_command_argument(1, argument)",
        'if (argument /= "") read (argument, *) first',
        f"do number = first, {len(programs) - 1}",
        'print "(a, i0)", "case ", number\nselect case (number)',
        *(f"case ({number})\ncall run_{number}()" for number in numbers),
        "end select\nend do\nend program fuzz",
    ]
    return _laid_out(support_module(set(_NAME.findall(modules))) + modules + "\n".join(main))


def _laid_out(source: str) -> str:
    lines = []
    depth = 0
    for line in filter(None, source.split("\n")):
        if line.startswith("end "):
            depth -= 1
        indent = "  " * (depth - bool(_DIVIDES.match(line)))
        if _OPENS.match(line) or _is_masked_construct(line):
            depth += 1
        while len(indent + line) > _WIDTH:
            cut = line.rfind(" ", 30, _WIDTH - 2 - len(indent)) + 1 or 60
            lines.append(f"{indent}{line[:cut]}&")
            line = f"  &{line[cut:]}"
        lines.append(indent + line)
    return "\n".join(lines) + "\n"


def _is_masked_construct(line: str) -> bool:
    if not line.startswith(("where (", "forall (")):
        return False
    depth = 0
    for position, character in enumerate(line):
        depth += (character == "(") - (character == ")")
        if character == ")" and depth == 0:
            return position == len(line) - 1
    return False
