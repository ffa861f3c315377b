import os
import shutil
import subprocess
import sys

import coverage
import pytest
from shop import BUG, SHOP, first_line

import faultlens
from faultlens import FaultlensError

PARAMETRIZED = """
    import pytest
    from shop.price import total
    class TestTotals:
        @pytest.mark.parametrize("n", [1, 6], ids=["a::b/c.py", "é|run"])
        def test_total(self, n): assert total(n) == 2 * n
"""


def measure(root, *options):
    command = [sys.executable, "-m", "pytest", "--cov=shop", "--junitxml=junit.xml", *options]
    subprocess.run(command, cwd=root, env=os.environ | {"COVERAGE_CORE": "ctrace"}, capture_output=True)
    return {"coverage": root / ".coverage", "junit": root / "junit.xml"}


def test_data_from_another_checkout_is_ranked(make_project, tmp_path):
    root = make_project(SHOP | {"tests/test_price.py": PARAMETRIZED})
    result = faultlens.localize(root, **measure(shutil.copytree(root, tmp_path / "ci"), "--cov-context=test"))
    assert first_line(result) == BUG
    assert ([test.id[-7:] for test in result.failed], result.passed) == (["e9|run]"], 1)


def test_contexts_by_test_function_and_tracebacks_are_used(make_project):
    files = {".coveragerc": "[run]\ndynamic_context = test_function\n"}
    root = make_project(SHOP | files | {"shop/price.py": SHOP["shop/price.py"].replace("* 3", "* None")})
    result = faultlens.localize(root, **measure(root))
    assert first_line(result) == BUG
    assert result.lines[0].reasons[0].startswith("raises TypeError")


def test_data_without_contexts_explains_how_to_get_them(make_project):
    root = make_project(SHOP)
    with pytest.raises(FaultlensError, match="--cov-context=test"):
        faultlens.localize(root, **measure(root))


def test_data_with_only_the_first_test_of_each_line_is_refused(make_project):
    root = make_project(SHOP)
    files = measure(root)
    data = coverage.CoverageData(str(files["coverage"]))
    data.erase()
    for test, numbers in {"test_few": [2, 4, 6], "test_many": [5]}.items():
        data.set_context(f"tests/test_price.py::{test}|run")
        data.add_lines({str(root / "shop/price.py"): numbers})
    with pytest.raises(FaultlensError, match="sysmon"):
        faultlens.localize(root, **files)


def test_bad_files_are_named_and_left_as_they_are(make_project):
    entities = '<!DOCTYPE a [<!ENTITY b "c">]><testsuite><testcase name="&b;"/></testsuite>'
    root = make_project(SHOP | {"empty": "", "cut.xml": "<testsuite><testc", "entities.xml": entities})
    good = measure(root, "--cov-context=test")
    for kind, name in [("coverage", "empty"), ("coverage", "cut.xml"), ("coverage", "absent")] + [
        ("junit", name) for name in ("empty", "cut.xml", "entities.xml", "absent", ".coverage")
    ]:
        with pytest.raises(FaultlensError, match=name):
            faultlens.localize(root, **good | {kind: root / name})
    assert (root / "empty").read_bytes() == b""
