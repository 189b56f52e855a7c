"""The Fortran through which the runtime calls a procedure, or reaches a module variable."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count

from esharp.ir.entities import Attribute, Category, Entity, Procedure, Symbol
from esharp.python.ufuncs.exports import EXTERNAL, Route
from esharp.reasons import Reason, Refusal

_INTENTS = {
    Attribute.INTENT_IN: "intent(in)",
    Attribute.INTENT_OUT: "intent(out)",
    Attribute.INTENT_IN | Attribute.INTENT_OUT: "intent(inout)",
}


class Wrapper:
    """One external subroutine. All its own names start with esharp_, and so hide none."""

    def __init__(self, name: str, routes: Mapping[Entity, Route]) -> None:
        self.name, self._routes = name, routes
        self._uses: dict[Entity, tuple[str, str]] = {}  # its name here, and the USE statement
        self.lines: list[str] = []

    def _use(self, entity: Entity, what: str) -> str:
        route = self._routes.get(entity)
        if route is None:
            raise Refusal(Reason.INACCESSIBLE, f"the {what} {entity.name} is private")
        name = f"esharp_{what}{len(self._uses) + 1}"
        item = route.name if "(" in route.name else f"{name} => {route.name}"
        return self._uses.setdefault(entity, (name, f"use {route.module}, only: {item}"))[0]

    def _type(self, symbol: Symbol, length: object = "*") -> str:
        if symbol.type.derived:
            return f"type({self._use(symbol.type.derived, 'type')})"
        if symbol.type.category is Category.CHARACTER:
            return f"character(len={length})"
        return f"{symbol.type.category.value}({symbol.type.kind})"

    def _finish(self, dummies: Sequence[str], body: Sequence[str]) -> None:
        inside = [*(use for _, use in self._uses.values()), "implicit none", *body]
        head = f"subroutine {self.name}({', '.join(dummies)})"
        self.lines = [head, *(f"  {each}" for each in inside), "end subroutine"]

    # ---- Procedures ----

    def call(
        self, procedure: Procedure, absent: Collection[Symbol] | None, lengths: Mapping[Symbol, int]
    ) -> None:
        """It takes a size, the result and the arguments. With `absent` None, any may be absent."""
        route, result = self._routes[procedure], procedure.result
        given = [each for each in procedure.dummies if each not in (absent or ())]
        vectors = {x: f"esharp_vector{n}" for n, x in enumerate(filter(None, [result, *given]), 1)}
        bounds = ", ".join(["esharp_size", *["1"] * (_free_rank(route) - 1)])
        body = ["integer(8), intent(in) :: esharp_size"]
        for symbol, vector in vectors.items():
            optional = ", optional" if absent is None and symbol.has(Attribute.OPTIONAL) else ""
            declared = self._type(symbol, lengths.get(symbol, "*"))
            body.append(f"{declared}{optional} :: {vector}({bounds})")
        if route.module == EXTERNAL:
            name = procedure.name
            body += self._interface(procedure, lengths)
        else:
            name = self._use(procedure, "procedure")
        reference = f"{name}({', '.join(f'{each.name}={vectors[each]}' for each in given)})"
        if route.name.startswith("operator("):
            *left, right = (vectors[each] for each in given)
            reference = " ".join([*left, route.name[len("operator(") : -1], right])
        body.append(f"{vectors[result]} = {reference}" if result else f"call {reference}")
        self._finish(["esharp_size", *vectors.values()], body)

    def _interface(self, procedure: Procedure, lengths: Mapping[Symbol, int]) -> Iterator[str]:
        result, kind = procedure.result, "function" if procedure.result else "subroutine"
        head = f"{kind} {procedure.name}({', '.join(each.name for each in procedure.dummies)})"
        suffix = f" result({result.name})" if result and result.name != procedure.name else ""
        yield "interface"
        yield f"  {'' if procedure.is_pure else 'impure '}elemental {head}{suffix}"
        yield "    import"
        for each in filter(None, [result, *procedure.dummies]):
            declared = self._type(each, lengths.get(each, "*"))
            if each.has(Attribute.POLYMORPHIC):
                declared = declared.replace("type", "class", 1)
            words = [
                declared,
                _INTENTS.get(each.attributes & (Attribute.INTENT_IN | Attribute.INTENT_OUT)),
                "value" if each.has(Attribute.VALUE) else None,
                "optional" if each.has(Attribute.OPTIONAL) else None,
            ]
            yield f"    {', '.join(filter(None, words))} :: {each.name}"
        yield f"  end {kind}"
        yield "end interface"

    # ---- Variables. A shape is the extents, and then 1 if there is an array at all ----

    def get(self, variable: Symbol) -> None:
        """It finds the shape, and copies the elements only if that is the given one."""
        name, axes = self._use(variable, "variable"), range(1, variable.rank + 1)
        body = []
        if variable.has(Attribute.ALLOCATABLE | Attribute.POINTER):
            inquiry = "associated" if variable.has(Attribute.POINTER) else "allocated"
            body.append(f"if (.not. {inquiry}({name})) return")
        body.append(f"esharp_found({variable.rank + 1}) = 1")
        body += (f"esharp_found({n}) = size({name}, {n}, 8)" for n in axes)
        body += (f"if (esharp_found({n}) /= esharp_given({n})) return" for n in axes)
        self._access(variable, body, "{ours} = {theirs}")

    def set(self, variable: Symbol) -> None:
        """An allocatable array keeps its bounds, unless its shape changes."""
        name, axes = self._use(variable, "variable"), range(1, variable.rank + 1)
        body = []
        if variable.has(Attribute.ALLOCATABLE):
            is_none = f"esharp_given({variable.rank + 1}) == 0"
            changes = [is_none, *(f"size({name}, {n}, 8) /= esharp_given({n})" for n in axes)]
            body = [
                f"if (allocated({name})) then",
                f"  if ({' .or. '.join(changes)}) deallocate({name})",
                "end if",
                f"if ({is_none}) return",
                f"if (.not. allocated({name})) allocate({name}{_each('esharp_given({})', axes)})",
            ]
        self._access(variable, body, "{theirs} = {ours}")

    def _access(self, variable: Symbol, first: list[str], assignment: str) -> None:
        """In DO loops, which cost less to compile than sites."""
        name, axes = self._use(variable, "variable"), range(1, variable.rank + 1)
        is_logical = variable.type.category is Category.LOGICAL
        declared = "logical(1)" if is_logical else self._type(variable)
        theirs = name + _each(f"lbound({name}, {{0}}, 8) + esharp_i{{0}} - 1", axes)
        body = [
            "integer(8) :: esharp_given(*), esharp_found(*)",
            *(f"integer(8) :: esharp_i{n}" for n in axes),
            f"{declared} :: esharp_elements{_each('esharp_given({})', axes)}",
            *first,
            *(f"do esharp_i{n} = 1, esharp_given({n})" for n in reversed(axes)),
            assignment.format(ours=f"esharp_elements{_each('esharp_i{}', axes)}", theirs=theirs),
            *["end do"] * variable.rank,
        ]
        self._finish(["esharp_given", "esharp_found", "esharp_elements"], body)


def _each(pattern: str, axes: range) -> str:
    return f"({', '.join(map(pattern.format, axes))})" if axes else ""


def _free_rank(route: Route) -> int:
    """A generic name would choose a procedure for arrays of that rank before an elemental one."""
    specifics = route.generic.specifics if route.generic else ()
    taken = {dummy.rank for each in specifics for dummy in each.dummies}
    return next(rank for rank in count(1) if rank not in taken)
