"""Where a command's results and remarks go."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from faultlens.base.files import save_atomically
from faultlens.base.text import printable_lines

EXIT_CLEAN, EXIT_FOUND, EXIT_ERROR = 0, 1, 2


def say(message: str) -> None:
    print(printable_lines(message), file=sys.stderr)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"warning: {warning}")


def wants_colour(output: Path | None) -> bool:
    return output is None and sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.getenv("TERM") != "dumb"


def deliver(report: str, output: Path | None) -> None:
    if output is None:
        sys.stdout.write(report)
    else:
        save_atomically(output, report.encode("utf-8", "backslashreplace"))


def deliver_bytes(data: bytes, output: Path | None) -> None:
    if output is not None:
        save_atomically(output, data)
    elif sys.stdout.isatty():
        sys.stdout.write(printable_lines(data.decode(errors="replace").replace("\r\n", "\n")))
    else:
        sys.stdout.buffer.write(data)
