"""Families of types that extend one another, objects of them, and calls of their bindings.

A family has a base, a child and a grandchild, and each may override the bindings. Most objects are
polymorphic, and have another dynamic type in each of the three calls of `work`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from fuzz.datatypes import Type
from fuzz.designators import target
from fuzz.procedures import add_procedure, prefix_of
from fuzz.scope import Form, Scope, plus
from fuzz.signatures import BOUND, Signature, some_number, value
from fuzz.statements import Step, limit_of, store, unread_by_functions
from fuzz.tree import Node, Shape, code
from fuzz.variables import declared_bounds, deferred_bounds

_COMPONENTS = ("c", "d", "e")  # each type adds one
_HOMES = {"dummy": 4, "module": 2, "pointer": 1, "component": 1.5, "exact": 1.5}
_MOST_RANKS = 2


@dataclass
class Family:
    types: tuple[str, ...]
    signature: Signature
    calls: list[str]  # templates, of the object and the argument
    is_abstract: bool
    objects: dict[str, tuple[Shape, str]] = field(default_factory=dict)  # each with its home

    @property
    def base(self) -> str:
        return self.types[0]

    @property
    def number(self) -> Type:
        """The type of its components."""
        return self.signature.result


def _new_family(scope: Scope, type_: Type, shape: Shape) -> Family:
    elemental = scope.chance(0.8) or len(shape) > _MOST_RANKS
    is_pure = not scope.leaves_pure_unsaid()
    argument = scope.pick(type_, some_number(scope))
    signature = Signature(argument, type_, () if elemental else shape, elemental, is_pure)
    types = tuple(scope.new_name(each) for each in ("base", "child", "grandchild"))
    is_second = scope.chance(0.2)  # the object is the second argument
    calls = ["{0}%apply({1})", "{0}%apply(x={1})", "{0}%either({1})"]
    calls.append("({1:9} .to. {0})" if is_second else "({0} .to. {1:9})")
    family = Family(types, signature, calls, is_abstract=scope.chance(0.3))
    for level, name in enumerate(types):
        bindings = _bindings(scope, family, level, is_second)
        attribute = f", extends({types[level - 1]})" if level else ", abstract" * family.is_abstract
        text = [f"type{attribute} :: {name}", f"{type_} :: {_COMPONENTS[level]}"]
        scope.define(name, module="\n".join([*text, "contains", *bindings, "end type"]))
    scope.draft.families.append(family)
    return family


def _bindings(scope: Scope, family: Family, level: int, is_second: bool) -> list[str]:
    name, signature = family.types[level], family.signature
    self = f"class({name}), intent(in) :: self"
    dummies, passing = ("x, self", ", pass(self)") if is_second else ("self, x", "")
    values = [value(f"self%{each}", family.number) for each in _COMPONENTS[: level + 1]]
    bindings = []
    if level == 0 or scope.chance(0.4):
        bindings.append(f"procedure :: weight => weight_{name}")
        body = f"{self}\n{family.number} :: r\nr = {scope.pick('', '-')}{values[-1].text}"
        header = f"{prefix_of(True, signature.is_pure)}function weight_{name}(self) result(r)"
        add_procedure(scope, f"weight_{name}", f"{header}\n{body}\nend function")
    if level == 0 or scope.chance(0.4):
        bindings.append(f"procedure :: take => take_{name}")
        _define_take(scope, family, level)
    if level == 0 and family.is_abstract:
        bindings.append(f"procedure(apply_{name}), deferred{passing} :: apply")
    elif level == 0 or (level == 1 and family.is_abstract) or scope.chance(0.6):
        bindings.append(f"procedure{passing} :: apply => apply_{name}")
    if any("apply" in each for each in bindings):
        values.append(value("self%weight()", family.number))  # a binding that calls another
        signature.define(scope, f"apply_{name}", dummies, [self], values[-2:])
    if level == 0:
        bindings += ["generic :: either => apply, weight", "generic :: operator(.to.) => apply"]
        bindings.append("generic :: assignment(=) => take")
    return bindings


def _define_take(scope: Scope, family: Family, level: int) -> None:
    name, own = family.types[level], _COMPONENTS[level]
    lines = [
        f"{prefix_of(True, family.signature.is_pure)}subroutine take_{name}(self, x)",
        f"class({name}), intent(inout) :: self",
        f"{family.number}, intent(in) :: x",
        f"self%c = self%{own}" if level else "",
        scope.pick(f"self%{own} = x", f"if (real(x) > 0) self%{own} = -x"),
        "end subroutine",
    ]
    add_procedure(scope, f"take_{name}", "\n".join(filter(None, lines)))


def _each_component(family: Family, work: str) -> str:
    """Does `work` for each component of `o`, which it names as `{}`."""
    lines = []
    for level, name in enumerate(family.types):
        steps = (work.format(f"o%{each}") for each in _COMPONENTS[: level + 1])
        lines += [f"class is ({name})", *steps]
    return "\n".join(["select type (o)", *lines, "end select"])


def _each_element(rank: int, work: str) -> str:
    element = f"o({', '.join(f'q{each}' for each in range(rank))})"
    loops = (f"do q{each} = 1, size(o, {each + 1})" for each in range(rank))
    return "\n".join(
        ["integer :: q0, q1", "{start}", *loops, work.format(element), *["end do"] * rank]
    )


def _helpers(scope: Scope, family: Family, rank: int) -> tuple[str, str]:
    """The procedures that fill such objects, and that hash them."""
    fill, hash_ = (f"{job}_{family.base}_{rank}" for job in ("fill", "hash"))
    if fill in scope.draft.definitions:
        return fill, hash_
    if rank:
        fill_one, hash_one = _helpers(scope, family, 0)
        filling = _each_element(rank, f"n = n + 50\ncall {fill_one}({{}}, n)")
        hashing = _each_element(rank, f"h = mix(h, {hash_one}({{}}))")
    else:
        tag, step = family.number.tag, "1.0_8" if scope.draft.exact else "0.37_8"
        work = f"n = n + 7\ncall set_{tag}({{}}, n, {BOUND // 2}_8, {step})"
        filling = "{start}\n" + _each_component(family, work)
        hashing = "{start}\n" + _each_component(family, f"h = mix(h, bits_{tag}({{}}))")
    dummy = f"class({family.base}), intent({{}}) :: o{deferred_bounds(rank)}"
    text = [f"subroutine {fill}(o, seed)", dummy.format("inout"), "integer, intent(in) :: seed"]
    text += ["integer :: n", filling.format(start="n = seed"), "end subroutine"]
    add_procedure(scope, fill, "\n".join(text))
    text = [f"pure function {hash_}(o) result(h)", dummy.format("in"), "integer(8) :: h"]
    add_procedure(scope, hash_, "\n".join([*text, hashing.format(start="h = 0"), "end function"]))
    return fill, hash_


def _allocation(scope: Scope, family: Family, place: str, shape: Shape) -> dict[str, str]:
    """For each call of `work`."""
    fill, _ = _helpers(scope, family, len(shape))
    # gfortran misplaces the elements of a polymorphic dummy whose actual has other lower bounds.
    bounds = declared_bounds((1,) * len(shape), shape)
    concrete = family.types[family.is_abstract :]
    first = scope.random.randrange(3)
    dynamic = [concrete[(first + call) % len(concrete)] for call in range(3)]
    sections = {f"before {n}": f"allocate ({x} :: {place}{bounds})" for n, x in enumerate(dynamic)}
    return {**sections, "last": f"call {fill}({place}, {scope.random.randrange(9999)})"}


def _object(scope: Scope, family: Family, shape: Shape, homes: Mapping[str, float] = _HOMES) -> str:
    known = [
        name for name, (held, home) in family.objects.items() if held == shape and home in homes
    ]
    if known and scope.chance(0.7):
        return scope.pick(*known)
    home = scope.weighted(homes)
    name = place = scope.new_name("o")
    declared, deferred = f"class({family.base})", deferred_bounds(len(shape))
    if home == "exact":
        declared = f"type({scope.pick(*family.types[family.is_abstract :])})"
        scope.define(
            name,
            owner=f"{declared} :: {name}{declared_bounds((1,) * len(shape), shape)}",
            before=f"call {_helpers(scope, family, len(shape))[0]}({name}, 5)",
            **_passed(name, f"{declared}, intent(inout) :: {name}{deferred}"),
        )
    else:
        entity = f"{declared}, {'pointer' if home == 'pointer' else 'allocatable'} :: "
        sections = {"module": entity + name + deferred}
        if home == "dummy":
            dummy = f"{declared}, intent(inout) :: {name}{deferred}"
            sections = {"owner": sections["module"], **_passed(name, dummy)}
        elif home == "component":
            holder = (
                f"type box_{name}\n{entity}item{deferred}\nend type\ntype(box_{name}) :: {name}"
            )
            sections, place = {"module": holder}, f"{name}%item"
        allocation = _allocation(scope, family, place, shape)
        scope.define(name, **sections, **allocation, after=f"deallocate ({place})")
    family.objects[place] = shape, home
    return place


def _passed(name: str, declaration: str) -> dict[str, str]:
    return {"actual": name, "dummy": name, "local": declaration}


def _mixed_object(scope: Scope, family: Family) -> str:
    """One of three with different dynamic types, as a loop's index chooses."""
    name, concrete = scope.new_name("o"), family.types[family.is_abstract :]
    holder = f"type box_{name}\nclass({family.base}), allocatable :: item\nend type"
    before, fill = [], _helpers(scope, family, 0)[0]
    for position in range(3):
        place = f"{name}({position})%item"
        before.append(f"allocate ({concrete[position % len(concrete)]} :: {place})")
        before.append(f"call {fill}({place}, {position})")
    scope.define(
        name,
        module=f"{holder}\ntype(box_{name}) :: {name}(0:2)",
        before="\n".join(before),
        after=f"deallocate ({', '.join(f'{name}({each})%item' for each in range(3))})",
    )
    return f"{name}(modulo({scope.pick(*scope.indices).name}, 3))%item"


