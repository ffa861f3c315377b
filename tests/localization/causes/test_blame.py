import json
import subprocess

import pytest
from shop import commit, git

import faultlens
from faultlens import FaultlensError
from faultlens.engine.tracebacks import Traceback
from faultlens.execution import runs
from faultlens.localization.causes.trials import TrialResult

ORDER = """
from shop.tax import rate

FREE_FROM = 5000


def net(lines):
    return sum(price * count for price, count in lines)


def shipping(lines):
    if net(lines) >= FREE_FROM:
        return 0
    return 400


def gross(country, lines):
    amount = net(lines)
    amount += shipping(lines)
    return amount + amount * rate(country) // 100
"""
TAX = """
import json
from pathlib import Path


def rate(country):
    rates = json.loads(Path(__file__).with_name("rates.json").read_text())
    return rates.get(country, 0)
"""
TESTS = """
import pytest
from shop.order import gross, net

def test_net(): assert net([(100, 2)]) == 200
def test_home(): assert gross("DE", [(600, 1)]) == 1190
@pytest.mark.parametrize("price, total", [(2500, 6000), (3000, 7200)])
def test_free(price, total): assert gross("FR", [(price, 2)]) == total
"""
SHOP = {
    "pytest.ini": "[pytest]\nfilterwarnings = error\n",
    "shop/__init__.py": "",
    "shop/order.py": ORDER,
    "shop/tax.py": TAX,
    "shop/rates.json": '{\n"DE": 19,\n"FR": 20\n}\n',
    "tests/test_order.py": TESTS,
}
HARMLESS = ("shop/order.py", "price * count", "count * price")
BOUNDARY = ("shop/order.py", ">= FREE_FROM", "> FREE_FROM")
HOME, FREE = "tests/test_order.py::test_home", "tests/test_order.py::test_free[2500-6000]"


class Shop:
    def __init__(self, root, python):
        self.root, self.python = root, python

    def edit(self, *edits):
        for path, old, new in edits:
            data = (self.root / path).read_bytes()
            assert old.encode() in data
            (self.root / path).write_bytes(data.replace(old.encode(), new.encode()))
        return self

    def commit(self, *edits):
        commit(self.edit(*edits).root)
        return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=self.root, text=True).strip()

    def localize(self, **options):
        return faultlens.localize(self.root, python=self.python, **options)


@pytest.fixture
def shop(make_project, python):
    made = Shop(make_project(SHOP), python)
    made.commit()
    return made


def places(cause):
    return [(place.path, line) for place in cause.places for line in range(place.line, place.end_line + 1)]


def state_of(root):
    files = (file for file in root.rglob("*") if file.is_file() and "cache" not in str(file.relative_to(root)))
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}


def test_one_hunk_of_several_with_what_it_returned(shop, cli):
    shop.edit(HARMLESS, BOUNDARY, ("shop/tax.py", "get(country, 0)", "get(country) or 0"))
    shown = cli(shop.root, "localize", "--python", shop.python).stdout
    assert "1 of 4 tests fails, with one cause" in shown
    assert "Undoing 1 of your 3 changes makes the test pass   (4 experiments" in shown
    assert (
        "   shop/order.py:11  in shipping\n"
        "   -     if net(lines) >= FREE_FROM:\n"
        "   +     if net(lines) > FREE_FROM:\n"
        "   shipping([(2500, 2)]) returned 0, and now returns 400\n"
    ) in shown
    assert "\n1  shop/order.py:11  in shipping" in shown


@pytest.mark.slow
def test_two_bugs_are_two_causes_and_a_constant_and_data_count(shop):
    result = shop.edit(HARMLESS, ("shop/order.py", "5000", "50000"), ("shop/rates.json", "19", "91")).localize()
    found = {len(cause.tests): places(cause) for cause in result.causes}
    assert found == {1: [("shop/rates.json", 2)], 2: [("shop/order.py", 3)]}
    assert {group.tests for group in result.groups} == {cause.tests for cause in result.causes}
    assert {(one.path, one.line) for one in result.lines[:2]} == {("shop/rates.json", 2), ("shop/order.py", 3)}


