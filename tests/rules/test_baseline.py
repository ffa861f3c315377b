import json
from pathlib import Path

import pytest

from faultlens.api.check import check
from faultlens.base.errors import FaultlensError

SAMPLE = Path(__file__).with_name("baseline-schema-1.json")  # never regenerate it: users have such files
OLD_CODE = {"pyproject.toml": "", "é/old.py": "import os\neval('a')\neval('a')\n", "other.py": "import re\n"}


def test_the_first_format_is_still_read_and_written(make_project):
    root = make_project(OLD_CODE)

    result = check(root, baseline=SAMPLE)
    check(root, baseline=root / "new.json", update_baseline=True)

    assert (result.findings, result.accepted) == ((), 4)
    assert json.loads((root / "new.json").read_bytes()) == json.loads(SAMPLE.read_bytes())


def test_moved_lines_stay_accepted_and_only_new_findings_are_reported_or_fixed(make_project):
    moved = b"import io\r\nimport os\r\nif 1:\r\n\teval( 'a' )\r\neval('a')\r\neval('a')\r\n"
    root = make_project({**OLD_CODE, "é/old.py": moved})

    result = check(root, baseline=SAMPLE, fix=True, unsafe_fixes=True)

    assert [(finding.rule, finding.line) for finding in result.findings] == [("eval-exec-usage", 5)]
    assert (root / "é/old.py").read_bytes() == moved.removeprefix(b"import io\r\n")


def test_a_partial_update_keeps_other_files_and_rules(make_project):
    settings = '[tool.faultlens]\nbaseline = "b.json"\n'
    root = make_project(
        {**OLD_CODE, "pyproject.toml": settings, "b.json": SAMPLE.read_bytes(), "é/old.py": "import os\n"}
    )

    check(root / "é", select="eval-exec-usage", update_baseline=True)

    entries = json.loads((root / "b.json").read_bytes())["accepted"]
    assert [(entry["path"], entry["rule"]) for entry in entries] == [
        ("other.py", "unused-import"),
        ("é/old.py", "unused-import"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_saved_by_another_editor(make_project, encoding):
    root = make_project({**OLD_CODE, "b.json": SAMPLE.read_text().replace("\n", "\r\n").encode(encoding)})
    assert check(root, baseline=root / "b.json").accepted == 4


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ('{"schema": 1, "accepted": [', "not valid JSON"),
        ('{"schema": 2}', "newer format"),
        ('{"name": "a package.json"}', "not a faultlens baseline"),
        ('{"schema": 1, "accepted": [{"path": "a.py"}]}', "Entry 1"),
    ],
)
def test_a_bad_baseline_is_refused_and_never_overwritten(make_project, content, says):
    root = make_project({**OLD_CODE, "b.json": content})
    with pytest.raises(FaultlensError, match=says):
        check(root, baseline=root / "b.json", update_baseline=True)
    assert (root / "b.json").read_text() == content


def test_a_missing_baseline_is_an_error(make_project):
    root = make_project(OLD_CODE)
    with pytest.raises(FaultlensError, match="--update-baseline"):
        check(root, baseline=root / "b.json")
    with pytest.raises(FaultlensError, match="No baseline file is named"):
        check(root, update_baseline=True)
