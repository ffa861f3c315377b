import csv
import html
import io
import json
import quopri
import random
import re
import subprocess
import sys
import textwrap
import time
from urllib.parse import quote, quote_plus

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


@pytest.fixture(scope="module")
def crash(tmp_path_factory):
    root = tmp_path_factory.mktemp("crash") / "new releases"
    root.mkdir()
    (root / "shop.py").write_text(textwrap.dedent(SHOP["shop.py"]).lstrip())
    return output(root, "-c", "import shop; shop.total(0)").strip()


def each_line(template):
    return lambda text: "\n".join(template.format(n=n, line=line) for n, line in enumerate(text.splitlines(), 8))


def folded(text, width):
    return "\n".join(line[at : at + width] for line in text.splitlines() for at in range(0, len(line), width))


def as_csv(text):
    csv.writer(row := io.StringIO()).writerow(["ERROR", f"{text}\n"])
    return row.getvalue()


def highlighted(text):
    return html.escape(text).replace("File ", '<span class="k">File</span> ').replace("\n", "<br/>\n")


DRESSES = {
    "plain": str,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "colour": lambda text: f"\x1b[31m{text}\x1b[0m",
    "quoted": each_line("> {line}"),
    "compose": each_line("web_1 | 10:0{n} [{n}f] ERROR {line}"),
    "logging": each_line("ERROR:root:{line}"),
    "box": each_line("║ {line:<150} ║"),
    "table": each_line("| {n:<3}| {line:<150} |"),
    "json": lambda text: json.dumps({"level": "error", "exc": text, "type": "OtherError"}),
    "json after a time": lambda text: "10:00 " + json.dumps({"error": {"stack": [text]}}),
    "json in json": lambda text: json.dumps({"log": json.dumps({"exc": text}) + "\n", "stream": "stderr"}),
    "indented json": lambda text: json.dumps({"exc": text, "level": 40}, indent=2),
    "json from go": lambda text: json.dumps([text]).replace("<", "\\u003c").replace("/", "\\/"),
    "a record a line": lambda text: "\n".join(json.dumps({"log": f"{x}\n", "at": "9"}) for x in text.splitlines()),
    "logfmt": lambda text: f"level=error exc={json.dumps(text)} user=7",
    "repr": lambda text: repr(f"{text}\n"),
    "csv": as_csv,
    "syslog": lambda text: "Mar  3 10:15:02 box app[412]: failed#012" + text.replace("\n", "#012"),
    "html": lambda text: f"<pre>{html.escape(text)}</pre>",
    "html twice": lambda text: html.escape(html.escape(text)),
    "html with breaks": lambda text: html.escape(text, False).replace("  ", "&nbsp;&nbsp;").replace("\n", "<br>"),
    "highlighted": highlighted,
    "html in json": lambda text: json.dumps({"body": highlighted(text)}),
    "url": quote,
    "form": quote_plus,
    "semicolons": lambda text: "ERROR failed: " + text.replace("\n", ";"),
    "bars": lambda text: text.replace("\n", " | "),
    "carets": lambda text: text.replace("\n", "^J"),
    "spaces": lambda text: " ".join(line.strip() for line in text.splitlines() if "^" not in line),
    "curly quotes": lambda text: text.replace('File "', "File “").replace('", line', "”, line"),
    "single quotes": lambda text: re.sub(r'File "(.*?)"', r"File '\1'", text),
    "no quotes": lambda text: re.sub(r'File "(.*?)"', r"File \1", text),
    "no indentation": lambda text: "\n".join(map(str.strip, text.splitlines())),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
}


def assert_is_the_crash(text):
    [found] = parse_tracebacks(text)
    assert places(found) == [("<string>", 1, "<module>"), ("shop.py", 8, "total"), ("shop.py", 5, "price")], text
    assert (found.error, found.message) == ("Empty", "no items: 0")
    assert found.frames[1].source == "return price(count)"


@pytest.mark.parametrize("dress", DRESSES)
def test_a_traceback_as_logs_leave_it(crash, dress):
    assert_is_the_crash(DRESSES[dress](crash))


@pytest.mark.parametrize("dress", ["plain", "compose", "box", "json"])
def test_a_traceback_wrapped_at_any_width(crash, dress):
    for width in range(36, 140):
        assert_is_the_crash(DRESSES[dress](folded(crash, width)))
        assert_is_the_crash(DRESSES[dress]("\n".join(textwrap.fill(line, width) for line in crash.splitlines())))