@pytest.mark.slow
def test_changes_are_cleared_and_a_commit_is_found_without_touching_the_repository(shop):
    shop.commit(("shop/tax.py", "import json", "import json  # for the rates"))
    guilty = shop.commit(HARMLESS, BOUNDARY)
    shop.commit(("shop/tax.py", "(country):", "(country:"))
    shop.commit(("shop/tax.py", "(country:", "(country):"), ("shop/order.py", "from shop", '"""Orders."""\nfrom shop'))
    shop.edit(("shop/order.py", "FREE_FROM = ", "# In cents.\nFREE_FROM = "))
    before = state_of(shop.root)
    result = shop.localize(bisect=True)
    (cause,) = result.causes
    assert (cause.kind, cause.commit, places(cause)) == ("commit", guilty, [("shop/order.py", 13)])
    assert "undoing 1 of its 2 changes is enough" in cause.details
    assert result.experiments.cleared == (FREE,)
    assert result.experiments.notes == (
        f"{FREE} failed with your change undone in the same way, so for that the changes are cleared.",
    )
    assert state_of(shop.root) == before


def test_bisecting_needs_a_history(make_project):
    with pytest.raises(FaultlensError, match="needs a git history"):
        faultlens.localize(make_project(SHOP), bisect=True)


def test_no_experiments(shop):
    result = shop.edit(BOUNDARY).localize(experiments=False)
    assert (result.causes, result.experiments, result.groups[0].origin) == ((), None, ())
    for options in ({"bisect": True, "experiments": False}, {"experiment_budget": 0}):
        with pytest.raises(FaultlensError):
            shop.localize(**options)


