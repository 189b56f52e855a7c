"""What names mean: types, variables, procedures and the scopes that hold them.

Entities refer to one another in cycles, so they compare by identity, and the front end fills
them in as it reads. Later passes never change them. All names are in lower case.
"""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import field
from enum import Enum, Flag, auto
from functools import cached_property
from typing import TYPE_CHECKING

from esharp.records import frozen, mutable_unique

if TYPE_CHECKING:
    from esharp.ir.expressions import Expr, Mention
    from esharp.ir.source import Location, SourceStatement, SourceText
    from esharp.ir.statements import Statement
    from esharp.options import Meaning


class Category(Enum):
    INTEGER = "integer"
    REAL = "real"
    COMPLEX = "complex"
    LOGICAL = "logical"
    CHARACTER = "character"
    DERIVED = "type"
    UNKNOWN = "unknown"

    __hash__ = object.__hash__  # that of Enum runs Python


@frozen
class Type:
    category: Category
    kind: int = 0  # gfortran's number: bytes, or for a complex the bytes of one part
    derived: DerivedType | None = None


INTEGER = Type(Category.INTEGER, 4)
INDEX = Type(Category.INTEGER, 8)
REAL = Type(Category.REAL, 4)
DOUBLE = Type(Category.REAL, 8)
LOGICAL = Type(Category.LOGICAL, 4)
CHARACTER = Type(Category.CHARACTER, 1)
UNKNOWN = Type(Category.UNKNOWN)


class Attribute(Flag):
    NONE = 0
    PARAMETER = auto()
    DUMMY = auto()
    INTENT_IN = auto()  # intent(inout) sets both intents
    INTENT_OUT = auto()
    OPTIONAL = auto()
    VALUE = auto()
    ALLOCATABLE = auto()
    POINTER = auto()
    TARGET = auto()  # also ASYNCHRONOUS: either way, code that does not name it may reach it
    SAVE = auto()  # said outright, by a bare SAVE, or by an initial value or DATA
    PRIVATE = auto()  # in the module that declares it
    COMMON = auto()
    ALIAS = auto()  # may share storage with anything: EQUIVALENCE, associate name, Cray pointee
    VOLATILE = auto()
    THREADPRIVATE = auto()
    PRESET = auto()  # it may be read while it holds what -finit gave it: `initial`, if we know that
    WHOLE_ONLY = auto()  # an associate name that gfortran fails on if we add subscripts
    POLYMORPHIC = auto()  # class(t): `type` is the declared type
    IMPLICIT = auto()  # no specification statement mentions it
    DEFERRED_LENGTH = auto()  # character(len=:)
    CONTIGUOUS = auto()
    GENERATED = auto()  # made by a pass, not by the user
    PROCEDURE = auto()  # a procedure pointer component, which we take for an 8-byte integer
    VIEW = auto()  # no component, but an object taken as another type: see members.py


class Shape(Enum):
    EXPLICIT = auto()  # scalars too
    ASSUMED_SIZE = auto()
    ASSUMED_SHAPE = auto()  # and associate names, whose bounds are both None
    DEFERRED = auto()


@frozen
class Dimension:
    """Declared bounds. An omitted lower bound is the literal 1; None means known at run time."""

    lower: Expr | None
    upper: Expr | None


@mutable_unique
class Symbol:
    """A variable, named constant, dummy argument, function result or component."""

    name: str
    type: Type
    dimensions: tuple[Dimension, ...] = ()
    shape: Shape = Shape.EXPLICIT
    attributes: Attribute = Attribute.NONE
    length: Expr | None = field(default=None, repr=False)  # of a character; None for * and :
    initial: Expr | None = field(default=None, repr=False)  # as written, so not yet converted
    owner: Scope | None = field(default=None, repr=False)  # None for components and indices
    private_to: Scope | None = field(default=None, repr=False)  # a private component's module
    selector: Expr | None = field(default=None, repr=False)  # what an associate name stands for
    common_block: str | None = field(default=None, repr=False)  # "" for blank COMMON

    @property
    def rank(self) -> int:
        return len(self.dimensions)

    @property
    def is_intent_in(self) -> bool:
        """And not `inout`."""
        return self.has(Attribute.INTENT_IN) and not self.has(Attribute.INTENT_OUT)

    @property
    def is_intent_out(self) -> bool:
        return self.has(Attribute.INTENT_OUT) and not self.has(Attribute.INTENT_IN)

    @property
    def may_be_in_common(self) -> bool:
        """An EQUIVALENCE can put it there too."""
        has_blocks = self.owner is not None and bool(self.owner.common_blocks)
        return self.has(Attribute.COMMON) or (has_blocks and self.has(Attribute.ALIAS))

    def has(self, any_of: Attribute) -> bool:
        return bool(self.attributes._value_ & any_of._value_)  # `&` of flags is slow


