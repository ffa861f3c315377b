"""One project holds a fault of each kind. A comment names the tests whose origin must hold its line, or must not."""

import json
import re

import pytest
from conftest import find_python

import faultlens
from faultlens.base.errors import FaultlensError
from faultlens.execution.options import RunOptions, command_for
from faultlens.execution.session import Session
from faultlens.inspection.origins import OriginStart, origin_of
from faultlens.project.root import find_project
from faultlens.reports.localization.origin import origin_lines

SOURCE = """
import asyncio
import enum
import json
import sqlite3
import threading
from dataclasses import dataclass

from shop.settings import FEE

RATES = {"DE": 19, "FR": 20}
TOUCHED = []


class Customer:
    def __init__(self, row):
        name, country = row.split(";")
        self.name = name.strip()  # not: missing_key
        self.country = country.strip()  # missing_key key_error


def rate(country):
    return RATES.get(country, 0)  # missing_key


def gross(customer, amount):
    tax = amount * rate(customer.country) // 100
    return amount + tax


def strict_rate(customer):
    return RATES[customer.country]


def label(first, last):
    greeting = "Dear " + first.title()
    surname = last.lower()  # part_of_text unittest helper
    return f"{greeting} {surname}, welcome"


@dataclass
class Line:
    name: str
    cents: int


def lines(rows):
    made = []
    for name, euros in rows:
        cents = euros * 10  # field_of_item
        made.append(Line(name, cents))
    return made


def doubled(numbers):
    for number in numbers:
        yield number + 2  # generator


def total(numbers):
    return sum([number for number in doubled(numbers)])


async def fetch(count):
    await asyncio.sleep(0)
    return count - 1  # coroutine


async def stock(count):
    found = await fetch(count)
    return {"stock": found}


def discounted(price, count):
    if count > 10:  # skipped_update
        price -= 5
    return price


def find(names, wanted):
    for name in names:
        if name == wanted.upper():  # none
            return name


def initial(names, wanted):
    name = find(names, wanted)
    return name.title()


def with_fee(amount):
    return amount + FEE


def padded(text, width=4):  # default
    return text.ljust(width)


def reply(amount):
    shown = f"{amount:.1f}"  # json
    note = "thanks".upper()
    return json.dumps({"note": note, "amount": shown})


def store(database, code):
    cleaned = code.strip()  # database
    database.execute("insert into codes values (?)", (cleaned,))


def stored(code):
    database = sqlite3.connect(":memory:")
    database.execute("create table codes (code)")
    store(database, code)
    return database


def check_age(age):
    if age < -10:  # not_raised
        raise ValueError(age)


def in_thread(count):
    results = []

    def work():
        results.append(count * 3)  # thread

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    return results


def announce(count):
    left = count - 2  # printed
    print("left:", left)


class Touchy:
    def __init__(self, size):
        self.size = size + 1  # touchy

    def touch(self, *_):
        TOUCHED.append(1)
        return 1

    __repr__ = __eq__ = __hash__ = __len__ = __bool__ = __getattr__ = __iter__ = touch
    __class__ = property(touch)


def size_of(size):
    held = {"one": Touchy(size)}
    for thing in [held["one"]]:
        return thing.size


def login(password):
    header = "Basic " + password  # secret
    return header


def bonus(kind):
    points = 0
    if kind == "gold":  # near_miss
        points = 10
    return points


class Size(enum.Enum):
    SMALL = 1
    LARGE = 2


POSTAGE = {Size.SMALL: 3}


def postage(size):
    return POSTAGE.get(size, 0)  # member


def view(count):
    return "left: " + count  # caught


def respond(count):
    try:
        view(count)
    except Exception:
        return 500
    return 200


def busy(count):
    spent = 0
    for number in range(count):
        spent += number
    return spent
"""