@pytest.mark.slow
class TestChanges:
    def test_a_bug_in_a_line_of_a_rename(self, shop):
        shop.edit(("shop/tax.py", "def rate", "def percent"), ("shop/order.py", "rate", "percent"))
        (cause,) = shop.edit(("shop/order.py", "// 100", "// 10")).localize().causes
        assert places(cause) == [("shop/order.py", 19)]
        assert len(cause.tests) == 3
        assert "not shown: 2 changes in shop/order.py and shop/tax.py" in cause.details[-1]

    def test_a_bug_in_a_moved_file(self, shop):
        (shop.root / "shop/order.py").rename(shop.root / "shop/orders.py")
        shop.edit(("tests/test_order.py", "shop.order", "shop.orders"), ("shop/orders.py", *BOUNDARY[1:]))
        (cause,) = shop.localize().causes
        assert places(cause) == [("shop/orders.py", 11)]

    def test_a_bug_in_two_hunks_is_one_cause(self, shop):
        shop.edit(("shop/order.py", "return 400", "return 40"), ("shop/order.py", "amount * rate", "2 * amount * rate"))
        result = shop.edit(HARMLESS).localize()
        (cause,) = result.causes
        assert places(cause) == [("shop/order.py", 13), ("shop/order.py", 19)]
        assert len(cause.tests) == len(result.groups[0].tests) == 3

    def test_a_deletion_is_the_line_after_it_with_any_line_ends(self, shop):
        git(shop.root, "config", "core.autocrlf", "true")
        shop.edit(HARMLESS, ("shop/order.py", "    amount += shipping(lines)\n", ""), ("shop/order.py", "\n", "\r\n"))
        (cause,) = shop.localize().causes
        assert places(cause) == [("shop/order.py", 18)]
        assert (cause.hunks[0].removed, cause.hunks[0].added) == (("    amount += shipping(lines)",), ())

    def test_in_a_long_table_the_changed_entry_leads(self, shop):
        shop.commit(("shop/order.py", "FREE_FROM = 5000", 'FREE_FROM = {\n"a": 1,\n"b": 5000,\n}["b"]'))
        first, second, *_ = shop.edit(("shop/order.py", "5000", "5001")).localize().lines
        assert (first.path, first.line, first.end_line) == ("shop/order.py", 5, 5)
        assert (second.path, second.line) != ("shop/order.py", 3)

    def test_a_change_that_adds_to_an_older_bug_is_not_cleared(self, shop):
        shop.commit(("shop/rates.json", "19", "91"))
        result = shop.edit(("shop/order.py", "return 400", "return 40")).localize()
        assert (result.causes, result.experiments.cleared) == ((), ())
        assert "in another way, so the changes are not cleared" in result.experiments.notes[0]

    @pytest.mark.parametrize("bisect", [False, True])
    def test_a_bug_in_a_function_that_moved_to_a_new_file(self, shop, bisect):
        old = "def net(lines):\n    return sum(price * count for price, count in lines)\n"
        (shop.root / "shop/sums.py").write_text(old.replace("*", "+"))
        shop.edit(("shop/order.py", old, ""), ("shop/order.py", "from shop", "from shop.sums import net\nfrom shop"))
        if bisect:
            shop.commit()
        result = shop.localize(bisect=bisect)
        (cause,) = result.causes
        assert places(cause) == [("shop/sums.py", 1), ("shop/sums.py", 2)]
        assert (result.lines[0].path, result.lines[0].line) == ("shop/sums.py", 2)

    def test_a_rename_with_one_use_forgotten(self, shop):
        renamed = [("shop/order.py", "def net", "def total"), ("shop/order.py", "= net", "= total")]
        result = shop.edit(*renamed, ("tests/test_order.py", " net", " total")).localize()
        (cause,) = result.causes
        assert [one.line for one in result.lines[:2]] == [6, 11]
        assert "shop/order.py:11 uses net and raises the NameError; it may have to change too" in cause.details

    def test_a_deletion_at_the_end_of_a_function_leads_with_its_last_statement(self, shop):
        result = shop.edit(("shop/order.py", "    return 400\n", "")).localize()
        assert places(result.causes[0]) == [("shop/order.py", 13)]
        assert (result.lines[0].line, result.functions[0].name) == (12, "shipping")

    def test_a_deleted_file(self, shop):
        (shop.root / "shop/rates.json").unlink()
        (cause,) = shop.edit(HARMLESS).localize().causes
        assert cause.details == ("shop/rates.json is a deleted file",)

    def test_a_new_file(self, shop):
        (shop.root / "tests/conftest.py").write_text("import shop.order\nshop.order.FREE_FROM = 0\n")
        (cause,) = shop.edit(HARMLESS).localize().causes
        assert (cause.tests, cause.places[0].path) == ((HOME,), "tests/conftest.py")

    def test_a_changed_parameter(self, shop):
        (cause,) = shop.edit(HARMLESS, ("tests/test_order.py", "7200", "7020")).localize().causes
        assert places(cause) == [("tests/test_order.py", 6)]

    def test_a_new_test_is_not_blamed_for_what_it_finds(self, shop):
        new = (
            'def test_abroad(): assert gross("US", [(600, 1)]) == 1000\ndef test_empty(): assert gross("DE", []) == 0\n'
        )
        shop.edit(("tests/test_order.py", "def test_net", f"{new}def test_net"), ("shop/tax.py", ", 0)", ", 1)"))
        result = shop.localize()
        assert [(cause.tests, places(cause)) for cause in result.causes] == [
            (("tests/test_order.py::test_abroad",), [("shop/tax.py", 7)])
        ]
        assert result.experiments.cleared == ("tests/test_order.py::test_empty",)

    @pytest.mark.parametrize("conftest", ["", "import shop.order\n"])
    def test_a_change_that_breaks_the_import(self, shop, conftest):
        (shop.root / "tests/conftest.py").write_text(conftest)
        shop.commit()
        (cause,) = shop.edit(HARMLESS, ("shop/order.py", "import rate", "import rates")).localize().causes
        assert places(cause) == [("shop/order.py", 1)]
        assert cause.summary == "Undoing 1 of your 2 changes lets the tests be collected"

    def test_a_function_that_runs_on_import_is_not_swapped(self, shop):
        shop.commit(("shop/order.py", "FREE_FROM = 5000", "def limit():\n    return 5000\nFREE_FROM = limit()"))
        (cause,) = shop.edit(("shop/order.py", "return 5000", "return 5001")).localize().causes
        assert places(cause) == [("shop/order.py", 4)]

    def test_a_change_that_hangs(self, shop):
        shop.edit(HARMLESS, ("shop/order.py", "    return 400", "    while True: pass"))
        (cause,) = shop.localize(test_timeout=1).causes
        assert (cause.tests, places(cause)) == ((HOME,), [("shop/order.py", 13)])

    def test_since_takes_in_commits(self, shop):
        git(shop.root, "tag", "v1")
        shop.commit(BOUNDARY)
        (cause,) = shop.edit(HARMLESS).localize(since="v1").causes
        assert cause.summary == "Undoing 1 of your 2 changes since v1 makes the test pass"

    def test_a_failure_that_the_sandbox_changes_gets_no_cause(self, shop, monkeypatch):
        monkeypatch.setenv("SHOP_TOKEN", "k3jh45k2j3h4k5jh")
        shop.commit(("shop/tax.py", "    rates =", "    __import__('os').environ['SHOP_TOKEN']\n    rates ="))
        result = shop.edit(BOUNDARY).localize()
        assert not result.causes
        assert not result.experiments.cleared
        assert "--allow-env SHOP_TOKEN" in result.experiments.notes[0]
        assert shop.localize(allow_env=["SHOP_TOKEN"]).causes

    def test_a_spent_budget_is_said(self, shop, cli):
        shop.edit(BOUNDARY)
        done = cli(shop.root, "localize", "--python", shop.python, "--experiment-budget", "0.01", "--format", "json")
        report = json.loads(done.stdout)
        assert (done.returncode, report["causes"], report["lines"][0]["line"]) == (1, [], 11)
        assert f"were not enough for {FREE}" in report["experiments"]["notes"][0]


