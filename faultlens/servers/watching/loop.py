"""Waits for a save or a key, and does what it asks for."""

import contextlib
import queue
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from faultlens.base.cancelling import Cancelled, cancelled_by, raise_if_cancelled
from faultlens.base.errors import FaultlensError
from faultlens.base.files import save_atomically
from faultlens.base.secrets import mask_secrets
from faultlens.base.text import counted, printable_lines
from faultlens.base.trace import Trace
from faultlens.execution.environment import probe_environment
from faultlens.execution.options import RunOptions, command_for
from faultlens.execution.runs import Run
from faultlens.execution.scratch import SCRATCH_PREFIX
from faultlens.execution.standby import Standby
from faultlens.localization.causes.options import ExperimentOptions
from faultlens.localization.explaining import IncrementalOptions
from faultlens.localization.investigation import Investigation
from faultlens.localization.localizing import investigate
from faultlens.project.root import find_project
from faultlens.reports.localization import terminal
from faultlens.results.repairs import FixResult
from faultlens.servers.watching.keys import listening
from faultlens.servers.watching.saves import Saves
from faultlens.servers.watching.screen import Screen

_SAVED = "saved"  # stands among the keys for a change of files
_AGAIN, _ALL, _REPORT, _FIX, _APPLY, _QUIT = "\n", "a", "o", "f", "y", "q"
_SECONDS_TO_NOTICE_CTRL_C = 0.2  # on Windows it does not end a wait


@dataclass(frozen=True, kw_only=True)
class WatchOptions:
    """The arguments of `watch`."""

    path: str
    testing: RunOptions
    top: int
    experiments: ExperimentOptions | None


def watch(options: WatchOptions, screen: Screen) -> None:
    """Until the user quits."""
    with contextlib.ExitStack() as cleanup:
        _WatchLoop(options, screen, cleanup).run()


