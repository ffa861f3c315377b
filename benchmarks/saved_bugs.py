#!/usr/bin/env python3
"""Record bugs, and keep each tree beside its run, for fitting without tests. It goes on where it has stopped."""

import argparse
import ast
import contextlib
import json
import os
import pickle
import random
import shutil
import signal
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path

import large_bugs
from mutations import mutated_line
from real_bugs import CACHE, checkout, package_of

from faultlens.base.errors import FaultlensError
from faultlens.engine.syntax.outline import build_outline
from faultlens.engine.syntax.parsing import parse
from faultlens.execution.options import RunOptions, command_for
from faultlens.execution.recording import record_run
from faultlens.execution.run_files import load_run, save_run
from faultlens.execution.runs import Run, block_keys
from faultlens.execution.session import Session
from faultlens.inspection.origins import origin_of
from faultlens.localization.investigation import Investigation
from faultlens.localization.pipeline import locate
from faultlens.project.changes import Changes
from faultlens.project.root import Project, find_project
from faultlens.project.settings import Settings
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import read_source
from faultlens.results.origins import Origin

CORPUS = json.loads(Path(__file__).with_name("real_bugs.json").read_text())
MINED = json.loads(Path(__file__).with_name("mined_bugs.json").read_text())
SAVED = CACHE / "saved"
VERSION = "3.12"
PAIRS_PER_PROJECT = 8
SEEDS_PER_PROJECT = 12
MAX_SECONDS, TEST_SECONDS, SEEDED_TEST_SECONDS = 120, 15, 3


@dataclass(frozen=True)
class SavedBug:
    """A folder that holds a faulty `tree`, a `run` of its tests, and the `origins` of their wrong values."""

    folder: Path
    faulty: list[list[tuple[str, int]]]  # the places of each bug in the tree

    def snapshot(self) -> Snapshot:
        return Snapshot(Project(self.folder / "tree", Settings(), None))

    def run(self) -> Run:
        return load_run(self.folder / "run")

    def rank(self, *, with_origins: bool = True, changes: Changes | None = None) -> Investigation:
        """As the command would, but for values and for suspects outside the source."""
        origins = iter(pickle.loads((self.folder / "origins").read_bytes()))
        trace = (lambda test: next(origins, Origin(test=test.id))) if with_origins else None
        return locate(self.snapshot(), run=self.run(), changes=changes or Changes(), trace_origin=trace)

    @property
    def project(self) -> str:
        """The package, from a name such as `babel-03215bc`, `sphinx-doc__sphinx-7374` or `tinydb-1a+tinydb-2b`."""
        return self.folder.name.partition("+")[0].rpartition("__")[2].rpartition("-")[0]

    @property
    def failing_alone(self) -> list[set[str]]:
        """For each real bug in the tree, the tests that fail when it is the only one."""
        failing = {bug["id"]: set(bug["failing"]) for bug in CORPUS["bugs"]}
        return [failing[name] for name in self.folder.name.split("+")]


def saved_bugs(kind: str) -> list[SavedBug]:
    files = sorted((SAVED / kind).glob("*/faulty.json"))
    if not files:
        sys.exit(f"Nothing is recorded yet. Run: python {__file__} {kind}")
    return [SavedBug(file.parent, [list(map(tuple, bug)) for bug in json.loads(file.read_text())]) for file in files]


