"""Reading the files that a user names, turning bytes into text, and saving so that nothing is left half written."""

import contextlib
import os
import signal
import stat
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.base.signals import STOP_SIGNALS

MAX_TEXT_BYTES = 2_000_000
STANDARD_INPUT = "-"

_SECONDS_TO_WAIT_FOR_A_FILE = 2.0
_DOCUMENTS = (b"%PDF-", b"PK\x03\x04", b"\x89PNG", b"\xff\xd8\xff", b"\x1f\x8b")


def read_at_most(file: Path, limit: int, advice: str) -> bytes:
    """The content of a file that the user has named. `advice` says what kind of file to give."""
    try:
        with file.open("rb") as opened:
            data = opened.read(limit + 1)
    except FileNotFoundError:
        raise FaultlensError(f"Cannot read {file}: it does not exist.", advice) from None
    except (OSError, ValueError) as error:
        why = "it is a folder" if os.path.isdir(file) else getattr(error, "strerror", error)
        raise FaultlensError(f"Cannot read {file}: {why}.", advice) from None
    check_size(len(data), limit, str(file))
    return data


def read_standard_input(limit: int) -> bytes:
    """One byte more than `limit` at most, so that an endless pipe ends and the caller can tell."""
    return sys.stdin.buffer.read(limit + 1) if sys.stdin else b""


def read_text(name: str) -> str:
    """A bug report, log or task, however it was saved. `-` is standard input."""
    if name.startswith(("http://", "https://")):
        raise FaultlensError(f"{name} is an address, not a file.", "Save its text to a file.")
    if name == STANDARD_INPUT:
        name, data = "standard input", read_standard_input(MAX_TEXT_BYTES)
        check_size(len(data), MAX_TEXT_BYTES, name)
    else:
        data = read_at_most(Path(name), MAX_TEXT_BYTES, "Give the path of a text file, or - for standard input.")
    if (text := decode_text(data)) is None:
        raise FaultlensError(f"{name} is not a text file.", "Save it as plain text or Markdown.")
    return text


def check_size(size: int, limit: int, name: str) -> None:
    if size > limit:
        raise FaultlensError(f"{name} is larger than {limit // 1_000_000} MB.", "Keep only the part that matters.")


def decode_text(data: bytes) -> str | None:
    """Text that declares no encoding, without its BOM and with `\\n` line ends. None if the data is not text."""
    from charset_normalizer import from_bytes

    if b"\0" in data:
        found = from_bytes(data, cp_isolation=["utf_16", "utf_32", "utf_16_le", "utf_16_be"], threshold=100)
    else:
        # With a sample of one character, the first encoding that fits wins. Left to judge by how much a text looks
        # like prose, the library takes some valid UTF-8, such as a log in colour, for another encoding.
        encodings = ["utf_8", "utf_16", "cp1252", "latin_1"]
        found = from_bytes(
            data, steps=1, chunk_size=1, threshold=100, cp_isolation=encodings, preemptive_behaviour=False
        )
    best = found.best()
    if best is None or "\0" in str(best) or data.startswith(_DOCUMENTS):
        return None
    if b"\0" in data and not best.bom and not any(map(str.isspace, str(best))):  # most bytes pass for some UTF-16
        return None
    return str(best).replace("\r\n", "\n").replace("\r", "\n")


def save_atomically(path: Path, data: bytes) -> None:
    """Replace a file's content, so that a reader meets the old or the new. Its mode stays, and a link stays a link."""
    try:
        mode = path.stat().st_mode if path.exists() else None
        if mode is None or stat.S_ISREG(mode):
            with signals_deferred():
                _replace(Path(os.path.realpath(path)), data, mode)
        else:  # a pipe or a device cannot be replaced
            path.write_bytes(data)
    except OSError as error:
        raise FaultlensError(
            f"Cannot write {path}: {error.strerror}.", "Check the folder, its permissions and the disk's free space."
        ) from None


def _replace(target: Path, data: bytes, mode: int | None) -> None:
    draft = target.with_name(f".faultlens-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if mode is not None:
                os.chmod(draft, stat.S_IMODE(mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        _move_when_free(draft, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.chmod(draft, stat.S_IWRITE)  # or Windows would keep the draft of a read-only file
            draft.unlink()
        raise


def _move_when_free(draft: Path, target: Path) -> None:
    """Windows replaces no file that is open, and a virus scanner or an editor opens one for a moment."""
    deadline = time.monotonic() + _SECONDS_TO_WAIT_FOR_A_FILE
    while True:
        try:
            return os.replace(draft, target)
        except PermissionError:
            if sys.platform != "win32" or not os.access(target, os.W_OK):
                raise
        if time.monotonic() > deadline:
            raise FaultlensError(
                f"Cannot write {target}: another program has it open.", "Close it there, and try again."
            )
        time.sleep(0.05)


@contextlib.contextmanager
def signals_deferred() -> Iterator[None]:
    """A request to stop takes effect when the block ends. Python lets only the main thread arrange that."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    arrived: list[int] = []
    usual = {number: handler for number in STOP_SIGNALS if (handler := signal.getsignal(number)) is not None}
    try:
        for number in usual:
            signal.signal(number, lambda number, _frame: arrived.append(number))
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])
