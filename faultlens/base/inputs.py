"""Reading a file that the user has named, within a limit."""

from pathlib import Path

from faultlens.base.errors import FaultlensError


def read_at_most(file: Path, limit: int, advice: str) -> bytes:
    """`advice` says what kind of file to give."""
    try:
        with file.open("rb") as opened:
            data = opened.read(limit + 1)
    except OSError as error:
        raise FaultlensError(f"Cannot read {file}: {error.strerror}.", advice) from None
    if len(data) > limit:
        raise FaultlensError(f"{file} is larger than {limit // 1_000_000} MB.", "Keep the part that matters.")
    return data
