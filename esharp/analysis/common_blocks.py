"""Finds a site's own name for a variable that a called procedure has in COMMON.

After `common /c/ n, w(9)` in the site's scope and `common /c/ k, x(9)` in the procedure, its `x` is
the site's `w`. The two declarations must agree up to that member.
"""

from __future__ import annotations

from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Category, Scope, Symbol
from esharp.ir.queries import INDIRECT, is_simple_type
from esharp.ir.walk import declared_sizes


def counterpart(variable: Symbol, scope: Scope) -> Symbol | None:
    """The variable of `scope` that has the same storage, type and bounds."""
    block = variable.common_block
    if block is None or variable.owner is None or not is_simple_type(variable.type):
        return None
    theirs = variable.owner.common_blocks[block]
    wanted = [_form(each) for each in theirs[: theirs.index(variable) + 1]]
    outer: Scope | None = scope
    while outer and None not in wanted:
        members = (x for x in outer.names.values() if isinstance(x, Symbol))
        for owner in dict.fromkeys(x.owner for x in members if x.common_block == block):
            ours = owner.common_blocks[block][: len(wanted)] if owner else []
            if list(map(_form, ours)) == wanted and not ours[-1].has(Attribute.VOLATILE):
                return ours[-1]
        outer = outer.parent
    return None


def _form(member: Symbol) -> object:
    """None unless we know all that decides its size."""
    sizes = list(map(integer_value, declared_sizes(member)))
    is_plain = is_simple_type(member.type) or member.type.category is Category.CHARACTER
    is_known = is_plain and None not in sizes and not member.has(INDIRECT)
    return (member.type, sizes) if is_known else None
