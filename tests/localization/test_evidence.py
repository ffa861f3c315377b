import shutil
import sys
from pathlib import Path

import pytest
from shop import BUG, SHOP, commit, first_line

import faultlens
from faultlens.localization.failing_tests import evidence
from faultlens.localization.features import evidence_in

BOOKSHOP = Path(__file__).parents[2] / "fixtures" / "bookshop"
STEPS = {
    "shop/price.py": """
        def first(x):
            return x + 1
        def second(x):
            return x + 2
        def third(x):
            return x + 3
    """,
    "tests/test_price.py": """
        from shop import price
        def run(x): return price.third(price.second(price.first(x)))
        def test_type(): assert isinstance(run(1), int)
        def test_value(): assert run(0) == 7
    """,
}


def localize(root, **options):
    return faultlens.localize(root, python=sys.executable, **options)


def test_the_demo_bug_comes_first(tmp_path):
    result = localize(shutil.copytree(BOOKSHOP, tmp_path / "bookshop"))
    assert first_line(result) == ("bookshop/discounts.py", 12)
    assert (result.functions[0].name, result.files[0].path) == ("line_price", "bookshop/discounts.py")
    assert [len(group.tests) for group in result.groups] == [2]
    assert result.lines[0].reasons[0] == "run by both failing tests and by none of the 17 passing ones"


@pytest.mark.parametrize("line", [2, 4, 6])
@pytest.mark.slow
def test_a_change_decides_between_equals_and_hides_nothing(make_project, line):
    source = SHOP | STEPS
    old = STEPS["shop/price.py"].replace(f"x + {line // 2}", f"x + {line // 2 + 1}")
    commit(make_project(source | {"shop/price.py": old}))
    root = make_project(source)
    result = localize(root)
    assert first_line(result) == ("shop/price.py", line)
    assert "changed in your working tree" in result.lines[0].reasons
    assert {one.name for one in result.functions} == {"first", "second", "third"}
    commit(root)
    assert "changed since HEAD~" in localize(root, since="HEAD~").lines[0].reasons


@pytest.mark.slow
def test_a_harmless_change_does_not_bury_a_perfect_suspect(tmp_path):
    root = shutil.copytree(BOOKSHOP, tmp_path / "bookshop")
    commit(root)
    cart = root / "bookshop/cart.py"
    cart.write_text(cart.read_text().replace("if copies < 1", "if copies <= 0"))
    assert "line_price" in [one.name for one in localize(root).functions[:2]]


def test_words_of_the_test_decide_between_equals(make_project):
    test = STEPS["tests/test_price.py"].replace("test_value", "test_second_step")
    result = localize(make_project(SHOP | STEPS | {"tests/test_price.py": test}))
    assert result.functions[0].name == "second"
    assert any("second" in reason and "words" in reason for reason in result.functions[0].reasons)


def test_a_finding_of_the_bug_rules_is_evidence(make_project):
    source = """
        def adders(steps):
            found = []
            for step in steps:
                found.append(lambda x: x + step)
            return found
        def apply(functions, x):
            return [function(x) for function in functions]
    """
    test = """
        from shop.price import adders, apply
        def test_one(): assert apply(adders([1]), 0) == [1]
        def test_two(): assert apply(adders([1, 2]), 0) == [1, 2]
    """
    result = localize(make_project(SHOP | {"shop/price.py": source, "tests/test_price.py": test}))
    assert first_line(result) == ("shop/price.py", 4)
    assert any("loop-variable-capture" in reason for reason in result.lines[0].reasons)


def test_a_missing_fixture_is_named_and_is_one_cause(make_project):
    tests = "def test_a(benchmark): pass\ndef test_b(benchmark): pass\n"
    result = localize(make_project(SHOP | {"tests/test_speed.py": tests}))
    assert [len(group.tests) for group in result.groups] == [1, 2]
    assert result.failed[-1].message == "FixtureLookupError: fixture 'benchmark' not found"


