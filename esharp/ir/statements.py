"""The user's executable statements, as a tree."""

from __future__ import annotations

from dataclasses import dataclass

from esharp.ir.entities import Scope, Symbol
from esharp.ir.expressions import Call, Designator, Expr, ImpliedDo
from esharp.ir.source import SourceStatement


@dataclass(frozen=True)
class Statement:
    source: SourceStatement  # of a construct, its first statement


@dataclass(frozen=True)
class Assignment(Statement):
    target: Expr  # a Designator, or Opaque
    value: Expr  # Opaque too if the assignment may be a defined one that we cannot resolve
    defined: Call | None = None


@dataclass(frozen=True)
class CallStatement(Statement):
    call: Expr  # a Call, or Opaque
    # As written, with keywords. They are known even where the procedure is not.
    name: str = ""
    actuals: tuple[tuple[str | None, Expr], ...] = ()


@dataclass(frozen=True)
class Branch:
    """An arm of IF or WHERE. ELSE and a bare ELSEWHERE have no condition."""

    source: SourceStatement
    condition: Expr | None
    body: tuple[Statement, ...]


@dataclass(frozen=True)
class If(Statement):
    branches: tuple[Branch, ...]
    end: SourceStatement | None  # None for the one-line form
    name: str | None = None


@dataclass(frozen=True)
class Where(Statement):
    branches: tuple[Branch, ...]
    end: SourceStatement | None


@dataclass(frozen=True)
class Range:
    variable: Symbol
    start: Expr
    stop: Expr
    step: Expr | None


@dataclass(frozen=True)
class Do(Statement):
    """A counted loop, DO WHILE, or with neither `range` nor `condition` an endless one."""

    range: Range | None
    condition: Expr | None
    body: tuple[Statement, ...]  # the terminal statement of `do 10` is the last, unless END DO
    end: SourceStatement  # END DO, or that terminal statement
    name: str | None = None
    end_label: int | None = None


@dataclass(frozen=True)
class Forall(Statement):
    """FORALL or DO CONCURRENT. Each index is its own symbol, apart from a variable of its name."""

    ranges: tuple[Range, ...]
    mask: Expr | None
    body: tuple[Statement, ...]
    end: SourceStatement | None  # for `do 10 concurrent`, the terminal statement
    is_concurrent: bool = False
    name: str | None = None


@dataclass(frozen=True)
class Case:
    """Each choice is a low and a high bound; one value is both. CASE DEFAULT has no choices."""

    choices: tuple[tuple[Expr | None, Expr | None], ...]
    body: tuple[Statement, ...]


@dataclass(frozen=True)
class Select(Statement):
    selector: Expr
    cases: tuple[Case, ...]
    name: str | None = None


@dataclass(frozen=True)
class Jump(Statement):
    keyword: str  # exit, cycle or return
    name: str | None = None


@dataclass(frozen=True)
class Construct(Statement):
    """BLOCK, ASSOCIATE, SELECT TYPE, or a construct that we only look inside.

    Each of its bodies is the `body` of one of `scopes`.
    """

    keyword: str
    scopes: tuple[Scope, ...]
    name: str | None = None
    selectors: tuple[tuple[str, Expr], ...] = ()  # what each associate name stands for


@dataclass(frozen=True)
class Other(Statement):
    """Any other statement: I/O, ALLOCATE, GO TO, `=>`, CONTINUE, or one that we cannot read."""

    keyword: str  # in lower case with no blanks ("print", "goto", "=>"); "" if unread
    # What it evaluates before it acts, where we can tell: output items, extents to allocate.
    expressions: tuple[Expr, ...] = ()
    # Output items under an implied DO, whose value may change from trip to trip.
    repeated: tuple[Expr, ...] = ()
    loops: tuple[ImpliedDo, ...] = ()  # that hold those items; each counts with the user's variable
    # What it allocates, frees or points at, without touching the elements.
    handles: tuple[Designator, ...] = ()
