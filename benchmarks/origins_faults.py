#!/usr/bin/env python3
"""Prepare the faults on which origins.py is scored. It goes on where it stopped. See docs/benchmarks/origins.md."""

import argparse
import ast
import contextlib
import json
import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mutations import mutated_line
from real_bugs import CACHE, checkout
from saved_bugs import CORPUS, VERSION, _local_names

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.outline import Statement
from faultlens.execution.file_table import edited_table
from faultlens.execution.options import RunOptions, command_for
from faultlens.execution.recording import record_run
from faultlens.execution.requests import Selection
from faultlens.execution.runs import Run, TestRecord, Watch, block_keys
from faultlens.execution.session import Session
from faultlens.execution.values import values_at
from faultlens.localization.failing_tests.origins import chances_of, simplest_test
from faultlens.localization.failing_tests.ranking import RunRanker
from faultlens.project.changes import Changes
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot
from faultlens.repair.parsed_source import ParsedSource
from faultlens.repair.proposals import Proposal
from faultlens.repair.swaps import swap_for

FAULTS = CACHE / "origins"
SCREENED_TESTS = 6
SECONDS_FOR_ALL_FILES = 1.0  # where the tests of a statement take longer, one test file stands for the suite


def _application(version: str, requires: list[str], tests: list[str], *options: str) -> dict:
    arguments = ["-o", "addopts=", *options, *tests]
    return {"version": version, "requires": ["pytest==8.4.2", *requires], "pytest_args": arguments}


# Left out are the tests that start servers or other programs, or that stand in for a remote repository.
APPLICATIONS = {
    "cookiecutter": _application(
        "2.6.0",
        ["pytest-mock", "freezegun"],
        ["tests"],
        *(f"--ignore-glob=tests/{name}" for name in ("vcs", "zipfile", "*hook*", "*invocation*", "*clones*")),
    ),
    "mkdocs": _application(
        "1.6.1",
        ["babel"],
        ["mkdocs/tests"],
        "-o",
        "python_files=*_tests.py",
        *(
            f"--ignore=mkdocs/tests/{name}_tests.py"
            for name in ("livereload", "gh_deploy", "config/config_options_legacy")
        ),
    ),
    "pelican": _application(
        "4.11.0",
        ["markdown", "typogrify", "beautifulsoup4", "lxml"],
        [
            f"pelican/tests/test_{name}.py"
            for name in ("cache", "contents", "generators", "paginator", "readers", "settings", "urlwrappers", "utils")
        ],
        "-o",
        "filterwarnings=",
    ),
}


@contextlib.contextmanager
def session_in(root: Path, python: Path, arguments: list[str], *, is_sandboxed: bool) -> Iterator[Session]:
    project = find_project(root)
    with contextlib.chdir(root):
        session = Session(command_for(project, root, RunOptions(arguments, python, timeout=20)))
        with session.in_copy() if is_sandboxed else session as entered:
            yield entered


def traced_test(snapshot: Snapshot, run: Run) -> tuple[TestRecord, list]:
    """The test that `localize` would follow first, and the chances of its group's statements."""
    group = RunRanker(snapshot, run, Changes(), None).grouping.groups[0]
    return simplest_test(group), [[*place, chance] for place, chance in chances_of(group).items()]


def save(folder: Path, name: str, test: TestRecord, chances: list, **fault: object) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    about = {"test": test.id, "error": test.raised[0].error, "chances": chances}
    (folder / f"{name}.json").write_text(json.dumps(fault | about))
    print(folder.name, name, test.raised[0].error, flush=True)


def prepare_real() -> None:
    """The files of the failing tests stand for the suite."""
    for bug in CORPUS["bugs"]:
        if bug["symptom"] == "assertion" and not (FAULTS / "real" / f"{bug['id']}.json").exists():
            root, python = checkout(bug, CORPUS["projects"][bug["project"]], VERSION)
            files = sorted({name.partition("::")[0] for name in bug["failing"]})[:3]
            with session_in(root, python, files, is_sandboxed=False) as session:
                test, chances = traced_test(session.snapshot, record_run(session))
            save(FAULTS / "real", bug["id"], test, chances, project=bug["project"], faulty=bug["faulty"])


