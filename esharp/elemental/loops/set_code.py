"""Turns isl's sets back into IR: a test, the bounds of an axis, or loops over all the elements.

For `{ [e] : 0 <= e <= n }`, the bounds are `0` and `n`, and the loop is `do $e = 0, n`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import islpy
from islpy import AstBuild, Set

from esharp.ir import make
from esharp.ir.entities import INDEX
from esharp.ir.expressions import Expr
from esharp.ir.indices import index
from esharp.ir.loops import Body, Loop, Step, When

_COMPARISONS = {"eq": "==", "le": "<=", "lt": "<", "ge": ">=", "gt": ">"}
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/", "pdiv_q": "/"}


class SetCode:
    """`values` are those of the parameters, by name. `given` is known of them."""

    def __init__(self, values: Mapping[str, Expr], given: Set) -> None:
        self._values, self._given = values, given
        self._counters: dict[str, Expr] = {}

    def _build(self, space: Any) -> AstBuild:
        return AstBuild.from_context(self._given.align_params(space))

    def test(self, parameters: Set) -> Expr:
        build = self._build(parameters.get_space())
        aligned = parameters.align_params(self._given.get_space())
        return _as_condition(self._expr(build.expr_from_set(aligned)))

    def _along(self, elements: Set, axis: int) -> Set:
        kind, rank = islpy.dim_type.set, elements.dim(islpy.dim_type.set)
        line = elements.project_out(kind, axis + 1, rank - axis - 1).project_out(kind, 0, axis)
        return line.intersect_params(self._given).remove_divs().coalesce()

    def least(self, elements: Set, axis: int, otherwise: Expr) -> Expr:
        """The constant that no element is below, whatever the parameters are, if there is one."""
        line, kind = self._along(elements, axis), islpy.dim_type.param
        least = line.project_out(kind, 0, line.dim(kind)).dim_min_val(0)
        return make.integer(least.to_python()) if least.is_int() else otherwise

    def bounds(self, elements: Set, axis: int) -> tuple[Expr, Expr] | None:
        """None if it has no end. Where the set is empty, they may be anything."""
        line = self._along(elements, axis)
        if line.is_empty() or not line.is_bounded():
            return None
        build = AstBuild.from_context(line.params())
        low, high = (
            build.expr_from_pw_aff(x.coalesce()) for x in (line.dim_min(0), line.dim_max(0))
        )
        return index(self._expr(low)).expr(), index(self._expr(high)).expr()

    def loops(self, elements: Set, visit: Callable[[list[Expr]], Step]) -> Body:
        """The first axis varies fastest."""
        axes = [f"e{axis}" for axis in range(elements.dim(islpy.dim_type.set))]
        text = f"{{ S[{', '.join(axes)}] -> [{', '.join(reversed(axes))}] }}"
        order = islpy.UnionMap(text, context=elements.get_ctx())
        schedule = order.intersect_domain(islpy.UnionSet.from_set(elements.set_tuple_name("S")))
        return self._steps(
            self._build(elements.get_space()).node_from_schedule_map(schedule), visit
        )

    def _steps(self, node: Any, visit: Callable[[list[Expr]], Step]) -> Body:
        kind = node.get_type().name.rstrip("_")
        if kind == "user":
            return (visit([index(x).expr() for x in self._operands(node.user_get_expr(), 1)]),)
        if kind == "block":
            inner = node.block_get_children()
            nodes = (inner.get_at(n) for n in range(inner.n_ast_node()))
            return tuple(step for each in nodes for step in self._steps(each, visit))
        if kind == "if":
            condition = _as_condition(self._expr(node.if_get_cond()))
            otherwise = self._steps(node.if_get_else_node(), visit) if node.if_has_else() else ()
            return (When(condition, self._steps(node.if_get_then_node(), visit), otherwise),)
        counter = make.generated("e", INDEX)
        self._counters[node.for_get_iterator().get_id().get_name()] = make.variable(counter)
        start = stop = self._expr(node.for_get_init())
        if not node.for_is_degenerate():
            test = node.for_get_cond()
            stop = (index(self._expr(test.get_op_arg(1))) - int(_name_of(test) == "lt")).expr()
        body = self._steps(node.for_get_body(), visit)
        return (Loop(counter, start, stop, self._expr(node.for_get_inc()), body),)

    def _operands(self, expr: Any, first: int = 0) -> list[Expr]:
        return [self._expr(expr.get_op_arg(n)) for n in range(first, expr.get_op_n_arg())]

    def _expr(self, expr: Any) -> Expr:
        if expr.get_type() == islpy.ast_expr_type.int:
            return make.integer(expr.get_val().to_python())
        if expr.get_type() == islpy.ast_expr_type.id:
            name = expr.get_id().get_name()
            return self._counters.get(name) or make.convert(self._values[name], INDEX)
        name, operands = _name_of(expr), self._operands(expr)
        first, last = operands[0], operands[-1]
        if name in _COMPARISONS:
            return make.compare(first, _COMPARISONS[name], last)
        if name in _ARITHMETIC:
            return make.binary(_ARITHMETIC[name], first, last)
        if name in ("and", "and_then", "or", "or_else"):
            join = make.all_of if name.startswith("and") else make.any_of
            return join(map(_as_condition, operands))
        if name in ("min", "max"):
            return reduce(lambda x, y: make.intrinsic(name, INDEX, x, y), operands)
        if name in ("cond", "select"):
            return make.merge(operands[1], last, _as_condition(first))
        if name == "minus":
            return (index(first) * -1).expr()
        remainder = make.intrinsic("modulo", INDEX, first, last)
        if name == "fdiv_q":
            return make.binary("/", make.binary("-", first, remainder), last)
        assert name in ("pdiv_r", "zdiv_r"), name
        return remainder


def _name_of(operation: Any) -> str:
    return str(operation.get_op_type().name).rstrip("_")


def _as_condition(value: Expr) -> Expr:
    """isl writes 1 and 0 for true and false."""
    if value.type != INDEX:
        return value
    if (constant := index(value).constant) is not None:
        return make.TRUE if constant else make.FALSE
    return make.compare(value, "/=", make.ZERO)
