"""Analyses work on the tree. Only the parser and the emitters may look at the user's text."""

import ast

import pytest
from support import ROOT

from esharp.ir.entities import Symbol
from esharp.ir.statement_walk import (
    all_statements,
    expressions_of,
    inner_bodies,
    other_operands,
    procedure_scopes,
    variables_in,
)
from esharp.ir.statements import Entry, Inert
from esharp.parse import analyse, read_sources
from esharp.parse.mentions import mentions_in
from esharp.parse.tokens import tokenise

FOLDERS = ["analysis", "elemental", "partition", "preconditions", "residency"]


def offences(source):
    """The lines that import regular expressions or the parser, or that take something's text."""
    for node in ast.walk(ast.parse(source)):
        modules = [getattr(node, "module", None) or ""] if isinstance(node, ast.ImportFrom) else []
        modules += [each.name for each in node.names] if isinstance(node, ast.Import) else []
        imports = any(each == "re" or each.startswith("esharp.parse") for each in modules)
        if imports or (isinstance(node, ast.Attribute) and node.attr == "text"):
            yield node.lineno


@pytest.mark.parametrize("folder", FOLDERS)
def test_no_analysis_reads_text(folder):
    paths = sorted((ROOT / "esharp" / folder).rglob("*.py"))
    assert paths
    assert not [f"{path}:{line}" for path in paths for line in offences(path.read_text())]


@pytest.mark.parametrize("name", ["sites", "statement_walk", "queries", "walk", "rewrites"])
def test_nor_does_what_they_ask_of_the_ir(name):
    assert not list(offences((ROOT / "esharp" / "ir" / f"{name}.py").read_text()))


def test_each_offence_is_noticed():
    source = "import os, re\nfrom re import sub\nfrom esharp.parse import x\ns.source.text\ns.body"
    assert sorted(offences(source)) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "path", ["gpu/host_code.f90", "gpu/hidden_accesses.f90", "gpu/operands.f90", "mpi/unseen.f90"]
)
def test_the_tree_holds_every_variable_that_a_statement_names(path):
    for scope in procedure_scopes(analyse(read_sources([str(ROOT / "tests" / path)]))):
        for statement in (each for each in all_statements(scope.body) if not inner_bodies(each)):
            held = variables_in(*expressions_of(statement), *other_operands(statement))
            _, *named = mentions_in(tokenise(statement.source.text), scope)
            variables = [x for x in named if isinstance(x.entity, Symbol) and not x.is_assigned]
            missing = {each.name for each in variables} - {each.name for each in held}
            assert not missing or isinstance(statement, Inert | Entry), statement.source.text
