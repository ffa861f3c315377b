"""A source file's text, decoded the way Python does it."""

import hashlib
import io
import tokenize
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

from faultlens.base.errors import FaultlensError
from faultlens.base.files import decode_text
from faultlens.project.languages.language import language_of
from faultlens.project.notebooks import NOTEBOOK_SUFFIX, Cells, joined_cells

MAX_SOURCE_BYTES = 5_000_000


class UnusableSource(Exception):
    """A file that cannot be analysed. The message says why, as a clause: "it is binary"."""


class UndecodableSource(UnusableSource):
    """A file that is not text, which Python refuses too."""


@dataclass(frozen=True)
class Source:
    """A source file, as bytes and as text."""

    path: str  # relative to the project's root, with `/`
    data: bytes
    encoding: str  # as Python reads the file; an edit is refused if `data` does not survive it
    text: str  # decoded, without a BOM, every line ending in `\n`
    cells: Cells = ()  # for a notebook, whose `text` is its code

    @cached_property
    def lines(self) -> list[str]:
        # str.splitlines would also split at form feeds, which Python does not count as line ends.
        return self.text.removesuffix("\n").split("\n")

    def line_start(self, line: int) -> int:
        """The line's offset in `text`; for the line after the last, the end of the text."""
        return min(self._line_starts[line - 1], len(self.text))

    def column(self, line: int, byte: int) -> int:
        """A column in characters, given one as `ast` counts it: in bytes of UTF-8."""
        if self.text.isascii():
            return byte
        return len(self.lines[line - 1].encode()[:byte].decode(errors="ignore"))

    def in_cell(self, line: int) -> tuple[int | None, int]:
        """The number of the notebook's cell that holds a line, and the line within it. Other files have no cells."""
        first, number = max((cell for cell in self.cells if cell[0] <= line), default=(1, None))
        return number, line - first + 1

    def start(self, node: Any) -> int:
        """The offset in `text` at which a node of the file's syntax tree begins."""
        return self.line_start(node.lineno) + self.column(node.lineno, node.col_offset)

    def end(self, node: Any) -> int:
        return self.line_start(node.end_lineno) + self.column(node.end_lineno, node.end_col_offset)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.lines)]


def fingerprint(data: bytes) -> str:
    """Identifies a file's content, whichever line ends its checkout has."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:16]


def read_bytes(root: Path, path: str) -> bytes:
    try:
        with open(root / path, "rb") as file:
            data = file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise UnusableSource(f"it cannot be read ({error.strerror})") from None
    if len(data) > MAX_SOURCE_BYTES:
        raise UnusableSource(f"it is larger than {MAX_SOURCE_BYTES // 1_000_000} MB")
    return data


def read_source(root: Path, path: str) -> Source:
    return decode_source(path, read_bytes(root, path))


def decode_source(path: str, data: bytes) -> Source:
    if language_of(path):
        # Such files declare no encoding, and their compilers take any bytes in comments and strings.
        if (text := decode_text(data)) is None:
            raise UnusableSource("it is binary")
        return Source(path, data, "utf-8", text)
    if path.endswith(NOTEBOOK_SUFFIX):
        try:
            return Source(path, data, "utf-8", *joined_cells(data))
        except ValueError:
            raise UnusableSource("it is not a notebook in Jupyter's format 4") from None
    if b"\0" in data:
        raise UndecodableSource("it is binary, or saved as UTF-16, which Python cannot run")
    clean = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(clean).readline)
        return Source(path, data, encoding, clean.decode(encoding))
    except (SyntaxError, UnicodeError, LookupError):
        raise UndecodableSource("it is not valid text in its declared encoding (UTF-8 by default)") from None


def check_destination(output: Path, advice: str = "Choose another --output.") -> None:
    """Refuse a place where a report cannot be saved, or would overwrite source code, before the work is done."""
    if output.suffix == ".py" or language_of(output.name):
        raise FaultlensError(f"The report would overwrite source code, {output}.", advice)
    if not output.parent.is_dir():
        raise FaultlensError(f"The folder {output.parent} does not exist.", "Create it, or choose another --output.")
