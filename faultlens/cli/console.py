"""Where a command's results, remarks and progress go."""

import contextlib
import io
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from faultlens.base.files import save_atomically
from faultlens.base.text import printable, printable_lines

_SECONDS_BEFORE_PROGRESS = 1.0
_SECONDS_BETWEEN_LOG_LINES = 30.0


def say(message: str) -> None:
    from faultlens.base.secrets import mask_secrets  # late, since `--help` loads this module

    print(printable_lines(mask_secrets(message)), file=sys.stderr)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"warning: {warning}")


def report_errors(errors: Iterable[str]) -> None:
    for error in errors:
        say(f"error: {error}")


def wants_colour(output: Path | None) -> bool:
    return output is None and sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.getenv("TERM") != "dumb"


def deliver(report: str | bytes, output: Path | None, form: str = "terminal") -> None:
    """Write to the file, or else to standard output. Bytes, such as a patch, are changed only for a terminal.

    Every `form` but "terminal" is for programs, which expect UTF-8 whatever the system's encoding is.
    """
    if output is not None:
        save_atomically(output, report.encode("utf-8", "backslashreplace") if isinstance(report, str) else report)
    elif isinstance(report, str):
        if form != "terminal" and isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        sys.stdout.write(report)
    elif sys.stdout.isatty():
        sys.stdout.write(printable_lines(report.decode(errors="replace").replace("\r\n", "\n")))
    else:
        sys.stdout.buffer.write(report)
    sys.stdout.flush()  # so that it comes before the remarks, where both go to one log


@contextlib.contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """One line that rewrites itself on a terminal; in a log, a line now and then."""
    interactive = sys.stderr.isatty()
    next_time = time.monotonic() + (_SECONDS_BEFORE_PROGRESS if interactive else _SECONDS_BETWEEN_LOG_LINES)
    shown = ""

    def show(message: str) -> None:
        nonlocal next_time, shown
        if time.monotonic() < next_time or message == shown:
            return
        shown = message
        if interactive:
            sys.stderr.write(f"\r\x1b[K{printable(message)[: shutil.get_terminal_size().columns - 1]}")
        else:
            sys.stderr.write(f"{printable(message)}\n")
            next_time = time.monotonic() + _SECONDS_BETWEEN_LOG_LINES
        sys.stderr.flush()

    try:
        yield show
    finally:
        if interactive and shown:
            sys.stderr.write("\r\x1b[K")
