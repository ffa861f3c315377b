import ast
import random
import textwrap
from pathlib import Path

import pytest

from faultlens.engine.tracebacks import Traceback
from faultlens.execution import runs
from faultlens.project.root import Project
from faultlens.project.settings import Settings
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import decode_source
from faultlens.repair.parsed_source import ParsedSource
from faultlens.repair.proposals import Symptoms
from faultlens.repair.proposers.search import EditSearch
from faultlens.repair.scope import RepairScope
from faultlens.repair.swaps import swap_for
from faultlens.results.suspects import Suspect
from faultlens.rules.linter import linter_for


def proposals(data, lines, error="AssertionError", message=""):
    start = Snapshot(Project(Path.cwd().resolve(), Settings(), None)).with_edits({"a.py": data})
    scope = RepairScope(start, ["a.py"], linter_for(start.project, [], []))
    suspects = [Suspect(path="a.py", line=n, end_line=n, name="", score=1, reasons=()) for n in lines]
    failure = runs.TestRecord("t", "failed", failure=runs.Failure("call", (Traceback((), error, message),)))
    search = EditSearch(Symptoms(scope, start, failures=[failure], suspects=suspects))
    return [*search.first_edits(), *search.later_edits()]


def function(body):
    return ("def f(a, b, items):\n" + textwrap.indent(body, "    ") + "\n").encode()


@pytest.mark.parametrize(
    ("wrong", "right", "error"),
    [
        ("return 'é' in items and a<b  # why", "return 'é' in items and a<=b  # why", ""),
        ("return items[len(items)]", "return items[len(items) - 1]", ""),
        ("return a * len(items)", "return a * (len(items) + 1)", ""),
        ("return divmod(b, a)", "return divmod(a, b)", ""),
        ("return a + a", "return a + b", ""),
        ("return min(x for x in items)", "return max(x for x in items)", ""),
        ("return a + b / 2", "return (a + b) / 2", ""),
        ("return a or b and items", "return a or b", ""),
        ("return sorted(items)", "return sorted(items, reverse=True)", ""),
        ("return 1 if a else b", "return 1 if a is not None else b", ""),
        ('return a.split(";")', 'return a.split(",")', ""),
        ("return a.strip()", "if a is None:\n    return None\nreturn a.strip()", "AttributeError"),
        ("return sum(items) / len(items)", "if not items:\n    return 0\nreturn sum(items) / len(items)", "ValueError"),
        ("return items[a]", "return items.get(a)", "KeyError"),
        ("return a or 10", "return a if a is not None else 10", ""),
        ("if items.get(a):\n    b()", "if a in items:\n    b()", ""),
        ("return items.get(a, 1)", "return items.get(a) or 1", ""),
        ("for k, v in items:\n    b(k, v)", "for k, v in items.items():\n    b(k, v)", ""),
        ("if a > 0:\n    return 1\nif b > 0:\n    pass", "if a >= 0:\n    return 1\nif b >= 0:\n    pass", ""),
        ("for x in items:\n    a += x\n    return a", "for x in items:\n    a += x\nreturn a", ""),
        ("while a < b:\n    items.pop()", "while a < b:\n    items.pop()\n    a += 1", "Timeout"),
        (
            "try:\n    int(a)\nexcept ValueError:\n    b()",
            "try:\n    int(a)\nexcept (ValueError, TypeError):\n    b()",
            "TypeError",
        ),
    ],
)
def test_the_right_edit_is_among_the_first(wrong, right, error):
    found = proposals(function(wrong), range(2, 6), error)[:60]
    assert function(right) in [proposal.patched().data for proposal in found]


@pytest.mark.parametrize(
    ("wrong", "right", "error", "message"),
    [
        ('return f"{a} iterms left"', 'return f"{a} items left"', "", "assert '3 iterms left' == '3 items left'"),
        ('return "Total:%d" % a', 'return "Total: %d" % a', "", "'Total: 3' != 'Total:3'"),
        ('return "{}(".format(a)', 'return "{}()".format(a)', "", "assert 'Query(' == 'Query()'"),
        ("return 'none'", "return 'it\\'s'", "", "assert 'none' == \"it's\""),
        ("return len(gone)", "return len(items)", "NameError", "name 'gone' is not defined"),
        ("return items[a, b]", "return items.get((a, b))", "KeyError", "(1, 2)"),
        ('return {"a": (a + 1)}', 'return {"a": (a + 1), "b": b}', "KeyError", "'b'"),
        ('return {"a": a}', 'return {"a": a, "b": b}', "KeyError", "'b'"),
        (
            "if a:\n    found = [a]\nreturn found",
            "found = []\nif a:\n    found = [a]\nreturn found",
            "UnboundLocalError",
            "cannot access local variable 'found'",
        ),
    ],
)
def test_the_failure_s_message_suggests_the_edit(wrong, right, error, message):
    found = proposals(function(wrong), range(2, 6), error, message)[:15]
    assert function(right) in [proposal.patched().data for proposal in found]


