import json
import sys

import pytest
from shop import BUG, SHOP, first_line

import faultlens

PYTHON = ("--python", sys.executable)


def test_the_terminal_report(make_project, cli):
    done = cli(make_project(SHOP), "localize", *PYTHON)
    assert (done.returncode, done.stderr) == (1, "")
    headline, failures, origin, first = done.stdout.split("\n\n")[:4]
    assert origin.startswith("test_many got 18, and expects 12\n   ← shop/price.py:5")
    assert headline.startswith("1 of 2 tests fails, with one likely cause   (Python 3.")
    assert failures == "FAILED tests/test_price.py::test_many - AssertionError: assert 18 == 12"
    assert first.split("\n")[:4] == [
        "1  shop/price.py:5  in total",
        "      4 │     if count > 5:",
        "    → 5 │         return count * 3",
        "   run by the failing test and not by the passing one",
    ]
    assert "\x1b" not in done.stdout


def test_the_library_gives_what_the_json_holds_and_prints_nothing(make_project, cli, capfd):
    root = make_project(SHOP)
    report = json.loads(cli(root, "localize", *PYTHON, "--format", "json", "--top", "2").stdout)
    result = faultlens.localize(root, python=sys.executable, top=2)
    assert capfd.readouterr() == ("", "")
    assert first_line(result) == BUG
    assert report["lines"] == json.loads(json.dumps([vars(one) for one in result.lines]))
    assert (report["schema"], len(report["lines"]), report["passed"]) == (1, 2, 1)
    assert report["groups"][0]["tests"] == ["tests/test_price.py::test_many"]


@pytest.mark.parametrize("arguments", [["test_other.py"], ["--", "test_other.py::test_other"]])
def test_paths_are_relative_to_the_working_folder(make_project, cli, arguments):
    root = make_project(SHOP | {"tests/test_other.py": "def test_other(): pass\n"})
    done = cli(root / "tests", "localize", *PYTHON, *arguments)
    assert (done.returncode, done.stdout.partition("   (")[0]) == (0, "1 test passes; there is nothing to localize")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["absent"], "absent does not exist"),
        (["--formula", "ochai"], "Did you mean 'ochiai'?"),
        (["--top", "0"], "from 1"),
        (["--test-timeout", "nan"], "above 0"),
        (["--from", "pytest.ini"], "not a run file"),
        (["--coverage", ".coverage"], "go together"),
        (["--no-tests"], "--issue FILE"),
        (["--since", "main"], "no such revision"),
        (["-o", "absent/report.html"], "does not exist"),
        (["--python", "absent"], "not a Python interpreter"),
    ],
)
def test_bad_input_is_explained(make_project, cli, arguments, said):
    done = cli(make_project(SHOP), "localize", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr


def test_doctor_shows_what_was_found(make_project, cli):
    done = cli(make_project(SHOP) / "shop", "doctor", *PYTHON)
    facts = dict(row.split(maxsplit=1) for row in done.stdout.splitlines())
    assert done.returncode == 0
    assert facts["root"].endswith("my projé (has pytest.ini)")
    assert (facts["source"], facts["tests"]) == ("2 files: shop", "1 file: tests")
    assert facts["pytest"].startswith(pytest.__version__)


def test_doctor_names_a_wrong_setting(make_project, cli):
    done = cli(make_project({"pyproject.toml": "[tool.faultlens]\ntest_timeout = 5\n"}), "doctor")
    assert done.returncode == 2 and "Did you mean 'test-timeout'?" in done.stderr


def test_every_public_name_can_be_imported():
    assert [getattr(faultlens, name).__name__ for name in faultlens.__all__] == faultlens.__all__


def test_an_assertion_whose_message_says_nothing_is_quoted(make_project, cli, python):
    root = make_project({"a.py": "def f(): return False\n", "test_a.py": "import a\ndef test():\n    assert a.f()\n"})
    assert "at test_a.py:3: assert a.f()" in cli(root, "localize", "--python", python).stdout
