"""The user's executable statements, as a tree.

The tree holds all that an analysis needs, so that none of them reads a statement's text. What the
parser cannot type stands in it as an `Opaque` expression, which lists the names that it mentions.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import KW_ONLY, field

from esharp.ir.entities import Scope, Symbol
from esharp.ir.expressions import Call, Designator, Expr, ImpliedDo, Mention, Opaque
from esharp.ir.source import SourceStatement
from esharp.records import frozen


@frozen
class Statement:
    source: SourceStatement  # of a construct, its first statement


@frozen
class Assignment(Statement):
    target: Expr  # a Designator, or Opaque
    value: Expr  # Opaque too if the assignment may be a defined one that we cannot resolve
    defined: Call | None = None
    # Those of both sides, if either is Opaque.
    mentions: Iterable[Mention] | None = field(default=None, compare=False, repr=False)


@frozen
class CallStatement(Statement):
    call: Expr  # a Call, or Opaque
    # As written, with keywords. They are known even where the procedure is not.
    name: str = ""
    actuals: tuple[tuple[str | None, Expr], ...] = ()
    labels: tuple[int, ...] = ()  # of its alternate returns


@frozen
class Branch:
    """An arm of IF or WHERE. ELSE and a bare ELSEWHERE have no condition."""

    source: SourceStatement
    condition: Expr | None
    body: tuple[Statement, ...]


@frozen
class If(Statement):
    branches: tuple[Branch, ...]
    end: SourceStatement | None  # None for the one-line form
    name: str | None = None


@frozen
class Where(Statement):
    branches: tuple[Branch, ...]
    end: SourceStatement | None
    name: str | None = None


@frozen
class Range:
    variable: Symbol
    start: Expr
    stop: Expr
    step: Expr | None


@frozen
class Do(Statement):
    """A counted loop, DO WHILE, or with neither `range` nor `condition` an endless one."""

    range: Range | None
    condition: Expr | None
    body: tuple[Statement, ...]  # the terminal statement of `do 10` is the last, unless END DO
    end: SourceStatement  # END DO, or that terminal statement
    name: str | None = None
    end_label: int | None = None


@frozen
class Forall(Statement):
    """FORALL or DO CONCURRENT. Each index is its own symbol, apart from a variable of its name."""

    ranges: tuple[Range, ...]
    mask: Expr | None
    body: tuple[Statement, ...]
    end: SourceStatement | None  # for `do 10 concurrent`, the terminal statement
    is_concurrent: bool = False
    name: str | None = None
    # Those in LOCAL and LOCAL_INIT. In the body, each of these symbols stands for the trip's own.
    locals: tuple[Symbol, ...] = ()
    initialised: tuple[Symbol, ...] = ()  # those in LOCAL_INIT


@frozen
class Case:
    """Each choice is a low and a high bound; one value is both. CASE DEFAULT has no choices."""

    choices: tuple[tuple[Expr | None, Expr | None], ...]
    body: tuple[Statement, ...]


@frozen
class Select(Statement):
    selector: Expr
    cases: tuple[Case, ...]
    name: str | None = None


@frozen
class Jump(Statement):
    keyword: str  # exit, cycle or return
    name: str | None = None


@frozen
class Construct(Statement):
    """BLOCK, ASSOCIATE, SELECT TYPE, or a construct that we only look inside.

    Each of its bodies is the `body` of one of `scopes`.
    """

    keyword: str
    scopes: tuple[Scope, ...]
    name: str | None = None
    selectors: tuple[tuple[str, Expr], ...] = ()  # what each associate name stands for
    header: Opaque | None = None  # of a DO loop that we do not model, such as one that counts reals
    guards: tuple[str, ...] = ()  # of SELECT TYPE: "typeis", "classis" or "classdefault" for each


@frozen
class Action(Statement):
    """A simple statement that is neither an assignment nor a call of the user's procedure.

    Its operands are sorted by what it does with them, which is all that most analyses ask. In
    `read (unit, *, iostat=status, end=9) a`, the input is `unit`, the outputs are `status` and `a`,
    and the label is 9. PAUSE and the statements of coarrays have no class of their own.
    """

    keyword: str  # in lower case with no blanks: "print", "goto", "=>"
    # Values that a site may work out ahead of it: output items, and bounds to allocate.
    expressions: tuple[Expr, ...] = ()
    inputs: tuple[Expr, ...] = ()  # the other values that it reads
    outputs: tuple[Designator | Opaque, ...] = ()  # the variables that it may set, or read too
    # What it allocates, frees or points elsewhere, without touching the elements.
    handles: tuple[Designator, ...] = ()
    labels: tuple[int, ...] | None = ()  # where it may jump; None for anywhere
    falls_through: bool = True  # whether the next statement may follow it


class Inert(Action):
    """CONTINUE, FORMAT, DATA and the like, which touch no variable as the program runs."""


@frozen
class Directive(Action):
    """An executable OpenMP directive that gfortran obeys. `ir/regions.py` finds what it governs."""

    _: KW_ONLY
    words: tuple[str, ...]  # its name, as ("end", "parallel", "do")
    clauses: tuple[str, ...] = ()  # their names, but DEFAULT with its value: "default(none)"
    copied: tuple[Symbol, ...] = ()  # those of which its clauses make private copies
    copies_common: bool = False  # those clauses may also name a whole COMMON block
    discarded: tuple[Symbol, ...] = ()  # those whose copies nothing reads once it has ended

    @property
    def is_hint(self) -> bool:
        """Whether the program means the same without it."""
        return self.words in (("simd",), ("end", "simd")) and "private" not in self.clauses


class Entry(Action):
    """ENTRY. One among the declarations comes first in its procedure's body."""


class GoTo(Action):
    """A plain, computed or assigned GO TO, or an arithmetic IF."""


class AlternateReturn(Action):
    """`return 2`. A plain RETURN is a Jump."""


class Stop(Action):
    """STOP or ERROR STOP."""


@frozen
class InputOutput(Action):
    """READ, WRITE, PRINT, or a statement about a file, such as OPEN."""

    unit: Expr | None = None  # it is among the inputs or outputs too. None for `*`
    # Output items under an implied DO, whose value may change from trip to trip.
    repeated: tuple[Expr, ...] = ()
    loops: tuple[ImpliedDo, ...] = ()  # that hold those items; each counts with the user's variable
    is_asynchronous: bool = False  # it has that specifier


@frozen
class Allocate(Action):
    mold: Designator | None = None  # it gives a shape and a type, and no values
    values: Expr | None = None  # its SOURCE=, which is also one of the inputs
    # For each handle, the bounds of each dimension as written: the upper, or the lower and upper.
    bounds: tuple[tuple[tuple[Expr, ...], ...], ...] = ()


class Deallocate(Action):
    """DEALLOCATE or NULLIFY."""


@frozen
class PointerAssignment(Action):
    """The pointer is its one handle, or if that is Opaque its one output."""

    _: KW_ONLY
    target: Designator | Opaque


@frozen
class IntrinsicCall(Action):
    """A call of an intrinsic subroutine."""

    _: KW_ONLY
    name: str


class Unread(Action):
    """A statement that we cannot read. Its one output is all of it, and it may jump anywhere."""
