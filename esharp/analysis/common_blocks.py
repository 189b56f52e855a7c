"""Finds a site's own name for a variable that a called procedure has in COMMON.

After `common /c/ n, w(9)` in the site's scope and `common /c/ k, x(9)` in the procedure, its `x` is
the site's `w`. The two declarations must agree up to that member.

Often the site's scope has no such block. Then the block is taken for a module of its own, with
private variables, and kernels find those through accessors as they do any others.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Category, Dimension, Scope, ScopeKind, Symbol, Type
from esharp.ir.queries import INDIRECT, is_simple_type
from esharp.ir.walk import declared_sizes

_UNUSUAL = Attribute.ALIAS | Attribute.VOLATILE | Attribute.THREADPRIVATE | Attribute.TARGET


class Form(NamedTuple):
    type: Type
    sizes: tuple[int, ...]  # its lower and upper bounds in turn, and then its length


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


def as_module_variable(variable: Symbol) -> Symbol | None:
    """It is the same for all procedures that declare the block alike."""
    block, owner = variable.common_block, variable.owner
    if block is None or owner is None or owner.renames_a_block:
        return None
    members = owner.common_blocks[block]
    forms = tuple(filter(None, map(_form, members)))
    if len(forms) < len(members) or variable.has(_UNUSUAL) or not is_simple_type(variable.type):
        return None
    names = tuple(each.name for each in members)
    return _module_of(block, forms, names).common_blocks[block][members.index(variable)]


@cache
def _module_of(block: str, forms: tuple[Form, ...], names: tuple[str, ...]) -> Scope:
    layout = [(x.type.category.value, x.type.kind, x.sizes) for x in forms]
    module = Scope(ScopeKind.MODULE, f"/{block}/ {names} {layout}")
    for name, (of, sizes) in zip(names, forms, strict=True):
        values = list(map(make.integer, sizes))
        length = values.pop() if of.category is Category.CHARACTER else None
        bounds = tuple(map(Dimension, values[::2], values[1::2]))
        member = Symbol(name, of, bounds, attributes=Attribute.COMMON | Attribute.PRIVATE)
        member.length, member.owner, member.common_block = length, module, block
        module.common_blocks.setdefault(block, []).append(member)
    return module


def _form(member: Symbol) -> Form | None:
    """None unless we know all that decides its size."""
    sizes = [integer_value(each) for each in declared_sizes(member)]
    known = tuple(each for each in sizes if each is not None)
    is_plain = is_simple_type(member.type) or member.type.category is Category.CHARACTER
    is_known = is_plain and len(known) == len(sizes) and not member.has(INDIRECT)
    return Form(member.type, known) if is_known else None
