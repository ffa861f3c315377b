"""Makes all the experiments that a failing run calls for."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.execution.runs import Run
from faultlens.execution.session import Session
from faultlens.execution.workspace import is_tool_output
from faultlens.localization.causes.options import ExperimentOptions
from faultlens.localization.causes.pollution import pollution_causes
from faultlens.project import git
from faultlens.project.diffs import Diff
from faultlens.project.snapshot import Snapshot
from faultlens.results.causes import Cause, ExperimentLog


def find_causes(
    session: Session, run: Run, since: str | None, options: ExperimentOptions, passing: Snapshot | None = None
) -> tuple[list[Cause], ExperimentLog | None]:
    """No test has two causes. The log is None if there was no change and no history to try.

    The changes are those since `passing`, a state in which the tests passed, and without one those that git shows.
    """
    causes, log = list[Cause](), None
    diff, base_name = None, None if options.bisect else since
    head = git.head(session.snapshot.root) if passing is None else None
    # `--bisect` says more about committed changes than undoing them all together could.
    base = git.branch_point(session.snapshot.root, base_name) if head and base_name else head
    try:
        if passing is not None:
            diff, base_name = Diff(passing, session.snapshot), "the last passing run"
        elif base is not None:
            diff = _changes_since(session, base)
        if diff is not None and (diff.hunks or options.bisect):
            from faultlens.localization.causes.experiments import blame

            causes, log = blame(session, run, diff, base_name, options)
    except FaultlensError as error:  # the ranking is still worth having
        log = ExperimentLog(notes=(f"No change could be tried. {error.cause}",))
    return _with_pollution(causes, pollution_causes(session, run, options)), log


def _changes_since(session: Session, commit: str) -> Diff:
    """Every untracked file counts as new, unless a tool or this run of the tests has written it."""
    today = session.snapshot
    untracked = sorted(git.untracked_files(today.root))
    new = [
        path for path in untracked if not is_tool_output(today.root, path) and _was_there(today.root / path, session)
    ]
    return Diff(today.with_edits(dict.fromkeys(new) | git.edits_towards(today.root, commit)), today)


def _was_there(file: Path, session: Session) -> bool:
    try:
        return not file.is_symlink() and not session.started < file.stat().st_mtime <= time.time()
    except OSError:
        return False


def _with_pollution(blamed: Sequence[Cause], pollution: Sequence[Cause]) -> list[Cause]:
    """Where a change brought the pollution in, the change is the cause, and the pollution explains it."""
    causes = list(blamed)
    for polluted in pollution:
        explained = {name for cause in causes for name in cause.tests}
        for position, cause in enumerate(causes):
            if not set(cause.tests).isdisjoint(polluted.tests):
                causes[position] = replace(cause, details=(*cause.details, polluted.summary, *polluted.details))
        if rest := tuple(name for name in polluted.tests if name not in explained):
            causes.append(replace(polluted, tests=rest))
    return causes
