"""Says why a site's steps cannot be written as Fortran in the place where the site stands.

Steps may hold what the user's statement never spelled out: a variable or a private component from
an inlined procedure, a temporary of a derived type, or a call with scalars where the user passed
arrays. Each must have a name at the site, and must mean the same there. For example, the steps of
`a = g(f(1), b)` hold `f(1)` in a variable, which cannot be declared if its type is private to a
module. `emit_fortran/` prints whatever passes here, and refuses nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from esharp.analysis.visibility import Visibility, is_accessible
from esharp.elemental.sites import calls_without_interface
from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import Attribute, Category, Generic, Procedure, Symbol, Type
from esharp.ir.expressions import (
    ArrayConstructor,
    Binary,
    Call,
    Designator,
    Expr,
    ImpliedDo,
    Intrinsic,
    Opaque,
    ProcedureName,
    StructureConstructor,
)
from esharp.ir.indices import lower_bound
from esharp.ir.interface import KernelCall
from esharp.ir.loops import Body, Declare, Invoke, Let, Measure, ParallelLoop, Step, Store, When
from esharp.ir.queries import is_simple_type, owned_components
from esharp.ir.sites import Site
from esharp.ir.walk import all_expressions, bodies, children, descendants, own_expressions
from esharp.partition.stacks import may_be_large
from esharp.reasons import Reason, Refusal
from esharp.report import Tier


def check_fortran(
    site: Site,
    tier: Tier,
    tests: Iterable[Expr],
    body: Body,
    calls: Mapping[ParallelLoop, KernelCall],
    visibility: Visibility,
) -> None:
    """Raises Refusal. `tests` come before `body`, and `calls` take the place of its loops."""
    if site.is_header and not all(x.span and is_simple_type(x.type) for x in site.expressions):
        raise Refusal(Reason.CHARACTER, "it chooses a case by a string")
    limits = _Limits(site, tier, calls, visibility)
    limits.expressions(tests)
    limits.steps(body)
    if not site.is_do and not site.may_repeat_text() and calls_without_interface(site):
        message = "a named construct calls a function that has no interface"
        raise Refusal(Reason.UNSUPPORTED, message)


def tests_overlap(step: When) -> bool:
    """Plain loops have no runtime to ask, so they keep only the branch that allows for overlap."""
    nodes = descendants(step.condition)
    return any(isinstance(each, Intrinsic) and each.name == "overlap" for each in nodes)


def written_components(place: Designator) -> list[int]:
    """The positions of the parts that are printed. An inherited component needs no parent's."""
    parts = place.parts
    return [
        position
        for position, part in enumerate(parts)
        if position in (0, len(parts) - 1)
        or not _is_parent(part.symbol, parts[position - 1].symbol.type)
    ]


def given_components(structure: StructureConstructor) -> list[tuple[Symbol, Expr]]:
    """Each with its value. Those of a parent's constructor are given as the extension's own."""
    assert structure.type.derived is not None
    found = []
    for component, value in zip(structure.type.derived.components, structure.values, strict=True):
        if isinstance(value, StructureConstructor) and _is_parent(component, structure.type):
            found += given_components(value)
        elif value:
            found.append((component, value))
    return found


def _is_parent(component: Symbol, holder: Type) -> bool:
    derived = holder.derived
    return derived is not None and derived.is_extension and derived.components[0] is component


