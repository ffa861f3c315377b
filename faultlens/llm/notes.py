"""What a model has said about a file, kept in the cache under the file's content."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Literal

from faultlens.engine.cache import store

# "documentation" is shown to reviewers and debuggers; "analyses" are the panel's findings, for the documentation.
Kind = Literal["documentation", "analyses"]
ABOUT_THE_FILE = 0  # in place of a line


def load_notes(kind: Kind, lines: Sequence[str]) -> dict[int, str]:
    key = _key(kind, lines)
    saved = store.load([key]).get(key)
    return {int(line): text for line, text in json.loads(saved).items()} if saved else {}


def save_notes(kind: Kind, lines: Sequence[str], notes: Mapping[int, str]) -> None:
    store.save({_key(kind, lines): json.dumps(notes).encode()})


def _key(kind: Kind, lines: Sequence[str]) -> bytes:
    return hashlib.sha256(ascii(("notes", 1, kind, list(lines))).encode()).digest()
