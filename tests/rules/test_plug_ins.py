import dataclasses
import json
import re
from pathlib import Path

import pytest

from faultlens.rules.harness import verify_rule
from faultlens.rules.rule import Problem, Rewrite

MANUAL = Path(__file__).parents[2] / "docs" / "check.md"
PLUG_IN = re.search(r"```python\n(# house_rules\.py\n.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1]


@pytest.fixture
def install(tmp_path):
    def run(code):
        site = tmp_path / "site"
        (site / "house-1.dist-info").mkdir(parents=True, exist_ok=True)
        (site / "house-1.dist-info/METADATA").write_text("Name: house\nVersion: 1\n")
        (site / "house-1.dist-info/entry_points.txt").write_text("[faultlens.rules]\nhouse = house_rules:RULE\n")
        (site / "house_rules.py").write_text(code)
        return {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}

    return run


@pytest.fixture
def rule():
    namespace = {}
    exec(PLUG_IN, namespace)
    return namespace["RULE"]


def test_the_manuals_plug_in_checks_and_fixes(make_project, cli, install, rule):
    verify_rule(rule)
    root = make_project({"m.py": "import logging as log\nlog.warn('x')\n"})
    env = install(PLUG_IN)

    assert "warning[deprecated-warn]" in cli(root, "check", env=env).stdout
    assert cli(root, "check", "--fix", env=env).returncode == 0
    assert (root / "m.py").read_text() == "import logging as log\nlog.warning('x')\n"


def test_a_crashing_rule_is_named_and_the_run_goes_on(make_project, cli, install):
    root = make_project({"m.py": "import os\nprint(1)\n"})
    assert cli(root, "check", env=install(PLUG_IN)).returncode == 1  # this result must not be reused

    done = cli(root, "check", "--format", "json", "--exit-zero", env=install(PLUG_IN.replace("call.func", "call.oops")))

    assert done.returncode == 2
    assert "The rule deprecated-warn crashed on m.py (AttributeError" in done.stderr
    assert [finding["rule"] for finding in json.loads(done.stdout)["findings"]] == ["unused-import"]


def test_a_plug_in_that_cannot_load_is_named_and_the_run_goes_on(make_project, cli, install):
    done = cli(make_project({"m.py": "import os\n"}), "check", env=install("RULE = 3\n"))

    assert done.returncode == 2
    assert "The plug-in house_rules:RULE cannot be used" in done.stderr
    assert "unused-import" in done.stdout


def fixing_with(rule, change):
    def check(module):
        for problem in rule.check(module):
            fix = Rewrite(title="t", safe=True, edits=lambda node=problem.node: [module.rewrite(node, change)])
            yield Problem(problem.node, "m", fix)

    return dataclasses.replace(rule, check=check)


def test_the_harness_finds_faulty_rules(rule):
    import libcst as cst

    faulty = {
        "it missed": dataclasses.replace(rule, check=lambda module: ()),
        "needs an example": dataclasses.replace(rule, examples=rule.examples[:1]),
        "never come to an end": fixing_with(rule, lambda node: node),
        "would not compile": fixing_with(rule, lambda node: cst.Name("class")),
        "its fixes gave": fixing_with(rule, lambda node: cst.Name("print")),
        "crashed": fixing_with(rule, lambda node: 1 / 0),
    }
    for says, candidate in faulty.items():
        with pytest.raises(AssertionError, match=says):
            verify_rule(candidate)
