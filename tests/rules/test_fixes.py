"""What each fix writes, and which fixes count as safe."""

import ast
import random
import re

import pytest

from faultlens.api.check import check


@pytest.fixture
def fix(make_project):
    def run(code, rule, *, unsafe=True, files=None):
        root = make_project({"pyproject.toml": "", **(files or {}), "m.py": code.encode()})
        result = check(root / "m.py", select=rule, fix=True, unsafe_fixes=unsafe)
        assert result.errors == result.warnings == ()
        return (root / "m.py").read_bytes().decode()

    return run


GUARD = "    if a is None:\n        a = []\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("def f(a=[]): return a", f"def f(a=None):\n{GUARD}    return a"),
        ("def f(a=[]): \\\n    return a\n", f"def f(a=None):\n{GUARD}    return a\n"),
        ("def f(a=[]): 'doc'; return a\n", f"def f(a=None):\n    'doc'\n{GUARD}    return a\n"),
        ("def f(a=[]): 'doc'  # c\n", f"def f(a=None):\n    'doc'  # c\n{GUARD}"),
        ("def f(a=[]):\n\t'doc'", "def f(a=None):\n\t'doc'\n\tif a is None:\n\t\ta = []"),
        (
            "def f(a=[]):\n    # why\n    @d\n    def g(): a\n",
            f"def f(a=None):\n{GUARD}    # why\n    @d\n    def g(): a\n",
        ),
        ("def f(a=[]): ...\n", "def f(a=None): ...\n"),
        (
            "def f(a=[], *, b={1: 2}):\n    pass\n",
            f"def f(a=None, *, b=None):\n{GUARD}    if b is None:\n        b = {{1: 2}}\n    pass\n",
        ),
        ("def f(a: 'L' = []):\n    pass\n", f'def f(a: "L | None" = None):\n{GUARD}    pass\n'),
        ("def f(a: None | list = []):\n    pass\n", f"def f(a: None | list = None):\n{GUARD}    pass\n"),
        (
            "from typing import Optional\ndef f(a: list = []):\n    pass\n",
            f"from typing import Optional\ndef f(a: Optional[list] = None):\n{GUARD}    pass\n",
        ),
        ("def f(b, a=[b]):\n    pass\n", None),
        ("class C:\n    n = 1\n    def f(a=[n]): pass\n", None),
        ("for i in 'ab':\n    def f(a=[i]): pass\n", None),
    ],
)
def test_mutable_default(fix, before, after):
    assert fix(before, "mutable-default") == (after or before)
    assert fix(before, "mutable-default", unsafe=False) == before


def test_a_widened_annotation_runs_on_the_projects_oldest_python(fix):
    settings = {"pyproject.toml": '[project]\nrequires-python = ">=3.9"\n'}
    assert 'a: "list[int] | None" = None' in fix("def f(a: list[int] = []): pass\n", "mutable-default", files=settings)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import os\nx = 1\n", "x = 1\n"),
        ("x = 1\nimport os", "x = 1\n"),
        ("import os  # for later\nimport re  # type: ignore\n", "# for later\n"),
        ("import os; import re; x = 1; import io\n", "x = 1\n"),
        ("if x:\n    import os\n    import re\n", "if x:\n    pass\n"),
        ("if x: import os\n", "if x: pass\n"),
        ("import os\nimport re\n'not a docstring'\n", "pass\n'not a docstring'\n"),
        ("from os import a, b as c, \\\n    d\nc\n", "from os import b as c\nc\n"),
        ("from os import (a, b, c)\nb\n", "from os import (b)\nb\n"),
        (
            "from os import (  # top\n    a,  # A\n    # about b\n    b,  # B\n    c,\n)\nb\n",
            "from os import (  # top\n    # A\n    # about b\n    b,  # B\n)\nb\n",
        ),
        ("from os import (\n    a,  # A\n    b\n)\na\n", "from os import (\n    a  # A\n)\na\n"),
    ],
)
def test_unused_import(fix, before, after):
    assert fix(before, "unused-import", unsafe=False) == after


@pytest.mark.parametrize(
    ("code", "files"),
    [
        ("import requests\n", {}),
        ("import json\n", {"json.py": "print('mine')\n"}),
        ("import os\neval('os')\n", {}),
        ("import os\n__all__ = list(globals())\n", {}),
        ("import logging.handlers\n", {"user.py": "import logging\nlogging.handlers.QueueHandler\n"}),
        ("import os\n", {"user.py": "from m import os\nif\n"}),
        ("import os\n", {"old/user.py": "from m import os\n", "pyproject.toml": "[tool.faultlens]\nexclude=['old']"}),
    ],
)
def test_an_import_that_may_matter_survives_safe_fixes(fix, code, files):
    assert fix(code, "unused-import", unsafe=False, files=files) == code


