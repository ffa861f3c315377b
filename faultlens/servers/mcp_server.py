"""The tools of `faultlens mcp`. Their docstrings are what an agent reads, and their results are short text."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import click
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from faultlens.api.check import check
from faultlens.api.graph import CallGraph, Edge, call_graph
from faultlens.base.errors import FaultlensError
from faultlens.base.files import MAX_TEXT_BYTES
from faultlens.base.secrets import mask_secrets
from faultlens.base.text import printable, printable_lines
from faultlens.engine.syntax.outline import Statement
from faultlens.execution.options import RunOptions, command_for
from faultlens.execution.runners import PYTEST
from faultlens.execution.sandbox import Permissions
from faultlens.llm.code import MaskedCode
from faultlens.localization.causes.options import ExperimentOptions
from faultlens.localization.localizing import investigate
from faultlens.project.discovery import discover, without_outside_links
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot
from faultlens.repair.model.replies import Replacement
from faultlens.repair.outside_edits import verify_edits
from faultlens.reports.findings import as_concise
from faultlens.reports.localization.terminal import render

_INSTRUCTIONS = (
    "Finds where a bug is in this project. Start with localize, read code with symbol and callers, and try edits "
    "with verify_patch before you make them. Paths are relative to the project's root. No tool edits a file."
)
_MAX_WARNINGS, _MAX_FAILURES, _MAX_SOURCE_LINES, _MAX_LINE = 3, 5, 80, 300

_Symbol = Annotated[str, Field(description="A dotted name, or the end of one: Cart.total", max_length=500)]
_Tests = Annotated[Sequence[str], Field(description="Run only these: tests/test_cart.py::test_total", max_length=200)]
_Limit = Annotated[int, Field(ge=1, le=200)]
_Depth = Annotated[int, Field(ge=1, le=10)]


class _Tools:
    """The tools for one project. The call graph is kept until a file or a setting changes."""

    def __init__(self, root: Path, testing: RunOptions, permissions: Permissions, *, needs_sandbox: bool) -> None:
        self._root = root
        self._testing = testing
        self._permissions = permissions
        self._needs_sandbox = needs_sandbox
        self._warm: tuple[object, CallGraph] | None = None

    def localize(
        self,
        report: Annotated[
            str | None, Field(description="A bug report or a traceback", max_length=MAX_TEXT_BYTES)
        ] = None,
        run_tests: bool = True,
        tests: _Tests = (),
        top: Annotated[int, Field(ge=1, le=20)] = 3,
    ) -> str:
        """Rank the statements most likely at fault, with reasons and values, from failing tests, a report or both."""
        if not run_tests and report is None:
            raise FaultlensError("With no tests there is no evidence to rank.", "Give a report, or run the tests.")
        testing = self._selecting(tests) if run_tests else RunOptions()
        experiments = ExperimentOptions(permissions=self._permissions)
        found = investigate(
            path=self._root, testing=testing, top=top, report=report, run_tests=run_tests, experiments=experiments
        )
        return click.unstyle(render(found)) + _warnings(found.result.warnings)

    def check(
        self,
        paths: Annotated[Sequence[str], Field(description="Files or folders; by default all", max_length=200)] = (),
        select: Annotated[Sequence[str], Field(description="Names of rules; by default the project's")] = (),
        limit: _Limit = 30,
    ) -> str:
        """Lint for bugs, across files: undefined names, wrong calls, injections and more. It runs no code."""
        result = check([self._inside(path) for path in paths] or self._root, select=select or None)
        prefix = "" if result.root == self._root else f"{result.root.relative_to(self._root).as_posix()}/"
        findings = sorted(result.findings, key=lambda finding: finding.severity != "error")
        listed = _listed(as_concise(findings, prefix).splitlines(), limit)
        notes = _warnings([*result.errors, *result.warnings])
        return f"{len(findings)} findings in {len(result.files)} files\n{listed}{notes}"

    def symbol(self, name: _Symbol) -> str:
        """Show where a function, class, constant or module is defined, with its source."""
        found = self._graph().definition(name)
        code = MaskedCode(Snapshot(find_project(self._root)), [found.path])
        lines, statement = code.lines(found.path), code.statement(found.path, found.line)
        last = len(lines) if statement is None or found.kind == "module" else _last_line(statement)
        rows = [f"{number}| {lines[number - 1]}" for number in range(found.line, min(last, len(lines)) + 1)]
        return f"{found.kind} {found.name} at {found.path}:{found.line}\n{_listed(rows, _MAX_SOURCE_LINES)}"

    def callers(self, name: _Symbol, depth: _Depth = 1, limit: _Limit = 30) -> str:
        """List the calls that lead to a function, nearest first. For a constant, list where it is used."""
        graph = self._graph()
        if (found := graph.definition(name)).kind in ("variable", "attribute", "field"):
            rows = [f"{path}:{line} in {user}" for path, line, user in graph.references(name)]
            return _listed(rows, limit) or f"No use of {found.name} was found."
        return _calls(graph.callers(name, depth=depth), limit) or f"No call to {found.name} was found."

    def callees(self, name: _Symbol, depth: _Depth = 1, limit: _Limit = 30) -> str:
        """List the calls that a function leads to within the project, nearest first."""
        return _calls(self._graph().callees(name, depth=depth), limit) or f"{name} calls nothing in the project."

    def verify_patch(
        self, edits: Annotated[list[Replacement], Field(min_length=1, max_length=50)], tests: _Tests = ()
    ) -> str:
        """Try edits on a copy of the project, in a sandbox, and run the tests before and after. Nothing is written.

        In each edit, `old` must occur exactly once in the Python file `path`. Tests may not be edited.
        """
        named = [edit.model_copy(update={"path": self._relative(edit.path)}) for edit in edits]
        verdict, warnings = verify_edits(
            self._root, named, self._selecting(tests), self._permissions, needs_sandbox=self._needs_sandbox
        )
        run = verdict.run
        if verdict.objection:
            head = f"Rejected: {verdict.objection}."
        elif run is None:
            head = "Unverified: it compiles and adds no error, but the project has no tests."
        else:
            passed = sum(test.outcome == "passed" for test in run.tests)
            counts = f"{len(verdict.fixed)} fixed, {passed} pass, {len(run.failing)} fail"
            head = f"{'Partly verified' if run.failing else 'Verified'}: it breaks no test that ran; {counts}."
        failing = run.failing if run else []
        failures = [f"FAILED {one.id} - {one.failure.summary}" for one in failing if one.failure]
        return "\n".join([head, *warnings, _listed(failures, _MAX_FAILURES)])

    def _graph(self) -> CallGraph:
        project = find_project(self._root)
        found = discover(project)
        stats = {path: os.stat(self._root / path) for path in (*found.files, *found.foreign)}
        state = project.settings, {path: (one.st_size, one.st_mtime_ns, one.st_ctime_ns) for path, one in stats.items()}
        if self._warm is None or self._warm[0] != state:
            self._warm = state, call_graph(self._root)
        return self._warm[1]

    def _inside(self, path: str) -> Path:
        if "\0" in path or not (place := Path(os.path.realpath(self._root / path))).is_relative_to(self._root):
            raise FaultlensError(f"{path[:200]!r} is outside the project.", "Give a path relative to its root.")
        return place

    def _relative(self, path: str) -> str:
        return self._inside(path).relative_to(self._root).as_posix()

    def _selecting(self, tests: Sequence[str]) -> RunOptions:
        """An agent names tests, and never an option. Made absolute, no name can be taken for one."""
        if tests and command_for(find_project(self._root), self._root, self._testing).runner.name != PYTEST:
            raise FaultlensError("Tests can be chosen only under pytest.", "Leave `tests` out.")
        chosen = []
        for path, separator, name in (test.partition("::") for test in tests):
            if not self._inside(path).exists() or "\0" in name:
                raise FaultlensError(f"There is no {path[:200]!r}.", "Name a test as tests/test_cart.py::test_total.")
            chosen.append(f"{self._inside(path)}{separator}{name}")
        return replace(self._testing, arguments=[*self._testing.arguments, *chosen])


def _last_line(statement: Statement) -> int:
    """Outside Python, only a unit knows where it ends."""
    return getattr(statement.node, "end_lineno", None) or statement.unit.end_line


def _calls(edges: Iterable[Edge], limit: int) -> str:
    rows = [f"{e.path}:{e.line} {e.caller} -> {e.callee}{' (guessed)' if e.guessed else ''}" for e in edges]
    return _listed(rows, limit)


def _listed(rows: Sequence[str], limit: int) -> str:
    shown = [printable(mask_secrets(row)[:_MAX_LINE]) for row in rows[:limit]]
    if len(rows) > limit:
        shown.append(f"and {len(rows) - limit} more")
    return "".join(f"{row}\n" for row in shown)


def _warnings(warnings: Sequence[str]) -> str:
    return _listed([f"warning: {warning}" for warning in warnings], _MAX_WARNINGS)


def _guarded(tool: Callable[..., str], lock: threading.Lock) -> Callable[..., str]:
    """The tool, kept inside the project, with its reply or error masked and safe to show."""

    @functools.wraps(tool)
    def guarded(**arguments: Any) -> str:
        try:
            with lock, without_outside_links():
                return printable_lines(mask_secrets(tool(**arguments))).rstrip()
        except (FaultlensError, OSError) as error:
            raise ToolError(printable_lines(mask_secrets(str(error)))) from None

    return guarded


def make_server(root: Path, testing: RunOptions, permissions: Permissions, *, needs_sandbox: bool) -> MCPServer:
    server = MCPServer("faultlens", instructions=_INSTRUCTIONS, version=version("faultlens"), log_level="WARNING")
    tools = _Tools(root, testing, permissions, needs_sandbox=needs_sandbox)
    # Two test runs in one folder would disturb each other, while a look-up need not wait for either.
    running, reading = threading.Lock(), threading.Lock()
    for tool in (tools.localize, tools.check, tools.symbol, tools.callers, tools.callees, tools.verify_patch):
        runs_tests = tool in (tools.localize, tools.verify_patch)
        hints = ToolAnnotations(read_only_hint=not runs_tests, destructive_hint=False, open_world_hint=False)
        server.tool(annotations=hints, structured_output=False)(_guarded(tool, running if runs_tests else reading))
    return server
