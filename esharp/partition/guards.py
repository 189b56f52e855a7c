"""Decides from what size a site repays its kernels. Below that size, the user's text runs.

A call of a kernel, with its tests, costs a few hundred cycles. Most sites soon win that back with
their lanes. But under `-O3 -march=native` gfortran gives lanes to

    do i = 1, n
      y(i) = y(i) + s * x(i)
    end do

itself, so the kernel of this loop gains only when there is enough work for threads.
"""

from __future__ import annotations

import math
from collections import Counter

from esharp.analysis.facts import Facts
from esharp.elemental.lowering import Lowered
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Category, Symbol
from esharp.ir.expressions import Call, Designator, Expr, Intrinsic
from esharp.ir.indices import Index, index, product
from esharp.ir.loops import Body, ParallelLoop, Require
from esharp.ir.queries import is_elementwise, is_floating, scalar_symbol
from esharp.ir.sites import Site
from esharp.ir.statement_walk import all_statements, expressions_in
from esharp.ir.statements import Assignment, Do, If, Inert, Statement
from esharp.ir.walk import all_steps, changed_by, children, descendants, symbols_in
from esharp.partition.cost import WORTH_A_KERNEL, Costs, operation_cycles

# Cycles of scalar code, for each byte of a vector: with so many, the runtime starts threads.
_WORTH_THREADS = 750
_IF_IT_BRANCHES = 3  # gfortran vectorises some branches, and not as well
_SLOW_CYCLES = 25


def least_work(facts: Facts, site: Site) -> int:
    """In cycles of scalar code."""
    if not facts.dialect.vectorises or facts.options.fp == "strict":
        return WORTH_A_KERNEL
    loops = [each.statement for each in site.parts if each.is_do]
    inside = list(all_statements(loops))
    if len(loops) < len(site.profiled) or not all(
        isinstance(x, Assignment | Do | If | Inert) for x in inside
    ):
        return WORTH_A_KERNEL
    if not all(map(_has_cheap_vector_code, descendants(*expressions_in(loops)))):
        return WORTH_A_KERNEL
    if not all(_goes_down_columns(each) for each in inside if isinstance(each, Do)):
        return WORTH_A_KERNEL
    if any(isinstance(each, If) for each in inside):
        return WORTH_A_KERNEL * _IF_IT_BRANCHES
    return _WORTH_THREADS * facts.machine.vector_bytes


def _has_cheap_vector_code(expr: Expr) -> bool:
    is_plain = not expr.rank or isinstance(expr, Designator) or is_elementwise(expr)
    if is_floating(expr.type) and not expr.rank and any(each.rank for each in children(expr)):
        return False  # as a sum of reals, which it keeps in order
    return is_plain and not isinstance(expr, Call) and operation_cycles(expr) < _SLOW_CYCLES


def _goes_down_columns(loop: Do) -> bool:
    """And has no real accumulation. True of any loop but an innermost one."""
    inside = list(all_statements(loop.body))
    if loop.range is None or any(map(_has_loop, inside)):
        return loop.range is not None
    counter = loop.range.variable
    if loop.range.step and integer_value(loop.range.step) not in (1, -1):
        return False
    assignments = [each for each in inside if isinstance(each, Assignment)]
    places = (x for x in descendants(*expressions_in(inside)) if isinstance(x, Designator))
    computed = {x for each in assignments if (x := scalar_symbol(each.target))}
    return not any(_accumulates_reals(each, counter) for each in assignments) and all(
        _is_contiguous(each, counter, computed) for each in places
    )


def _has_loop(statement: Statement) -> bool:
    is_array = isinstance(statement, Assignment) and statement.target.rank > 0
    return is_array or isinstance(statement, Do)


def _accumulates_reals(statement: Assignment, counter: Symbol) -> bool:
    target = statement.target
    if counter in symbols_in(target) or target.type.category is Category.INTEGER:
        return False
    value = statement.value
    if isinstance(value, Intrinsic) and value.name in ("max", "min") and target in children(value):
        return False
    return target in descendants(value)


def _is_contiguous(place: Designator, counter: Symbol, computed: set[Symbol]) -> bool:
    subscripts, moving = children(place), {counter, *computed}
    if moving.isdisjoint(symbols_in(*subscripts)):
        return True
    own = place.parts[-1].subscripts
    if not own or own[0] not in subscripts:
        return False
    first = subscripts.pop(len(subscripts) - len(own))
    line = index(first).split(make.variable(counter))
    if line is None or line[0].constant not in (1, -1):
        return False
    return moving.isdisjoint(symbols_in(*subscripts, *line[1].factors()))


def is_little(work: Index, least: int) -> bool:
    return work.constant is not None and work.constant < least


def is_small(facts: Facts, site: Site, lowered: Lowered) -> bool:
    work, is_whole = Costs(facts.graph, facts.can_name(site)).of_site(lowered.body)
    return is_whole and is_little(work, least_work(facts, site))


def at_least(work: Index, least: int) -> Expr:
    each = math.gcd(*(multiple for multiple, _ in work.terms))
    elements = Index((multiple // each, factors) for multiple, factors in work.terms)
    return make.compare(elements.expr(), ">=", make.integer(-(-least // each)))


def leading_terms(work: Index) -> Index:
    """`n + 3 * n * m` becomes `3 * n * m`, since a tiny loop feels each step of its guard."""
    counted = [Counter(factors) for _, factors in work.terms]
    if any(multiple < 0 for multiple, _ in work.terms):
        return work
    return Index(
        x
        for x, ours in zip(work.terms, counted, strict=True)
        if not any(ours < each for each in counted)
    )


def with_late_guard(body: Body, costs: Costs, least: int) -> Body:
    """For a loop whose extents the site must first work out. It stores nothing before the test."""
    loops = [each for each in all_steps(body) if isinstance(each, ParallelLoop)]
    at = next((n for n, each in enumerate(body) if each in loops), None)
    if at is None or len(loops) > 1 or _stores(body[:at]):
        return body
    work = product(loops[0].extents) * costs.of_element(loops[0])
    if work.constant is not None:
        return body
    needed = symbols_in(work.expr())
    while at and needed.isdisjoint(
        x.root for s in all_steps([body[at - 1]]) for x in changed_by(s)
    ):
        at -= 1  # ahead of the other tests, which cost more
    return (*body[:at], Require(at_least(work, least)), *body[at:])


def _stores(steps: Body) -> bool:
    return any(
        not place.root.has(Attribute.GENERATED)
        for step in all_steps(steps)
        for place in changed_by(step)
    )
