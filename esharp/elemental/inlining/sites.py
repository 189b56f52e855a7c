"""Where lowering hands a call or an assignment to the interpreter, and takes back its result."""

from __future__ import annotations

from dataclasses import replace

from esharp.elemental.arrays import Array
from esharp.elemental.builder import Builder
from esharp.elemental.inlining.assumptions import assume
from esharp.elemental.inlining.eligibility import is_inlinable
from esharp.elemental.inlining.interpreter import Interpreter, handed_back
from esharp.elemental.inlining.lazy_arrays import as_operand, elements_of
from esharp.elemental.inlining.results import store_object, stored_object
from esharp.elemental.inlining.variables import Kept, assigned
from esharp.ir import make
from esharp.ir.entities import Attribute
from esharp.ir.existence import has_storage
from esharp.ir.expressions import Call, Designator, Expr
from esharp.ir.queries import is_polymorphic
from esharp.ir.statements import Assignment, Statement


def inlined_array(b: Builder, call: Call) -> Array:
    """Like the others here, it raises Refusal if the call has to stay."""
    with b.binding({}):
        array = Interpreter(b).result_of(call)
    assert isinstance(array, Array)
    array = as_operand(b, array)
    # Its branches are cheap only along a row, and not for a caller that reads it over and over.
    return replace(array, lowers=(), is_costly=array.is_costly or elements_of(array).edges > 0)


def inlined_scalar(b: Builder, call: Expr) -> Expr:
    """An object is stored to a variable of ours."""
    with b.binding({}):
        value = Interpreter(b).value(call)
        if call.type.derived:
            return stored_object(b, value)
    assert isinstance(value, Expr | Kept)
    return value.place if isinstance(value, Kept) else value


def assigned_in_place(b: Builder, statement: Statement) -> bool:
    """If not, the user's assignment must be given the object in a variable of ours."""
    assert isinstance(statement, Assignment)
    target, call = statement.target, statement.defined
    if not isinstance(target, Designator) or target.rank or not target.type.derived:
        return False
    if is_polymorphic(target):
        return False
    if call is None:
        _assign(b, statement)  # the user's assignment would copy what gfortran only moves
        return True
    # A variable that it reads by USE or host association may be the target.
    if not is_inlinable(call.procedure) or b.graph.effects(call.procedure).outer_reads:
        return False
    return b.succeeds(lambda: _assign(b, statement))


def _assign(b: Builder, statement: Assignment) -> None:
    interpreter, call = Interpreter(b), statement.defined
    with b.binding({}):
        old, new = interpreter.value(statement.target), interpreter.value(statement.value)
        assert isinstance(old, Kept)
        last = old.place.parts[-1]
        if last.symbol.has(Attribute.ALLOCATABLE) and not last.subscripts:
            assume(b, has_storage(old.place), f"{last.symbol.name} is allocated")
        if call:
            dummy = call.procedure.dummies[0]
            new = handed_back(
                b, dummy, old, interpreter.run_call(call.procedure, [old, new])[1][dummy]
            )
        else:
            new = assigned(b, make.generated("object", old.place.type), old, new, reallocates=False)
        store_object(b, old.place, new)
