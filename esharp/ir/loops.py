"""The lowered form of a site: loops over scalar expressions.

Steps outside a ParallelLoop run on the host, where an expression may be any that the user could
write. Generated variables have the attribute GENERATED, and live to the end of the body that
defines them. Beside Fortran's intrinsics, an expression may use these, on integers:

    narrow(i)          i in another kind, which is known to hold it
    wrap(i, n)         i - n if i >= n, else i; for 0 <= i < 2n
    quotient(i, n)     i / n, and
    remainder(i, n)    mod(i, n), for i >= 0 and n > 0

`nan()` is a quiet NaN, and stands only as the whole value of a Store. The host can also ask the
runtime these questions, where `s` and `t` are spans that a Measure has defined:

    overlap(a, b)              whether the storage of two arrays may meet
    apart(s, t)                whether two spans share no byte
    all_apart(spans, n, m)     whether each of the first m of n spans is apart from all the others
    apart_or_in_step(s, t)     that, or else whether they are the same elements in the same order
    one_to_one(s)              whether no two elements of a span share a byte
    distinct(keys)             whether no integer comes twice
    disjoint(lows, highs)      whether no two of these ranges meet
    address(x)                 where a scalar or an element lies
    mapped(a, b)               whether the process can read from one address up to another
    idle_zero()                the zero whose addition changes nothing in the present modes, or 1
    type_table(x)              the address of gfortran's table for the dynamic type of an object
    target(p)                  the address of a procedure, or the one that a pointer or dummy holds
"""

from __future__ import annotations

from dataclasses import field
from enum import Enum

from esharp.ir.entities import Symbol
from esharp.ir.expressions import Call, Designator, Expr
from esharp.ir.source import Location, SourceStatement
from esharp.records import Remembering, frozen_unique, mutable_unique


@frozen_unique
class Step(Remembering):
    # The user's statement that it comes from, for messages alone. `replace` keeps it.
    origin: Location | None = field(default=None, repr=False, kw_only=True)


Body = tuple[Step, ...]


@frozen_unique
class Let(Step):
    """Defines a variable that never changes. On the host it may be an array that gfortran makes."""

    symbol: Symbol
    value: Expr


@frozen_unique
class Declare(Step):
    """Defines a variable that has no value yet. An array has the bounds in its `dimensions`."""

    symbol: Symbol


@frozen_unique
class Store(Step):
    """A scalar intrinsic assignment."""

    target: Designator
    value: Expr


@frozen_unique
class Invoke(Step):
    call: Call


class Fold(Enum):
    """How a reduction combines two values. MIN and MAX of reals pass over NaN."""

    SUM = "sum"
    PRODUCT = "product"
    MIN = "min"
    MAX = "max"
    ALL = "all"
    ANY = "any"
    PARITY = "parity"
    IAND = "iand"
    IOR = "ior"
    IEOR = "ieor"


@frozen_unique
class Accumulate(Step):
    """Folds a value into a variable, which the loops around this step do not otherwise touch."""

    symbol: Symbol
    fold: Fold
    value: Expr
    in_order: bool = False  # the values may not be regrouped, so no loop that repeats it has lanes
    is_first: bool = False  # a MIN of values that rise in array element order


@frozen_unique
class When(Step):
    condition: Expr
    then: Body
    otherwise: Body = ()
    is_rare: bool = False  # the condition seldom holds


@frozen_unique
class Loop(Step):
    """A counted loop. Its bounds are evaluated once, and `variable` exists only in its body."""

    variable: Symbol
    start: Expr
    stop: Expr
    step: Expr
    body: Body
    is_independent: bool = False  # its trips may run in any order
    has_lanes: bool = False  # its trips run side by side, one in each SIMD lane


@frozen_unique
class Transfer(Loop):
    """From 0, it copies part of a column to a panel, or back: see `partition/panels.py`."""


@frozen_unique
class Repeat(Step):
    """Runs until a Leave."""

    body: Body
    is_scalar: bool = False  # on a CPU, lanes across the trips around it would only slow it


@mutable_unique
class Label:
    name: str


@frozen_unique
class Region(Step):
    label: Label
    body: Body


@frozen_unique
class Leave(Step):
    """Goes to the end of an enclosing Region: EXIT, CYCLE and RETURN are all this."""

    label: Label


