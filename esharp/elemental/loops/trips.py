"""The form in which a DO loop goes from one rewrite to the next.

At every stage, `before`, then `loop` with its trips in order, then `after` do just what the user's
loop does. So each rewrite can be checked alone. Only `proof.py` says that the order is free.
"""

from __future__ import annotations

from esharp.elemental.bodies import Flow
from esharp.elemental.builder import Builder
from esharp.elemental.constructors import progression
from esharp.ir import make
from esharp.ir.entities import Category
from esharp.ir.expressions import Expr
from esharp.ir.indices import index, narrowed
from esharp.ir.loops import Body, ParallelLoop, Store
from esharp.ir.statements import Do, Forall
from esharp.reasons import Reason, Refusal
from esharp.records import frozen


@frozen
class Trips:
    statement: Do | Forall
    before: Body  # for the host
    loop: ParallelLoop  # in order, its first index varies fastest
    after: Body  # for the host


def trips_in_order(b: Builder, loop: Do) -> Trips:
    """The body stores to the user's own variables, scalars too."""
    assert loop.range is not None
    counter = loop.range.variable
    if counter.type.category is not Category.INTEGER:
        raise Refusal(Reason.UNSUPPORTED, f"the counter {counter.name} is not an integer")
    bounds = loop.range.start, loop.range.stop, loop.range.step
    before, values = b.capture(lambda: progression(b, counter, *bounds))

    def trip(position: Expr) -> None:
        flow = Flow(b)
        with b.binding({counter: values.value(position)}):
            flow.trip(loop)

    space = b.space([values.count], lambda at: trip(*at))
    last = narrowed(index(values.step) * values.count + values.start, counter.type)
    return Trips(loop, before, space, (Store(make.variable(counter), last),))
