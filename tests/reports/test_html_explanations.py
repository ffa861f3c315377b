"""The page's difference, cause and origin."""

import re
from dataclasses import replace
from html import unescape

from faultlens.execution.options import RunOptions
from faultlens.localization.localizing import investigate
from faultlens.reports.localization import html
from faultlens.reports.localization.difference import diff_rows
from faultlens.results.causes import Cause, ExperimentLog, GuiltyHunk, Place
from faultlens.results.origins import Origin, OriginStep

FILES = {
    "pytest.ini": "",
    "rates.csv": "".join(f"row {number}\n" for number in range(1, 30)),
    "shop.py": "def labels(names):\n    return [f'<b>{name[:5]}' for name in names]\n",
    "test_shop.py": """
        from shop import labels
        def test_labels():
            names = ["Ann", "Roberta"]
            assert labels(names) == ["<b>Ann", "<b>Roberta"]
    """,
}


def drawn(old, new):
    marks = {"same": " ", "removed": "-", "added": "+", "gap": "…"}
    return [
        marks[row.kind] + "".join(f"«{text}»" if differs and text else text for text, differs in row.parts)
        for row in diff_rows(old, new)
    ]


def test_a_diff_marks_the_words_that_differ_and_says_what_it_leaves_out():
    assert drawn(["f(a.strip().upper())"], ["f(a.strip())"]) == ["-f(a.strip()«.upper()»)", "+f(a.strip())"]
    lines = list("abcdefghij")
    assert drawn(lines, [*lines, "k"]) == ["…7 equal lines", " h", " i", " j", "+k"]
    assert drawn(lines, lines) == []
    rows = drawn([f"a{number}" for number in range(1000)], ["b"])
    assert rows[-3:] == ["-a25", "…974 more lines", "+b"]
    removed, _ = drawn(["x " * 5000 + "one" + " y" * 5000], ["x " * 5000 + "two" + " y" * 5000])
    assert "x «one» y" in removed and len(removed) < 400


def test_the_explanations_come_first_and_each_place_links_to_its_line(make_project, python):
    found = investigate(path=make_project(FILES), testing=RunOptions(python=python), top=5)
    (group,), test = found.result.groups, "test_shop.py::test_labels"
    cause = Cause(
        kind="change",
        tests=(test,),
        summary="Undoing <i>it",
        places=(Place(path="rates.csv", line=20, end_line=20),),
        hunks=(GuiltyHunk(path="rates.csv", line=20, removed=("row <2>",), added=("row 20",)),),
    )
    places = [("shop.py", 2), ("test_shop.py", 3), ("gone.py", 1)]
    origin = Origin(test=test, steps=tuple(OriginStep(path=p, line=n, name="x", value="'<i>'") for p, n in places))
    log = ExperimentLog(count=3, seconds=1.0, notes=("A note.",))
    result = replace(found.result, causes=(cause,), experiments=log, groups=(replace(group, origin_test=test),))
    page = html.render(replace(found, result=result, origins={test: origin}))

    order = ["A note.", 'class="difference"', "3 experiments", 'class="origin"', "<article", 'class="excerpts"']
    assert sorted(order, key=page.index) == order
    assert "&lt;b&gt;<mark>Rober</mark>" in page and "<mark>Roberta</mark>" in page and "<i>" not in page
    linked = {
        place: unescape(re.search(rf'<tr id="{anchor}".*?<code>(.*?)</code>', page, re.DOTALL)[1]).strip()
        for anchor, place in re.findall(r'<a href="#([\w-]+)"><code>(.*?)</code>', page)
    }
    assert linked == {
        "rates.csv:20": "row 20",
        "shop.py:2": "return [f'<b>{name[:5]}' for name in names]",
        "test_shop.py:3": 'names = ["Ann", "Roberta"]',
    }
    assert "<code>gone.py:1</code>" in page
