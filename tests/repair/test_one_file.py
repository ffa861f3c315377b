import json
from pathlib import Path

import pytest

from faultlens import FaultlensError, fix

SAMPLE_TRACE = Path(__file__).with_name("samples") / "version-1.jsonl"
BASKET = '''
    """Baskets <b>for</b> the shop."""


    def add(item, items=[]):
        items.append(item)
        return items
'''
GUARDED = "def add(item, items=None):\n    if items is None:\n        items = []\n    items.append(item)\n"


def test_a_mutable_default_gets_its_guard(make_project, cli):
    root = make_project({"basket.py": BASKET})
    preview = cli(root, "fix", "basket.py")
    assert preview.returncode == 1
    assert "No test ran" in preview.stdout
    assert "unsafe: it may change what the code does" in preview.stdout
    assert GUARDED not in (root / "basket.py").read_text()
    assert cli(root, "fix", "basket.py", "--apply").returncode == 0
    assert GUARDED in (root / "basket.py").read_text()
    again = cli(root, "fix", "basket.py")
    assert (again.returncode, again.stdout.split(":")[0]) == (0, "Nothing to fix")


@pytest.mark.parametrize(
    ("extra", "options", "expected"),
    [
        ("", {}, ("fixed", "clean", [(1, 0)])),
        ("    eval(input())\n", {}, ("partial", "no-improvement", [(2, 1), (1, 1)])),
        ("    eval(input())\n", {"max_rounds": 1}, ("partial", "max-iterations", [(2, 1)])),
        ("", {"budget": 1e-9}, ("unfixed", "budget", [(1, 1)])),
    ],
)
def test_each_stop_reason(make_project, extra, options, expected):
    result = fix(make_project({"basket.py": BASKET + extra}) / "basket.py", **options)
    rounds = [(one.problems_before, one.problems_after) for one in result.rounds]
    assert (result.status, result.stop_reason, rounds) == expected


def test_the_report_holds_every_part_and_no_secret(make_project, cli):
    root = make_project({"basket.py": BASKET + '    PASSWORD = "hunter2-x9Qz"\n    NOTE = "```"\n'})
    cli(root, "fix", "basket.py", "-o", "report.md", "--trace", "trace.jsonl")
    report = (root / "report.md").read_text("utf-8")
    headings = [line for line in report.splitlines() if line.startswith("## ")]
    assert headings == ["## Code", "## Findings", "## Fixes", "## What remains", "## The loop", "## Final code"]
    assert "defines `add`. Baskets \\<b\\>for\\</b\\> the shop." in report
    assert "No test ran" in report
    assert "`basket.py:4` warning, mutable-default" in report
    assert "| 1 | 1 | 2 | 1 |" in report
    assert GUARDED in report.partition("````python")[2]
    assert "hunter2" not in report + (root / "trace.jsonl").read_text()


def test_the_trace_keeps_its_first_format(make_project, tmp_path):
    def shape(file):
        events = map(json.loads, file.read_text().splitlines())
        return [({**event, "time": type(event["time"]), "seconds": type(event["seconds"])}) for event in events]

    fix(make_project({"basket.py": BASKET}) / "basket.py", apply=True, trace=tmp_path / "trace")
    now = shape(tmp_path / "trace")
    assert [(event["stage"], event["action"]) for event in now][-2:] == [("apply", "write"), ("loop", "stop")]
    for old, new in zip(shape(SAMPLE_TRACE), now, strict=True):
        assert old.pop("details").keys() <= new.pop("details").keys()
        assert old.items() <= new.items()


