import pytest

from faultlens import FaultlensError
from faultlens.project.discovery import discover
from faultlens.project.root import find_project


@pytest.mark.parametrize(
    ("source", "others"),
    [
        (["shop/__init__.py", "shop/price.py"], ["tests/test_price.py", "tests/builders.py", "conftest.py"]),
        (["src/shop/price.py"], ["test/unit/test_price.py", "test/builders.py", "build/lib/shop/price.py"]),
        (["shop.py"], ["test_shop.py", "shop_test.py", ".venv/lib/six.py", "env/pyvenv.cfg", "env/lib/six.py"]),
        (["acme/shop/price.py", "acme/testing/fakes.py"], ["acme/shop/tests/test_a.py", "acme/shop/tests/util.py"]),
    ],
    ids=["flat", "src", "single module", "namespace with tests inside"],
)
def test_source_is_told_from_tests_and_dependencies(make_project, source, others):
    project = find_project(make_project(dict.fromkeys([*source, *others, "setup.cfg"], "")))
    assert project.source_files(discover(project).files) == sorted(source)


def test_settings_overrule_the_guess(make_project):
    settings = '[tool.faultlens]\nsource = ["app", "app/test_bench.py"]\ntests = ["app/checks"]\n'
    files = dict.fromkeys(["app/a.py", "app/test_bench.py", "app/test_a.py", "app/checks/b.py", "tool.py"], "")
    project = find_project(make_project(files | {"pyproject.toml": settings}))
    assert project.source_files(discover(project).files) == ["app/a.py", "app/test_bench.py"]


def test_the_nearest_marker_is_the_root(make_project):
    root = make_project({"pyproject.toml": "", "a/tox.ini": "", "a/b/__init__.py": "", "a/b/setup.py": ""})
    assert find_project(root / "a/b/setup.py").root == root / "a"


def test_without_a_marker_the_working_folder_is_the_root(make_project, monkeypatch):
    root = make_project({"shop/price.py": "", "tests/test_price.py": ""})
    monkeypatch.chdir(root)
    assert find_project("tests").root == root
    monkeypatch.chdir(root.parent)
    assert find_project(root.name).root == root


def test_a_wrong_path_is_an_error(tmp_path):
    with pytest.raises(FaultlensError, match="absent does not exist"):
        find_project(tmp_path / "absent")
