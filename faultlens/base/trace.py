"""A record of what each stage did, one JSON object a line. docs/fix.md describes the format."""

import contextlib
import json
import os
import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TextIO

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_within

SCHEMA = 1
_START = re.compile(rb'{"schema": \d+, "time": ')

Stage = Literal["loop", "detect", "localize", "propose", "verify", "apply", "model"]


class Trace:
    """A trace that is being written. One without a file keeps nothing."""

    def __init__(self, file: TextIO | None = None) -> None:
        self.round = 0
        self._file = file
        self._started = time.monotonic()

    @property
    def is_kept(self) -> bool:
        return self._file is not None

    def note(self, stage: Stage, action: str, *, error: str | None = None, **details: Any) -> None:
        if self._file is None:
            return
        event = {
            "schema": SCHEMA,
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "seconds": round(time.monotonic() - self._started, 3),
            "round": self.round,
            "stage": stage,
            "action": action,
            "error": mask_within(error),
            "details": mask_within(details),
        }
        self._file.write(json.dumps(event) + "\n")


@contextlib.contextmanager
def open_trace(name: str | os.PathLike[str] | None) -> Iterator[Trace]:
    """Each line is written as it happens, so a run that is killed leaves its trace."""
    if name is None:
        yield Trace()
        return
    path = Path(name)
    try:
        if path.suffix == ".py" or _holds_something_else(path):
            raise FaultlensError(f"The trace would overwrite {path}.", "Give --trace a new name, such as trace.jsonl.")
        file = path.open("w", buffering=1, encoding="ascii", newline="\n")
    except OSError as error:
        raise FaultlensError(f"Cannot write {path}: {error.strerror}.", "Choose another file for --trace.") from None
    with file:
        trace = Trace(file)
        try:
            yield trace
        except (FaultlensError, KeyboardInterrupt) as error:
            trace.note("loop", "abort", error=str(error) or "interrupted")
            raise


def _holds_something_else(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(64)
    return bool(start) and not _START.match(start)
