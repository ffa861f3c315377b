"""`faultlens.InspectSession`: questions about the runs of single tests."""

from collections.abc import Sequence
from typing import Self

from faultlens.execution.options import RunOptions
from faultlens.inspection.questions import DEFAULT_LIMIT, RunQuestion
from faultlens.inspection.warm import WarmInspector
from faultlens.project.root import StrPath
from faultlens.results.inspections import Inspection


class InspectSession:
    """Keeps the collected tests of the project at `path` in a process, so that later questions are quick.

    Use it in a `with`. It starts that process again when a file has changed.
    """

    def __init__(
        self,
        path: StrPath = ".",
        *,
        pytest_args: Sequence[str] = (),
        python: StrPath | None = None,
        test_timeout: float | None = None,
        runner: StrPath | None = None,
    ) -> None:
        self._inspector = WarmInspector(path, RunOptions(pytest_args, python, test_timeout, runner))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._inspector.close()

    def inspect(
        self,
        test: str,
        *,
        at: str | None = None,
        expressions: Sequence[str] = (),
        when: str | None = None,
        origin: str | None = None,
        calls: str | None = None,
        skip: int = 0,
        limit: int = DEFAULT_LIMIT,
        compare: bool | str = False,
    ) -> Inspection:
        """Run `test`, and give the variables or `expressions` just before the line `at` runs, or a function's `calls`.

        `at` is "PATH:LINE". `when` is an expression that picks the hits, and `origin` a variable to follow back.
        `compare` adds the same for another test, or with True for a passing one like it. Expressions run in the
        project with no sandbox, as the test does. Raises FaultlensError if there is no such test, line or function.
        """
        question = RunQuestion(
            test=test,
            at=at,
            expressions=expressions,
            when=when,
            origin=origin,
            calls=calls,
            skip=skip,
            limit=limit,
            compare=compare,
        )
        return self._inspector.ask(question)
