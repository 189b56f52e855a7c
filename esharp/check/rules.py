"""The rules of F, and the F way to say what each forbids. docs/f-subset.md lists them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from esharp.ir.source import Location


class Rule(Enum):
    """A rule's stable code is its name; its value is the advice."""

    FIXED_FORM = "write free form, in a .f95 file"
    SEMICOLON = "put each statement on its own line"
    INCLUDE = "put the shared text in a module, and `use` it"
    LEADING_AMPERSAND = "drop the `&`; break lines between tokens, and join long strings with `//`"
    KEYWORD_CASE = "write it in lower case"
    RESERVED_NAME = "choose another name"
    IMPLICIT_TYPE = "declare every name, as in `real :: x`"
    SINGLE_QUOTES = 'use double quotes, as in `"text"`'
    D_EXPONENT = "use `e` and a named kind, as in `1.0e-3_dp`"
    BOZ_CONSTANT = "write the number in decimal"
    OLD_OPERATOR = "use `==`, `/=`, `<`, `<=`, `>` or `>=`"
    DOUBLE_COLON = "put `::` before the names, as in `real :: x` or `real, parameter :: g = 9.8`"
    KIND_FORM = "name the kind with a parameter, as in `real(kind=dp)` and `1.0_dp`"
    DIMENSION_ATTRIBUTE = "give the shape as an attribute, as in `real, dimension(n) :: a`"
    DOUBLE_PRECISION = "write `real(kind=dp)` or `complex(kind=dp)`, with `dp` a parameter"
    STAR_SIZE = "write `real(kind=dp)`, or `character(len=n)`"
    TYPE_OUTSIDE_MODULE = "move the definition to the top of a module"
    MISSING_ACCESS = "give it the `public` or `private` attribute, or list it in such a statement"
    MISSING_PRIVATE = "add a `private` statement after the `use` statements"
    UNNAMED_END = "repeat the keyword and the name, as in `end subroutine solve`"
    MISSING_INTENT = "add `intent(in)`, `intent(out)` or `intent(inout)`"
    ASSUMED_SHAPE = "declare it with `dimension(:)`, and ask `size` for its extents"
    MISSING_RESULT = "write `function f(x) result(y)`"
    TYPE_PREFIX = "declare the result in the body, as in `real :: y`"
    FUNCTION_SIDE_EFFECT = "make it a subroutine, or return the new value"
    ONE_LINE_IF = "write `if (...) then`, the statement, and `end if`"
    DO_WHILE = "write a bare `do`, and `exit` from an `if` block"
    LABELLED_DO = "drop the label, and close the loop with `end do`"
    ENTRY = "write separate procedures that share a module"
    GO_TO = "use `do`, `exit`, `cycle`, `if` or `select case`"
    COMMON = "put the variables in a module"
    EQUIVALENCE = "use a pointer, or `transfer`"
    DATA = "give the value in the declaration, as in `integer, save :: n = 0`"
    FORMAT_STATEMENT = 'give the format as a string, as in `print "(i5)", n`'
    IO_BRANCH = "use `iostat=`, and test the status"
    OPEN_SPECIFIERS = 'give both, as in `status="old", action="read"`'
    SPECIFIC_INTRINSIC = "use the generic name"
    MOD = "use `modulo`; it differs only where the arguments' signs do"
    NOT_FORTRAN_95 = "use only Fortran 95, as in `(/ 1, 2 /)` for `[1, 2]`"

    @property
    def code(self) -> str:
        return self.name.lower().replace("_", "-")


@dataclass(frozen=True)
class Violation:
    """One place that is outside F. `code` is stable, and `advice` is the F way to say it."""

    file: str
    line: int
    code: str
    message: str
    advice: str


class Breach(NamedTuple):
    """What a check yields."""

    place: Location
    rule: Rule
    message: str
    advice: str = ""  # if it has better than the rule's own

    def as_violation(self) -> Violation:
        advice = self.advice or self.rule.value
        return Violation(self.place.file, self.place.line, self.rule.code, self.message, advice)
