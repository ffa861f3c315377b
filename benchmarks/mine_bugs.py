#!/usr/bin/env python3
"""Find fixes in a project's history that can be undone in a published release, and add them to a manifest of bugs.

The history is only read. What is installed and run is the release, with lines from an older release put into it.
A second run goes on where the first stopped. See docs/benchmarks/mined-bugs.md.
"""

import argparse
import ast
import difflib
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from packaging.version import Version
from plain_runs import PlainRun, run_pytest
from pypi_simple import PyPISimple
from real_bugs import CACHE, checkout, release, undo_fix

# Bugs of other packages are kept for the final measurement.
PROJECTS = """
    arrow astroid attrs babel beautifulsoup4 black cachetools cattrs charset-normalizer cookiecutter cssselect
    dateparser deepdiff django-filter djangorestframework dnspython environs factory-boy faker falcon fastapi feedparser
    flask fsspec furl glom graphql-core h11 h2 httpie httpx hyperlink icalendar idna inflect isort itsdangerous jmespath
    jsonpickle jsonschema lark loguru markdown-it-py mashumaro mkdocs mpmath natsort networkx packaging parse parsel
    pathspec peewee pelican pint pluggy poetry-core prompt-toolkit pygments pyjwt pyparsing pypdf pypika python-dateutil
    python-dotenv python-slugify pyupgrade rdflib rich rope schema scrapy semver sortedcontainers sqlalchemy starlette
    structlog tablib tenacity toolz tornado tqdm traitlets typer validators w3lib webargs werkzeug xmltodict yapf yt-dlp
""".split()  # noqa: SIM905
SPLIT_SEED = "split-1"
PYTHON = "3.12"

MAX_FILES, MAX_HUNKS, MAX_LINES = 2, 4, 30
SAYS_FIX = re.compile(r"(?i)\b(fix(e[sd]|ing)?|bug(fix)?|regression|crash(es)?|incorrect(ly)?|wrong(ly)?|broken)\b")
NOT_A_BUG = re.compile(r"(?i)^feat|\b(typos?|docs?|docstrings?|lint\w*|flake8|mypy|typing|spelling|deprecat\w+)\b")
TEST_PATH = re.compile(r"(^|/)(\w*tests?|testing)/|(^|/)(tests?_\w+|\w+_tests?|tests?)\.py$")
TIMING = re.compile(r"(?i)perf(?!ect|orm[^a])|timing|speed|redos|quadratic|backtrack|benchmark|linear_time")
# These come from later code that leans on the fix, and were never the bug's symptom.
ARTEFACT = re.compile(r"NameError|ImportError|ModuleNotFoundError|AttributeError: module")
WRONG_VALUE = re.compile(r"assert |AssertionError|Failed: ")


class Unusable(Exception):
    """Why a commit, or a release, gives no bug."""


@dataclass(frozen=True)
class Commit:
    """A commit that says that it fixes a bug."""

    id: str
    time: int
    sources: list[str]
    tests: list[str]


def split_of(name: str) -> str:
    """A quarter of the projects are for testing, by a rule that knows nothing of their bugs."""
    shuffled = sorted(PROJECTS, key=lambda one: hashlib.sha256(f"{SPLIT_SEED}:{one}".encode()).digest())
    return "test" if name in shuffled[: round(len(PROJECTS) / 4)] else "train"


@cache
def published(name: str) -> list[tuple[str, float]]:
    """The final source releases, oldest first, each with the time of its upload."""
    with PyPISimple() as index:
        files = index.get_project_page(name).packages
    final = (
        f for f in files if f.filename.endswith(".tar.gz") and re.fullmatch(r"\d+(\.(post)?\d+)*", f.version or "")
    )
    times = {f.version: f.upload_time.timestamp() for f in final if f.upload_time and not f.is_yanked}
    return sorted(times.items(), key=lambda pair: Version(pair[0]))


