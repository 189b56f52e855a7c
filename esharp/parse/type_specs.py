"""Types as they are written: `real(dp)`, `character*8`, `class(shape)`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from esharp.ir.constants import integer_value
from esharp.ir.entities import CHARACTER, INTEGER, Attribute, Category, Type
from esharp.ir.expressions import Expr, Literal
from esharp.parse.environment import Environment, TypeSpec
from esharp.parse.outline import INTRINSIC_TYPES, type_spec_length
from esharp.parse.tokens import Tokens, Unreadable

ReadExpression = Callable[[Tokens], Expr]

ONE = Literal(INTEGER, 0, 1)
_DOUBLES = {"doubleprecision": Category.REAL, "doublecomplex": Category.COMPLEX}


def read_type_spec(tokens: Tokens, env: Environment, read: ReadExpression) -> TypeSpec:
    keyword, selector = tokens.word(), tokens.cut(1)
    if keyword == "double":
        keyword += tokens.word(1)
    single, double = env.world.meaning.real_kinds
    if keyword in _DOUBLES:
        return TypeSpec(Type(_DOUBLES[keyword], double))
    if keyword == "byte":
        return TypeSpec(Type(Category.INTEGER, 1))
    if keyword in ("type", "class"):
        inner, _ = selector.group()
        attributes = Attribute.POLYMORPHIC if keyword == "class" else Attribute.NONE
        if _is_intrinsic(inner, env):
            return read_type_spec(inner, env, read)
        return TypeSpec(_derived(inner, env), attributes)
    if keyword not in INTRINSIC_TYPES:
        raise Unreadable("its type is not understood")
    if keyword == "character":
        return _character(selector, read)
    category = Category(keyword)
    if selector.word() == "*":
        size = _kind(selector.cut(1), read)
        return TypeSpec(Type(category, size // 2 if category is Category.COMPLEX else size))
    default = single if category in (Category.REAL, Category.COMPLEX) else env.world.integer.kind
    return TypeSpec(Type(category, _kind(selector.group()[0], read) if selector else default))


def read_bare_type(tokens: Tokens, env: Environment, read: ReadExpression) -> Type:
    """The type in a constructor or a type guard, where a derived type is just its name."""
    if _is_intrinsic(tokens, env):
        return read_type_spec(tokens, env, read).type
    return _derived(tokens, env)


def with_length(spec: TypeSpec, tokens: Tokens, read: ReadExpression) -> TypeSpec:
    """`tokens` is `*`, `:` or an expression, perhaps in parentheses."""
    if tokens.word() == "(" and tokens.at(0).width == len(tokens):
        tokens, _ = tokens.group()
    attributes = spec.attributes & ~Attribute.DEFERRED_LENGTH
    if tokens.word() == ":":
        return TypeSpec(spec.type, attributes | Attribute.DEFERRED_LENGTH)
    if tokens.word() == "*":
        return TypeSpec(spec.type, attributes)
    return TypeSpec(spec.type, attributes, read(tokens), tokens)


def _is_intrinsic(tokens: Tokens, env: Environment) -> bool:
    return type_spec_length(tokens) == len(tokens) and env.derived_type(tokens.word()) is None


def _derived(tokens: Tokens, env: Environment) -> Type:
    derived = env.derived_type(tokens.word()) if len(tokens) == 1 else None
    if derived is None:
        raise Unreadable(f"esharp does not model the type ({tokens.text})", tokens.text.lower())
    return Type(Category.DERIVED, 0, derived)


def _kind(tokens: Tokens, read: ReadExpression) -> int:
    kind = integer_value(read(tokens.cut(2) if tokens.word(1) == "=" else tokens))
    if kind is None or kind < 1:
        raise Unreadable(f"the kind ({tokens.text}) could not be worked out")
    return kind


def _character(selector: Tokens, read: ReadExpression) -> TypeSpec:
    spec = TypeSpec(CHARACTER, length=ONE)
    if selector.word() == "*":
        return with_length(spec, selector.cut(1), read)
    parameters = selector.group()[0].split() if selector else []
    for keyword, value in zip(("len", "kind"), parameters, strict=False):
        if value.word(1) == "=":
            keyword, value = value.word(), value.cut(2)
        if keyword == "len":
            spec = with_length(spec, value, read)
        else:
            spec = replace(spec, type=Type(Category.CHARACTER, _kind(value, read)))
    return spec
