import re
from dataclasses import replace

import pytest

import faultlens
from faultlens.execution.options import RunOptions, command_for
from faultlens.execution.recording import record_run
from faultlens.execution.session import Session
from faultlens.localization.causes.options import ExperimentOptions
from faultlens.localization.causes.pollution import pollution_causes
from faultlens.project.root import find_project

SOURCE = """
    import contextvars, functools, itertools, os, sqlite3, threading
    RATES, SEEN, HANDLERS, MODE, A, B = {"DE": 19}, [], {}, "live", 0, 0
    IDS, LOCAL, USER = itertools.count(1), threading.local(), contextvars.ContextVar("user", default=None)
    DATABASE = sqlite3.connect(":memory:"); DATABASE.execute("create table t (a)")
    def preview(country, percent):
        SEEN.append(country)
        rates = RATES
        rates[country] = percent  # entry
        return rates
    def add(item, cart=[]):  # default
        cart.append(item)  # default
        return cart
    class Cart:
        __slots__ = ("size",)
        items = set()
        def put(self, item):
            self.items.add(item)  # attribute
    SHARED = Cart()
    @functools.lru_cache  # cache
    def region():
        return os.environ.get("REGION", "north")
    def make_counter():
        count = 0
        def step():
            nonlocal count
            count += 1  # closure
            return count
        return step
    step = make_counter()
"""
# For each: the name of the state, the body of the polluter, and that of the victim.
SCENARIOS = {
    "entry": ("shop.RATES['DE']", "shop.preview('DE', 7)", "assert shop.RATES['DE'] == 19"),
    "default": ("shop.add's default cart", "shop.add(1)", "assert shop.add(2) == [2]"),
    "variable": (
        "os.environ['DB_PASSWORD']",
        "os.environ['DB_PASSWORD'] = 'hun' + 'ter22'",
        "assert 'DB_PASSWORD' not in os.environ",
    ),
    "fixture": (
        "the fixture config['debug']",
        "config['debug'] = True",
        "assert not config['debug'] and os.environ['READY']",
    ),
    "pair": ("shop.A and shop.B", "shop.A = shop.B = 1; shop.SEEN.append(1)", "assert shop.A + shop.B == 0"),
}
MORE_SCENARIOS = {
    "unseen": (None, "os.umask(0o027)", "assert os.umask(0o022) != 0o027"),
    "attribute": ("shop.Cart.items", "shop.Cart().put(1)", "assert not shop.Cart().items"),
    "slot": ("shop.SHARED.size", "shop.SHARED.size = 1", "assert not hasattr(shop.SHARED, 'size')"),
    "cache": (
        "shop.region's cache",
        "monkeypatch.setenv('REGION', 'x'); shop.region()",
        "assert shop.region() == 'north'",
    ),
    "closure": ("shop.step's variable count", "shop.step()", "assert shop.step() == 1"),
    "counter": ("the next number of shop.IDS", "next(shop.IDS)", "assert next(shop.IDS) == 1"),
    "local": ("shop.LOCAL.user", "shop.LOCAL.user = 'ann'", "assert not vars(shop.LOCAL)"),
    "context": ("shop.USER.get()", "shop.USER.set('ann')", "assert shop.USER.get() is None"),
    "random_key": ("shop.HANDLERS", "shop.HANDLERS[os.urandom(8)] = 1", "assert not shop.HANDLERS"),
    "late": ("late.NAMES", "import late; late.NAMES.append(1)", "import late; assert not late.NAMES"),
    "imported": ("sys.modules['zone']", "monkeypatch.setenv('Z', '1'); import zone", "import zone; assert not zone.Z"),
    "rows": (
        "shop.DATABASE's content",
        "shop.DATABASE.execute('insert into t values (1)')",
        "assert not shop.DATABASE.execute('select * from t').fetchall()",
    ),
    "path": ("sys.path", "sys.path.append('plugins')", "assert 'plugins' not in sys.path"),
    "decimal": ("decimal.getcontext().prec", "decimal.getcontext().prec = 2", "assert decimal.Decimal(123) * 1 == 123"),
    "library": ("colorsys.ONE_THIRD", "colorsys.ONE_THIRD = 0", "assert colorsys.ONE_THIRD"),
    "folder": ("the working folder", "os.chdir(os.sep)", "assert os.path.exists('shop.py')"),
}
HEADER = """
import colorsys, decimal, os, sys, pytest, shop
@pytest.fixture(scope="session")
def config(): os.environ["READY"] = "1"; return {"debug": False}
"""


