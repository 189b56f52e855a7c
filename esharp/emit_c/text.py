"""Lines of C, and names that are safe in them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from esharp.ir.source import SourceStatement

_RESERVED = re.compile(
    r"""auto|break|case|char|const|continue|default|do|double|else|enum|extern|float|for|goto|if
    |inline|int|long|register|restrict|return|short|signed|sizeof|static|struct|switch|typedef
    |union|unsigned|void|volatile|while|asm|typeof|typeof_unqual|bool|true|false|alignas|alignof
    |constexpr|nullptr|static_assert|thread_local|linux|unix|errno|math_errhandling|lane
    |and|and_eq|bitand|bitor|catch|class|compl|concept|const_cast|consteval|constinit|decltype
    |delete|dynamic_cast|explicit|export|friend|mutable|namespace|new|noexcept|not|not_eq|operator
    |or|or_eq|private|protected|public|reinterpret_cast|requires|static_cast|template|this|throw
    |try|typeid|typename|using|virtual|xor|xor_eq|co_await|co_return|co_yield|stdin|stdout|stderr
    |kernel|global|local|constant|generic|pipe|read_only|write_only|read_write|vec_step|cl_.*|cles_.*
    |half|quad|complex|imaginary|uchar|ushort|uint|ulong
    |(u?(char|short|int|long)|half|float|double|quad|bool)(2|3|4|8|16)
    |es_.*|esharp.*|.*_t|.*[iuf]\d+x\d+|.*mask\d+|.*_v\d""",
    re.VERBOSE,
)


# To hide latency, a loop may work on several vectors at once. A line with one of these marks is
# written once for each: with a suffix for the first mark, and the vector's number for the second.
EACH_VECTOR, VECTOR_NUMBER = "\u2020", "\u2021"


class Names:
    """Keeps the user's names wherever C, C++ and OpenCL C allow."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._counts: dict[str, int] = {}

    def fresh(self, wish: str) -> str:
        stem = name = wish.replace("$", "_")
        if f"{stem}_".startswith(("es_", "esharp")):
            stem = name = f"my_{stem}"
        while name in self._taken or _RESERVED.fullmatch(name):
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name


class Writer:
    def __init__(self, depth: int = 0) -> None:
        self.lines: list[str] = []
        self.vectors = 1
        self._depth = depth
        self._is_deferring = False

    def line(self, text: str) -> None:
        lines = _wrapped("  " * self._depth, text)
        self.lines += lines if self._is_deferring else self._for_each_vector(lines)

    def each(self, lines: Iterable[str]) -> None:
        for text in lines:
            self.line(text)

    def each_of(self, text: str) -> list[str]:
        return [text] if self._is_deferring else self._for_each_vector([text])

    @contextmanager
    def together(self) -> Iterator[None]:
        """Lines that are repeated as a whole, and not one by one."""
        outer, self.lines, self._is_deferring = (self.lines, self._is_deferring), [], True
        yield
        inner, (self.lines, self._is_deferring) = self.lines, outer
        self.lines += inner if self._is_deferring else self._for_each_vector(inner)

    def enclose(self, start: int, head: str) -> None:
        """Makes a block of the lines from `start` on."""
        inner, self.lines = self.lines[start:], self.lines[:start]
        with self.block(head):
            self.lines += (f"  {each}" for each in inner)

    def _for_each_vector(self, lines: list[str]) -> list[str]:
        if not any(EACH_VECTOR in each or VECTOR_NUMBER in each for each in lines):
            return lines
        return [
            each.replace(EACH_VECTOR, f"_v{n}" if n else "").replace(VECTOR_NUMBER, str(n))
            for n in range(self.vectors)
            for each in lines
        ]

    @contextmanager
    def block(self, head: str = "", end: str = "}") -> Iterator[None]:
        if head.startswith("else") and self.lines[-1].strip() == "}":
            self.lines[-1] += f" {head} {{"
        else:
            self.line(f"{head} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.line(end)


def _wrapped(indent: str, text: str, width: int = 100) -> list[str]:
    if len(indent) + len(text) <= width or '"' in text:
        return [indent + text]
    lines = [indent]
    for word in text.split(" "):
        if lines[-1].strip() and len(lines[-1]) + len(word) > max(width, len(indent) + 60):
            lines[-1] = lines[-1].rstrip()
            lines.append(f"{indent}    ")
        lines[-1] += f"{word} "
    lines[-1] = lines[-1].rstrip()
    return lines


def heading(source: SourceStatement) -> str:
    """A comment that quotes a statement."""
    text = f"{source.location.file_bytes}:{source.location.line}: {source.text[:300]}"
    printable = re.sub(r"[\x00-\x1f\x7f]", " ", text)
    return f"/* {re.sub(r'(?<=[*])(?=/)|(?<=/)(?=[*])', ' ', printable)} */"


def string_literal(text: str) -> str:
    return '"' + re.sub(r"[^ \w./+,=@-]", lambda m: f"\\{ord(m[0]):03o}", text, flags=re.A) + '"'