class _WatchLoop:
    """Does one thing at a time, in the main thread. Other threads queue events, and cancel what those outdate."""

    def __init__(self, options: WatchOptions, screen: Screen, cleanup: contextlib.ExitStack) -> None:
        self._options, self._screen, self._cleanup = options, screen, cleanup
        self._root = find_project(options.path).root
        command_for(find_project(options.path), options.path, options.testing)  # no save would mend these errors
        self._events: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._outdated = threading.Event()
        self._found: Investigation | None = None
        self._patch: FixResult | None = None
        self._was_stopped = False
        self._report_folder: Path | None = None
        cleanup.callback(screen.close)
        self._standby = cleanup.enter_context(contextlib.closing(Standby()))
        self._saves = cleanup.enter_context(Saves(self._root, self._on_files))
        cleanup.enter_context(listening(self._on_key))

    def run(self) -> None:
        event = _AGAIN
        while event != _QUIT:
            if self._saves.error is not None:
                raise FaultlensError(
                    f"Cannot watch {self._root}: {self._saves.error}.",
                    "Set WATCHFILES_FORCE_POLLING=1, which needs no help from the system.",
                )
            self._handle(event)
            event = self._next_event()

    def _next_event(self) -> str:
        while True:
            with contextlib.suppress(queue.Empty):
                return self._events.get(timeout=_SECONDS_TO_NOTICE_CTRL_C)

    def _on_files(self, is_source_edited: bool) -> None:
        if is_source_edited:
            self._outdated.set()
        self._events.put(_SAVED)

    def _on_key(self, key: str) -> None:
        key = key.lower().replace("\r", _AGAIN)
        if key in (_QUIT, _ALL):
            self._outdated.set()
        self._events.put(key)

    def _handle(self, event: str) -> None:
        if event in (_AGAIN, _ALL) or (event == _SAVED and (self._saves.since_mark() or self._was_stopped)):
            self._attempt(lambda: self._localize(runs_all=event == _ALL))
        elif event == _FIX and self._found and self._found.result.failed:
            self._attempt(self._try_a_fix)
        elif event == _REPORT and self._found:
            self._open_report(self._found)
        elif event == _APPLY and self._patch:
            self._apply(self._patch)

    def _attempt(self, work: Callable[[], None]) -> None:
        self._outdated.clear()
        self._patch, self._was_stopped = None, False
        self._saves.mark()
        try:
            with cancelled_by(self._outdated):
                work()
        except Cancelled:  # the event that did it is in the queue
            self._was_stopped = True
            return
        except FaultlensError as error:
            self._found = None
            self._screen.show(printable_lines(mask_secrets(f"error: {error}")))
        self._prepare_next_run()
        if self._saves.during_the_run() or self._outdated.is_set():
            self._events.put(_AGAIN)
        self._screen.status(self._keys())

    def _localize(self, *, runs_all: bool) -> None:
        self._screen.progress("Choosing tests")
        options = self._options
        self._found = found = investigate(
            path=options.path,
            testing=options.testing,
            top=options.top,
            experiments=options.experiments,
            incremental=IncrementalOptions(
                failing_first=True,
                stops_at_causes=True,
                runs_all=runs_all,
                standby=self._standby,
                on_outcomes=self._show_outcomes,
            ),
            progress=self._progress,
        )
        warnings = (printable_lines(f"warning: {warning}") for warning in found.result.warnings)
        self._screen.show("\n".join([terminal.render(found), *warnings]), if_cut="… o opens the whole report")

    def _show_outcomes(self, run: Run) -> None:
        """Finding the cause takes longer than running the tests did, so the failures are told at once."""
        if run.failing:
            ids = [test.id for test in run.failing]
            if self._found and ids == [test.id for test in self._found.result.failed]:
                self._screen.status(f"The same {counted(len(ids), 'failure')}. Looking at the cause again")
            else:
                self._screen.show(terminal.render_failures(run), if_cut="…")

    def _try_a_fix(self) -> None:
        from faultlens.repair.fixing import FixOptions, repair
        from faultlens.reports.repair.terminal import render_for_a_screen

        permissions = (self._options.experiments or ExperimentOptions()).permissions
        options = FixOptions(path=self._options.path, testing=self._options.testing, permissions=permissions)
        result = repair(options, self._progress)
        self._patch = result if result.changes else None
        warnings = (printable_lines(f"warning: {warning}") for warning in result.warnings)
        self._screen.show("\n".join([render_for_a_screen(result, to_apply="y"), *warnings]))

    def _apply(self, patch: FixResult) -> None:
        """The tests then run, as after any save."""
        from faultlens.repair.fixing import apply_patch

        self._patch, applied = None, apply_patch(patch, Trace())
        if not applied.applied:
            self._screen.show(printable_lines("\n".join(applied.warnings)))
            self._screen.status(self._keys())

    def _open_report(self, found: Investigation) -> None:
        from faultlens.reports.localization import html

        if self._report_folder is None:
            self._report_folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX)))
        file = self._report_folder / "report.html"
        save_atomically(file, html.render(found).encode("utf-8", "backslashreplace"))
        # The call may last as long as the browser does.
        threading.Thread(target=webbrowser.open, args=(file.as_uri(),), daemon=True).start()
        self._screen.status(f"The report is {file}")

    def _prepare_next_run(self) -> None:
        with contextlib.suppress(FaultlensError):
            command = command_for(find_project(self._options.path), self._options.path, self._options.testing)
            libraries = self._found.run.execution.libraries if self._found and self._found.run else ()
            self._standby.prepare(command, probe_environment(command.python), libraries)

    def _progress(self, message: str) -> None:
        raise_if_cancelled()
        self._screen.progress(message)

    def _keys(self) -> str:
        keys = ["y apply the patch"] if self._patch else []
        keys += ["Enter run again", "a run all"]
        keys += ["o open the report", "f try a fix"] if self._found and self._found.result.failed else []
        return "Watching.   " + "   ".join([*keys, "q quit"])
