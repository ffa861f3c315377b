"""Innocent code that looks guilty, and guilty code that hides."""

import sys

from shop import SHOP

import faultlens


def localize(make_project, source, tests, **more):
    root = make_project(SHOP | {"shop/price.py": source, "tests/test_price.py": tests} | more)
    return faultlens.localize(root, python=sys.executable)


def test_an_assertion_helper_ranks_below_the_fault_though_it_raises(make_project):
    source = """
        class Quote:
            def __init__(self, count):
                self.cents = count * (3 if count > 5 else 2)
        def assert_costs(quote, cents):
            if quote.cents != cents:
                raise AssertionError(f"{quote.cents} is not {cents} cents")
    """
    tests = """
        from shop.price import Quote, assert_costs
        def test_few(): assert_costs(Quote(1), 2)
        def test_many(): assert_costs(Quote(6), 12)
    """
    assert localize(make_project, source, tests).functions[0].name == "Quote.__init__"


def test_a_function_that_a_factory_hands_out_has_its_own_name_and_a_helper_has_not(make_project):
    source = """
        def create_app():
            def rate(count):
                return 3 if count > 5 else 2
            def total(count):
                return count * many
            many = rate(6)
            return {"total": total}
    """
    tests = """
        from shop.price import create_app
        def test_made(): assert create_app()
        def test_total(): assert create_app()["total"](6) == 12
    """
    spans = {one.name: (one.line, one.end_line) for one in localize(make_project, source, tests).functions}
    assert spans == {"create_app": (1, 7), "create_app.total": (4, 5)}


def test_vendored_code_ranks_below_the_same_code_of_the_project(make_project):
    step = "def step(x):\n    return x + 1\n"
    tests = """
        from shop import price
        from shop._vendor import price as borrowed
        def test_value(): assert borrowed.step(price.step(0)) == 3
    """
    result = localize(make_project, step, tests, **{"shop/_vendor/__init__.py": "", "shop/_vendor/price.py": step})
    assert [one.path for one in result.files] == ["shop/price.py", "shop/_vendor/price.py"]


def test_a_table_that_only_a_base_class_reads_is_a_suspect_if_the_test_names_its_class(make_project):
    source = r"""
        import re
        class Scanner:
            def __init_subclass__(cls):
                cls.compiled = [re.compile(one) for one in vars(cls)["rules"]]
            def accepts(self, text):
                return any(one.fullmatch(text) for one in self.compiled)
        class Amounts(Scanner):
            rules = [r"\d+(\.\d\d)?"]
    """
    tests = """
        from shop.price import Amounts
        def test_whole(): assert Amounts().accepts("3")
        def test_one_place(): assert Amounts().accepts("3.5")
    """
    table = next(one for one in localize(make_project, source, tests).lines[:2] if one.name == "Amounts.rules")
    assert table.reasons[0] == "belongs to Amounts, which test_one_place or its path names"


def test_a_pattern_that_is_filled_in_from_the_namespace_leads_to_its_parts(make_project):
    source = r"""
        import re
        cents = r"(\.\d\d)?"
        amount = r"\d+%(cents)s" % locals()
        def accepts(text):
            return re.fullmatch(amount, text)
    """
    tests = "from shop.price import accepts\ndef test_one_place(): assert accepts('3.5')\n"
    assert "cents" in [one.name for one in localize(make_project, source, tests).functions]
