import shutil
import sys
from pathlib import Path

import pytest
from shop import BUG, SHOP, commit, first_line

import faultlens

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
