"""Lowers the call of a subroutine: an elemental one on arrays is a loop with several outputs."""

from __future__ import annotations

from dataclasses import replace

from esharp.analysis.dependence import DependenceTest
from esharp.analysis.overlap import may_meet
from esharp.elemental import calls
from esharp.elemental.arrays import Array, Positions, common_extents
from esharp.elemental.builder import Builder
from esharp.elemental.host_values import substituted
from esharp.elemental.kept_calls import clear_work_variables, with_known_inputs
from esharp.elemental.references import section
from esharp.ir import make
from esharp.ir.expressions import Call, Designator
from esharp.ir.loops import Invoke, Store
from esharp.ir.walk import children, outputs_of, with_children
from esharp.reasons import Reason, Refusal


def call_subroutine(b: Builder, call: Call) -> None:
    if call.rank and call.procedure.is_elemental:
        _call_elementwise(b, calls.elemental_reference(b, call))
    elif b.in_kernel:
        calls.inline(b, call)
    else:
        if b.is_loop_site:
            clear_work_variables(b, call)
            call = with_known_inputs(call, b.graph)
        lowered = substituted(b, call)
        assert isinstance(lowered, Call)
        b.emit(Invoke(lowered))


def _call_elementwise(b: Builder, call: Call) -> None:
    written = outputs_of(call)
    _refuse_hidden_reads(b, call, written)
    outputs = {id(each): section(b, each) for each in written}
    for each in written:
        b.note_shape(each, outputs[id(each)])
    inputs = {id(each): b.array(each) for each in children(call) if id(each) not in outputs}
    variables = {id(each): each for each in children(call) if isinstance(each, Designator)}
    extents = common_extents([*outputs.values(), *inputs.values()])
    for key, values in inputs.items():
        # gfortran passes a variable as it is, so `preconditions/` tests those for overlap.
        if key in variables:
            continue
        if values.rank and any(_crosses(b, values, each) for each in outputs.values()):
            b.note_temporary("an input may overlap an output")
            inputs[key] = b.materialised(values)
    arrays = inputs | outputs

    def one(at: Positions) -> None:
        scalar = replace(with_children(call, lambda each: arrays[id(each)].at(at)), rank=0)
        assert isinstance(scalar, Call)
        if b.in_kernel:
            calls.inline_elemental(b, scalar, calls.exposed_dummies(b, call))
        else:
            b.emit(Invoke(scalar))

    may_overlap = any(x is not y and may_meet(x, y) for x in written for y in variables.values())
    b.loop(extents, one, in_order=b.in_loop and may_overlap)


def _crosses(b: Builder, values: Array, output: Array) -> bool:
    space = b.space(output.extents, lambda at: b.emit(Store(output.place(at), values.at(at))))
    # A structure is passed by reference, so even its own element must not change under it.
    is_copied = values.type.derived is None and values.length is None
    test = DependenceTest(space, b.graph)
    if not test.of_loop(is_one_assignment=True).is_independent:
        return True
    return not is_copied and test.reads_own_stores()


def _refuse_hidden_reads(b: Builder, call: Call, written: list[Designator]) -> None:
    effects = b.graph.effects(call.procedure)
    reads: list[Designator | None] = [make.variable(each) for each in effects.outer_reads]
    for output in written:
        if any(may_meet(output, each) for each in reads + [None] * effects.follows_pointers):
            message = f"{call.procedure.name} may read {output.root.name} while it changes it"
            raise Refusal(Reason.DEPENDENCE, message)
