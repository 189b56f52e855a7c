"""An elemental procedure that Python can call."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pycuda.driver as cuda
from pycuda.gpuarray import GPUArray

from esharp.errors import EsharpError
from esharp.ir.dtypes import dtype_of
from esharp.python.arguments import Conversions, HostArray, by_name, conversions
from esharp.python.cuda.arguments import Dummy
from esharp.python.cuda.device import Images
from esharp.python.cuda.launch import Launch
from esharp.python.cuda.variables import Value, Variable
from esharp.python.cuda.views import View


@dataclass
class _Call:
    arguments: dict[str, GPUArray | HostArray]  # those that are present, and `out` if it is given
    variables: dict[str, Value]
    stream: Any


class Procedure:
    """A function gives a new GPUArray, or fills `out=`. A subroutine changes its arguments.

    Keywords name dummy arguments and module variables, in any case. `stream=` takes a Stream.
    """

    def __init__(self, described: dict[str, Any], images: Images) -> None:
        self.name: str = described["name"]
        self.module: str | None = described["module"]
        #: Why it has no kernel; None if it has one.
        self.reason: str | None = _reason(described)
        self._images = images
        self._kernels: list[dict[str, Any]] = described.get("kernels", [])
        self._dummies = {each["name"]: _dummy(each) for each in described.get("arguments", ())}
        self._result = _dummy(described["result"]) if described.get("result") else None
        listed = described.get("variables", {})
        self._variables = {name: Variable(name, each) for name, each in listed.items()}
        self._out, self._stream = self._free_keyword("out"), self._free_keyword("stream")

    @property
    def dtypes(self) -> dict[str, np.dtype[Any]]:
        """Of the dummy arguments in order, and then of the module variables."""
        self._check_has_kernel()
        dummies = {name: each.dtype for name, each in self._dummies.items()}
        return dummies | {name: each.dtype for name, each in self._variables.items()}

    @property
    def result_dtype(self) -> np.dtype[Any] | None:
        self._check_has_kernel()
        return self._result.dtype if self._result else None

    @property
    def variables(self) -> dict[str, HostArray | None]:
        """The module variables that it reads, each with its initial value if it has one."""
        return {name: each.default for name, each in self._variables.items()}

    def __repr__(self) -> str:
        if self.reason:
            return f"<elemental {self.name}, with no kernel: {self.reason}>"
        kind = "function" if self._result else "subroutine"
        return f"<elemental {kind} {self.name}({', '.join(self._dummies)})>"

    def __call__(self, /, *values: Any, **keywords: Any) -> GPUArray | None:
        return self._run(self._bind(values, keywords))

    def _free_keyword(self, wish: str) -> str:
        while wish in self._dummies or wish in self._variables:
            wish += "_"
        return wish

    def _check_has_kernel(self) -> None:
        if self.reason:
            raise EsharpError(f"{self.name} cannot run on a GPU: {self.reason}")

    def _named(self, values: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
        others = [*self._variables, *([self._out] if self._result else []), self._stream]
        return by_name(self.name, self._dummies, others, values, keywords)

    def _bind(self, values: Sequence[Any], keywords: Mapping[str, Any]) -> _Call:
        self._check_has_kernel()
        given = self._named(values, keywords)
        call = _Call({}, {}, given.get(self._stream))
        if not isinstance(call.stream, cuda.Stream | None):
            raise TypeError(f"{self._stream} must be a pycuda.driver.Stream")
        for name, dummy in self._dummies.items():
            if name in given:
                call.arguments[name] = dummy.checked(given[name])
            elif not dummy.is_optional:
                raise TypeError(f"{self.name} needs the argument {name}")
        if self._result and self._out in given:
            out = Dummy(self._out, self._result.dtype, is_output=True, is_optional=True)
            call.arguments[self._out] = out.checked(given[self._out])
        for name, variable in self._variables.items():
            if (value := given.get(name, variable.default)) is not None:
                call.variables[name] = variable.checked(value)
        return call

    def _fit(self, values: Sequence[Any], keywords: Mapping[str, Any]) -> tuple[Conversions, _Call]:
        call, given = self._bind(values, keywords), self._named(values, keywords)
        on_host = (n for n, each in call.arguments.items() if isinstance(each, np.ndarray))
        return conversions((given[n], call.arguments[n].dtype) for n in on_host), call

    def _run(self, call: _Call) -> GPUArray | None:
        def variable(name: str) -> Value:
            if name not in call.variables:
                raise TypeError(
                    f"{self.name} reads the module variable {name}, which has no known initial "
                    f"value. Give it by keyword: {name}=..."
                )
            return call.variables[name]

        kernel, device = self._kernel_for(call), self._images.in_current_context()
        arrays = {name: each for name, each in call.arguments.items() if isinstance(each, GPUArray)}
        outputs = [n for n in arrays if n not in self._dummies or self._dummies[n].is_output]
        shape = _common_shape(arrays, outputs)
        if math.prod(shape):
            self._check_overlap(call, arrays, outputs)
        arguments, result = {name: arrays[name] for name in outputs} | call.arguments, None
        if self._result:
            result = arguments.pop(self._out, None)
            if result is None:
                result = _array_like(list(arrays.values()), shape, self._result.dtype)
            arguments = {self._result.name: result} | arguments
        if math.prod(shape):
            Launch(device, arguments, variable).run(kernel, shape, call.stream)
        return result

    def _kernel_for(self, call: _Call) -> dict[str, Any]:
        absent = [name for name in self._dummies if name not in call.arguments]
        kernel = next((each for each in self._kernels if each["absent"] == absent), None)
        many = "of its many optional arguments, only the last ones may be left out"
        if kernel is None or _reason(kernel):
            why = _reason(kernel) if kernel else many
            raise EsharpError(f"{self.name} cannot run on a GPU without {', '.join(absent)}: {why}")
        return kernel

    def _check_overlap(self, call: _Call, arrays: dict[str, GPUArray], outputs: list[str]) -> None:
        tables = {name: each.array for name, each in call.variables.items()}
        views = {
            name: View.of(each)
            for name, each in (arrays | tables).items()
            if isinstance(each, GPUArray) and each.size
        }
        for output in outputs:
            if views[output].may_repeat_elements():
                raise ValueError(f"{output} is changed, so its elements must not overlap")
            for name, view in views.items():
                # A function has read all of an element before its result is stored.
                is_in_place = self._result and name in arrays and view == views[output]
                if name != output and not is_in_place and view.meets(views[output]):
                    raise ValueError(f"{output} is changed, so it must not overlap {name}")


def _reason(described: dict[str, Any]) -> str | None:
    reason = described.get("reason")
    return f"{reason['message']} [{reason['code']}]" if reason else None


def _dummy(described: dict[str, Any]) -> Dummy:
    dtype = dtype_of(described["dtype"])
    return Dummy(described["name"], dtype, described["is_output"], described["is_optional"])


def _common_shape(arrays: Mapping[str, GPUArray], outputs: list[str]) -> tuple[int, ...]:
    shapes = {name: each.shape for name, each in arrays.items() if each.shape or name in outputs}
    if len(set(shapes.values())) > 1:
        listed = ", ".join(f"{name} has {shape}" for name, shape in shapes.items())
        raise ValueError(f"the arrays must have one shape, but {listed}")
    return next(iter(shapes.values()), ())


def _array_like(arrays: list[GPUArray], shape: tuple[int, ...], dtype: np.dtype[Any]) -> GPUArray:
    """With the allocator of the first array, and its order of axes in memory."""
    model = next((each for each in arrays if each.shape), None)
    if model is None:
        return GPUArray(shape, dtype)
    strides, stride = [0] * len(shape), dtype.itemsize
    for axis in sorted(range(len(shape)), key=lambda axis: (abs(model.strides[axis]), -axis)):
        strides[axis], stride = stride, stride * max(shape[axis], 1)
    return GPUArray(shape, dtype, model.allocator, strides=strides)
