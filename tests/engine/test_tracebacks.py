import json
import random
import subprocess
import sys

import pytest

from faultlens.engine.tracebacks import Frame, parse_tracebacks
from faultlens.project.path_matching import PathMatcher

SHOP = {
    "shop.py": """
        class Empty(Exception):
            pass

        def price(count):
            raise Empty("no items: 0")

        def total(count):
            return price(count)
        """,
    "test_shop.py": """
        from shop import total

        def test_total():
            total(0)

        def test_sum():
            assert 1 + 1 == 3
        """,
}


def output(root, *args):
    done = subprocess.run([sys.executable, *args], cwd=root, capture_output=True, encoding="utf-8")
    return done.stdout + done.stderr


def places(traceback):
    return [(f.path.replace("\\", "/").rpartition("/")[2], f.line, f.function) for f in traceback.frames]


@pytest.mark.parametrize(
    "dress",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "".join(f"> {line}\n" for line in text.splitlines()),
        lambda text: "".join(f"web_1 | 10:0{n} [{9 + n}] ERROR {line}\n" for n, line in enumerate(text.splitlines())),
        lambda text: json.dumps({"level": "error", "exc": text.strip()}),
        lambda text: f"\x1b[31m{text}\x1b[0m",
    ],
    ids=["plain", "crlf", "quoted", "log", "json", "colour"],
)
def test_python_traceback(make_project, dress):
    [found] = parse_tracebacks(dress(output(make_project(SHOP), "-c", "import shop; shop.total(0)")))
    assert places(found) == [("<string>", 1, "<module>"), ("shop.py", 8, "total"), ("shop.py", 5, "price")]
    assert (found.error, found.message) == ("Empty", "no items: 0")
    assert found.frames[1].source == "return price(count)"


def test_chains_and_groups(make_project):
    script = """
        def inner():
            try:
                {}["k"]
            except KeyError as error:
                raise ValueError("bad") from error
        try:
            inner()
        except ValueError as error:
            raise ExceptionGroup("many", [error]) from None
        """
    found = parse_tracebacks(output(make_project({"a.py": script}), "a.py"))
    assert [(t.error, t.frames[-1].line) for t in found] == [("ExceptionGroup", 9), ("KeyError", 3), ("ValueError", 5)]


@pytest.mark.parametrize("style", ["auto", "long", "short", "native"])
def test_pytest_styles(make_project, style):
    first, second = parse_tracebacks(output(make_project(SHOP), "-m", "pytest", "-q", f"--tb={style}"))
    assert places(first)[-3:] == [("test_shop.py", 4, "test_total"), ("shop.py", 8, "total"), ("shop.py", 5, "price")]
    assert (first.error, first.message) == ("Empty", "no items: 0")
    assert first.frames[-1].source == 'raise Empty("no items: 0")'
    assert places(second)[-1] == ("test_shop.py", 7, "test_sum")
    assert (second.error, second.message) == ("AssertionError", "assert (1 + 1) == 3")


@pytest.mark.parametrize("args", [("test_a.py",), ("-m", "pytest", "-q")])
def test_syntax_error(make_project, args):
    root = make_project({"a.py": "x = 1\ndef f(:\n", "test_a.py": "import a\n"})
    [found] = parse_tracebacks(output(root, *args))
    assert places(found)[-2:] == [("test_a.py", 1, "<module>"), ("a.py", 2, "")]
    assert found.error == "SyntaxError"


def test_faulthandler_dump_is_turned_outermost_first(make_project):
    root = make_project({"a.py": "import os\ndef crash():\n    os.abort()\ncrash()\n"})
    [found] = parse_tracebacks(output(root, "-X", "faulthandler", "a.py"))
    assert places(found) == [("a.py", 4, "<module>"), ("a.py", 3, "crash")]
    assert (found.error, found.message) == ("Fatal Python error", "Aborted")


@pytest.mark.parametrize(
    "heading",
    [r"C:\My Env\shop\cart.py in total(self, count)", r"File C:\My Env\shop\cart.py:14, in Cart.total(self, count)"],
)
def test_ipython(heading):
    text = f"""
KeyError                                  Traceback (most recent call last)
Cell In[3], line 1
----> 1 cart.total(6)

{heading}
     13     if count:
---> 14         return PRICES[count]
     15     return 0

KeyError: 6
"""
    [found] = parse_tracebacks(text)
    assert found.frames[1:] == (Frame(r"C:\My Env\shop\cart.py", 14, "total", "return PRICES[count]"),)
    assert (found.error, found.message) == ("KeyError", "6")


def test_a_cut_off_traceback_keeps_its_frames_and_prose_has_none():
    [found] = parse_tracebacks('File "a.py", line 3, in f\n')
    assert (places(found), found.error) == ([("a.py", 3, "f")], "")
    assert parse_tracebacks("The total in cart.py is wrong.\nValueError: no") == []


def test_shuffled_fragments_never_break_the_parser():
    pieces = ['File "', "a.py", '", line ', "7", "9" * 5000, ", in f", "\n", "\n", "E   ", ":", " in ", "KeyError", " "]
    pieces += ["Traceback (most recent call last):", "(most recent call first)", "--> ", "\\n  File ", "<", ">", "\0"]
    generator = random.Random(0)
    for _ in range(2000):
        for found in parse_tracebacks("".join(generator.choices(pieces, k=40))):
            assert found.frames
            assert all(frame.path and frame.line >= 0 for frame in found.frames)


@pytest.mark.parametrize(
    ("foreign", "expected"),
    [
        ("/home/ann/code/src/shop/utils.py", "src/shop/utils.py"),
        (r"C:\Python312\Lib\site-packages\Shop\tax\utils.py", "src/shop/tax/utils.py"),
        ("/venv/lib/python3.9/site-packages/shop/__init__.py", "src/shop/__init__.py"),
        ("tax/utils.py", "src/shop/tax/utils.py"),
        ("/srv/app/main.py", "main.py"),
        ("../tests/test_a.py", "tests/test_a.py"),
        ("utils.py", None),
        ("/venv/lib/python3.9/site-packages/other/utils.py", None),
        ("/venv/lib/python3.9/site-packages/other/main.py", None),
        ("/usr/lib/python3.12/unittest/main.py", None),
        ("/home/ann/other/utils.py", None),
        ("", None),
    ],
)
def test_paths_from_other_machines(foreign, expected):
    files = ["main.py", "tests/test_a.py"]
    files += [f"src/shop/{name}.py" for name in ("__init__", "utils", "tax/__init__", "tax/utils")]
    assert PathMatcher(files).match(foreign) == expected
