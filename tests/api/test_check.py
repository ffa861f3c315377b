import os
import random

import pytest

from faultlens.api.check import check
from faultlens.base.errors import FaultlensError
from faultlens.engine.index.resolution import load_index
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot
from faultlens.rules.harness import example_text
from faultlens.rules.linter import bug_findings
from faultlens.rules.registry import built_in_rules


def found(result):
    return [(finding.path, finding.line, finding.rule) for finding in result.findings]


def test_selection_by_settings_and_by_the_caller(make_project):
    settings = """
        [tool.faultlens]
        select = ["default", "shadowed-builtin"]
        ignore = ["MUTABLE_DEFAULT"]
        exclude = ["old/"]
        builtins = ["provided"]
        per-file-ignores = {"scripts/**" = ["eval-exec-usage"]}
    """
    code = "def f(id=[]): eval(provided)\n"
    root = make_project({"pyproject.toml": settings, "m.py": code, "scripts/s.py": code, "old/o.py": code})

    assert found(check(root)) == [
        ("m.py", 1, "shadowed-builtin"),
        ("m.py", 1, "eval-exec-usage"),
        ("scripts/s.py", 1, "shadowed-builtin"),
    ]
    assert found(check(root / "m.py", select=["MUTABLE_DEFAULT"])) == [("m.py", 1, "mutable-default")]
    assert found(check(root / "m.py", select="all", ignore="eval-exec-usage,shadowed-builtin")) == [
        ("m.py", 1, "missing-type-hints")
    ]
    assert check(root / "old/o.py").warnings == ("Nothing was checked: the exclude setting covers every file given.",)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"select": ["unused-imports"]}, "Did you mean 'unused-import'"),
        ({"ignore": ["F401"]}, "Did you mean 'unused-import'"),
        ({"select": [""]}, "names no rule"),
        ({"ignore": ["all"]}, "also ignored"),
        ({"source": "text"}, "must be the bytes"),
        ({"source": b"#" * 5_000_001}, "larger than 5 MB"),
    ],
)
def test_bad_options(make_project, options, says):
    with pytest.raises(FaultlensError, match=says):
        check(make_project({"m.py": ""}) / "m.py", **options)


def test_an_empty_folder_says_why(make_project):
    with pytest.raises(FaultlensError, match="no source files"):
        check(make_project({"notes.txt": ""}))


def test_named_files_and_folders_are_checked_even_if_discovery_skips_them(make_project):
    root = make_project({"pyproject.toml": "", ".hooks/a.py": "a\n", "script": "b\n", "c.pyi": "c\n"})

    result = check([root / ".hooks", root / "script", root / "c.pyi"])

    assert found(result) == [(".hooks/a.py", 1, "undefined-name"), ("script", 1, "undefined-name")]
    assert result.warnings == ("c.pyi was skipped: stubs are not checked.",)


@pytest.mark.posix("it needs symbolic links")
def test_bad_files_do_not_stop_the_run(make_project):
    root = make_project(
        {
            "binary.py": b"\0\1",
            "latin.py": b"x = '\xe9'\n",
            "huge.py": b"#" * 5_000_001,
            "deep.py": "x = " + "[" * 500 + "]" * 500,
            "long.py": "x = input()\ny = " + " + ".join(["x"] * 900) + "\nif x: pass\n" + "elif x(): pass\n" * 400,
            "empty.py": "",
            "good.py": "from binary import anything\nanything(missing)\n",
        }
    )
    (root / "dangling.py").symlink_to("nowhere")

    result = check(root)

    assert found(result) == [
        ("binary.py", 1, "syntax-error"),
        ("good.py", 2, "undefined-name"),
        ("latin.py", 1, "syntax-error"),
    ]
    assert [warning.split()[0] for warning in result.warnings] == ["dangling.py", "deep.py", "huge.py"]
    assert result.errors == ()