@mutable_unique
class Binding:
    """A type-bound procedure. `procedure :: area => disc_area` has the target `disc_area`."""

    target: str  # of a deferred binding, its interface
    procedure: Procedure | None = field(default=None, repr=False)  # None if we do not know it
    passes: str | None = ""  # the dummy that takes the object: "" for the first, None for NOPASS
    may_be_overridden: bool = True
    pointer: Symbol | None = None  # the component, if it is a procedure pointer and no binding


@mutable_unique
class DerivedType:
    name: str
    # In storage order. An extension's first component is its parent, named as the parent type.
    components: list[Symbol] = field(default_factory=list, repr=False)
    is_extension: bool = False
    is_complete: bool = True  # False if a component is missing, since we could not read it
    is_abstract: bool = False
    owner: Scope | None = field(default=None, repr=False)
    extensions: list[DerivedType] = field(default_factory=list, repr=False)  # its children in view
    # These tables also hold what the type inherits.
    pointers: dict[str, Binding] = field(default_factory=dict, repr=False)  # to procedures
    bindings: dict[str, Binding] = field(default_factory=dict, repr=False)
    # For a generic name, `operator(+)` or `assignment(=)`, the names of its bindings.
    generics: dict[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    finalizers: list[Binding] = field(default_factory=list, repr=False)
    # The module outside which its `assignment(=)` may be private, and so not be called.
    assigns_only_in: Scope | None = field(default=None, repr=False)

    @property
    def has_bindings(self) -> bool:
        return bool(self.bindings or self.generics or self.finalizers)

    @property
    def has_finalizer(self) -> bool:
        return bool(self.finalizers)

    @property
    def has_bound_assignment(self) -> bool:
        return "assignment(=)" in self.generics

    @property
    def parent(self) -> DerivedType | None:
        return self.components[0].type.derived if self.is_extension else None

    @cached_property
    def view(self) -> Symbol:
        """It is private to a scope of its own, so that no site can name it."""
        view = Symbol(f"<{self.name}>", Type(Category.DERIVED, 0, self), attributes=Attribute.VIEW)
        view.private_to = Scope(ScopeKind.MODULE, "")
        return view

    def ancestry(self) -> list[DerivedType]:
        """Itself, its parent, and so on."""
        return [self, *(self.parent.ancestry() if self.parent else ())]

    def is_parent(self, component: Symbol) -> bool:
        """Whether it is its own parent component, or an inherited one."""
        return any(each.components[0] is component for each in self.ancestry()[:-1])

    def dynamic_types(self) -> list[DerivedType]:
        """Those in view that a `class` of it may have."""
        own = [] if self.is_abstract else [self]
        return own + [each for child in self.extensions for each in child.dynamic_types()]

    def path_to(self, name: str) -> list[Symbol]:
        """The component of that name, after the parent components that lead to it."""
        for component in self.components:
            if component.name == name:
                return [component]
        inherited = self.parent.path_to(name) if self.parent else []
        return [self.components[0], *inherited] if inherited else []


@mutable_unique
class Indirection:
    """What picks a call's target as the program runs: a variable, or an object's dynamic type."""

    variable: Symbol | None  # a dummy procedure or a procedure pointer, which may be a component
    declared: DerivedType | None = None  # of the object, if the call has one
    binding: str = ""  # the name of its specific binding, or of its component
    # Those in view that it may pick. Files that are compiled apart may have others.
    targets: list[Procedure] = field(default_factory=list, repr=False)


@mutable_unique
class Procedure:
    """A specific procedure, or what an interface or a reference tells of one."""

    name: str
    dummies: list[Symbol] = field(default_factory=list, repr=False)  # procedures have type UNKNOWN
    result: Symbol | None = field(default=None, repr=False)
    is_pure: bool = False  # as declared. `CallGraph.is_pure` goes by the body too
    is_elemental: bool = False
    is_recursive: bool = False
    has_interface: bool = True  # False: arguments stand as written, and only a body gives dummies
    scope: Scope | None = field(default=None, repr=False)  # None unless we have its body
    is_abstract: bool = False  # an interface that only describes other procedures
    indirection: Indirection | None = field(default=None, repr=False)  # if it stands for others
    # What a link knows it by: an external's name, or `module%name`. Empty for a dummy or a pointer.
    link_name: str = ""
    is_bound_to_c: bool = False
    c_label: str = ""  # if it is, and we know that
    # Of a statement function, the names in its expression. None for any other procedure.
    definition: tuple[Mention, ...] | None = field(default=None, repr=False)


@mutable_unique
class Generic:
    """A generic name, `operator(+)` or `assignment(=)`, with all that a scope can see of it."""

    name: str
    specifics: list[Procedure] = field(default_factory=list)
    structure: DerivedType | None = None  # the type of the same name, if there is one
    is_complete: bool = True


@mutable_unique
class UnknownName:
    """A name whose declaration we could not read, or cannot model."""

    name: str
    location: Location
    why: str
    type_name: str = ""  # if it is a variable of a derived type that we do not know
    # If it is a CLASS(*) or has assumed rank, its attributes and shape, and its type. A branch of
    # SELECT TYPE or SELECT RANK supplies what they lack.
    partly: tuple[Symbol, Type] | None = field(default=None, repr=False)
    variable: Symbol | None = field(default=None, repr=False)  # if we know that, for its rank


Entity = Symbol | DerivedType | Procedure | Generic | UnknownName


class ScopeKind(Enum):
    MODULE = auto()
    SUBMODULE = auto()
    PROGRAM = auto()
    PROCEDURE = auto()
    CONSTRUCT = auto()  # BLOCK, ASSOCIATE, or one branch of SELECT TYPE or SELECT RANK


@mutable_unique
class Scope:
    kind: ScopeKind
    name: str
    parent: Scope | None = field(default=None, repr=False)  # the host
    # Declared here or made visible by USE, under the local name.
    names: dict[str, Entity] = field(default_factory=dict, repr=False)
    procedure: Procedure | None = field(default=None, repr=False)
    body: tuple[Statement, ...] = field(default=(), repr=False)
    contained: list[Scope] = field(default_factory=list, repr=False)
    header: SourceStatement | None = None  # None for a main program with no PROGRAM statement
    first_executable: SourceStatement | None = None  # a declaration may go just before it
    contains: SourceStatement | None = None
    end: SourceStatement | None = None
    # Set if names that we cannot list may be visible here, as after USE of an unseen module.
    hidden_names: UnknownName | None = None
    common_blocks: dict[str, list[Symbol]] = field(default_factory=dict, repr=False)  # in order
    # By the start of each ENTRY statement.
    dummies_of_entries: dict[int, list[Symbol]] = field(default_factory=dict, repr=False)
    renames_a_block: bool = False  # BIND(C) gives one of those another name for the linker
    unknown_locals: list[UnknownName] = field(default_factory=list, repr=False)  # declared here
    # Names in statement functions, namelists and unread declarations, of which we keep no tree.
    unmodelled_reads: set[str] = field(default_factory=set, repr=False)
    finalizers: list[Binding] = field(default_factory=list, repr=False)  # of the types defined here
    has_defined_io: bool = False  # it names a procedure for the input or output of a type
    saves_locals: bool = False  # by -fno-automatic. Those whose old values matter have SAVE
    is_for_device: bool = False  # by OpenMP's DECLARE TARGET
    # The starts of its statements that call an intrinsic which is declared with a type.
    typed_intrinsic_calls: set[int] = field(default_factory=set, repr=False)
    # Of a module that was compiled before: a symbol that its object has if it matches our text.
    marker: str = ""
    is_lent: bool = False  # it is read whole from another file of this very link: none can differ

    @property
    def is_module(self) -> bool:
        """Or a submodule."""
        return self.kind in (ScopeKind.MODULE, ScopeKind.SUBMODULE)

    def lookup(self, name: str) -> Entity | None:
        """What `name` means here; None if it is free, and so may name an intrinsic."""
        scope: Scope | None = self
        while scope is not None:
            found = scope.names.get(name) or scope.hidden_names
            if found is not None:
                return found
            scope = scope.parent
        return None

    def is_within(self, outer: Scope) -> bool:
        """A scope is within itself."""
        scope: Scope | None = self
        while scope is not None and scope is not outer:
            scope = scope.parent
        return scope is outer


@frozen
class Program:
    source: SourceText
    units: tuple[Scope, ...]  # in the order of the text
    statements: tuple[SourceStatement, ...]  # all of them, in the order of the text
    meaning: Meaning
    imported: tuple[Scope, ...] = ()  # from summaries; `source` does not hold their text
    lent: tuple[Scope, ...] = ()  # what only a link brings into view; no site can USE these
    # Offsets in the text of the comments that speak to a compiler, and of the preprocessor's lines.
    directives: tuple[int, ...] = ()
    has_dormant_directive: bool = False  # one of OpenMP's, which gfortran takes for a comment
    reads_exception_flags: bool = False  # it names ieee_get_flag or ieee_get_status
    sets_exception_flags: bool = False  # or their ieee_set_ forms
    trades_in_addresses: bool = False  # as with LOC, c_f_pointer or TRANSFER

    def has_directive(self, start: int, end: int) -> bool:
        """Between two offsets in the text."""
        return bisect_left(self.directives, start) < bisect_left(self.directives, end)
