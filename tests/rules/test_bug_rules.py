"""What the rules about values and paths report, and what they must leave alone, beyond their own examples."""

import pytest
from rule_cases import expect

import faultlens

CASES = {
    "unbound-on-one-path": """
        def logged(order):
            if order.items:
                first = order.items[0]
            else:
                log.warning("empty")
            return first  # flagged
        def label(order, verbose=False):
            if verbose:
                details = order.describe()
            return details  # flagged
        def stopped(parser, order):
            if order.items:
                first = order.items[0]
            else:
                parser.error("empty")
            return first
        def left_meanwhile(order):
            if order.items:
                first = order.items[0]
            if not order.items:
                return None
            return first
        def all_cases(kind):
            if kind == "a":
                size = 1
            return size
        def from_an_earlier_round(rows):
            for row in rows:
                if row.is_heading:
                    heading = row
                print(heading)
        def flagged_earlier(order):
            is_known = False
            if order.items:
                first, is_known = order.items[0], True
            if is_known:
                return first
        def closed(path):
            try:
                file = open(path)
                return file.read()
            except Exception:
                file.close()  # flagged
        try:
            import yaml
        except ImportError:
            pass
        def has_yaml():
            return yaml is not None  # flagged
        def raised_later(text):
            try:
                word = text.strip()
                return int(word)
            except ValueError:
                pass
            return word
    """,
    "undefined-name": """
        def in_the_other_branch(year):
            if year < 2000:
                sign = "-"
            else:
                sign += "A"  # flagged
        def deleted_by_its_handler(name):
            error = None
            try:
                return load(name)  # flagged
            except OSError as error:
                pass
            raise LookupError(name) from error  # flagged
        def size(item):
            if hasattr(item, "size"):
                return item.size
            raise TypeError(thing)  # flagged
    """,
    "none-used": """
        def wrong_way_round(order):
            return order is None and order.late  # flagged
        def right_way_round(order):
            return order is None or order.late
        def mended(order):
            if order is None:
                order = make()
            return order.late
        def in_place():
            names = ["b", "a"]
            ordered = names.sort()
            return ordered[0]  # flagged
        def never_left_out(headers=None):
            return headers.keys()
        never_left_out({})
        class Hook:
            def find(self):
                self.looked = True
            def use(self):
                return self.find().name
        class Real(Hook):
            def find(self):
                return self
    """,
    "missing-attribute": """
        class Account:
            def __init__(self):
                self.__owner = None
        class Savings(Account):
            def owner(self):
                name = self._Account__owner
                return self.balance_of_nobody  # flagged
        class SizeMixin:
            def __init__(self): ...
            def area(self):
                return self.given_elsewhere
        def annotated(account: Account):
            return account.of_another_class
    """,
    "wrong-type": """
        import base64, os
        def length(name):
            return name.strip()
        def uses(rows, raw):
            count = 0
            for row in rows:
                count += 1
                if len(count) > 3:  # flagged
                    break
            pairs = dict(rows).items()
            pairs.sort()  # flagged
            pairs = list(pairs)
            pairs.sort()
            print(zip(rows, rows)[0])  # flagged
            print(base64.b64decode(raw).split(","))  # flagged
            print(str.split("a b"), os.path.join("a", "b").upper(), "%d" % count, [1] * count)
            length(3)  # flagged
            raise ValueError("%s is wrong") % raw  # flagged
        def asks(flag):
            name = "a"
            if isinstance(name, bytes):
                name = name.decode()
        class Reactor:
            def __init__(self):
                self.readers = set()
                self.writers = set()
            def add(self, one):
                self.readers.append(one)  # flagged
                self.writers.append(one)
        class Listing(Reactor):
            def reset(self):
                self.writers = []
    """,
    "missing-module-attribute": """
        import collections, os, sys, tty, logging.handlers
        print(collections.Mapping)  # flagged
        print(os.path.exist("a"))  # flagged
        print(os.sys, os.startfile, tty.tcgetattr, logging.handlers.SMTPHandler, collections.abc.Mapping)
        if sys.version_info < (3,):
            print(sys.maxint)
    """,
    "missing-import-name": """
        from collections import Callable  # flagged
        from os.path import join
        from concurrent import futures
        try:
            from itertools import zip_longest
        except:
            from itertools import izip_longest
    """,
    "maybe-none": """
        import os, re
        def uses(line, options, log=None):
            log.info(line)  # flagged
            found = re.search("a", line)
            if not found:
                return getattr(options, "name", "").upper() + os.getenv("HOME", "")
            return found.group(), options.get("tries") > 0  # flagged
    """,
    "format-mismatch": """
        def texts(a, b, rest, names):
            "%s and %s" % (a,)  # flagged
            "%(a)s %(b)s" % {"a": a}  # flagged
            "100% wrong %s" % a  # flagged
            "%s".format(a)  # flagged
            "{0} {1}".format(a)  # flagged
            "%s %s" % (a, *rest), "%(a)s" % names, "{a.b} {0[1]}".format(a, a=b), "{} {b}".format(*rest, **names)
    """,
    "exhausted-iterator": """
        def table(rows, columns):
            names = (column.name for column in columns)
            for row in rows:
                print([row[name] for name in names])  # flagged
        def either(rows, is_sorted):
            lines = map(str, rows)
            if is_sorted:
                return sorted(lines)
            return list(lines)
    """,
    "constant-condition": """
        def tests(kind, name, data):
            assert (kind, "is needed")  # flagged
            if kind != "a" or kind != "b":  # flagged
                return name.lower == "x"  # flagged
            print(kind != "a" and kind != "b", len(data) == 1.0)
            return "x".encode() == "x"  # flagged
    """,
    "call-signature": """
        from dataclasses import dataclass, field
        @dataclass
        class Item:
            name: str
            price: int = 0
            total: int = field(init=False)
        @dataclass
        class Book(Item):
            price: int
            pages: int = field(kw_only=True)
        Book("Atlas", pages=9)
        Book("Atlas", 1, 9)  # flagged
        Book("Atlas", total=1, pages=9)  # flagged
        import enum, json, tkinter.messagebox
        json.dumps(1, ident=2), enum.Enum("Kind", "a b"), tkinter.messagebox.showinfo("a", master=None)
        {}.get("a", default=1, other=2)  # flagged
        json.JSONDecodeError("no position")  # flagged
        def hook(one): ...
        try:
            hook(1)
        except TypeError:
            hook(1, 2)
    """,
}


