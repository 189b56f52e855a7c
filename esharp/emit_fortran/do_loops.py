"""What is special in the text of a DO loop that is a site: the user's loop stays where it is.

    block
      ...                           ! the tests, and the kernels if those pass
    end block
    if (.not. es_goes_84) then
      do 10 i = 1, n
    10  a(i) = b(i)
    end if

So no label or construct name is written twice, FORMAT and DATA stay in their scope, messages name
the user's lines, and the sites inside the loop can be replaced too.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from esharp.analysis.visibility import procedure_scope
from esharp.emit_fortran.lines import Line, indented
from esharp.emit_fortran.names import Names
from esharp.ir.entities import Attribute, Symbol
from esharp.ir.expressions import Call, Expr
from esharp.ir.sites import Site
from esharp.ir.source import SourceStatement
from esharp.ir.statement_walk import expressions_of, inner_bodies
from esharp.ir.statements import CallStatement, Construct, Forall, If, Statement, Where
from esharp.ir.walk import descendants

THE_LOOP = Line("! Your loop, as it was written.")  # its place among a replacement's lines


def around_the_loop(lines: Sequence[Line]) -> tuple[list[Line], list[Line]]:
    place = lines.index(THE_LOOP)
    return list(lines[:place]), list(lines[place + 1 :])


def words_in(texts: Iterable[str]) -> dict[str, None]:
    return dict.fromkeys(re.findall(r"[a-z][\w$]*", " ".join(texts).lower()))


def first_mentions(site: Site, block: Sequence[Line], names: Names) -> list[Line]:
    """An undeclared name would belong to our BLOCK, if nothing had mentioned it before."""
    ours = words_in(each.text for each in block if not each.text.lstrip().startswith("!"))
    shared = [word for word in words_in(each.text for each in site.sources) if word in ours]
    typed = procedure_scope(site.scope).typed_intrinsic_calls
    values = [word for word in shared if _is_undeclared(site.scope.lookup(word))]
    lines = []
    for source, statement, expr in _expressions([site.statement]):
        calls = (each.procedure for each in descendants(expr) if isinstance(each, Call))
        if source.start in typed or any(x.name in ours and not x.has_interface for x in calls):
            if isinstance(statement, CallStatement):
                lines.append(source.text)
            elif expr.span:
                values.append(source.text[slice(*expr.span)])
    if pairs := [f"{names.fresh('seen')} => {each}" for each in dict.fromkeys(values)]:
        lines.append(f"associate ({', '.join(pairs)}); end associate")
    return [Line("if (.false.) then"), *indented(lines), Line("end if")] if lines else []


def _is_undeclared(entity: object) -> bool:
    if not isinstance(entity, Symbol) or entity.has(Attribute.DUMMY | Attribute.PARAMETER):
        return False
    # Where there is an ENTRY, gfortran takes the name of a result for that of its function.
    return entity.has(Attribute.IMPLICIT) and not entity.rank and not entity.has(Attribute.ALIAS)


def _expressions(body: Iterable[Statement]) -> Iterator[tuple[SourceStatement, Statement, Expr]]:
    """But for those of inner scopes, whose names mean nothing ahead of the loop."""
    for statement in body:
        if isinstance(statement, If | Where):
            branches = statement.branches
            yield from ((x.source, statement, x.condition) for x in branches if x.condition)
        else:
            yield from ((statement.source, statement, each) for each in expressions_of(statement))
        if not isinstance(statement, Construct | Forall):
            for inner in inner_bodies(statement):
                yield from _expressions(inner)
