"""Run files: a zip archive of `run.json` and `lines.bin`. docs/formats.md describes them."""

import io
import json
import os
import sys
import zipfile
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path
from typing import IO, Any, TypeVar, get_args

from faultlens.base.errors import FaultlensError
from faultlens.base.files import save_atomically
from faultlens.base.secrets import mask_secrets, mask_test_id
from faultlens.engine.tracebacks import Frame, Traceback
from faultlens.execution.runs import (
    Block,
    Failure,
    FileTable,
    HeldKey,
    OpenedFile,
    Outcome,
    Phase,
    RecordedFile,
    Run,
    RunnerFailure,
    TestRecord,
)

FORMAT, VERSION = "faultlens-run", 1
_MAX_BYTES = {"run.json": 500_000_000, "lines.bin": 4_000_000_000}
_MAX_PROJECT_LINES = 100_000_000

_T = TypeVar("_T")


def save_run(run: Run, path: Path) -> None:
    numbers: dict[Block, int] = {}

    def numbered(blocks: Iterable[Block]) -> list[int]:
        return [numbers.setdefault(block, len(numbers)) for block in blocks]

    ids = _masked_ids(run)
    tests = []
    for test in run.tests:
        optional = {
            "place": test.place,
            "failure": test.failure and _failure_entry(test.failure),
            "passed_parts": numbered(test.passed_parts),
            "alone": numbered(test.alone),
            "polluters": [ids.get(name) or mask_test_id(name) for name in test.polluters],
            "opened": _opened_entries(test.opened),
            "held_keys": list(map(astuple, test.held_keys)),
            "caught": test.caught and _failure_entry(test.caught),
        }
        entry = {"id": ids[test.id], "outcome": test.outcome, "seconds": test.seconds, "blocks": numbered(test.blocks)}
        tests.append(entry | {key: value for key, value in optional.items() if value})
    document = {
        "format": FORMAT,
        "version": VERSION,
        "python": run.python,
        "tracer": run.tracer,
        "seconds": run.seconds,
        "warnings": list(map(mask_secrets, run.warnings)),
        "files": [[file.path, file.fingerprint, file.line_count] for file in run.table.files],
        "test_files": run.test_files,
        "test_patterns": run.test_patterns,
        "runner_failure": run.runner_failure and vars(run.runner_failure),
        "tests": tests,
        "import_time": numbered(run.import_time),
        "opened_on_import": _opened_entries(run.opened_on_import),
        "block_lengths": [len(block) // 4 for block in numbers],
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("run.json", json.dumps(document, separators=(",", ":")))
        with archive.open("lines.bin", "w", force_zip64=True) as lines:
            for block in numbers:
                lines.write(_little_endian(block))
    save_atomically(path, buffer.getvalue())


def _masked_ids(run: Run) -> dict[str, str]:
    """Tests that differ only in a secret are numbered, so that they stay apart."""
    ids = {}
    seen: Counter[str] = Counter()
    for name in dict.fromkeys(test.id for test in run.tests):
        masked = mask_test_id(name)
        seen[masked] += 1
        ids[name] = masked if seen[masked] == 1 else f"{masked}{seen[masked]}"
    return ids


def load_run(path: Path) -> Run:
    again = "Record it again with `faultlens record -o FILE`."
    try:
        with zipfile.ZipFile(path) as archive:
            for name, limit in _MAX_BYTES.items():
                if archive.getinfo(name).file_size > limit:
                    raise FaultlensError(
                        f"{path} is too large: its {name} is over {limit // 1_000_000} MB.", "Record fewer tests."
                    )
            document = json.loads(archive.read("run.json"))
            if document["format"] != FORMAT:
                raise ValueError
            if _typed(document["version"], int) > VERSION:
                raise FaultlensError(
                    f"{path} has format version {document['version']}, and this faultlens reads up to {VERSION}.",
                    "Upgrade faultlens.",
                )
            with archive.open("lines.bin") as lines:
                return _run(document, lines)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise FaultlensError(f"Cannot read the run file {path}: {error.strerror}.", "Check the path.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError):
        raise FaultlensError(f"{path} is truncated, damaged or not a run file.", again) from None
    except (ValueError, TypeError, LookupError, AttributeError, RuntimeError, OverflowError):
        raise FaultlensError(f"{path} does not hold a valid run.", again) from None


def _run(document: dict[str, Any], lines: IO[bytes]) -> Run:
    import numpy as np

    table = FileTable(tuple(_file(*entry) for entry in document["files"]))
    if table.last_key > _MAX_PROJECT_LINES or len(table.offsets) != len(table.files):
        raise ValueError
    stored = []
    for length in document["block_lengths"]:
        block = _little_endian(lines.read(4 * _typed(length, int)))
        if len(block) != 4 * length or np.frombuffer(block, np.uint32).max(initial=0) > table.last_key:
            raise ValueError
        stored.append(block)
    if lines.read(1):  # reading to the end also checks the archive's checksum
        raise ValueError

    def blocks(numbers: list[int]) -> tuple[Block, ...]:
        return tuple(stored[number] for number in numbers)

    tests = []
    for entry in document["tests"]:
        place, failure = entry.get("place"), entry.get("failure")
        if entry["outcome"] not in get_args(Outcome) or (entry["outcome"] == "failed" and not failure):
            raise ValueError
        tests.append(
            TestRecord(
                id=_typed(entry["id"], str),
                outcome=entry["outcome"],
                seconds=float(entry["seconds"]),
                blocks=blocks(entry["blocks"]),
                place=(_typed(place[0], str), _typed(place[1], int)) if place else None,
                failure=_failure(failure) if failure else None,
                passed_parts=blocks(entry.get("passed_parts", ())),
                alone=blocks(entry.get("alone", ())),
                polluters=_strings(entry.get("polluters", ())),
                opened=_opened(entry.get("opened", ())),
                held_keys=tuple(_held_key(*fields) for fields in entry.get("held_keys", ())),
                caught=_failure(entry["caught"]) if entry.get("caught") else None,
            )
        )
    ending = document.get("runner_failure")
    return Run(
        table=table,
        tests=tuple(tests),
        import_time=blocks(document["import_time"]),
        test_files=_strings(document["test_files"]),
        test_patterns=_strings(document.get("test_patterns", ())),
        runner_failure=RunnerFailure(_typed(ending["reason"], str), bool(ending["broke_off"])) if ending else None,
        python=_typed(document["python"], str),
        tracer=_typed(document["tracer"], str),
        seconds=float(document["seconds"]),
        warnings=_strings(document["warnings"]),
        opened_on_import=_opened(document.get("opened_on_import", ())),
    )


def _in_project(path: str) -> str:
    leaves_project = path.startswith("/") or ".." in path.replace("\\", "/").split("/") or path[1:3] in (":/", ":\\")
    if leaves_project or b"\0" in os.fsencode(path):
        raise ValueError
    return path


def _file(path: str, fingerprint: str, line_count: int) -> RecordedFile:
    if _typed(line_count, int) < 0:
        raise ValueError
    return RecordedFile(_in_project(path), _typed(fingerprint, str), line_count)


def _opened_entries(opened: Iterable[OpenedFile]) -> list[list[object]]:
    return [[one.path, one.by and [one.by.path, one.by.line, one.by.function]] for one in opened]


def _opened(entries: Iterable[list[Any]]) -> tuple[OpenedFile, ...]:
    return tuple(OpenedFile(_in_project(path), _frame(*by) if by else None) for path, by in entries)


def _held_key(key: str, variable: str, function: str, holders: int, at_error: bool) -> HeldKey:
    return HeldKey(_typed(key, str), _typed(variable, str), _typed(function, str), _typed(holders, int), bool(at_error))


def _frame(path: str, line: int, function: str) -> Frame:
    return Frame(_typed(path, str), _typed(line, int), _typed(function, str))


def _failure_entry(failure: Failure) -> dict[str, Any]:
    raised = [
        {
            "error": one.error,
            "message": mask_secrets(one.message),
            "frames": [[f.path, f.line, f.function] for f in one.frames],
        }
        for one in failure.raised
    ]
    entry: dict[str, Any] = {"phase": failure.phase, "killed": failure.killed, "raised": raised}
    if failure.templates:
        entry["templates"] = [[frame.path, frame.line] for frame in failure.templates]
        entry["raised_in_template"] = failure.raised_in_template
    return entry


def _failure(entry: dict[str, Any]) -> Failure:
    raised = tuple(
        Traceback(
            tuple(_frame(*frame) for frame in one["frames"]),
            _typed(one["error"], str),
            _typed(one["message"], str),
        )
        for one in entry["raised"]
    )
    if not raised or entry["phase"] not in get_args(Phase):
        raise ValueError
    templates = tuple(_frame(_in_project(path), line, "") for path, line in entry.get("templates", ()))
    return Failure(entry["phase"], raised, bool(entry["killed"]), templates, bool(entry.get("raised_in_template")))


def _typed(value: object, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        raise TypeError
    return value


def _strings(values: Iterable[object]) -> tuple[str, ...]:
    return tuple(_typed(value, str) for value in values)


def _little_endian(block: Block) -> Block:
    if sys.byteorder == "little":
        return block
    keys = array("I", block)
    keys.byteswap()
    return keys.tobytes()
