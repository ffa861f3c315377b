"""Changes to source files, and the one function that writes them."""

import codecs
import os
import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.base.files import save_atomically
from faultlens.base.text import shared_start
from faultlens.project.sources import Source, UnusableSource, decode_source

_LINE_END = re.compile(r"\r\n|\r|\n")


class UnfaithfulEdit(Exception):
    """An edit that would disturb more than it means to. The message says why, as a clause."""


@dataclass(frozen=True, order=True)
class Edit:
    """A replacement for `Source.text[start:end]`. Lines in `text` end in `\\n`, whatever the file uses."""

    start: int
    end: int
    text: str

    def overlaps(self, other: "Edit") -> bool:
        return self.start == other.start or (self.start < other.end and other.start < self.end)


def apply_edits(source: Source, edits: Iterable[Edit]) -> Source:
    """The edited file, with its encoding, BOM, line ends and every byte outside the edits kept."""
    bom = codecs.BOM_UTF8 if source.encoding == "utf-8-sig" else b""
    encoding = "utf-8" if bom else source.encoding
    try:
        raw = source.data[len(bom) :].decode(encoding)
        if bom + raw.encode(encoding) != source.data:
            raise UnfaithfulEdit(f"its bytes do not survive a round trip through {encoding}")
        return decode_source(source.path, bom + _spliced(raw, source.text, sorted(edits)).encode(encoding))
    except (UnicodeError, UnusableSource):
        raise UnfaithfulEdit(f"the new text cannot be saved as {encoding}") from None


def _spliced(raw: str, text: str, edits: list[Edit]) -> str:
    # Where each CRLF stands in `text`, in which it is one character.
    pairs = [found.start() - count for count, found in enumerate(re.finditer("\r\n", raw))]
    first = _LINE_END.search(raw)
    pieces, done = [], 0
    for edit in (narrowed(edit, text) for edit in edits):
        start, end = (offset + bisect_left(pairs, offset) for offset in (edit.start, edit.end))
        if start < done:
            raise UnfaithfulEdit("two of its edits overlap")
        nearest = _LINE_END.search(raw, start) or first
        pieces += [raw[done:start], edit.text.replace("\n", nearest[0] if nearest else "\n")]
        done = end
    return "".join(pieces) + raw[done:]


def narrowed(edit: Edit, text: str) -> Edit:
    """Without what it leaves the same at either end. So mixed line ends survive, and equal results compare equal."""
    old = text[edit.start : edit.end]
    head = len(shared_start(old, edit.text))
    tail = len(shared_start(old[head:][::-1], edit.text[head:][::-1]))
    return Edit(edit.start + head, edit.end - tail, edit.text[head : len(edit.text) - tail])


def write_source(root: Path, path: str, *, old: bytes | None, new: bytes) -> None:
    """Replace a user's file atomically, keeping its mode, unless it no longer holds `old`. None is for a new file."""
    file = root / path
    if old is None:
        if os.path.lexists(file):
            raise FaultlensError(f"{path} has appeared meanwhile, so it is left as it is.", "Run the command again.")
        save_atomically(file, new)
        return
    try:
        current = file.read_bytes()
    except OSError as error:
        raise FaultlensError(f"Cannot read {path} again: {error.strerror}.", "Run the command again.") from None
    if current == new:  # it was reached through a link as well
        return
    if current != old:
        raise FaultlensError(f"{path} changed after it was read, so it is left as it is.", "Run the command again.")
    if not (os.access(file, os.W_OK) and file.stat().st_mode & 0o222):
        raise FaultlensError(f"{path} is read-only, so it is left as it is.", "Make it writable, or exclude it.")
    save_atomically(file, new)
