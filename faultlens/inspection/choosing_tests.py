"""From the name that somebody gives a test to the id that the runner has for it."""

import posixpath
from collections.abc import Sequence
from difflib import SequenceMatcher

from faultlens.base.errors import FaultlensError, suggestion
from faultlens.base.secrets import mask_secrets
from faultlens.execution.recording import startup_failure
from faultlens.execution.requests import Selection
from faultlens.execution.runs import Run
from faultlens.execution.session import Session
from faultlens.inspection.calls import call_observer
from faultlens.llm.code import MaskedCode

MAX_TRIED = 40  # tests that are run to find one that fails, or one to compare with
WITH_FULL_MESSAGES = (call_observer([]),)  # with no observer at all, pytest would not explain a failed assertion
_EXAMPLE = "Name a test as tests/test_cart.py::test_total."


def with_its_file(code: MaskedCode, name: str) -> str:
    """A bare `test_total` or `TestCart.test_total` gets the path of the one file that defines it."""
    path, separator, rest = name.partition("::")
    if code.snapshot.exists(normal := posixpath.normpath(path)) and not normal.startswith(("/", "..")):
        return normal + separator + rest
    if path.endswith(".py"):
        raise FaultlensError(f"There is no file {path[:200]} in the project.", _EXAMPLE)
    function, bracket, parameters = name.partition("[")
    ids = {
        f"{symbol.path}::{symbol.local_name.replace('.', '::')}{bracket}{parameters}"
        for symbol in code.definitions_named(function.replace("::", "."))
        if symbol.path not in code.source_paths
    }
    if len(ids) > 1:
        raise FaultlensError(f"{len(ids)} tests are named {name}.", f"Choose one: {', '.join(sorted(ids)[:5])}.")
    return ids.pop() if ids else name


def tests_meant(session: Session, name: str) -> list[str]:
    """The test with that id, or else all that the name stands for: a file's, a class's, or a function's cases."""
    ids = _collected(session, name.partition("::")[0])
    if name in ids:
        return [name]
    if meant := [one for one in ids if one.startswith((f"{name}[", f"{name}::"))]:
        return meant
    raise FaultlensError(f"There is no test {name[:200]}.", suggestion(name[:200], ids, _EXAMPLE))


def most_alike(test: str, ids: Sequence[str]) -> list[str]:
    """The other tests of its file, those with the most similar names first."""
    file, _, name = test.partition("::")
    others = [one for one in ids if one != test and one.partition("::")[0] == file]
    return sorted(others, key=lambda one: -SequenceMatcher(None, name, one.partition("::")[2]).ratio())[:MAX_TRIED]


def _collected(session: Session, file: str) -> Sequence[str]:
    def knows_the_file() -> bool:
        return any(one.startswith(file) for one in session.collected)

    nothing = Selection([f"{file}::"])  # no test has this id, so the file is collected and none runs
    if not knows_the_file():
        run = session.run(nothing, observers=WITH_FULL_MESSAGES)
        if not knows_the_file():
            if session.is_forking:  # a fork cannot tell what went wrong before it began
                run = session.run(nothing, observers=WITH_FULL_MESSAGES, fresh=True)
            _refuse_if_not_loaded(session, run)
    return session.collected


def _refuse_if_not_loaded(session: Session, run: Run) -> None:
    if run.failing or run.execution.collected is None:
        test = run.failing[0] if run.failing else startup_failure(session, run)
        raised = test.raised[0]
        where = f" at {raised.frames[-1].path}:{raised.frames[-1].line}" if raised.frames else ""
        summary = mask_secrets(test.failure.summary) if test.failure else ""
        raise FaultlensError(f"{test.id} cannot be loaded: {summary}{where}.", "`faultlens localize` can say why.")
