"""`localize --incremental` as a user meets it."""

import json
import shutil

import pytest
from shop import SHOP

PASSING = SHOP | {
    "shop/price.py": "def total(count):\n    return count * 2\n\n\ndef name():\n    return 'shop'\n",
    "tests/test_name.py": "from shop.price import name\ndef test_name():\n    assert name() == 'shop'\n",
}


@pytest.fixture
def localize(cli, python):
    def run(root, *arguments, python=python, **options):
        return cli(root, "localize", "--incremental", "--python", python, *arguments, **options)

    return run


@pytest.mark.parametrize("has_git", [True, False])
def test_the_edit_since_the_last_passing_run_is_blamed_with_no_repository(make_project, localize, has_git):
    root, env = make_project(PASSING), {} if has_git else {"PATH": ""}
    assert "All tests ran, since there is no earlier run of these tests." in localize(root, env=env).stdout
    make_project({"shop/price.py": PASSING["shop/price.py"].replace("* 2", "* 3")})
    localize(root, env=env)
    make_project({"shop/price.py": "# Prices.\n" + PASSING["shop/price.py"].replace("* 2", "* 3")})
    done = localize(root, "--format", "json", env=env)
    report = json.loads(done.stdout)
    assert (done.returncode, report["reused"], report["passed"], len(report["failed"])) == (1, 1, 1, 2)
    (cause,) = report["causes"]
    assert cause["summary"] == "Undoing 1 of your 2 changes since the last passing run makes both tests pass"
    assert cause["places"] == [{"path": "shop/price.py", "line": 3, "end_line": 3}]


def test_blaming_a_broken_import_runs_none_of_that_files_tests(make_project, localize):
    test = "import os, time\nimport limits\ndef test():\n    time.sleep(0 if os.path.exists('quick') else 100)\n"
    root = make_project({"pytest.ini": "", "quick": "", "limits.py": "MOST = 1\n", "test_a.py": test})
    localize(root)
    (root / "quick").unlink()
    make_project({"limits.py": "MOST = 1 / 0\n"})
    (cause,) = json.loads(localize(root, "--format", "json").stdout)["causes"]
    assert cause["summary"].endswith("lets the tests be collected")


def test_with_no_edit_no_test_runs(make_project, localize):
    root = make_project(PASSING)
    localize(root)
    done = localize(root)
    assert done.returncode == 0
    assert done.stdout.startswith("3 tests pass; there is nothing to localize") and "3 reused" in done.stdout


@pytest.mark.parametrize("code", ["def up(x): return x", "def up(x): raise ValueError"])
def test_a_package_that_changed_is_a_suspect_if_the_failure_uses_it(make_project, localize, python, tmp_path, code):
    shutil.copytree(python.parents[1], tmp_path / "env", symlinks=True)
    (packages,) = tmp_path.glob("env/[lL]ib/**/site-packages")

    def install(name, module, version, text):
        for old in [*packages.glob(f"{name}-*"), *packages.glob("__pycache__")]:
            shutil.rmtree(old)
        (packages / f"{name}-{version}.dist-info").mkdir()
        (packages / f"{name}-{version}.dist-info/RECORD").write_text(f"{module}.py,,\n")
        (packages / f"{module}.py").write_text(text)

    price = "from rounding import up\ndef total(count):\n    cents = up(count * 1.9)\n    return cents\n"
    root = make_project(SHOP | {"shop/price.py": price})
    install("py_rounding", "rounding", "1.0", "from math import ceil as up")
    install("other", "other", "1.0", "")
    assert localize(root, python=tmp_path / "env").returncode == 0
    install("py_rounding", "rounding", "2.0", code)
    install("other", "other", "2.0", "")
    said = localize(root, python=tmp_path / "env").stdout
    assert said.count("Suspect package") == 1
    assert (
        "py_rounding went from 1.0 to 2.0 since the last passing run, and 2 failing tests use it at shop/price.py:3"
        in said
    )


def test_a_test_that_needs_an_earlier_one_is_no_false_alarm(make_project, localize):
    tests = "seen = []\ndef test_a():\n    seen.append(1)\ndef test_b():\n    assert seen\n"
    root = make_project({"pytest.ini": "", "test_a.py": tests})
    localize(root)
    make_project({"test_a.py": tests.replace("assert seen", "assert len(seen)")})
    done = localize(root)
    assert done.returncode == 0
    assert "All tests ran, since test_a.py::test_b fails without the tests that were left out" in done.stdout


def test_it_needs_tests_to_run(make_project, cli):
    done = cli(
        make_project(PASSING | {"bug.md": "total"}), "localize", "--incremental", "--no-tests", "--issue", "bug.md"
    )
    assert (done.returncode, "--incremental would do nothing" in done.stderr) == (2, True)
