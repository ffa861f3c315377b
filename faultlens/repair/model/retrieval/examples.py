"""Where solved examples come from: a file of them, or the project's own functions and past fixes."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from faultlens.base.errors import FaultlensError
from faultlens.base.files import read_at_most
from faultlens.engine.cache.analyses import cached
from faultlens.llm.code import MaskedCode
from faultlens.project import git

_MAX_BYTES = 50_000_000
_TASK_FIELDS, _CODE_FIELDS = ("task", "text", "prompt"), ("code", "solution")
_LINES_OF_A_FUNCTION = range(3, 41)
_MAX_COMMITS, _MAX_LINES_OF_A_FIX = 300, 60
_DIFF_NOISE = re.compile(r"^(?:diff --git|index |--- ).*\n", re.MULTILINE)


class SolvedExample(NamedTuple):
    about: str
    code: str
    path: str = ""  # with `line`, the place of a function of the project
    line: int = 0


def read_examples(file: Path) -> list[SolvedExample]:
    advice = 'Give JSON Lines, or one JSON list, of objects such as {"task": "...", "code": "..."}.'
    data = read_at_most(file, _MAX_BYTES, advice)
    examples = []
    try:
        for entry in _entries(data):
            about, code = ([entry[k] for k in fields if k in entry] for fields in (_TASK_FIELDS, _CODE_FIELDS))
            examples.append(SolvedExample(about[0].replace("\r\n", "\n"), code[0].replace("\r\n", "\n")))
    except (ValueError, TypeError, AttributeError, IndexError, RecursionError):
        raise FaultlensError(f"Entry {len(examples) + 1} of {file} is not an example.", advice) from None
    if not examples:
        raise FaultlensError(f"{file} holds no example.", advice)
    return examples


def _entries(data: bytes) -> Iterator[dict[str, str]]:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("latin-1")
    if text.lstrip().startswith("["):
        yield from json.loads(text)
    else:
        yield from (json.loads(line) for line in re.split("[\r\n]", text) if line.strip())


def own_functions(code: MaskedCode) -> list[SolvedExample]:
    def gather() -> list[tuple[str, str, str, int]]:
        return [
            (f"{one.local_name} in {one.path}", "\n".join(lines[one.line - 1 : one.end_line]), one.path, one.line)
            for path in sorted(code.source_paths.intersection(code.index.modules))
            for one in code.index.modules[path].symbols
            if one.kind in ("function", "method") and one.end_line - one.line + 1 in _LINES_OF_A_FUNCTION
            if (lines := code.lines(path))
        ]

    key = ("functions", code.index.digest, sorted(code.source_paths))
    return list(map(SolvedExample._make, cached(key, gather)))


def past_fixes(root: Path) -> list[SolvedExample]:
    """Small commits up to HEAD whose message speaks of a fix."""

    def gather() -> list[tuple[str, str, str, int]]:
        fixes = ((subject, _DIFF_NOISE.sub("", diff).strip()) for subject, diff in git.recent_fixes(root, _MAX_COMMITS))
        return [(f"A past fix: {s}", diff, "", 0) for s, diff in fixes if 0 < diff.count("\n") < _MAX_LINES_OF_A_FIX]

    head = git.head(root)
    return list(map(SolvedExample._make, cached(("fixes", head, git.prefix(root)), gather))) if head else []
