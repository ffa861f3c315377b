"""The sessions in which an Inspector runs tests."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

from faultlens.base.errors import FaultlensError
from faultlens.execution.options import Progress, TestCommand
from faultlens.execution.runners import PYTEST
from faultlens.execution.sandbox.advice import how_to_get_a_better_one
from faultlens.execution.sandbox.permissions import Permissions
from faultlens.execution.session import Session
from faultlens.project.snapshot import Snapshot

_MAX_WARM = 4

Confine = Callable[[Session], Session]  # from a session in the project to one that may run a stranger's expression


def in_sandbox(permissions: Permissions, *, needs_sandbox: bool) -> Confine:
    def confine(session: Session) -> Session:
        copy = session.in_copy(permissions)
        if needs_sandbox and copy.sandbox is not None and copy.sandbox.kind == "guard":
            raise FaultlensError(
                f"There is no sandbox here to run an expression in ({'; '.join(copy.sandbox.refusals)}).",
                f"Ask for the variables, with no expression. {how_to_get_a_better_one(copy.sandbox)}",
            )
        return copy

    return confine


class OneSession(ExitStack):
    """For a command that has collected all tests already. With no `confine`, the session is a sandboxed one."""

    def __init__(self, session: Session, confine: Confine | None = None) -> None:
        super().__init__()
        self._session, self._confine = session, confine

    def for_tests(self, _file: str) -> Session:
        return self._session

    def for_expressions(self, _file: str) -> Session:
        return self._confined

    @cached_property
    def _confined(self) -> Session:
        return self.enter_context(self._confine(self._session)) if self._confine else self._session


class SessionsByFile:
    """One for each test file that was asked about lately, so that no other file is collected.

    With no `confine`, expressions are the user's own, and run in the project.
    """

    def __init__(self, command: TestCommand, snapshot: Snapshot, progress: Progress, confine: Confine | None) -> None:
        self._command, self._snapshot, self._progress, self._confine = command, snapshot, progress, confine
        self._open: dict[tuple[str, bool], tuple[Session, ExitStack]] = {}  # the latest last

    def for_tests(self, file: str) -> Session:
        return self._session(file, is_confined=False)

    def for_expressions(self, file: str) -> Session:
        return self._session(file, is_confined=self._confine is not None)

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1][1].close()

    def abandon(self) -> None:
        """After an interruption, when a test may still be running."""
        for session, _ in self._open.values():
            session.interrupt()
        self.close()

    def _session(self, file: str, *, is_confined: bool) -> Session:
        is_pytest = self._command.runner.name == PYTEST
        key = (file if is_pytest else "", is_confined)
        if key not in self._open:
            if len(self._open) == _MAX_WARM:
                self._open.pop(next(iter(self._open)))[1].close()
            self._progress(f"Collecting the tests of {file}")
            focus = file if is_pytest and self._snapshot.exists(file) else None
            session, cleanup = Session(replace(self._command, focus=focus), snapshot=self._snapshot), ExitStack()
            session = self._confine(session) if is_confined and self._confine else session
            self._open[key] = cleanup.enter_context(session), cleanup
        self._open[key] = self._open.pop(key)
        return self._open[key][0]