def prepare_seeded(name: str, seed: str, count: int) -> None:
    """One slip at a time, each in another statement that the tests run."""
    folder, application, rng = FAULTS / seed, APPLICATIONS[name], random.Random(f"{name} {seed}")
    taken = {tuple(json.loads(file.read_text())["faulty"][0]) for file in FAULTS.glob(f"*/{name}-*.json")}
    root, python = checkout({"project": name, "edits": []}, application, VERSION)
    with session_in(root, python, application["pytest_args"], is_sandboxed=True) as session:
        clean = session.run()
        clean = replace(clean, tests=tuple(test for test in clean.tests if test.outcome == "passed"))
        seeder = Seeder(session, clean)
        statements = list(seeder.tests_of)
        rng.shuffle(statements)
        for statement in statements:
            if (kept := len(list(folder.glob(f"{name}-*.json")))) >= count:
                return
            if (statement.path, statement.line) not in taken and (found := seeder.try_slip(statement, rng)):
                test, chances, edit = found
                faulty = [[statement.path, statement.line]]
                save(folder, f"{name}-{kept:02}", test, chances, project=name, faulty=faulty, edit=edit)


class Seeder:
    """Tries slips in forks of one process that has collected an application's tests."""

    def __init__(self, session: Session, clean: Run) -> None:
        self.session, self.clean = session, clean
        snapshot = session.snapshot
        own = set(snapshot.project.source_files(clean.table.offsets, clean.test_files))
        self.texts: dict[str, ParsedSource] = {}
        self.tests_of: dict[Statement, dict[str, TestRecord]] = {}
        self.test_functions = set()
        for test in clean.tests:
            for path, lines in sorted(clean.table.lines_by_file(block_keys(b"".join(test.blocks))).items()):
                if path not in self.texts:
                    self.texts[path] = ParsedSource(snapshot.source(path))
                for statement in map(self.texts[path].outline.at_line.get, sorted(lines)):
                    if statement and statement.function and path in own:
                        self.tests_of.setdefault(statement, {})[test.id] = test
                    elif statement and statement.function:
                        self.test_functions.add(statement.function.node.name)

    def try_slip(self, statement: Statement, rng: random.Random) -> tuple[TestRecord, list, list] | None:
        text, tests = self.texts[statement.path], list(self.tests_of[statement].values())
        is_text = isinstance(statement.node, ast.Expr) and isinstance(statement.node.value, ast.Constant)
        slip = mutated_line(statement, text.source.lines, _local_names(statement.function.node), rng)
        if is_text or slip is None:
            return None
        number, line = slip
        edit = Edit(text.line_start(number), text.line_start(number + 1), f"{line}\n")
        proposal = Proposal(proposer="slip", title="", source=text.source, edits=(edit,), line=statement.line)
        if (swap := swap_for(proposal, text)) is None:
            return None

        def run(tests: list[TestRecord], *, stop_at_failure: bool) -> Run:
            selection = Selection([test.id for test in tests], timeout=5, stop_at_failure=stop_at_failure)
            return self.session.run(selection, swaps=[swap])

        screened = run(rng.sample(tests, min(len(tests), SCREENED_TESTS)), stop_at_failure=True).failing
        if not screened or not self.is_far(statement, screened[0]):
            return None
        suite = list(self.clean.tests)
        if sum(test.seconds for test in tests) > SECONDS_FOR_ALL_FILES:
            suite = [test for test in suite if test.id.startswith(screened[0].id.partition("::")[0])]
        again = run([test for test in suite if test.id in self.tests_of[statement]], stop_at_failure=False)
        if not again.failing or any(test.failure.killed for test in again.failing):
            return None
        snapshot = self.session.snapshot.with_edits({swap.path: swap.content})
        table = edited_table(self.clean.table, snapshot, without="")
        whole = replace(self.clean, table=table, tests=tuple(again.by_id.get(test.id, test) for test in suite))
        test, chances = traced_test(snapshot, whole)
        return (test, chances, [swap.path, number, line]) if self.is_far(statement, test) else None

    def is_far(self, statement: Statement, test: TestRecord) -> bool:
        """Two calls or more below the test's own code, and in a function that is not in the traceback."""
        unit, frames = statement.unit, [frame for raised in test.raised for frame in raised.frames]
        if test.failure.killed or any(f.path == unit.path and unit.line <= f.line <= unit.end_line for f in frames):
            return False
        watch = Watch(statement.path, statement.line, statement.end_line, (), ())
        visits = values_at(self.session, self.clean.by_id[test.id], [watch])
        calls = [name.rpartition(".")[2] for visit in visits for name in visit.calls]
        while calls and calls[0] in self.test_functions and calls[0] != "__init__":
            del calls[0]
        return len(calls) >= 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", help="`real`, or any other word as the seed of faults in the applications")
    parser.add_argument("--count", type=int, default=20, help="for each application (default: %(default)s)")
    args = parser.parse_args()
    if args.set == "real":
        prepare_real()
    else:
        for name in APPLICATIONS:
            prepare_seeded(name, args.set, args.count)


if __name__ == "__main__":
    main()
