"""Tells from a procedure's text whether it may be inlined, and which calls are worth that.

This is a quick first look. The interpreter may still refuse a call, once it knows the arguments.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

from esharp.analysis.effects import own_variables
from esharp.analysis.purity import is_scratch, is_static_for_its_size
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Category, Procedure, Shape, Symbol, Type, UnknownName
from esharp.ir.expressions import Call, Designator, Expr, Intrinsic, Opaque, Triplet, Unary
from esharp.ir.queries import (
    INDIRECT,
    asks_identity,
    is_simple_type,
    owned_components,
    stored_components,
)
from esharp.ir.statement_walk import (
    all_statements,
    construct_scopes,
    expressions_of,
    inner_bodies,
    other_operands,
)
from esharp.ir.statements import (
    Allocate,
    Assignment,
    Branch,
    CallStatement,
    Construct,
    Deallocate,
    Do,
    Forall,
    If,
    Inert,
    IntrinsicCall,
    PointerAssignment,
    Statement,
    Stop,
)
from esharp.ir.walk import children, declared_sizes, descendants

_MOST_STATEMENTS = 40
_UNUSUAL = (
    Attribute.POINTER | Attribute.SAVE | Attribute.COMMON | Attribute.ALIAS | Attribute.VOLATILE
)
_known: WeakKeyDictionary[Procedure, str] = WeakKeyDictionary()


def is_inlinable(procedure: Procedure) -> bool:
    return not obstacle(procedure)


def is_inlined(expr: Expr) -> bool:
    """Whether it is a call that a site inlines, if it inlines any outside its loops."""
    if not isinstance(expr, Call) or not expr.rank:
        return is_object_operation(expr)
    # A statement that has loops of its own must not lose them to an unknown dynamic type.
    procedure = expr.procedure
    return not (procedure.is_elemental or procedure.indirection) and is_inlinable(procedure)


def holds_arrays(of: Type) -> bool:
    """Whether it is a type with an allocatable array of numbers."""
    arrays = (each for each in stored_components(of.derived) if each.rank)
    return any(each.has(Attribute.ALLOCATABLE) and is_simple_type(each.type) for each in arrays)


def makes_object(expr: Expr) -> bool:
    """Whether it is a call that makes one object with arrays out of others."""
    if isinstance(expr, Unary) and expr.type.derived:
        return makes_object(expr.operand)
    if not isinstance(expr, Call) or expr.rank or not holds_arrays(expr.type):
        return False
    return any(holds_arrays(each.type) for each in children(expr))


def is_object_operation(expr: Expr) -> bool:
    """Whether it is a scalar call that saves storing an object, if it is inlined."""
    if isinstance(expr, Unary) and expr.type.derived:
        return is_object_operation(expr.operand)
    if not isinstance(expr, Call) or expr.rank:
        return False
    if not (makes_object(expr) or any(map(makes_object, children(expr)))):
        return False
    return expr.procedure.result is not None and is_inlinable(expr.procedure)


def assigns_sections(procedure: Procedure) -> bool:
    statements = all_statements(procedure.scope.body if procedure.scope else ())
    targets = (each.target for each in statements if isinstance(each, Assignment))
    return any(map(children, targets))


def ends_the_program(branch: Branch) -> bool:
    """As the branch does that reports a wrong argument."""
    last = branch.body[-1] if branch.body else None
    return branch.condition is not None and isinstance(last, Stop)


def obstacle(procedure: Procedure) -> str:
    """Why it cannot be inlined, as words that follow its name. Empty if it can."""
    if procedure not in _known:
        _known[procedure] = "is recursive"  # if its statements lead back here
        _known[procedure] = next(_obstacles(procedure), "")
    return _known[procedure]


def _obstacles(procedure: Procedure) -> Iterator[str]:
    scope, result = procedure.scope, procedure.result
    if way := procedure.indirection:
        if way.variable or not way.targets:
            yield "has a target that is not known"
        yield from (f"may be {x.name}, which {obstacle(x)}" for x in way.targets if obstacle(x))
        return
    if scope is None:
        yield "has no source in view"
        return
    if procedure.is_recursive:
        yield "is recursive"
    if scope.contained:
        yield "has internal procedures"
    statements = list(_that_may_run(scope.body))
    if len(statements) > _MOST_STATEMENTS:
        yield f"has more than {_MOST_STATEMENTS} statements"
    scopes = [scope, *construct_scopes(scope.body)]
    if any(isinstance(x, UnknownName) for each in scopes for x in each.names.values()):
        yield "has a declaration that is not understood"
    declared = (x for each in scopes for x in own_variables(each) if not x.selector)
    own = dict.fromkeys([*procedure.dummies, *filter(None, [result]), *declared])
    for symbol in own:
        yield from _in_declaration(symbol)
        yield from _in_expressions(declared_sizes(symbol))
    writable = {
        x for x in own if not result or not x.has(Attribute.DUMMY) or x.has(Attribute.VALUE)
    }
    for statement in statements:
        yield from _in_statement(statement, writable)
        yield from _in_expressions([*expressions_of(statement), *other_operands(statement)])


def _that_may_run(body: Sequence[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        bodies = inner_bodies(statement)
        if isinstance(statement, If):
            bodies = [each.body for each in statement.branches if not ends_the_program(each)]
        for inner in bodies:
            yield from _that_may_run(inner)


def _in_declaration(symbol: Symbol) -> Iterator[str]:
    name, derived, is_dummy = symbol.name, symbol.type.derived, symbol.has(Attribute.DUMMY)
    if symbol.has(_UNUSUAL):
        yield f"has {name}, which is a pointer, is saved, or shares its storage"
    if symbol.has(Attribute.PRESET):
        yield f"has {name}, which a flag initialises"
    if is_static_for_its_size(symbol) and not is_scratch(symbol):
        yield f"has {name}, which is so large that it keeps its values between calls"
    if symbol.shape is Shape.ASSUMED_SIZE or symbol.type.category is Category.UNKNOWN:
        yield f"takes {name}, which is a procedure or has no known size"
    if symbol.has(Attribute.POLYMORPHIC) and (symbol.rank or not is_dummy):
        yield f"has the polymorphic variable {name}"
    if symbol.has(INDIRECT) and not (symbol.rank and is_simple_type(symbol.type)):
        yield f"has the allocatable {name}, which is not an array of numbers"
    if symbol.type.category is Category.CHARACTER:
        if symbol.rank or not is_dummy or symbol.length:
            yield f"has the string {name}"
    if derived and symbol.rank and (not is_dummy or symbol.has(Attribute.INTENT_OUT)):
        yield f"makes {name}, an array of structures"
    is_made_here = not is_dummy or symbol.has(Attribute.INTENT_OUT | Attribute.VALUE)
    if is_made_here and (why := why_type_stays(symbol.type)):
        yield f"has the variable {name}, and {why}"


def why_type_stays(of: Type) -> str:
    """Why every variable of this type must really exist. Empty if none need."""
    inner = (each.type.derived for each in owned_components(of.derived))
    for each in filter(None, [of.derived, *inner]):
        if each.has_finalizer:
            return f"type {each.name} has a finalizer"
        if not each.is_complete:
            return f"a component of type {each.name} is not understood"
        allocatable = (x for x in each.components if x.has(Attribute.ALLOCATABLE))
        if any(x.has(Attribute.POLYMORPHIC) for x in allocatable):
            return f"type {each.name} has a polymorphic component, which may have a finalizer"
    return ""


def _in_statement(statement: Statement, writable: set[Symbol]) -> Iterator[str]:
    line = f"on line {statement.source.location.line}"
    match statement:
        case Assignment(defined=Call() as call) | CallStatement(call=Call() as call):
            if call.rank or (obstacle(call.procedure) and not call.procedure.indirection):
                yield f"calls {call.procedure.name}, which cannot be inlined"
        case Assignment(target=Designator() as target):
            if target.root not in writable and not target.root.selector:
                yield f"changes {target.root.name}"
            *outer, last = target.parts
            is_box = all(map(is_dense, last.subscripts or ())) and not target.substring
            if not is_box or any(each.symbol.rank for each in outer):
                yield f"assigns to scattered parts of {target.root.name}"
        case Allocate() | Deallocate() | PointerAssignment() | IntrinsicCall(name="move_alloc"):
            if statement.outputs:
                yield f"asks for a status {line}"
        case If() | Inert() | Construct(keyword="associate" | "block"):
            pass
        case Do() | Forall():
            yield f"has a loop {line}"
        case _:
            yield f"has a statement {line} that must run as it is written"


def is_dense(subscript: Expr | Triplet) -> bool:
    """Whether it chooses one element, or a run of neighbours."""
    if isinstance(subscript, Triplet):
        return subscript.stride is None or integer_value(subscript.stride) == 1
    return not subscript.rank


def _in_expressions(roots: Sequence[Expr]) -> Iterator[str]:
    for each in descendants(*roots):
        if isinstance(each, Opaque) and not is_null(each):
            yield "has an expression that is not understood"
        elif asks_identity(each):
            yield "asks for a dynamic type, or for the target of a procedure"
        elif isinstance(each, Intrinsic) and each.name == "matmul" and each.rank == 2:
            yield "has a product of matrices, which is stored anyway"
        elif isinstance(each, Call) and each.procedure.definition is not None:
            yield "calls a statement function"
        elif isinstance(each, Designator) and _is_hosts_implicit(each.root):
            yield f"reads {each.root.name}, which its host does not declare"


def _is_hosts_implicit(symbol: Symbol) -> bool:
    """gfortran would take such a name, in a BLOCK of ours, for a new variable."""
    owner = symbol.owner
    return symbol.has(Attribute.IMPLICIT) and owner is not None and bool(owner.contained)


def is_null(expr: Expr) -> bool:
    """Whether it is `null()`."""
    if not isinstance(expr, Opaque):
        return False
    return [(each.name, each.entity) for each in expr.mentions] == [("null", None)]