@pytest.mark.parametrize(
    ("wrong", "right"), [("key.seen[key]", "self.seen[key]"), ("self.seen[self]", "self.seen[key]")]
)
def test_self_and_another_variable_are_mistaken_for_each_other(wrong, right):
    code = "class A:\n    def f(self, key):\n        self.seen.clear()\n        return {}\n"
    found = proposals(code.format(wrong).encode(), [4])[:5]
    assert code.format(right) in [proposal.patched().text for proposal in found]


def test_self_is_tried_for_a_name_that_has_no_value():
    code = "class A:\n    def f(self, key):\n        self.seen.clear()\n        return {}.seen[key]\n"
    found = proposals(code.format("gone").encode(), [4], "NameError", "name 'gone' is not defined")[:5]
    assert code.format("self") in [proposal.patched().text for proposal in found]


def test_a_template_is_not_replaced_by_the_text_that_a_test_expects():
    found = proposals(function('return "{}(".format(a)'), [2], message="assert 'Query(' == 'Query()'")
    assert found
    assert not [proposal for proposal in found if "Query" in proposal.patched().text]


def test_a_key_is_spelt_as_the_file_spells_it_elsewhere():
    code = "def f(given):\n    return given.get('{}')\ndef g(given):\n    given['colour'] = given.pop('colour', 1)\n"
    assert proposals(code.format("coluor").encode(), [2])[0].patched().text == code.format("colour")


def test_a_missing_attribute_is_set_in_init():
    code = b"class A:\n    def __init__(self, size):\n        self.x = 1\n    def f(self):\n        return self.size\n"
    best = proposals(code, [5], "AttributeError", "'A' object has no attribute 'size'")[0]
    assert (best.line, best.patched().data) == (3, code.replace(b"= 1\n", b"= 1\n        self.size = size\n"))


def test_a_removal_ranks_below_a_change_of_the_same_condition():
    found = proposals(function("return a > 0 and b > 0"), [2])
    first_removal = next(position for position, proposal in enumerate(found) if proposal.removes_code)
    assert [proposal.excerpt() for proposal in found].index("return a >= 0 and b > 0") < first_removal


def test_docstrings_and_assertions_are_left_alone():
    assert proposals(function('""">>> f(1)\n2"""\nassert a > 1'), [2, 4]) == []


def test_a_string_of_several_lines_is_never_indented():
    found = proposals(b'def f(a, out):\n    out.write("""x\ny""")\n    out.write(a)\n', [2, 4])
    assert any(one.title == "Add a condition" for one in found)
    assert not any("x\n    y" in one.patched().text for one in found)


def expression(chance, depth=3):
    if depth == 0 or chance.random() < 0.2:
        return chance.choice(["a", "b", "items", "1", "-2", "'é'", "None", "True"])
    forms = ["({} + {})", "({}) ** ({})", "({} < {})", "({} and\n  {})", "(not {})", "len({})", "max({}, {})"]
    forms += [
        "items[{}:{}]",
        "({}).real",
        "({} if {} else {})",
        "[x for x in ({})]",
        "({}, {})",
        "sum(x for x in ({}))",
    ]
    return chance.choice(forms).format(
        *(f"({expression(chance, depth - 1)})" if chance.random() < 0.5 else chance.choice("ab") for _ in range(3))
    )


@pytest.mark.parametrize("seed", range(12))
def test_edits_keep_the_rest_of_the_file_and_agree_with_their_swaps(seed):
    chance = random.Random(seed)
    end, head = (
        chance.choice(["\n", "\r\n"]),
        chance.choice(["", "\ufeff"]) + "# é\nclass A:\n\tdef f(self, a, b, items):\n",
    )
    body = f"\t\tif {expression(chance)}:  # note\n\t\t\ta = {expression(chance)}\n\t\treturn {expression(chance)}\n"
    head, body, tail = (part.replace("\n", end).encode() for part in (head, body, "B  =  1 ;C = 2"))
    data = head + body + tail
    found, text = proposals(data, range(4, 4 + body.count(b"\n"))), ParsedSource(decode_source("a.py", data))
    sample, compiled = chance.sample(found, min(80, len(found))), 0
    for proposal in sample:
        new = proposal.patched().data
        assert new != data and new.startswith(head) and new.endswith(tail)
        assert new.count(b"\n") == new.count(end.encode())
        try:
            method = ast.parse(new).body[0].body[0]
        except SyntaxError:
            continue
        compiled += 1
        swap = swap_for(proposal, text)
        assert (swap.names, swap.line) == (("A", "f"), 3)
        assert ast.dump(ast.parse(swap.code).body[0].body[0]) == ast.dump(method)
    assert compiled >= 0.9 * len(sample) > 0
