"""Turns a report's file, however it was saved, into text."""

import codecs
import os
import sys

from faultlens.base.errors import FaultlensError

MAX_REPORT_BYTES = 2_000_000

# UTF-32 comes first: its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_DOCUMENTS = (b"%PDF-", b"PK\x03\x04", b"\x89PNG", b"\xff\xd8\xff", b"\x1f\x8b")


def read_report(path: str | os.PathLike[str]) -> str:
    name = os.fspath(path)
    try:
        with open(name, "rb") as file:
            data = file.read(MAX_REPORT_BYTES + 1)
    except FileNotFoundError:
        if name.startswith(("http:/", "https:/")):
            raise FaultlensError(f"{name} is an address, not a file.", "Save the report's text to a file.") from None
        raise FaultlensError(
            f"{name} does not exist.", "Give the path of a text file, or - for standard input."
        ) from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise FaultlensError(f"{name} cannot be read: {reason}.", "Give the path of a readable text file.") from None
    return decode_report(data, name)


def read_piped_report() -> str:
    return decode_report(sys.stdin.buffer.read(MAX_REPORT_BYTES + 1) if sys.stdin else b"", "standard input")


def decode_report(data: bytes, origin: str) -> str:
    """The text of a report, with `\\n` line ends. `origin` names it in errors."""
    check_size(len(data), origin)
    text = _decode(data)
    if "\0" in text or data.startswith(_DOCUMENTS):
        raise FaultlensError(f"{origin} is not a text file.", "Save the report as plain text or Markdown.")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def check_size(size: int, origin: str) -> None:
    if size > MAX_REPORT_BYTES:
        raise FaultlensError(
            f"{origin} is larger than {MAX_REPORT_BYTES // 1_000_000} MB, the limit for a report.",
            "Keep the description and the part of the log around the error.",
        )


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return data.decode(encoding, "replace")
    even, odd = data[0::2].count(0), data[1::2].count(0)
    if max(even, odd) > len(data) // 4 + 10 * min(even, odd):  # UTF-16 without a mark: every other byte is zero
        return data.decode("utf-16-le" if odd > even else "utf-16-be", "replace")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")  # Latin-1, with the punctuation that Windows adds
