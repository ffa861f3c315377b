"""What one incremental run leaves for the next. It lives in the cache, so losing it costs only a whole run."""

import marshal
from dataclasses import dataclass
from typing import Any, NamedTuple

from faultlens.engine.cache import store
from faultlens.engine.cache.analyses import versioned_key
from faultlens.engine.tracebacks import Frame
from faultlens.execution.incremental.contents import Fingerprints
from faultlens.execution.incremental.surroundings import Package, Surroundings
from faultlens.execution.options import TestCommand
from faultlens.execution.probe.faultlens_probe.protocol import Read
from faultlens.execution.runs import Execution, FileTable, OpenedFile, RecordedFile, Run, TestRecord
from faultlens.execution.workspace import FileStamps

_MAX_BYTES = store.MAX_BYTES // 2


class Checkpoint(NamedTuple):
    """The project as it was before the tests that fail now began to fail."""

    fingerprints: Fingerprints
    versions: dict[str, str]  # of the installed packages
    failing: frozenset[str]  # the tests that failed even then


@dataclass(frozen=True, kw_only=True)
class SavedRun:
    """The last run of one command, and all that it depended on. Of a failing test, only the lines are kept."""

    run: Run
    stamps: FileStamps
    fingerprints: Fingerprints
    surroundings: Surroundings
    checkpoint: Checkpoint
    distrust: str  # if not empty, why the next run must be whole, as a clause


def load_saved(command: TestCommand) -> SavedRun | None:
    key = _key(command)
    if (data := store.load([key]).get(key)) is None:
        return None
    run, stamps, fingerprints, (interpreter, packages, variables), checkpoint, distrust = marshal.loads(data)
    return SavedRun(
        run=_unpacked(*run),
        stamps=stamps,
        fingerprints=fingerprints,
        surroundings=Surroundings(interpreter, {name: Package(*one) for name, one in packages.items()}, variables),
        checkpoint=Checkpoint(*checkpoint),
        distrust=distrust,
    )


def save(command: TestCommand, saved: SavedRun) -> bool:
    """False if it is too large."""
    interpreter, packages, variables = saved.surroundings
    surroundings = interpreter, {name: tuple(one) for name, one in packages.items()}, variables
    fields = _packed(saved.run), saved.stamps, saved.fingerprints, surroundings, tuple(saved.checkpoint), saved.distrust
    data = marshal.dumps(fields)  # type: ignore[arg-type]
    if len(data) <= _MAX_BYTES:
        store.save({_key(command): data})
    return len(data) <= _MAX_BYTES


def _key(command: TestCommand) -> bytes:
    python = command.python.path.parent  # `python` and `python3` are the same
    return versioned_key("incremental", str(command.project.root), str(python), command.runner, command.focus)


def _packed(run: Run) -> tuple[Any, ...]:
    tests = [
        (test.id, test.outcome, test.seconds, test.blocks, test.place, test.polluters, _opened_rows(test.opened))
        for test in run.tests
    ]
    files = [(file.path, file.fingerprint, file.line_count) for file in run.table.files]
    reads = {name: list(map(tuple, own)) for name, own in run.execution.reads.items()}
    rest = run.import_time, run.test_files, run.test_patterns, run.python, run.tracer
    return files, tests, reads, _opened_rows(run.opened_on_import), rest


def _unpacked(files: list[Any], tests: list[Any], reads: dict[str, Any], opened: list[Any], rest: Any) -> Run:
    records = tuple(
        TestRecord(name, outcome, seconds, blocks, place, polluters=polluters, opened=_opened(rows))
        for name, outcome, seconds, blocks, place, polluters, rows in tests
    )
    execution = Execution(reads={name: {Read(*row) for row in rows} for name, rows in reads.items()})
    table = FileTable(tuple(RecordedFile(*file) for file in files))
    import_time, test_files, test_patterns, python, tracer = rest
    return Run(
        table,
        records,
        import_time,
        test_files,
        test_patterns,
        python,
        tracer,
        opened_on_import=_opened(opened),
        execution=execution,
    )


def _opened_rows(opened: tuple[OpenedFile, ...]) -> list[Any]:
    return [(one.path, one.by and (one.by.path, one.by.line, one.by.function)) for one in opened]


def _opened(rows: list[Any]) -> tuple[OpenedFile, ...]:
    return tuple(OpenedFile(path, Frame(*by) if by else None) for path, by in rows)
