"""Gives a saved bug a git history, in which the working tree differs from HEAD by ten harmless edits.

The working tree stays as it was recorded. The edits are made backwards, in the commit.
"""

import ast
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

from real_bugs import release
from saved_bugs import CORPUS, SavedBug

from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.engine.syntax.outline import build_outline
from faultlens.engine.syntax.parsing import parse
from faultlens.execution.runs import Run, block_keys
from faultlens.project.changes import Changes, find_changes
from faultlens.project.sources import read_source

HARMLESS_EDITS = 10
# Which tests cover the functions that get the harmless edits, and whether the bug is uncommitted too.
SITUATIONS = {
    "bug among edits to covered functions": ("any", True),
    "bug among edits to functions that the failing tests run": ("failing", True),
    "bug committed, edits to covered functions": ("any", False),
}


def changes_by_situation(bug: SavedBug) -> dict[str, Changes]:
    run = bug.run()
    tests = {"any": run.tests, "failing": run.failing}
    functions = {coverage: _covered_functions(run, tests[coverage], bug) for coverage in tests}
    return {name: _changes(bug, functions[coverage], is_new) for name, (coverage, is_new) in SITUATIONS.items()}


def _covered_functions(run: Run, tests: list, bug: SavedBug) -> list[tuple[str, str]]:
    keys = set(block_keys(b"".join({block for test in tests for block in test.blocks})))
    snapshot = bug.snapshot()
    own = set(snapshot.project.source_files(run.table.offsets, run.test_files))
    places = [place for place in map(run.table.place, keys) if place[0] in own]
    paths = {path for path, _ in places + bug.faulty[0]}
    outlines = {path: build_outline(path, parse(snapshot.source(path))) for path in paths}

    def functions(places: list[tuple[str, int]]) -> set[tuple[str, str]]:
        statements = filter(None, (outlines[path].at_line.get(line) for path, line in places))
        return {(statement.path, statement.unit.name) for statement in statements if statement.unit.is_function}

    return sorted(functions(places) - functions(bug.faulty[0]))


def _changes(bug: SavedBug, functions: list[tuple[str, str]], bug_is_new: bool) -> Changes:
    rng = random.Random(bug.folder.name)
    working = bug.folder / "tree"
    fixed = release(bug.project, CORPUS["projects"][bug.project]["version"])
    with tempfile.TemporaryDirectory() as scratch:
        root = shutil.copytree(working, Path(scratch, "tree"))
        for path in {path for path, _ in bug.faulty[0]} if bug_is_new else ():
            shutil.copyfile(fixed / path, root / path)
        edits = 0
        for path, name in rng.sample(functions, len(functions)):
            edits += edits < HARMLESS_EDITS and _edit(root, path, name, rng)
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Before the edits"]):
            subprocess.run(["git", *command], cwd=root, check=True, capture_output=True)
        shutil.copytree(working, root, dirs_exist_ok=True, copy_function=shutil.copyfile)
        return find_changes(root, None)


def _edit(root: Path, path: str, name: str, rng: random.Random) -> bool:
    """Rename a local variable, or spell a condition or a returned value in another way."""
    source = read_source(root, path)
    own = [one.node for one in build_outline(path, parse(source)).statements if one.unit.name == name]
    definitions = [node for node in own if isinstance(node, FunctionNode)]
    nodes = [node for definition in definitions[:1] for node in ast.walk(definition)]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    local = {node.id for node in names if isinstance(node.ctx, ast.Store)} - {getattr(n, "arg", None) for n in nodes}
    options = [[(node, "{}_") for node in names if node.id == variable] for variable in sorted(local)]
    options += [[(node.test, "bool({})")] for node in nodes if isinstance(node, ast.If | ast.While)]
    options += [[(node.value, "[({})][0]")] for node in nodes if isinstance(node, ast.Return) and node.value]
    options = [option for option in options if all(node.lineno == node.end_lineno for node, _ in option)]
    if not options:
        return False
    lines = [line.encode() for line in source.lines]
    for node, form in sorted(rng.choice(options), key=lambda part: -part[0].col_offset):
        line, start, end = lines[node.lineno - 1], node.col_offset, node.end_col_offset
        lines[node.lineno - 1] = line[:start] + form.format(line[start:end].decode()).encode() + line[end:]
    (root / path).write_bytes(b"\n".join([*lines, b""]))
    return True
