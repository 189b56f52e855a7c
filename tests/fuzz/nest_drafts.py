"""A DO nest while it is being written: its loops, its variables, and the values that it may read.

Every array is a slot of one pool of storage, so two can be made to overlap, and one hash shows a
stray store. The nest sees each slot in its own way: as a dummy, a pointer, a component, and so on.

Only the inputs are multiplied, and nothing stores to them. So values grow slowly, whatever the
dependences are, and no integer overflows.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random
from typing import TypeVar

Choice = TypeVar("Choice")

SLOT, SLOTS = 1024, 20
TYPES = {"i4": "integer", "i8": "integer(8)", "r4": "real", "r8": "real(8)"}
_BOUNDS = {1: (-9, 1014), 2: (-3, 28), 3: (-1, 8)}  # of each axis, by rank
_VIEWS = {"explicit": 5, "shape": 2, "pointer": 1.5, "component": 1.5, "size": 1, "equivalence": 1}


def support(name: str) -> str:
    """The module that holds the pool of one type."""
    of = TYPES[name]
    return f"""module nest_pool_{name}
implicit none
{of}, target :: pool({SLOT * SLOTS})
common /nest_{name}/ pool
contains
subroutine reset(seed)
integer :: seed, i, state
state = modulo(seed, 65537)
!esharp serial
do i = 1, size(pool)
state = modulo(state * 75 + 74, 65537)
pool(i) = modulo(state / 3, 19) - 9
end do
end subroutine reset
subroutine copy(from, to, count)
integer :: count, i
{of} :: from(count), to(count)
!esharp serial
do i = 1, count
to(i) = from(i)
end do
end subroutine copy
subroutine fill(values, count)
integer :: count
{of} :: values(count)
call copy(pool, values, count)
end subroutine fill
subroutine show(values, count)
integer :: count, i
{of} :: values(count)
integer(8) :: hash
hash = 0
!esharp serial
do i = 1, count
hash = modulo(hash * 1000003 + modulo(transfer(values(i) + 0d0, hash), 999999937_8), 2147483647_8)
end do
print *, hash
end subroutine show
end module nest_pool_{name}
"""


KEYS = """module nest_keys
implicit none
integer :: key(-9:1014), distinct(-9:1014), repeats(-9:1014)
contains
subroutine reset_keys(seed)
integer :: seed, i, state
state = modulo(seed, 65537)
!esharp serial
do i = -9, 1014
state = modulo(state * 75 + 74, 65537)
key(i) = 1 + modulo(state / 5, 9)
distinct(i) = 1 + modulo(i * 389 + seed, 997)
repeats(i) = distinct(merge(i - 7, i, modulo(i + seed, 23) == 0 .and. i > 0))
end do
end subroutine reset_keys
end module nest_keys
"""


@dataclass
class Array:
    name: str
    rank: int
    start: int  # in the pool
    view: str
    upper: int | None = None  # if it ends before its slot does

    def __call__(self, *subscripts: str) -> str:
        return f"{self.whole}({', '.join(subscripts)})"

    @property
    def whole(self) -> str:
        return f"g%{self.name}" if self.view == "component" else self.name

    @property
    def bounds(self) -> str:
        return ", ".join([f"{self.lower}:{self.upper or _BOUNDS[self.rank][1]}"] * self.rank)

    @property
    def lower(self) -> int:
        return _BOUNDS[self.rank][0]

    @property
    def colons(self) -> str:
        return ", ".join(":" * self.rank)


def plus(text: str, number: int) -> str:
    return f"{text} {'+' if number > 0 else '-'} {abs(number)}" if number else text


@dataclass
class Draft:
    random: Random
    exact: bool
    pool: str  # the name of its type
    counters: list[str]  # outermost first
    sizes: dict[str, int]  # integers that it learns only at run time
    level: int = 0  # how many of the loops are around the next statement
    is_lawful: bool = True
    leaves_backwards: bool = False  # its outer loop counts down, if it may leave early
    arrays: list[Array] = field(default_factory=list)
    inputs: dict[int, list[Array]] = field(default_factory=dict)  # by rank
    known: list[str] = field(default_factory=list)  # values that this trip has just computed
    scalar_dummies: dict[str, int] = field(default_factory=dict)  # with their places in the pool
    module: list[str] = field(default_factory=list)
    procedures: list[str] = field(default_factory=list)
    locals: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    closing: list[str] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)
    _names: int = 0

    @property
    def type(self) -> str:
        return TYPES[self.pool]

    @property
    def is_real(self) -> bool:
        return self.pool.startswith("r")

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def one_of(self, *choices: Choice) -> Choice:
        return self.random.choice(choices)

    def weighted(self, weights: Mapping[Choice, float]) -> Choice:
        return self.random.choices(list(weights), list(weights.values()))[0]

    def name(self, stem: str) -> str:
        self._names += 1
        return f"{stem}{self._names}"

    def label(self) -> int:
        self._names += 1
        return self._names * 10

    def size(self, stem: str, value: int) -> str:
        self.sizes[name := self.name(stem)] = value
        return name

    def scalar(self, stem: str, of: str = "", first: str = "1", shown: float = 1) -> str:
        """`shown`: the chance that it is printed after the nest."""
        name, of = self.name(stem), of or self.type
        self.locals.append(f"{of} :: {name}")
        self.setup.append(f"{name} = {first}")
        if self.chance(shown):
            self.shown.append(name if of == "logical" else f"{name} + 0")  # no zero has a sign
        return name

    def array(self, rank: int, view: str = "", start: int | None = None) -> Array:
        view = view or self.weighted(_VIEWS)
        start = SLOT * (len(self.arrays) + 1) + 1 if start is None else start
        self.arrays.append(Array(self.name("avm"[rank - 1 if rank < 3 else 0]), rank, start, view))
        return self.arrays[-1]

    def axes(self) -> list[str]:
        """The counters in view, in the order of the subscripts."""
        return sorted(self.counters[: self.level])

    def cell(self, array: Array, outer: int = 0, inner: int = 0) -> str:
        """This trip's element, or one that is some trips of the outer and other loops away."""
        return array(*(plus(x, outer if x == self.counters[0] else inner) for x in self.axes()))

    def number(self, width: str = "") -> str:
        """An integer that differs for each trip, and is below 700."""
        first, *others = self.axes()
        if not others:
            return first
        second = others[0] if len(others) == 1 else f"{others[0]} + 6 * ({others[1]} - 1)"
        return f"{first} + ({second} - 1) * {width or 'n'}"

    def key(self) -> str:
        """From 1 to 9."""
        return f"key({self.number()})"

    def input(self, rank: int) -> Array:
        found = self.inputs.setdefault(rank, [])
        if not found or (len(found) < 2 and self.chance(0.3)):
            found.append(self.array(rank))
        return self.one_of(*found)

    def leaf(self) -> str:
        if self.chance(0.15):
            return self.one_of(self.key(), self.one_of(*self.axes()))
        if self.chance(0.2):
            return self.input(1)(self.one_of(self.number(), *self.axes()))
        return self.cell(self.input(self.level), self.one_of(0, 0, 1, -1), self.one_of(0, 0, 1))

    def value(self) -> str:
        """Of the nest's type."""
        first = self.cell(self.input(self.level))
        forms = ["{0}", "{0} * {1}", "{0} - {1}", "abs({0}) + {1}", "{0} * {0} - 3 * {1}"]
        if self.is_real and not self.exact:
            forms += ["{0} / 7 + {1}", "sqrt(abs({0})) * {1}", "{0} * 0.1 - {1}"] * 2
        form = self.one_of(*forms)
        text = form.format(first, self.leaf() if "{1}" in form else "")
        return f"{text} + {self.one_of(*self.known)}" if self.known and self.chance(0.6) else text

    def condition(self) -> str:
        if self.chance(0.4):
            return f"{self.key()} {self.one_of('>', '<', '/=')} {self.random.randint(2, 8)}"
        test = f"{self.cell(self.input(self.level))} {self.one_of('>', '<=')} {self.one_of(0, 4)}"
        if self.chance(0.2):
            return f"{test} {self.one_of('.and.', '.or.')} {self.key()} > 3"
        return test

    def rarely(self) -> str:
        return f"{self.key()} == 9 .and. {self.counters[0]} > {self.one_of(1, 3, 10)}"
