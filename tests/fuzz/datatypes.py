"""The Fortran types that generated programs use."""

from __future__ import annotations

from dataclasses import dataclass

_NUMERIC = ("integer", "real", "complex")


@dataclass(frozen=True)
class Type:
    base: str  # an intrinsic type, or a derived type of the support module
    kind: int = 0  # for a character, its length

    @property
    def numeric(self) -> bool:
        return self.base in _NUMERIC

    @property
    def floating(self) -> bool:
        return self.base in ("real", "complex")

    @property
    def derived(self) -> bool:
        return self.kind == 0

    @property
    def kind_name(self) -> str:
        return "xp" if self.kind == 10 else str(self.kind)  # only x86 has kind 10

    @property
    def tag(self) -> str:
        """The suffix of this type's procedures in the support module."""
        if self.derived:
            return self.base
        return f"{'s' if self.base == 'character' else self.base[0]}{self.kind}"

    @property
    def huge(self) -> int:
        return 2 ** (8 * self.kind - 1) - 1

    @property
    def part(self) -> Type:
        return Type("real", self.kind)

    def __str__(self) -> str:
        if self.derived:
            return f"type({self.base})"
        return f"{self.base}({self.kind_name})"

    def literal(self, value: float) -> str:
        if self.base == "integer":
            return str(int(value)) if self.kind == 4 else f"{int(value)}_{self.kind}"
        if self.base == "real":
            return repr(float(value)) + ("" if self.kind == 4 else f"_{self.kind_name}")
        if self.base == "complex":
            return f"({self.part.literal(value)}, {self.part.literal(-value)})"
        if self.base == "logical":
            return (".true." if value else ".false.") + ("" if self.kind == 4 else f"_{self.kind}")
        return '"' + "b Aa"[: self.kind] + '"'

    def widens_to(self, other: Type) -> bool:
        """Whether an operation on both types gives `other`."""
        if self.base == other.base:
            return self.kind <= other.kind
        if not (self.numeric and other.floating):
            return False
        return self.base == "integer" or (self.base == "real" and self.kind <= other.kind)


INTEGER = Type("integer", 4)
LOGICAL = Type("logical", 4)
REAL = Type("real", 4)
DOUBLE = Type("real", 8)
SHORT_STRING = Type("character", 2)
STRING = Type("character", 4)
PAIR = Type("pair")
CELL = Type("cell")

# How often each type is picked.
WEIGHTS = {
    Type("integer", 1): 6,
    Type("integer", 2): 6,
    INTEGER: 18,
    Type("integer", 8): 10,
    Type("integer", 16): 0.5,
    Type("logical", 1): 2,
    Type("logical", 2): 1,
    LOGICAL: 3,
    Type("logical", 8): 1,
    REAL: 15,
    DOUBLE: 15,
    Type("real", 10): 0.5,
    Type("real", 16): 1,
    Type("complex", 4): 4,
    Type("complex", 8): 4,
    Type("complex", 16): 0.5,
    SHORT_STRING: 0.5,
    STRING: 2,
    PAIR: 4,
    CELL: 3,
}

# No numeric component is ever larger than this.
COMPONENT_BOUND = 100
COMPONENTS = {
    PAIR: {"%x": REAL, "%k": INTEGER},
    CELL: {
        "%tag": Type("integer", 1),
        "%mass": DOUBLE,
        "%w(1)": REAL,
        "%w(3)": REAL,
        "%alive": Type("logical", 1),
        "%inner": PAIR,
        "%inner%k": INTEGER,
        "%z": Type("complex", 4),
        "%id": Type("integer", 8),
    },
}
