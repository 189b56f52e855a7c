"""What the host touches within a site whose loops may run on the GPU."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from esharp.ir.interface import KernelCall, Passing
from esharp.ir.loops import (
    Body,
    Finish,
    Loop,
    MatrixProduct,
    ParallelLoop,
    Region,
    Repeat,
    Step,
    When,
)
from esharp.ir.queries import variable_in
from esharp.ir.sites import Site
from esharp.ir.statement_walk import may_jump
from esharp.ir.statements import Do
from esharp.ir.walk import all_steps, own_expressions, with_bodies
from esharp.records import frozen, frozen_unique
from esharp.residency.statements import StatementReader, of_statements, of_steps, swapped
from esharp.residency.touches import Tracking
from esharp.residency.uses import Use, if_it_may_not_stop


@frozen_unique
class Bracket(Step):
    """Stands before a step of the host's, or after it."""

    uses: Sequence[Use]
    can_release: bool = True
    is_closing: bool = False


@frozen
class SiteUses:
    facts: Tracking
    site: Site
    calls: Mapping[Step, Sequence[KernelCall]]  # of each loop, for the GPU and for the CPU
    has_fallback: bool  # the sites in a DO loop have plans, for when it runs as written

    def bracketed(self, body: Body) -> Body:
        return tuple(each for step in body for each in self._bracketed(step))

    def _bracketed(self, step: Step) -> Iterator[Step]:
        opening = Bracket(self._reader(step).uses)
        if isinstance(step, Finish):
            opening = replace(opening, can_release=not any(map(may_jump, self.site.statements)))
        if self._is_bracketed_within(step):
            step = with_bodies(step, self.bracketed)
        yield from (opening, step, replace(opening, is_closing=True)) if opening.uses else (step,)

    def _is_bracketed_within(self, step: Step) -> bool:
        """A loop of the host's is taken as a whole, unless a kernel runs between its steps."""
        if isinstance(step, Loop | Repeat):
            return any(each in self.calls for each in all_steps(step.body))
        return isinstance(step, When | Region)

    def _reader(self, step: Step) -> StatementReader:
        reader = StatementReader(self.facts, self.site.scope)
        if isinstance(step, ParallelLoop | MatrixProduct):
            for argument in (each for call in self.calls[step] for each in call.arguments):
                if argument.passing is Passing.VALUE:
                    reader.read(argument.actual)
                else:
                    reader.locate(variable_in(argument.actual))
        elif self._is_bracketed_within(step):
            for each in own_expressions(step):
                reader.read(each)
        elif isinstance(step, Finish):
            self._finish(reader, step)
        else:
            reader = of_steps(self.facts, self.site.scope, step)
        return reader

    def _finish(self, reader: StatementReader, step: Finish) -> None:
        swaps = dict(step.replacements)
        if self.site.is_header:
            for each in self.site.expressions:
                reader.read(swapped(each, swaps))
            return
        (statement,) = (s for s in self.site.statements if s.source.start == step.source.start)
        reader.statement(statement, swaps)

    def _header_of_loop(self, loop: Do) -> StatementReader:
        """Its statements have hooks of their own. To hold their data would undo each launch."""
        reader = StatementReader(self.facts, self.site.scope)
        reader.statement(loop)
        return reader

    def of_original(self, *, doubts_shapes: bool) -> list[Use]:
        """For when the user's own statement runs instead."""
        if not self.site.is_header:
            reader = of_statements(
                self.facts, self.site.scope, self.site.statements, doubts_shapes=doubts_shapes
            )
            if isinstance(self.site.statement, Do) and (reader.may_launch or self.has_fallback):
                reader = self._header_of_loop(self.site.statement)
            return if_it_may_not_stop(reader.uses)
        reader = StatementReader(self.facts, self.site.scope)
        reader.doubts_shapes = doubts_shapes
        for each in self.site.expressions:
            reader.read(each)
        return reader.uses