def record(folder: Path, root: Path, options: RunOptions) -> Run | None:
    """None if the tests cannot be recorded in time."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    project = find_project(root)
    signal.alarm(MAX_SECONDS)
    try:
        with contextlib.chdir(root), Session(command_for(project, root, options)) as session:
            run = record_run(session)
            found = locate(Snapshot(project), run=run, changes=Changes(), trace_origin=partial(origin_of, session))
    except (FaultlensError, TooSlow) as error:
        print(folder.name, "skipped:", error, flush=True)
        return None
    finally:
        signal.alarm(0)
    save_run(run, folder / "run")
    (folder / "origins").write_bytes(pickle.dumps(list(found.origins.values())))
    return run


class TooSlow(Exception):
    """A recording has taken more than MAX_SECONDS."""


def _give_up(*_: object) -> None:
    raise TooSlow("it takes too long")


def is_saved(folder: Path) -> bool:
    return (folder / "faulty.json").exists()


def keep(folder: Path, root: Path, faulty: list[list[tuple[str, int]]]) -> None:
    shutil.copytree(root, folder / "tree", ignore=lambda at, names: [n for n in names if not _is_needed(at, n)])
    (folder / "faulty.json").write_text(json.dumps(faulty))
    print(folder.name, flush=True)


def save(kind: str, bugs: list[dict], project: dict) -> None:
    folder = SAVED / kind / "+".join(bug["id"] for bug in bugs)
    if is_saved(folder):
        return
    edits = [edit | {"shipped_in": bug["shipped_in"]} for bug in bugs for edit in bug["edits"]]
    root, python = checkout(bugs[0] | {"edits": edits}, project, VERSION)
    if (run := record(folder, root, RunOptions(project["pytest_args"], python, TEST_SECONDS))) and run.failing:
        keep(folder, root, [[_moved(place, bug, bugs) for place in bug["faulty"]] for bug in bugs])


def save_large(bug: dict) -> None:
    folder = SAVED / "large" / bug["id"]
    if is_saved(folder):
        return
    root, python = large_bugs.checkout(bug)
    arguments = large_bugs.test_args(bug, bug["tests"], bug["broken"])
    options = RunOptions(arguments, python, TEST_SECONDS, large_bugs.PROJECTS[bug["project"]].runner or None)
    if (run := record(folder, root, options)) and run.failing:
        keep(folder, root, [bug["faulty"]])


def seed_faults(name: str) -> None:
    """One slip at a time in a covered statement. Those that fail no test, or a quarter of them, are dropped."""
    project, rng = CORPUS["projects"][name], random.Random(name)
    if is_saved(SAVED / "seeded" / f"{name}-{SEEDS_PER_PROJECT - 1:02}"):
        return
    root, python = checkout({"project": name, "edits": []}, project, VERSION)
    options = RunOptions(project["pytest_args"], python, SEEDED_TEST_SECONDS)
    clean = record(SAVED / "clean" / name, root, options)
    blocks = {*clean.import_time, *(block for test in clean.tests for block in test.blocks)}
    covered = sorted(clean.table.place(key) for key in set(block_keys(b"".join(blocks))))
    in_source = set(find_project(root).source_files(clean.table.offsets, clean.test_files))
    sources = {path: read_source(root, path) for path in in_source}
    outlines = {path: build_outline(path, parse(source)) for path, source in sources.items()}
    statements = list(dict.fromkeys(outlines[p].at_line.get(line) for p, line in covered if p in in_source))
    rng.shuffle(statements)
    kept = 0
    for statement in filter(None, statements):
        source, function = sources[statement.path], statement.function
        names = _local_names(function.node) if function else []
        is_text = isinstance(statement.node, ast.Expr) and isinstance(statement.node.value, ast.Constant)
        if is_text or not (mutation := mutated_line(statement, source.lines, names, rng)):
            continue
        number, text = mutation
        folder = SAVED / "seeded" / f"{name}-{kept:02}"
        _rewrite(root / source.path, "\n".join([*source.lines[: number - 1], text, *source.lines[number:], ""]))
        run = record(folder, root, options)
        if run and 0 < len(run.failing) < len(clean.tests) / 4 and len(run.tests) == len(clean.tests):
            keep(folder, root, [[(source.path, number)]])
            kept += 1
        _rewrite(root / source.path, source.text)
        if kept == SEEDS_PER_PROJECT:
            return


def _local_names(function: ast.AST) -> list[str]:
    nodes = list(ast.walk(function))
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return sorted((assigned | {node.arg for node in nodes if isinstance(node, ast.arg)}) - {"self", "cls"})


def _rewrite(file: Path, text: str) -> None:
    file.write_text(text, "utf-8")
    shutil.rmtree(file.with_name("__pycache__"), ignore_errors=True)  # bytecode cannot see an edit within a second


def _is_needed(folder: str, name: str) -> bool:
    return name != "__pycache__" and (Path(folder, name).is_dir() or name.endswith(".py"))


def _growth(edit: dict) -> int:
    return (edit.get("from") or {"count": 0})["count"] - edit["count"]


def _moved(place: list, bug: dict, bugs: list[dict]) -> tuple[str, int]:
    """Where a faulty line of `bug` lies once the other bugs are in the tree too."""
    path, line = place
    released = line
    for edit in sorted(bug["edits"], key=lambda edit: edit["line"]):
        if edit["path"] == path and edit["line"] < released:
            released -= _growth(edit)
    others = (edit for other in bugs if other is not bug for edit in other["edits"])
    return path, line + sum(_growth(edit) for edit in others if edit["path"] == path and edit["line"] < released)


def pairs(bugs: list[dict]) -> Iterator[list[dict]]:
    """A fixed sample of the pairs whose edits lie apart and whose failing tests differ."""
    for project in sorted({bug["project"] for bug in bugs}):
        own = [bug for bug in bugs if bug["project"] == project]
        possible = [[one, other] for one, other in combinations(own, 2) if _are_separate(one, other)]
        yield from random.Random(project).sample(possible, min(PAIRS_PER_PROJECT, len(possible)))


def _are_separate(one: dict, other: dict) -> bool:
    edits = ((a, b) for a in one["edits"] for b in other["edits"] if a["path"] == b["path"])
    return all(abs(a["line"] - b["line"]) > 60 for a, b in edits) and set(one["failing"]).isdisjoint(other["failing"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["real", "mined", "large", "pairs", "seeded"])
    parser.add_argument("only", nargs="*", help="bug ids or project names (default: all)")
    parser.add_argument("--large", type=Path, help="the file that `large_bugs.py mine` wrote")
    args = parser.parse_args()
    if args.kind == "large" and args.large is None:
        parser.error("large needs --large")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONHASHSEED"] = "0"  # so that no other seed is tried
    signal.signal(signal.SIGALRM, _give_up)
    corpus = MINED if args.kind == "mined" else CORPUS
    bugs = large_bugs.read(args.large) if args.kind == "large" else corpus["bugs"]
    bugs = [bug for bug in bugs if not args.only or {bug["id"], package_of(bug["project"])} & set(args.only)]
    if args.kind == "large":
        for bug in bugs:
            save_large(bug)
    elif args.kind == "seeded":
        for name in sorted({bug["project"] for bug in bugs}):
            seed_faults(name)
    else:
        for together in pairs(bugs) if args.kind == "pairs" else ([bug] for bug in bugs):
            project = corpus["projects"][together[0]["project"]]
            if project.get("split", "train") == "train":  # the test split must never reach a fit
                save(args.kind, together, project)


if __name__ == "__main__":
    main()
