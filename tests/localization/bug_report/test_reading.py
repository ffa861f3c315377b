import html
import json

import pytest

from faultlens.localization.bug_report.report import parse_report


def test_a_report_is_taken_apart():
    report = parse_report(
        "Total is wrong\n<!-- Please fill in\nthe template -->\nSee https://example.org/x for more.\n"
        ">>> cart.total(6)\n```\nshop checkout\n```\nnumpy: 1.26.4\n"
        'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    g()\nKeyError: 6\n'
        "### Environment\nUbuntu, with conda\n### More\nOnly on Mondays\n"
    )
    assert report.title == "Total is wrong"
    assert " ".join(report.prose.split()) == "See for more. KeyError: 6 ### More Only on Mondays"
    assert report.code == "cart.total(6)\nshop checkout"
    assert [traceback.error for traceback in report.tracebacks] == ["KeyError"]


@pytest.mark.parametrize(
    "dress",
    [
        lambda text: f"<pre>{html.escape(text)}</pre>",
        lambda text: json.dumps({"exc": text}),
        lambda text: "".join(f"10:15:0{n} ERROR api {line}\n" for n, line in enumerate(text.splitlines())),
    ],
    ids=["html", "json", "prefix"],
)
def test_a_traceback_in_a_log_gives_the_same_words_as_a_plain_one(dress):
    text = 'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    return checkout()\nKeyError: 6\n'
    assert parse_report(dress(text)).body == parse_report(text).body
