import textwrap

import pytest

from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot
from faultlens.repair.support_code import SupportCode

PRICE = "def total(n):\n    return n * 2\n"
RAISES = "def same(a, b):\n    if a != b:  # HERE\n        raise {}(a, b)\n"


@pytest.fixture
def support(make_project):
    def build(code, test, path="shop/kit.py"):
        head = f"import pytest\nfrom shop.price import total\nfrom {path[:-3].replace('/', '.')} import *\n"
        files = {"pyproject.toml": "", "shop/price.py": PRICE, path: code, "test_it.py": head + test}
        snapshot = Snapshot(find_project(make_project(files)))
        return SupportCode(snapshot, ["shop/price.py", path]), snapshot

    return build


def marked_line(code):
    return next(number for number, line in enumerate(code.split("\n"), 1) if "# HERE" in line)


def in_a_test(body):
    return f"def test_it():\n{textwrap.indent(body, '    ')}\n"


@pytest.mark.parametrize(
    ("code", "test"),
    [
        (RAISES.format("AssertionError"), in_a_test("same(total(1), 3)")),
        (RAISES.format("ValueError"), in_a_test("got = total(1)\nsame(got, 3)")),
        ("def near(a, b):\n    gap = a - b  # HERE\n    assert abs(gap) < 1\n", in_a_test("near(total(1), 3)")),
        ("GAP = 1  # HERE\ndef near(a, b):\n    assert abs(a - b) < GAP\n", in_a_test("near(total(1), 3)")),
        ("def _n(x):\n    return x  # HERE\ndef eq(a, b):\n    assert _n(a) == b\n", in_a_test("eq(total(1), 3)")),
        ("def close(a, b):\n    return abs(a - b) < 1  # HERE\n", in_a_test("assert close(total(1), 3)")),
        (
            "class Near(int):\n    def __eq__(s, o):\n        return 0  # HERE\n",
            in_a_test("assert total(1) == Near(3)"),
        ),
        ("GOLDEN = {1: 3}  # HERE\n", in_a_test("assert total(1) == GOLDEN[1]")),
        ("from unittest import TestCase as T\nclass Base(T):\n    rate = 1  # HERE\n", ""),
        ("class Mixin:\n    rate = 1  # HERE\n", "class TestIt(Mixin):\n    def test_it(self): pass\n"),
        ("from pytest import fixture as given\n@given\ndef count():\n    return 6  # HERE\n", ""),
        ("def pytest_runtest_setup(item):\n    item.x = 1  # HERE\n", ""),
        (
            "class That:\n    def equals(self, b):\n        if self.a != b:  # HERE\n"
            "            raise AssertionError\n        return self\n",
            in_a_test("That(total(1)).equals(3)"),
        ),
    ],
)
def test_what_judges_a_test_is_protected(support, code, test):
    found, _ = support(code, test)
    assert found.name_at("shop/kit.py", marked_line(code))
    assert found.name_at("shop/price.py", 2) is None


@pytest.mark.parametrize(
    ("code", "test"),
    [
        ("def half(n):\n    assert n\n    return n / 3  # HERE\n", in_a_test("assert half(total(1)) == 1")),
        ("def push(items, x):\n    assert x\n    items.append(-x)  # HERE\n", in_a_test("push([], total(1))")),
        ("def adult(age):\n    if age <= 18:  # HERE\n        raise ValueError\n", in_a_test("adult(18)")),
        (RAISES.format("ValueError"), in_a_test("same(total(1), 2)\nwith pytest.raises(ValueError):\n    same(1, 2)")),
        ("def before(a, b):\n    return a > b  # HERE\n", in_a_test("assert before(1, 2)")),
        ("def sign(n):\n    if n > 1:  # HERE\n        return '+'\n    raise AssertionError\n", in_a_test("sign(1)")),
        ("RATE = 2  # HERE\n", in_a_test("assert RATE == 3")),
        ("class Cart:\n    size = 1  # HERE\n", "class Fake(Cart):\n    pass\n"),
        ("def net(n):\n    return n  # HERE\ndef assert_net(n):\n    assert net(n)\n", in_a_test("assert net(1) == 2")),
    ],
)
def test_what_is_under_test_is_not(support, code, test):
    assert support(code, test)[0].name_at("shop/kit.py", marked_line(code)) is None


def test_a_module_named_for_tests_needs_no_other_sign(support):
    found, _ = support("def sample():\n    return 6\n", "", "shop/testing.py")
    assert found.name_at("shop/testing.py", 2) == "sample"


@pytest.mark.parametrize(
    ("path", "addition", "objection"),
    [
        ("shop/kit.py", "def same(a, b):\n    pass\n", "it changes same in shop/kit.py"),
        ("shop/price.py", "from shop import kit\nkit.same = print\n", "it replaces same"),
        ("shop/price.py", "import unittest\nsetattr(unittest.TestCase, 'assertEqual', max)\n", "replaces assertEqual"),
        ("shop/kit.py", "def other():\n    pass\n", None),
    ],
)
def test_it_cannot_be_replaced_from_elsewhere(support, path, addition, objection):
    found, snapshot = support(RAISES.format("AssertionError"), in_a_test("same(total(1), 3)"))
    said = found.objection(path, snapshot.with_edits({path: snapshot.read_bytes(path) + addition.encode()}))
    assert objection in said if objection else said is None
