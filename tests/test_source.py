"""Rules that keep faultlens's own source easy to find your way in."""

import ast
from collections import defaultdict
from pathlib import Path

import grimp
import networkx as nx
import pytest

PACKAGE = Path(__file__).parents[1] / "faultlens"


@pytest.fixture(scope="module")
def modules():
    return {file.relative_to(PACKAGE).as_posix(): ast.parse(file.read_bytes()) for file in PACKAGE.rglob("*.py")}


@pytest.fixture(scope="module")
def classes(modules):
    return [(path, node) for path, tree in modules.items() for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]


def test_every_module_says_what_it_is(modules):
    assert [path for path, tree in modules.items() if not ast.get_docstring(tree)] == []


def test_every_class_says_what_it_is(classes):
    assert [f"{path}: {node.name}" for path, node in classes if not ast.get_docstring(node)] == []


def test_no_two_classes_share_a_name(classes):
    places = defaultdict(list)
    for path, node in classes:
        places[node.name.lstrip("_")].append(path)
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


@pytest.mark.parametrize("package", ["faultlens", "faultlens_probe"])
def test_no_modules_import_each_other_in_a_circle(package, monkeypatch):
    """Imports inside functions, and those only for type checkers, count too."""
    monkeypatch.syspath_prepend(next(PACKAGE.rglob("faultlens_probe")).parent)
    imports = grimp.build_graph(package, cache_dir=None)
    graph = nx.DiGraph({module: imports.find_modules_directly_imported_by(module) for module in imports.modules})
    assert graph.number_of_edges() > 0
    assert [sorted(circle) for circle in nx.strongly_connected_components(graph) if len(circle) > 1] == []
