"""Turning one file into its analyses. This is all that a worker process runs."""

import ast
import gc
import importlib
import marshal
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from faultlens.engine.syntax.parsing import parse
from faultlens.engine.syntax.scopes import Scopes
from faultlens.project.languages.language import language_of
from faultlens.project.sources import Source, UndecodableSource, UnusableSource, decode_source

# An outcome is one of these bytes, followed by the marshalled value or failure.
VALUE, REFUSAL, CRASH = b"v", b"r", b"c"


@dataclass(frozen=True)
class ParsedFile:
    """What every analysis of a file is given, so that they share one parse and one walk."""

    source: Source
    tree: ast.Module  # empty for a file in another language

    @cached_property
    def scopes(self) -> Scopes:
        return Scopes(self.tree)

    @cached_property
    def binding_scopes(self) -> Scopes:
        """Scopes that have every binding and `yield`, but perhaps not every read. A full walk is reused."""
        text = self.source.text
        # A `yield` inside an expression follows a bracket, perhaps after a comment or a backslash.
        is_hidden = ":=" in text or ("yield" in text and re.search(r"[({]\s*(?:yield\b|#|\\)", text))
        return self.scopes if is_hidden or "scopes" in vars(self) else Scopes(self.tree, shallow=True)


class FileFailure(NamedTuple):
    """Why a file could not be analysed."""

    reason: str  # a clause: "it is binary"; for a syntax error, Python's message
    kind: str = "unusable"  # or "undecodable", "syntax", or "crash" for a fault of our own
    line: int = 1
    column: int = 1

    def warning(self, path: str) -> str:
        if self.kind == "syntax":
            return f"{path} was skipped: it has a syntax error at line {self.line} ({self.reason})."
        return f"{path} was skipped: {self.reason}."

    def outcome(self) -> bytes:
        return (CRASH if self.kind == "crash" else REFUSAL) + marshal.dumps(tuple(self))


Builder = tuple[Callable[[ParsedFile, Any], object], Any]  # a function and its options
Job = tuple[str, bytes, list[int]]  # a path, its content, and which builders to run on it


def build_file(job: Job, builders: Sequence[Builder]) -> list[bytes]:
    path, data, wanted = job
    try:
        source = decode_source(path, data)
        file = ParsedFile(source, ast.Module([], []) if language_of(path) else parse(source))
    except UnusableSource as reason:
        kind = "undecodable" if isinstance(reason, UndecodableSource) else "unusable"
        return [FileFailure(str(reason), kind).outcome()] * len(wanted)
    except SyntaxError as error:
        failure = FileFailure(error.msg, "syntax", max(error.lineno or 1, 1), max(error.offset or 1, 1))
        return [failure.outcome()] * len(wanted)
    return [_build(file, *builders[number]) for number in wanted]


def _build(file: ParsedFile, build: Callable[[ParsedFile, Any], object], options: Any) -> bytes:
    try:
        return VALUE + marshal.dumps(build(file, options))  # type: ignore[arg-type]
    except UnusableSource as reason:
        return FileFailure(str(reason)).outcome()
    except RecursionError:
        return FileFailure("it is nested too deeply").outcome()
    except Exception as error:
        return FileFailure(f"faultlens failed on it ({type(error).__name__}: {error})", "crash").outcome()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Building many small objects that all stay alive takes up to three times as long with the collector on."""
    if was_enabled := gc.isenabled():  # otherwise another thread has paused it, and may be about to resume it
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def serve() -> None:
    """Answer batches of jobs on the standard streams, until the parent ends this process."""
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a plug-in's print must not land among the replies
    gc.disable()
    builders = [
        (getattr(importlib.import_module(module), name), options) for module, name, options in marshal.load(requests)
    ]
    gc.freeze()
    outcomes: list[list[bytes]] = []  # the first, empty reply says that the worker has started
    while True:
        marshal.dump(outcomes, replies)
        replies.flush()
        gc.collect()
        outcomes = [build_file(job, builders) for job in marshal.load(requests)]