def test_two_bugs_get_a_group_each(make_project):
    files = {
        "shop/text.py": "def label(value):\n    if value < 0:\n        return 'owing'\n    return f'{value} EUR'\n",
        "tests/test_text.py": """
            from shop.text import label
            def test_plain(): assert label(1) == "1 EUR"
            def test_debt(): assert label(-1) == "1 EUR owing"
            def test_large_debt(): assert label(-9) == "9 EUR owing"
        """,
    }
    result = localize(make_project(SHOP | files))
    assert [(len(group.tests), first_line(group)) for group in result.groups] == [(2, ("shop/text.py", 3)), (1, BUG)]
    assert {one.name for one in result.functions[:2]} == {"label", "total"}


def test_a_constant_in_another_module_and_a_class_attribute_are_suspects(make_project):
    files = {
        "shop/rates.py": "BASE = 3\nBULK = BASE\nUNUSED = 1\nclass Tax:\n    rate = 0\nclass Other:\n    rate = 1\n",
        "shop/price.py": """
            from shop import rates
            def total(count):
                if count > 5:
                    return count * rates.BULK + rates.Tax.rate
                return count * 2
        """,
    }
    names = {one.name for one in localize(make_project(SHOP | files)).functions}
    assert names >= {"total", "BULK", "BASE", "Tax.rate"} and not names & {"UNUSED", "Other.rate"}


def test_a_misspelt_definition_is_found_from_the_import_that_fails(make_project):
    result = localize(make_project(SHOP | {"shop/price.py": "X = 1\ndef totl(count):\n    return 1\n"}))
    assert first_line(result) == ("shop/price.py", 2)
    assert result.lines[0].reasons[0] == "defines totl, where total is imported"


def test_a_failure_outside_the_source_says_so(make_project):
    result = localize(make_project(SHOP | {"tests/test_price.py": "def test_it():\n    x = 1\n    assert x == 2\n"}))
    assert first_line(result) == ("tests/test_price.py", 3)
    assert result.warnings[0].startswith("No code of the project's own was seen to run in tests/test_price.py::test_it")


def test_without_a_passing_test_it_still_ranks_and_says_that_the_evidence_is_weak(make_project):
    result = localize(make_project(SHOP), pytest_args=["-k", "many"])
    assert result.functions[0].name == "total"
    assert "evidence is weak" in result.warnings[0] and not result.calibrated


def test_a_formula_gives_its_own_scores(make_project):
    result = localize(make_project(SHOP), formula="ochiai")
    assert [(one.line, one.score) for one in result.lines[:2]] == [(5, 1.0), (4, 0.70711)]
    assert (result.functions[0].score, result.files[0].score) == (1.0, 1.0)


def test_a_bug_report_joins_the_run(make_project):
    files = {"shop/tax.py": "def refund_surcharge(amount):\n    return amount\n"}
    result = localize(make_project(SHOP | files), report="`refund_surcharge` in shop/tax.py returns the wrong amount")
    assert {one.name for one in result.functions[:2]} == {"total", "refund_surcharge"}


def test_an_attribute_that_passing_tests_read_elsewhere_is_not_called_unused(make_project):
    source = """
        class Tax:
            rate = 2
        def total(count):
            if count > 5:
                return count * Tax.rate + 1
            return count * Tax.rate
    """
    result = localize(make_project(SHOP | {"shop/price.py": source}))
    [rate] = [one for one in result.lines if one.name == "Tax.rate"]
    assert rate.reasons == ("defines rate, a name used at shop/price.py:5, which is run by the failing test",)


def test_a_function_does_not_claim_what_holds_only_of_its_best_statement(make_project):
    result = localize(make_project(SHOP))
    assert result.functions[0].reasons[0] == "line 5: run by the failing test and not by the passing one"


def test_tests_of_one_name_are_told_apart(make_project):
    tests = """
        from shop.price import total
        class TestFew:
            def test_it(self): assert total(1) == 2
        class TestMany:
            def test_it(self): assert total(6) == 12
    """
    reasons = localize(make_project(SHOP | {"tests/test_price.py": tests})).lines[0].reasons
    assert "in TestMany::test_it: count = 6, returns 18" in reasons


