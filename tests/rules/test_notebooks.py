import json

import pytest

import faultlens


def notebook(*cells, language="python"):
    listed = [
        {"cell_type": "markdown" if text.startswith("# ") else "code", "source": text.splitlines(keepends=True)}
        for text in cells
    ]
    return json.dumps({"nbformat": 4, "metadata": {"kernelspec": {"language": language}}, "cells": listed})


def places(root):
    return [(one.cell, one.line, one.rule) for one in faultlens.check(root).findings]


def test_findings_are_given_by_cell_and_see_the_project(make_project, cli):
    cells = ["# Prices", "from prices import total\nimport os", "%matplotlib inline\ncount = 2\ntotal(count, 1)"]
    root = make_project({"pyproject.toml": "", "prices.py": "def total(count): ...\n", "n b.ipynb": notebook(*cells)})
    before = (root / "n b.ipynb").read_bytes()

    assert places(root) == [(2, 2, "unused-import"), (3, 3, "call-signature")]
    assert "n b.ipynb:cell 3:3:1: error[call-signature]" in cli(root, "check", "--fix", "--unsafe-fixes").stdout
    assert (root / "n b.ipynb").read_bytes() == before
    assert json.loads(cli(root, "check", "--format", "json").stdout)["findings"][1]["cell"] == 3
    assert "line=1," in (annotations := cli(root, "check", "--format", "github").stdout)
    assert "Cell 3, line 3: " in annotations


def test_a_type_is_followed_from_cell_to_cell(make_project):
    cells = ["count = 1", "print('rows: ' + count)", "count = str(count)\nprint('rows: ' + count)"]
    assert places(make_project({"pyproject.toml": "", "n.ipynb": notebook(*cells)})) == [(2, 1, "wrong-type")]


def test_a_line_that_a_message_names_is_given_by_cell_too(make_project):
    function = "def f(a):\n    if a.ready:\n        b = 1\n    else:\n        print()\n    return b"
    root = make_project({"pyproject.toml": "", "n.ipynb": notebook("x = 1\ny = 2", function)})
    (finding,) = faultlens.check(root).findings
    assert finding.message == "`b` has no value when the condition of cell 2, line 2 is false"


@pytest.mark.parametrize(
    "cells",
    [
        ["!pip install a \\\n  b\n%load_ext autoreload\nlen?\npip install c", "files = !ls 'a\ndisplay(files)"],
        ["%%bash\nfor x in a; do echo $x; done", "%%time\nimport os", "%timeit -n 3 os.getcwd()"],
        ["text = ('%s'\n  % 1)\nfor _ in text:\n    !echo {text}\ntext.strip()"],
        ["%run other.ipynb", "print(made_there)"],
        ["def f(): ...", "def f(): ...", "import asyncio\nawait asyncio.sleep(1)"],
        [],
    ],
)
def test_what_ipython_allows_is_no_finding(make_project, cells):
    assert places(make_project({"pyproject.toml": "", "n.ipynb": notebook(*cells)})) == []


def test_broken_and_foreign_notebooks(make_project):
    files = {
        "a.ipynb": '{"cells": 3}',
        "b.ipynb": notebook("x <- c(1", language="R"),
        "c.ipynb": notebook("1", "2\n3 +"),
    }
    result = faultlens.check(make_project({"pyproject.toml": "", **files}))
    assert result.warnings == ("a.ipynb was skipped: it is not a notebook in Jupyter's format 4.",)
    assert [(one.path, one.cell, one.line, one.rule) for one in result.findings] == [("c.ipynb", 2, 2, "syntax-error")]
