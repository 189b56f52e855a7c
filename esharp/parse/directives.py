"""Reads OpenMP directives as statements, for a file in which gfortran obeys them.

Each becomes one statement whose text starts with `!$omp`, however many lines it had. So it takes
its place in the tree, keeps the statements on its two sides apart, and goes into a summary.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from esharp.ir.source import SourceStatement
from esharp.parse.files import Line
from esharp.parse.tokens import Tokens, tokenise

SENTINEL = "!$omp "
_FREE = re.compile(r"[ \t]*!\$omp(?=[ \t&])[ \t]*(&?)([^!]*)", re.I)
_FIXED = re.compile(r"[!c*]\$omp(.)([^!]*)", re.I)
# Blanks may be left out between these, so that `endparalleldo` is three of them.
_NAME_WORD = re.compile(
    """end|parallel|do|simd|sections?|single|workshare|master|masked|critical|atomic|ordered|scope
    |target|data|enter|exit|update|teams|distribute|loop|task(?:loop|group|wait|yield)?|tile|unroll
    |barrier|flush|cancel(?:lation)?|point|scan|depobj|error|nothing|assume|dispatch|interop
    |allocat(?:ors|e)|begin|metadirective""",
    re.X,
)
_DECLARES = ("declare", "requires", "assumes", "groupprivate", "allocate", "nothing", "error")
# -fopenmp-simd obeys those that have one of these words, and no others.
_OF_SIMD = re.compile(r"simd|loop|scan|reduction|assume|tile|unroll")


def with_free_directives(lines: Sequence[Line], columns: int | None) -> list[Line]:
    """Joins each directive of fixed form on its first line, as free form has it."""
    texts, first = [text for text, _ in lines], None
    for number, text in enumerate(texts):
        if (found := _FIXED.match(text[:columns])) is None:
            # What is left is a comment in fixed form, though free form would obey it.
            texts[number] = re.sub(r"^([cC*]|[ \t]*!)\$", r"\1 $", text)
        elif found[1] in " \t0" or first is None:
            texts[number], first = SENTINEL + found[2].strip(), number
        else:
            gap = " " if found[2][:1].isspace() else ""
            texts[first] += gap + found[2].strip()
            texts[number] = "!"
    return [(text, location) for text, (_, location) in zip(texts, lines, strict=True)]


def cut_directives(lines: Sequence[Line], *, only_simd: bool) -> list[SourceStatement]:
    directives: list[SourceStatement] = []
    offset, text, start = 0, "", None
    for line, location in lines:
        if found := _FREE.match(line):
            start = start or (location, offset + line.index("!"))
            code = found[2].rstrip()
            text += ("" if found[1] else " ") + code.removesuffix("&")
            if not code.endswith("&"):
                end = offset + found.start(2) + len(code)
                directives.append(SourceStatement(*start, end, SENTINEL + text.strip()))
                text, start = "", None
        offset += len(line) + 1
    return [each for each in directives if not only_simd or _is_of_simd(each)]


def _is_of_simd(directive: SourceStatement) -> bool:
    tokens = tokenise(directive.text.removeprefix(SENTINEL))
    is_declaration = tokens.word().startswith("declare")
    name = tokens.cut(0, 2).joined if is_declaration else " ".join(name_and_clauses(tokens)[0])
    return _OF_SIMD.search(name) is not None


def has_more_than_simd(text: str) -> bool:
    starts = re.findall(r"^[ \t]*!\$omp[ \t]+([^&\s].*)", text, re.I | re.M)
    return not all(re.match(r"(?:end|declare)?\s*simd", each, re.I) for each in starts)


def directive_keyword(tokens: Tokens) -> str:
    """What `outline` knows the directive by."""
    if tokens.word() == "threadprivate":
        return "!threadprivate"
    return "!declaration" if tokens.word().startswith(_DECLARES) else "!action"


def name_and_clauses(tokens: Tokens) -> tuple[tuple[str, ...], list[tuple[str, Tokens]]]:
    """The words of an executable directive's name, and each clause with what is in its brackets."""
    words: list[str] = []
    clauses: list[tuple[str, Tokens]] = []
    for at in tokens.outer_positions():
        if tokens.at(at).kind != "name":
            continue
        word, width = tokens.word(at), tokens.at(at + 1).width
        while not clauses and (found := _NAME_WORD.match(word)) and not _is_clause(word, words):
            words.append(found[0])
            word = word[found.end() :]
        if word or width > 1:
            clauses.append((word, tokens.cut(at + 2, at + width)))
    return tuple(words), clauses


def _is_clause(word: str, before: Sequence[str]) -> bool:
    """Some clauses start as a directive's name does: `do ordered`, `simd simdlen(4)`."""
    is_first = not before or before == ["end"]
    if not is_first and word.startswith(("ordered", "simdlen", "allocate", "task_", "doacross")):
        return True
    return before[-1:] in (["atomic"], ["ordered"])