PRICES = """
    def rate():
        return 3
    def total(count):
        return count * rate()
    def label(cost):
        return str(cost)
    class Cart:
        def __init__(self, count):
            self.cost = total(count)
    def unrelated():
        return 1
    ONE = unrelated()
"""


@pytest.mark.parametrize(
    ("table", "helper"),
    [
        ("from shop.price import total\nCASES = [total(6)]", ""),
        ("from shop.price import total as priced\nCASES = list(map(priced, [6]))", ""),
        ("from shop import price\ndef cases():\n    return [price.Cart(6).cost]\nCASES = cases()", ""),
        ("from tables import CASES", "from shop import price\nCASES = [price.total(6)]\n"),
    ],
    ids=["call", "alias", "class", "helper"],
)
def test_code_that_computed_the_parameters_on_import_is_suspected(make_project, table, helper):
    test = f"""import pytest\nfrom shop.price import label\n{table}
@pytest.mark.parametrize("cost", CASES)
def test_quote(cost):
    assert label(cost) == "12"
"""
    files = {"shop/price.py": PRICES, "tests/test_price.py": test, "tests/tables.py": helper}
    by_line = {one.line: one for one in localize(make_project(SHOP | files)).lines}
    assert {2, 4, 6} <= by_line.keys() and 11 not in by_line
    assert by_line[2].reasons[0].startswith("ran outside tests, as on import, and may affect tests/test_price.py:")


NEW_EVIDENCE = '''
"""Statements with a comment that doubts them."""
from faultlens.localization.features import Feature

def features(group):
    doubted = ["FIXME" in group.text(statement) for statement in group.statements]
    yield Feature("doubts.fixme", doubted, "has a FIXME comment", weight=9.0)
'''


def test_a_kind_of_evidence_is_one_new_file(make_project, tmp_path, monkeypatch, request):
    source = STEPS["shop/price.py"].replace("x + 1", "x + 1  # FIXME")
    root = make_project(SHOP | STEPS | {"shop/price.py": source})
    faultlens.record(root, output=tmp_path / "run", python=sys.executable)
    assert faultlens.localize(root, runs=[tmp_path / "run"]).lines[0].name != "first"
    (tmp_path / "more").mkdir()
    (tmp_path / "more/doubts.py").write_text(NEW_EVIDENCE)
    monkeypatch.setattr(evidence, "__path__", [*evidence.__path__, str(tmp_path / "more")])
    evidence_in.cache_clear()
    request.addfinalizer(evidence_in.cache_clear)
    best, second, *_ = faultlens.localize(root, runs=[tmp_path / "run"]).lines
    assert (best.name, best.reasons[-1]) == ("first", "has a FIXME comment")
    assert "has a FIXME comment" not in second.reasons


def test_a_script_with_no_suffix_is_a_suspect(make_project):
    script = """
        #!/usr/bin/env python3
        import sys
        def postage(grams):
            if grams > 500:
                return grams // 10
            return 3
        print(postage(int(sys.argv[1])))
    """
    tests = """
        import subprocess, sys
        def ask(grams): return int(subprocess.check_output([sys.executable, "bin/postage", str(grams)]))
        def test_letter(): assert ask(20) == 3
        def test_parcel(): assert ask(900) == 9
    """
    result = localize(make_project({"pytest.ini": "", "bin/postage": script, "tests/test_postage.py": tests}))
    assert (first_line(result), result.functions[0].name) == (("bin/postage", 5), "postage")


def test_a_file_that_cannot_be_collected_is_not_called_a_test(make_project, cli):
    files = {"shop/limits.py": "LIMIT = int('5x')\n", "tests/test_limits.py": "import shop.limits\n"}
    arguments = ("--python", sys.executable, "--", "--continue-on-collection-errors")
    report = cli(make_project(SHOP | files), "localize", *arguments).stdout
    assert report.startswith("1 of 2 tests fails and 1 test file cannot be collected, with 2 likely causes")
    assert "\n   run by the import of tests/test_limits.py\n" in report
