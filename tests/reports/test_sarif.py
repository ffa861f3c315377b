import jsonschema
import pytest
from sarif_schema import valid_sarif

from faultlens.reports import sarif


def test_a_log_is_valid_and_keeps_text_as_text(tmp_path):
    result = {
        "ruleId": "a-rule",
        "message": sarif.message("see [here](1) and {0}\x1b"),
        "locations": [sarif.location("my projé/a#b.py", 3, column=2)],
    }
    run = valid_sarif(sarif.log(tmp_path, [{"id": "a-rule"}], [result], warnings=["careful"]))

    assert run["results"][0]["message"]["text"] == "see \\[here\\](1) and {{0}}\\\\x1b"
    assert run["results"][0]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20proj%C3%A9/a%23b.py", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 3, "startColumn": 2},
    }
    assert run["originalUriBaseIds"]["%SRCROOT%"]["uri"] == tmp_path.as_uri() + "/"
    assert run["invocations"][0]["executionSuccessful"] is True


def test_an_error_marks_the_run_as_unsuccessful(tmp_path):
    (invocation,) = valid_sarif(sarif.log(tmp_path, [], [], errors=["a rule crashed"]))["invocations"]

    assert invocation["executionSuccessful"] is False
    assert invocation["toolExecutionNotifications"] == [{"level": "error", "message": {"text": "a rule crashed"}}]


def test_the_schema_rejects_a_broken_log(tmp_path):
    broken = {"message": sarif.message("x"), "locations": [sarif.location("a.py", 0)]}
    with pytest.raises(jsonschema.ValidationError):
        valid_sarif(sarif.log(tmp_path, [], [broken]))