@pytest.mark.parametrize(("bom", "end"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")])
def test_syntax_names_and_rules_in_one_round(make_project, bom, end):
    broken = b"def f(words)\n\tif words == None:\n\t\treturn {}\n\treturn Counter(wrods)\n"
    root = make_project({"é.py": bom + broken.replace(b"\n", end)})
    result = fix(root / "é.py", apply=True)
    assert (result.status, len(result.rounds)) == ("fixed", 1)
    mended = b"from collections import Counter\n\n\ndef f(words):\n\tif words is None:\n\t\treturn {}\n"
    assert (root / "é.py").read_bytes() == bom + (mended + b"\treturn Counter(words)\n").replace(b"\n", end)


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("def f(x):\n    return json.dumps(x)\n", "import json\n\n\ndef f(x):\n    return json.dumps(x)\n"),
        ("import os\nprint(os, helper())\n", "import os\nfrom other import helper\nprint(os, helper())\n"),
        ("from other import helpr\nhelpr()\n", "from other import helper\nhelper()\n"),
        ("import other\nother.helpre()\n", "import other\nother.helper()\n"),
        ("print(true)\n", "print(True)\n"),
        ("print(product)\n", "print(product)\n"),
    ],
)
def test_names_are_changed_only_on_a_clear_guess(make_project, wrong, right):
    root = make_project({"pyproject.toml": "", "a.py": wrong, "other.py": "def helper():\n    return 1\n"})
    fix(root / "a.py", apply=True)
    assert (root / "a.py").read_text() == right


def test_only_the_named_findings_are_fixed(make_project, cli):
    root = make_project({"lib.py": "def f(a, b):\n    if a == None:\n        return 1\n    return b == None\n"})
    findings = json.loads(cli(root, "check", "--format", "json").stdout)["findings"]
    stale = {**findings[0], "line": 99}
    (root / "chosen.json").write_text(json.dumps({"findings": [findings[1], stale]}))
    result = fix(root, findings=root / "chosen.json", apply=True)
    assert (root / "lib.py").read_text() == "def f(a, b):\n    if a == None:\n        return 1\n    return b is None\n"
    assert result.status == "fixed"
    assert "none-comparison at lib.py:99" in result.warnings[0]


def test_passing_tests_are_a_gate_for_rewrites(make_project, python):
    source = "def count(seen=[]):\n    seen.append(1)\n    return len(seen)\n"
    test = "from lib import count\ndef test_it():\n    assert [count(), count()] == [1, 2]\n"
    result = fix(make_project({"lib.py": source, "test_lib.py": test}) / "lib.py", python=python)
    assert (result.status, result.diff(), result.passed) == ("unfixed", b"", 1)
    assert "test_lib.py::test_it passed before, and with it failed" in result.warnings[0]


def test_a_read_only_file_keeps_the_patch_in_the_output(make_project, cli):
    root = make_project({"a.py": BASKET, "b.py": BASKET})
    (root / "b.py").chmod(0o444)
    done = cli(root, "fix", "--apply")
    assert done.returncode == 2
    assert "The patch was not applied. b.py is read-only" in done.stderr
    assert "+++ b/a.py" in done.stdout
    assert GUARDED not in (root / "a.py").read_text()


@pytest.mark.parametrize(
    ("path", "options", "said"),
    [
        ("gone.py", {}, "does not exist"),
        ("notes.txt", {}, "is not a Python file"),
        ("test_a.py", {"run_tests": False}, "never changes tests"),
        ("a.py", {"max_rounds": 0}, "--max-rounds is 0"),
        ("a.py", {"budget": float("nan")}, "--budget is nan"),
        ("a.py", {"run_tests": False, "pytest_args": ["-x"]}, "would do nothing"),
        ("a.py", {"findings": __file__}, "does not hold a list of findings"),
        ("a.py", {"trace": "no/such/folder/trace"}, "Cannot write"),
        ("a.py", {"python": "no-such-python"}, "is not a Python interpreter"),
    ],
)
def test_bad_input(make_project, path, options, said):
    root = make_project({"a.py": BASKET, "test_a.py": "", "notes.txt": ""})
    with pytest.raises(FaultlensError, match=said):
        fix(root / path, **options)


@pytest.mark.posix("there is no /dev/stdin")
def test_findings_may_come_through_a_pipe(make_project, cli):
    root = make_project({"m.py": "def f(x=[]):\n    x.append(1)\n"})
    found = cli(root, "check", "--format", "json").stdout
    done = cli(root, "fix", "--findings", "/dev/stdin", stdin=found)
    assert "+def f(x=None):" in done.stdout
