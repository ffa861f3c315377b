"""Finds tests that fail because of a file that an earlier test has left in the project.

Such a test also fails alone, since the file stays. So it has to be tried in a copy without the file.
"""

import os
import time
from collections.abc import Sequence

from faultlens.execution.requests import PlainObserver, Selection
from faultlens.execution.reruns import most_varied_first
from faultlens.execution.runs import Run, TestRecord
from faultlens.execution.session import Session
from faultlens.execution.workspace import file_stamps, is_tool_output
from faultlens.project import git
from faultlens.project.snapshot import Snapshot

_OBSERVER = "file_use"
_MAX_TESTS, _MAX_SECONDS = 5, 5.0  # of the failing tests that are asked what they read
_MAX_FILES = 500


def readers_of_written_files(session: Session, tests: Sequence[TestRecord]) -> dict[str, list[str]]:
    """For some of the tests, the project's files that they look at and that have been written since the run began."""
    quick = [test for test in most_varied_first(tests) if test.seconds * _MAX_TESTS < _MAX_SECONDS][:_MAX_TESTS]
    written = _written_since(session) if quick else []
    if not written:
        return {}
    run = session.run(Selection([test.id for test in quick]), observers=[PlainObserver(_OBSERVER, written)])
    return {test.id: paths for test in run.tests if (paths := test.observed.get(_OBSERVER, {}).get("read"))}


def without_changes_to(snapshot: Snapshot, paths: Sequence[str]) -> Snapshot:
    """Each file as it was committed, or else removed."""
    head = git.head(snapshot.root)
    committed = git.edits_towards(snapshot.root, head) if head else {}
    return snapshot.with_edits({path: committed.get(path) for path in paths})


def writer_of(
    copy: Session, clean: Snapshot, run: Run, victim: TestRecord, paths: list[str], deadline: float
) -> TestRecord | None:
    """The last test before the victim that writes one of the files, if the victim passes without them."""
    sequence = next((one for one in run.execution.sequences if victim.id in one), (victim.id,))
    earlier = [run.by_id[name] for name in sequence[: sequence.index(victim.id)] if name in run.by_id]
    earlier = [test for test in earlier if not test.is_collector and not (test.failure and test.failure.killed)]
    if not earlier or time.monotonic() + sum(test.seconds for test in earlier) > deadline:
        return None
    observers = [PlainObserver(_OBSERVER, paths)]
    alone = copy.run(Selection([victim.id]), clean, observers).by_id.get(victim.id)
    if alone is None or alone.outcome != "passed":
        return None
    seen = copy.run(Selection([test.id for test in earlier]), clean, observers).tests
    writers = [test.id for test in seen if test.observed.get(_OBSERVER, {}).get("written")]
    return run.by_id.get(writers[-1]) if writers else None


def _written_since(session: Session) -> list[str]:
    root, written = session.snapshot.root, []
    for name, stamp in file_stamps(root).items():
        if stamp and session.started < stamp[3] / 1e9 <= time.time():  # its time of modification
            written.append(name.replace(os.sep, "/"))
    return [path for path in sorted(written)[:_MAX_FILES] if not is_tool_output(root, path)]
