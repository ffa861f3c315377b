#!/usr/bin/env python3
"""Find fixes in projects' histories that can be undone in a published release, and add them to a manifest of bugs.

The history is only read. What is installed and run is a release, with lines from an older release put into it.
A second run goes on where the first stopped. See docs/benchmarks/mined-bugs.md.
"""

import argparse
import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from mine_history import code_lines, fixes
from mine_releases import candidates, overlap, published, read_release
from mine_runs import Runner, runner
from plain_runs import PlainRun
from real_bugs import CACHE, checkout, package_of, undo_fix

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

FIRST_DATE = date(2024, 3, 1)  # most packages had a build for that Python by then
SETTINGS = tomllib.loads(Path(__file__).with_name("mine_projects.toml").read_text("utf-8"))
MOST_FIXES = 120  # the newest ones: they are enough for a project's share
BUG_SECONDS = 6  # of CPU time, for each run of the tests that a fix touched
OPTIONS = ["--override-ini=addopts=", "--override-ini=filterwarnings="]

TIMING = re.compile(r"(?i)perf(?!ect|orm[^a])|timing|speed|redos|quadratic|backtrack|benchmark|linear_time")
# These come from a new feature, or from later code that leans on the fix, and were never a bug's symptom.
ARTEFACT = re.compile(
    r"NameError|ImportError|ModuleNotFoundError|AttributeError: module|IndentationError"
    r"|TypeError: .*(unexpected keyword argument|positional arguments? but|required positional argument)"
)
WRONG_VALUE = re.compile(r"assert |AssertionError|Failed: ")


class Unusable(Exception):
    """Why a commit, or a release, gives no bug."""


@dataclass
class Progress:
    """What is known of one project so far: its candidates, and how each candidate and each release turned out."""

    name: str
    funnel: dict[str, int]
    candidates: list[dict]
    verdicts: dict[str, str] = field(default_factory=dict)
    bases: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def path(name: str) -> Path:
        return CACHE / "mining" / f"{name}.json"

    @classmethod
    def load(cls, name: str) -> "Progress | None":
        return cls(**json.loads(cls.path(name).read_bytes())) if cls.path(name).exists() else None

    def save(self) -> None:
        write(self.path(self.name), json.dumps(asdict(self)))

    def waiting(self, version: str) -> list[dict]:
        return [one for one in self.candidates if one["id"] not in self.verdicts and version in one["bases"]]

    def best_base(self) -> str | None:
        """The untried release that takes most of the untried candidates."""
        versions = dict.fromkeys(version for one in self.candidates for version in one["bases"])
        untried = [version for version in versions if version not in self.bases]
        return max(untried, key=lambda version: len(self.waiting(version)), default=None)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".tmp")
    draft.write_text(text, "utf-8")
    draft.replace(path)


def read_manifest(path: Path) -> dict:
    return json.loads(path.read_bytes()) if path.exists() else {"projects": {}, "bugs": []}


