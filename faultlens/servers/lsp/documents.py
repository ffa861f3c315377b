"""A file's text as the editor has it, and the way between our places and the protocol's."""

import contextlib
import io
import re
import tokenize
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

from lsprotocol import types
from pygls.workspace import PositionCodec

from faultlens.base.files import decode_text
from faultlens.project.sources import UnusableSource, read_bytes, read_source
from faultlens.results.findings import Span

# `str.splitlines` also splits at form feeds and the like, which neither Python nor the protocol does.
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def saved_text(root: Path, path: str) -> str:
    """With plain line ends. Empty if it cannot be read."""
    with contextlib.suppress(UnusableSource):
        return read_source(root, path).text if path.endswith(".py") else decode_text(read_bytes(root, path)) or ""
    return ""


@dataclass(frozen=True)
class Document:
    """Our lines and columns count from 1, in characters. The protocol's count from 0, in units that `codec` knows."""

    uri: str
    path: str  # relative to its project's root
    text: str
    version: int | None  # None if it is not open
    codec: PositionCodec

    @cached_property
    def lines(self) -> list[str]:
        return [line.rstrip("\r\n") for line in _LINE.findall(self.text)]

    @cached_property
    def data(self) -> bytes:
        """As it would be saved: in the encoding that it declares."""
        plain = self.text.encode("utf-8", "replace")
        with contextlib.suppress(SyntaxError, LookupError, UnicodeError):
            encoding, _ = tokenize.detect_encoding(io.BytesIO(plain).readline)
            return plain if encoding.startswith("utf-8") else self.text.encode(encoding)
        return plain

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def position(self, line: int, column: int) -> types.Position:
        mark = line == 1 and self.text.startswith("\ufeff")  # some editors send it, and our columns do not count it
        return types.Position(line - 1, self.codec.client_num_units(self.line(line)[: column - 1 + mark]))

    def range(self, span: Span) -> types.Range:
        return types.Range(self.position(*span[:2]), self.position(*span[2:]))

    def range_of_lines(self, first: int, last: int) -> types.Range:
        """Without the indentation."""
        indentation = len(self.line(first)) - len(self.line(first).lstrip())
        return self.range((first, indentation + 1, last, len(self.line(last)) + 1))

    def range_of_name(self, name: str, line: int) -> types.Range:
        """Or of the whole line, if the name does not stand there."""
        found = re.search(rf"\b{re.escape(name)}\b", self.line(line))
        return (
            self.range((line, found.start() + 1, line, found.end() + 1)) if found else self.range_of_lines(line, line)
        )

    def edits_to(self, text: str) -> list[types.TextEdit]:
        """Only the lines that differ, so that the cursor and other tools' marks stay. `text` has plain line ends."""
        own = _LINE.findall(self.text)
        ending = "\r\n" if own and own[0].endswith("\r\n") else "\n"
        old = [re.sub(r"\r\n?", "\n", line).removeprefix("\ufeff") for line in own]
        new = _LINE.findall(text)
        return [
            types.TextEdit(
                types.Range(self._start_of(start, old), self._start_of(end, old)),
                "".join(new[new_start:new_end]).replace("\n", ending),
            )
            for operation, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes()
            if operation != "equal"
        ]

    def _start_of(self, index: int, lines: Sequence[str]) -> types.Position:
        if index == len(lines) > 0 and not lines[-1].endswith("\n"):
            return self.position(index, len(lines[-1]) + 1)
        return self.position(index + 1, 1)

    def lines_from(self, earlier: Sequence[str]) -> dict[int, int]:
        """The number here of each line of an earlier version that has not been edited."""
        now = [line.removeprefix("\ufeff") for line in self.lines]
        if now == list(earlier):
            return {number: number for number in range(1, len(now) + 1)}
        blocks = SequenceMatcher(None, earlier, now).get_matching_blocks()
        return {old + step: new + step for old, new, size in blocks for step in range(1, size + 1)}
