"""Every format lists the same suspects in the same order, and shows the whole of what a test failed with."""

import json
import re

import pytest
from markdown_it import MarkdownIt
from shop import record

from faultlens.localization.pipeline import locate
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot
from faultlens.reports.localization import github, html, markdown, sarif, terminal
from faultlens.reports.localization import json as as_json

FILES = {
    "pytest.ini": "",
    "shop.py": """
def many(x):
    x += 1
    x += 2
    x += 3
    x += 4
    return one(x)
def one(x):
    return x * 2 + x * 3 + x * 4 + x * 5
def connect(kind):
    if kind == "lines":
        raise RuntimeError("No database.\\n" + "a row\\n" * 60 + "Run <make> database first.")
    if kind == "long":
        raise RuntimeError("No database in " + "somewhere, " * 200 + "so set DB_HOST.")
    try:
        raise ImportError("Install the driver with pip.")
    except ImportError as error:
        failure = RuntimeError("No driver.")
        failure.add_note("Or use the mock driver.")
        raise failure from error
""",
    "test_shop.py": """
import pytest, shop
def test_fine(): pass
def test_sum(): assert shop.many(1) == 0
@pytest.mark.parametrize("kind", ["lines", "long", "chained"])
def test_connect(kind): shop.connect(kind)
""",
}
ADVICE = ("Run <make> database first.", "so set DB_HOST.", "Install the driver with pip.", "Or use the mock driver.")


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    for name, text in FILES.items():
        (root / name).write_text(text.lstrip(), "utf-8")
    return locate(Snapshot(find_project(root)), run=record(root), top=3)


def test_every_format_has_the_order_of_the_json(found):
    report = json.loads(as_json.render(found))
    lines = [one["line"] for one in report["suspects"]]
    by_group = [(number, one["name"]) for number, group in enumerate(report["groups"], 1) for one in group["functions"]]
    assert [(one["cause"], one["name"]) for one in report["suspects"]] == by_group
    assert len(report["groups"]) > 1 and len(lines) > len(report["groups"])

    def places(pattern, text):
        return list(map(int, re.findall(pattern, text, re.MULTILINE)))

    assert places(r"^\d+ +\S*shop.py:(\d+)", terminal.render(found)) == lines
    assert places(r"^#### \d+\. `shop.py:(\d+)", markdown.render(found)) == lines
    assert places(r"</span> <code>shop.py:(\d+)", html.render(found)) == lines
    assert places(r'"startLine": (\d+)', sarif.render(found)) == lines
    annotations = re.findall(r"Suspect (\d+) for cause (\d+).*?,line=(\d+)", github.render(found))
    assert [int(line) for *_, line in sorted(annotations, key=lambda one: (one[1], one[0]))] == lines


@pytest.mark.parametrize("advice", ADVICE)
def test_no_format_cuts_a_message_before_its_advice(found, advice):
    escaped = advice.replace("<", "&lt;").replace(">", "&gt;")
    assert advice in terminal.render(found) and advice in as_json.render(found)
    assert escaped in html.render(found) and escaped in MarkdownIt("commonmark").render(markdown.render(found))


def test_only_the_json_has_the_middle_of_a_long_message(found):
    assert "… 32 more lines" in terminal.render(found)
    assert as_json.render(found).count("a row") == 60
