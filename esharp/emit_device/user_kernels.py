"""Prints what stands around a kernel of the user's: a kernel of ours that runs it, and its launch.

The runtime starts all kernels in one way, with a context first and, in OpenCL, a buffer and an
offset for each array. So ours takes those, and hands on plain pointers and values.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from esharp.emit_c.text import Writer, heading, string_literal
from esharp.emit_c.types import scalar_name
from esharp.emit_device.tables import Marks
from esharp.ir import make
from esharp.ir.entities import Shape
from esharp.options import Device, KernelFile
from esharp.parse.kernel_files import code_of
from esharp.residency.user_kernels import Count, Slot, UserKernel, is_stored

_ONLY_FOR_KERNELS = re.compile(r"\b__global__\b|\b__launch_bounds__\s*\((?:[^()]|\([^()]*\))*\)")

_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", re.MULTILINE)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.MULTILINE)
_DEFINITION = re.compile(r"\b([A-Za-z_]\w*)\s*(?:\([^()]*\)\s*{|(?:\[[^][]*\]\s*)*[=;])")


def users_text(kernels: Sequence[UserKernel], device: Device) -> list[str]:
    """It goes last in its file, and no name in one of the user's files reaches another."""
    by_path: dict[str, list[UserKernel]] = {}
    for each in (kernel for kernel in kernels if device in kernel.heads):
        by_path.setdefault(each.heads[device].file.path, []).append(each)
    lines: list[str] = []
    taken: set[str] = set()
    for number, of_file in enumerate(by_path.values(), 1):
        file = of_file[0].heads[device].file
        name = string_literal(os.fsencode(file.path).decode("latin-1"))
        text = [f"#line 1 {name}", *(_for_cuda if device == "cuda" else _for_opencl)(file, of_file)]
        code = code_of(file)
        text += (f"#undef {each}" for each in dict.fromkeys(_MACRO.findall(code)))
        if device == "cuda":
            lines += [f"namespace user_{number} {{", *text, "}", ""]
            continue
        # C has no namespaces, and our own structures have the names of the Fortran types too.
        names = _names_at_top(code)
        renamed = sorted({*re.findall(r"\bstruct\s+(\w+)\s*{", code), *(names & taken)})
        taken |= names
        lines.append(f"#if ES_HAS({' | '.join(needs_of_user(file)) or 0})")
        lines += (f"#define {each} user_{number}_{each}" for each in renamed)
        lines += [*text, *(f"#undef {each}" for each in renamed), "#endif", ""]
    return lines


def needs_of_user(file: KernelFile) -> tuple[str, ...]:
    """On a device that has no double precision, our header makes `double` an integer."""
    return ("ES_DOUBLES",) if re.search(r"(?:\b|_)double\d*\b", code_of(file)) else ()


def _names_at_top(code: str) -> set[str]:
    """Those of its functions, constants and typedefs."""
    depth, outside = 0, []
    for each in re.split(r"([{}])", _DIRECTIVE.sub("", code)):
        depth -= each == "}"
        outside += [each] * (depth == 0)
        depth += each == "{"
    return set(_DEFINITION.findall("".join(outside)))


def _for_cuda(file: KernelFile, kernels: Sequence[UserKernel]) -> Iterator[str]:
    yield _as_functions(file)
    for each in kernels:
        # A compiler that finds fault with the call then points at the user's kernel.
        yield from (heading(each.source), f"#line {each.heads['cuda'].location.line}")
        yield _cuda_caller(each)


def _for_opencl(file: KernelFile, kernels: Sequence[UserKernel]) -> Iterator[str]:
    """Each is followed by a copy with our parameters. If ours called it, its local arrays would be
    the driver's affair, and PoCL gives all work-groups the same ones."""

    def line_at(position: int) -> str:
        return f"#line {1 + file.text.count(chr(10), 0, position)}"

    done = 0
    for each in sorted(kernels, key=lambda kernel: kernel.heads["opencl"].body):
        start, end = each.heads["opencl"].body
        yield from (file.text[done:end], heading(each.source), line_at(start))
        yield from (_opencl_opening(each) + file.text[start:end], line_at(end))
        done = end
    yield file.text[done:]


