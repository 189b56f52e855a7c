"""The BLOCK of a site that may run on the GPU: each loop is offered there before the CPU has it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from esharp.emit_fortran.lines import Line
from esharp.emit_fortran.names import FileNames
from esharp.emit_fortran.runtime_calls import HAS_DEVICE, IS_OPEN, around
from esharp.emit_fortran.sites import Block, Replacement, Span
from esharp.emit_fortran.steps import Steps
from esharp.emit_fortran.tiers import KernelCalls
from esharp.ir import make
from esharp.ir.entities import LOGICAL
from esharp.ir.interface import DONE, KernelCall
from esharp.ir.loops import Finish, MatrixProduct, ParallelLoop, Require, Step
from esharp.ir.sites import Site
from esharp.ir.statement_walk import may_jump
from esharp.options import Options
from esharp.partition.plans import Form
from esharp.residency.sites import Bracket, SiteUses


def device_replacement(
    site: Site,
    form: Form,
    file: FileNames,
    launches: Mapping[Step, KernelCall],
    uses: SiteUses,
    options: Options,
) -> Replacement:
    """Among ranks the guard stays as it is, or the bits would depend on where the data lie."""
    assert form.lowered is not None
    lowered = replace(form.lowered, body=uses.bracketed(form.lowered.body))
    if options.distribute:
        form = replace(form, title="ranks or simd", lowered=lowered)
    else:
        guard = form.guard and make.any_of([form.guard, make.variable(_IS_OPEN)])
        form = replace(form, title="cuda or simd", lowered=lowered, guard=guard)
    return _DeviceBlock(site, form, file, launches, uses, options.distribute).build()


# While data may be on the device, the runtime chooses where even a small loop runs.
_IS_OPEN = make.generated("is_open", LOGICAL)


class _DeviceBlock(Block):
    def __init__(
        self,
        site: Site,
        form: Form,
        file: FileNames,
        launches: Mapping[Step, KernelCall],
        uses: SiteUses,
        has_ranks: bool,
    ) -> None:
        self._launches, self._uses, self._has_ranks = launches, uses, has_ranks
        self._is_finishing = False
        super().__init__(site, form, file)
        self._names.define(_IS_OPEN, IS_OPEN)

    def _emitter(self) -> Steps:
        form = self._form
        assert form.number is not None and form.kernels is not None
        origin = self._site.source.location
        calls = _DeviceCalls(self._printer, self._finish, form.number, form.kernels, origin)
        calls.launches = self._launches
        calls.scalar(DONE.root)
        return calls

    def _finish(self, step: Finish) -> list[Line]:
        self._is_finishing = True
        lines = super()._finish(step)
        self._is_finishing = False
        return lines

    def _users_statement(self, replacements: Sequence[tuple[Span, str]]) -> list[Line]:
        lines = super()._users_statement(replacements)
        if self._is_finishing:
            return lines
        assert self._form.lowered is not None
        may_give_up = any(isinstance(step, Require) for step in self._form.lowered.body)
        uses = self._uses.of_original(doubts_shapes=may_give_up)
        is_conditional = self._form.lowered.conditions or self._marker_test or may_give_up
        if not (is_conditional or self._has_ranks) and not any(each.is_held for each in uses):
            return lines  # it runs only while the GPU is closed
        can_release = not any(map(may_jump, self._site.statements))
        before, after = around(self._printer, uses, can_release=can_release)
        return [*before, *lines, *after]


class _DeviceCalls(KernelCalls):
    launches: Mapping[Step, KernelCall]

    def _step(self, step: Step) -> None:
        if not isinstance(step, Bracket):
            super()._step(step)
            return
        before, after = around(self.printer, step.uses, can_release=step.can_release)
        self.lines += after if step.is_closing else before

    def parallel_loop(self, loop: ParallelLoop) -> None:
        with self._unless_launched(loop):
            super().parallel_loop(loop)

    def matrix_product(self, step: MatrixProduct) -> None:
        with self._unless_launched(step):
            super().matrix_product(step)

    @contextmanager
    def _unless_launched(self, step: Step) -> Iterator[None]:
        call, done = self.launches[step], self.printer.text(DONE)
        self.names.constants += (each.text for each in self._interface(call))
        actuals = ", ".join(map(self._actual, call.arguments))
        self.line(f"{done} = .false.")
        self.lines.append(Line(f"if ({HAS_DEVICE}) call {call.name}({actuals})", self.origin))
        with self.construct(f"if (.not. {done}) then", "end if"):
            yield