def git(clone: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", clone, *arguments], capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise Unusable("git cannot read it")
    return done.stdout


def fixes(clone: Path, package: str) -> Iterator[Commit]:
    """Newest first. A merge counts as one change, since a branch often has its test and its fix in two commits."""
    options = ["--since=2016-01-01", "--diff-merges=first-parent", "--no-renames", "--name-only"]
    for entry in git(clone, "log", *options, "--format=%x00%H %ct%n%B%x01").split("\0")[1:]:
        head, _, names = entry.partition("\x01")
        stamp, subject, *_ = head.split("\n")
        tests = [path for path in names.split() if TEST_PATH.search(path)]
        sources = [p for p in names.split() if p.endswith(".py") and package in Path(p).parts and p not in tests]
        if tests and 0 < len(sources) <= MAX_FILES and SAYS_FIX.search(head) and not NOT_A_BUG.search(subject):
            yield Commit(stamp.split()[0], int(stamp.split()[1]), sources, tests)


def same_file(root: Path, path: str, package: str) -> str:
    """Where a release keeps a file of the history: a package may have moved into or out of a folder."""
    parts = Path(path).parts
    for folder in ("src", "lib", ""):
        if (found := Path(root, folder, *parts[parts.index(package) :])).is_file():
            return found.relative_to(root).as_posix()
    raise Unusable("the file is not in the release")


def code_lines(lines: list[str]) -> set[int]:
    """The indexes of the lines that are not blank, a comment, a docstring or an import."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("\n".join(lines))
    except (SyntaxError, ValueError):
        raise Unusable("the file does not parse") from None
    found = {index for index, line in enumerate(lines) if line.strip() and not line.strip().startswith("#")}
    for node in ast.walk(tree):
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if is_docstring or isinstance(node, ast.Import | ast.ImportFrom):
            found -= set(range(node.lineno - 1, node.end_lineno))
    return found


def moved(span: range, lines: list[str], target: list[str]) -> int:
    """The index at which these lines stand in another version of the file. An empty span needs both its neighbours."""
    start, stop = (span.start, span.stop) if span else (span.start - 1, span.stop + 1)
    for here, there, size in difflib.SequenceMatcher(None, lines, target).get_matching_blocks():
        if here <= start and stop <= here + size:
            return span.start - here + there
    raise Unusable("the lines are not in the release")


def hunks(clone: Path, commit: Commit, path: str, before: list[str], after: list[str]) -> Iterator[tuple[range, range]]:
    """The old and new lines of each hunk that changes behaviour. Names that the fix brought in stay defined."""
    old_code, new_code = code_lines(before), code_lines(after)
    diff = git(clone, "diff", "-U0", "--no-ext-diff", f"{commit.id}^", commit.id, "--", path)
    for numbers in re.findall(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", diff, re.MULTILINE):
        old, new = as_span(*numbers[:2]), as_span(*numbers[2:])
        added = sorted(new_code.intersection(new))
        only_defines = added and re.match(r"def |class |@|\w+(: .*)? = ", after[added[0]])
        if old_code.intersection(old) or (added and not only_defines):
            yield old, new


def as_span(line: str, count: str) -> range:
    size = int(count or 1)
    start = int(line) - 1 if size else int(line)
    return range(start, start + size)


def lines_of(file: Path) -> list[str]:
    try:
        return file.read_text("utf-8").split("\n")
    except UnicodeDecodeError:
        raise Unusable("the file is not UTF-8") from None


def undoing(clone: Path, commit: Commit, name: str, project: dict) -> dict:
    """The edits that undo a commit in the release, and the older release that their lines come from."""
    package, base = Path(project["source"][0]).name, release(name, project["version"])
    changes = []
    for path in commit.sources:
        before, after = (git(clone, "show", f"{commit.id}{parent}:{path}").split("\n") for parent in ("^", ""))
        changes += [(path, before, old, after, new) for old, new in hunks(clone, commit, path, before, after)]
    if not 0 < len(changes) <= MAX_HUNKS or sum(len(old) + len(new) for _, _, old, _, new in changes) > MAX_LINES:
        raise Unusable("too large, or no change of code")
    edits = []
    for path, _, _, after, new in changes:
        file = same_file(base, path, package)
        edits.append({"path": file, "line": moved(new, after, lines_of(base / file)) + 1, "count": len(new)})

    earlier = [one for one, time in published(name) if time < commit.time and one != project["version"]]
    for version in reversed(earlier[-2:]):
        try:
            origins = [origin_of(release(name, version), package, *change[:3]) for change in changes]
        except Unusable:
            continue
        edits = [edit | {"from": old} if old["count"] else edit for edit, old in zip(edits, origins, strict=True)]
        return {"id": f"{name}-{commit.id[:7]}", "project": name, "shipped_in": version, "edits": edits}
    raise Unusable("the bug was never released")


def origin_of(older: Path, package: str, path: str, before: list[str], old: range) -> dict:
    file = same_file(older, path, package)
    return {"path": file, "line": moved(old, before, lines_of(older / file)) + 1, "count": len(old)}


def faulty_lines(edits: list[dict], root: Path) -> tuple[str, list[tuple[str, int]]]:
    """The kind of bug, and its lines in the faulty tree. Where code is missing, the lines on either side count."""
    kind, found, shifts = "omission", set(), Counter()
    for edit in sorted(edits, key=lambda edit: edit["line"]):
        path, size = edit["path"], edit.get("from", {}).get("count", 0)
        start, code = edit["line"] - 1 + shifts[path], sorted(code_lines(lines_of(root / path)))
        shifts[path] += size - edit["count"]
        if own := [index for index in code if start <= index < start + size]:
            kind = "wrong-code"
        else:
            own = [index for index in code if index < start][-1:] + [index for index in code if index >= start][:1]
        found |= {(path, index + 1) for index in own}
    return kind, sorted(found)


def forget_bytecode(file: Path) -> None:
    for stale in file.parent.glob(f"__pycache__/{file.stem}.*"):
        stale.unlink()


def failures(run: PlainRun) -> list[str]:
    if run.status != 1 or not run.errors:
        raise Unusable("no test fails" if run.status in (0, 5) else "the tests do not finish")
    if any(ARTEFACT.match(message) for message in run.errors.values()):
        raise Unusable("later code needs the fix")
    if any(map(TIMING.search, run.errors)):
        raise Unusable("a test of timing")
    return sorted(run.errors)


def confirmed(bug: dict, commit: Commit, project: dict, root: Path, python: Path) -> dict:
    """The bug with its lines and failing tests, if the same tests fail twice."""
    options = [word for word in project["pytest_args"] if word.startswith("-")]
    folders = [word for word in project["pytest_args"] if not word.startswith("-")]
    suite = [file for one in folders for file in (root / one, *(root / one).rglob("*test*.py"))]
    names = {Path(path).name for path in commit.tests} - {"conftest.py"}
    touched = [file.relative_to(root).as_posix() for file in suite if file.name in names]
    touched = [path for path in touched if f"--ignore={path}" not in options]
    try:
        undo_fix(bug, root)
        for edit in bug["edits"]:
            forget_bytecode(root / edit["path"])
        kind, faulty = faulty_lines(bug["edits"], root)
        first = failures(run_pytest(python, root, [*(touched or folders), *options], cpu_seconds=120))
        whole = run_pytest(python, root, project["pytest_args"], cpu_seconds=240)
        failing = failures(whole)
        if failing != first and failing != failures(run_pytest(python, root, project["pytest_args"], cpu_seconds=240)):
            raise Unusable("two runs differ")
    finally:
        for edit in bug["edits"]:
            shutil.copyfile(root.with_name("pristine") / edit["path"], root / edit["path"])
            forget_bytecode(root / edit["path"])
    symptom = "assertion" if WRONG_VALUE.match(whole.errors[failing[0]]) else "exception"
    return bug | {"kind": kind, "symptom": symptom, "faulty": faulty, "failing": failing}


def green_project(args: argparse.Namespace) -> dict:
    """The manifest's entry for a release: its pinned requirements, and arguments under which every test passes."""
    version = args.version or published(args.name)[-1][0]
    base, module = release(args.name, version), args.module or args.name.replace("-", "_")
    source = [path for path in (f"src/{module}", f"lib/{module}", module, f"{module}.py") if (base / path).exists()]
    arguments = [*args.tests, "--override-ini=addopts=", *args.option]
    if not source or not all((base / path).exists() for path in args.tests):
        raise Unusable("the release lacks the module or the tests")
    project = {"version": version, "requires": ["pytest<9", *args.requires], "source": source[:1]}
    shutil.rmtree(CACHE / f"py{PYTHON}" / args.name, ignore_errors=True)
    root, python = checkout({"project": args.name, "edits": []}, project, PYTHON)
    for _ in range(4):
        run = run_pytest(python, root, arguments, cpu_seconds=120)
        if run.status == 0:
            freeze = [sys.executable, "-m", "uv", "--quiet", "pip", "freeze", "--exclude-editable", "-p", python]
            pinned = subprocess.check_output(freeze, text=True).split()
            details = {"pytest_args": arguments, "tests": len(run.outcomes), "split": split_of(args.name)}
            return project | {"requires": pinned} | details
        if not run.errors:
            break
        files = Counter(test.partition("::")[0] for test in run.errors)
        broken = {file for file, count in files.items() if count > 10 or file in run.errors}
        arguments += [f"--ignore={file}" for file in sorted(broken)]
        arguments += [f"--deselect={test}" for test in run.errors if test.partition("::")[0] not in broken]
    raise Unusable(f"the release's tests do not pass:\n{run.output[-600:]}")


def save(manifest: dict, path: Path) -> None:
    """One project or bug a line, so that a change reads well as a diff."""
    projects = ",\n".join(f"{json.dumps(name)}: {json.dumps(one)}" for name, one in manifest["projects"].items())
    bugs = ",\n".join(map(json.dumps, manifest["bugs"]))
    draft = path.with_suffix(".tmp")
    draft.write_text(f'{{"projects": {{\n{projects}\n}}, "bugs": [\n{bugs}\n]}}\n', "utf-8")
    draft.replace(path)


def mine(args: argparse.Namespace) -> None:
    manifest = json.loads(args.manifest.read_bytes()) if args.manifest.exists() else {"projects": {}, "bugs": []}
    if args.name not in manifest["projects"]:
        manifest["projects"][args.name] = green_project(args)
        save(manifest, args.manifest)
    project = manifest["projects"][args.name]
    if args.version not in (None, project["version"]):
        raise Unusable(f"the manifest has release {project['version']}; give another --manifest and REAL_BUGS_CACHE")
    root, python = checkout({"project": args.name, "edits": []}, project, PYTHON)
    log = root.with_name("tried.json")
    tried = json.loads(log.read_bytes()) if log.exists() else {}
    own = [bug for bug in manifest["bugs"] if bug["project"] == args.name]
    for commit in fixes(args.clone, Path(project["source"][0]).name):
        if len(own) >= args.most:
            break
        if commit.id in tried:
            continue
        try:
            bug = undoing(args.clone, commit, args.name, project)
            places = {(edit["path"], edit["line"]) for other in own for edit in other["edits"]}
            if any((edit["path"], edit["line"]) in places for edit in bug["edits"]):
                raise Unusable("the same lines as another bug")
            own.append(confirmed(bug, commit, project, root, python))
            manifest["bugs"].append(own[-1])
            save(manifest, args.manifest)
            tried[commit.id] = "kept"
        except Unusable as reason:
            tried[commit.id] = str(reason)
        except subprocess.TimeoutExpired:
            continue  # the machine may have been asleep, so the next run tries it again
        log.write_text(json.dumps(tried))
    print(f"{args.name} {project['version']}: {len(own)} bugs; {dict(Counter(tried.values()).most_common())}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="a git clone of the project")
    parser.add_argument("name", choices=PROJECTS, metavar="name", help="the package's published name")
    parser.add_argument("version", nargs="?", help="the release to put the bugs into (default: the newest)")
    parser.add_argument("--manifest", type=Path, default=Path(__file__).with_name("mined_bugs.json"))
    parser.add_argument("--module", help="the name to import, if it is not the package's")
    parser.add_argument("--tests", nargs="+", default=["tests"], help="the folders or files of the tests")
    parser.add_argument("--requires", nargs="+", default=[], help="what the tests need, besides pytest")
    parser.add_argument("--option", action="append", default=[], help="for pytest, as one word: --option=-mfast")
    parser.add_argument("--most", type=int, default=30, help="bugs from this project, so that none outweighs the rest")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    try:
        mine(args)
    except Unusable as reason:
        sys.exit(f"{args.name}: {reason}")


if __name__ == "__main__":
    main()