@pytest.mark.slow
class TestCommits:
    def test_a_test_that_is_newer_than_the_bug_and_imports_newer_code(self, shop):
        guilty = shop.commit(("shop/tax.py", ", 0)", ", 1)"))
        shop.commit(("shop/order.py", "def net", "def tip():\n    return 1\n\n\ndef net"))
        new = 'gross, net, tip\ndef test_abroad(): assert gross("US", [(600, 1)]) == 1000'
        shop.commit(("tests/test_order.py", "gross, net", new))
        (cause,) = shop.localize(bisect=True).causes
        assert (cause.commit, places(cause)) == (guilty, [("shop/tax.py", 7)])
        assert cause.details == ("rate('US') returned 0, and now returns 1",)

    def test_a_newer_test_that_never_passed_joins_the_cause(self, shop):
        guilty = shop.commit(("shop/rates.json", "19", "91"))
        new = 'def tip():\n    return rate("DE")\n\n\ndef net'
        test = "gross, net, tip\ndef test_a_tip(): assert tip() == 19"
        shop.commit(("shop/order.py", "def net", new), ("tests/test_order.py", "gross, net", test))
        (cause,) = shop.localize(bisect=True).causes
        assert (cause.commit, set(cause.tests)) == (guilty, {HOME, "tests/test_order.py::test_a_tip"})

    @pytest.mark.parametrize("is_committed", [True, False])
    def test_a_test_that_was_made_stricter_is_not_blamed(self, shop, is_committed):
        guilty = shop.commit(("shop/tax.py", ", 0)", ", 1)"))
        shop.commit(HARMLESS)
        stricter = ("tests/test_order.py", "== 1190", '== 1190 and gross("US", []) == 400')
        shop.commit(stricter) if is_committed else shop.edit(stricter)
        (cause,) = shop.localize(bisect=True).causes
        assert (cause.commit, places(cause)) == (guilty, [("shop/tax.py", 7)])

    def test_a_commit_that_changed_the_test(self, shop):
        guilty = shop.commit(("tests/test_order.py", "1190", "1109"))
        shop.commit(HARMLESS)
        (cause,) = shop.localize(bisect=True).causes
        assert (cause.commit, places(cause)) == (guilty, [("tests/test_order.py", 5)])

    def test_a_commit_of_data_inside_a_merged_branch(self, shop):
        git(shop.root, "checkout", "-qb", "rates")
        guilty = shop.commit(("shop/rates.json", "19", "91"))
        shop.commit(("shop/tax.py", "import json", "import json  # for the rates"))
        git(shop.root, "checkout", "-q", "-")
        shop.commit(HARMLESS)
        git(shop.root, "merge", "-q", "--no-edit", "rates")
        (cause,) = shop.localize(bisect=True).causes
        assert (cause.commit, places(cause)) == (guilty, [("shop/rates.json", 2)])

    def test_a_guilty_commit_that_cannot_run(self, shop):
        guilty = shop.commit(BOUNDARY, ("shop/tax.py", "(country):", "(country:"))
        shop.commit(("shop/tax.py", "(country:", "(country):"), HARMLESS)
        (cause,) = shop.localize(bisect=True).causes
        assert (cause.commit, places(cause)) == (guilty, [("shop/order.py", 11)])

    def test_a_script(self, shop):
        (shop.root / "bill.py").write_text('from shop.order import gross\nprint(gross("FR", [(2500, 2)]))\n')
        shop.commit()
        guilty = shop.commit(BOUNDARY)
        shop.commit(HARMLESS)
        (shop.root / "bill.py").write_text('from shop.order import gross\nprint("pay", gross("FR", [(2500, 2)]))\n')
        (cause,) = shop.localize(bisect=True, run="bill.py", expect="6000").causes
        assert (cause.commit, places(cause)) == (guilty, [("shop/order.py", 11)])

    def test_a_test_that_never_passed(self, shop):
        shop.commit(
            ("tests/test_order.py", "def test_net", "def test_empty(): assert gross('US', []) == 0\ndef test_net")
        )
        result = shop.localize(bisect=True)
        assert not result.causes
        assert "test_empty passed at none of the commits that were tried" in result.experiments.notes[0]


def test_messages_that_differ_only_in_an_address_as_windows_writes_it_are_the_same():
    def failed(address):
        raised = Traceback((), "AssertionError", f"where 1 = total(<Cart object at {address}>)")
        return runs.TestRecord("test_a", "failed", failure=runs.Failure("call", (raised,)))

    assert TrialResult("fails alike", failed("0x00000000088F4F20")).has_message_of(failed("0x00000000088F1970"))
