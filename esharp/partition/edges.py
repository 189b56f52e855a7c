"""Tells from its text that a DO loop only copies the edge of an array, and cannot repay a kernel.

    do j = 1, ny                        do j = 1, ny
      u(0, j) = u(nx, j)                  do d = 1, depth
    end do                                  u(nx + d, j) = east(d, j)

A stencil code has dozens of these. Each is a small part of the work on its array, and gfortran
moves the elements as fast as a kernel would. So no time goes on proving or compiling it.
The same goes for a loop that fills an array with a constant, in the procedure that allocates it.
"""

from __future__ import annotations

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Category, Scope, ScopeKind, Symbol
from esharp.ir.expressions import Designator, Expr, Unary
from esharp.ir.indices import extent, index
from esharp.ir.queries import is_constant, is_plain_scalar, is_simple_type
from esharp.ir.statement_walk import all_statements
from esharp.ir.statements import Action, Assignment, Do, Inert, Range, Statement
from esharp.ir.walk import children, symbols_in

_MOST_FIELDS = 9


def only_copies_edges(loop: Statement) -> bool:
    ranges: dict[Symbol, Range] = {}
    copies: list[Assignment] = []
    for each in all_statements([loop]):
        if isinstance(each, Do) and each.range:
            ranges[each.range.variable] = each.range
        elif isinstance(each, Assignment) and not each.defined and _is_copied(each.value):
            copies.append(each)
        elif not isinstance(each, Inert) and not _counts(each):
            return False
    targets = [each.target for each in copies if not is_plain_scalar(each.target)]
    if not targets or not all(map(_is_copied, targets)):
        return False
    sources = [_unsigned(each.value) for each in copies]
    if all(len(_subscripts(each)) == 1 for each in targets):  # it packs a message
        return all(_is_beside(each, ranges) for each in sources)
    stays_within = _arrays(*sources) <= _arrays(*targets)
    return all(_is_beside(x, ranges) or (stays_within and _is_a_row(x, ranges)) for x in targets)


def only_sets_up(loop: Statement, scope: Scope) -> bool:
    """Whether it only stores constants to arrays that its procedure allocates."""
    steps = [each for each in all_statements([loop]) if not isinstance(each, Do | Inert)]
    fills = [x.target for x in steps if isinstance(x, Assignment) and is_constant(x.value)]
    if len(fills) < len(steps) or any(each.rank for each in fills) or not _arrays(*fills):
        return False
    return _arrays(*fills) <= _allocated_in(scope)


def _allocated_in(scope: Scope) -> set[Symbol]:
    """None in a main program, which may go on to do all the work of a run."""
    body = () if scope.kind is ScopeKind.PROGRAM else scope.body
    actions = (x for x in body if isinstance(x, Action) and x.keyword == "allocate")
    return {place.parts[-1].symbol for each in actions for place in each.handles}


def _counts(statement: Statement) -> bool:
    """Whether it only works out a subscript."""
    if not isinstance(statement, Assignment) or not is_plain_scalar(statement.target):
        return False
    is_integer = statement.value.type.category is Category.INTEGER
    return is_integer and not any(map(children, index(statement.value).factors()))


def _unsigned(value: Expr) -> Expr:
    return value.operand if isinstance(value, Unary) else value


def _is_copied(value: Expr) -> bool:
    """A constant or a number in memory, whose subscripts look nothing up."""
    value = _unsigned(value)
    if value.rank or not is_simple_type(value.type):
        return False
    factors = (x for each in children(value) for x in index(each).factors())
    is_direct = isinstance(value, Designator) and not any(map(children, factors))
    return is_direct or is_constant(value)


def _arrays(*values: Expr) -> set[Symbol]:
    return {
        each.parts[-1].symbol for each in values if isinstance(each, Designator) if children(each)
    }


def _is_a_row(target: Expr, ranges: dict[Symbol, Range]) -> bool:
    """Whether no loop moves its first subscript, though one moves a later one."""
    moves = [not ranges.keys().isdisjoint(symbols_in(each)) for each in _subscripts(target)]
    return any(moves) and not moves[0] and not has_short_columns(target)


def has_short_columns(place: Expr) -> bool:
    """In `u(5, nx, ny)` the first subscript picks a field, and so a row is a large part."""
    assert isinstance(place, Designator)
    rows = index(extent(make.whole(place.parts), 0)).constant
    return rows is not None and rows <= _MOST_FIELDS


def _is_beside(target: Expr, ranges: dict[Symbol, Range]) -> bool:
    """Whether a loop from 1 counts outwards from a line, as in `u(1 - d, j)` or `u(n + d, j)`."""
    subscripts = _subscripts(target)
    for counter, counted in ranges.items() if len(ranges) > 1 and len(subscripts) > 1 else ():
        for line in filter(None, (index(x).split(make.variable(counter)) for x in subscripts)):
            step, start = line[0].constant, line[1]
            counts_out = step == -1 or (step == 1 and start.constant is None)
            if counts_out and integer_value(counted.start) == 1:
                # A loop that reverses an axis, or a row's place in a long axis, shows in the start.
                return symbols_in(counted.stop, *map(make.variable, ranges)).isdisjoint(
                    symbols_in(*start.factors())
                )
    return False


def _subscripts(place: Expr) -> list[Expr]:
    own = place.parts[-1].subscripts if isinstance(place, Designator) else None
    return [each for each in own or () if isinstance(each, Expr)]
