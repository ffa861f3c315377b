"""Edits and revisions are analysed without being written."""

import subprocess

import pytest

from faultlens.engine.code_graph import build_code_graph
from faultlens.engine.index.resolution import load_index
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot

FILES = {
    "setup.cfg": "",
    "shop/__init__.py": "",
    "shop/cart.py": "from shop import tax\n\ndef total():\n    return tax.rate()\n",
    "shop/tax.py": "def rate(): ...\n",
    "native/sum.c": "int add(void) { return 1; }\nint main(void) { return add(); }\n",
}
CALLS = {("shop.cart.total", "shop.tax.rate"), ("native.sum.c.main", "native.sum.c.add")}


@pytest.fixture
def disk(make_project):
    return Snapshot(find_project(make_project(FILES)))


def calls(snapshot):
    graph = build_code_graph(snapshot, snapshot.files(), snapshot.discovery.foreign)
    assert not graph.warnings
    return {(edge.caller, edge.callee) for edge in graph.edges}


def test_edited_and_new_files_of_any_language_make_the_graph(disk):
    assert calls(disk) == CALLS
    edited = disk.with_edits(
        {
            "shop/cart.py": b"from shop import vat\n\ndef total():\n    return vat.rate()\n",
            "shop/vat.py": b"def rate(): ...\n",
            "native/sum.c": b"int one(void) { return 1; }\nint main(void) { return one(); }\n",
        }
    )
    assert calls(edited) == {("shop.cart.total", "shop.vat.rate"), ("native.sum.c.main", "native.sum.c.one")}
    assert not (disk.root / "shop/vat.py").exists()
    assert calls(disk) == CALLS


def test_a_deleted_module_is_missing_though_it_is_on_disk(disk):
    index = load_index(disk.with_edits({"shop/tax.py": None}), paths=disk.files())
    assert (list(index.modules), index.warnings) == (["shop/__init__.py", "shop/cart.py"], ())
    assert index.attribute(index.modules["shop/__init__.py"], "tax") == ()


def test_a_new_project_file_changes_the_names_of_modules(disk):
    edited = disk.with_edits({"tools/pyproject.toml": b"", "tools/report.py": b""})
    assert load_index(edited).modules["tools/report.py"].name == "report"


def test_a_revision_is_analysed_from_the_cache_as_far_as_it_goes(disk, make_project):
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm first"):
        subprocess.run(["git", *command.split()], cwd=disk.root, check=True)
    make_project({"shop/cart.py": "def total(): ...\n"})
    assert calls(disk) == {("native.sum.c.main", "native.sum.c.add")}
    assert load_index(disk.at_revision("HEAD")).analysed.built == ("shop/cart.py",)
    assert calls(disk.at_revision("HEAD")) == CALLS
