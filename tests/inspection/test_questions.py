"""Questions about real runs, through the API."""

import re

import pytest

from faultlens import FaultlensError, InspectSession
from faultlens.execution.launcher.process_group import can_fork

PROJECT = {
    "pytest.ini": "",
    "shop.py": '''
        import threading
        RATE = 3

        def price(count):
            """In cents."""
            if count < 0:
                raise ValueError(count)
            return sum(
                [RATE for _ in range(count)],
            )

        def total(counts, api_token="invented-7Hq4zT90"):
            result = 0
            for count in counts:
                result += price(count)
            with threading.Lock():
                result += 1
            return result

        def each(counts):
            for count in counts:
                yield price(count)

        def in_thread():
            thread = threading.Thread(target=price, args=(7,))
            thread.start()
            thread.join()
    ''',
    "test_shop.py": """
        import pytest, shop
        def test_empty(): assert shop.RATE
        def test_total_of_one(): assert shop.total([0]) == 1
        def test_total(): assert shop.total([1, 2, 3]) == 18
        def test_each():
            with pytest.raises(ValueError):
                list(shop.each([1, 2, -1]))
        def test_thread(): shop.in_thread()
        @pytest.mark.parametrize("count", [0, 1, 2])
        def test_price(count): assert shop.price(count) == 0
    """,
    "test_broken.py": "import nowhere\ndef test_it(): pass\n",
}


@pytest.fixture
def ask(make_project, python):
    with InspectSession(make_project(PROJECT), python=python) as session:
        yield session.inspect


def column(found, name):
    return [hit.values[name] for hit in found.hits]


def test_each_run_of_a_statement_is_one_hit_under_every_tracer(make_project, tracer):
    with InspectSession(make_project(PROJECT), python=tracer[1]) as session:
        counts = {line: session.inspect("test_total", at=f"shop.py:{line}").hit_count for line in (9, 14, 15, 16)}
    assert counts == {9: 3, 14: 4, 15: 3, 16: 1}


def test_variables_and_expressions_at_a_line(ask):
    found = ask("test_shop.py::test_total", at="shop.py:15")
    assert (found.outcome, found.message) == ("failed", "AssertionError: assert 19 == 18")
    assert (column(found, "result"), found.hits[0].call_path) == (["0", "3", "9"], ("test_total", "total"))
    assert "7Hq4" not in str(found)

    expressions = ["[c * count for c in counts]", "1 / (count - 2)", "exit()", "api_token"]
    (hit,) = ask("test_total", at="shop.py:15", expressions=expressions, when="count == 2").hits
    assert list(hit.values.values())[:2] == ["[2, 4, 6]", "<raises ZeroDivisionError('division by zero')>"]
    assert hit.values["exit()"].startswith("<raises") and "7Hq4" not in str(hit)
    assert column(ask("test_thread", at="shop.py:4"), "count") == ["7"]


def test_a_cut_answer_says_how_to_get_the_rest(ask):
    first = ask("test_total", at="shop.py:15", limit=2)
    assert (column(first, "count"), first.hit_count) == (["1", "2"], 3)
    assert first.notes == ("This is 1 to 2 of 3 hits: skip 2 for the next, or skip -1 for the last.",)
    assert column(ask("test_total", at="shop.py:15", skip=2), "count") == ["3"]
    assert [(call.number, call.returned) for call in ask("test_total", calls="price", skip=-2).calls] == [
        (2, "6"),
        (3, "9"),
    ]


def test_calls_end_by_returning_raising_or_yielding(ask):
    assert [(one.returned, one.raised) for one in ask("test_each", calls="shop.price").calls] == [
        ("3", None),
        ("6", None),
        (None, "ValueError"),
    ]
    (call,) = ask("test_each", calls="each").calls
    assert (call.arguments, call.yielded, call.raised) == ({"counts": "[1, 2, -1]"}, ("3", "6"), "ValueError")
    assert ask("test_each", calls="each", skip=1).call_count == 1


