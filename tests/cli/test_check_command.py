import json
import subprocess
import sys
from pathlib import Path

import pytest
from sarif_schema import valid_sarif

CODE = "import os, sys\nimport re\nos.system('cat ' + sys.argv[1])\n"


@pytest.fixture
def root(make_project):
    return make_project({"pyproject.toml": "", "pkg/é m.py": CODE})


def test_full(root, cli):
    done = cli(root, "check")

    assert done.returncode == 1
    assert done.stdout == (
        "pkg/é m.py:2:8: info[unused-import] `re` is imported but never used\n"
        "     2 | import re\n"
        "       |        ^^\n"
        "  safe fix: Remove the import\n"
        "\n"
        "pkg/é m.py:3:1: error[command-injection] User input (`sys.argv` at pkg/é m.py:3) reaches a shell command\n"
        "     3 | os.system('cat ' + sys.argv[1])\n"
        "       | ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n"
        "  1. pkg/é m.py:3: input enters as `sys.argv`\n"
        "  2. pkg/é m.py:3: it becomes part of a shell command\n"
    )
    assert done.stderr == "2 findings in 1 file. 1 can be fixed with --fix.\n"


def test_concise_paths_start_from_the_working_folder(root, cli):
    done = cli(root / "pkg", "check", "--format", "concise", "--select", "unused-import", "--exit-zero")

    assert done.returncode == 0
    assert done.stdout == "é m.py:2:8: info[unused-import] `re` is imported but never used [safe fix]\n"


def test_json_and_statistics(root, cli):
    cli(root, "check", "--format", "json", "--statistics", "--ignore", "command-injection", "-o", "out.json")

    assert json.loads((root / "out.json").read_bytes()) == {
        "schema": 1,
        "findings": [
            {
                "rule": "unused-import",
                "path": "pkg/é m.py",
                "line": 2,
                "column": 8,
                "end_line": 2,
                "end_column": 10,
                "severity": "info",
                "message": "`re` is imported but never used",
                "fix": {"title": "Remove the import", "safe": True},
                "flow": [],
            }
        ],
        "warnings": [],
        "errors": [],
        "statistics": [{"rule": "unused-import", "count": 1, "safe_fixes": 1, "unsafe_fixes": 0}],
    }
    assert (
        cli(root, "check", "--statistics").stdout
        == "     1  command-injection\n     1  unused-import      fixes: 1 safe\n"
    )


def test_sarif_carries_the_code_flow(root, cli):
    run = valid_sarif(cli(root, "check", "--format", "sarif").stdout)

    result = run["results"][1]
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "command-injection"
    steps = [step["location"] for step in result["codeFlows"][0]["threadFlows"][0]["locations"]]
    assert [step["physicalLocation"]["region"]["startColumn"] for step in steps] == [20, 1]
    assert steps[0]["message"]["text"] == "input enters as `sys.argv`"


def test_github(root, cli):
    assert cli(root, "check", "--format", "github", env={"GITHUB_WORKSPACE": str(root)}).stdout.startswith(
        "::notice title=faultlens (unused-import),file=pkg/é m.py,line=2,endLine=2,col=8,endColumn=10::`re` is"
    )


def test_secrets_and_control_characters_never_reach_the_terminal(make_project, cli):
    root = make_project({"m.py": 'pwd = "n0t-real-4tAll"; eval("\x1b[2J")\n'})

    shown = cli(root, "check").stdout

    assert "hardcoded-secret" in shown and "eval-exec-usage" in shown
    assert "n0t-real" not in shown and "\x1b" not in shown


def test_diff_writes_nothing(root, cli):
    done = cli(root, "check", "--diff", "--select", "unused-import")

    assert done.returncode == 1
    assert "\n-import re\n" in done.stdout
    assert (root / "pkg/é m.py").read_text() == CODE


def test_standard_input_sees_the_project_and_is_fixed_onto_standard_output(make_project, cli):
    root = make_project({"lib.py": "def f(): pass\n", "app.py": "on_disk = 1\n"})

    done = cli(root, "check", "-", "--stdin-filename", "app.py", "--fix", stdin="import lib, os\nlib.f(1)\n")

    assert done.stdout == "import lib\nlib.f(1)\n"
    assert "app.py:2:1: error[call-signature]" in done.stderr
    assert (root / "app.py").read_text() == "on_disk = 1\n"


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["nowhere.py"], "nowhere.py does not exist"),
        (["-", "pkg"], "Standard input cannot"),
        (["--diff", "--format", "json"], "only a patch"),
        (["-o", "no/folder.txt"], "does not exist"),
    ],
)
def test_misuse(root, cli, arguments, says):
    done = cli(root, "check", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert says in done.stderr


def test_a_kill_during_fix_leaves_each_file_old_or_new(make_project):
    old, new = "import os\n" + "x = 1\n" * 20, "x = 1\n" * 20
    root = make_project({f"m{number:03}.py": old for number in range(150)})

    with subprocess.Popen([sys.executable, "-m", "faultlens", "check", "--fix"], cwd=root) as process:
        while process.poll() is None and (root / "m000.py").read_text() == old:
            pass
        process.kill()

    assert (root / "m000.py").read_text() == new
    assert {file.read_text() for file in root.glob("*.py")} <= {old, new}


def test_rule(tmp_path, cli):
    assert cli(tmp_path, "rule", "MUTABLE_DEFAULT").stdout.startswith("## mutable-default\n")
    assert "missing-type-hints        info     off  " in cli(tmp_path, "rule").stdout
    assert "Did you mean 'bare-except'" in cli(tmp_path, "rule", "bare-excpt").stderr


def test_the_rule_reference_is_current(tmp_path, cli):
    manual = (Path(__file__).parents[2] / "docs" / "rules.md").read_text("utf-8")
    assert cli(tmp_path, "rule", "--all").stdout == manual, "run: faultlens rule --all > docs/rules.md"


def test_workers_give_the_same_findings_as_one_process(make_project, cli):
    filler = "# " + "x" * 100_000 + "\n"
    root = make_project({f"m{number}.py": filler + CODE for number in range(6)})

    together = json.loads(cli(root, "check", "--format", "json").stdout)["findings"]
    alone = cli(root, "check", "-", "--stdin-filename", "m0.py", "--format", "json", stdin=f"#\n{CODE}")

    assert len(together) == 12
    assert together[:2] == json.loads(alone.stdout)["findings"]