@contextmanager
def editing(path: Path) -> Iterator[dict]:
    """The manifest, under a lock so that miners can share it. One project or bug a line reads well as a diff."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "manifest.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        manifest = read_manifest(path)
        yield manifest
        projects = ",\n".join(f"{json.dumps(k)}: {json.dumps(one)}" for k, one in sorted(manifest["projects"].items()))
        bugs = ",\n".join(map(json.dumps, sorted(manifest["bugs"], key=lambda bug: (bug["project"], bug["id"]))))
        write(path, f'{{"projects": {{\n{projects}\n}}, "bugs": [\n{bugs}\n]}}\n')


def split_of(name: str) -> str:
    """A quarter of the projects are for testing, by a rule that knows nothing of their bugs."""
    shuffled = sorted(PROJECTS, key=lambda one: hashlib.sha256(f"{SPLIT_SEED}:{one}".encode()).digest())
    return "test" if name in shuffled[: round(len(PROJECTS) / 4)] else "train"


def module_of(name: str) -> str:
    return SETTINGS[name].get("module", name.replace("-", "_"))


def planned(name: str, clones: str) -> Progress:
    """All the filtering that needs no test to run."""
    if progress := Progress.load(name):
        return progress
    owner, repository = SETTINGS[name]["history"].split("/")
    clone = Path(clones.format(owner=owner, repository=repository)).expanduser()
    funnel = Counter()
    found = fixes(clone, module_of(name), funnel, MOST_FIXES)
    if not funnel:
        raise Unusable(f"no history in {clone}; clone {owner}/{repository} there, or give --clones")
    undoable = candidates(found, name, module_of(name), SETTINGS[name].get("data_tests"), funnel)
    progress = Progress(name, dict(funnel), undoable)
    progress.save()
    return progress


def passing_arguments(run_tests: Runner, files: list[str], options: list[str], seconds: int) -> tuple[list[str], int]:
    """Arguments that leave out the tests that fail with no bug, and the number of tests that remain."""
    run = run_tests([*files, *options, "--continue-on-collection-errors"], seconds)
    if run.status not in (0, 1) or "passed" not in run.outcomes.values():
        raise Unusable(f"the release's tests do not pass (status {run.status}):\n{run.output[-600:]}")
    counts = Counter(test.partition("::")[0] for test in run.errors)
    broken = {file for file, count in counts.items() if count > 25 or file in run.errors}
    if not (kept := [file for file in files if file not in broken]):
        raise Unusable(f"the release's tests do not pass:\n{run.output[-600:]}")
    left_out = [f"--ignore={file}" for file in sorted(broken) if file not in files]
    left_out += [f"--deselect={test}" for test in run.errors if test.partition("::")[0] not in broken]
    count = sum(test not in run.errors and test.partition("::")[0] not in broken for test in run.outcomes)
    return [*kept, *options, *left_out], count


def installed(key: str, project: dict) -> tuple[Path, Path]:
    try:
        return checkout({"project": key, "edits": []}, project, PYTHON, precompile=False)
    except subprocess.CalledProcessError:
        raise Unusable("the release does not install") from None


def new_project(name: str, version: str) -> dict:
    """The manifest's entry for a release, with the dependencies of its own time."""
    paths, module = read_release(name, version).texts, module_of(name)
    sources = (f"src/{module}", f"lib/{module}", module, f"{module}.py")
    source = [one for one in sources if any(path == one or path.startswith(f"{one}/") for path in paths)]
    uploaded = datetime.fromtimestamp(published(name)[version], UTC).date()
    as_of = min(max(uploaded + timedelta(days=1), FIRST_DATE), date.today())
    requires = ["pytest<9", *SETTINGS[name].get("requires", [])]
    return {
        "version": version,
        "as_of": str(as_of),
        "requires": requires,
        "source": source[:1],
        "split": split_of(name),
    }


def pinned(python: Path) -> list[str]:
    freeze = [sys.executable, "-m", "uv", "--quiet", "pip", "freeze", "--exclude-editable", "-p", python]
    return subprocess.check_output(freeze, text=True).split()


def faulty_lines(edits: list[dict], root: Path) -> tuple[str, list[tuple[str, int]]]:
    """The kind of bug, and its lines in the faulty tree. Where code is missing, the lines on either side count."""
    kind, found, shifts = "omission", set(), Counter()
    for edit in sorted(edits, key=lambda edit: edit["line"]):
        path, size = edit["path"], edit.get("from", {}).get("count", 0)
        start, code = edit["line"] - 1 + shifts[path], sorted(code_lines((root / path).read_text("utf-8").split("\n")))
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


@contextmanager
def fix_undone(bug: dict, root: Path, read: Callable[[str, str, str], str]) -> Iterator[None]:
    saved = {root / edit["path"]: (root / edit["path"]).read_bytes() for edit in bug["edits"]}
    try:
        undo_fix(bug, root, read)
        for file in saved:
            forget_bytecode(file)
        yield
    finally:
        for file, content in saved.items():
            file.write_bytes(content)
            forget_bytecode(file)


def failures(run: PlainRun) -> set[str]:
    if run.status != 1 or not run.errors:
        raise Unusable("no test fails" if run.status in (0, 5) else "the tests do not load or do not finish")
    is_widespread = len(run.errors) > max(20, len(run.outcomes) / 2)
    if is_widespread or any(ARTEFACT.match(message) for message in run.errors.values()):
        raise Unusable("other code needs the fix")
    if any(map(TIMING.search, run.errors)):
        raise Unusable("a test of timing")
    return set(run.errors)


def confirmed(
    bug: dict, arguments: list[str], names: list[str], root: Path, run_tests: Runner, read: Callable[..., str]
) -> dict:
    """The bug with its lines and the touched tests that fail twice with it, and pass without it."""
    touched = [*arguments, "-k", " or ".join(names)] if names else arguments
    with fix_undone(bug, root, read):
        kind, faulty = faulty_lines(bug["edits"], root)
        first = run_tests(touched, BUG_SECONDS)
        failing = sorted(failures(first))
        again = [*failing, *(word for word in arguments if word.startswith("-"))]
        if sorted(run_tests(again, BUG_SECONDS).errors) != failing:
            raise Unusable("two runs differ")
    control = run_tests(again, BUG_SECONDS)
    if any(control.outcomes.get(test) != "passed" for test in failing):
        raise Unusable("the tests fail without the bug too")
    symptom = "assertion" if WRONG_VALUE.match(first.errors[failing[0]]) else "exception"
    return bug | {"kind": kind, "symptom": symptom, "faulty": faulty, "failing": failing}


def released_text(name: str, version: str, path: str) -> str:
    return read_release(name, version).texts[path]


