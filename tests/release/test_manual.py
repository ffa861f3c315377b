"""The commands that the manual shows are run, page by page.

A block that shows output is a transcript. Those of one page run in order in a committed copy of fixtures/, starting in
fixtures/bookshop, and must print what is shown. `cd fixtures/NAME` moves to another project, a command that names
fixtures/ runs above it, and `cat FILE` of a file that is not there writes the text shown.

A block of commands alone is a recipe: it must run without an error, in a project that has the files that it names.
`<!-- not run: the reason -->` before a block leaves it out.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from model_server import says, serving
from progress_lines import without_progress
from scripted_model import patch, simulation, step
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
DISCOUNTS, FAULTY = "bookshop/discounts.py", "percent_of(book.cents, BULK_PERCENT)"
WHY = "The discount is taken from one copy, not from all of them."
STEPS = step(DISCOUNTS, 10, "all copies", copies="10"), step(DISCOUNTS, 12, "too little is taken off")
BOOKSHOP_REPLY = {
    **simulation(DISCOUNTS, 12, *STEPS, text=WHY),
    **patch((DISCOUNTS, FAULTY, "percent_of(price, BULK_PERCENT)"), explanation="Take the discount from all copies"),
    "findings": [REMARK | {"line": 12, "code": FAULTY, "message": WHY, "confidence": 0.9}],
    "code": "def double(n):\n    return 2 * n\n",
}
OURS = re.compile(r"(?:\S+=\S+ |.*\| )*(?:faultlens|pytest)(?: (?!\w+ \[)|$)")
PREPARATION = re.compile(
    r"(?:cat|cd|cp|echo|git(?! clone| fetch| pull| push)|ls|mkdir|printf|python(?! -m pip)|rm|sed) "
)


def blocks_of(page):
    """Each block of commands, as pairs of a command and the output that is shown for it."""
    pattern = r"^(<!-- not run: [^\n]*-->\n+)?```(console|sh)\n(.*?)^```"
    for excuse, kind, text in re.findall(pattern, page.read_text("utf-8"), re.MULTILINE | re.DOTALL):
        text = re.sub(r" \\\n *", " ", text)
        if kind == "sh":
            steps = [(line.removeprefix("$ "), "") for line in text.splitlines()]
        else:
            steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)
        if not excuse:
            yield steps


def is_transcript(block):
    return any(shown.strip() or command.startswith("cd fixtures/") for command, shown in block)


def transcript_of(page):
    return [step for block in blocks_of(page) if is_transcript(block) for step in block]


def recipes_of(page):
    steps = (step for block in blocks_of(page) if not is_transcript(block) for step in block)
    return [command for command, _ in steps if OURS.match(command)]


def matches(shown, output):
    """`...` stands for any lines where it is alone on a line, and elsewhere for any part of one line."""
    pattern = ""
    for line in shown.strip("\n").splitlines():
        if line.strip() == "...":
            pattern += r"(?:.*\n)*?"
        else:
            pattern += ".*".join(map(re.escape, line.rstrip().split("..."))) + r"\n"
    return re.fullmatch(pattern, "".join(line.rstrip() + "\n" for line in output.strip("\n").splitlines())) is not None


@pytest.fixture
def shell():
    """Runs a command line in a folder. Whichever model it names, it reaches a scripted one."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "GITHUB_"))}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.invalid"}
    env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}", "VIRTUAL_ENV": sys.prefix}
    env["CI"] = "1"  # so that `inspect` leaves no process behind

    def run(command, folder, **variables):
        return subprocess.run(
            re.sub(r"https?://\S+", server.url, command),
            shell=True,
            cwd=folder,
            env=env | {"FAULTLENS_BASE_URL": server.url, "COLUMNS": "120", **variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )

    def answer(request):
        says(BOOKSHOP_REPLY if re.search("bookshop|double", str(request.body)) else REPLY)(request)

    with serving(answer) as server:
        yield run


def commit_on_main(root):
    commit(root)
    subprocess.run(["git", "branch", "-M", "main"], cwd=root, check=True)


def page_name(page):
    return page.relative_to(CHECKOUT).as_posix()


@pytest.mark.parametrize("page", list(filter(transcript_of, PAGES)), ids=page_name)
def test_the_output_is_as_shown(tmp_path, shell, page):
    shutil.copytree(
        CHECKOUT / "fixtures", tmp_path / "fixtures", ignore=shutil.ignore_patterns("__pycache__", ".*_cache")
    )
    shutil.copy(CHECKOUT / ".gitignore", tmp_path)
    commit_on_main(tmp_path)
    folder, wrong = tmp_path / "fixtures/bookshop", []
    for command, shown in transcript_of(page):
        if place := re.fullmatch(r"cd (\S+)", command):
            folder = (tmp_path if place[1].startswith("fixtures/") else folder) / place[1]
        elif (file := re.fullmatch(r"cat (\S+)", command)) and not (folder / file[1]).exists():
            (folder / file[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / file[1]).write_text(shown.rstrip() + "\n", "utf-8")
        elif OURS.match(command) or PREPARATION.match(command):
            done = shell(command, tmp_path if " fixtures/" in command else folder)
            is_as_shown = matches(shown, without_progress(done.stdout))
            if not is_as_shown or (done.returncode > 1 and not re.search("(?i)error|warning", shown)):
                wrong.append(f"$ {command}\n--- shown\n{shown}--- printed (exit {done.returncode})\n{done.stdout}")
        elif shown.strip():
            wrong.append(f"$ {command}\n--- shows output, and is not a command that this test runs\n")
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)


@pytest.mark.parametrize("page", list(filter(recipes_of, PAGES)), ids=page_name)
def test_the_recipes_work(make_project, shell, page):
    root, said = make_project(PROJECT), ""
    shutil.copytree(CHECKOUT / "fixtures", root / "fixtures", ignore=shutil.ignore_patterns("tests", "test_*"))
    commit_on_main(root)
    for command in recipes_of(page):
        make_project({"shop/price.py": SHOP["shop/price.py"].replace("* 3", "* 3  # edited")})
        command = re.sub(r"^gh .*\|", "cat report.md |", command)
        if "--dismiss" in command:
            command = "faultlens review --dismiss " + re.search(r"\[(\w+): (?:consensus|lone)", said)[1]
        done = shell(command, root, PYTHONPATH=".")
        said = done.stdout
        assert done.returncode in (0, 1) and not re.search("^error:|^Traceback", said, re.M), f"{command}\n{said}"


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("2 fail (... s)\n...\nend\n", True),
        ("...\nmiddle\n...\n", True),
        ("3 fail (... s)\n...\n", False),
        ("2 fail (... s)\nend\n", False),
        ("2 fail ...end\n", False),
        ("", False),
    ],
)
def test_only_the_dots_may_differ(shown, expected):
    assert matches(shown, "2 fail (0.4 s)\nmiddle\nend\n") is expected


def test_the_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in PAGES:
        prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {path}#{anchor}"
