"""Array constructors, and the intrinsics that rearrange or reduce arrays."""

from __future__ import annotations

import math
from dataclasses import replace

from fuzz.datatypes import INTEGER, LOGICAL, Type
from fuzz.elementals import positive_zero
from fuzz.scope import Form, Scope
from fuzz.tree import Node, Shape, slots


def mask(scope: Scope, shape: Shape, depth: int) -> Node:
    type_ = LOGICAL if scope.chance(0.8) else scope.type_of("logical")
    return scope.expression(type_, shape, max(depth, scope.pick(0, 1, 1)))


def _without(shape: Shape, position: int) -> Shape:
    return shape[:position] + shape[position + 1 :]


def _dim(scope: Scope, position: int) -> str:
    return scope.number(position + 1, hide=0.06)


def _largest(nodes: tuple[Node, ...] | list[Node], type_: Type) -> float:
    return max(node.bound for node in nodes if node.type == type_)


def shift(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if not shape:
        return None
    position = scope.random.randrange(len(shape))
    others, extent = _without(shape, position), shape[position]
    operands = [scope.expression(type_, shape, depth)]
    bound = operands[0].bound
    if scope.chance(0.25):
        operands.append(scope.expression(INTEGER, others, 0, 2 * extent + 9))
        arguments = "{0}, {1}"
    else:
        amount = scope.pick(1, -1, 1, -1, 2, 0, extent, -extent - 2, scope.random.randint(-70, 70))
        arguments = f"{{0}}, {scope.number(amount)}"
    name = scope.pick("cshift", "eoshift")
    if name == "eoshift" and (type_.derived or scope.chance(0.6)):
        arguments += f", boundary={{{len(operands)}}}"
        operands.append(scope.expression(type_, scope.pick((), others), 0))
        bound = max(bound, operands[-1].bound)
    if position or scope.chance(0.3):
        arguments += f", dim={_dim(scope, position)}"
    return Node(f"{name}({arguments})", tuple(operands), type_, shape, bound)


def spread(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if not shape or (len(shape) == 1 and scope.chance(0.7)):
        return None
    position = scope.random.randrange(len(shape))
    source = scope.expression(type_, _without(shape, position), depth)
    template = f"spread({{0}}, {_dim(scope, position)}, {scope.number(shape[position])})"
    return Node(template, (source,), type_, shape, source.bound)


def transpose(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if len(shape) != 2:
        return None
    source = scope.expression(type_, shape[::-1], depth)
    return Node("transpose({0})", (source,), type_, shape, source.bound)


def reshape(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if not shape:
        return None
    count = math.prod(shape)
    padded = count > 1 and scope.chance(0.2)
    count = scope.random.randrange(1, count) if padded else count + scope.pick(0, 0, 0, 3)
    rows = scope.pick(*(rows for rows in range(1, 20) if count % rows == 0))
    operands = [scope.expression(type_, scope.pick((count,), (rows, count // rows)), depth)]
    arguments = f"{{0}}, [{', '.join(scope.number(extent, 0.15) for extent in shape)}]"
    if padded:
        operands.append(scope.expression(type_, (scope.pick(1, 2, 5),), 0))
        arguments += ", pad={1}"
    if len(shape) > 1 and scope.chance(0.3):
        arguments += f", order={scope.random.sample(range(1, len(shape) + 1), len(shape))}"
    return Node(f"reshape({arguments})", tuple(operands), type_, shape, _largest(operands, type_))


def constructor(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if len(shape) != 1:
        return None
    cuts = sorted(scope.random.randint(0, shape[0]) for _ in range(scope.pick(0, 0, 1, 2)))
    if shape[0] > 1 and scope.chance(0.2):
        cuts = [scope.pick(1, shape[0] - 1)]
    counts = [high - low for low, high in zip([0, *cuts], [*cuts, shape[0]], strict=True)]
    depth = depth if len(counts) == 1 else min(depth, 1)
    items = [_item(scope, type_, count, depth) for count in counts]
    template = scope.pick("[{}]", "(/ {} /)").format(slots(len(items)))
    bound = max(item.bound for item in items)
    return Node(template, tuple(items), type_, shape, bound)


def _item(scope: Scope, type_: Type, count: int, depth: int, nested: bool = False) -> Node:
    if count == 1:
        return scope.expression(type_, (), depth)
    if scope.chance(0.35):
        return scope.expression(type_, (count,), depth)
    each = 1 if nested else scope.pick(1, 1, *(n for n in (2, 3, 4) if count % n == 0))
    trips, low, stride = count // each, scope.pick(1, 1, 0, -4), scope.pick(1, 1, 1, 2, -1)
    high = low + abs(stride) * (trips - 1)
    index = scope.new_index(low, high)
    inner = _item(scope.with_indices(index), type_, each, max(depth, 1), nested=True)
    first, last = (low, high) if stride > 0 else (high, low)
    control = f"{first}, {scope.number(last)}" + ("" if stride == 1 else f", {stride}")
    template = f"({{0}}, {index.name} = {control})"
    return Node(template, (inner,), bound=inner.bound, binds_index=True)


def pack(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if len(shape) != 1:
        return None
    rows = scope.random.randint(min(shape[0], 1), shape[0])
    source_shape = scope.pick(shape, (rows,), (rows, shape[0] // max(rows, 1)))
    source = scope.expression(type_, source_shape, depth)
    vector = scope.expression(type_, shape, 0)
    operands = (source, mask(scope, source_shape, 0), vector)
    return Node("pack({0}, {1}, {2})", operands, type_, shape, max(source.bound, vector.bound))


def packed(scope: Scope, type_: Type, shape: Shape, depth: int, limit: float = math.inf) -> Node:
    """Some elements of an array of `shape`. Only the data says how many."""
    source = scope.expression(type_, shape, depth, limit)
    chosen = mask(scope, shape if scope.chance(0.9) else (), 0)
    return Node("pack({0}, {1})", (source, chosen), bound=source.bound)


def unpack(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if not shape:
        return None
    vector = scope.expression(type_, (math.prod(shape) + scope.pick(0, 2),), depth)
    field = scope.operand(type_, shape, 0)
    operands = (vector, mask(scope, shape, 0), field)
    return Node("unpack({0}, {1}, {2})", operands, type_, shape, max(vector.bound, field.bound))


def _reduced(scope: Scope, shape: Shape) -> tuple[Shape, int, str] | None:
    """A shape that reduces to `shape`, how many elements go into one, and the DIM argument."""
    if len(shape) == 7:
        return None
    if not shape and scope.chance(0.85):
        source = scope.some_shape()
        return source, math.prod(source), ""
    position = scope.random.randint(0, len(shape))
    extent = scope.some_extent(scope.room_beside(shape))
    source = (*shape[:position], extent, *shape[position:])
    return source, extent, f", dim={_dim(scope, position)}"


def _reduction(
    scope: Scope, call: str, source: Node, type_: Type, shape: Shape, bound: float
) -> Node:
    """`call` lacks its closing parenthesis, so that a MASK can follow."""
    # libgfortran 12 leaves the result unset when it has a MASK, and DIM names an empty rank.
    if scope.chance(0.6) or (shape and 0 in source.shape and "dim=" in call):
        return Node(f"{call})", (source,), type_, shape, bound)
    chosen = mask(scope, source.shape if scope.chance(0.9) else (), 0)
    return Node(f"{call}, mask={{1}})", (source, chosen), type_, shape, bound)


def total(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if not type_.numeric or not (reduced := _reduced(scope, shape)):
        return None
    source_shape, count, dim = reduced
    limit = scope.capacity(type_) // max(count, 1)
    if limit < 2:
        return None
    if not shape and scope.chance(0.08):
        source = packed(scope, type_, source_shape, depth, limit)
        return Node("sum({0})", (source,), type_, (), source.bound * max(count, 1))
    source = scope.expression(type_, source_shape, depth, limit)
    return _reduction(scope, f"sum({{0}}{dim}", source, type_, shape, source.bound * max(count, 1))


def product(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if not type_.numeric or not (reduced := _reduced(scope, shape)):
        return None
    source_shape, count, dim = reduced
    limit = int(scope.capacity(type_) ** (1 / max(count, 1))) - 1
    if limit >= 2:
        source = scope.expression(type_, source_shape, depth, limit)
        factor, bound = "{0}", max(source.bound, 1) ** count
    elif type_.floating and not scope.draft.exact:
        source = scope.expression(type_, source_shape, depth, 2 / count)
        factor, bound = "1 + {0:7}", 8
    elif type_.base == "complex":
        return None
    else:
        source = mask(scope, source_shape, depth)
        factor, bound = f"merge({type_.literal(1)}, {type_.literal(-1)}, {{0}})", 1
    return _reduction(scope, f"product({factor}{dim}", source, type_, shape, bound)


def extreme(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if type_.base not in ("integer", "real") or not (reduced := _reduced(scope, shape)):
        return None
    source_shape, count, dim = reduced
    source = scope.expression(type_, source_shape, depth)
    call = f"{scope.pick('maxval', 'minval')}({{0}}{dim}"
    node = _reduction(scope, call, source, type_, shape, source.bound)
    if count == 0 or len(node.children) > 1:  # of no elements, it is the end of the type's range
        node = replace(node, bound=math.inf)
    return positive_zero(scope, node)


def location(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if type_ != INTEGER or not (reduced := _reduced(scope, shape)):
        return None
    source_shape, _, dim = reduced
    if len(shape) == 1 and 1 <= shape[0] <= 7 and scope.chance(0.7):
        source_shape, dim = scope.some_shape(shape[0]), ""
    elif not dim:
        source_shape, dim = scope.some_shape(1), ", dim=1"
    return locate(scope, source_shape, dim, shape, depth)


def locate(scope: Scope, source_shape: Shape, dim: str, shape: Shape, depth: int) -> Node:
    source = scope.expression(scope.type_of("integer", "real"), source_shape, depth)
    call = f"{scope.pick('maxloc', 'minloc')}({{0}}{dim}"
    return _reduction(scope, call, source, INTEGER, shape, max(*source_shape, 1))


def tally(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if type_.base not in ("integer", "logical") or not (reduced := _reduced(scope, shape)):
        return None
    source_shape, count, dim = reduced
    if type_.base == "logical":
        source = scope.expression(type_, source_shape, max(depth, 1))
        return Node(f"{scope.pick('any', 'all')}({{0}}{dim})", (source,), type_, shape)
    if count > type_.huge:
        return None
    kind = "" if type_ == INTEGER else f", kind={type_.kind}"
    source = mask(scope, source_shape, depth)
    return Node(f"count({{0}}{dim}{kind})", (source,), type_, shape, max(count, 1))


def norm(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if type_.base != "real" or scope.draft.exact or not (reduced := _reduced(scope, shape)):
        return None
    source_shape, count, dim = reduced
    source = scope.unfoldable(type_, source_shape, depth)
    return Node(f"norm2({{0}}{dim})", (source,), type_, shape, source.bound * max(count, 1))


def inner_product(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if len(shape) > 2 or not (type_.numeric or type_.base == "logical"):
        return None
    inner = scope.some_extent(scope.room_beside([max(shape, default=1)]))
    # gfortran's matmul adds in an order that depends on the context, so it gets whole numbers.
    whole = bool(shape) and type_.floating and not scope.draft.exact
    capacity = 2**22 if whole else int(scope.capacity(type_))
    limit = math.isqrt(capacity // max(inner, 1)) - 1
    if (type_.numeric and limit < 2) or (whole and type_.base == "complex"):
        return None
    if len(shape) == 1:
        shapes = scope.pick(((*shape, inner), (inner,)), ((inner,), (inner, *shape)))
    else:
        shapes = ((*shape[:1], inner), (inner, *shape[1:]))
    left, right = (scope.expression(type_, each, scope.pick(0, depth), limit) for each in shapes)
    bound = (left.bound + 1) * (right.bound + 1) * max(inner, 1) if type_.numeric else 0
    if not shape:
        return Node("dot_product({0}, {1})", (left, right), type_, shape, bound)
    template = "matmul(anint({0}), anint({1}))" if whole else "matmul({0}, {1})"
    return positive_zero(scope, Node(template, (left, right), type_, shape, bound))


def inquiry(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if type_ != INTEGER or len(shape) > 1 or (shape and not 1 <= shape[0] <= 3):
        return None
    source = scope.expression(scope.some_type(), scope.some_shape(*shape), min(depth, 1))
    names = ("shape({0})", "lbound({0})", "ubound({0})") if shape else ("size({0})", "size({0}, 1)")
    bound = max(math.prod(source.shape), *source.shape) + 10
    return Node(scope.pick(*names), (source,), type_, shape, bound)


REDUCTIONS: dict[Form, float] = {
    total: 4,
    product: 1,
    extreme: 2.5,
    location: 5,
    tally: 2.5,
    norm: 0.5,
    inner_product: 2,
}
ARRAY_FORMS: dict[Form, float] = {
    shift: 5,
    spread: 4,
    transpose: 7,
    reshape: 2,
    constructor: 6,
    pack: 1.2,
    unpack: 0.8,
    inquiry: 1,
    **REDUCTIONS,
}
