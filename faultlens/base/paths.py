"""Paths on systems that have drives, ignore case, or limit a path's length."""

import os
import sys
import unicodedata
from pathlib import Path


def relative_where_possible(path: str | Path, start: str | Path = ".") -> str:
    """With `/`. No relative path leads to another drive."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:
        return Path(os.path.abspath(path)).as_posix()


def without_length_limit(folder: Path) -> Path:
    """An absolute path in the form with which Windows allows more than 260 characters. It is not for showing."""
    text = str(folder)
    if sys.platform != "win32" or text.startswith("\\\\?\\"):
        return folder
    return Path("\\\\?\\UNC" + text[1:] if text.startswith("\\\\") else "\\\\?\\" + text)


def real_path(path: str | os.PathLike[str], *, strict: bool = False) -> Path:
    """Resolved, and spelled as the disk has it. On macOS, `resolve` keeps whatever case was typed."""
    resolved = Path(path).resolve(strict=strict)
    return spelled_as_stored(resolved) if sys.platform == "darwin" else resolved


def spelled_as_stored(path: Path) -> Path:
    stored = Path(path.anchor)
    for name in path.parts[1:]:
        try:
            names = os.listdir(stored) if os.path.lexists(stored / name) else []
        except OSError:
            names = []
        stored /= name if name in names else next((one for one in names if _folded(one) == _folded(name)), name)
    return stored


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
