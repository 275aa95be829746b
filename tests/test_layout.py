"""The shape of the code, where the import linter cannot see it."""

import ast
import graphlib
import re

import pytest

from tools.support import ROOT

PACKAGE = ROOT / "layers/collector/collector"


@pytest.fixture(scope="module")
def modules():
    return {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): ast.parse(path.read_text())
        for path in PACKAGE.rglob("*.py")
    }


def imported_by(tree):
    """In functions and under TYPE_CHECKING too."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        elif not isinstance(node, ast.expr):
            yield from imported_by(node)


def test_no_modules_import_each_other(modules):
    graph = {name: set(imported_by(tree)) & set(modules) for name, tree in modules.items()}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(modules)


def test_each_class_says_what_it_is(modules):
    classes = [node for tree in modules.values() for node in tree.body if isinstance(node, ast.ClassDef)]
    assert [node.name for node in classes if not ast.get_docstring(node)] == []


def test_the_architecture_page_names_real_files():
    paths = re.findall(r"`(\w+/[\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text())
    assert paths
    assert [path for path in paths if not (PACKAGE / path).is_file()] == []
