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
from faultlens.results.causes import Cause, ExperimentLog


def find_causes(
    session: Session, run: Run, since: str | None, options: ExperimentOptions
) -> tuple[list[Cause], ExperimentLog | None]:
    """No test has two causes. The log is None if there was no change and no history to try."""
    causes, log = list[Cause](), None
    if (head := git.head(session.snapshot.root)) is not None:
        # `--bisect` says more about committed changes than undoing them all together could.
        base = head if since is None or options.bisect else git.branch_point(session.snapshot.root, since)
        try:
            diff = _changes_since(session, base)
            if diff.hunks or options.bisect:
                from faultlens.localization.causes.experiments import blame

                causes, log = blame(session, run, diff, None if options.bisect else since, options)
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
