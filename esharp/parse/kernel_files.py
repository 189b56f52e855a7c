"""Reads what we must know of a CUDA or OpenCL file that the user gives with `--kernel NAME=FILE`.

That is the head of the kernel, and the line that may stand before it:

    #pragma esharp threads(nx, size(u, 2)) block(32, 8)
    __global__ void smooth(int nx, const double *u, long long u_1, long long u_2, double *v) {

The rest is for the device's compiler.
"""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from esharp.errors import KernelError
from esharp.ir.source import Location
from esharp.kernel_heads import KernelHead, Parameter
from esharp.options import Device, KernelFile

_SUFFIXES: dict[str, Device] = {".cu": "cuda", ".cl": "opencl"}
_MOST_BYTES = 1 << 22
_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_KEYWORDS: dict[Device, str] = {"cuda": "__global__", "opencl": "(?:__)?kernel"}
_PRAGMA = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+esharp\b(.*)", re.MULTILINE)
_CLAUSES = re.compile(r"\s*(?:threads(\(.*?\)))?\s*(?:block(\(.*\)))?\s*")
_ALIAS = re.compile(
    r"\btypedef\s+(?P<type>[\w\s]+?)\s+(?P<name>\w+)\s*;"
    r"|^[ \t]*#[ \t]*define[ \t]+(?P<macro>\w+)[ \t]+(?P<text>[\w \t]+?)\s*$"
    r"|\busing\s+(?P<alias>\w+)\s*=\s*(?P<target>[\w\s]+?)\s*;",
    re.MULTILINE,
)
_QUALIFIERS = re.compile(r"\b(?:__)?(?:const|volatile|restrict|global|private|struct)(?:__)?\b")


def read_kernel_files(requests: Iterable[str]) -> tuple[KernelFile, ...]:
    """Each is NAME=FILE."""
    files: dict[tuple[str, Device], KernelFile] = {}
    for request in requests:
        name, _, path = request.partition("=")
        device = _SUFFIXES.get(os.path.splitext(path)[1].lower())
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or device is None:
            raise KernelError(f"--kernel takes NAME=FILE.cu or NAME=FILE.cl, and not {request!r}")
        if not os.path.isfile(path) or os.path.getsize(path) > _MOST_BYTES:
            raise KernelError(f"--kernel {name}: {path} is not a file of at most 4 MB")
        text = Path(path).read_text("utf-8-sig", errors="replace")
        file = KernelFile(name.lower(), device, path, text.encode("ascii", "replace").decode())
        if files.setdefault((file.name, device), file) != file:
            raise KernelError(f"--kernel gives {name} two {os.path.splitext(path)[1]} files")
        head_of(file)
    return tuple(files.values())


def code_of(file: KernelFile) -> str:
    """With blanks for its comments and strings, so that all else keeps its place."""
    return _NOT_CODE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), file.text)


def head_of(file: KernelFile) -> KernelHead:
    code = code_of(file)

    def at(position: int) -> Location:
        return Location(file.path, 1 + code.count("\n", 0, position))

    if include := re.search(r"^[ \t]*#[ \t]*include\b", code, re.MULTILINE):
        raise KernelError("a kernel's file cannot include another", at(include.start()))
    if unsized := re.search(r"\bextern\s+__shared__\b|\b__shared__\s+extern\b", code):
        raise KernelError("shared memory needs a fixed size, and not `extern`", at(unsized.start()))
    keyword = _KEYWORDS[file.device]
    for each in _PRAGMA.finditer(code):
        if not re.compile(rf"[^{{}}]*?\b{keyword}\b").match(code, each.end()):
            raise KernelError("`#pragma esharp` must come just before a kernel", at(each.start()))
    head = re.search(
        rf"\b{keyword}\b[^;{{}}]{{0,500}}?\b((?i:{file.name}))\s*\(([^()]*)\)\s*{{", code
    )
    if head is None:
        word = keyword.replace("(?:__)?", "__")
        raise KernelError(f"the file does not define `{word} void {file.name}(...)`", at(0))
    listed = [] if head[2].strip() in ("", "void") else head[2].split(",")
    aliases = list(_aliases(code))
    parameters = tuple(_parameter(" ".join(each.split()), aliases) for each in listed)
    if (end := _end_of_block(code, head.end())) is None:
        raise KernelError(f"the body of {head[1]} has no closing brace", at(head.start(1)))
    found = KernelHead(file, head[1], at(head.start(1)), parameters, (head.end(), end))
    pragma = _PRAGMA.search(code, code.rfind("}", 0, head.start()) + 1, head.start())
    if pragma is None:
        return found
    where = at(pragma.start())
    threads, block = _clauses(pragma[1], where)
    return replace(found, pragma=where, threads=threads, block=block)


def _end_of_block(code: str, start: int) -> int | None:
    depth = 1
    for brace in re.compile(r"'(?:\\.|[^'\\\n])'|[{}]").finditer(code, start):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if depth == 0:
            return brace.end()
    return None


def _aliases(code: str) -> Iterator[tuple[str, str]]:
    for found in _ALIAS.finditer(code):
        name, meaning = (
            found["name"] or found["macro"] or found["alias"],
            found["type"] or found["text"] or found["target"],
        )
        yield name, " ".join(meaning.split())


def _parameter(text: str, aliases: list[tuple[str, str]]) -> Parameter:
    declared = re.sub(r"(\w+) ?\[ ?\]$", r"*\1", text)
    of, star, _ = declared.partition("*")
    words = _QUALIFIERS.sub("", of).split()
    types = [" ".join(words if star or len(words) == 1 else words[:-1])]
    for each in types:  # grows as we go
        types += {meaning for name, meaning in aliases if name == each} - set(types)
    is_constant = bool(re.search(r"\bconst\b", of))
    return Parameter(
        text, declared, frozenset(types if declared.count("*") < 2 else ()), bool(star), is_constant
    )


def _clauses(text: str, where: Location) -> list[tuple[ast.expr, ...]]:
    failure = KernelError("expected `#pragma esharp threads(X[, Y]) block(X[, Y])`", where)
    clauses = _CLAUSES.fullmatch(text.lower()) if len(text) < 500 else None
    if clauses is None:
        raise failure
    # In capitals, no name is a keyword of Python's.
    try:
        trees = [ast.parse((each or "()").upper(), mode="eval").body for each in clauses.groups()]
    except (SyntaxError, ValueError):
        raise failure from None
    lists = [tuple(each.elts) if isinstance(each, ast.Tuple) else (each,) for each in trees]
    if any(len(each) > 2 for each in lists):
        raise failure
    return lists
