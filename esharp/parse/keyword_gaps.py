"""Where a fixed-form statement with no blanks needs them to read the same in free form."""

from __future__ import annotations

import re

_NAME = r"[a-z][\w$]*"
_CONSTRUCT_NAME = re.compile(_NAME + r":(?!:)")
_ASSIGNMENT = re.compile(rf"{_NAME}(?:\(_*\)|%{_NAME})*=")
_GUARD = re.compile(r"(?:if|where|forall)\(_*\)")
_DO = re.compile(r"(do)([0-9]*)(?=[^=]*=.*,)")
_TYPE = (
    r"(?:integer|real|complex|logical|character|doubleprecision|doublecomplex|byte)"
    r"(?:\*[0-9]+|\*?\(_*\))?|(?:type|class)\(_*\)"
)
_PREFIX = re.compile(rf"recursive|non_recursive|pure|impure|elemental|module|{_TYPE}")
_PROCEDURE = re.compile(rf"(function)(?={_NAME}\(_*\)(?:$|result|bind))|(subroutine)(?={_NAME})")
_ENDS_UNIT = re.compile(r"end(?:$|function|subroutine|program|module|submodule|blockdata|proced)")

# A blank goes after each group. Of two forms that start alike, the longer comes first.
_FORMS = re.compile(
    "|".join(
        [
            rf"({_TYPE})",
            r"(implicit)",
            r"(assign)([0-9]+)(to)",
            r"(do)([0-9]*)",
            r"(end)(blockdata|block|do|if|select|where|forall|type|interface|associate"
            r"|enum|function|subroutine|program|module|submodule|procedure|critical|file)",
            r"(else)(if\(_*\))(then)",
            r"(elsewhere(?:\(_*\))?)",
            r"(case)(default|\(_*\))",
            r"(class)(default|is\(_*\))",
            r"(type)(is\(_*\))",
            r"(select)(case|type|rank)",
            r"(abstract)(interface)",
            r"(error)(stop)",
            r"(allocatable|asynchronous|backspace|blockdata|call|common|contiguous|cycle|data"
            r"|dimension|else|entry|enumerator|exit|external|final|flush|goto|import|intent\(_*\)"
            r"|interface|intrinsic|module|optional|pause|pointer|print|private|procedure(?:\(_*\))?"
            r"|program|protected|public|read|return|rewind|save|stop|submodule\(_*\)|target|type"
            r"|use|value|volatile)",
        ]
    )
)


class GapFinder:
    """Takes the statements of a file in order, because `realfunctionf(n)` depends on its place."""

    def __init__(self) -> None:
        self._may_start_procedure = True
        self._interface_depth = 0
        self._in_submodule = False

    def find(self, outline: str) -> set[int]:
        """The positions in `outline` that need a blank before them."""
        if not outline:
            return set()
        text = _hide_parenthesised(outline)
        gaps = self._header_gaps(text) or _statement_gaps(text)
        keyword = "" if _ASSIGNMENT.match(text) else text
        self._interface_depth += keyword.startswith(("interface", "abstractinterface"))
        self._interface_depth -= keyword.startswith("endinterface")
        self._in_submodule |= keyword.startswith("submodule(")
        self._may_start_procedure = (
            bool(_ENDS_UNIT.match(keyword))
            or keyword == "contains"
            or keyword.startswith(("interface", "abstractinterface", "moduleproc", "procedure"))
        )
        return {gap for gap in gaps if 0 < gap < len(text) and text[gap] not in "(,:*"}

    def _header_gaps(self, text: str) -> list[int]:
        if not self._may_start_procedure or _ASSIGNMENT.match(text):
            return []
        # Elsewhere, `modulesubroutines` is a module of that name.
        is_prefix = self._interface_depth or self._in_submodule or "(" in text
        if text.startswith("module") and not is_prefix:
            return []
        if text.startswith("moduleprocedure"):
            return [len("module"), len("moduleprocedure")]
        gaps = [0]
        while prefix := _PREFIX.match(text, gaps[-1]):
            gaps.append(prefix.end())
        procedure = _PROCEDURE.match(text, gaps[-1])
        return [*gaps, procedure.end()] if procedure else []


def _statement_gaps(text: str) -> list[int]:
    gaps = []
    at = named.end() if (named := _CONSTRUCT_NAME.match(text)) else 0
    while not _ASSIGNMENT.match(text, at) and (guard := _GUARD.match(text, at)):
        at = guard.end()
        gaps.append(at)
    form = (_DO if _ASSIGNMENT.match(text, at) else _FORMS).match(text, at)
    if form:
        gaps += [form.end(group) for group in range(1, form.re.groups + 1) if form[group]]
    return gaps


def _hide_parenthesised(outline: str) -> str:
    """Put `_` for all that stands in brackets, so that a pattern can step over it."""
    hidden = []
    depth = 0
    for character in outline:
        depth -= character in ")]"
        hidden.append("_" if depth > 0 else {"[": "(", "]": ")"}.get(character, character))
        depth += character in "(["
    return "".join(hidden)