def test_a_passing_test_beside_it_and_an_origin(ask):
    found = ask("test_total", at="shop.py:18", origin="result", compare=True)
    assert (found.compared.test, column(found.compared, "result")) == ("test_shop.py::test_total_of_one", ["1"])
    assert {15, 17} <= {step.line for step in found.origin}
    chosen = ask("test_price")
    assert (chosen.test, chosen.origin[0].path) == ("test_shop.py::test_price[1]", "shop.py")


def test_an_empty_answer_says_why(ask):
    assert ask("test_total", at="shop.py:7").notes == ("The test does not run shop.py:7.",)
    assert "runs on import" in ask("test_total", at="shop.py:2").notes[0]
    assert "It raised NameError" in ask("test_total", at="shop.py:15", when="cuont").notes[0]
    assert ask("test_total", calls="each").notes == ("The test does not call each.",)
    assert "did not fail" in ask("test_empty").notes[0]


def test_a_bad_question_names_the_next_step(ask):
    for test, question, said in [
        ("test_shop.py::test_totl", {}, "Did you mean 'test_shop.py::test_total'?"),
        ("test_gone.py::test_it", {}, "There is no file test_gone.py"),
        ("test_broken.py::test_it", {}, "cannot be loaded: ModuleNotFoundError"),
        ("test_total", {"at": "shop.py"}, "not of the form PATH:LINE"),
        ("test_total", {"at": "shop.py:99"}, "has no line 99"),
        ("test_total", {"at": "shp.py:5"}, "Did you mean 'shop.py'?"),
        ("test_total", {"at": "shop.py:15", "expressions": ["x = 1"]}, "is not an expression"),
        ("test_total", {"expressions": ["x"]}, "Add --at"),
        ("test_total", {"calls": "prise"}, "Did you mean 'price'?"),
    ]:
        with pytest.raises(FaultlensError, match=re.escape(said)):
            ask(test, **question)


@pytest.mark.skipif(not can_fork(), reason="it is about forks")
def test_tests_are_collected_once_until_a_file_is_edited(make_project, python, tmp_path):
    log = tmp_path / "collections"
    writes = "def test_writes():\n    import shop\n    open('out.txt', 'a').write('x')\n    assert shop.total([1])\n"
    root = make_project({**PROJECT, "test_shop.py": f"open({str(log)!r}, 'a').write('+')\n{writes}"})
    with InspectSession(root, python=python) as session:
        results = [session.inspect("test_writes", calls="price").calls[0].returned for _ in range(3)]
        assert (results, log.read_text()) == (["3"] * 3, "+")
        make_project({"shop.py": PROJECT["shop.py"].replace("RATE = 3", "RATE = 40")})
        assert (session.inspect("test_writes", calls="price").calls[0].returned, log.read_text()) == ("40", "++")


def test_under_unittest(make_project, python):
    test = "import shop, unittest\nclass T(unittest.TestCase):\n    def test_it(self): assert shop.price(2) == 5\n"
    root = make_project({"setup.cfg": "", "shop.py": PROJECT["shop.py"], "test_u.py": test})
    with InspectSession(root, python=python, runner="unittest") as session:
        assert session.inspect("T.test_it", calls="price").calls[0].returned == "6"


def test_a_call_shows_what_it_changed_and_a_failure_its_assertion(make_project, python):
    source = "from xml.etree.ElementTree import SubElement\ndef grow(node, token): SubElement(node, 'b').text = token\n"
    test = "import a, xml.etree.ElementTree as E\ndef test():\n    assert a.grow(E.Element('p'), '1 days')\n"
    with InspectSession(make_project({"a.py": source, "test_a.py": test}), python=python) as session:
        found = session.inspect("test_a.py", calls="grow")
    assert found.calls[0].changed == {"node": "<Element 'p' [<Element 'b' text='1 days'>]>"}
    assert (found.failed_at.line, found.failed_code[:13]) == (3, "assert a.grow")
