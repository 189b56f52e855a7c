"""Whether anything can read what some statements leave in a local array."""

from __future__ import annotations

import re
from collections.abc import Sequence

from esharp.analysis.mentions import is_seen_outside_body
from esharp.analysis.visibility import procedure_scope
from esharp.ir.entities import Attribute, Scope, Symbol
from esharp.ir.expressions import Call, Designator, Opaque, Triplet
from esharp.ir.source import SourceStatement
from esharp.ir.statement_walk import all_statements, expressions_of, inner_bodies, words_in
from esharp.ir.statements import (
    Assignment,
    Construct,
    Do,
    Forall,
    If,
    Other,
    Statement,
    Where,
)
from esharp.ir.walk import descendants

_INQUIRY = re.compile(r"(?<![\w%$])(size|lbound|ubound|shape|allocated)\s*\(\s*([\w$]+)\s*[,)]")


def is_dead_after(array: Symbol, run: Sequence[Statement], scope: Scope) -> bool:
    """The run, which stands in `scope`, must itself set each element before it reads it."""
    owner = array.owner
    if owner is None or is_seen_outside_body(array):
        return False
    if procedure_scope(owner) is not procedure_scope(scope):
        return False
    procedure = procedure_scope(owner).procedure
    if procedure and (procedure.is_recursive or array.has(Attribute.SAVE)):
        return False  # a saved array would carry it to another call, as -frecursive allows
    others = (each for each in all_statements(owner.body) if isinstance(each, Other))
    if any(each.source.text.lower().startswith("entry") for each in others):
        return False  # it may be an argument or the result there
    if any(_may_keep_address(each, array) for each in all_statements(owner.body)):
        return False
    return not _Search(array, run, owner).is_read(owner.body, may_hold=True)


def _may_keep_address(statement: Statement, array: Symbol) -> bool:
    """Impure code may read it later, as MPI does for a persistent request."""
    if not any(array.name in words_in(each.text) for each in _own_sources(statement)):
        return False
    return any(
        isinstance(each, Opaque) or (isinstance(each, Call) and not each.procedure.is_pure)
        for each in descendants(*expressions_of(statement))
    )


def is_whole(place: Designator) -> bool:
    subscripts = place.parts[0].subscripts or ()
    return len(place.parts) == 1 and all(each == Triplet() for each in subscripts)


class _Search:
    """Looks for a read that no assignment to the whole array surely comes before."""

    def __init__(self, array: Symbol, run: Sequence[Statement], scope: Scope) -> None:
        self._array, self._scope = array, scope
        self._run = {id(each) for each in run}

    def is_read(self, body: Sequence[Statement], *, may_hold: bool) -> bool:
        """`may_hold`: at the start of the body, the array may hold what the run left."""
        for statement in body:
            if id(statement) in self._run:
                may_hold = True
                continue
            has_run = any(id(each) in self._run for each in all_statements([statement]))
            may_hold |= _may_be_jumped_to(statement) or (has_run and _repeats(statement))
            resets = self._resets(statement)
            # Under ASSOCIATE, it may be read by another name.
            if may_hold or isinstance(statement, Construct):
                if sum(map(self._mentions, _headers(statement))) > resets:
                    return True
            if any(self.is_read(each, may_hold=may_hold) for each in _bodies(statement)):
                return True
            inside = list(all_statements([statement]))[1:]
            may_hold = (may_hold and not resets) or has_run or any(map(_may_be_jumped_to, inside))
        return False

    def _resets(self, statement: Statement) -> bool:
        if not isinstance(statement, Assignment) or statement.defined:
            return False
        target = statement.target
        return isinstance(target, Designator) and target.root is self._array and is_whole(target)

    def _mentions(self, source: SourceStatement) -> int:
        """But for those that leave the elements alone."""
        text, name = source.text.lower(), self._array.name
        count = words_in(text).count(name)
        if count:
            asked = _INQUIRY.findall(text)
            count -= sum(each == name and not self._scope.lookup(by) for by, each in asked)
            count -= _allocated_by(text).count(name)
        return count


def _bodies(statement: Statement) -> list[tuple[Statement, ...]]:
    """A masked assignment resets nothing, so the text of such a body counts as a header."""
    return [] if isinstance(statement, Where | Forall) else inner_bodies(statement)


def _headers(statement: Statement) -> list[SourceStatement]:
    if isinstance(statement, Where | Forall):
        inside = all_statements([statement])
        return [source for each in inside for source in _own_sources(each)]
    return _own_sources(statement)


def _own_sources(statement: Statement) -> list[SourceStatement]:
    if isinstance(statement, If | Where):
        return [branch.source for branch in statement.branches]
    return [statement.source]


def _repeats(statement: Statement) -> bool:
    is_unmodelled_loop = isinstance(statement, Construct) and statement.keyword == "do"
    return is_unmodelled_loop or isinstance(statement, Do | Forall)


def _may_be_jumped_to(statement: Statement) -> bool:
    end = statement.end if isinstance(statement, If) else None
    return bool(statement.source.label or (end and end.label))


def _allocated_by(text: str) -> list[str]:
    """The names that an ALLOCATE or DEALLOCATE statement lists."""
    found = re.fullmatch(r"(?:de)?allocate\s*\((.*)\)", text)
    listed, count = found[1] if found else "", 1
    while count:
        listed, count = re.subn(r"\([^()]*\)", "", listed)
    return [] if "(" in listed else [each.strip() for each in listed.split(",")]
