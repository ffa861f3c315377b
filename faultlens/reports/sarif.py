"""The parts of a SARIF 2.1.0 log that every command shares, with all that GitHub's code scanning requires."""

import json
import re
import struct
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from faultlens.base.secrets import mask_secrets
from faultlens.base.text import printable_lines
from faultlens.project.sources import UnusableSource, read_source
from faultlens.reports.github import checkout_root

Json = dict[str, Any]

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ROOT_ID = "%SRCROOT%"
# In a message, braces mark an argument and square brackets a link.
_ESCAPES = str.maketrans({"{": "{{", "}": "}}", "[": "\\[", "]": "\\]", "\\": "\\\\"})
_LEVELS = ("error", "warning", "note")
# GitHub's limits. It rejects a whole log that has more results.
_MAX_RESULTS = 25_000
_MAX_DESCRIPTION = 1000
_HASHED_UNITS = 100


def message(text: str) -> Json:
    """A message that a viewer shows as `text`, with secrets masked."""
    return {"text": printable_lines(mask_secrets(text)).translate(_ESCAPES)}


def rule(name: str, level: str, summary: str, explanation: str) -> Json:
    """`explanation` is Markdown, and its first paragraph is the rule's description."""
    explanation = explanation or summary
    room = _MAX_DESCRIPTION // 2  # an escape doubles a character
    return {
        "id": name,
        "shortDescription": message(textwrap.shorten(summary, room)),
        "fullDescription": message(textwrap.shorten(explanation.partition("\n\n")[0], room)),
        "help": {**message(explanation), "markdown": explanation.replace("{", "{{").replace("}", "}}")},
        "defaultConfiguration": {"level": level},
    }


class SarifLog:
    """The results of one run on a project. Paths are given relative to its root, and written as the repository's."""

    def __init__(self, root: Path, rules: Sequence[Json]) -> None:
        self._root = root
        self._checkout = checkout_root(root)
        self._rules = list(rules)
        self._rule_indices = {one["id"]: index for index, one in enumerate(rules)}
        self._results: list[Json] = []
        self._texts: dict[str, _FileText] = {}

    def location(
        self,
        path: str,
        line: int,
        column: int | None = None,
        end_line: int | None = None,
        end_column: int | None = None,
    ) -> Json:
        """A place in a file: whole lines, unless columns are given. `end_column` is one past the end."""
        text = self._text(path)
        column = column or len(text.line(line)) - len(text.line(line).lstrip()) + 1
        end_line = end_line or line
        end_column = end_column or max(len(text.line(end_line)), column if end_line == line else 0) + 1
        uri = quote((self._root / path).relative_to(self._checkout).as_posix(), errors="surrogateescape")
        region = {"startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column}
        return {"physicalLocation": {"artifactLocation": {"uri": uri, "uriBaseId": _ROOT_ID}, "region": region}}

    def add(self, rule_id: str, level: str, text: str, path: str, location: Json) -> Json:
        """Returns the new result, to which more properties can be added."""
        line = location["physicalLocation"]["region"]["startLine"]
        result = {
            "ruleId": rule_id,
            "ruleIndex": self._rule_indices[rule_id],
            "level": level,
            "message": message(text),
            "locations": [location],
            "partialFingerprints": {"primaryLocationLineHash": self._text(path).line_hash(line)},
        }
        self._results.append(result)
        return result

    def as_json(self, *, warnings: Iterable[str] = (), errors: Sequence[str] = ()) -> str:
        """`errors` are things that the tool failed to do."""
        from importlib.metadata import version

        results = self._results
        if len(results) > _MAX_RESULTS:
            warnings = [*warnings, f"Only the {_MAX_RESULTS:,} most severe of {len(results):,} results are listed."]
            results = sorted(results, key=lambda result: _LEVELS.index(result["level"]))[:_MAX_RESULTS]
        notifications = [
            {"level": level, "message": message(text)}
            for level, texts in (("error", errors), ("warning", warnings))
            for text in texts
        ]
        run = {
            "tool": {"driver": {"name": "faultlens", "version": version("faultlens"), "rules": self._rules}},
            "invocations": [{"executionSuccessful": not errors, "toolExecutionNotifications": notifications}],
            "originalUriBaseIds": {_ROOT_ID: {"uri": self._checkout.as_uri().removesuffix("/") + "/"}},
            "columnKind": "unicodeCodePoints",
            "results": results,
        }
        return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"

    def _text(self, path: str) -> "_FileText":
        if path not in self._texts:
            try:
                self._texts[path] = _FileText(read_source(self._root, path).text)
            except UnusableSource:
                self._texts[path] = _FileText("")
        return self._texts[path]


class _FileText:
    """A file's lines, with the hash by which GitHub follows an alert from commit to commit.

    The hash is the one that the upload-sarif action computes, which complains of any other: a polynomial over the
    100 UTF-16 units from the start of the line, blanks aside, and a number that tells equal hashes apart.
    """

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        packed = re.sub("[ \t]", "", mask_secrets(text)) + "\uffff"
        seen: Counter[bytes] = Counter()
        self._windows: list[tuple[bytes, int]] = []
        for start in (0, *(found.end() for found in re.finditer("\n", packed))):
            window = packed[start : start + _HASHED_UNITS].encode("utf-16-le", "surrogatepass")[: 2 * _HASHED_UNITS]
            seen[window] += 1
            self._windows.append((window, seen[window]))

    def line(self, number: int) -> str:
        return self._lines[number - 1] if number <= len(self._lines) else ""

    def line_hash(self, number: int) -> str:
        window, count = self._windows[number - 1] if number <= len(self._windows) else (b"", number)
        value = 0
        for unit in struct.unpack(f"<{_HASHED_UNITS}H", window.ljust(2 * _HASHED_UNITS, b"\0")):
            value = (value * 37 + unit) % 2**64
        return f"{value:x}:{count}"
