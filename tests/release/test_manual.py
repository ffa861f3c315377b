"""Every command of faultlens that the manual shows is run, page by page, in a project that has what it names."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from model_server import says, serving
from scripted_model import simulation
from shop import REMARK, SHOP, commit

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
CASE = """
    import unittest
    from shop.price import total
    class Price(unittest.TestCase):
        def test_cart(self): self.assertEqual(total(6), 12)
"""
RUNNER = "import sys, unittest\nsys.path.insert(0, '.')\nunittest.main(None, argv=['', 'discover', '-s', 'tests'])"
PROJECT = SHOP | {
    ".gitignore": "__pycache__",
    "tests/test_case.py": CASE,
    "tests/unit/test_one.py": CASE,
    "tests/system/test_all.py": CASE,
    "tests/runtests.py": RUNNER,
    "manage.py": RUNNER,
    **dict.fromkeys(("script.py", "app.py", "src/tool.py"), "import os\n"),
    **dict.fromkeys(("report.md", "task.md"), "`total` gives the wrong price"),
    "crash.log": 'Traceback (most recent call last):\n  File "shop/price.py", line 5, in total\nTypeError: no\n',
    "test_task.py": "import pytest\ndef test_rate(): assert pytest.importorskip('pricing').RATE == 2",
}
NOTES = {"functions": [{"name": "total", "summary": "The price."}], "responsibility": "Prices.", "overview": "A shop."}
REPLY = simulation("shop/price.py", 5) | {"code": "RATE = 2", "findings": [REMARK], **NOTES}


def commands_of(page):
    blocks = re.findall(r"^```(?:console|sh)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    lines = (line.removeprefix("$ ") for block in blocks for line in block.splitlines())
    return [line for line in lines if re.match(r"(?:\S+=\S+ |gh .*\| )?(?:faultlens|pytest) (?!\w+ \[)", line + " ")]


@pytest.mark.parametrize("page", list(filter(commands_of, PAGES)), ids=lambda page: page.name)
def test_the_commands_work(make_project, page):
    root, said = make_project(PROJECT), ""
    shutil.copytree(CHECKOUT / "fixtures/pipeline", root / "fixtures/pipeline")
    commit(root)
    subprocess.run(["git", "branch", "-M", "main"], cwd=root, check=True)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}", "VIRTUAL_ENV": sys.prefix}
    with serving(says(REPLY)) as server:
        env |= {"FAULTLENS_BASE_URL": server.url, "PYTHONPATH": "."}
        for command in commands_of(page):
            make_project({"shop/price.py": SHOP["shop/price.py"].replace("* 3", "* 3  # edited")})
            command = re.sub(r"http://\S+", server.url, re.sub(r"^gh .*\|", "cat report.md |", command))
            if "--dismiss" in command:
                command = "faultlens review --dismiss " + re.search(r"\[(\w+): (?:consensus|lone)", said)[1]
            done = subprocess.run(command, shell=True, cwd=root, env=env, capture_output=True, encoding="utf-8")
            said = done.stdout + done.stderr
            assert done.returncode in (0, 1) and not re.search("^error:|^Traceback", done.stderr, re.M), command + said


def test_the_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in PAGES:
        prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {path}#{anchor}"
