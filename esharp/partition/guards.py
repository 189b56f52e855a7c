"""Decides from what size a site repays its kernels. Below that size, the user's text runs.

A call of a kernel, with its tests, costs a few hundred cycles. Most sites soon win that back with
their lanes. But under `-O3 -march=native` gfortran gives lanes to

    do i = 1, n
      y(i) = y(i) + s * x(i)
    end do

itself, so the kernel of this loop gains only when there is enough work for threads. So does that
of `y = y + s * x`.
"""

from __future__ import annotations

import math
from collections import Counter

from esharp.analysis.facts import Facts
from esharp.analysis.overlap import may_meet
from esharp.elemental.lowering import Lowered
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Category, Symbol
from esharp.ir.expressions import Binary, Call, Designator, Expr, Intrinsic, Triplet, Unary
from esharp.ir.indices import Index, index, product
from esharp.ir.loops import Body, ParallelLoop, Require
from esharp.ir.queries import is_elementwise, is_floating, is_simple_type, scalar_symbol
from esharp.ir.sites import Site
from esharp.ir.statement_walk import all_statements, expressions_in
from esharp.ir.statements import Assignment, Do, If, Inert, Statement
from esharp.ir.walk import all_expressions, all_steps, changed_by, children, descendants, symbols_in
from esharp.partition.cost import WORTH_A_KERNEL, Costs, operation_cycles
from esharp.partition.edges import has_short_columns

# Cycles of scalar code, for each byte of a vector: with so many, the runtime starts threads.
_WORTH_THREADS = 750
_IF_IT_BRANCHES = 3  # gfortran vectorises some branches, and not as well
_SLOW_CYCLES = 25
_FEW = 8
_WORTH_A_PROBE = 14  # cycles of a trip


def least_work(facts: Facts, site: Site) -> int:
    """In cycles of scalar code."""
    if not facts.dialect.vectorises or facts.options.fp == "strict":
        return WORTH_A_KERNEL
    if gains_only_threads(facts, site):
        return _WORTH_THREADS * facts.machine.vector_bytes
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


def gains_only_threads(facts: Facts, site: Site) -> bool:
    return facts.rivals_vector_code and _is_a_stream(site)


def _is_a_stream(site: Site) -> bool:
    """Whether it is one assignment that gfortran makes a plain vector loop of, or a memmove."""
    statement = site.statement
    if len(site.parts) > 1 or site.pieces or not isinstance(statement, Assignment):
        return False
    target, value = statement.target, statement.value
    if statement.defined or not isinstance(target, Designator):
        return False
    arrays = [each for each in descendants(target, value) if each.rank]
    if not all(_is_run(x) if isinstance(x, Designator) else _is_one_instruction(x) for x in arrays):
        return False
    others = (x for x in descendants(value) if isinstance(x, Designator) and x != target)
    needs_temporary = any(may_meet(target, each) for each in others)
    is_shift = target.rank == 1 and isinstance(value, Designator)
    calls = any(isinstance(each, Call) for each in descendants(value))
    return not calls and (is_shift or not needs_temporary)


def _is_run(array: Designator) -> bool:
    """Whether the elements of each column are neighbours, unless a caller passes them with gaps."""
    *outer, last = array.parts
    if any(x.has_rank for x in outer) or last.symbol.has(Attribute.POINTER | Attribute.ALIAS):
        return False
    if any(each.rank for each in children(array)) or not is_simple_type(array.type):
        return False
    first = last.subscripts[0] if last.subscripts else Triplet()
    is_short = array.rank > 1 and has_short_columns(array)
    return isinstance(first, Triplet) and first.stride is None and not is_short


def _is_one_instruction(operation: Expr) -> bool:
    if operation.type.category is Category.COMPLEX and isinstance(operation, Unary | Binary):
        return operation.operator not in ("/", "**")
    if operation.type.category not in (Category.REAL, Category.INTEGER):
        return False
    if isinstance(operation, Intrinsic):
        return operation.name in (
            "abs",
            "sqrt",
            "max",
            "min",
            "sign",
            "real",
            "iand",
            "ior",
            "ieor",
        )
    if isinstance(operation, Binary) and operation.operator in ("/", "**"):
        is_division = operation.operator == "/" and is_floating(operation.type)
        return is_division or (integer_value(operation.right) or 0) > 0
    return isinstance(operation, Unary | Binary)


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
    """`n + 3 * n * m` becomes `3 * n * m`, since a tiny loop feels each step of its guard.

    `3000 * n + n * m` stays, since `m` may well be small.
    """
    counted = [(multiple, Counter(factors)) for multiple, factors in work.terms]
    if any(multiple < 0 for multiple, _ in work.terms):
        return work
    return Index(
        x
        for x, (own, ours) in zip(work.terms, counted, strict=True)
        if not any(ours < theirs and own <= _FEW * multiple for multiple, theirs in counted)
    )


def only_pays_for_its_probes(body: Body, costs: Costs) -> bool:
    """A loop that may leave first asks the system how far it can read, at a cost for each page."""
    probes = sum(isinstance(x, Intrinsic) and x.name == "mapped" for x in all_expressions(body))
    loops = (each for each in all_steps(body) if isinstance(each, ParallelLoop))
    trips = [costs.of_element(each).constant for each in loops] if probes else [None]
    return None not in trips and sum(filter(None, trips)) < probes * _WORTH_A_PROBE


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