@pytest.mark.parametrize("rule", CASES)
def test_what_is_reported(rule):
    expect(rule, CASES[rule])


def test_a_none_from_another_file_shows_its_way(make_project):
    mail, app = "def send(text, headers=None):\n    headers.clear()\n", "import mail\nmail.send('a')\n"
    root = make_project({"pyproject.toml": "", "mail.py": mail, "app.py": app})
    (finding,) = faultlens.check(root, select=["none-used"]).findings
    assert [(step.path, step.line) for step in finding.flow] == [("app.py", 2), ("mail.py", 2)]


@pytest.mark.parametrize(("count", "reported"), [(2, 2), (3, 0)])
def test_a_name_that_many_files_use_comes_from_a_loader(make_project, count, reported):
    root = make_project({"pyproject.toml": "", **{f"part{n}.py": "builder.add(1)\n" for n in range(count)}})
    assert len(faultlens.check(root, select=["undefined-name"]).findings) == reported


def test_a_lazy_package_does_not_hide_a_missing_submodule():
    package = {"shop/__init__.py": "def __getattr__(name): ...\n", "shop/cart.py": ""}
    code = "from shop import anything\nimport shop.cart\nfrom shop.basket import add  # flagged\n"
    expect("missing-import-name", code, files=package)


def test_globals_that_are_copied_in_from_another_module():
    expect("undefined-name", "import socket\nfrom tools import copy_names\ncopy_names(socket, globals())\nAF_INET\n")


def test_the_stubs_of_the_projects_environment_are_read_and_followed_as_they_change(make_project):
    packages = ".venv/lib/python3.12/site-packages"
    root = make_project(
        {"pyproject.toml": "", f"{packages}/other.py": "", "m.py": "import post\npost.send(1, too='a')\n"}
    )
    assert faultlens.check(root).findings == ()
    (root / packages / "post").mkdir()
    (root / packages / "post/core.py").write_text("def send(text, to=''): ...\n")
    (root / packages / "post-stubs").mkdir()
    (root / packages / "post-stubs/__init__.pyi").write_text("from .core import send as send\n")
    (root / packages / "post-stubs/core.pyi").write_text("def send(text: str, to: str = ...) -> None: ...\n")
    (finding,) = faultlens.check(root).findings
    assert finding.message == "`post.send` has no parameter `too`; did you mean `to`?"


def test_a_generated_file_and_a_namespace_package_are_left_alone():
    expect("undefined-name", "# This file was automatically generated.\nprint(left_over)\n")
    expect("missing-import-name", "from twisted.internet import reactor\n", files={"twisted/plugins/ours.py": ""})


@pytest.mark.parametrize(
    "code",
    [
        '__all__ = ["f(", ""]\n',
        "def f(check, x=None):\n    if check(x).isinstance():\n        return x.a + y\n",
        'def f(x: "' + "-" * 7000 + '1"):\n    return y\n',
    ],
    ids=["exports that are no names", "a method named isinstance", "a deep annotation"],
)
def test_odd_code_stops_no_rule(make_project, code):
    result = faultlens.check(make_project({"pyproject.toml": "", "odd.py": code}), select=["all"])
    assert "undefined-name" in {one.rule for one in result.findings}
    assert not result.warnings