@pytest.mark.parametrize(
    ("head", "newline", "encoding"),
    [("#", "\n", "utf-8"), ("#", "\r\n", "utf-8-sig"), ("#", "\r", "utf-8"), ("# coding: latin-1", "\r\n", "latin-1")],
)
def test_every_way_of_saving_gives_the_same_findings_and_fixes(make_project, head, newline, encoding):
    def saved(text):
        return f"{head}\n{text}".replace("\n", newline).encode(encoding)

    root = make_project({"m.py": saved("import os\n\f\ndef f(é=[]):\n\treturn 'é', é == None\n")})

    assert [(f.line, f.column, f.end_column) for f in check(root).findings] == [(2, 8, 10), (4, 9, 11), (5, 14, 23)]
    check(root, fix=True, unsafe_fixes=True)
    assert (root / "m.py").read_bytes() == saved(
        "\f\ndef f(é=None):\n\tif é is None:\n\t\té = []\n\treturn 'é', é is None\n"
    )


def test_an_edit_in_one_file_changes_the_findings_in_another(make_project):
    root = make_project({"lib.py": "def f(a): pass\n", "app.py": "import lib\nlib.f(1)\n"})
    assert found(check(root)) == []

    (root / "lib.py").write_text("def f(): pass\n")

    assert found(check(root)) == [("app.py", 2, "call-signature")]


def test_a_file_that_cannot_be_written_holds_back_the_fixes_that_rest_on_it(make_project):
    root = make_project(
        {"compat.py": "import json\n", "app.py": "from compat import json\n", "other.py": "import os\n"}
    )
    (root / "app.py").chmod(0o444)

    result = check(root, fix=True, unsafe_fixes=True)

    assert result.errors == ("app.py is read-only, so it is left as it is. Make it writable, or exclude it.",)
    assert [(root / name).read_text() for name in ("compat.py", "other.py")] == ["import json\n", ""]
    assert found(result) == [("app.py", 1, "unused-import")]


def test_project_code_is_never_run_and_nothing_is_printed(make_project, capfd):
    root = make_project({"conftest.py": "open(__file__ + '.ran', 'w')\n", "m.py": "import conftest\nx = '\\d' is 1\n"})

    check(root, select="all", fix=True, unsafe_fixes=True)

    assert sorted(os.listdir(root)) == ["conftest.py", "m.py"]
    assert capfd.readouterr() == ("", "")


def test_shuffled_examples_crash_no_rule_and_no_fix(make_project):
    chance = random.Random(2)
    examples = [example_text(e.code) for rule in built_in_rules().rules.values() for e in rule.examples]
    files = {}
    for number in range(40):
        lines = "\n".join(chance.sample(examples, 3)).split("\n")
        del lines[chance.randrange(len(lines))]
        files[f"m{number}.py"] = "\n".join(lines)
    root = make_project(files)

    result = check(root, select="all", fix=True, unsafe_fixes=True)

    assert result.errors == result.warnings == ()
    assert result.fixed
    assert check(root, select="all", fix=True, unsafe_fixes=True).fixed == ()


def test_bug_findings_parse_only_the_files_that_names_lead_to(make_project):
    root = make_project({"app.py": "import lib\nlib.f()\n", "lib.py": "def f(a): ...\n", "other.py": "x = 1\n"})
    snapshot = Snapshot(find_project(root))

    assert [finding.rule for finding in bug_findings(snapshot, ["app.py"])] == ["call-signature"]
    assert load_index(snapshot, paths=["lib.py", "other.py"]).analysed.built == ("other.py",)


def test_bug_findings_are_the_bug_rules_alone(make_project):
    root = make_project(
        {
            "pyproject.toml": '[tool.faultlens]\nignore = ["unreachable-code", "no-such-rule"]\n',
            "lib.py": "def f(a):\n    return b\n",
            "app.py": "import os, lib\nlib.f()\nlib.g()  # faultlens: ignore\nraise OSError\nlib.f(1)\n",
            "broken.py": "def (",
        }
    )

    findings = bug_findings(Snapshot(find_project(root)), ["app.py", "broken.py", "gone.py"])

    assert [(finding.path, finding.line, finding.rule) for finding in findings] == [("app.py", 2, "call-signature")]
