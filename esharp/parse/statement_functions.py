"""Gives a statement function the body of an ordinary one, so that it is inlined and judged alike.

`f(x) = x * scale` becomes a function of its host with the dummy `x`, of the type that a variable
of that name would have, and with one assignment to its result.
"""

from __future__ import annotations

from esharp.ir import make
from esharp.ir.entities import Attribute, Procedure, Scope, ScopeKind, Symbol
from esharp.ir.expressions import Opaque
from esharp.ir.queries import is_simple_type
from esharp.ir.statements import Assignment
from esharp.parse.environment import Environment
from esharp.parse.expressions import Typer
from esharp.parse.outline import Phrase


def give_body(function: Procedure, phrase: Phrase, host: Environment) -> None:
    """Once all of the host's declarations are read. One that has strings gets none."""
    listed, definition = phrase.rest.cut(1).group()
    scope = Scope(ScopeKind.PROCEDURE, function.name, host.scope, header=phrase.source)
    passed = Attribute.DUMMY | Attribute.INTENT_IN
    dummies = [
        Symbol(name, host.index_type(name), attributes=passed, owner=scope)
        for name in listed.outer_names()
    ]
    assert function.result is not None
    result = Symbol(function.name, function.result.type, owner=scope)
    if not all(is_simple_type(each.type) for each in (result, *dummies)):
        return
    # The standard lets a dummy hide only a variable. gfortran keeps the value of a constant.
    hidden = (host.scope.lookup(each.name) for each in dummies)
    if any(isinstance(each, Symbol) and each.has(Attribute.PARAMETER) for each in hidden):
        return
    scope.names = {each.name: each for each in (result, *dummies)}
    # `note_variables` has given the host those of its implicit variables that are met here.
    value = Typer(host.nested(scope), phrase.source).read(definition.without("="))
    host.scope.typed_intrinsic_calls |= scope.typed_intrinsic_calls
    if value.rank or not (is_simple_type(value.type) or isinstance(value, Opaque)):
        return
    scope.body = (Assignment(phrase.source, make.variable(result), value),)
    scope.procedure = function
    function.scope, function.dummies, function.result = scope, dummies, result
    function.has_interface = True