TESTS = """
import asyncio
import json
import unittest
import weakref

import pytest

from shop.app import *


def test_missing_key(): assert gross(Customer("Ann; fr"), 1000) == 1200
def test_key_error(): assert strict_rate(Customer("Ann; fr")) == 20
def test_part_of_text(): assert label("ann", "LEE") == "Dear Ann Lee, welcome"
def test_field_of_item(): assert lines([("tea", 0), ("cup", 3), ("pot", 0)])[1] == Line("cup", 300)
def test_generator(): assert total([3, 4]) == 14
def test_coroutine(): assert asyncio.run(stock(7)) == {"stock": 7}
def test_skipped_update(): assert discounted(50, 10) == 45
def test_none(): assert initial(["ann"], "ann") == "Ann"
def test_constant(): assert with_fee(100) == 125
def test_default(): assert padded("ab") == "ab   "
def test_json(): assert json.loads(reply(12)) == {"note": "THANKS", "amount": "12.00"}
def test_thread(): assert in_thread(4) == [8]
def test_secret(): assert login("hunter" + "22") == "Bearer"
def test_near_miss(): assert bonus("Gold") == 10
def test_member(): assert postage(Size.LARGE) == 5
def test_caught(): assert respond(3) == 200
def test_busy(): assert busy(30_000) == 0
def test_passing(): assert gross(Customer("Ann;DE"), 100) == 119

def test_database():
    database = stored(" fr ")
    (code,) = database.execute("select code from codes").fetchone()
    assert code == "FR"

def test_not_raised():
    with pytest.raises(ValueError):
        check_age(-1)

def test_printed(capsys):
    announce(9)
    assert capsys.readouterr().out == "left: 8\\n"

def test_touchy():
    size = size_of(5)
    thing = Touchy(1)
    reference = weakref.ref(thing)
    del thing
    if TOUCHED or reference() is not None:
        raise RuntimeError("tracing has changed the test")
    assert size == 5

def test_notices():
    import sys
    if type(sys._getframe().f_trace).__name__ != "FrameTracer":
        assert rate("DE") == 0

class TestLabel(unittest.TestCase):
    def test_unittest(self):
        self.assertEqual("Dear Ann Lee, welcome", label("ann", "LEE"))

    def assertGreets(self, name, expected):
        text = label("ann", name)
        self.assertIn(expected, text)

    def test_helper(self):
        self.assertGreets("LEE", "Ann Lee")
"""

FILES = {
    "shop/__init__.py": "",
    "shop/settings.py": "FEE = 52  # constant\n",
    "shop/app.py": SOURCE,
    "tests/test_app.py": TESTS,
}


def places(kind):
    """The lines that each test's origin must hold, or with "not: " must not."""
    found = {}
    for path, text in FILES.items():
        for number, line in enumerate(text.splitlines(), 1):
            if (comment := re.search(rf"  # {kind}([\w ]+)$", line)) is not None:
                for name in comment[1].split():
                    found.setdefault(name, set()).add((path, number))
    return found


class Traced:
    """The project, run once, with each test traced when it is asked for."""

    def __init__(self, session):
        self.session = session
        self.tests = {test.id.rpartition("::test_")[2]: test for test in session.run().tests}

    def __call__(self, name, start=None):
        return origin_of(self.session, self.tests[name], start)


def open_session(folder, python):
    for path, text in FILES.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    return Session(command_for(find_project(folder), folder, RunOptions(python=python)))


@pytest.fixture(scope="module")
def traced(tmp_path_factory, python):
    with open_session(tmp_path_factory.mktemp("my projé"), python) as session:
        yield Traced(session)


def misses(traced):
    wrong = {}
    for name, wanted in places("").items():
        origin = traced(name)
        steps = {(step.path, step.line) for step in origin.steps}
        if not wanted <= steps or steps & places("not: ").get(name, set()) or len(origin.steps) > 10:
            wrong[name] = origin_lines(origin)
    return wrong


def test_each_kind_of_flow_leads_to_the_fault(traced):
    assert len(places("")) == 22
    assert misses(traced) == {}


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14"])
def test_in_other_pythons(version, environment, tmp_path):
    if (base := find_python((version,))) is None:
        pytest.skip(f"no Python {version} here")
    with open_session(tmp_path, environment(base)) as session:
        assert misses(Traced(session)) == {}


def test_a_default_names_the_missing_key_and_follows_it(traced):
    origin = traced("missing_key")
    assert origin.is_conclusive
    assert [re.sub(r"shop/app.py:\d+ +", "", line) for line in origin_lines(origin)] == [
        "test_missing_key got 1000, and expects 1200",
        "   ← amount + tax = 1000",
        "   ← tax = 0",
        "   ← RATES.get(country, 0) = 0   (gave its default for 'fr'; the keys are 'DE', 'FR')",
        "   ← self.country = 'fr'",
    ]


def test_a_branch_and_a_caught_exception_say_what_they_did(traced):
    def said(name):
        (place,) = places("")[name]
        return next(
            (step.name, step.value, step.note) for step in traced(name).steps if (step.path, step.line) == place
        )

    assert said("skipped_update") == ("count > 10", "False", "so an update of price was skipped")
    assert said("near_miss") == ("kind == 'gold'", "False", "'Gold' is nearly 'gold'")
    assert said("member")[2] == "gave its default for <Size.LARGE: 2>; the keys are <Size.SMALL: 1>"
    assert said("caught")[2].startswith("raised TypeError(")


