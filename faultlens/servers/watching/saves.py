"""Tells the user's saves from the files that the tests write."""

import contextlib
import os
import threading
from collections.abc import Callable
from pathlib import Path

import watchfiles

from faultlens.execution.incremental.selection import is_never_input
from faultlens.execution.workspace import FileStamps, changes_between, file_stamps, is_tool_output, stamp_of
from faultlens.project.sources import fingerprint

_QUIET_MILLISECONDS, _LONGEST_BURST_MILLISECONDS = 20, 500  # a save is several events, and a checkout many


class Saves:
    """Watches a project from a thread, for as long as the `with` lasts.

    `on_event` is called when something may have changed, and is told whether existing source code has.
    """

    def __init__(self, root: Path, on_event: Callable[[bool], None]) -> None:
        self.error: OSError | RuntimeError | None = None  # what has ended the watching
        self._root, self._on_event = root, on_event
        self._stamps: FileStamps = {}
        self._contents: dict[str, str] = {}
        self._outputs: set[tuple[str, str]] = set()  # the folders and suffixes of what changed during earlier runs
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "Saves":
        self._thread.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._stop.set()
        self._thread.join()

    def mark(self) -> None:
        """A run begins, and answers for the files as they are now."""
        self._stamps = file_stamps(self._root)

    def since_mark(self) -> list[str]:
        """The files that have changed, which also sets a new mark."""
        before, self._stamps = self._stamps, file_stamps(self._root)
        changed = changes_between(before, self._stamps)
        return [path for path in changed if not is_never_input(path) and not is_tool_output(self._root, path)]

    def during_the_run(self) -> list[str]:
        """Likewise. A kind of file that has also changed during an earlier run is taken for the tests' own output."""
        kinds = {path: (os.path.dirname(path), os.path.splitext(path)[1]) for path in self.since_mark()}
        changed = [path for path, kind in kinds.items() if kind not in self._outputs]
        self._outputs.update(kinds.values())
        return changed

    def _watch(self) -> None:
        try:
            for events in watchfiles.watch(
                self._root,
                watch_filter=self._is_of_interest,
                step=_QUIET_MILLISECONDS,
                debounce=_LONGEST_BURST_MILLISECONDS,
                stop_event=self._stop,
                ignore_permission_denied=True,
            ):
                edited = [file for _, file in events if self._is_edited_source(file)]
                self._on_event(bool(edited))
        except (OSError, RuntimeError) as error:
            self.error = error
            self._on_event(False)

    def _is_of_interest(self, _change: watchfiles.Change, file: str) -> bool:
        path = Path(os.path.relpath(file, self._root)).as_posix()
        return ".git" not in path.split("/") and "__pycache__" not in path and not is_never_input(path)

    def _is_edited_source(self, file: str) -> bool:
        """Tests may write a module again as it was, and that must not cancel them for ever."""
        before = self._stamps.get(os.path.relpath(file, self._root))
        if not file.endswith(".py") or not before:
            return False
        content = ""
        with contextlib.suppress(OSError):
            content = fingerprint(Path(file).read_bytes())
        is_new, self._contents[file] = self._contents.get(file) != content, content
        return is_new and before != stamp_of(file)
