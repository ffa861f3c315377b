import json

import jsonschema
import pytest
from sarif_schema import valid_sarif
from shop import SHOP, commit

from faultlens.reports import sarif

RULE = sarif.rule("a-rule", "warning", "Short.", "{long} " * 400)


def log_of(root, path, lines, text="x"):
    log = sarif.SarifLog(root, [RULE])
    for line in lines:
        log.add("a-rule", "warning", text, path, log.location(path, line))
    return log


def test_a_log_is_valid_and_keeps_text_as_text(make_project):
    root = make_project({"é b/a#b.py": "if x:\n    y = 1\n"})
    run = valid_sarif(log_of(root, "é b/a#b.py", [2], "see [here](1) and {0}\x1b").as_json(warnings=["careful"]))

    assert run["results"][0]["message"]["text"] == "see \\[here\\](1) and {{0}}\\\\x1b"
    assert run["results"][0]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "%C3%A9%20b/a%23b.py", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 2, "startColumn": 5, "endLine": 2, "endColumn": 10},
    }
    assert run["originalUriBaseIds"]["%SRCROOT%"]["uri"] == root.as_uri() + "/"
    assert run["invocations"][0]["executionSuccessful"] is True


def test_an_error_marks_the_run_as_unsuccessful(tmp_path):
    (invocation,) = valid_sarif(sarif.SarifLog(tmp_path, []).as_json(errors=["a rule crashed"]))["invocations"]

    assert invocation["executionSuccessful"] is False
    assert invocation["toolExecutionNotifications"] == [{"level": "error", "message": {"text": "a rule crashed"}}]


def test_the_schema_rejects_a_broken_log(tmp_path):
    with pytest.raises(jsonschema.ValidationError):
        valid_sarif(log_of(tmp_path, "a.py", [0]).as_json())


def test_line_hashes_are_those_of_the_upload_action(make_project):
    def hashes(content, lines):
        results = valid_sarif(log_of(make_project({"a.py": content}), "a.py", lines).as_json())["results"]
        return [result["partialFingerprints"]["primaryLocationLineHash"] for result in results]

    # The values that github/codeql-action gives for this input.
    assert hashes(b" a\r\nb\n  \t\tc\n d", [1, 4]) == ["271789c17abda88f:1", "a23a3dc5e078b07b:1"]
    first, second = hashes("x = 1\n" * 50, [1, 2])
    assert second == first.replace(":1", ":2")


def test_too_many_results_are_cut_to_the_most_severe(tmp_path, monkeypatch):
    monkeypatch.setattr(sarif, "_MAX_RESULTS", 2)
    log = log_of(tmp_path, "a.py", [1, 2])
    log.add("a-rule", "error", "x", "a.py", log.location("a.py", 3))
    run = valid_sarif(log.as_json())
    assert [result["level"] for result in run["results"]] == ["error", "warning"]
    assert "2 most severe of 3" in json.dumps(run["invocations"])


@pytest.mark.slow
def test_paths_of_a_project_in_a_subfolder_are_the_repositorys(make_project, cli, python):
    files = {
        **SHOP,
        "setup.cfg": "",
        "shop/unused.py": "import os\n",
    }
    root = make_project({f"back end/{path}": text for path, text in files.items()})
    commit(root)
    commands = {"shop/unused.py": ["check"], "shop/price.py": ["localize", "--python", python]}
    for path, command in commands.items():
        run = valid_sarif(cli(root, *command, "back end", "--format", "sarif").stdout)
        assert run["originalUriBaseIds"]["%SRCROOT%"]["uri"] == root.as_uri() + "/"
        assert run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == f"back%20end/{path}"
        assert f"file=back end/{path}," in cli(root / "back end", *command, "--format", "github").stdout
