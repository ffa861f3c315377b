import ast

import pytest

from faultlens.engine.syntax.parsing import parse
from faultlens.project.sources import UnusableSource, decode_source, fingerprint

NEWER = """\
type Pär[T: Bound = Fallback, *Ts, **P] = (list[T]
    | None); after = one
@decorator
async def first[T: (Left, "é"),
                U](item: T) -> U:
    try:
        pass
    except KeyError, (errors.Late):
        log(f"é{table["key"]!r:>{width()}} {{\\n" "plain", t"{hole}", last)
    f"{f"{"a" + inner(1)}"}".strip()
class Box[T]: pass
class Crate[T](Box[T]): type Own = int
"""


def tree_of(text):
    return parse(decode_source("a.py", text.encode()))


@pytest.mark.parametrize(
    "data",
    [
        "x = 'é'\ny = 2\n".encode(),
        "x = 'é'\r\ny = 2\r\n".encode("utf-8-sig"),
        "x = 'é'\ry = 2\r".encode(),
        "x = 'é'\n\fy = 2".encode(),
    ],
)
def test_line_ends_and_marks_do_not_matter(data):
    source = decode_source("a.py", data)
    assert [(node.lineno, node.value.value) for node in parse(source).body] == [(1, "é"), (2, 2)]
    assert len(source.lines) == 2


def test_a_declared_encoding_is_used_and_a_wrong_one_refused():
    assert decode_source("a.py", "# coding: latin-1\nx = 'é'".encode("latin-1")).lines[1] == "x = 'é'"
    for data in (b"\n\n\nx = '\xe9'", b"# coding: nonsense\n", b"# coding: hex\n", "x".encode("utf-16")):
        with pytest.raises(UnusableSource):
            decode_source("a.py", data)


def test_fingerprints_ignore_line_ends():
    assert fingerprint(b"a\r\nb") == fingerprint(b"a\nb") != fingerprint(b"a\nc")


def test_newer_syntax_keeps_every_name_in_its_place():
    lines = NEWER.encode().split(b"\n")
    names = [node for node in ast.walk(tree_of(NEWER)) if isinstance(node, ast.Name)]
    for node in names:
        assert lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode() == node.id
    expected = "Pär Bound Fallback after one decorator Left KeyError errors table width hole last inner Box Own"
    assert {node.id for node in names} >= set(expected.split())


def test_newer_syntax_keeps_its_structure():
    *_, function, box, crate = tree_of(NEWER).body
    assert [parameter.name for parameter in function.type_params] == ["T", "U"]
    assert [arg.arg for arg in function.args.args] == ["item"]
    assert (function.lineno, function.end_lineno, box.bases, len(crate.bases)) == (4, 10, [], 1)
    handler = function.body[0].handlers[0]
    assert ast.unparse(handler.type) == "(KeyError, errors.Late)"
    text = handler.body[0].value.args[0]
    assert "".join(part.value for part in text.values if isinstance(part, ast.Constant)) == "é {\nplain"


@pytest.mark.parametrize(
    ("text", "line"), [("type X = int\n\ndef f(:\n    pass\n", 3), ("x = f'a'\nprint 'a'\n", 2), ("x = (1,\n", 1)]
)
def test_a_real_syntax_error_stays_one(text, line):
    with pytest.raises(SyntaxError) as caught:
        tree_of(text)
    assert caught.value.lineno == line


@pytest.mark.parametrize("start", ["", "x = t'a'\n"])
@pytest.mark.parametrize(
    "deep",
    ["x = " + "(" * 5000 + ")" * 5000, "x = " + "-" * 50_000 + "1", "if a: pass\n" + "elif b: pass\n" * 20_000],
    ids=["brackets", "signs", "branches"],
)
def test_deep_nesting_is_refused(start, deep):
    with pytest.raises(UnusableSource, match="nested too deeply"):
        tree_of(start + deep)