@pytest.mark.parametrize("dress", [str, json.dumps, repr, lambda text: text.replace("\n", "\\n")])
def test_backslashes_of_a_windows_path_are_no_escapes(dress):
    [found] = parse_tracebacks(dress('Traceback:\n  File "C:\\new\\tax.py", line 3, in f\nKeyError: 6\n'))
    assert (places(found), found.error) == ([("tax.py", 3, "f")], "KeyError")


def test_a_path_wrapped_in_a_box_of_rich():
    [found] = parse_tracebacks(
        "╭─ Traceback (most recent call last) ─╮\n"
        "│ /home/ann/releases/2026/backend/sho │\n"
        "│ p/cart.py:14 in                     │\n"
        "│ total                               │\n"
        "│                                     │\n"
        "│ ❱ 14 │   return PRICES[count]       │\n"
        "╰─────────────────────────────────────╯\n"
        "KeyError: 6\n"
    )
    assert found.frames == (Frame("/home/ann/releases/2026/backend/shop/cart.py", 14, "total", "return PRICES[count]"),)


@pytest.mark.parametrize("piece", ['File "', "File ", 'File "a.py", line 1, in f ', '{"', "\\", "<br", 'File "\n', " "])
def test_repeated_fragments_take_linear_time(piece):
    started = time.process_time()
    parse_tracebacks('File "a.py", line 1\n' + piece * (100_000 // len(piece)))
    assert time.process_time() - started < 3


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


@pytest.mark.parametrize(
    "dress",
    [
        lambda text: textwrap.fill(text, 60),
        lambda text: folded(json.dumps({"error": text}), 70),
        lambda text: repr(text.splitlines(keepends=True)),
        lambda text: quopri.encodestring(text.replace("/srv", "/srv" * 15).encode()).decode(),
    ],
    ids=["joined and wrapped", "escaped and wrapped", "list", "mail"],
)
def test_several_changes_at_once(dress):
    frames = [f'  File "/srv/shop/cart.py", line {line}, in total\n    return price(count)\n' for line in (3, 12)]
    [found] = parse_tracebacks(dress(f"Traceback (most recent call last):\n{''.join(frames)}KeyError: 6"))
    assert (places(found), found.error) == ([("cart.py", 3, "total"), ("cart.py", 12, "total")], "KeyError")
    assert all(frame.path.endswith("/shop/cart.py") for frame in found.frames)


def test_a_chain_on_one_line_and_a_frame_in_a_sentence():
    text = 'Traceback (most recent call last): File "a.py", line {}, in f g() {}: 6 '
    chain = text.format(1, "KeyError") + "During handling of the above exception: " + text.format(2, "ValueError")
    assert [(places(one), one.error) for one in parse_tracebacks(chain)] == [
        ([("a.py", 1, "f")], "KeyError"),
        ([("a.py", 2, "f")], "ValueError"),
    ]
    [found] = parse_tracebacks('It stops at File "a.py", line 3, in f, with KeyError: 6')
    assert places(found) == [("a.py", 3, "f")]


def test_a_cut_off_traceback_keeps_its_frames_and_prose_has_none():
    [found] = parse_tracebacks('File "a.py", line 3, in f\n')
    assert (places(found), found.error) == ([("a.py", 3, "f")], "")
    assert parse_tracebacks("The total in cart.py is wrong.\nValueError: no") == []


def test_shuffled_fragments_never_break_the_parser():
    pieces = ['File "', "a.py", '", line ', "7", "9" * 5000, ", in f", "\n", "\n", "E   ", ":", " in ", "KeyError", " "]
    pieces += ["Traceback (most recent call last):", "(most recent call first)", "--> ", "\\n  File ", "<", ">", "\0"]
    generator = random.Random(0)
    for _ in range(600):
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
        ("/srv/shop/utils.pyc", "src/shop/utils.py"),
        (r"C:\app\shop\__pycache__\utils.cpython-311.opt-1.pyc", "src/shop/utils.py"),
        ("<frozen shop.tax.utils>", "src/shop/tax/utils.py"),
        ("<frozen shop.tax>", "src/shop/tax/__init__.py"),
        ("<frozen unittest.main>", None),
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