@pytest.mark.slow
def test_in_python_3_9_under_unittest(make_project):
    if (python := find_python(("3.9",))) is None:
        pytest.skip("no Python 3.9 here")
    tests = """
        import unittest
        from shop.app import *
        class Tax(unittest.TestCase):
            def test_gross(self): self.assertEqual(gross(Customer("Ann; fr"), 1000), 1200)
    """
    root = make_project(FILES | {"shop/app.py": SOURCE.encode(), "tests/__init__.py": "", "tests/test_app.py": tests})
    (group,) = faultlens.localize(root, python=python, runner="unittest").groups
    assert places("")["missing_key"] <= {(step.path, step.line) for step in group.origin}


def test_the_expected_side_may_come_first(traced):
    origin = traced("unittest")
    assert (origin.got, origin.expected) == ("'Dear Ann lee, welcome'", "'Dear Ann Lee, welcome'")


def test_a_secret_is_masked(traced):
    text = "\n".join(origin_lines(traced("secret"))) + str(traced("secret").steps)
    assert "'Basic [masked]'" in text
    assert "hunter22" not in text


def test_an_origin_says_why_it_is_empty_or_cut_short(traced):
    busy = traced("busy")
    assert (busy.limit, busy.is_conclusive) == ("Part of the test was not traced, so steps may be missing.", False)
    assert ("spent", "449985000") in [(step.name, step.value) for step in busy.steps]
    assert (traced("notices").steps, traced("passing").steps) == ((), ())
    assert "ended differently" in traced("notices").limit
    assert "did not fail" in traced("passing").limit


def test_a_variable_is_followed_from_a_line_of_a_passing_test(traced):
    line = SOURCE.splitlines().index("def rate(country):") + 2
    steps = traced("passing", OriginStart("shop/app.py", line, "country")).steps
    assert [(step.name, step.value) for step in steps] == [
        ("country", "'DE'"),
        ("country", "'DE'"),
        ("self.country", "'DE'"),
        ("country", "'DE'"),
        ("row", "'Ann;DE'"),
    ]
    assert traced("passing", OriginStart("shop/app.py", line, "nothing")).limit.startswith("nothing has no value")
    assert traced("default", OriginStart("shop/app.py", line, "country")).limit.startswith("The test does not run")
    with pytest.raises(FaultlensError, match="is not a variable"):
        OriginStart("shop/app.py", line, "rate()")


def test_failures_with_one_origin_are_one_group(make_project, python):
    files = {
        "shop/__init__.py": "",
        "shop/app.py": SOURCE.encode(),
        "shop/settings.py": "FEE = 1\n",
        "tests/test_app.py": """
            from shop.app import *
            def test_gross(): assert gross(Customer("Ann; fr"), 1000) == 1200
            def test_strict(): assert strict_rate(Customer("Bo; de")) == 19
            def test_label(): assert label("ann", "LEE") == "Dear Ann Lee, welcome"
            def test_name(): assert Customer("Cy;DE").name == "Cy"
        """,
    }
    group, other = faultlens.localize(make_project(files), python=python).groups
    assert (len(group.tests), other.tests) == (2, ("tests/test_app.py::test_label",))
    assert places("")["key_error"] <= {(step.path, step.line) for step in group.origin}


def test_a_program_is_followed_from_what_it_printed(make_project, cli, python):
    script = """
        import sys
        amount = 100 * int(sys.argv[1])
        if amount > 1000:
            amount -= amount // 100
        print("pay", amount)
        print("Goodbye")
    """
    arguments = ["--run", "bill.py 12", "--expect", "pay 1080", "--python", python, "--format", "json"]
    steps = json.loads(cli(make_project({"bill.py": script}), "localize", *arguments).stdout)["groups"][0]["origin"]
    assert [(step["line"], step["value"]) for step in steps] == [(5, ""), (4, "1188"), (3, "True"), (2, "1200")]


def test_of_several_rows_the_wrong_one_is_followed(make_project, python):
    source = """
        from dataclasses import dataclass
        @dataclass
        class Customer:
            name: str
            country: str
        def read(row):
            name, country = row.split(";")
            return Customer(name.strip(), country.strip())
        def taxes(customers):
            rows = []
            for customer in customers:
                rows.append({"DE": 19, "FR": 20}.get(customer.country, 0) * 10)
            return rows
    """
    test = """
        from shop import *
        def test_taxes(): assert taxes([read(row) for row in ("Ada;DE", "Blaise; fr")]) == [190, 200]
    """
    root = make_project({"pytest.ini": "", "shop.py": source, "test_shop.py": test})
    steps = faultlens.localize(root, python=python).groups[0].origin
    assert [step.value for step in steps if (step.path, step.line) == ("shop.py", 8)] == [
        "Customer(name='Blaise', country='fr')"
    ]
