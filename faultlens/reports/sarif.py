"""The parts of a SARIF 2.1.0 log that every command shares."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from faultlens.base.secrets import mask_secrets
from faultlens.base.text import printable_lines

Json = dict[str, Any]

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ROOT_ID = "%SRCROOT%"
# In a message, braces mark an argument and square brackets a link.
_ESCAPES = str.maketrans({"{": "{{", "}": "}}", "[": "\\[", "]": "\\]", "\\": "\\\\"})


def message(text: str) -> Json:
    """A message that a viewer shows as `text`, with secrets masked."""
    return {"text": printable_lines(mask_secrets(text)).translate(_ESCAPES)}


def location(
    path: str, line: int, *, column: int | None = None, end_line: int | None = None, end_column: int | None = None
) -> Json:
    """A place in a file. `path` is relative to the project's root, and `end_column` is one past the end."""
    region = {"startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column}
    return {
        "physicalLocation": {
            "artifactLocation": {"uri": quote(path, errors="surrogateescape"), "uriBaseId": _ROOT_ID},
            "region": {key: value for key, value in region.items() if value is not None},
        }
    }


def log(
    root: Path,
    rules: Sequence[Json],
    results: Sequence[Json],
    *,
    warnings: Iterable[str] = (),
    errors: Sequence[str] = (),
) -> str:
    """A whole log of one run. `errors` are things that the tool failed to do."""
    from importlib.metadata import version

    notifications = [
        {"level": level, "message": message(text)}
        for level, texts in (("error", errors), ("warning", warnings))
        for text in texts
    ]
    run = {
        "tool": {"driver": {"name": "faultlens", "version": version("faultlens"), "rules": list(rules)}},
        "invocations": [{"executionSuccessful": not errors, "toolExecutionNotifications": notifications}],
        "originalUriBaseIds": {_ROOT_ID: {"uri": root.absolute().as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": list(results),
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"