def _receiver(scope: Scope, family: Family, shape: Shape, is_alone: bool) -> tuple[str, Shape]:
    if scope.indices and scope.chance(0.5):
        if scope.chance(0.4):
            return _mixed_object(scope, family), ()
        index = scope.pick(*scope.indices)
        array = _object(scope, family, (index.span,))
        return f"{array}({plus(index.name, 1 - index.low)})", ()
    if not family.signature.elemental or not 0 < len(shape) <= _MOST_RANKS or scope.chance(0.55):
        return _object(scope, family, ()), ()
    # gfortran makes a temporary of the wrong size for an expression with a polymorphic array.
    array = _object(scope, family, shape, _HOMES if is_alone else {"exact": 1})
    if len(shape) == 1 and scope.chance(0.25):
        array = f"{array}({shape[0]}:1:-1)"
    return array, shape


def _family_for(scope: Scope, type_: Type, shape: Shape) -> Family | None:
    known = [each for each in scope.draft.families if each.signature.suits(scope, type_, shape)]
    if known:
        return scope.pick(*known)
    may_have = type_.numeric and type_.kind in (2, 4, 8) and not scope.draft.families
    return _new_family(scope, type_, shape) if may_have else None


def bound_call(
    scope: Scope, type_: Type, shape: Shape, depth: int, is_alone: bool = False
) -> Node | None:
    if scope.call_depth or not (family := _family_for(scope, type_, shape)):
        return None
    receiver, held = _receiver(scope, family, shape, is_alone)
    if held == shape and scope.chance(0.25):
        return value(receiver + scope.pick("%c", "%weight()", "%either()"), type_, shape)
    actual = family.signature.actual(scope, scope.pick(shape, ()) if held else shape, depth)
    # gfortran overruns a temporary for an operator on a polymorphic array, or on its element.
    is_scalar = family.objects.get(receiver, (None,))[0] == ()
    calls = [each for each in family.calls if is_scalar or ".to." not in each]
    template = scope.pick(*calls).replace("{0}", receiver).replace("{1", "{0")
    return Node(template, (actual,), type_, shape, BOUND)


