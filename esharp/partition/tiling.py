"""Tiles a contraction for the cache, and unrolls it into registers. Each element keeps its order.

A trip of the new loop takes a *tile* of a few hundred rows and columns:

    the opening, for each element; what the core needs is put in a buffer
    for each block of terms
      evaluate the operands into buffers, a *panel* of a few rows or columns after another
      for each panel of columns, and each of rows
        take the elements from their buffer into registers
        for each term: load the operands once, and run the core for each element
        put the elements back
    the closing, for each element

The last panels are filled up with copies of the last row and column. So the innermost loop has no
edges, and computes nothing that the user's loop does not.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from esharp.analysis.propagation import places_read, substituted
from esharp.ir import make
from esharp.ir.entities import INDEX, Category, Symbol, Type
from esharp.ir.expressions import Expr
from esharp.ir.indices import Index, Operand, index, product
from esharp.ir.loops import Body, Declare, Let, Loop, ParallelLoop, Step, Store, When
from esharp.ir.queries import is_floating, may_fault
from esharp.ir.rewrites import with_own_scalars
from esharp.ir.walk import (
    all_expressions,
    children,
    renamed,
    rewritten,
    symbols_in,
)
from esharp.partition.contractions import (
    Contraction,
    carried_variables,
    contraction_in,
    variables_set,
    variables_used,
)
from esharp.partition.cost import operation_cycles, operations
from esharp.partition.outline import real_parts
from esharp.partition.walks import ScheduledLoop

# While a block of terms is added, a tile's panels of rows stay in the second-level cache.
_TERMS_IN_BLOCK, _COLUMN_BYTES, _MOST_COLUMNS = 192, 2304, 256
# With fewer, the copies cost more than they save.
_LEAST_VECTORS, _LEAST_COLUMNS, _LEAST_TERMS, _LEAST_WORK = 2, 16, 16, 30_000
_MOST_CARRIED, _STRIP = 4, 512


def in_tiles(
    loop: ParallelLoop, vector_bytes: int, can_name: Callable[[Symbol], bool]
) -> Body | None:
    """The host chooses between the loop and its tiled form, by the extents."""
    if (found := contraction_in(loop)) is None:
        return None
    kept = [each for each in carried_variables(found) if each in variables_used(found, found.core)]
    carried = sum(len(real_parts(make.variable(each))) for each in kept)
    if not 0 < carried <= _MOST_CARRIED:
        return None
    numbers = (x for x in all_expressions(loop.body) if is_floating(x.type) or children(x))
    is_wide = any(each.type.kind == 8 and each.type != INDEX for each in numbers)
    lanes = vector_bytes // (8 if is_wide or any(x.type.kind == 8 for x in kept) else 4)
    registers = 24 if vector_bytes == 64 else 12  # the others are for operands
    vectors = 3 if registers // carried == 24 else 2
    columns = max(registers // (carried * vectors), 1)

    extents, terms = dict(zip(loop.indices, loop.extents, strict=True)), found.terms.stop
    least = [(extents[found.row], _LEAST_VECTORS * lanes), (extents[found.column], _LEAST_COLUMNS)]
    names = symbols_in(terms)
    if names.isdisjoint(loop.indices) and not may_fault(terms) and all(map(can_name, names)):
        least += (terms, _LEAST_TERMS), (product([*loop.extents, terms]).expr(), _LEAST_WORK)
    known = [(index(count).constant, limit) for count, limit in least]
    if any(count is not None and count < limit for count, limit in known):
        return _in_strips(loop, found)
    tests = [make.compare(x, ">=", make.integer(n)) for x, n in least if index(x).constant is None]
    most_rows = _COLUMN_BYTES * lanes // vector_bytes // carried
    rows = _Axis(found.row, "rows", extents.pop(found.row), vectors * lanes)
    across = _Axis(found.column, "columns", extents.pop(found.column), columns)
    sizes = rows.sized(most_rows, 1), across.sized(_MOST_COLUMNS, 2)
    tiles = ScheduledLoop(
        (rows.tile, across.tile, *extents),
        (rows.tiles, across.tiles, *extents.values()),
        _Tile(found, rows, across, lanes).body(),
    )
    if not tests:
        return *sizes, tiles
    return (When(make.all_of(tests), (*sizes, tiles), _in_strips(loop, found)),)


def _in_strips(loop: ParallelLoop, found: Contraction) -> Body:
    """For a thin result. A strip of rows stays in the cache while it serves each column."""
    extents = dict(zip(loop.indices, loop.extents, strict=True))
    rows, columns = extents.pop(found.row), extents.pop(found.column)
    if (index(rows).constant or _STRIP + 1) <= _STRIP:
        return (loop,)
    strip = make.generated("strip", INDEX)
    before = (index(make.variable(strip)) - 1) * _STRIP

    def element(i: Expr) -> Body:
        return rewritten(loop.body, lambda x: substituted(x, {found.row: (before + i).expr()}))

    along = replace(_do("i", _least(_STRIP, index(rows) - before), element), is_independent=True)
    counts = columns, _divided_up(rows, _STRIP), *extents.values()
    return (ParallelLoop((found.column, strip, *extents), counts, (along,)),)


class _Axis:
    """The rows or the columns, cut into tiles and those into panels."""

    def __init__(self, original: Symbol, name: str, extent: Expr, in_panel: int) -> None:
        self.original, self.in_panel, self._extent = original, in_panel, extent
        self.tile = make.generated(f"tile_of_{name}", INDEX)
        wishes = f"{name}_in_a_tile", f"{name}_before", name, f"panels_of_{name}"
        self.room, self.before, self.count, self.panels = (
            make.variable(make.generated(each, INDEX)) for each in wishes
        )
        self.tiles = _divided_up(extent, self.room)

    def sized(self, most: int, multiple: int) -> Let:
        """Tiles of about one size. Their number is a multiple of this, so threads end together."""
        tiles = index(_divided_up(self._extent, most * multiple)) * multiple
        panels = _divided_up(self._extent, tiles * self.in_panel)
        return Let(self.room.root, (index(panels) * self.in_panel).expr())

    def measures(self) -> Body:
        return (
            Let(self.before.root, ((index(make.variable(self.tile)) - 1) * self.room).expr()),
            Let(self.count.root, _least(self.room, index(self._extent) - self.before)),
            Let(self.panels.root, _divided_up(self.count, self.in_panel)),
        )

    def place(self, panel: Operand, within: Operand) -> Index:
        return (index(panel) - 1) * self.in_panel + within

    def at(self, place: Operand) -> dict[Symbol, Expr]:
        return {self.original: (index(self.before) + place).expr()}


class _Buffer:
    """Complex numbers have an array for each part, so that the lanes need no shuffles."""

    def __init__(self, name: str, of: Type, extents: Sequence[Operand]) -> None:
        bounds = [(make.ONE, index(each).expr()) for each in extents]
        is_complex = of.category is Category.COMPLEX
        names = (f"{name}_re", f"{name}_im") if is_complex else (name,)
        part = Type(Category.REAL, of.kind) if is_complex else of
        self._type, self.arrays = of, [make.generated(each, part, bounds) for each in names]

    def load(self, *at: Operand) -> Expr:
        parts = [make.element(make.variable(x), [index(n).expr() for n in at]) for x in self.arrays]
        return make.intrinsic("cmplx", self._type, *parts) if parts[1:] else parts[0]

    def store(self, value: Expr, *at: Operand) -> Body:
        places = (
            make.element(make.variable(x), [index(n).expr() for n in at]) for x in self.arrays
        )
        return tuple(map(Store, places, real_parts(value)))


class _Tile:
    def __init__(self, found: Contraction, rows: _Axis, columns: _Axis, lanes: int) -> None:
        self._found, self._rows, self._columns, self._lanes = found, rows, columns, lanes
        self._carried = {
            each: _Buffer(f"{each.name}_tile", each.type, [rows.room, columns.room])
            for each in carried_variables(found)
        }
        self._packed = {
            name: _Buffer(f"{name.name}_panels", name.type, [x.in_panel, _TERMS_IN_BLOCK, x.panels])
            for x, operands in ((rows, found.of_rows), (columns, found.of_columns))
            for name in operands
        }
        self._terms = make.variable(make.generated("terms", INDEX))  # of one block

    def body(self) -> Body:
        found, rows, columns = self._found, self._rows, self._columns
        buffers = (*self._carried.values(), *self._packed.values())

        def block(number: Expr) -> Body:
            before = (index(number) - 1) * _TERMS_IN_BLOCK
            return (
                Let(self._terms.root, _least(_TERMS_IN_BLOCK, index(found.terms.stop) - before)),
                *self._packing(rows, found.of_rows, before),
                *self._packing(columns, found.of_columns, before),
                _do("j", columns.panels, lambda j: [_do("i", rows.panels, self._in_registers(j))]),
            )

        return (
            *rows.measures(),
            *columns.measures(),
            *(Declare(array) for each in buffers for array in each.arrays),
            self._for_each_element(found.opening, {}, self._carried),
            self._filled_up(),
            _do("block", _divided_up(found.terms.stop, _TERMS_IN_BLOCK), block),
            self._for_each_element(found.closing, self._carried, {}),
        )

    def _for_each_element(
        self, steps: Body, loaded: Mapping[Symbol, _Buffer], stored: Mapping[Symbol, _Buffer]
    ) -> Loop:
        own = dict.fromkeys([*variables_used(self._found, steps), *self._carried])
        # The opening may leave unset what the core sets before the closing reads it.
        zeros = [Store(make.variable(x), make.number(0, x.type)) for x in stored]

        def element(i: Expr, j: Expr) -> Body:
            at = self._rows.at(i) | self._columns.at(j)
            loads = (Store(make.variable(x), each.load(i, j)) for x, each in loaded.items())
            stores = (s for x, each in stored.items() for s in each.store(make.variable(x), i, j))
            work = rewritten(steps, lambda expr: substituted(expr, at))
            return _copied(own, (*zeros, *loads, *work, *stores))

        return _do(
            "j",
            self._columns.count,
            lambda j: [_in_lanes(_do("i", self._rows.count, lambda i: element(i, j)))],
        )

    def _filled_up(self) -> Loop:
        rows, columns = self._rows, self._columns

        def column(j: Expr) -> Body:
            def element(i: Expr) -> Iterable[Step]:
                for each in self._carried.values():
                    last = each.load(_least(i, rows.count), _least(j, columns.count))
                    yield from each.store(last, i, j)

            is_real = make.compare(j, "<=", columns.count)
            first = make.merge((index(rows.count) + 1).expr(), make.ONE, is_real)
            return (_do("i", index(rows.panels) * rows.in_panel, element, first),)

        return _do("j", index(columns.panels) * columns.in_panel, column)

    def _packing(self, axis: _Axis, operands: Mapping[Symbol, Expr], before: Index) -> Body:
        terms = self._found.terms
        counters = {each.symbol: each.value for each in terms.body if isinstance(each, Let)}

        def count(panel: Expr) -> Expr:
            return _least(axis.in_panel, index(axis.count) - axis.place(panel, 0))

        def copies(panel: Expr, within: Expr, term: Expr, known: Mapping[Symbol, Expr]) -> Body:
            steps: list[Step] = []
            for name, value in operands.items():
                value = substituted(value, {**known, **axis.at(axis.place(panel, within))})
                stores = self._packed[name].store(make.variable(name), within, term, panel)
                steps += _copied([name], (Store(make.variable(name), value), *stores))
            return tuple(steps)

        def counted(term: Expr) -> dict[Symbol, Expr]:
            position = {terms.variable: (before + term).expr()}
            return {each: substituted(value, position) for each, value in counters.items()}

        def along_terms(panel: Expr) -> Body:
            def line(n: Expr) -> Body:
                return (_do("k", self._terms, lambda k: copies(panel, n, k, counted(k))),)

            return (_do("n", count(panel), line),)

        def across_panels(k: Expr) -> Body:
            def panel(p: Expr) -> Body:
                return (_in_lanes(_do("n", count(p), lambda n: copies(p, n, k, {}))),)

            lets = tuple(Let(*each) for each in counted(k).items())
            return _copied((), (*lets, _do("panel", axis.panels, panel)))

        def filled_up(n: Expr) -> Body:
            def term(k: Expr) -> Iterable[Step]:
                for each in map(self._packed.__getitem__, operands):
                    last = each.load(count(axis.panels), k, axis.panels)
                    yield from each.store(last, n, k, axis.panels)

            return (_do("k", self._terms, term),)

        if len(counters) == 1 and all(_lies_along(x, *counters) for x in operands.values()):
            packing = _do("panel", axis.panels, along_terms)
        else:
            packing = _do("k", self._terms, across_panels)
        return packing, _do("n", axis.in_panel, filled_up, index(count(axis.panels)) + 1)

    def _in_registers(self, column_panel: Expr) -> Callable[[Expr], Body]:
        found, rows, columns = self._found, self._rows, self._columns
        own, changed = variables_used(found, found.core), variables_set(found.core)
        carried = {x: each for x, each in self._carried.items() if x in own}

        def panels(row_panel: Expr, lane: Expr) -> Body:
            term = make.generated("k", INDEX)
            loads: list[Step] = []
            work: list[Step] = []
            stores: list[Step] = []

            def operands(names: Iterable[Symbol], n: Operand, panel: Expr) -> dict[Symbol, Symbol]:
                fresh = {each: make.generated(each.name, each.type) for each in names}
                for name, copy in fresh.items():
                    work.append(Let(copy, self._packed[name].load(n, make.variable(term), panel)))
                return fresh

            places = [index(lane) + n for n in range(0, rows.in_panel, self._lanes)]
            of_rows = [operands(found.of_rows, each, row_panel) for each in places]
            for j in range(1, columns.in_panel + 1):
                of_column = operands(found.of_columns, j, column_panel)
                for i, of_row in zip(places, of_rows, strict=True):
                    at = rows.place(row_panel, i), columns.place(column_panel, j)
                    copies = {x: make.generated(x.name, x.type) for x in own}
                    loads += map(Declare, copies.values())
                    for variable, buffer in carried.items():
                        copy = make.variable(copies[variable])
                        loads.append(Store(copy, buffer.load(*at)))
                        stores += buffer.store(copy, *at) if variable in changed else ()
                    work += _copied((), renamed(found.core, copies | of_row | of_column))
            return *loads, Loop(term, make.ONE, self._terms, make.ONE, tuple(work)), *stores

        return lambda i: (_in_lanes(_do("lane", self._lanes, lambda lane: panels(i, lane))),)


def _lies_along(operand: Expr, counter: Symbol) -> bool:
    """Whether it is cheap, and the next term's elements are neighbours of this one's."""
    places = [each for each in places_read(operand) if children(each)]
    steps = (index(children(each)[0]).split(make.variable(counter)) for each in places)
    is_cheap = all(operation_cycles(each) <= 3 for each in operations(operand))
    return is_cheap and all(each and each[0].constant for each in steps)


def _copied(variables: Iterable[Symbol], steps: Body) -> Body:
    """With scalars of their own: these, which they do not declare, and those that they do."""
    copies = {each: make.generated(each.name, each.type) for each in variables}
    return *map(Declare, copies.values()), *with_own_scalars(renamed(steps, copies))


def _do(
    name: str, count: Operand, body: Callable[[Expr], Iterable[Step]], first: Operand = 1
) -> Loop:
    counter = make.generated(name, INDEX)
    steps = tuple(body(make.variable(counter)))
    return Loop(counter, index(first).expr(), index(count).expr(), make.ONE, steps)


def _in_lanes(loop: Loop) -> Loop:
    return replace(loop, is_independent=True, has_lanes=True)


def _least(first: Operand, second: Operand) -> Expr:
    return make.intrinsic("min", INDEX, index(first).expr(), index(second).expr())


def _divided_up(count: Operand, size: Operand) -> Expr:
    known, divisor = index(count).constant, index(size).constant
    if known is not None and divisor:
        return make.integer(-(-known // divisor))
    return make.binary("/", (index(count) + size - 1).expr(), index(size).expr())
