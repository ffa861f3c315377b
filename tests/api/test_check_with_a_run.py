import faultlens

SHOP = """\
def fails():
    return missing_one
def never_called():
    return missing_two
def provided():
    value = given_by_the_test
    return value
def sometimes(order):
    if order.late:
        fee = 1
    else:
        print()
    return fee
"""
TESTS = """\
import types, shop
def test_fails():
    shop.fails()
def test_provided():
    eval("vars(shop)")["given_" + "by_the_test"] = 1
    assert shop.provided() == 1
def test_late():
    assert shop.sometimes(types.SimpleNamespace(late=True)) == 1
"""


def test_a_run_confirms_refutes_and_says_what_it_never_reached(make_project, python, tmp_path, cli):
    root = make_project({"pyproject.toml": "", "shop.py": SHOP, "test_shop.py": TESTS})
    faultlens.record(root, output=tmp_path / "run.zip", python=python)

    result = faultlens.check(root / "shop.py", runs=tmp_path / "run.zip")

    assert [(one.line, one.in_tests.verdict, one.in_tests.test) for one in result.findings] == [
        (2, "confirmed", "test_shop.py::test_fails"),
        (4, "not-reached", None),
        (13, "reached", "test_shop.py::test_late"),
    ]
    assert result.refuted == 1
    shown = cli(root, "check", "shop.py", "--from", str(tmp_path / "run.zip"))
    assert "tests: no test reaches this line" in shown.stdout
    assert "The recorded tests refute 1." in shown.stderr

    (root / "shop.py").write_text("\n" + SHOP)
    result = faultlens.check(root / "shop.py", runs=[tmp_path / "run.zip"])
    assert [one.in_tests for one in result.findings] == [None] * 4
    assert "shop.py, which is new or has changed" in result.warnings[0]