@frozen_unique
class ParallelLoop(Step):
    """An index space for the team. Indices count from 1, and the first varies fastest."""

    indices: tuple[Symbol, ...]
    extents: tuple[Expr, ...]
    body: Body


Route = tuple[Symbol, ...]  # the names in a designator, without its subscripts


@frozen_unique
class Split:
    """A loop in three parts, which share nothing that changes but tables of recorded values.

    It runs in batches of consecutive trips, which are numbered through the whole index space.
    """

    first: Symbol  # the batch's first trip
    last: Symbol
    tables: tuple[Symbol, ...]  # the last axis of each goes from `first` to `last`
    lead: Body  # for a whole batch. Batches run it in order, each ahead of its middle
    middle: Body  # for one trip. Trips run it in any order
    trail: Body  # for a whole batch. Batches run it in order, each after its middle
    sizing: Body  # host steps that define how many records one trip may make
    is_light: bool  # the user's loop does little but wait for its sums
    routes: frozenset[Route]  # of the variables that the lead and the trail store to
    idle_zero: Symbol | None  # the host must define it, if a row may pass a real sum by


@frozen_unique
class OrderedLoop(ParallelLoop):
    """Its `body` must run in order. Its `split` does the same, with most of the work parallel."""

    split: Split

    def keeps_order_of(self, place: Designator) -> bool:
        """Whether all trips reach this variable in the user's order, whatever its subscripts."""
        route = tuple(part.symbol for part in place.parts)
        return any(route[: count + 1] in self.split.routes for count in range(len(route)))


@frozen_unique
class Append(Region):
    """Its first step adds 1 to a count, and each other stores to a table at that count.

    So lanes can run it at once, by packing the values of those that are live. Nothing leaves it.
    """


@frozen_unique
class Refill(Region):
    """A test that may leave it, and then a Repeat that does not use the lane index.

    So a lane that has left it can start on another element: see `partition/refills.py`.
    """


@frozen_unique
class Reallocate(Step):
    """Gives an allocatable these bounds, unless it has these extents already."""

    target: Designator
    lowers: tuple[Expr, ...]
    extents: tuple[Expr, ...]


@frozen_unique
class Point(Step):
    """Makes a pointer a copy of another, or with no `source`, null."""

    pointer: Designator
    source: Designator | None


@frozen_unique
class MatrixProduct(Step):
    result: Designator
    left: Expr
    right: Expr
    extents: tuple[Expr, Expr, Expr]  # rows, columns and terms


@frozen_unique
class RunningSum(Step):
    """Replaces each count by the sum of the counts up to and including it."""

    counts: Designator
    extent: Expr


@frozen_unique
class Finish(Step):
    """The user's own statement, with values in the place of some spans of its text."""

    source: SourceStatement
    replacements: tuple[tuple[tuple[int, int], Expr], ...]


@frozen_unique
class Resume(Step):
    """In a DO site: the user's loop runs `head` trips before any step, and goes on after them all.

    It goes on with its counter at `offset` from its first value. A failed Require must follow.
    """

    head: int
    stride: int
    offset: Expr


@frozen_unique
class Settle(Step):
    """Runs the loops that wait in the queue. With a place, only if one of them may touch that."""

    place: Designator | None = None
    stores: bool = False  # the host will, so it matters too if a loop only reads it


@frozen_unique
class Measure(Step):
    """Defines a span: the memory of some evenly spaced elements. It reads none of them."""

    symbol: Symbol
    first: Designator
    size: Expr  # of an element, in bytes
    axes: tuple[tuple[Designator, Expr], ...]  # the last element along each, and their number
    guards: tuple[Expr, ...] = ()  # unless each holds in its turn, the span is empty
    last: Designator | None = None  # in place of axes: it has all the memory up to this element


@frozen_unique
class MeasureHidden(Step):
    """Defines the span of all of a module variable that the site cannot name."""

    symbol: Symbol
    routine: str  # in kernels.c


@frozen_unique
class Require(Step):
    """Unless this holds, the user's statement runs in place of the steps that follow."""

    condition: Expr
    is_gate: bool = False  # until it has passed, the operands of later steps may be wild
