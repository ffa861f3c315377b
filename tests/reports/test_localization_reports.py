import importlib
import json
import shutil
import sys

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright
from sarif_schema import valid_sarif

from faultlens.execution.options import RunOptions
from faultlens.localization.localizing import investigate

MARKUP = "<img src=x onerror=alert(1)></script> [a](b) ``` @here \x1b[31m\u202e"
TOKEN = "ghp_" + "a" * 36
FILES = {
    "pytest.ini": "[pytest]\ndisable_test_id_escaping_and_forfeit_all_rights_to_community_support = true\n",
    "price.py": (
        "def total(count, note):\n"
        f"    if count > 5:  # {TOKEN}\n"
        f"        return note + str(unit(count))  # {MARKUP}\n"
        "    return unit(count)\n"
        "def unit(count):\n"
        "    return count * 2\n"
    ),
    "test_price.py": (
        "import pytest\nfrom price import total\n"
        "def test_few(): assert total(1, '') == 2\n"
        f"@pytest.mark.parametrize('note', [{MARKUP + chr(10) + '::error::x'!r}])\n"
        "def test_many(note): assert total(6, note) == 12, note\n"
    ),
}


@pytest.fixture(scope="module")
def render(tmp_path_factory):
    root = tmp_path_factory.mktemp("&lt;project" if sys.platform == "win32" else "<b>project")
    for name, text in FILES.items():
        (root / name).write_text(text, "utf-8")
    found = investigate(path=root, testing=RunOptions(python=sys.executable), top=20)
    return lambda form: importlib.import_module(f"faultlens.reports.localization.{form}").render(found)


@pytest.mark.parametrize("form", ["terminal", "json", "html", "markdown", "sarif", "github"])
def test_no_escape_or_secret_gets_through(render, form):
    report = render(form)
    assert "img src=x" in report
    assert not any(text in report for text in ("\x1b[31m\u202e", "\u202e", TOKEN, "\n::error::"))


def test_markdown_holds_no_markup_of_the_project(render):
    page = MarkdownIt("commonmark").render(render("markdown"))
    assert "<h4>1. <code>price.py:3</code> in total</h4>" in page
    assert "&lt;img src=x" in page and "<img" not in page and "<a " not in page


def test_sarif_is_valid_and_points_at_the_statement(render):
    first = valid_sarif(render("sarif"))["results"][0]
    assert first["locations"][0]["physicalLocation"]["region"] == {
        "startLine": 3,
        "startColumn": 9,
        "endLine": 3,
        "endColumn": 104,
    }
    assert first["properties"]["tests"] == json.loads(render("json"))["groups"][0]["tests"]


def test_github_gets_one_annotation_for_each_suspect(render):
    _, first, second = render("github").splitlines()
    assert first.startswith("::warning title=Suspect 1%3A total,file=price.py,line=3,")
    assert second.startswith("::notice title=Suspect 2%3A unit,")


@pytest.mark.slow
def test_the_page_in_a_browser(render, tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("no Chromium on PATH")
    (tmp_path / "report.html").write_text(render("html"), "utf-8")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(color_scheme="light", offline=True)
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((tmp_path / "report.html").as_uri())

        def colour(selector):
            return page.locator(selector).first.evaluate("element => getComputedStyle(element).backgroundColor")

        assert (len(requests), complaints, page.locator("img").count()) == (1, [], 0)
        best = page.locator("tr.best").first
        assert best.locator("td, th").all_inner_texts()[:3] == ["1", "0", "3"]
        assert "<img src=x onerror=alert(1)></script>" in best.inner_text()
        assert colour("tr.best .text") != colour("tr.shade-0 .text")
        assert page.locator(".calls").first.locator("li").all_inner_texts() == ["test_many", "total"]
        assert "count = 6" in page.locator(".values").first.inner_text()
        for key, focused in [("j", "suspect-1-1"), ("j", "suspect-1-2"), ("k", "suspect-1-1")]:
            page.keyboard.press(key)
            assert page.evaluate("document.activeElement.id") == focused
        light = colour("article")
        page.emulate_media(color_scheme="dark")
        assert colour("article") != light
        page.keyboard.press("t")
        assert colour("article") == light
        page.keyboard.press("t")
        page.emulate_media(media="print")
        assert colour("article") == light and not page.locator("nav").is_visible()
