"""Where a generated module goes, and the tests in a form that pytest can run against it."""

import ast
import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TypeGuard

from faultlens.base.errors import FaultlensError
from faultlens.engine.index.resolution import load_index
from faultlens.engine.syntax.parsing import parse
from faultlens.project.root import Project
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import Source, UnusableSource, read_source

_DEFAULT_MODULE = "solution"
# The module may well have a function called `test_primality`, which pytest would collect.
_NOT_TESTS = """\
for _name, _value in list(globals().items()):
    if _name.lower().startswith("test") and getattr(_value, "__module__", "").split(".")[-1] == {stem!r}:
        _value.__test__ = False"""


@dataclass(frozen=True)
class TaskTests:
    """The file of tests that a generated module must pass."""

    source: Source
    tree: ast.Module

    @property
    def is_plain(self) -> bool:
        """Whether they are assert statements, with no function for pytest to collect."""
        return not any(map(_is_a_test, self.tree.body))

    def imports(self) -> Iterator[str]:
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module
                yield from (f"{node.module}.{alias.name}" for alias in node.names if alias.name != "*")


def read_tests(file: Path) -> TaskTests:
    advice = "Give a Python file of pytest tests, or of plain assert statements."
    try:
        source = read_source(file.parent, file.name)
        tests = TaskTests(source, parse(source))
    except UnusableSource as reason:
        raise FaultlensError(f"{file} cannot be used: {reason}.", advice) from None
    except SyntaxError as error:
        raise FaultlensError(f"{file} has a syntax error at line {error.lineno}: {error.msg}.", advice) from None
    if not any(isinstance(node, ast.Assert) or _is_a_test(node) for node in ast.walk(tests.tree)):
        raise FaultlensError(f"{file} holds no test and no assert statement.", advice)
    return tests


def check_output(output: Path) -> bytes | None:
    """What it holds now: nothing, or None if it does not exist."""
    if output.suffix != ".py" or not output.stem.isidentifier():
        raise FaultlensError(f"{output.name} is not a name that tests can import.", "Give one such as pricing.py.")
    if not output.parent.is_dir():
        raise FaultlensError(f"The folder {output.parent} does not exist.", "Create it, or choose another --output.")
    if not os.path.lexists(output):
        return None
    if output.is_symlink() or not output.is_file() or output.stat().st_size:
        raise FaultlensError(
            f"{output} exists, and generate does not overwrite code.",
            "Choose another --output. To mend or finish that file, use `faultlens fix --model`.",
        )
    return b""


def copy_neighbours(file: Path, folder: Path) -> None:
    """Outside a project, tests get the `conftest.py` beside them, and the modules there that they import."""
    pending = [file, file.with_name("conftest.py")]
    seen = set(pending)
    for one in pending:
        with contextlib.suppress(UnusableSource, SyntaxError):
            source = read_source(one.parent, one.name)
            if one != file and (source.data or one.name == "__init__.py"):  # an empty one may be --output
                copy = folder / one.relative_to(file.parent)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(source.data)
            for name in {name.partition(".")[0] for name in TaskTests(source, parse(source)).imports()}:
                package = file.with_name(name)
                found = {file.with_name(f"{name}.py")}
                found.update(package.rglob("*.py") if (package / "__init__.py").is_file() else ())
                pending += sorted(found - seen)
                seen |= found


def place_module(
    project: Project, tests: TaskTests, output: Path | None, import_path: Sequence[Path]
) -> tuple[str, str | None]:
    """Its path in the project, and its name unless the tests import it themselves."""
    index, imported = load_index(Snapshot(project)), list(tests.imports())
    if output is not None:
        inside = output.parent.resolve().is_relative_to(project.root)
        path = (output.parent.resolve() / output.name).relative_to(project.root).as_posix() if inside else output.name
        if not inside and os.path.lexists(project.root / path):
            raise FaultlensError(f"The project already has a {path}.", "Choose another name for --output.")
        name = load_index(index.snapshot.with_edits({path: b""}), paths=[*index.modules, path]).modules[path].name
        return path, None if any(one.rpartition(".")[2] == output.stem for one in imported) else name
    searched = [str(entry) for entry in import_path]
    for name in (one for one in imported if index.module_named(one) is None):
        package, _, last = name.rpartition(".")
        parent = index.module_named(package)
        if parent and parent.is_package and not index.attribute(parent, last):
            return f"{parent.path.rpartition('/')[0]}/{last}.py", None
        is_known = name in sys.stdlib_module_names or (project.root / name).is_dir()
        if not package and not is_known and PathFinder.find_spec(name, searched) is None:
            return f"{name}.py", None
    if os.path.lexists(project.root / f"{_DEFAULT_MODULE}.py"):
        raise FaultlensError("The tests import no module that is missing.", "Name the new file with --output.")
    return f"{_DEFAULT_MODULE}.py", _DEFAULT_MODULE


def runnable(tests: TaskTests, path: str, module: str | None) -> bytes:
    """With an import of `module`, which is at `path`, and with plain assert statements put into test functions."""
    if module is None and not tests.is_plain:
        return tests.source.data
    body = tests.tree.body
    if tests.is_plain:
        body = [inner for node in body for inner in (node.body if _is_the_main_guard(node) else [node])]
    first = [ast.unparse(node) for node in body if isinstance(node, ast.ImportFrom) and node.module == "__future__"]
    first += [f"from {module} import *"] if module else []
    imports = [node for node in body if isinstance(node, ast.Import | ast.ImportFrom)]
    rest = [node for node in body if node not in imports]
    first += [ast.unparse(node) for node in imports if getattr(node, "module", None) != "__future__"]
    first.append(_NOT_TESTS.format(stem=Path(path).stem))
    if not tests.is_plain:
        return _joined([*first, *map(ast.unparse, rest)])
    start = next((position for position, node in enumerate(rest) if isinstance(node, ast.Assert)), 0)
    if all(isinstance(node, ast.Assert) for node in rest[start:]):
        setup, groups = rest[:start], [[node] for node in rest[start:]]
    else:  # the statements may count on each other
        setup, groups = [], [rest]
    functions = [_function(f"test_{number}", group) for number, group in enumerate(groups, 1)]
    return _joined([*first, *map(ast.unparse, setup), *functions])


def _function(name: str, body: list[ast.stmt]) -> str:
    module = ast.parse(f"def {name}(): pass")
    assert isinstance(module.body[0], ast.FunctionDef)
    module.body[0].body = body
    return ast.unparse(module)


def _joined(parts: list[str]) -> bytes:
    return ("\n".join(parts) + "\n").encode()


def _is_the_main_guard(node: ast.stmt) -> TypeGuard[ast.If]:
    return isinstance(node, ast.If) and ast.unparse(node.test) in ("__name__ == '__main__'", "'__main__' == __name__")


def _is_a_test(node: ast.AST) -> bool:
    if isinstance(node, ast.ClassDef):
        return any(map(_is_a_test, node.body))
    return isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test")
