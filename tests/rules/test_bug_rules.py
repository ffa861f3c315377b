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
        def raised_later(text):
            try:
                word = text.strip()
                return int(word)
            except ValueError:
                pass
            return word
    """,
    "undefined-name": """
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
def test_a_name_that_many_files_need_on_import_comes_from_a_loader(make_project, count, reported):
    root = make_project({"pyproject.toml": "", **{f"part{n}.py": "builder.add(1)\n" for n in range(count)}})
    assert len(faultlens.check(root, select=["undefined-name"]).findings) == reported
