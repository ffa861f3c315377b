"""What each command prints for the projects in fixtures/, compared with the files in expected/.

After a change of output that you meant, run these tests with UPDATE_GOLDEN=1, and read what git says has changed.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from model_server import says, serving
from progress_lines import without_progress

FIXTURES = Path(__file__).parents[2] / "fixtures"
EXPECTED = Path(__file__).with_name("expected")

REPORT = "Bulk discount is too small\n\nThirty copies of one book get 15 percent off one copy only, in `line_price`.\n"
TRACEBACK = """\
Traceback (most recent call last):
  File "/srv/shop/bookshop/cart.py", line 16, in add
    self.copies[self.catalog.find(code)] += copies
  File "/srv/shop/bookshop/catalog.py", line 18, in find
    return self._books[code.strip().upper()]
AttributeError: 'int' object has no attribute 'strip'
"""
UNTIDY = """\
import json
import sys


def titles(path, found=[]):
    file = open(path)
    found.extend(json.load(file))
    if path == None:
        return fuond
    return found
"""
EXTRA_FILES = {
    "bookshop/report.md": REPORT,
    "bookshop/crash.log": TRACEBACK,
    "task/pyproject.toml": "",
    "task/task.md": "Write `double(n)`, which gives twice n.\n",
    "task/test_double.py": "from double import double\n\n\ndef test_double():\n    assert double(4) == 8\n",
    "untidy/pyproject.toml": "",
    "untidy/titles.py": UNTIDY,
}

FINDING = {
    "line": 12,
    "code": "price -= percent_of(book.cents, BULK_PERCENT)",
    "kind": "logic",
    "severity": "error",
    "message": "The discount is taken from one copy.",
    "confidence": 0.9,
}
REPLY = {"findings": [FINDING], "code": "def double(n):\n    return 2 * n\n"}

LOCALIZE = "localize --from {run} --top 3"
REVIEW = "review bookshop/discounts.py --reviewers semantics {model}"
GENERATE = "generate --task task.md --tests test_double.py --python {python} {model}"
SUBCOMMANDS = (
    "server",
    "watch",
    "check",
    "doctor",
    "document",
    "fix",
    "generate",
    "graph",
    "inspect",
    "localize",
    "mcp",
    "record",
    "review",
    "rule",
)

# The name of the expected file, the folder to run in, and the command.
COMMANDS = {
    "localize.txt": ("bookshop", "localize --python {python} --top 3"),
    "localize-saved.txt": ("bookshop", LOCALIZE),
    "localize-json.txt": ("bookshop", f"{LOCALIZE} --format json"),
    "localize-markdown.txt": ("bookshop", f"{LOCALIZE} --format markdown"),
    "localize-sarif.txt": ("bookshop", f"{LOCALIZE} --format sarif"),
    "localize-github.txt": ("bookshop", f"{LOCALIZE} --format github"),
    "localize-html.txt": ("bookshop", f"{LOCALIZE} --format html"),
    "localize-ochiai.txt": ("bookshop", f"{LOCALIZE} --formula ochiai"),
    "localize-report.txt": ("bookshop", "localize --no-tests --issue report.md --top 3"),
    "localize-report-json.txt": ("bookshop", "localize --no-tests --issue report.md --top 3 --format json"),
    "localize-traceback.txt": ("bookshop", "localize --no-tests --traceback crash.log --top 3"),
    "record.txt": ("bookshop", "record --python {python} -o ../again.run"),
    "fix.txt": ("bookshop", "fix --python {python}"),
    "fix-json.txt": ("bookshop", "fix --python {python} --format json"),
    "fix-markdown.txt": ("bookshop", "fix --python {python} --format markdown"),
    "check.txt": ("pipeline/flawed", "check"),
    "check-clean.txt": ("pipeline/repaired", "check"),
    "check-concise.txt": ("pipeline/flawed", "check --format concise --statistics"),
    "check-json.txt": ("untidy", "check --format json"),
    "check-sarif.txt": ("untidy", "check --format sarif"),
    "check-github.txt": ("untidy", "check --format github"),
    "check-diff.txt": ("untidy", "check --diff"),
    "check-diff-unsafe.txt": ("untidy", "check --diff --unsafe-fixes"),
    "graph.txt": ("bookshop", "graph line_price --depth 2"),
    "graph-json.txt": ("bookshop", "graph line_price --format json"),
    "graph-dot.txt": ("bookshop", "graph --format dot"),
    "graph-mermaid.txt": ("pipeline/flawed", "graph --format mermaid"),
    "document.txt": ("bookshop", "document"),
    "document-json.txt": ("pipeline/flawed", "document --format json"),
    "rule-list.txt": ("bookshop", "rule"),
    "rule.txt": ("bookshop", "rule mutable-default"),
    "doctor.txt": ("bookshop", "doctor --python {python}"),
    "review.txt": ("bookshop", REVIEW),
    "review-json.txt": ("bookshop", f"{REVIEW} --format json"),
    "generate.txt": ("task", GENERATE),
    "generate-json.txt": ("task", f"{GENERATE} --format json"),
    "help.txt": ("bookshop", "--help"),
    **{f"help-{name}.txt": ("bookshop", f"{name} --help") for name in SUBCOMMANDS},
}

# What differs between two runs or two machines, and what stands for it.
VARYING = [
    (r'("\w*seconds": )[\d.e-]+', r"\1<seconds>"),
    (r"\b\d+(\.\d+)? ?s\b", "<seconds> s"),
    (r"(\.\d{8})\d+", r"\1"),  # the last digits of a score differ between processors
    (r"\b([Pp]ython +|pytest +)\d+(\.\d+)+", r"\1<version>"),
    (r'("python(?:_version)?": ")3\.[\d.]+', r"\1<version>"),
    (r"(sys\.monitoring|sys\.settrace|coverage\.py's C tracer)( \(.*faster\))?", "<tracer>"),
    (r'\d+(?= candidates tried)|(?<="attempts": )\d{2,}|(?<=\n\| 1 \| )\d{2,}', "<count>"),
    (r"(?s)(<(style|script)>).*?(</\2>)", r"\1...\3"),
    (r"sha256-[\w+/=]+", "sha256-<digest>"),
    (r"(?m)^sandbox  .*\ngaps .*(\nwhy .*\nbetter .*)?", "sandbox  <this machine's>"),
    (r"(<projects>|\.\.)\\+(?=bookshop|again|untidy)", r"\1/"),  # as Windows writes it
    (r'(?<=run in )(an? \w+ sandbox|a copy, with no sandbox)|(?<="sandbox": ")\w+', "<sandbox>"),
    (r"(?m) +$", ""),
]


def faultlens(folder, arguments):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "GITHUB_"))}
    command = [sys.executable, "-m", "faultlens", *arguments]
    return subprocess.run(command, cwd=folder, env=env | {"COLUMNS": "100"}, capture_output=True, encoding="utf-8")


@pytest.fixture(scope="session")
def projects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden").resolve() / "projects"
    shutil.copytree(FIXTURES, folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for path, text in EXTRA_FILES.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text, "utf-8")
    for path in folder.rglob("*"):
        os.utime(path, (1_700_000_000, 1_700_000_000))  # a newer file would count as recently changed
    return folder


@pytest.fixture(scope="session")
def saved_run(projects, python):
    done = faultlens(projects / "bookshop", ["record", "--python", python, "-o", projects / "bookshop.run"])
    assert done.returncode == 1, done.stderr
    return projects / "bookshop.run"


def marked(name):
    return pytest.param(name, marks=pytest.mark.slow) if name.startswith(("fix", "generate")) else name


@pytest.mark.parametrize("name", list(map(marked, COMMANDS)))
def test_the_output_is_as_expected(name, projects, python, request):
    folder, command = COMMANDS[name]
    run = request.getfixturevalue("saved_run") if "{run}" in command else ""
    with serving(says(REPLY)) as server:
        model = f"--model openai:small --base-url {server.url}"
        filled = command.format(python=shlex.quote(str(python)), run=shlex.quote(str(run)), model=model)
        done = faultlens(projects / folder, shlex.split(filled))

    remarks = without_progress(done.stderr)
    output = f"$ faultlens {command}\n{done.stdout}--- standard error\n{remarks}--- exit {done.returncode}\n"
    places = {
        python: "<environment>/bin/python",
        python.parents[1]: "<environment>",
        projects.as_uri(): "file://<projects>",
        projects: "<projects>",
        os.environ["FAULTLENS_CACHE_DIR"]: "<cache>",
        os.environ["FAULTLENS_STATE_DIR"]: "<state>",
        f"127.0.0.1:{server.server_port}": "<server>",
    }
    for place, label in places.items():
        output = output.replace(str(place), label).replace(str(place).replace("\\", "\\\\"), label)
    for pattern, label in VARYING:
        output = re.sub(pattern, label, output)

    if os.environ.get("UPDATE_GOLDEN"):
        (EXPECTED / name).write_text(output, "utf-8")
    assert output == (EXPECTED / name).read_text("utf-8"), "if you meant this, run again with UPDATE_GOLDEN=1"
