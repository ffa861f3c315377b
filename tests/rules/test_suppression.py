import pytest
from rule_cases import expect

from faultlens import check


def test_comments_on_a_line():
    expect(
        "eval-exec-usage",
        '''
        eval(a)  # faultlens: ignore[eval-exec-usage]
        eval(a)  #faultlens:ignore[bare-except, EVAL_EXEC_USAGE] it is trusted
        eval(a)  # type: ignore  # faultlens: ignore
        eval(a)  # faultlens: ignore[bare-except]  # flagged
        eval(a)  # faultlens: ignore[bare-except  # flagged
        eval("# faultlens: ignore")  # flagged
        eval("""  # flagged
        # noqa""")
        eval("a"  # noqa
             "b")
        # faultlens: ignore[eval-exec-usage]

        eval(a)
        eval(a)  # flagged
        print(
            eval(a),
        )  # noqa: E501, S307
        eval(a)  # NOQA:S3
        eval(a)  # noqa: E501  # flagged
        ''',
    )


def test_noqa_is_only_for_rules_with_a_twin():
    expect("call-signature", "def f(): pass\nf(1)  # noqa  # flagged\nf(1)  # faultlens: ignore[call-signature]\n")
    expect("open-not-in-with", "open(a).read()  # noqa: S  # flagged\n")


@pytest.mark.parametrize("reason", ["registers the plug-in", "I need it", "unused", "F401 needed by plug-ins"])
def test_a_reason_after_noqa_is_no_code(reason):
    expect("unused-import", f"import os  # NOQA: {reason}\n")


@pytest.mark.parametrize(
    "head",
    ['"""Doc."""\n# faultlens: ignore[eval-exec-usage]', "# faultlens: ignore", "# ruff: noqa: S307", "# flake8: noqa"],
)
def test_comments_for_the_file(head):
    expect("eval-exec-usage", f"{head}\nx = 1\neval(x)\n")


def test_a_suppressed_finding_is_not_fixed():
    expect(
        "unused-import",
        "from os import (\n    a,  # noqa: F401\n    b,  # flagged\n)\n",
        fixed="from os import (\n    a,  # noqa: F401\n)\n",
    )


def test_thousands_of_comments_within_one_string(make_project):
    pieces = "    'a # noqa'  # noqa: F401\n" * 20_000
    root = make_project({"m.py": f"import os\nX = (\n{pieces}    'b' + unknown  # noqa: F821\n)\nprint(other)\n"})
    assert [(one.rule, one.line) for one in check(root).findings] == [("unused-import", 1), ("undefined-name", 20_005)]


def test_an_import_that_is_kept_for_pylint_stays():
    code = (
        "import os  # pylint: disable=invalid-name, unused-import\nfrom re import (  # pylint: disable=W0611\n    A)\n"
    )
    expect("unused-import", code + "import json  # pylint: disable=invalid-name  # flagged\n", fixed=code)