def bugs_of(name: str, manifest: Path) -> list[dict]:
    return [bug for bug in read_manifest(manifest)["bugs"] if package_of(bug["project"]) == name]


def check_new(bug: dict, known: list[dict]) -> None:
    """A merge and its branch's commit are one fix. So are two commits with the same failing tests."""
    for other in known:
        same_lines = bug["project"] == other["project"] and overlap(bug["edits"], other["edits"])
        if same_lines or bug["id"] == other["id"] or bug.get("failing") == other["failing"]:
            raise Unusable("the same as another bug")


def mine_release(progress: Progress, version: str, args: argparse.Namespace) -> None:
    name, key = progress.name, f"{progress.name}@{version}"
    own = bugs_of(name, args.manifest)
    waiting = progress.waiting(version)[: 2 * (args.most - len(own))]
    project = read_manifest(args.manifest)["projects"].get(key) or new_project(name, version)
    root, python = installed(key, project)
    with runner(python, root, module_of(name)) as run_tests:
        if "pytest_args" not in project:
            files = sorted({file for one in waiting for file in one["bases"][version]["files"]})
            options = [*OPTIONS, *SETTINGS[name].get("options", [])]
            arguments, count = passing_arguments(run_tests, files, options, args.suite_seconds)
            project |= {"requires": pinned(python), "pytest_args": arguments, "tests": count}
        options = [word for word in project["pytest_args"] if word.startswith("-")]
        for candidate in waiting:
            plan = candidate["bases"][version]
            files = [file for file in plan["files"] if file in project["pytest_args"]]
            if not files or len(own) >= args.most:
                continue  # with no verdict, it may be tried in another release
            bug = {"id": candidate["id"], "project": key, "shipped_in": candidate["shipped_in"], "edits": plan["edits"]}
            try:
                check_new(bug, own)
                bug = confirmed(bug, [*files, *options], plan["names"], root, run_tests, released_text)
                check_new(bug, own)
            except Unusable as reason:
                progress.verdicts[bug["id"]] = str(reason)
            else:
                own.append(bug)
                with editing(args.manifest) as manifest:
                    manifest["projects"][key] = project
                    manifest["bugs"].append(bug)
                progress.verdicts[bug["id"]] = "kept"
            progress.save()


def mine(progress: Progress, args: argparse.Namespace) -> None:
    while (version := progress.best_base()) and len(progress.waiting(version)) >= args.least:
        failed = sum(verdict != "mined" for verdict in progress.bases.values())
        if failed >= 2 or len(bugs_of(progress.name, args.manifest)) >= args.most:
            break
        try:
            mine_release(progress, version, args)
            progress.bases[version] = "mined"
        except Unusable as reason:
            progress.bases[version] = str(reason)
            print(f"{progress.name} {version}: {reason}", flush=True)
            shutil.rmtree(CACHE / f"py{PYTHON}" / f"{progress.name}-{version}", ignore_errors=True)
        progress.save()


def report(names: list[str]) -> None:
    known = [progress for name in names if (progress := Progress.load(name))]
    funnel, verdicts = Counter(), Counter()
    for progress in known:
        funnel.update(progress.funnel)
        verdicts.update(progress.verdicts.get(one["id"], "not tried") for one in progress.candidates)
    print(f"{len(known)} projects")
    for label, count in [*funnel.items(), *verdicts.most_common()]:
        print(f"{count:7} {label}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["plan", "mine", "report"], help="`plan` runs no tests; `report` counts")
    parser.add_argument("names", nargs="*", help="projects of mine_projects.toml (default: all)")
    parser.add_argument("--clones", default="~/clones/{repository}", help="where each is; may hold {owner} too")
    parser.add_argument("--manifest", type=Path, default=Path(__file__).with_name("mined_bugs.json"))
    parser.add_argument("--most", type=int, default=30, help="bugs from a project, so that none outweighs the rest")
    parser.add_argument("--least", type=int, default=4, help="candidates that make a release worth installing")
    parser.add_argument("--suite-seconds", type=int, default=35, help="CPU time for a release's first run")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.names if name not in SETTINGS or name not in PROJECTS]:
        parser.error(f"not a project that may be mined, or not in mine_projects.toml: {', '.join(unknown)}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    names = args.names or list(SETTINGS)
    if args.action == "report":
        report(names)
        return
    for name in names:
        try:
            progress = planned(name, args.clones)
        except (Unusable, OSError, tarfile.TarError) as reason:
            print(f"{name}: {reason}", flush=True)
            continue
        if args.action == "mine":
            mine(progress, args)
        counts = f"{len(progress.candidates)} candidates, {len(progress.verdicts)} tried"
        print(f"{name}: {counts}, {len(bugs_of(name, args.manifest))} bugs", flush=True)


if __name__ == "__main__":
    main()
