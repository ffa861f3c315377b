"""Reading and parsing source files the way Python does."""

import ast
import codecs
import contextlib
import hashlib
import io
import re
import threading
import tokenize
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from faultlens.engine.languages.language import language_of

MAX_SOURCE_BYTES = 5_000_000
_MAYBE_NEWER = r"""(?i)\btype\s+\w+\s*[=\[]|\b(?:def|class)\s+\w+\s*\[|\b(?:r?[ft]|[ft]r)["']|\bexcept\b.*,"""
_WARNING_FILTERS = threading.Lock()


class UnusableSource(Exception):
    """A file that cannot be analysed. The message says why, as a clause: "it is binary"."""


@dataclass(frozen=True)
class Source:
    path: str  # relative to the project's root, with `/`
    data: bytes
    encoding: str
    text: str  # decoded, without a BOM, every line ending in `\n`

    @cached_property
    def lines(self) -> list[str]:
        # str.splitlines would also split at form feeds, which Python does not count as line ends.
        return self.text.removesuffix("\n").split("\n")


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
        return _decode_foreign(path, data)
    if b"\0" in data:
        raise UnusableSource("it is binary, or saved as UTF-16, which Python cannot run")
    clean = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(clean).readline)
        return Source(path, data, encoding, clean.decode(encoding))
    except (SyntaxError, UnicodeError, LookupError):
        raise UnusableSource("it is not valid text in its declared encoding (UTF-8 by default)") from None


def _decode_foreign(path: str, data: bytes) -> Source:
    """Such files declare no encoding, and their compilers take any bytes in comments and strings."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeError:
        encoding, text = "latin-1", data.decode("latin-1")
    if "\0" in text:
        raise UnusableSource("it is binary")
    return Source(path, data, encoding, text.replace("\r\n", "\n").replace("\r", "\n"))


@contextlib.contextmanager
def without_warnings() -> Iterator[None]:
    """The filters belong to the whole process, and two threads that swap them at once would lose the user's."""
    with _WARNING_FILTERS, warnings.catch_warnings(action="ignore"):
        yield


def parse(source: Source) -> ast.Module:
    """The file's syntax tree, even if it is written for a newer Python than this one.

    Raises SyntaxError, or UnusableSource where it is nested too deeply.
    """
    try:
        with without_warnings():
            try:
                return ast.parse(source.text, source.path)
            except SyntaxError as error:
                if error.msg.startswith(("too many nested", "too many levels")):
                    raise RecursionError from None
                return _parse_as_newer(source, error)
    except (RecursionError, MemoryError):
        raise UnusableSource("it is nested too deeply") from None
    except ValueError:  # a lone surrogate, which some declared encodings can produce
        raise UnusableSource("it is not valid text") from None


def _parse_as_newer(source: Source, error: SyntaxError) -> ast.Module:
    if not re.search(_MAYBE_NEWER, source.text):
        raise error
    from faultlens.engine.newer_syntax import parse_newer

    return parse_newer(source.text, error)
