"""Which visit to a statement is shown, with which expressions, and the sides of the assertion."""

import ast
import textwrap

import pytest

from faultlens.engine.syntax.outline import outline_of
from faultlens.execution.options import RunOptions, command_for
from faultlens.execution.session import Session
from faultlens.execution.values import values_at
from faultlens.localization.failing_tests.expressions import expressions_of
from faultlens.localization.failing_tests.values import suspect_watch
from faultlens.project.root import find_project

SOURCE = """
    def parse(texts):
        numbers = []
        for text in texts:
            try:
                number = int(text)  # parse
            except ValueError:
                number = None
            numbers.append(number)  # append
        return numbers
    def invert(rows):
        for row in rows:
            size = row["size"]  # size
            yield 1 / size  # divide
    def label(people):
        labels = []
        for person in people:
            name = person.name[:5]  # cut
            labels.append(name)
        return labels
    def total(prices):
        amount = 0
        for price in prices:
            if price > 100:  # branch
                price = 100
            amount += price  # add
        return amount
    def upper(people):
        return [person.name.upper() for person in people]  # comprehension
    def connect(settings, key, row):
        return [settings[key], row["token"]]  # secret
    class Person:
        def __init__(self, name): self.name = name
        @property
        def initial(self): return self.name[0]
    def initial(person):
        return person.initial  # property
"""
TESTS = """
    import unittest
    from shop import *
    def test_kind(): assert sum(parse(["1", "2", "x", "4", "5"])) == 12
    def test_late(): list(invert([{"size": 1}] * 9000 + [{"size": 0}, {"size": 1}]))
    def test_raise(): list(invert([{"size": 1}, {"size": -1}, {"size": 1}, {"size": 0}]))
    def test_match():
        assert label(map(Person, ["Ann", "Roberta", "Cy", "Di"])) == [
            "Ann", "Roberta", "Cy", "Di",
        ]
    def test_branch(): assert total([10, 20, 150, 30, 40]) == 250
    def test_alike(): assert total([10, 20, 30]) == 61
    def test_comprehension(): upper([Person("a"), Person(None), Person("c")])
    def test_secret(): assert not connect({"password": "hun" + "ter22"}, "password", {"token": "ab12" * 4})
    def test_property(): assert {"b": initial(Person("Ann")), "a": [{1, 2}]} == {"a": [{2, 1}], "b": "B"}
    class Text(unittest.TestCase):
        def test_text(self): self.assertEqual("x" * 5000 + initial(Person("Ann")) + "\\nend", "x" * 5000 + "B\\nend")
"""


@pytest.fixture(scope="module")
def visit(tmp_path_factory, python):
    """A test's visit to the statement with a comment."""
    root = tmp_path_factory.mktemp("project")
    for name, text in {"pytest.ini": "", "shop.py": SOURCE, "test_shop.py": TESTS}.items():
        (root / name).write_text(textwrap.dedent(text))
    with Session(command_for(find_project(root), root, RunOptions(python=python))) as session:
        source = session.snapshot.source("shop.py")
        marked = {line.partition("# ")[2]: number for number, line in enumerate(source.lines, 1) if "# " in line}
        watches = [suspect_watch(outline_of(source).at_line[line]) for line in marked.values()]
        seen = {test.id.rpartition("_")[2]: values_at(session, test, watches) for test in session.run().failing}
    return lambda test, mark: next(one for one in seen[test] if one.watch.line == marked[mark])


@pytest.mark.parametrize(
    ("test", "mark", "number", "why", "before"),
    [
        ("raise", "divide", 4, "raised", {"size": "0"}),
        ("raise", "size", 4, "", {"row['size']": "0"}),
        ("late", "divide", 9001, "raised", {"size": "0"}),
        ("kind", "parse", 3, "unusual", {"text": "'x'"}),
        ("kind", "append", 3, "unusual", {"numbers": "[1, 2]", "number": "None"}),
        ("match", "cut", 2, "values", {"person.name": "'Roberta'"}),
        ("branch", "branch", 3, "unusual", {"price": "150"}),
        ("branch", "add", 3, "", {"price": "100", "amount": "30"}),
        ("alike", "add", 3, "", {"price": "30", "amount": "30"}),
        ("property", "property", 1, "", {"person": "Person(name='Ann')"}),
    ],
)
def test_the_visit_that_mattered_is_chosen(visit, test, mark, number, why, before):
    chosen = visit(test, mark)
    assert (chosen.number, chosen.why, dict(chosen.before)) == (number, why, before)


def test_a_comprehension_that_raises_shows_its_item(visit):
    assert visit("comprehension", "comprehension").before[0] == ("person.name", "None")


def test_an_item_is_masked_by_its_key(visit):
    values = dict(visit("secret", "secret").before)
    assert values["settings[key]"] == values["row['token']"] == "'[masked]'"


def test_both_sides_of_the_assertion_are_kept(visit):
    assert visit("match", "cut").comparison.left == "[\n  'Ann',\n  'Rober',\n  'Cy',\n  'Di',\n]"
    assert visit("property", "property").comparison.right == "{\n  'a': [{1, 2}],\n  'b': 'B',\n}"
    assert visit("text", "property").comparison.left == "…" + "x" * 1000 + "A\nend"
    assert visit("raise", "divide").comparison is None


@pytest.mark.parametrize(
    ("statement", "reads", "writes"),
    [
        (
            "tax = rates.get(order.customer.country, 0)",
            ["order.customer.country", "rates[order.customer.country]"],
            ["tax"],
        ),
        ("self.sums[key] += self.scale(row['net'])", ["key", "row['net']", "self.sums[key]"], ["self.sums[key]"]),
        ("self.items.append(text[1:].strip())", ["text", "self.items"], ["self.items"]),
        ("for a, b in sorted(pairs, key=lambda pair: pair[0]): c = d", ["pairs"], ["a", "b"]),
    ],
)
def test_the_expressions_of_a_statement(statement, reads, writes):
    found = expressions_of(ast.parse(statement).body[0])
    assert (found.reads, found.writes) == (reads, writes)
