"""Draws statements and the cases in which to time them, and writes them as Fortran.

Each statement is a subroutine of one module, which both compilers build. The driver is built once
and linked with both. It reads a case from its input, fills the arrays, prints digests of the
results of one call, and then times more calls: see support.c.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from drawn.families import FAMILIES
from drawn.operands import STRUCTURES, Operands, Variable, kind_of

_SIZES = {(4, 100): 4, (100, 3000): 6, (3000, 300_000): 8, (300_000, 4_000_000): 2}  # and weights
_MOST_BYTES = 48 << 20  # of the elements of one operand
_DENSITIES = (0.0, 0.001, 0.03, 0.5, 0.97, 1.0)
_TYPES = "".join(
    f"type {name[5:-1]}\n"
    + "".join(f"{of} :: {part}\n" for of, part in zip(parts, "xyz", strict=False))
    + "end type\n"
    for name, parts in STRUCTURES.items()
)
_FUNCTIONS = """
elemental integer function refined(m, cut)
  integer, intent(in) :: m, cut
  integer :: k
  refined = m / 16
  if (m >= cut) return
  do k = 1, 20
    refined = mod(refined * 31 + k, 10007)
  end do
end function
elemental real(8) function settled(x, cut)
  real(8), intent(in) :: x, cut
  settled = x
  if (x >= cut) return
  do while (abs(settled**2 - x) > 1d-9)
    settled = (settled + x / settled) / 2
  end do
end function
elemental real(8) function clipped(x, cut)
  real(8), intent(in) :: x, cut
  if (x < cut) then
    clipped = exp(-x) * log(x + 1)
  else
    clipped = min(x, 1.25d0)
  end if
end function
"""


@dataclass(frozen=True)
class Case:
    extents: tuple[int, ...]
    density: float  # the share of a mask that is true


@dataclass(frozen=True)
class Statement:
    seed: int
    number: int
    family: str
    text: str
    operands: Operands

    def cases(self) -> Iterator[Case]:
        chance = random.Random(f"{self.seed} {self.number} cases")
        widest = max(_bytes(each.type) for each in self.operands.variables)
        while True:
            low, high = chance.choices(list(_SIZES), list(_SIZES.values()))[0]
            size = min(low * (high / low) ** chance.random(), _MOST_BYTES / widest)
            rank = self.operands.rank
            extents = [max(round(size ** (1 / rank)), 2)] * rank
            if rank > 1 and chance.random() < 0.3:  # one extent is short
                extents = [max(round((size / 3) ** (1 / (rank - 1))), 2)] * rank
                extents[chance.randrange(rank)] = chance.choice([2, 3, 5])
            yield Case(tuple(extents), chance.choice(_DENSITIES))

    def tolerance(self, case: Case) -> float:
        """Of a real result, in units of its last place. gfortran's own sums drift."""
        return 64 + math.prod(case.extents) / 4 * (self.family in ("reduction", "product"))

    @property
    def declarations(self) -> list[str]:
        return [_dummy(each, self.operands.form) for each in self.operands.variables]

    @property
    def arguments(self) -> str:
        return ", ".join([*(each.name for each in self.operands.variables), "n1, n2, n3"])


def draw(seed: int, number: int) -> Statement:
    chance = random.Random(f"{seed} {number}")
    family = chance.choices(list(FAMILIES), list(FAMILIES.values()))[0]
    operands = Operands(chance)
    return Statement(seed, number, family.__name__, family(operands), operands)


def _bytes(of: str) -> int:
    if of in STRUCTURES:
        return sum(map(_bytes, STRUCTURES[of]))
    return kind_of(of) * (2 if of.startswith("complex") else 1)


def _dummy(variable: Variable, form: str) -> str:
    if not variable.extents:
        return f"{variable.type} :: {variable.name}"
    is_allocatable = form == "allocatable" or variable.may_grow
    is_explicit = form == "explicit" and not is_allocatable
    bounds = ", ".join(each if is_explicit else ":" for each in variable.extents)
    return f"{variable.type}{', allocatable' * is_allocatable} :: {variable.name}({bounds})"


def module(statements: Sequence[Statement]) -> str:
    lines = ["module statements", "implicit none", _TYPES, "contains", _FUNCTIONS]
    for each in statements:
        lines += [f"subroutine s{each.number}({each.arguments})", "integer :: n1, n2, n3, kept"]
        lines += [*each.declarations, each.text.replace(" = ", " = &\n", 1), "end subroutine"]
    return "\n".join([*lines, "end module", "program main", "call serve", "end program", ""])


def _parts(variable: Variable) -> Iterator[str]:
    """What support.c is told of each component: its elements, their number, and their type."""
    name, count = variable.name, f"size({variable.name})" if variable.extents else "1"
    parts = zip(STRUCTURES.get(variable.type, ()), (f"{name}%{x}" for x in "xyz"), strict=False)
    for of, text in list(parts) or [(variable.type, name)]:
        letter = "z" if of.startswith("complex") else of[0]
        yield f"{text}, {count}, {ord(letter)}, {kind_of(of)}"


def driver(statements: Sequence[Statement]) -> str:
    lines = ["subroutine serve", "use statements", "logical, external :: next_case"]
    lines += ["integer, external :: next_trips", "do while (next_case(number, n1, n2, n3))"]
    for each in statements:
        variables, call = each.operands.variables, f"call s{each.number}({each.arguments})"
        lines += [f"if (number == {each.number}) then", "block"]
        lines += [_dummy(x, "allocatable") for x in variables]
        lines += [f"allocate ({x.name}({', '.join(x.extents)}))" for x in variables if x.extents]
        lines += [f"call fill_{x.contents}({part})" for x in variables for part in _parts(x)]
        lines.append(call)
        lines += [f"call digest({part})" for x in variables if x.is_result for part in _parts(x)]
        lines += ["do", "ntrips = next_trips()", "if (ntrips == 0) exit"]
        lines += ["do ntrip = 1, ntrips", call, "end do", "end do", "end block", "end if"]
    return "\n".join([*lines, "end do", "end subroutine", ""])