def causes_in(make_project, python, scenarios, seconds):
    """By scenario. Which test pollutes is given, since the second runs search for only a few."""
    tests = "".join(
        f"def test_leaves_{name}(config, monkeypatch):\n    {polluter}  # in {name}\n"
        f"def test_needs_{name}(config): {victim}\n"
        for name, (_, polluter, victim) in scenarios.items()
    )
    modules = {"shop.py": SOURCE, "late.py": "NAMES = []", "zone.py": "import os\nZ = os.environ.get('Z')"}
    root = make_project({"pytest.ini": "", "test_all.py": HEADER + tests, **modules})
    with Session(command_for(find_project(root), root, RunOptions(python=python))) as session:
        run = session.run()
        polluted = [replace(test, polluters=(test.id.replace("needs", "leaves"),)) for test in run.failing]
        run = replace(run, tests=tuple((run.by_id | {test.id: test for test in polluted}).values()))
        causes = pollution_causes(session, run, ExperimentOptions(budget=seconds))
    return root, {name.partition("needs_")[2]: cause for cause in causes for name in cause.tests}


def check(root, causes, scenarios):
    assert causes.keys() == scenarios.keys()
    for name, (state, _, _) in scenarios.items():
        ending = f" in {state}" if state else ""
        assert causes[name].summary == f"test_all.py::test_leaves_{name} leaves state behind{ending}"
        lines = [(root / place.path).read_text().split("\n")[place.line - 1] for place in causes[name].places]
        assert lines and all(
            re.search(rf"# (in )?{name}$" if state else f"def test_leaves_{name}", line) for line in lines
        )


@pytest.mark.slow
def test_the_state_and_the_line_that_left_it_are_found(make_project, python):
    root, causes = causes_in(make_project, python, SCENARIOS, seconds=120)
    check(root, causes, SCENARIOS)
    assert causes["entry"].details == (
        "shop.RATES['DE'] was 19 before test_leaves_entry, and is 7 afterwards",
        "last changed at shop.py:8, reached from test_all.py:5",
        "test_needs_entry fails after test_leaves_entry, and passes when that is put back",
    )
    assert [place.line for place in causes["default"].places] == [11, 10]
    assert (
        causes["variable"]
        .details[0]
        .endswith("did not exist before test_leaves_variable, and is '[masked]' afterwards")
    )


@pytest.mark.slow
def test_other_kinds_of_state(make_project, python):
    root, causes = causes_in(make_project, python, MORE_SCENARIOS, seconds=120)
    check(root, causes, MORE_SCENARIOS)
    assert causes["unseen"].details[1].startswith("the state was not found")


def test_without_time_the_polluter_is_still_the_cause(make_project, python):
    _, causes = causes_in(make_project, python, {"entry": SCENARIOS["entry"]}, seconds=1e-9)
    assert [(place.path, place.line) for place in causes["entry"].places] == [("test_all.py", 4)]
    assert causes["entry"].details[-1] == "the state was not found: the time for experiments ran out"


@pytest.mark.slow
def test_all_victims_of_one_line_are_one_cause_that_leads_the_ranking(make_project, python):
    tests = """
        import pytest, shop
        def test_preview(): shop.preview("DE", 7)
        @pytest.mark.parametrize("number", range(25))
        def test_rate(number): assert shop.RATES["DE"] == 19
        def test_wrong(): assert shop.add(1, []) == []
    """
    root = make_project({"pytest.ini": "", "shop.py": SOURCE, "test_all.py": tests})
    result = faultlens.localize(root, python=python)
    (cause,) = result.causes
    assert (cause.kind, len(cause.tests)) == ("pollution", 25)
    assert [group.tests for group in result.groups] == [cause.tests, ("test_all.py::test_wrong",)]
    assert (result.lines[0].path, result.lines[0].line) == ("shop.py", 8)


@pytest.mark.slow
def test_a_file_that_stays_in_the_project(make_project, python):
    source = """
        import json, os, pathlib
        def save(settings):
            pathlib.Path("settings.json").write_text(json.dumps(settings))
        def load():
            return json.loads(pathlib.Path("settings.json").read_text()) if os.path.exists("settings.json") else {}
    """
    tests = """
        import shop
        def test_first(): pass
        def test_save(): shop.save({"debug": True})
        def test_defaults(): assert shop.load() == {}
        def test_wrong(): assert shop.load() == {"debug": False}
    """
    root = make_project({"pytest.ini": "", "shop.py": source, "test_all.py": tests})
    with Session(command_for(find_project(root), root, RunOptions(python=python))) as session:
        (cause,) = pollution_causes(session, record_run(session), ExperimentOptions(budget=120))
    assert cause.summary == "test_all.py::test_save leaves state behind in the file settings.json"
    assert cause.tests == ("test_all.py::test_defaults",)
    assert [(place.path, place.line) for place in cause.places] == [("shop.py", 3)]
    assert (root / "settings.json").read_text() == '{"debug": true}'