def _as_functions(file: KernelFile) -> str:
    """In CUDA, one kernel cannot call another."""
    text = file.text
    for found in reversed(list(_ONLY_FOR_KERNELS.finditer(code_of(file)))):
        new = (
            "__device__ __forceinline__"
            if found[0] == "__global__"
            else "\n" * found[0].count("\n")
        )
        text = text[: found.start()] + new + text[found.end() :]
    return text


def _element(kernel: UserKernel, device: Device, position: int) -> str:
    """The type of a parameter, or of what it points at, as the user spells it."""
    slot, given = kernel.slots[position], kernel.heads[device].parameters[position]
    own = min(given.types.intersection(slot.spellings), default="void")
    return f"const {own}" if slot.is_pointer and not is_stored(slot.argument) else own


def _cuda_caller(kernel: UserKernel) -> str:
    parameters, arguments = ["es_context"], []
    for n, slot in enumerate(kernel.slots):
        parameters.append(f"{_element(kernel, 'cuda', n)} {'*' * slot.is_pointer}es_{n + 1}")
        arguments.append(f"es_{n + 1}" if slot.spellings else f"es_structures{{es_{n + 1}}}")
    width, height = kernel.shapes["cuda"][1]
    head = f'extern "C" __global__ __launch_bounds__({width * height}) void {kernel.symbol}'
    call = f"{kernel.heads['cuda'].symbol}({', '.join(arguments)});"
    return f"{head}({', '.join(parameters)}) {{ {call} }}"


def _opencl_opening(kernel: UserKernel) -> str:
    """Our head, and a variable for each of the user's parameters."""
    parameters, variables = ["ES_CONTEXT_AS(es_given)"], []
    for n, slot in enumerate(kernel.slots):
        of, name = _element(kernel, "opencl", n), f"es_{n + 1}"
        if slot.is_pointer:
            parameters.append(f"__global char *{name}, long {name}_offset")
            value = f"(__global {of} *)({name} + {name}_offset)"
        else:
            parameters.append(f"{of} {name}")
            value = name
        variables.append(f"{kernel.heads['opencl'].parameters[n].declaration} = {value};")
    return f"__kernel void {kernel.symbol}({', '.join(parameters)}) {{ {' '.join(variables)}"


def launch_text(kernel: UserKernel, site: int, marks: Marks) -> list[str]:
    """For launches.c. The host passes a descriptor for each argument."""
    names = {each: f"argument{number}" for number, each in enumerate(kernel.arguments, 1)}

    def text(count: Count) -> Iterator[str]:
        for each in count:
            if isinstance(each, str):
                yield each
            elif each.axis is not None:
                yield f"es_extent_of({names[each.argument]}, {each.axis})"
            elif each.argument.rank:
                yield f"es_elements_of({names[each.argument]})"
            else:
                of = scalar_name(each.argument.type)
                yield f"(int64_t)*({of} *){names[each.argument]}->base_addr"

    out = Writer()
    parameters = ", ".join(f"const CFI_cdesc_t *{each}" for each in names.values())
    with out.block(f"void {kernel.launch}({parameters}, int32_t *done)"):
        out.line(f'static es_kernel es_which = {{0, "{kernel.symbol}"}};')
        out.line(f"es_which.site = ES_SITE({site});")
        with out.block("const es_dummy dummies[] =", "};"):
            for each, name in names.items():
                how = [*["ES_WRITES"] * is_stored(each), *marks(make.variable(each))]
                passing = "WITH_EXTENTS" if each.shape is Shape.ASSUMED_SHAPE else "BY_ADDRESS"
                passing = passing if Slot(each).is_pointer else "BY_VALUE"
                out.line(f"{{{name}, ES_{passing}, {' | '.join(how) or 0}}}, /* {each.name} */")
        with out.block("const es_wish wishes[] =", "};"):
            for device, (threads, (width, height)) in kernel.shapes.items():
                x, y = ("".join(text(each)) for each in threads)
                out.line(f'{{"{device}", {{{x}, {y}}}, {{{width}, {height}}}}},')
        counts = f"{len(names)}, dummies, {len(kernel.shapes)}, wishes"
        out.line(f"*done = es_offload_procedure(&es_which, {counts});")
    return [*out.lines, ""]