def test_fixes_go_on_across_files_until_nothing_changes(make_project):
    root = make_project({"a.py": "import json\n", "b.py": "from a import json\n", "c.py": "from b import json\n"})

    assert len(check(root, fix=True, unsafe_fixes=True).fixed) == 3
    assert check(root, fix=True, unsafe_fixes=True).diff() == b""


@pytest.mark.parametrize(
    ("code", "is_safe"),
    [
        ("def f(a: 'int | None'): return a==None", True),
        ("import typing as t\ndef f(a: t.Optional[t.List[int]]): return None != a", True),
        ("def f(c):\n    a = None\n    if c: a = []\n    return (a  # why\n     == None)", True),
        ("class C:\n    a: str\n    def f(self): return self.a == None", True),
        ("def f(a=None): return a == None", False),
        ("def f(a: object): return a == None", False),
        ("def f(a: list):\n    a = array(a)\n    return a == None", False),
        ("from lib import str\ndef f(a: str): return a == None", False),
        ("a = None\ndef f(): return a == None", False),
    ],
)
def test_none_comparison(fix, code, is_safe):
    assert (fix(code, "none-comparison", unsafe=False) != code) == is_safe
    assert fix(code, "none-comparison") == re.sub(" ?== ?", " is ", code).replace("!=", "is not")


@pytest.mark.parametrize(
    ("before", "after", "is_safe"),
    [
        (
            "def f(p):\n  # a\n  o = open(p)  # b\n\n  o.write('''x\n  y''')\n  o.close()  # c\n  return 1\n",
            "def f(p):\n  # a\n  with open(p) as o:  # b\n\n    o.write('''x\n  y''')\n    # c\n  return 1\n",
            True,
        ),
        (
            "def f(p):\n\to = open(p)\n\tfor line in o:\n\t\tprint(line)\n\treturn 1",
            "def f(p):\n\twith open(p) as o:\n\t\tfor line in o:\n\t\t\tprint(line)\n\treturn 1",
            False,
        ),
        ("file = open('a').read()", "with open('a') as file_2:\n    file = file_2.read()", False),
        ("x = c and open('a').read()\n", None, False),
        ("x = make() + open('a').read()\n", None, False),
        ("import csv\ndef f(p):\n    o = open(p)\n    rows = csv.reader(o)\n    return rows\n", None, False),
    ],
)
def test_open(fix, before, after, is_safe):
    assert fix(before, "open-not-in-with") == (after or before)
    assert fix(before, "open-not-in-with", unsafe=False) == (after if is_safe else before)


def test_what_libcst_cannot_reproduce_leaves_the_file_alone(make_project):
    long = " ".join(["'a'"] * 5000)
    code = f"import os\ndef f(p):\n    o = open(p)\n    o.write({long})\n    o.close()\n"
    root = make_project({"m.py": code, "other.py": "import os\n"})

    result = check(root, fix=True)

    assert (root / "m.py").read_text() == code
    assert (root / "other.py").read_text() == ""
    assert result.warnings[0].startswith("m.py is left as it is: ")
    assert "libcst" in result.warnings[0]


def test_newer_syntax_is_fixed_in_place(fix):
    code = "import os\ntype A[T] = list[T]\ndef f[T](a: str): return f'{'é'}', a == None\n"
    assert fix(code, "default", unsafe=False) == code.replace("import os\n", "").replace("==", "is")


def test_random_import_lists_keep_their_used_names_and_all_comments(make_project):
    chance = random.Random(5)
    files, kept = {}, {}
    for number in range(60):
        comments = (f"# c{n}" for n in range(100))

        def gap(comments=comments):
            return chance.choice(["", " ", "\n    ", f"  {next(comments)}\n    ", f"\n  {next(comments)}\n\n  "])

        names = list("abcde"[: chance.randint(1, 5)])
        listed = ",".join(gap() + name + chance.choice(["", "", gap()]) for name in names)
        kept[f"m{number}.py"] = used = [name for name in names if chance.random() < 0.5]
        files[f"m{number}.py"] = f"from os import ({listed}{chance.choice(['', ','])}{gap()})\n[{', '.join(used)}]\n"
    root = make_project(files)

    result = check(root, select=["unused-import"], fix=True)

    assert result.findings == result.warnings == result.errors == ()
    for path, old in files.items():
        new = (root / path).read_text()
        assert [node.name for node in ast.walk(ast.parse(new)) if isinstance(node, ast.alias)] == kept[path]
        assert re.findall("#.*", new) == re.findall("#.*", old), old