class _Limits:
    def __init__(
        self,
        site: Site,
        tier: Tier,
        calls: Mapping[ParallelLoop, KernelCall],
        visibility: Visibility,
    ) -> None:
        self._scope, self._tier, self._calls, self._visibility = site.scope, tier, calls, visibility
        self._named: set[Symbol] = set(site.indices)  # variables that are known to have a name

    def steps(self, body: Body) -> None:
        for step in body:
            if isinstance(step, ParallelLoop) and step in self._calls:
                self.expressions(step.extents)
                self.expressions(each.actual for each in self._calls[step].arguments)
            elif isinstance(step, When) and self._tier == "serial" and tests_overlap(step):
                self.steps(step.then)
            else:
                self._step(step)
                for inner in bodies(step):
                    self.steps(inner)

    def _step(self, step: Step) -> None:
        match step:
            case Let():
                self._type(step.symbol.type)
                self._copy(step.symbol.type, step.value.type)
            case Declare():
                self._type(step.symbol.type)
            case Store():
                self._copy(step.target.type, step.value.type)
            case Measure():
                self._expression(step.first)
            case Invoke(call=Call(spelling="=")):
                self._generic(step.call, "assignment(=)")
                self.expressions(children(step.call))
                return
            case ParallelLoop() if self._tier == "threads":
                _check_strings(step)
        self.expressions(own_expressions(step))

    def expressions(self, expressions: Iterable[Expr]) -> None:
        for each in expressions:
            self._expression(each)

    def _expression(self, expr: Expr) -> None:
        inner = children(expr)
        match expr:
            case Designator():
                self._variable(expr.root)
                for position in written_components(expr)[1:]:
                    self._component(expr.parts[position].symbol)
            case Call(object=Designator() as holder) if _is_part_of_a_constant(holder):
                message = f"gfortran misreads a call on an element of {holder.root.name}"
                raise Refusal(Reason.OBJECT_ORIENTED, message)
            case Call():
                found = self._visibility.name(expr.procedure, self._scope)
                if found is None or found.module or expr.object:
                    is_name = expr.spelling[:1].isalpha()
                    self._generic(expr, expr.spelling if is_name else f"operator({expr.spelling})")
            case Intrinsic(name="type_table" | "target") if not isinstance(inner[0], Designator):
                return  # `emit_fortran/addresses.py` needs no name for it
            case Binary(left=Designator(parts=[*_, last])) if last.symbol.has(Attribute.PROCEDURE):
                message = f"only a kernel can compare the procedure pointer {last.symbol.name}"
                raise Refusal(Reason.OBJECT_ORIENTED, message)
            case ProcedureName():
                found = self._visibility.name(expr.procedure, self._scope)
                if found is None or found.module:
                    message = f"the site cannot name {expr.procedure.name}"
                    raise Refusal(Reason.INACCESSIBLE, message)
            case ArrayConstructor():
                self._counters(expr.items)
            case StructureConstructor():
                self._type(expr.type)
                given = given_components(expr)
                inner = [value for _, value in given]
                for component, _ in given:
                    self._component(component)
            case Opaque():
                message = "it depends on a constant that is not understood"
                raise Refusal(Reason.NOT_UNDERSTOOD, message)
        self.expressions(inner)

    def _counters(self, items: Iterable[Expr | ImpliedDo]) -> None:
        for each in items:
            if isinstance(each, ImpliedDo):
                self._named.add(each.variable)
                self._counters(each.items)

    def _variable(self, symbol: Symbol) -> None:
        if symbol in self._named or symbol.has(Attribute.GENERATED):
            return
        if not (symbol.owner and self._visibility.name(symbol, self._scope)):
            self._declared_again(symbol)
        self._named.add(symbol)

    def _declared_again(self, constant: Symbol) -> None:
        """A named constant that is out of reach can be declared anew at the site."""
        if not constant.has(Attribute.PARAMETER) or not constant.initial:
            raise Refusal(Reason.INACCESSIBLE, f"the site cannot name {constant.name}")
        whole = make.variable(constant)
        lowers = [integer_value(lower_bound(whole, axis)) for axis in range(constant.rank)]
        if constant_shape(whole) is None or None in lowers:
            raise Refusal(Reason.INACCESSIBLE, f"the bounds of {constant.name} are not known")
        self._type(constant.type)
        self.expressions(filter(None, [constant.length, constant.initial]))

    def _component(self, component: Symbol) -> None:
        if component.has(Attribute.VIEW):
            message = f"only a kernel can take an object as a {component.name.strip('<>')}"
            raise Refusal(Reason.OBJECT_ORIENTED, message)
        if not is_accessible(component, self._scope):
            raise Refusal(Reason.INACCESSIBLE, f"the component {component.name} is private")

    def _type(self, of: Type) -> None:
        if of.derived and not self._visibility.name(of.derived, self._scope):
            message = f"it needs a variable of type {of.derived.name}, which the site cannot name"
            raise Refusal(Reason.INACCESSIBLE, message)

    def _generic(self, call: Call, name: str) -> None:
        """Given scalars for arrays, a generic name may choose another procedure."""
        if not call.procedure.is_elemental:
            return
        given = [each for each in call.arguments if each]
        rivals = self._specifics_for_scalars(name, [each.type for each in given])
        if call.object and name.isidentifier():
            rivals, given = [], [call.object]
        for derived in filter(None, (each.type.derived for each in given)):
            bound = (derived.bindings[each].procedure for each in derived.generics.get(name, ()))
            rivals += (x for x in bound if x and not x.is_elemental and _may_take_scalars(x, call))
        for other in (each for each in rivals if each is not call.procedure):
            message = f"for one element, {name} would mean {other.name}"
            raise Refusal(Reason.INACCESSIBLE, message)

    def _copy(self, target: Type, value: Type) -> None:
        """Our own copies must not turn into calls of a defined assignment."""
        if target.derived and self._specifics_for_scalars("assignment(=)", [target, value]):
            message = f"a copy of type {target.derived.name} would call its defined assignment"
            raise Refusal(Reason.INACCESSIBLE, message)

    def _specifics_for_scalars(self, name: str, types: list[Type]) -> list[Procedure]:
        generic = self._scope.lookup(name)
        return [
            each
            for each in (generic.specifics if isinstance(generic, Generic) else [])
            if not any(dummy.rank for dummy in each.dummies if not dummy.has(Attribute.OPTIONAL))
            and len(each.dummies) >= len(types)
            and all(of in [dummy.type for dummy in each.dummies] for of in types)
            and (name != "assignment(=)" or [dummy.type for dummy in each.dummies] == types)
        ]


def _is_part_of_a_constant(place: Designator) -> bool:
    return place.root.has(Attribute.PARAMETER) and any(part.subscripts for part in place.parts)


def _may_take_scalars(procedure: Procedure, call: Call) -> bool:
    """Whether it may take one element of each argument, in any order."""
    needed = [each for each in procedure.dummies if not each.has(Attribute.OPTIONAL)]
    given = [each.type for each in call.arguments if each]
    return all(not each.rank and (each.type.derived or each.type in given) for each in needed)


def _check_strings(loop: ParallelLoop) -> None:
    for each in all_expressions(loop.body):
        if isinstance(each, Designator) and _loses_length(each.root):
            message = f"gfortran loses the length of {each.root.name} in a parallel region"
            raise Refusal(Reason.NOT_THREAD_SAFE, message)


def _loses_length(symbol: Symbol) -> bool:
    is_string = symbol.type.category is Category.CHARACTER
    is_dynamic = is_string and integer_value(symbol.length) is None
    owned = owned_components(symbol.type.derived)
    is_dynamic |= any(each.has(Attribute.DEFERRED_LENGTH) for each in owned)
    is_ours = bool(owned) and symbol.has(Attribute.GENERATED) and may_be_large(symbol.type)
    is_allocated_scalar = (symbol.has(Attribute.ALLOCATABLE) or is_ours) and not symbol.rank
    return symbol.has(Attribute.DEFERRED_LENGTH) or (is_allocated_scalar and is_dynamic)
