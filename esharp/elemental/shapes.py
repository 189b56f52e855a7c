"""Notes the extents that the standard makes equal, so that the host can test them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from esharp.ir import make
from esharp.ir.entities import Attribute, Symbol
from esharp.ir.expressions import Binary, Call, Expr, Intrinsic
from esharp.ir.intrinsics import Family
from esharp.ir.loops import Loop, ParallelLoop, Step
from esharp.ir.queries import family_of, scalar_symbol
from esharp.ir.statement_walk import all_statements
from esharp.ir.statements import Assignment, CallStatement, Do, Forall, Statement, Where
from esharp.ir.walk import all_steps, children, defined_in, outputs_of, symbols_in
from esharp.records import frozen


@frozen
class _Shape:
    extents: tuple[Expr, ...] = ()  # a scalar has none, and conforms with anything
    is_unsure: bool = False


@frozen
class EqualExtents:
    first: Expr
    second: Expr
    is_unsure: bool  # the site may not need the arrays, and then they need not exist


class Shapes:
    """Follows the lowering of one statement."""

    def __init__(self) -> None:
        self._known: dict[int, _Shape] = {}  # by the identity of an expression
        self._kept: list[Expr] = []  # so that no identity is used twice
        self._equal: dict[EqualExtents, None] = {}

    def note(self, expr: Expr, extents: tuple[Expr, ...], *, is_unsure: bool) -> None:
        """Its operands must have been noted first."""
        self._known[id(expr)] = _Shape(extents, is_unsure)
        self._kept.append(expr)
        self._equal |= dict.fromkeys(_among_operands(expr, self._known))

    def note_equal(self, first: Sequence[Expr], second: Sequence[Expr], *, is_unsure: bool) -> None:
        shapes = [_Shape(tuple(first)), _Shape(tuple(second), is_unsure)]
        self._equal |= dict.fromkeys(_all_equal(shapes))

    def copy(self) -> Shapes:
        other = Shapes()
        other._known, other._kept, other._equal = dict(self._known), self._kept, dict(self._equal)
        return other

    def equal_in(self, statement: Statement, steps: Sequence[Step]) -> tuple[EqualExtents, ...]:
        """Those of the operands of each operation, of two sides, and of a WHERE and its body.

        Left out are those that differ from trip to trip, which the host cannot name.
        """
        found = list(self._equal)
        for each in all_statements([statement]):
            if isinstance(each, Assignment):
                found += self._conforming([each.target, each.value])
            elif isinstance(each, CallStatement) and isinstance(each.call, Call):
                found += _among_operands(each.call, self._known)
            elif isinstance(each, Where):
                masks = [branch.condition for branch in each.branches if branch.condition]
                inner = [x for branch in each.branches for x in branch.body]
                masks += (x.target for x in inner if isinstance(x, Assignment))
                masks += filter(
                    None, (x.branches[0].condition for x in inner if isinstance(x, Where))
                )
                found += self._conforming(masks)
        loops = (each for each in all_steps(steps) if isinstance(each, ParallelLoop | Loop))
        on_host = defined_in(steps) - defined_in(list(loops))

        changing = _scalars_set_in(statement) if isinstance(statement, Do | Forall) else set()

        def can_be_named(each: EqualExtents) -> bool:
            symbols = symbols_in(each.first, each.second) - on_host
            return not any(symbol.owner is None or symbol in changing for symbol in symbols)

        return tuple(filter(can_be_named, dict.fromkeys(found)))

    def _conforming(self, arrays: Sequence[Expr]) -> list[EqualExtents]:
        return _all_equal([self._known.get(id(each), _Shape()) for each in arrays])


def _scalars_set_in(loop: Statement) -> set[Symbol]:
    """The steps may have private copies of them, and then nothing shows that they change."""
    targets: list[Expr] = []
    for each in all_statements([loop]):
        if isinstance(each, Assignment):
            targets.append(each.target)
        elif isinstance(each, CallStatement) and isinstance(each.call, Call):
            targets += outputs_of(each.call)
        elif isinstance(each, Do) and each.range:
            targets.append(make.variable(each.range.variable))
    return {each for each in map(scalar_symbol, targets) if each}


def _all_equal(shapes: Sequence[_Shape]) -> list[EqualExtents]:
    # The sure ones first, so that they are compared with each other.
    arrays = sorted((each for each in shapes if each.extents), key=lambda each: each.is_unsure)
    return [
        EqualExtents(ours, theirs, other.is_unsure)
        for other in arrays[1:]
        for ours, theirs in zip(arrays[0].extents, other.extents, strict=True)
        if ours != theirs
    ]


def _among_operands(expr: Expr, known: Mapping[int, _Shape]) -> list[EqualExtents]:
    shapes = [known.get(id(each), _Shape()) for each in children(expr)]
    if isinstance(expr, Binary):
        return _all_equal(shapes)
    if isinstance(expr, Call) and expr.procedure.is_elemental:
        # An array with no storage stands for an absent argument.
        pairs = zip(expr.procedure.dummies, expr.arguments, strict=False)
        given = zip((dummy for dummy, actual in pairs if actual), shapes, strict=False)
        return _all_equal(
            [replace(x, is_unsure=True) if d.has(Attribute.OPTIONAL) else x for d, x in given]
        )
    if not isinstance(expr, Intrinsic):
        return []
    if expr.name == "merge":
        return _all_equal([*(replace(each, is_unsure=True) for each in shapes[:2]), shapes[2]])
    if expr.name in ("pack", "unpack"):
        return _all_equal(shapes[:2] if expr.name == "pack" else shapes[1:])
    if expr.name == "matmul":
        left, right = shapes
        terms = replace(left, extents=left.extents[-1:]), replace(right, extents=right.extents[:1])
        return _all_equal(terms)
    return _all_equal(shapes) if family_of(expr) in (Family.ELEMENTAL, Family.REDUCTION) else []
