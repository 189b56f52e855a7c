"""What a kernel has of its own in OpenCL C: buffers, work-items, and its needs of a device."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from esharp.emit_c.text import Writer
from esharp.emit_device.dialect import OPENCL
from esharp.emit_device.kernels import PrintedKernel
from esharp.residency.offers import LoopOffer, Offer

_REAL = r"(?<![\w.])(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?"
_DOUBLES = re.compile(rf"double2?\b|\bDBL_|{_REAL}(?![\w.])")
_FLOATS = re.compile(rf"float2?\b|\bFLT_|{_REAL}f")


def needs_of(offer: Offer, lines: Sequence[str]) -> tuple[str, ...]:
    """The features of esharp_features.h. Any real that a kernel computes with shows in its text."""
    text, kernel = "\n".join(lines), offer.kernel if isinstance(offer, LoopOffer) else None
    features = {
        "ES_DOUBLES": _DOUBLES.search(text),
        "ES_EXACT_FLOATS": kernel and kernel.is_strict and _FLOATS.search(text),
        "ES_ADDRESSES": "es_device_address(" in text,
    }
    return tuple(name for name, is_needed in features.items() if is_needed)


class OpenClKernel(PrintedKernel):
    dialect = OPENCL

    def _function(self, symbol: str, body: Sequence[str], *, is_wide: bool) -> list[str]:
        parameters, start = ["ES_CONTEXT"], Writer(1)
        for c_type, text, _ in self.fields:
            if (whole := self.pointers.get(text)) is None:
                parameters.append(f"const {'uint8_t ' if c_type == 'bool ' else c_type}{text}")
                continue
            parameters.append(f"ES_{'OWN_' * self._is_restricted(whole, is_wide)}BUFFER({text})")
            constant = "" if self._is_stored(whole) else "const "
            start.line(f"ES_POINTER({constant}{c_type.removesuffix(' *')}, {text});")
        if is_wide or self.totals.folds:
            start.line("__local uint64_t es_exchange[ES_BLOCK];")
        return [*self._head(f"__kernel void {symbol}", parameters), *start.lines, *body, "}", ""]

    def _each_element(
        self, out: Writer, counters: Sequence[str], is_wide: bool, body: Callable[[], None]
    ) -> None:
        """With no loop over elements, a CPU's compiler makes vectors of neighbouring work-items."""
        has_scratch = any(each.scratch_bytes.terms for each in self.kernel.forms)
        if is_wide or self.totals.folds or has_scratch:
            super()._each_element(out, counters, is_wide, body)
            return
        first, *others = counters
        out.line(f"const int64_t {first} = es.along.first + get_global_id(0) + 1;")
        test = f"es_is_in_row({first})"
        if others:
            out.line("const int64_t es_row = es.across.first + get_global_id(1);")
            test += " && es_row < es.across.end"
        with out.block(f"if ({test})"):
            self._split_row(out, others)
            body()