def _some_family(scope: Scope, shape: Shape) -> Family | None:
    families = scope.draft.families
    return _family_for(scope, families[0].number if families else some_number(scope), shape)


def bound_function(scope: Scope, step: Step) -> Node | None:
    if not (family := _some_family(scope, step.shape)):
        return None
    destination = target(scope, family.number, step.shape, unread_by_functions, "pass")
    call = bound_call(scope.hiding(destination.storage), family.number, step.shape, 1, True)
    return store(scope, step, destination, scope.fitted(call, limit_of(scope, destination)))


def changed_objects(scope: Scope, step: Step) -> Node | None:
    """By a bound subroutine or assignment, or through a component."""
    shape = step.shape[:_MOST_RANKS]
    if not (family := _some_family(scope, shape)):
        return None
    given = scope.expression(family.number, shape, 1, BOUND)
    family.objects.clear()  # so the value does not read the objects that it changes
    is_pure = scope.draft.placement == "pure"
    place = _object(scope, family, shape, {"dummy": 3, "exact": 1} if is_pure else _HOMES)
    template = scope.pick("call {0}%take({1})", "{0} = {1}", "{0}%c = {1}")
    if scope.chance(0.2) and template.startswith("{0}"):
        template = f"where (real({{0}}%c) > 0) {template}"
    digest = f"{_helpers(scope, family, len(shape))[1]}({place})"
    template = template.replace("{0}", place).replace("{1}", "{0}")
    return code(f"{template}\n{step.show(scope, place, digest)}", given)


OBJECT_FORMS: dict[Form, float] = {bound_call: 14}
OBJECT_STATEMENTS = {bound_function: 22, changed_objects: 12}
