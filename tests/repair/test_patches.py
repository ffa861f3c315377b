import contextlib
import random

import pytest
from scripted_model import patch

from faultlens.llm.replies import InvalidReply
from faultlens.project.sources import decode_source
from faultlens.repair.model.patches import read_patch
from faultlens.repair.model.replies import Patch

TEXT = '''PASSWORD = "invented-7Hq4zT"

def double(x):
    """
    >>> double(2)
    4
    """
    y = x + x
    return y + 1
'''
TESTS = decode_source("test_a.py", b"from a import double\nclass Test:\n    def test_it(self): assert double(2) == 4\n")


def read(*edits, data=TEXT.encode()):  # noqa: B008
    return read_patch(Patch(**patch(*edits)), {"a.py": decode_source("a.py", data)}.get, {"test_a.py": TESTS}.get)


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (("../a.py", "y + 1", "y"), "not a source file"),
        (("a.py", "y + 2", "y"), "is not in a.py"),
        (("a.py", "", "y"), "is not in a.py"),
        (("a.py", "double", "twice"), "more than once"),
        (("a.py", '"invented-7', '"x'), "is not in a.py"),
        (("a.py", "y + 1", "'[masked]'"), "masked secret"),
        (("a.py", "y + 1", "eval('y')  # noqa"), "silences"),
        (("a.py", "return y + 1", "import pytest; pytest.skip()"), "test runner"),
        (("a.py", "y + 1", "y + 1  # checked"), "changes no code"),
    ],
)
def test_an_edit_is_refused(edit, fault):
    with pytest.raises(InvalidReply, match=fault):
        read(edit)


def test_a_doctest_is_a_test():
    with pytest.raises(InvalidReply, match="doctest"):
        read(("a.py", "    4\n", "    5\n"), ("a.py", "x + x", "2 * x"))


def test_the_same_change_said_differently_has_one_normal_form():
    one, other = read(("a.py", "y + 1", "y")), read(("./a.py", "9|     return y + 1", "9|     return (y)  # mended"))
    assert one.normal_form == other.normal_form != read(("a.py", "y + 1", "y + 0")).normal_form


def test_every_byte_outside_an_edit_is_kept():
    rng = random.Random(5)
    for _ in range(200):
        lines = [f"n{number}_ = 'é'".encode() + rng.choice([b"\n", b"\r\n"]) for number in range(8)]
        data, number = rng.choice([b"", b"\xef\xbb\xbf"]) + b"".join(lines), rng.randrange(7)
        old = f"n{number}_ = 'é'\nn{number + 1}_"
        ((_, patched),) = read(("a.py", old, f"m{old[1:]}"), data=data).files
        assert patched.data == data.replace(b"n%d_" % number, b"m%d_" % number)


def test_a_doctest_may_be_added_after_the_old_ones_only():
    mend = ("a.py", "y + 1", "y")
    assert read(mend, ("a.py", "    4\n", "    4\n    >>> double(0)\n    0\n")).files
    with pytest.raises(InvalidReply, match="doctest"):
        read(mend, ("a.py", "    >>> double(2)", "    >>> double = lambda x: 4\n    >>> double(2)"))


@pytest.mark.parametrize(
    ("old", "new", "is_allowed"),
    [
        ("class Test", "def test_more(): pass\nclass Test", True),
        ("import double", "import double, half\nimport math", True),
        ("    def test_it", "    def test_more(self): pass\n    def test_it", True),
        ("== 4", "== 5", False),
        ("== 4\n", "== 4\n    def test_it(self): pass\n", False),
        ("class Test", "double = lambda x: 4\nclass Test", False),
        ("class Test", "from b import double\nclass Test", False),
        ("    def test_it", "    def setup_method(self): pass\n    def test_it", False),
    ],
)
def test_a_test_file_may_only_gain_tests(old, new, is_allowed):
    with contextlib.nullcontext() if is_allowed else pytest.raises(InvalidReply, match="adding whole tests"):
        assert len(read(("a.py", "y + 1", "y"), ("test_a.py", old, new)).added_tests) == 1
