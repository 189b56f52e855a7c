"""Finds a variable that a loop's calls hand from each trip to the next, with nothing inlined.

    do step = 1, steps
      call advance(u)       ! reads u, and then stores to it at places that no trip changes
    end do

Such a loop is serial whatever a proof might find, and to inline it may be to inline the whole
program. Only names are followed here, in the order of the text. That is no proof, so the answer
serves only to refuse a loop.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from esharp.analysis.overlap import selected
from esharp.analysis.stops import statements_that_return
from esharp.ir.entities import Attribute, Procedure, Symbol
from esharp.ir.expressions import Binary, Call, Designator, Expr
from esharp.ir.queries import evaluated_operands
from esharp.ir.source import Location
from esharp.ir.statement_walk import expressions_of
from esharp.ir.statements import Assignment, Do, Forall, Statement
from esharp.ir.walk import children
from esharp.records import frozen

Path = tuple[Symbol, ...]  # a variable, and the components that lead into it


@frozen
class Carried:
    name: str
    read: Location
    stored: Location


class Traffic:
    """What some statements and their calls read and store. `known` is shared, and is filled in."""

    def __init__(self, body: Sequence[Statement], known: dict[Procedure, Traffic]) -> None:
        self._known = known
        self.first_reads: dict[Path, Location] = {}  # of what they have not yet stored to
        self.reads: dict[Path, Location] = {}
        self.stores: dict[Path, Location] = {}
        self.stored_by_calls: dict[Path, None] = {}
        self.steering: dict[Path, set[Path]] = defaultdict(set)  # what decides where a store goes
        self.first_steering: dict[Path, set[Path]] = {}  # and where the first one goes
        self._overwritten: set[Path] = set()  # by a statement that does not just add to them
        self._sources: dict[Path, set[Path]] = defaultdict(set)  # what a value is made from
        for statement in statements_that_return(body):
            self._statement(statement, statement.source.location)
        for table in self.steering, self.first_steering:
            for path, inputs in table.items():
                table[path] = self._with_sources(inputs) if _is_array(path) else set()

    def carried(self, counter: Symbol, *, is_large: bool) -> Carried | None:
        """If the statements are the body of a loop. A large one gets no benefit of the doubt."""
        updated = [each for each in self.first_reads if each in self.stores]
        varying = {(counter,), *updated}
        shared = [
            path
            for path in self.stored_by_calls
            if _is_array(path) and varying.isdisjoint(self.steering[path])
        ]
        found = [each for each in shared if each in self.first_reads]
        if is_large:
            # No proof shows that a trip fills a work array at places that another array holds.
            read = (each for each in shared if each in self.reads)
            found += (each for each in read if any(map(_is_array, self.first_steering[each])))
            scalars = (x for x in updated if not _is_array(x) and x in self._overwritten)
            found += (x for x in scalars if any(x in each for each in self.steering.values()))
        for path in found:
            name, read_at = "%".join(each.name for each in path), self.reads[path]
            return Carried(name, self.first_reads.get(path, read_at), self.stores[path])
        return None

    def _statement(self, statement: Statement, where: Location) -> None:
        if isinstance(statement, Assignment) and isinstance(statement.target, Designator):
            if not statement.defined:
                target = statement.target
                term = _added(target, statement.value)
                if term is statement.value:
                    self._overwritten.add(_path(target))
                value = self._read([term if _is_array(_path(target)) else statement.value], where)
                self._store(_path(target), self._read(_subscripts(target), where), value, where)
                return
        read = self._read(expressions_of(statement), where)
        if isinstance(statement, Do | Forall):
            ranges = statement.ranges if isinstance(statement, Forall) else [statement.range]
            for each in filter(None, ranges):
                self._store((each.variable,), set(), read, where)

    def _read(self, roots: Iterable[Expr], where: Location) -> set[Path]:
        """Gives what their values are made from."""
        found: set[Path] = set()
        pending = list(roots)
        for expr in pending:  # grows as we go
            if isinstance(expr, Call) and expr.procedure.scope:
                found |= self._call(expr, where)
            elif isinstance(expr, Designator):
                found.add(self._note_read(_path(expr), where))
                pending += _subscripts(expr)
            else:
                pending += evaluated_operands(expr)
        return found

    def _note_read(self, path: Path, where: Location) -> Path:
        self.reads.setdefault(path, where)
        if not any(each in self.stores for each in _prefixes(path)):
            self.first_reads.setdefault(path, where)
        return path

    def _store(self, path: Path, steering: set[Path], value: set[Path], where: Location) -> None:
        self.stores.setdefault(path, where)
        self.first_steering.setdefault(path, set(steering))
        self.steering[path] |= steering
        self._sources[path] |= value

    def _call(self, call: Call, where: Location) -> set[Path]:
        procedure, scope = call.procedure, call.procedure.scope
        assert scope is not None
        if procedure not in self._known:
            self._known[procedure] = Traffic((), self._known)  # for a recursive call
            self._known[procedure] = Traffic(scope.body, self._known)
        inner = self._known[procedure]
        actuals = {x: y for x, y in zip(procedure.dummies, call.arguments, strict=False) if y}
        given = {
            dummy: self._read(_subscripts(x) if isinstance(x, Designator) else [x], where)
            for dummy, x in actuals.items()
        }

        def ours(path: Path) -> list[Path]:
            root, actual = path[0], actuals.get(path[0])
            if isinstance(actual, Designator):
                return [(*_path(actual), *path[1:])]
            is_local = root.owner is None or root.owner.is_within(scope)
            return [path] if not is_local or root.has(Attribute.COMMON) else []

        reads = inner.first_reads.items()
        inputs = {self._note_read(x, at) for path, at in reads for x in ours(path)}
        inputs = inputs.union(*given.values())
        self.reads = {x: at for path, at in inner.reads.items() for x in ours(path)} | self.reads

        def steering(path: Path, sources: set[Path]) -> set[Path]:
            found = {x for each in sources for x in ours(each)}
            return found.union(*(given.get(each[0], ()) for each in (path, *sources)))

        for path, at in inner.stores.items():
            for each in ours(path):
                self.first_steering.setdefault(each, steering(path, inner.first_steering[path]))
                self._store(each, steering(path, inner.steering[path]), inputs, at)
                self.stored_by_calls[each] = None
        return inputs

    def _with_sources(self, paths: set[Path]) -> set[Path]:
        pending, found = list(paths), set(paths)
        for path in pending:  # grows as we go
            new = {x for each in _prefixes(path) for x in self._sources.get(each, ())} - found
            found |= new
            pending += new
        return found


def _added(target: Designator, value: Expr) -> Expr:
    """The term of a sum, which may be computed apart from the total. Or else all of the value."""
    if isinstance(value, Binary) and value.operator in ("+", "-"):
        if target in (value.left, value.right):
            return value.right if value.left == target else value.left
    return value


def _path(place: Designator) -> Path:
    return tuple(part.symbol for part in selected(place).parts)


def _subscripts(place: Designator) -> list[Expr]:
    return children(selected(place))


def _prefixes(path: Path) -> list[Path]:
    return [path[:count] for count in range(1, len(path) + 1)]


def _is_array(path: Path) -> bool:
    return any(each.rank for each in path)
