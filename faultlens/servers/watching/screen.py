"""What `watch` shows: the latest answer, and one line of status under it."""

import shutil
import sys

import click

from faultlens.base.secrets import mask_secrets
from faultlens.base.text import printable

_CLEAR_SCREEN, _CLEAR_LINE = "\x1b[H\x1b[2J", "\r\x1b[K"
_ROWS_BELOW = 3  # for the remark on what is cut, a blank line and the status


class Screen:
    """On a terminal an answer stays until the next replaces it. In a log they follow one another."""

    def __init__(self, *, has_colour: bool) -> None:
        self._is_terminal, self._has_colour = sys.stdout.isatty(), has_colour
        self._status = ""

    def show(self, answer: str, *, if_cut: str | None = None) -> None:
        """With `if_cut`, the end makes way for that remark, so that the start does not scroll away."""
        lines = (answer if self._has_colour else click.unstyle(answer)).rstrip().split("\n")
        if self._is_terminal and if_cut is not None and len(fitting := _fitting(lines)) < len(lines):
            lines = [*fitting, self._dim(if_cut)]
        self._status = ""
        self._write(_CLEAR_SCREEN if self._is_terminal else "", "\n".join(lines), "\n\n")

    def progress(self, message: str) -> None:
        if self._is_terminal:
            self.status(message)

    def status(self, message: str) -> None:
        if message == self._status:
            return
        self._status, line = message, printable(mask_secrets(message))
        if self._is_terminal:
            self._write(_CLEAR_LINE, self._dim(line[: shutil.get_terminal_size().columns - 1]))
        else:
            self._write(line, "\n\n")

    def close(self) -> None:
        if self._is_terminal:
            self._write(_CLEAR_LINE)

    def _dim(self, text: str) -> str:
        return click.style(text, dim=True) if self._has_colour else text

    @staticmethod
    def _write(*texts: str) -> None:
        sys.stdout.write("".join(texts))
        sys.stdout.flush()


def _fitting(lines: list[str]) -> list[str]:
    columns, rows = shutil.get_terminal_size()
    for count, line in enumerate(lines):
        rows -= max(len(click.unstyle(line)) - 1, 0) // columns + 1
        if rows < _ROWS_BELOW:
            return lines[:count]
    return lines
