"""The tools of `faultlens mcp`. Their docstrings are what an agent reads."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field

from faultlens.api.check import check
from faultlens.base.errors import FaultlensError
from faultlens.base.files import MAX_TEXT_BYTES
from faultlens.engine.lookups import CallGraph
from faultlens.execution.interpreter import find_interpreter
from faultlens.execution.options import Progress, RunOptions, command_for
from faultlens.execution.runners import PYTEST
from faultlens.execution.sandbox.permissions import Permissions
from faultlens.inspection.inspector import Inspector, SourceListing, is_a_value
from faultlens.inspection.questions import DEFAULT_LIMIT, RunQuestion
from faultlens.inspection.sessions import in_sandbox
from faultlens.inspection.warm import WarmInspector
from faultlens.llm.code import MaskedCode
from faultlens.localization.causes.options import ExperimentOptions
from faultlens.localization.localizing import investigate
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot
from faultlens.repair.model.replies import Replacement
from faultlens.repair.outside_edits import verify_edits
from faultlens.reports.findings import as_concise
from faultlens.reports.inspection.terminal import render
from faultlens.results.graphs import Edge
from faultlens.servers.mcp.replies import listed, listing_text, localization_text, verdict_text, warnings_text

_MAX_DEFINITION_LINES, _MAX_SOURCE_LINES = 80, 200

_Symbol = Annotated[str, Field(description="A dotted name, or the end of one: Cart.total", max_length=500)]
_Test = Annotated[str, Field(description="tests/test_cart.py::test_total, or just test_total", max_length=1000)]
_Tests = Annotated[Sequence[str], Field(description="Run only these: tests/test_cart.py::test_total", max_length=200)]
_Place = Annotated[str, Field(description="PATH:LINE, as in shop/cart.py:12", max_length=1000)]
_Compare = Annotated[bool | str, Field(description="Another test to show beside it, or true for a passing one like it")]
_Skip = Annotated[int, Field(description="Leave out the first so many; -3 keeps only the last three")]
_Limit = Annotated[int, Field(ge=1, le=200)]
_Depth = Annotated[int, Field(ge=1, le=10)]
_Line = Annotated[int | None, Field(ge=1)]


@dataclass(frozen=True)
class ServerOptions:
    """What the user has chosen for the server. No agent can change it."""

    root: Path
    testing: RunOptions
    permissions: Permissions
    needs_sandbox: bool


class Tools:
    """The tools for one project. What they have read or started is kept until a file or a setting changes."""

    def __init__(self, options: ServerOptions, progress: Progress) -> None:
        self._options, self._root, self._progress = options, options.root, progress
        confine = in_sandbox(options.permissions, needs_sandbox=options.needs_sandbox)
        self._runs = WarmInspector(options.root, options.testing, confine, progress)
        self._read: tuple[object, Inspector] | None = None

    def close(self) -> None:
        self._runs.close()

    def localize(
        self,
        report: Annotated[
            str | None, Field(description="A bug report or a traceback", max_length=MAX_TEXT_BYTES)
        ] = None,
        run_tests: bool = True,
        tests: _Tests = (),
        top: Annotated[int, Field(ge=1, le=20)] = 3,
    ) -> str:
        """Rank the code most likely at fault, from failing tests, a report or both. Start here.

        Gives the failure, its cause where an experiment shows one, and the top functions with source and values.
        """
        if not run_tests and report is None:
            raise FaultlensError("With no tests there is no evidence to rank.", "Give a report, or run the tests.")
        found = investigate(
            path=self._root,
            testing=self._selecting(tests) if run_tests else RunOptions(),
            top=top,
            report=report,
            run_tests=run_tests,
            experiments=ExperimentOptions(permissions=self._options.permissions),
            progress=self._progress,
        )
        return localization_text(found, self._inspector().code)

    def inspect(
        self,
        test: _Test,
        at: _Place,
        expressions: Annotated[Sequence[str], Field(description="Python; by default the variables are shown")] = (),
        when: Annotated[str | None, Field(description="Only the times at which this expression is true")] = None,
        compare: _Compare = False,
        skip: _Skip = 0,
        limit: _Limit = DEFAULT_LIMIT,
    ) -> str:
        """Run one test, and show the variables or any expressions just before a line runs, each time that it does.

        Use it in place of print statements. Expressions run in a sandbox.
        """
        asked = RunQuestion(
            test=test, at=at, expressions=expressions, when=when, compare=compare, skip=skip, limit=limit
        )
        return render(self._runs.ask(asked))

    def calls(
        self, test: _Test, function: _Symbol, compare: _Compare = False, skip: _Skip = 0, limit: _Limit = DEFAULT_LIMIT
    ) -> str:
        """Run one test, and show each call of a function with its arguments, and what it returned or raised."""
        return render(self._runs.ask(RunQuestion(test=test, calls=function, compare=compare, skip=skip, limit=limit)))

    def origin(
        self,
        test: _Test,
        at: _Place | None = None,
        name: Annotated[str | None, Field(description="A variable at that line: total, order.total")] = None,
    ) -> str:
        """Run one test, and follow a variable back from the last time that a line runs to where its value was made.

        With only `test`, it follows the value that makes the test fail.
        """
        if (at is None) != (name is None):
            raise FaultlensError("`at` and `name` go together.", "Give both, or neither.")
        return render(self._runs.ask(RunQuestion(test=test, at=at, origin=name, skip=-1)))

    def verify_patch(
        self,
        edits: Annotated[list[Replacement], Field(min_length=1, max_length=50)],
        tests: _Tests = (),
        edit_tests: Annotated[bool, Field(description="Allow edits to tests, and to their data and settings")] = False,
    ) -> str:
        """Try edits on a copy of the project, in a sandbox, and run the tests before and after. Nothing is written.

        In each edit, `old` must occur exactly once in the file `path`, which is Python source or a data file.
        """
        named = [edit.model_copy(update={"path": self._relative(edit.path)}) for edit in edits]
        verdict, warnings = verify_edits(
            self._root,
            named,
            self._selecting(tests),
            self._options.permissions,
            self._progress,
            needs_sandbox=self._options.needs_sandbox,
            may_edit_tests=edit_tests,
        )
        return verdict_text(verdict, warnings)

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
        rows = listed(as_concise(findings, prefix).splitlines(), limit, "a higher limit or fewer paths shows them")
        notes = warnings_text([*result.errors, *result.warnings])
        return f"{len(findings)} findings in {len(result.files)} files\n{rows}{notes}"

    def source(
        self,
        path: Annotated[str, Field(description="A file, or a library's dotted name: json.loads", max_length=1000)],
        line: _Line = None,
        end_line: _Line = None,
    ) -> str:
        """Show numbered lines of a source file of the project, or the source of an installed library's definition."""
        inspector = self._inspector()
        if "/" in path or path.endswith(".py") or path in inspector.code.paths:
            listing = inspector.source(self._relative(path), line or 1, end_line)
        else:
            listing = inspector.library_source(path, line, end_line)
        return f"{listing.path}\n{listing_text(listing, _MAX_SOURCE_LINES, path)}"

    def symbol(self, name: _Symbol) -> str:
        """Show where a function, class, constant or module is defined, with its source."""
        graph, code = self._graph()
        found = graph.definition(name)
        lines, statement = code.lines(found.path), code.statement(found.path, found.line)
        last = len(lines)
        if statement is not None and found.kind != "module":  # outside Python, only a unit knows where it ends
            last = getattr(statement.node, "end_lineno", None) or statement.unit.end_line
        rows = listing_text(
            SourceListing(found.path, found.line, lines[found.line - 1 : last]), _MAX_DEFINITION_LINES, found.path
        )
        return f"{found.kind} {found.name} at {found.path}:{found.line}\n{rows}"

    def callers(self, name: _Symbol, depth: _Depth = 1, limit: _Limit = 30) -> str:
        """List the calls that lead to a function, nearest first. For a constant, attribute or property, its uses."""
        graph, code = self._graph()
        found = graph.definition(name)
        if value := next(filter(is_a_value, code.definitions_named(found.name)), None):
            uses = self._inspector().uses(value)
            rows = [f"{use.path}:{use.line} in {use.user}{' (guessed)' if use.is_guessed else ''}" for use in uses]
            return listed(rows, limit) or f"No use of {found.name} was found."
        return _calls(graph.callers(name, depth=depth), limit) or f"No call to {found.name} was found."

    def callees(self, name: _Symbol, depth: _Depth = 1, limit: _Limit = 30) -> str:
        """List the calls that a function leads to within the project, nearest first."""
        return _calls(self._graph()[0].callees(name, depth=depth), limit) or f"{name} calls nothing in the project."

    def _inspector(self) -> Inspector:
        """For questions about the code."""
        snapshot = Snapshot(find_project(self._root))
        stats = {path: os.stat(self._root / path) for path in (*snapshot.files(), *snapshot.discovery.foreign)}
        stamps = {path: (one.st_size, one.st_mtime_ns, one.st_ctime_ns) for path, one in stats.items()}
        if self._read is None or self._read[0] != (snapshot.project.settings, stamps):
            python = partial(find_interpreter, self._root, self._options.testing.python)
            self._read = (snapshot.project.settings, stamps), Inspector(MaskedCode(snapshot), python)
        return self._read[1]

    def _graph(self) -> tuple[CallGraph, MaskedCode]:
        code = self._inspector().code
        return CallGraph(code.graph, code.graph.edges, ()), code

    def _inside(self, path: str) -> Path:
        if "\0" in path or not (place := Path(os.path.realpath(self._root / path))).is_relative_to(self._root):
            raise FaultlensError(f"{path[:200]!r} is outside the project.", "Give a path relative to its root.")
        return place

    def _relative(self, path: str) -> str:
        return self._inside(path).relative_to(self._root).as_posix()

    def _selecting(self, tests: Sequence[str]) -> RunOptions:
        """An agent names tests, and never an option. Made absolute, no name can be taken for one."""
        testing = self._options.testing
        if tests and command_for(find_project(self._root), self._root, testing).runner.name != PYTEST:
            raise FaultlensError("Tests can be chosen only under pytest.", "Leave `tests` out.")
        chosen = []
        for path, separator, name in (test.partition("::") for test in tests):
            if not self._inside(path).exists() or "\0" in name:
                raise FaultlensError(f"There is no {path[:200]!r}.", "Name a test as tests/test_cart.py::test_total.")
            chosen.append(f"{self._inside(path)}{separator}{name}")
        return replace(testing, arguments=[*testing.arguments, *chosen])


def _calls(edges: Iterable[Edge], limit: int) -> str:
    rows = [f"{e.path}:{e.line} {e.caller} -> {e.callee}{' (guessed)' if e.guessed else ''}" for e in edges]
    return listed(rows, limit)
